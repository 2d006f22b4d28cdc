"""Find the values of a param at which the plan of a call changes."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

from .measurements import MeasuredCall, PlanMatch
from .trials import TrialRunner

# A range of at most this many values is enumerated.
_MAX_ENUMERATED_VALUES = 16
_MAX_RECORDED_SEEDS = 16
_SEED_RATIO_LOG2 = 4
# After this many trials, the boundary between two unmeasured plans is no longer bisected.
_MAX_EXPLORATION_TRIALS = 200


def find_segments(runner: TrialRunner, call: MeasuredCall, name: str) -> list[tuple[int, PlanMatch]]:
    """Return the first value and the match of each interval of param `name` in which `call` keeps its plan.

    The other params keep their values in `runner`. Bisection assumes that a plan which two neighboring seeds share
    also holds between them.
    """

    def match_value(value: int) -> PlanMatch:
        runner.set_param(name, value)
        return runner.match_call(call)

    matches = _bisect_changes(match_value, _list_seeds(runner, call, name), call.current)
    values = sorted(matches)
    starts = [values[0], *(high for low, high in pairwise(values) if matches[low] != matches[high])]
    return [(start, matches[start]) for start in starts]


def _list_seeds(runner: TrialRunner, call: MeasuredCall, name: str) -> list[int]:
    low, high = runner.configured_pack.pack.params[name].range
    if high - low < _MAX_ENUMERATED_VALUES:
        return list(range(low, high + 1))
    settings = (measurement.plan.params for measurement in call.measurements)
    recorded = [setting[name] for setting in settings if setting and name in setting][:_MAX_RECORDED_SEEDS]
    powers = (1 << exponent for exponent in range(0, 64, _SEED_RATIO_LOG2))
    seeds = {low, high, runner.configured_pack.params[name], *recorded, *powers}
    return sorted(seed for seed in seeds if low <= seed <= high)


def _bisect_changes(
    match_value: Callable[[int], PlanMatch], seeds: Sequence[int], current: PlanMatch
) -> dict[int, PlanMatch]:
    """Return the match of each value that is tried. The search is breadth-first, so the trial limit cuts it evenly."""

    def classify_match(match: PlanMatch) -> tuple[object, ...]:
        return match.measurement, match.plan_hash is None, match == current

    matches = {seed: match_value(seed) for seed in seeds}
    pending = deque(pairwise(seeds))
    while pending:
        low, high = pending.popleft()
        if high - low == 1 or matches[low] == matches[high]:
            continue
        if len(matches) < _MAX_EXPLORATION_TRIALS or classify_match(matches[low]) != classify_match(matches[high]):
            middle = (low + high) // 2
            matches[middle] = match_value(middle)
            pending += (low, middle), (middle, high)
    return matches
