"""Builds a heatmap from the results of a sweep grid, one chunk at a time and in bounded memory."""

import math
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from ..core.backends.native.abi import ResultLayout
from ..core.errors import InputError
from ..core.runtime.batch import BatchEvaluator, Int64Array
from ..core.runtime.knobs import require_knob_program
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction
from ..sweep.grid import Grid
from ..sweep.sweeper import Sweeper, map_chunks
from . import palette
from .axes import Bins
from .fields import NOT_SET, PLAN_FINGERPRINT_SLOTS, SAME, FieldReader, FieldValues, SlotColumns, classify_changes
from .model import Heatmap, HeatmapCell, LegendEntry, Panel

# A cell stores its labels as the bits of one int64.
_MAX_LABELS = 62
_OTHERS = "others"
_MAX_TOOLTIP_LABELS = 4


def field_map(rules: Rules, grid: Grid, field: str = "template") -> Heatmap:
    """Return a heatmap of `field`, a result field or measure, over a `grid` with one or two swept knobs."""
    return _sweep_heatmap([(rules, grid)], field)


def change_map(
    before: Rules, after: Rules, grid: Grid, field: str = "template", after_grid: Grid | None = None
) -> Heatmap:
    """Return a heatmap of `field` over `grid` with three panels: `before`, `after` and the changes.

    Pass `after_grid` if `after` has different knobs or platforms.
    """
    second_grid = after_grid or grid
    if [axis.size for axis in second_grid.axes] != [axis.size for axis in grid.axes]:
        raise InputError("the two sides of a heatmap must sweep the same ranges")
    return _sweep_heatmap([(before, grid), (after, second_grid)], field)


def _sweep_heatmap(sides: list[tuple[Rules, Grid]], field: str) -> Heatmap:
    evaluators = [BatchEvaluator(rules, grid.pack.name) for rules, grid in sides]
    grids = [grid for _, grid in sides]
    for evaluator, grid in zip(evaluators, grids, strict=True):
        rules_knobs, grid_knobs = (
            [(knob.var, knob.range) for knob in program.knobs.values()]
            for program in (evaluator.knob_program, require_knob_program(grid.pack))
        )
        if rules_knobs != grid_knobs:
            raise InputError(f"the knobs of `{grid.pack.name}` differ between the rules and the grid of this heatmap")
    builder = HeatmapBuilder(grids, [evaluator.layout for evaluator in evaluators], field)

    def evaluate_chunk(calls: range) -> list[dict[str, Int64Array]]:
        parts = zip(evaluators, grids, builder.required_slots, strict=True)
        return [evaluator.evaluate_batch(grid.build_batch(calls), slots) for evaluator, grid, slots in parts]

    for calls, chunks in map_chunks(
        grids[0], evaluate_chunk, is_native=all(evaluator.is_native for evaluator in evaluators)
    ):
        builder.add_chunk(calls, *chunks)
    return builder.build_heatmap()


class HeatmapBuilder:
    """A builder for callers that evaluate the grid. `grids` and `layouts` have one entry, or two in a comparison."""

    def __init__(self, grids: Sequence[Grid], layouts: Sequence[ResultLayout], field: str = "template") -> None:
        self._grids, self._field = grids, field
        self._packs = [layout.pack for layout in layouts]
        self._readers = [FieldReader(layout, field) for layout in layouts]
        is_comparison = len(layouts) > 1
        plan_slots = PLAN_FINGERPRINT_SLOTS if is_comparison else ()
        self.required_slots = [{*reader.required_slots, *plan_slots} for reader in self._readers]
        sides = ("before", "after", "moved") if is_comparison else ("",)
        self._bins = Bins(grids[0], len(sides))
        self._layers = {side: _Layer(math.prod(self._bins.shape)) for side in sides}

    def add_chunk(self, calls: range, *chunks: SlotColumns) -> None:
        """Add the results of `calls`. `chunks` has the slot columns of each side."""
        layer_values = [reader.read_values(chunk) for reader, chunk in zip(self._readers, chunks, strict=True)]
        if len(chunks) > 1:
            layer_values.append(classify_changes(self._field, layer_values[0], layer_values[1], (chunks[0], chunks[1])))
        starts, cells = self._bins.find_runs(calls)
        for layer, field_values in zip(self._layers.values(), layer_values, strict=True):
            layer.add_values(starts, cells, field_values)

    def iter_sweep(self, sweeper: Sweeper, slots: Collection[str]) -> Iterator[tuple[range, dict[str, Int64Array]]]:
        """Yield the chunks of `sweeper` with at least `slots`, and add each to the heatmap."""
        for calls, chunk in sweeper.iter_chunks({*slots, *self.required_slots[0]}):
            self.add_chunk(calls, chunk)
            yield calls, chunk

    def build_heatmap(self, notes: Sequence[str] = ()) -> Heatmap:
        """Return the heatmap of all added chunks. `notes`, such as overridden params, are appended to the title."""
        field_layers = [layer for side, layer in self._layers.items() if side != "moved"]
        scale = _NumericScale(field_layers)
        legend = [
            *scale.legend_entries,
            *self._build_legend_entries({label for layer in field_layers for label in layer.labels}),
        ]
        if change_layer := self._layers.get("moved"):
            changes = sorted(change_layer.labels.keys() - {SAME, *(entry.label for entry in legend)})
            legend += [LegendEntry(label, palette.get_change_color(index)) for index, label in enumerate(changes)]
            if SAME in change_layer.labels:
                legend.append(LegendEntry(SAME, palette.BLANK))
        cells_by_side = {side: layer.build_cells(legend, scale) for side, layer in self._layers.items()}
        platform_count, row_count, column_count = self._bins.shape
        panels = []
        for index in range(platform_count):
            platform_names = [str(grid.axes[0].labels[index]) for grid in self._grids]
            panel_names = [*platform_names, " → ".join(dict.fromkeys(platform_names))]
            starts = range(index * row_count * column_count, (index + 1) * row_count * column_count, column_count)
            for (side, cells), name in zip(cells_by_side.items(), panel_names, strict=False):
                panels.append(Panel(name, side, [cells[start : start + column_count] for start in starts]))
        x, y = self._bins.x, self._bins.y
        axis_names = join_with_conjunction([axis.name for axis in (x, y) if axis], "and")
        title = f"{self._field} of {self._packs[0].name} over {axis_names}"
        return Heatmap(f"{title} ({', '.join(notes)})" if notes else title, self._field, x, y, legend, panels)

    def _build_legend_entries(self, labels: set[str]) -> list[LegendEntry]:
        """Return entries for `labels`. A template's colour depends only on its index in the pack."""
        rejection_labels = sorted(labels & {label for reader in self._readers for label in reader.rejection_labels})
        categories = sorted(labels - {*rejection_labels, NOT_SET}, key=lambda label: (len(label), label))
        if self._field == "template":
            categories = list(
                dict.fromkeys([*(name for pack in self._packs for name in pack.template.values), *categories])
            )
        return [
            *(
                LegendEntry(label, palette.get_category_color(index))
                for index, label in enumerate(categories)
                if label in labels
            ),
            *([LegendEntry(NOT_SET, palette.BLANK)] if NOT_SET in labels else []),
            *(LegendEntry(label, palette.get_rejection_color(index)) for index, label in enumerate(rejection_labels)),
        ]


class _Layer:
    """For each cell, the labels that occur in it, and its minimum and maximum number."""

    def __init__(self, cell_count: int) -> None:
        self.labels: dict[str, int] = {}
        self._masks = np.zeros(cell_count, np.int64)
        self.lows, self.highs = np.full(cell_count, np.nan), np.full(cell_count, np.nan)

    def add_values(self, starts: Int64Array, cells: Int64Array, field_values: FieldValues) -> None:
        """Merge `field_values` into `cells`. `starts` has the index of the first call of each cell's run."""
        bits = np.zeros(len(field_values.labels), np.int64)
        for code in np.flatnonzero(np.bincount(field_values.codes)).tolist():
            if label := field_values.labels[code]:
                label = label if label in self.labels or len(self.labels) < _MAX_LABELS else _OTHERS
                bits[code] = self.labels.setdefault(label, 1 << len(self.labels))
        np.bitwise_or.at(self._masks, cells, np.bitwise_or.reduceat(bits[field_values.codes], starts))
        if field_values.values is not None:
            np.fmin.at(self.lows, cells, np.fmin.reduceat(field_values.values, starts))
            np.fmax.at(self.highs, cells, np.fmax.reduceat(field_values.values, starts))

    def build_cells(self, legend: list[LegendEntry], scale: _NumericScale) -> list[HeatmapCell]:
        """Return all cells in row-major order, with indexes into `legend`."""

        @cache
        def build_cell(mask: int, bounds: tuple[float, ...]) -> HeatmapCell:
            label_indexes = [
                index
                for index in range(len(scale.legend_entries), len(legend))
                if mask & self.labels.get(legend[index].label, 0)
            ]
            descriptions = [_format_interval(bounds)] if bounds else []
            descriptions += (legend[index].label for index in label_indexes)
            if len(descriptions) > _MAX_TOOLTIP_LABELS:
                descriptions[_MAX_TOOLTIP_LABELS - 1 :] = [f"{len(descriptions) - _MAX_TOOLTIP_LABELS + 1} more"]
            return HeatmapCell(
                (*sorted(set(map(scale.find_step, bounds))), *label_indexes), join_with_conjunction(descriptions)
            )

        cells = zip(self._masks.tolist(), self.lows.tolist(), self.highs.tolist(), strict=True)
        return [build_cell(mask, () if math.isnan(low) else (low, high)) for mask, low, high in cells]


class _NumericScale:
    """A division of numbers into a few colour steps, each with about the same count of distinct values."""

    def __init__(self, layers: list[_Layer]) -> None:
        bounds = np.concatenate([bound for layer in layers for bound in (layer.lows, layer.highs)])
        values = np.unique(bounds[~np.isnan(bounds)]).tolist()
        count = min(len(values), palette.MAX_SCALE_STEPS)
        boundaries = [index * len(values) // max(count, 1) for index in range(count + 1)]
        self._lower_bounds = [values[boundary] for boundary in boundaries[:-1]]
        self.legend_entries = [
            LegendEntry(_format_interval((values[start], values[stop - 1])), palette.get_scale_color(index, count))
            for index, (start, stop) in enumerate(pairwise(boundaries))
        ]

    def find_step(self, value: float) -> int:
        """Return the index of the step that contains `value`."""
        return bisect_right(self._lower_bounds, value) - 1


def _format_interval(bounds: Iterable[float]) -> str:
    return " to ".join(dict.fromkeys(f"{bound:,.0f}" if bound.is_integer() else f"{bound:.6g}" for bound in bounds))
