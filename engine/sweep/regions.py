"""Finds the regions with a constant outcome in a grid of one or two swept knobs."""

from itertools import pairwise

import numpy as np
from msgspec import Struct

from ..core.ir.types import Value
from ..core.runtime.batch import Int64Array, convert_to_int64
from .grid import Axis, Grid

# A longer list of regions is not useful, so it is discarded.
_MAX_REGIONS = 20_000


class Region(Struct):
    """Calls with one outcome. `knobs` has the first and last value of each integer knob, and all values of others."""

    platform: str
    knobs: dict[str, list[Value]]
    outcome: str
    cases: int


class RegionFinder:
    """Builds regions from the outcomes of a grid, in call order.

    A line is one pass over the last swept knob. A run is a contiguous part of a line with one outcome. A line is stored
    only if its runs differ from those of the previous line.
    """

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._is_enabled = 1 <= len(grid.get_swept_axes()) <= 2
        self._width = grid.get_swept_axes()[-1].size if self._is_enabled else 1
        self._lines_per_platform = grid.size // grid.axes[0].size // self._width
        self._complete_line_count = 0
        # The runs of the last complete line and of the current line.
        self._starts, self._codes = convert_to_int64([]), convert_to_int64([])
        self._runs_by_line: dict[int, list[tuple[int, int]]] = {}
        self._region_count = 0

    def add_chunk(self, first_call: int, codes: Int64Array) -> None:
        """Add the outcome `codes` of consecutive calls, starting at the call index `first_call`."""
        if not self._is_enabled:
            return
        is_run_start = np.empty(len(codes), bool)
        is_run_start[0] = first_call == 0 or codes[0] != self._codes[-1]
        is_run_start[1:] = codes[1:] != codes[:-1]
        is_run_start[-first_call % self._width :: self._width] = True
        indexes = np.flatnonzero(is_run_start)
        self._starts = np.concatenate([self._starts, indexes + first_call])
        self._codes = np.concatenate([self._codes, codes[indexes]])
        if (complete_line_count := (first_call + len(codes)) // self._width) > self._complete_line_count:
            self._store_changed_lines(complete_line_count)
        # `_starts` covers up to two lines, and each run of either line is a region.
        self._is_enabled = self._region_count <= _MAX_REGIONS and len(self._starts) <= 2 * _MAX_REGIONS

    def _store_changed_lines(self, complete_line_count: int) -> None:
        starts, codes, width = self._starts, self._codes, self._width
        lines = np.arange(starts[0] // width, complete_line_count)
        bounds = np.searchsorted(starts, np.append(lines, complete_line_count) * width)
        run_counts, end = np.diff(bounds), bounds[-1]
        previous_line_runs = np.maximum(np.arange(end) - np.repeat(run_counts, run_counts), 0)
        is_changed = (starts[:end] != starts[previous_line_runs] + width) | (codes[:end] != codes[previous_line_runs])
        is_new = np.logical_or.reduceat(is_changed, bounds[:-1]) | (lines % self._lines_per_platform == 0)
        is_new[1:] |= run_counts[1:] != run_counts[:-1]
        for index in np.flatnonzero(is_new & (lines >= self._complete_line_count)):
            runs = slice(bounds[index], bounds[index + 1])
            self._runs_by_line[int(lines[index])] = list(
                zip((starts[runs] % width).tolist(), codes[runs].tolist(), strict=True)
            )
            self._region_count += int(run_counts[index])
        self._starts, self._codes, self._complete_line_count = (
            starts[bounds[-2] :],
            codes[bounds[-2] :],
            complete_line_count,
        )

    def build_regions(self, outcomes: list[str]) -> list[Region] | None:
        """Return the regions, labelled from `outcomes`, or None if the grid has too many or does not support them."""
        if not self._is_enabled:
            return None
        *outer_axes, inner_axis = self._grid.get_swept_axes()
        regions = []
        for line, next_line in pairwise([*self._runs_by_line, self._complete_line_count]):
            platform_index, first_line = divmod(line, self._lines_per_platform)
            band = range(first_line, first_line + next_line - line)
            for (start, code), (stop, _) in pairwise([*self._runs_by_line[line], (self._width, 0)]):
                run = range(start, stop)
                knobs = {axis.name: _list_region_values(axis, band) for axis in outer_axes} | {
                    inner_axis.name: _list_region_values(inner_axis, run)
                }
                platform_name = str(self._grid.axes[0].labels[platform_index])
                regions.append(Region(platform_name, knobs, outcomes[code], len(band) * len(run)))
        return regions


def _list_region_values(axis: Axis, indexes: range) -> list[Value]:
    return [axis.get_value(index) for index in (indexes if axis.labels else (indexes[0], indexes[-1]))]
