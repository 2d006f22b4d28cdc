"""Reads files and named workloads as one stream of calls."""

import io
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO

from ..core.errors import InputError
from ..core.frontend.source import RuleSource
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.limits import MAX_FILE_BYTES
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction, suggest_name
from . import atk, definitions, profiles, ttk
from .calls import ImportWarnings, WorkloadEntry
from .case_files import BOM, read_yaml_cases, select_case_reader
from .csv_reader import ID_COLUMNS, MAX_HEADER_LINE, OP_COLUMNS, CsvHeader, find_header, iter_data_rows
from .files import (
    HEAD_BYTES,
    PARQUET_SIGNATURE,
    SQLITE_SIGNATURE,
    WORKBOOK_SIGNATURES,
    format_file_name,
    make_binary_file_error,
    open_workload_file,
)
from .import_rules import ImportRuleSet, normalize_name
from .validity import ValidityTracker
lazy from .knob_files import KnobBatch, read_csv_batches, read_parquet_batches
lazy from .profile_database import build_database_header, iter_database_rows
lazy from .workbooks import read_worksheets

_DEFINITION_KEY = re.compile(rb"(?<![^\r\n])calls\s*:")
_YAML_CASE = re.compile(rb"\bop[\"']?\s*:")
_TEXT_BEFORE_JSON = re.compile(rb"\A\s*(//|/\*|```).*\n\s*(\[|\{\s*\n)")
_ATK_LOOKAHEAD = 100


def _is_profile_or_ttk(names: Collection[str]) -> bool:
    return profiles.is_profile(names) or ttk.is_ttk(names)


class Workload:
    """The calls of named workloads and of files in any format that `docs/workloads.md` lists. `-` is standard input.

    `platform` applies to the calls that name none, so evaluate a call with `rules.evaluate(call.case,
    workload.platform)`. `op` is the operator of a knob file without an `op` column. `assume` maps `OP.ATTRIBUTE` to its
    value in the calls of profiles. `omit` has `OP.INPUT` for each optional input that the calls of test lists and
    profiles do not pass. Reading raises an error if a file is unreadable, or if no file has a call.
    """

    # The columns of knob files and TTK files that are passed through in `extra_cells`.
    extra_columns: Collection[str] = ()

    def __init__(
        self,
        rules: Rules,
        *files: str | os.PathLike[str],
        platform: str | None = None,
        op: str | None = None,
        assume: Mapping[str, object] | None = None,
        omit: Collection[str] = (),
    ) -> None:
        self.rules = rules
        self.files = [os.fspath(file) for file in files]
        self.platform = None if platform is None else rules.platforms.resolve_name(platform)
        self.op = op
        self.notes = ImportWarnings()
        self._import_rule_set = ImportRuleSet(rules, self.platform, omit)
        self._overrides = self._parse_assumptions(assume or {})
        self._has_read_profile = False
        self.validity = ValidityTracker(rules, self.platform)
        if op is not None:
            rules.resolve_pack_name(op)

    def calls(self, *, merge: bool = True) -> Iterator[WorkloadEntry]:
        """Yield the calls in file order. With `merge`, yield the distinct calls of a profile by descending time."""
        for part in self.iter_parts(merge=merge):
            if isinstance(part, WorkloadEntry):
                yield part
            else:
                yield from part.iter_calls()

    def iter_parts(self, *, merge: bool = True) -> Iterator[WorkloadEntry | KnobBatch]:
        """Yield the same calls as `calls`, but keep the rows of knob files in batches, for the native engine."""
        self.notes = ImportWarnings()
        self.validity = ValidityTracker(self.rules, self.platform)
        empty_files = []
        for path in self.files:
            parts = self._read_file(path, merge)
            if (first := next(parts, None)) is None:
                empty_files.append(format_file_name(path))
                self.notes.add_note(self._describe_empty_file(empty_files[-1]))
            else:
                yield from self.validity.track_file(format_file_name(path), chain([first], parts))
        if self._overrides and not self._has_read_profile:
            self.notes.add_note("--assume had no effect: it applies to profiles, and no profile was read")
        for name in self._import_rule_set.list_unused_omissions():
            self.notes.add_note(f"--omit {name} had no effect: no test list or profile row could pass that input")
        if len(empty_files) == len(self.files):
            raise InputError("\n".join(self.notes) or "no workload was given")

    def _describe_empty_file(self, file: str) -> str:
        if file in self.notes.skipped:
            return f"{file} has no call that the rules model: all calls of their operators were skipped"
        if not self.notes.other_operators.get(file):
            return f"{file} has no calls"
        known_ops = join_with_conjunction(self._import_rule_set.ops.values(), "and")
        return f"{file} has no call of the operators that the rules know: {known_ops}"

    def _read_file(self, path: str, merge: bool) -> Iterator[WorkloadEntry | KnobBatch]:
        file = format_file_name(path)
        if path != "-" and (Path(path).is_dir() or not Path(path).exists()):
            if path.lower() in self._named_workloads:
                rule_source, definition_path = self._named_workloads[path.lower()]
                yield from self._read_definition(
                    rule_source.read_bytes(definition_path), rule_source.format_path(definition_path), path.lower()
                )
                return
            if not re.search(r"[./\\]", path) and not Path(path).exists():
                raise InputError(
                    f"there is no file or workload `{path}`", hint=suggest_name(path, self._named_workloads)
                )
        with open_workload_file(path) as (head, stream):
            suffix = Path(file.lower().removesuffix(".gz")).suffix
            if head.startswith(WORKBOOK_SIGNATURES):
                yield from self._read_workbook(stream, file, merge)
            elif head.startswith(PARQUET_SIGNATURE):
                yield from read_parquet_batches(path, stream, self)
            elif head.startswith(SQLITE_SIGNATURE):
                yield from self._read_profile(build_database_header(file), iter_database_rows(path, stream), merge)
            elif b"\0" in head[:64]:
                raise make_binary_file_error(file)
            elif _DEFINITION_KEY.search(head.removeprefix(BOM)):
                yield from self._read_definition(stream.read(MAX_FILE_BYTES + 1), file, file)
            elif _TEXT_BEFORE_JSON.search(head):
                raise InputError(f"{file} has text above its JSON, such as a comment", hint="remove it")
            elif reader := select_case_reader(suffix, head):
                yield from self._convert_atk_entries(reader(stream, file), file)
            elif header := self._find_header(file, head):
                yield from self._read_table(stream, header, merge)
            elif _YAML_CASE.search(head) or not head.removeprefix(BOM).strip():
                yield from read_yaml_cases(stream, file)
            else:
                raise self._build_format_error(file)

    def _build_format_error(self, file: str) -> InputError:
        hint = f"name the knobs of `{self.op}` in its header" if self.op else "add an `op` column, or specify `--op`"
        return InputError(f"{file} is not a case file, a profile or a test list", hint=f"if it is a knob file, {hint}")

    def _find_header(self, file: str, head: bytes) -> CsvHeader | None:
        return find_header(file, head, _is_profile_or_ttk) or find_header(file, head, self._is_knob_header)

    def _read_workbook(self, stream: IO[bytes], file: str, merge: bool) -> Iterator[WorkloadEntry | KnobBatch]:
        """Yield the calls of each visible worksheet with a known header. Of several, each is named `FILE:SHEET`."""
        tables = []
        for sheet in read_worksheets(stream, file):
            head = sheet._replace(rows=sheet.rows[:MAX_HEADER_LINE]).encode_csv()[:HEAD_BYTES]
            if sheet.is_visible and (header := self._find_header(file, head)):
                tables.append((sheet, header))
            else:
                reason = "has no known header" if sheet.is_visible else "is hidden"
                self.notes.add_note(f"{file}: skipped the worksheet `{sheet.name}`, which {reason}")
        if not tables:
            raise self._build_format_error(file)
        for sheet, header in tables:
            header = header._replace(file=f"{file}:{sheet.name}" if len(tables) > 1 else file)
            label_indexes = [index for index, name in enumerate(header.names) if name in (*ID_COLUMNS, "testcasename")]
            yield from self._read_table(io.BytesIO(sheet.encode_csv(label_indexes)), header, merge)

    def _convert_atk_entries(self, calls: Iterator[WorkloadEntry], file: str) -> Iterator[WorkloadEntry]:
        # An entry that could not be parsed does not identify the format.
        leading_calls: list[WorkloadEntry] = []
        for call in islice(calls, _ATK_LOOKAHEAD):
            leading_calls.append(call)
            if not call.problem:
                break
        calls = chain(leading_calls, calls)
        is_atk = leading_calls and atk.is_atk(leading_calls[-1].case)
        return (
            self._require_platform_if_nonempty(atk.read_atk_calls(calls, self._import_rule_set, self.notes), file)
            if is_atk
            else calls
        )

    def _is_knob_header(self, names: Collection[str]) -> bool:
        if any(name in names for name in OP_COLUMNS):
            return True
        knob_program = self.rules.get_pack(self.op).knob_program if self.op else None
        return bool(knob_program and {*map(normalize_name, (*knob_program.knobs, *PLATFORM_FIELD_LIMITS))} & {*names})

    def _read_table(self, stream: IO[bytes], header: CsvHeader, merge: bool) -> Iterator[WorkloadEntry | KnobBatch]:
        if profiles.is_profile(header.names):
            return self._read_profile(header, iter_data_rows(stream, header), merge)
        if ttk.is_ttk(header.names):
            calls = ttk.read_ttk_calls(stream, header, self._import_rule_set, self.notes, self.extra_columns)
            # A caller that requests the column `soc` takes the platform from it.
            return (
                calls
                if "soc" in header.find_columns(self.extra_columns)
                else self._require_platform_if_nonempty(calls, header.file)
            )
        return read_csv_batches(stream, header, self)

    def _read_profile(
        self, header: CsvHeader, rows: Iterable[tuple[int, list[str]]], merge: bool
    ) -> Iterator[WorkloadEntry]:
        self._has_read_profile = True
        profile = profiles.ProfileReader(header, self._import_rule_set, self._overrides, self.notes)
        return self._require_platform_if_nonempty(
            profile.iter_distinct_calls(rows) if merge else profile.iter_rows(rows), header.file
        )

    def _read_definition(self, content: bytes, path: str, file: str) -> Iterator[WorkloadEntry]:
        return definitions.read_definition_calls(
            content, path, file, self.rules, self.require_platform(file), self.notes
        )

    def _require_platform_if_nonempty(self, calls: Iterator[WorkloadEntry], file: str) -> Iterator[WorkloadEntry]:
        """Return `calls`, or raise `InputError` if there is a call but no platform. An empty `file` needs none."""
        if self.platform is None and next(calls, None):
            self.require_platform(file)
        return calls

    def require_platform(self, file: str) -> str:
        """Return the platform name, or raise `InputError` for `file` if none was given."""
        if self.platform is None:
            raise InputError(f"{file} names no platform", hint="specify `--platform`, such as --platform 910b1")
        return self.platform

    @cached_property
    def _named_workloads(self) -> dict[str, tuple[RuleSource, Path]]:
        return definitions.find_named_workloads(self.rules)

    def _parse_assumptions(self, assume: Mapping[str, object]) -> profiles.Overrides:
        overrides: dict[str, dict[str, object]] = {}
        for qualified_name, raw_value in assume.items():
            operator_name, dot, attribute = qualified_name.partition(".")
            if not dot:
                raise InputError(f"`{qualified_name}` needs an operator prefix, as in OP.{qualified_name}")
            import_rules = self._import_rule_set[operator_name]
            name, value = import_rules.parse_attribute(attribute, raw_value)
            # A pack name applies to all ops of the pack.
            named_op = self.rules.resolve_operator(operator_name).op
            ops = [named_op] if named_op else import_rules.interface.ops
            matching_ops = [op for op in ops if name in import_rules.interface.ops[op].attrs]
            if not matching_ops:
                raise InputError(f"{operator_name} has no attribute `{name}`")
            for op in matching_ops:
                overrides.setdefault(op, {})[name] = value
        return overrides
