"""Evaluate the calls of workloads on both sides, one call at a time."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from ..core.errors import TileRulesError
from ..core.ir.plan import PLAN_FIELDS
from ..core.ir.result import Result, is_identical
from ..core.runtime.rules import Rules
from ..workloads.calls import WorkloadEntry
from ..workloads.workload import Workload
from .examples import KnobValues, build_example
from .pairing import CallPair, WorkloadPair, copy_pipes_to_files, is_reopenable, is_same_case
from .sides import BuiltCase, Side
from .statistics import SUMMARIZED_FIELDS, ChangeStatistics, count_input_elements
lazy from ..workloads.knob_files import KnobBatch
lazy from .batch import add_knob_rows

_MAX_CACHED_OPS = 60_000
# A `--case` locator is verified by reading the file again, which is slow for a call far into the file.
_MAX_LOCATOR_LINE = 20_000


class WorkloadComparator:
    """Evaluates the calls of `affected_packs`, and the calls that the sides build differently.

    `rebuilt_packs` collects the packs of the latter. Changed calls are appended to `changed_calls`, if it is a list.
    """

    def __init__(
        self, old: Side, new: Side, affected_packs: Collection[str], changed_calls: list[WorkloadEntry] | None = None
    ) -> None:
        self.old, self.new = old, new
        self.affected_packs = affected_packs
        self.statistics = ChangeStatistics()
        self.changed_calls = changed_calls
        self.rebuilt_packs: set[str] = set()
        self._packs_by_op: dict[str, str | None] = {}

    def add_workload(self, workload: Workload) -> None:
        """Add a workload whose calls are the same on both sides."""
        parts = (CallPair(part, part) if isinstance(part, WorkloadEntry) else part for part in workload.iter_parts())
        self._add_parts(parts, workload.files, workload.platform)
        self.statistics.time_us += sum(workload.notes.other_time_us.values())

    def add_workload_pair(
        self, rules: Sequence[Rules], files: Sequence[str], options: Mapping[str, Any], *, keep_batches: bool = False
    ) -> tuple[list[str], dict[str, TileRulesError]]:
        """Read `files` with the old and the new `rules`. Return the notes, and the error of a side that failed."""
        with copy_pipes_to_files(files) as paths:
            old, new = (_open_workload(side_rules, paths, options) for side_rules in rules)
            workloads = [workload for workload in (old, new) if isinstance(workload, Workload)]
            pair = WorkloadPair(old, new)
            platform = workloads[0].platform if workloads else None
            self._add_parts(pair.iter_parts(keep_batches=keep_batches), files, platform)
        self.statistics.time_us += sum(workloads[0].notes.other_time_us.values())
        return list(dict.fromkeys(note for workload in workloads for note in workload.notes)), pair.errors

    def _add_parts(self, parts: Iterable[CallPair | KnobBatch], files: Iterable[str], platform: str | None) -> None:
        reopenable_files = set(filter(is_reopenable, files))
        for index, part in enumerate(parts):
            if isinstance(part, CallPair):
                line = part.old.line if part.old else 0
                self.add_pair(part, platform, reopenable_files if max(index, line) < _MAX_LOCATOR_LINE else ())
            else:
                add_knob_rows(self, part, platform)

    def add_pair(self, pair: CallPair, platform: str | None, reopenable_files: Collection[str] = ()) -> None:
        """Evaluate each side's call. A command may refer to it if its file is in `reopenable_files`."""
        statistics, (old_call, new_call) = self.statistics, pair
        old_case = _build_case(old_call, platform)
        new_case = old_case if new_call is old_call else _build_case(new_call, platform)
        call, case = (new_call, new_case) if isinstance(old_case, str) and new_call else (old_call, old_case)
        assert call
        statistics.cases += call.count
        statistics.time_us += (old_call and old_call.time_us) or 0
        if isinstance(case, str) or (pack := self._find_pack_name(case.get("op"))) is None:
            statistics.malformed += call.count
            return
        if not is_same_case(old_case, new_case):
            self.rebuilt_packs.add(pack)
        elif pack not in self.affected_packs:
            return
        before, after = self.old.evaluate_built(old_case), self.new.evaluate_built(new_case)
        if before.status == after.status == "invalid":
            statistics.malformed += call.count
        elif before.get_comparison_key() != after.get_comparison_key():
            locator = _format_locator(call) if call.file in reopenable_files else ""
            self._add_change(pack, call, (old_case, new_case), before, after, locator)

    def _find_pack_name(self, op: object) -> str | None:
        if not isinstance(op, str):
            return None
        if op not in self._packs_by_op and len(self._packs_by_op) < _MAX_CACHED_OPS:
            self._packs_by_op[op] = self.old.rules.find_pack_name(op) or self.new.rules.find_pack_name(op)
        return self._packs_by_op.get(op)

    def _add_change(
        self,
        pack: str,
        call: WorkloadEntry,
        cases: tuple[BuiltCase, BuiltCase],
        before: Result,
        after: Result,
        locator: str,
    ) -> None:
        group, count = self.statistics.groups[pack, before.get_outcome(), after.get_outcome()], call.count
        group.calls += count
        if call.time_us is not None:
            group.time_us = (group.time_us or 0) + call.time_us
        side_cases = _remove_metadata(cases[0]), _remove_metadata(cases[1])
        case = next(case for case in side_cases if not isinstance(case, str))
        knobs = KnobValues(case["platform"], call.knobs) if call.knobs and isinstance(case["platform"], str) else None
        platform = self.old.platform or case["platform"]
        name = str(call.name or call.id)
        if name and isinstance(platform, str):
            name += f" on {platform}"
        group.offer_example(
            count_input_elements(case),
            partial(build_example, self.old, self.new, pack, case, knobs, name, locator, side_cases),
        )
        if self.changed_calls is not None:
            self.changed_calls.append(WorkloadEntry(call.id, call.file, call.line, case, name=call.name))
        if before.status == after.status == "ok":
            group.fields.update(
                {name: count for name in PLAN_FIELDS if not is_identical(getattr(before, name), getattr(after, name))}
            )
            old_values, new_values = (
                {name: getattr(result, name) for name in SUMMARIZED_FIELDS}
                | side.rules.measures(side.apply_platform(side_case))
                for side, side_case, result in zip((self.old, self.new), cases, (before, after), strict=True)
            )
            for name in (name for name in old_values if name in new_values):
                increased, decreased = new_values[name] > old_values[name], new_values[name] < old_values[name]
                self.statistics.sums[pack, name].add_calls(
                    count, count * increased, count * decreased, count * old_values[name], count * new_values[name]
                )


def _open_workload(rules: Rules, files: Sequence[str], options: Mapping[str, Any]) -> Workload | TileRulesError:
    try:
        return Workload(rules, *files, **options)
    except TileRulesError as error:
        return error


def _build_case(call: WorkloadEntry | None, platform: str | None) -> BuiltCase:
    if call is None:
        return "this side's workload does not have the call"
    if call.problem or not isinstance(call.case, Mapping):
        return call.problem or "the case is not a mapping"
    return {**call.case, "platform": call.case.get("platform") or platform}


def _remove_metadata(case: BuiltCase) -> BuiltCase:
    if isinstance(case, str):
        return case
    return {key: case[key] for key in ("op", "platform", "inputs", "outputs", "attrs") if key in case}


def _format_locator(call: WorkloadEntry) -> str:
    locator = f"{call.file}:{str(call.id).removeprefix(f'{call.file}:')}"
    return locator if locator.isprintable() else ""
