"""Streams cases from JSON Lines, JSON and YAML."""

import io
import json
import re
from collections.abc import Callable, Iterator
from typing import IO, Any

from ..core.diagnostics import Diagnostic
from ..core.errors import InputError, RuleError
from ..core.frontend.scalars import convert_to_json
from ..core.frontend.yaml_tree import TreeReader
from ..core.json_codec import RepeatedKeyError, build_unique_object, decode_json
from ..core.limits import MAX_CASE_BYTES, MAX_NESTING
from .calls import WorkloadEntry

BOM = b"\xef\xbb\xbf"
_SIZE_LIMIT_MESSAGE = f"this case is over the limit of {MAX_CASE_BYTES >> 20} MB"
_NESTING_LIMIT_MESSAGE = f"nested deeper than the limit of {MAX_NESTING} levels"
_CASE_SEPARATOR = re.compile(r"[\s,\[\]]*")
_JSON_LINE = re.compile(rb'^\{\s*".*\}\s*$', re.MULTILINE)

Reader = Callable[[IO[bytes], str], Iterator[WorkloadEntry]]


def select_case_reader(suffix: str, head: bytes) -> Reader | None:
    """Return the case reader for a file with this `suffix` and `head`, or None if it is not a case file."""
    text = head.removeprefix(BOM).lstrip()
    if suffix in (".yaml", ".yml"):
        return read_yaml_cases
    if re.match(rb'\[\s*(\{\s*["}]|\])', text):
        return read_json_cases
    if text.startswith(b"{") and b"\r" in text and b"\n" not in text:
        return read_json_cases
    is_single_line = text.startswith(b'{"') and b"\n" not in text.rstrip()
    if suffix in (".jsonl", ".ndjson") or is_single_line or _JSON_LINE.search(text):
        return read_jsonl_cases
    return read_json_cases if suffix == ".json" or re.match(rb'\{\s*"', text) else None


def _make_entry(file: str, line: int, case: Any, error_message: str = "") -> WorkloadEntry:
    """Return the entry of `case`. Its id defaults to `FILE:LINE`."""
    case_id = case.get("id") if type(case) is dict else None
    return WorkloadEntry(case_id if type(case_id) in (str, int) else f"{file}:{line}", file, line, case, error_message)  # type: ignore[arg-type]


def read_jsonl_cases(stream: IO[bytes], file: str) -> Iterator[WorkloadEntry]:
    """Yield one entry for each non-empty line of the JSON Lines `stream`."""
    line_number = 0
    while line := stream.readline(MAX_CASE_BYTES + 2):
        line_number += 1
        if len(line.rstrip(b"\r\n")) > MAX_CASE_BYTES:
            while line and not line.endswith(b"\n"):
                line = stream.readline(MAX_CASE_BYTES)
            yield _make_entry(file, line_number, None, _SIZE_LIMIT_MESSAGE)
        elif line := line.removeprefix(BOM).strip().removesuffix(b","):
            try:
                yield _make_entry(file, line_number, decode_json(line))
            except (ValueError, RecursionError) as error:
                yield _make_entry(file, line_number, None, _describe_json_error(error))


def _describe_json_error(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return _NESTING_LIMIT_MESSAGE
    if isinstance(error, RepeatedKeyError):
        return str(error)
    return f"invalid JSON ({str(getattr(error, 'msg', error)).removeprefix('JSON is malformed: ')})"


def read_json_cases(stream: IO[bytes], file: str) -> Iterator[WorkloadEntry]:
    """Yield the entries of the JSON `stream`, which has one case or a list of cases, with any whitespace."""
    text = io.TextIOWrapper(stream, encoding="utf-8-sig")
    key_errors: list[str] = []

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # Parsing continues after a repeated key, to find where the next case starts.
        try:
            return build_unique_object(pairs)
        except RepeatedKeyError as error:
            key_errors.append(str(error))
            return {}

    decoder = json.JSONDecoder(object_pairs_hook=build_object)
    window, start, line, list_depth = "", 0, 1, 0
    while True:
        if len(window) - start <= MAX_CASE_BYTES and (chunk := text.read(4 * MAX_CASE_BYTES)):
            window, start = window[start:] + chunk, 0
        if separator := _CASE_SEPARATOR.match(window, start)[0]:  # type: ignore[index]
            start, line = start + len(separator), line + separator.count("\n")
            list_depth += separator.count("[") - separator.count("]")
            if list_depth > MAX_NESTING:
                raise InputError(f"{file}, line {line}: {_NESTING_LIMIT_MESSAGE}")
            continue
        if start == len(window):
            break
        try:
            case, end = decoder.raw_decode(window, start)
        except (ValueError, RecursionError) as error:
            error_position = getattr(error, "pos", start)
            scanned_end = len(window) if "Unterminated" in str(error) else error_position
            cause = _SIZE_LIMIT_MESSAGE if scanned_end - start > MAX_CASE_BYTES else _describe_json_error(error)
            line += window.count("\n", start, error_position)
            raise InputError(f"{file}, line {line}: {cause}") from None
        error_message = key_errors[0] if key_errors else _find_case_error(window[start:end], case)
        key_errors.clear()
        yield _make_entry(file, line, None if error_message else case, error_message)
        start, line = end, line + window.count("\n", start, end)
    if list_depth:
        raise InputError(f"{file}, line {line}: the brackets of the list do not match", hint="is the file truncated?")


def _find_case_error(source_text: str, case: object) -> str:
    """Return an error that `read_jsonl_cases` reports but the standard decoder does not, or an empty string.

    `read_json_cases` needs the standard decoder, because it returns the position at which a value ends.
    """
    if len(source_text.encode()) > MAX_CASE_BYTES:
        return _SIZE_LIMIT_MESSAGE
    if "\\u" in source_text and re.search("[\ud800-\udfff]", json.dumps(case, ensure_ascii=False)):
        return "invalid JSON (a `\\u` escape is an unpaired surrogate)"
    return ""


def read_yaml_cases(stream: IO[bytes], file: str) -> Iterator[WorkloadEntry]:
    """Yield the entries of the YAML `stream`. Each document is a case or a list of cases."""
    diagnostics: list[Diagnostic] = []
    try:
        for node in TreeReader(stream, file, diagnostics, MAX_CASE_BYTES).iter_documents(split_lists=True):
            if diagnostics:
                yield _make_entry(file, diagnostics[0].span.line, None, diagnostics[0].message)
                diagnostics.clear()
            elif node != "":
                yield _make_entry(file, node.span.line, convert_to_json(node))
    except RuleError as error:
        raise InputError(str(error)) from None
