"""Reads measured timings from knob files, TTK result files and profiles."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache
from math import inf
from typing import Any, NamedTuple

import msgspec
import polars as pl

from ..core.errors import InputError
from ..core.ir.pack import Pack
from ..core.ir.result import Result
from ..core.ir.struct_codec import has_field_values
from ..core.ir.traversal import collect_read_names
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction
from ..workloads.calls import ImportWarnings, WorkloadEntry, capture_input_error
from ..workloads.files import format_file_name
from ..workloads.import_rules import normalize_name
from ..workloads.knob_files import ROW_INDEX, KnobBatch
from ..workloads.workload import Workload
from .records import RecordedPlan, Timing, TimingSet
from .timing_cells import (
    PLAN_COLUMNS,
    TTK_BUILDS,
    TTK_CHECK_COLUMNS,
    TTK_COLUMNS,
    parse_count,
    parse_duration,
    parse_plan,
    parse_ttk_plan,
)
from .timing_sources import Setting, TimingSource, resolve_sources

_DURATION_COLUMNS = ("duration_us", "duration (us)")
_NO_DURATION = "no positive duration"


def read_timings(
    rules: Rules,
    op: str,
    files: Iterable[str | os.PathLike[str]],
    *,
    platform: str | None = None,
    assume: Mapping[str, object] | None = None,
    omit: Collection[str] = (),
) -> TimingSet:
    """Return the timings of the pack of `op` in `files`, whose formats `docs/timings.md` describes.

    `platform`, `assume` and `omit` are those of `Workload`. Raise `InputError` if there is no valid timing.
    """
    reader = _TimingReader(rules, op)
    if platform is None:
        platform = _find_irrelevant_platform(reader.pack)
    for argument in files:
        for source in resolve_sources(reader.pack, os.fspath(argument), reader.notes):
            reader.read_source(source, Workload(rules, source.path, platform=platform, op=op, assume=assume, omit=omit))
    return reader.build_timing_set()


def matches_result(plan: RecordedPlan, pack: Pack, result: Result) -> bool:
    """Return whether `result` is a plan that agrees with every recorded field of `plan`, except `params`."""
    if not (
        result.status == "ok"
        and plan.template in (None, result.template)
        and plan.tiling_key in (None, result.tiling_key)
        and plan.block_dim in (None, result.block_dim)
    ):
        return False
    if plan.tiling_data is None or not result.tiling_data:
        return True
    # A result does not name its struct, so the field names select it.
    return any(
        has_field_values(layout, plan.tiling_data, result.tiling_data)
        for layout in pack.structs.values()
        if result.tiling_data.keys() == {field.name for field in layout.fields}
    )


def _find_irrelevant_platform(pack: Pack) -> str | None:
    """Return the default platform of the knobs if no plan of `pack` depends on the platform."""
    if pack.knob_program is None or pack.archs:
        return None
    read_names = collect_read_names((*pack.steps, *pack.knob_program.steps))
    return None if any(name.startswith("platform.") for name in read_names) else pack.knob_program.platform


def _parse_at[T](file: str, line: int, parse: Callable[..., T], *arguments: object) -> T:
    """Return `parse(*arguments)`, and prefix an `InputError` with `file` and `line`."""
    try:
        return parse(*arguments)
    except InputError as error:
        raise InputError(f"{file}, line {line}: {error.message}", hint=error.hint) from None


class _Call(NamedTuple):
    """The leading fields of a `Timing`, which equal calls share."""

    case: dict[str, Any]
    knobs: dict[str, Any] | None
    call_id: str


class _TtkRow(NamedTuple):
    """`durations_us` has the builds that have a valid duration."""

    call: _Call
    entry: WorkloadEntry
    setting: Setting | None
    durations_us: dict[str, float]


class _TimingReader:
    def __init__(self, rules: Rules, op: str) -> None:
        self.pack = rules.get_configured_pack(op).pack
        self.notes = ImportWarnings()
        self._rules = rules
        self._timings: list[Timing] = []
        self._ttk_rows: list[_TtkRow] = []
        self._calls: dict[bytes, _Call] = {}
        # (file, reason) -> lines
        self._failed_lines: dict[tuple[str, str], list[int]] = {}
        self._is_own_op = cache(lambda name: rules.find_pack_name(name) == self.pack.name)
        self._plan_columns = self._build_plan_columns()
        knob_names = set(map(normalize_name, self.pack.knob_program.knobs if self.pack.knob_program else ()))
        columns = (*_DURATION_COLUMNS, "count", *self._plan_columns, *TTK_COLUMNS)
        self._extra_columns = [name for name in columns if normalize_name(name) not in knob_names]

    def _build_plan_columns(self) -> dict[str, str]:
        """Return the canonical name of each column that can identify a plan."""
        columns = {name: name for name in (*PLAN_COLUMNS, *self.pack.params)}
        columns |= {f"{self.pack.name}.{name}": name for name in self.pack.params}
        vendor_names = {name: normalize_name(param.vendor) for name, param in self.pack.params.items() if param.vendor}
        use_counts = Counter([*map(normalize_name, columns), *vendor_names.values()])
        return columns | {alias: name for name, alias in vendor_names.items() if use_counts[alias] == 1}

    def read_source(self, source: TimingSource, workload: Workload) -> None:
        workload.extra_columns = self._extra_columns
        profile_rows: list[WorkloadEntry] = []
        invalid_rows: list[WorkloadEntry] = []
        for part in workload.iter_parts(merge=False):
            if isinstance(part, KnobBatch):
                self._read_knob_batch(part, source.setting)
            elif part.problem:
                invalid_rows.append(part)
            elif part.extra_cells is None and part.assumed is None:
                raise InputError(
                    f"{part.file} has calls but no durations",
                    hint="specify a knob file with `duration_us`, a TTK result file or a profile",
                )
            elif not self._is_own_op(part.case["op"]):
                workload.notes.get_skipped_operators(part.file)[part.case["op"]] += 1
            elif part.assumed is not None:
                profile_rows.append(part)
            else:
                self._read_ttk_row(part, source.setting, workload, invalid_rows)
        if profile_rows:
            self._read_profile_rows(profile_rows, source, workload, invalid_rows)
        for note in workload.notes:
            self.notes.add_note(note)
        if invalid_rows:
            first = invalid_rows[0]
            self.notes.add_note(
                f"{first.file}: rows skipped for an invalid call: {len(invalid_rows):,}; "
                f"the first is on line {first.line}: {first.problem}"
            )

    def build_timing_set(self) -> TimingSet:
        self._add_ttk_timings()
        for (file, reason), lines in self._failed_lines.items():
            self.notes.add_note(f"{file}: failed runs with {reason}: {len(lines):,}; the first is on line {lines[0]}")
        if not self._timings:
            raise InputError("\n".join([f"the files have no valid timing of `{self.pack.name}`", *self.notes]))
        return TimingSet(self._timings, sum(map(len, self._failed_lines.values())), list(self.notes))

    def _record_failure(self, file: str, line: int, reason: str) -> None:
        self._failed_lines.setdefault((file, reason), []).append(line)

    def _intern_call(self, entry: WorkloadEntry, platform: str | None = None) -> _Call:
        """Return the first call that equals that of `entry`. Raise `InputError` if its case is invalid."""
        case = entry.case if platform is None else {**entry.case, "platform": platform}
        # The typed case has every default filled in, so the spelling of a call does not matter.
        _, typed_case, _ = self._rules.convert_case(case, None)
        key = msgspec.json.encode(typed_case)
        return self._calls.setdefault(key, _Call(case, entry.knobs, str(entry.name or entry.id)))

    def _intern_imported_call(
        self, entry: WorkloadEntry, platform: str, invalid_rows: list[WorkloadEntry]
    ) -> _Call | None:
        call, entry.problem = capture_input_error(self._intern_call, entry, platform)
        if call is None:
            invalid_rows.append(entry)
        return call

    def _read_knob_batch(self, batch: KnobBatch, setting: Setting | None) -> None:
        file, cells = batch.file, batch.extra_cells
        duration_column = next((cells[name] for name in _DURATION_COLUMNS if name in cells), None)
        if duration_column is None:
            raise InputError(f"{file} has no column `duration_us`")
        plan_cells = self._select_plan_cells(batch, setting)
        for line, problem in batch.rows.select("line", "problem").drop_nulls().head(1).iter_rows():
            raise InputError(f"{file}, line {line}: {problem}")
        calls = self._build_knob_calls(batch)
        row_count = batch.rows.height
        lines = batch.rows["line"].to_list()
        durations = duration_column.cast(pl.Float64, strict=False).to_list()
        duration_cells = duration_column.to_list()
        count_cells = cells["count"].to_list() if "count" in cells else [None] * row_count
        plan_rows = list(zip(*(column.to_list() for column in plan_cells.values()), strict=True)) or [()] * row_count
        plans: dict[tuple[str | None, ...], RecordedPlan] = {}
        counts: dict[str | None, int] = {}
        for index, call in sorted(calls.items()):
            line, duration, plan_row, count_cell = lines[index], durations[index], plan_rows[index], count_cells[index]
            if duration is None or not 0 < duration < inf:
                duration = _parse_at(file, line, parse_duration, "duration_us", duration_cells[index], batch.delimiter)
                if duration is None:
                    self._record_failure(file, line, _NO_DURATION)
                    continue
            if (plan := plans.get(plan_row)) is None:
                named_cells = dict(zip(plan_cells, plan_row, strict=True))
                plan = plans[plan_row] = _parse_at(file, line, parse_plan, self.pack, named_cells, setting)
            if (count := counts.get(count_cell)) is None:
                count = counts[count_cell] = _parse_at(file, line, parse_count, count_cell)
            self._timings.append(Timing(*call, file, line, count, plan, [duration]))

    def _select_plan_cells(self, batch: KnobBatch, setting: Setting | None) -> dict[str, pl.Series]:
        """Return the columns of `batch` that identify the plan, by canonical name."""
        plan_cells: dict[str, pl.Series] = {}
        for column, name in self._plan_columns.items():
            if column in batch.extra_cells:
                if name in plan_cells or name in (setting or ()):
                    raise InputError(f"{batch.file}: `{name}` is given twice", hint="keep one column or `@` value")
                plan_cells[name] = batch.extra_cells[column]
        if not plan_cells and setting is None:
            raise InputError(
                f"{batch.file} has no column that identifies the plan",
                hint="add `template`, `tiling_key`, `block_dim` or a param, or specify the file as FILE@PARAM=VALUE",
            )
        return plan_cells

    def _build_knob_calls(self, batch: KnobBatch) -> dict[int, _Call]:
        """Return the call of each row of the pack, by row index. The case of a repeated call is built once."""
        calls: dict[int, _Call] = {}
        for op, knobs in batch.knobs.items():
            if not self._is_own_op(op):
                self.notes.get_skipped_operators(batch.file)[op] += knobs.height
                continue
            groups = knobs.group_by(pl.exclude(ROW_INDEX), maintain_order=True).agg(ROW_INDEX)[ROW_INDEX].to_list()
            for indexes, entry in zip(groups, batch.iter_calls(indexes[0] for indexes in groups), strict=True):
                if entry.problem:
                    raise InputError(f"{entry.file}, line {entry.line}: {entry.problem}")
                calls |= dict.fromkeys(indexes, _parse_at(entry.file, entry.line, self._intern_call, entry))
        return calls

    def _read_profile_rows(
        self, entries: list[WorkloadEntry], source: TimingSource, workload: Workload, invalid_rows: list[WorkloadEntry]
    ) -> None:
        """Add one timing for each call and block dim, with a duration for each launch."""
        file, setting = format_file_name(source.path), source.setting
        if setting is None:
            setting = frozendict()
            self.notes.add_note(f"{file} has no `@PARAM=VALUE`, so it counts as recorded with the rules as written")
        platform = workload.require_platform(file)
        # The profile reader gives repeats one case object, and `entries` keeps each of them alive.
        calls_by_identity: dict[int, _Call] = {}
        timings: dict[tuple[int, int | None], Timing] = {}
        launch_counts: Counter[int] = Counter()
        for entry in entries:
            call = calls_by_identity.get(id(entry.case)) or self._intern_imported_call(entry, platform, invalid_rows)
            if call is None:
                continue
            calls_by_identity[id(entry.case)] = call
            launch_counts[id(call.case)] += 1
            if not entry.time_us:
                self._record_failure(entry.file, entry.line, _NO_DURATION)
            elif timing := timings.get(key := (id(call.case), entry.block_dim)):
                timing.durations_us.append(entry.time_us)
            else:
                plan = RecordedPlan(block_dim=entry.block_dim, params=setting)
                timings[key] = Timing(*call, entry.file, entry.line, 1, plan, [entry.time_us])
        for timing in timings.values():
            timing.count = launch_counts[id(timing.case)]
        self._timings += timings.values()

    def _read_ttk_row(
        self, entry: WorkloadEntry, setting: Setting | None, workload: Workload, invalid_rows: list[WorkloadEntry]
    ) -> None:
        file, line, cells = entry.file, entry.line, entry.extra_cells or {}
        columns = {build: column for build in TTK_BUILDS if (column := f"{build}_perf_us") in cells}
        if not columns:
            raise InputError(f"{file} is a TTK list with no column `dyn_perf_us`", hint="pass its result file")
        durations = {
            build: duration
            for build, column in columns.items()
            if (duration := _parse_at(file, line, parse_duration, column, cells[column], entry.delimiter))
        }
        if not durations:
            self._record_failure(file, line, _NO_DURATION)
        elif failed_checks := [name for name in TTK_CHECK_COLUMNS if "FAIL" in cells.get(name, "").upper()]:
            self._record_failure(file, line, f"a failure in `{failed_checks[0]}`")
        elif call := self._intern_imported_call(entry, self._resolve_soc(entry, workload), invalid_rows):
            self._ttk_rows.append(_TtkRow(call, entry, setting, durations))

    def _resolve_soc(self, entry: WorkloadEntry, workload: Workload) -> str:
        if not (soc := (entry.extra_cells or {}).get("soc")):
            return workload.require_platform(entry.file)
        platform, problem = capture_input_error(self._rules.platforms.resolve_name, soc)
        if platform is not None:
            return platform
        if workload.platform is None:
            raise InputError(f"{entry.file}, line {entry.line}: {problem}", hint="or specify --platform")
        self.notes.add_note(f"{entry.file}: the SoC `{soc}` is unknown, so {workload.platform} is used")
        return workload.platform

    def _add_ttk_timings(self) -> None:
        """Use one build for all TTK files: the durations of different builds are not comparable."""
        builds_by_file: dict[str, set[str]] = {}
        for row in self._ttk_rows:
            builds_by_file.setdefault(row.entry.file, set()).update(row.durations_us)
        build = next((name for name in TTK_BUILDS if all(name in builds for builds in builds_by_file.values())), None)
        if build is None:
            found = "; ".join(
                f"{file} has {join_with_conjunction(sorted(builds), 'and')}" for file, builds in builds_by_file.items()
            )
            raise InputError(
                f"the TTK files have no build in common: {found}", hint="run all lists with the same options"
            )
        if any(len(builds) > 1 for builds in builds_by_file.values()):
            self.notes.add_note(f"the TTK files have durations of several builds; only `{build}_perf_us` is used")
        for call, entry, setting, durations in self._ttk_rows:
            if build in durations:
                plan = _parse_at(entry.file, entry.line, parse_ttk_plan, entry.extra_cells, build, setting)
                self._timings.append(Timing(*call, entry.file, entry.line, 1, plan, [durations[build]]))
            else:
                self._record_failure(entry.file, entry.line, _NO_DURATION)
