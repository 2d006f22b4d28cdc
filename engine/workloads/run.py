"""Evaluates the calls of workloads."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from ..core.errors import InputError
from ..core.ir.result import Result, make_invalid_result
from ..core.runtime.rules import Rules, RulesOrPath, coerce_rules
from ..core.text import describe_unknown_name
from .calls import WorkloadEntry
lazy from .workload import Workload

_RESULT_CACHE_SIZE = 60_000
_MAX_SUGGESTION_CANDIDATES = 10_000


def run(
    rules: RulesOrPath,
    *files: str | os.PathLike[str],
    platform: str | None = None,
    op: str | None = None,
    assume: Mapping[str, object] | None = None,
    omit: Collection[str] = (),
    measures: bool = False,
) -> Iterator[Result]:
    """Yield one result for each call of `files`, in order. A malformed call has the status `invalid`.

    `measures` adds the measures to each plan. The other parameters are those of `Workload`.
    """
    workload = Workload(coerce_rules(rules), *files, platform=platform, op=op, assume=assume, omit=omit)
    for _, result in evaluate_entries(
        workload.rules, workload.calls(merge=False), workload.platform, measures=measures
    ):
        yield result


def evaluate_entries(
    rules: Rules, calls: Iterable[WorkloadEntry], platform: str | None, *, measures: bool = False
) -> Iterator[tuple[WorkloadEntry, Result]]:
    """Yield each of `calls` with its result. Repeated profile rows are evaluated once and share tiling data."""
    result_cache: dict[int, tuple[WorkloadEntry, Result]] = {}
    for call in calls:
        if cached := result_cache.get(id(call.case)):
            result = replace(cached[1], id=call.id)
        else:
            result = evaluate_entry(rules, call, platform, measures=measures)
            if call.assumed is not None and result.status != "invalid":
                if len(result_cache) == _RESULT_CACHE_SIZE:
                    result_cache.clear()
                # The reference to the call keeps its case alive, so `id(call.case)` stays unique.
                result_cache[id(call.case)] = call, result
        yield call, result


def evaluate_entry(rules: Rules, call: WorkloadEntry, platform: str | None, *, measures: bool = False) -> Result:
    """Return the result of `call`. The message of an invalid call starts with its file and line."""
    result = make_invalid_result(None, call.problem) if call.problem else rules.evaluate(call.case, platform)
    result.id, result.recorded_block_dim = call.id, call.block_dim
    if result.status == "invalid":
        result.message = f"{call.file}, line {call.line}: {result.message}"
    elif measures and result.status == "ok":
        result.measures = rules.measures(call.case, platform)
    return result


def split_locator(locator: str) -> tuple[str, str]:
    """Return the file or workload name of `FILE[:ID]`, and the call id, which may be empty."""
    colon_indexes = [index for index, character in enumerate(locator) if character == ":"]
    file_end = next(
        (end for end in (len(locator), *colon_indexes) if locator[:end] == "-" or Path(locator[:end]).exists()), None
    )
    if file_end is not None:
        return locator[:file_end], locator[file_end + 1 :]
    # The calls of a named workload have ids that start with its name.
    return (locator.partition("/")[0], locator) if "=" in locator else (locator, "")


def find_entry(locator: str, rules: Rules | None = None, platform: str | None = None) -> WorkloadEntry:
    """Return the call that `locator` selects: `FILE` if the file has one call, or `FILE:ID`.

    A call without an explicit id has the number that `run` reports for it.
    """
    file, requested_id = split_locator(locator)
    calls = Workload(rules or Rules(), file, platform=platform).calls(merge=False)
    if not requested_id:
        first_call = next(calls)
        if next(calls, None):
            raise InputError(f"{file} has several cases", hint=f"select one with `{file}:ID`")
        return first_call
    seen_ids: list[str] = []
    for call in calls:
        name = str(call.id).removeprefix(f"{call.file}:")
        if requested_id in (name, call.name) or locator == f"{call.file}:{name}":
            return call
        if len(seen_ids) < _MAX_SUGGESTION_CANDIDATES:
            seen_ids.append(name)
    raise InputError(f"{file}: {describe_unknown_name('case id', requested_id, seen_ids)}")
