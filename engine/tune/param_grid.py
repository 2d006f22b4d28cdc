"""Score every combination of some values of several params, to start the descent near the joint optimum."""

from collections.abc import Mapping, Sequence

import numpy as np

from .measurements import MeasuredCall, PlanMatch
from .table_model import FloatArray, IndexArray
from .trials import TrialRunner

_MAX_GRID_SIZE = 20_000
_MAX_AXIS_SIZE = 64


def select_axis_values(breakpoints: Sequence[int], required: Sequence[int], param_count: int) -> list[int]:
    """Return the `required` values and evenly ranked `breakpoints`, as many as the grid size allows."""
    return select_ranked_values(breakpoints, required, min(int(_MAX_GRID_SIZE ** (1 / param_count)), _MAX_AXIS_SIZE))


def select_ranked_values(breakpoints: Sequence[int], required: Sequence[int], limit: int) -> list[int]:
    """Return up to `limit` values: the `required` ones, of which three are always kept, and ranked `breakpoints`."""
    values = set(required[: max(limit, 3)])
    candidates = sorted(set(breakpoints) - values)
    count = min(max(limit - len(values), 0), len(candidates))
    return sorted(values | {candidates[(2 * rank + 1) * len(candidates) // (2 * count)] for rank in range(count)})


def compute_grid_costs(runner: TrialRunner, call: MeasuredCall, axes: Mapping[str, Sequence[int]]) -> FloatArray:
    """Return the cost of `call` at each point of the grid that `axes` span."""
    runner.set_params({})
    grid_indices, matches = compute_grid_matches(runner, call, axes)
    return np.array([call.compute_cost(match) for match in matches])[grid_indices]


def compute_grid_matches(
    runner: TrialRunner, call: MeasuredCall, axes: Mapping[str, Sequence[int]]
) -> tuple[IndexArray, tuple[PlanMatch, ...]]:
    """Return an index for each point of the grid that `axes` span, and the matches of `call` that they refer to.

    Each axis is bisected: the slices between two equal slices are assumed to equal them.
    """
    match_indices: dict[PlanMatch, int] = {}
    names = list(axes)

    def compute_slice(depth: int) -> IndexArray:
        values = axes[names[depth]]
        indices = np.empty([len(axes[name]) for name in names[depth:]], dtype=np.intp)

        def fill_position(position: int) -> None:
            runner.set_param(names[depth], values[position])
            if depth + 1 < len(names):
                indices[position] = compute_slice(depth + 1)
            else:
                indices[position] = match_indices.setdefault(runner.match_call(call), len(match_indices))

        def fill_between(low: int, high: int) -> None:
            if high - low < 2:
                return
            if indices[low].tobytes() == indices[high].tobytes():
                indices[low + 1 : high] = indices[low]
                return
            fill_position(middle := (low + high) // 2)
            fill_between(low, middle)
            fill_between(middle, high)

        # The ends may both be rejected, so the current value is tried too.
        current = values.index(runner.configured_pack.params[names[depth]])
        for position in {0, current, len(values) - 1}:
            fill_position(position)
        fill_between(0, current)
        fill_between(current, len(values) - 1)
        return indices

    return compute_slice(0), tuple(match_indices)
