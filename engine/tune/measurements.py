"""Group timings by call and by distinct plan, and match the plans of a candidate against them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import NamedTuple

from msgspec.structs import replace

from ..core.ir.pack import Pack
from ..core.ir.result import Result
from ..core.ir.types import format_value
from .model import UnmatchedTiming
from .records import RecordedPlan, Timing
from .timings import matches_result

# Without it, a call that was timed only with its current plan could change to any other plan at no cost.
_UNMEASURED_PENALTY = math.log(1.1)
# Without it, a timing that records only a template would let a fit change the other fields of the plan at no cost.
_INDISTINGUISHABLE_PENALTY = math.log(1.01)


@dataclass(eq=False)
class Measurement:
    """The repeats of one plan of one call. `is_producible` becomes true once the rules have produced the plan."""

    plan: RecordedPlan
    timings: list[Timing] = field(default_factory=list)
    is_producible: bool = False

    @cached_property
    def durations_us(self) -> list[float]:
        return [duration for timing in self.timings for duration in timing.durations_us]

    @cached_property
    def duration_us(self) -> float:
        return median(self.durations_us)


class PlanMatch(NamedTuple):
    """The plan that some rules give a call, and its measurement. `plan_hash` is None if they reject the call."""

    plan_hash: int | None
    measurement: Measurement | None


REJECTED = PlanMatch(None, None)


class MeasuredCall:
    """A call, its result under the current rules, and its measurements.

    The durations and costs are valid only after `remove_unproducible`.
    """

    def __init__(self, pack: Pack, timings: list[Timing], current_result: Result) -> None:
        self.case = timings[0].case
        self.label = format_call(timings[0])
        self.count = max(timing.count for timing in timings)
        self.current_result = current_result
        self.measurements: list[Measurement] = []
        self._pack = pack
        # A timing with params identifies one plan. Any other matches each plan that agrees with its recorded fields.
        self._by_plan_hash: dict[int, Measurement] = {}
        self._by_template: dict[str | None, list[Measurement]] = {}

    def add_exact_timing(self, timing: Timing, result: Result) -> None:
        """Add `timing` as a repeat of the plan `result`."""
        plan_hash = hash(result.get_comparison_key())
        if plan_hash not in self._by_plan_hash:
            plan = RecordedPlan(result.template, result.tiling_key, result.block_dim, params=timing.plan.params)
            self._by_plan_hash[plan_hash] = Measurement(plan, is_producible=True)
            self.measurements.append(self._by_plan_hash[plan_hash])
        self._by_plan_hash[plan_hash].timings.append(timing)

    def add_partial_timing(self, timing: Timing) -> None:
        """Add `timing`, which has no params, as a repeat of the timings with the same recorded fields."""
        plan = timing.plan
        candidates = self._by_template.setdefault(plan.template, [])
        measurement = next((candidate for candidate in candidates if candidate.plan == plan), None)
        if measurement is None:
            is_declared_template = plan == RecordedPlan(plan.template) and plan.template in self._pack.template.values
            measurement = Measurement(plan, is_producible=is_declared_template)
            candidates.append(measurement)
            self.measurements.append(measurement)
        measurement.timings.append(timing)

    def match_result(self, result: Result) -> PlanMatch:
        """Return the most specific measurement that agrees with `result`, and mark all that agree as producible."""
        if result.status != "ok":
            return REJECTED
        plan_hash = hash(result.get_comparison_key())
        matches = [
            measurement
            for template in (result.template, None)
            for measurement in self._by_template.get(template, ())
            if matches_result(measurement.plan, self._pack, result)
        ]
        for measurement in matches:
            measurement.is_producible = True
        best_match = max(matches, key=_rank_specificity) if matches else None
        return PlanMatch(plan_hash, self._by_plan_hash.get(plan_hash, best_match))

    def has_unproducible(self) -> bool:
        return not all(measurement.is_producible for measurement in self.measurements)

    def remove_unproducible(self) -> list[UnmatchedTiming]:
        """Remove the measurements that no result has matched, and return their timings."""
        removed = [measurement for measurement in self.measurements if not measurement.is_producible]
        self.measurements = [measurement for measurement in self.measurements if measurement.is_producible]
        for measurement in removed:
            self._by_template[measurement.plan.template].remove(measurement)
        return [
            build_unmatched_timing(
                timing, f"found no setting under which the rules give {format_plan(measurement.plan)}"
            )
            for measurement in removed
            for timing in measurement.timings
        ]

    @cached_property
    def current(self) -> PlanMatch:
        return self.match_result(self.current_result)

    @cached_property
    def fastest(self) -> Measurement:
        return min(self.measurements, key=lambda measurement: measurement.duration_us)

    @cached_property
    def slowest(self) -> Measurement:
        return max(self.measurements, key=lambda measurement: measurement.duration_us)

    def get_measurement_or_slowest(self, match: PlanMatch) -> Measurement:
        """Return the measurement of `match`, or the slowest one if it has none."""
        return match.measurement or self.slowest

    def compute_cost(self, match: PlanMatch) -> float:
        """Return the logarithm of the duration of `match` over the fastest duration, or infinity for a rejection.

        This is the loss of the searches. Unlike the reported statistics, it has a penalty for a new, unmeasured plan.
        """
        if match.plan_hash is None:
            return math.inf
        cost = math.log(self.get_measurement_or_slowest(match).duration_us / self.fastest.duration_us)
        if not self.is_unmeasured_change(match):
            return cost
        return cost + (_INDISTINGUISHABLE_PENALTY if match.measurement else _UNMEASURED_PENALTY)

    def is_unmeasured_change(self, match: PlanMatch) -> bool:
        """Return whether `match` is a new plan that has no measurement, or only that of the current plan."""
        return match != self.current and match.measurement in (None, self.current.measurement)


def _rank_specificity(measurement: Measurement) -> list[bool]:
    plan = measurement.plan
    return [value is not None for value in (plan.tiling_data, plan.block_dim, plan.tiling_key, plan.template)]


def group_by_call(timings: Iterable[Timing]) -> list[list[Timing]]:
    """Return the timings of each call, in order of first occurrence."""
    groups: dict[int, list[Timing]] = {}
    for timing in timings:
        groups.setdefault(id(timing.case), []).append(timing)
    return list(groups.values())


def build_unmatched_timing(timing: Timing, reason: str) -> UnmatchedTiming:
    return UnmatchedTiming(timing.file, timing.line, format_call(timing), reason)


def add_platform_labels(timings: Sequence[Timing]) -> Sequence[Timing]:
    """Return `timings`, with the platform in the label of each call if they are for several named platforms."""
    platforms = [timing.case.get("platform") for timing in timings]
    if len({platform for platform in platforms if isinstance(platform, str)}) < 2:
        return timings
    return [
        replace(t, knobs=t.knobs and {**t.knobs, "platform": platform}, call_id=f"{t.call_id} platform={platform}")
        if isinstance(platform, str)
        else t
        for t, platform in zip(timings, platforms, strict=True)
    ]


def format_call(timing: Timing) -> str:
    """Return the knobs of the call of `timing`, or its id if it has none."""
    knobs = (f"{name}={format_value(value).replace(' ', '')}" for name, value in (timing.knobs or {}).items())
    return " ".join(knobs) or timing.call_id


def format_plan(plan: RecordedPlan, *, show_params: bool = True) -> str:
    """Return the recorded fields of `plan` as one phrase."""
    parts = [
        plan.template,
        None if plan.tiling_key is None or (plan.template and plan.params is not None) else f"key {plan.tiling_key}",
        None if plan.block_dim is None else f"block_dim {plan.block_dim}",
        *(f"{name}={value}" for name, value in (plan.params or {}).items() if show_params),
    ]
    return ", ".join(filter(None, parts)) or "the recorded tiling data"
