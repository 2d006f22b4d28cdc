"""Divides the swept knobs of a grid into the bins of a heatmap."""

import math

import numpy as np

from ..core.errors import InputError
from ..core.ir.types import format_value
from ..core.runtime.batch import Int64Array, convert_to_int64
from ..core.text import join_with_conjunction
from ..sweep.grid import Axis, Grid
from .model import HeatmapAxis

_MAX_COLUMNS, _MAX_ROWS = 160, 80
_MAX_TICKS = 9
# A geometric range with more values than this has no round values, so its ticks are at powers of ten.
_MAX_SIZE_FOR_VALUE_TICKS = 40


def can_map(grid: Grid) -> bool:
    """Return whether `grid` sweeps one or two knobs, as a heatmap requires."""
    return 1 <= len(grid.get_swept_axes()) <= 2


class Bins:
    """The bins of a heatmap. The first knob is on the x axis and the second on y, but enum knobs are sorted last."""

    def __init__(self, grid: Grid, side_count: int) -> None:
        if not can_map(grid):
            names = join_with_conjunction((f"`{axis.name}`" for axis in grid.get_swept_axes()), "and")
            raise InputError(f"a heatmap needs a range for one or two knobs, but this sweeps {names}")
        self._grid = grid
        axes = sorted(grid.get_swept_axes(), key=lambda axis: bool(axis.labels))
        platform_count = grid.axes[0].size
        # More panels get fewer cells each, so that the file stays small.
        reduction = max(math.sqrt(platform_count * side_count / 3), 1) if len(axes) == 2 else 1
        self._counts = {
            axis: min(axis.size, int(max_bins / reduction))
            for axis, max_bins in zip(axes, (_MAX_COLUMNS, _MAX_ROWS), strict=False)
        }
        self.x, *other_axes = (_build_heatmap_axis(axis, count) for axis, count in self._counts.items())
        self.y = other_axes[0] if other_axes else None
        self.shape = (platform_count, len(self.y.bins) if self.y else 1, len(self.x.bins))

    def find_runs(self, calls: range) -> tuple[Int64Array, Int64Array]:
        """Return the start index in `calls` of each run of calls in the same cell, and the cell index of each run."""
        indexes = self._grid.compute_indexes(calls)
        cells = indexes[self._grid.axes[0]]
        for axis, count in reversed(self._counts.items()):
            cells = cells * count + indexes[axis] * count // axis.size
        starts = np.flatnonzero(np.diff(cells, prepend=-1))
        return starts, cells[starts]


def _build_heatmap_axis(axis: Axis, count: int) -> HeatmapAxis:
    edges = [-(-index * axis.size // count) for index in range(count + 1)]
    bins = [
        (format_value(axis.get_value(edges[index])), format_value(axis.get_value(edges[index + 1] - 1)))
        for index in range(count)
    ]
    stride = 1 if axis.labels else -(-axis.size // _MAX_TICKS)
    ticks = [(index + 0.5, format_value(axis.get_value(index))) for index in range(0, axis.size, stride)]
    if axis.labels or axis.size < 3:
        return HeatmapAxis(axis.name, edges, bins, ticks)
    indexes = convert_to_int64(edges[:-1])
    values = axis.take_values(indexes)
    first, step = int(values[0]), int(axis.take_values(convert_to_int64(1))[0] - values[0])
    is_linear = step > 0 and bool((values == first + indexes * step).all())
    if is_linear and stride > 1 and axis.get_value(axis.size - 1) == (last := first + (axis.size - 1) * step):
        ticks = [((value - first) / step + 0.5, f"{value:,}") for value in _choose_round_ticks(first, last)]
    is_log = not is_linear and _is_geometric(values)
    if (
        is_log
        and axis.size > _MAX_SIZE_FOR_VALUE_TICKS
        and len(powers := [10**exponent for exponent in range(19) if first <= 10**exponent <= values[-1]]) > 2
    ):
        positions = np.interp(np.log(powers), np.log(values), indexes + 0.5).tolist()
        ticks = [(position, f"{power:,}") for position, power in zip(positions, powers, strict=True)]
    return HeatmapAxis(axis.name, edges, bins, ticks, is_log)


def _choose_round_ticks(first: int, last: int) -> range:
    units = (digit * 10**power for power in range(19) for digit in (1, 2, 5))
    unit = next(unit for unit in units if (last - first) // unit < _MAX_TICKS - 1)
    return range(-(-first // unit) * unit, last + 1, unit)


def _is_geometric(values: Int64Array) -> bool:
    """Return whether `values` grow geometrically. Rounding distorts small values, so ratios use the upper half."""
    upper_half = values[min(len(values) // 2, len(values) - 3) :]
    if values.min() <= 0:
        return False
    ratios = upper_half[1:] / upper_half[:-1]
    return bool((np.diff(values) > 0).all() and ratios.max() - 1 < 2.5 * (ratios.min() - 1))
