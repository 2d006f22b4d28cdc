"""Make a learned table readable: remove redundant rows and cells, and round its thresholds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from .round_numbers import iter_round_numbers
from .table_model import BoolArray, Bound, Cell, Column, FloatArray, IndexArray, IntervalCell, SetCell

type Side = Literal["lower", "upper"]


class DraftRow(NamedTuple):
    cells: tuple[Cell, ...]
    choice: int


class DraftTable:
    """A mutable first-hit table over the training calls in `columns`. The last of `rows` has no cells."""

    def __init__(self, rows: Sequence[DraftRow], columns: Sequence[Column]) -> None:
        self.rows = list(rows)
        self._columns = {column.name: column for column in columns}
        self._call_indices = np.arange(len(columns[0].values))
        self._masks: dict[Cell, BoolArray] = {}

    def find_row_calls(self, index: int, cells: Sequence[Cell] | None = None) -> tuple[IndexArray, IndexArray]:
        """Return the calls whose first match is row `index`, and the choices that the rows below select for them.

        `cells` replaces the cells of the row.
        """
        mask = self._match_cells(self.rows[index].cells if cells is None else cells)
        for row in self.rows[:index]:
            mask &= ~self._match_cells(row.cells)
        calls = np.flatnonzero(mask)
        return calls, self.select_choices([*self.rows[index + 1 :], self.rows[-1]])[calls]

    def select_choices(self, rows: Sequence[DraftRow]) -> IndexArray:
        """Return the choice of the first match in `rows` for each call."""
        choices = np.zeros_like(self._call_indices)
        for row in reversed(rows):
            choices[self._match_cells(row.cells)] = row.choice
        return choices

    def remove_redundancy(self, losses: FloatArray, tolerance: float) -> None:
        """Remove rows, cells and bounds while a removal adds at most `tolerance` to the sum of `losses`."""
        while True:
            current = losses[self._call_indices, self.select_choices(self.rows)]
            for rows in self._iter_simpler_tables():
                if (losses[self._call_indices, self.select_choices(rows)] - current).sum() <= tolerance:
                    self.rows = rows
                    break
            else:
                return

    def round_thresholds(self, losses: FloatArray, tolerance: float) -> None:
        """Move each bound to the roundest number whose sum of `losses` is within `tolerance` of the nearby optimum."""
        for index in range(len(self.rows) - 1):
            for cell_index, cell in enumerate(self.rows[index].cells):
                for side in _list_sides(cell):
                    self._round_bound(index, cell_index, side, losses, tolerance)

    def _match_cells(self, cells: Sequence[Cell]) -> BoolArray:
        mask = np.ones(len(self._call_indices), dtype=np.bool_)
        for cell in cells:
            if cell not in self._masks:
                self._masks[cell] = cell.match_values(self._columns[cell.column].values)
            mask &= self._masks[cell]
        return mask

    def _iter_simpler_tables(self) -> Iterator[list[DraftRow]]:
        """Yield the tables that lack one row, that merge two rows, and that lack one cell or one bound."""
        rows = self.rows
        for index in reversed(range(len(rows) - 1)):
            yield rows[:index] + rows[index + 1 :]
        for first, second in combinations(range(len(rows) - 1), 2):
            if merged := _merge_rows(rows[first], rows[second]):
                yield [*rows[:first], merged, *rows[first + 1 : second], *rows[second + 1 :]]
        for index, row in enumerate(rows):
            for cell_index, cell in enumerate(row.cells):
                sides = _list_sides(cell)
                for replacement in [None, *(_replace_bound(cell, side, None) for side in sides if len(sides) == 2)]:
                    cells = _replace_cell(row.cells, cell_index, replacement)
                    yield [*rows[:index], DraftRow(cells, row.choice), *(rows[index + 1 :] if cells else [])]

    def _round_bound(self, index: int, cell_index: int, side: Side, losses: FloatArray, tolerance: float) -> None:
        cells, choice = self.rows[index]
        cell = cells[cell_index]
        column = self._columns[cell.column]
        unbounded = _replace_bound(cell, side, None)
        calls, fallback_choices = self.find_row_calls(index, _replace_cell(cells, cell_index, unbounded))
        gains = losses[calls, fallback_choices] - losses[calls, choice]
        call_values = column.values[calls[gains != 0]]
        values, ranks = np.unique(call_values, return_inverse=True)
        # Split `i` separates `values[i]` from `values[i + 1]`.
        scores = np.bincount(ranks, gains[gains != 0]).cumsum()[:-1] * (1 if side == "upper" else -1)
        matched_count = int(cell.match_values(values).sum())
        split = (matched_count if side == "upper" else len(values) - matched_count) - 1
        if len(scores) == 0:
            return
        split = int(np.clip(split, 0, len(scores) - 1))
        # The search saw only bin edges, so the exact optimum may be up to one bin away.
        radius = len(column.values) // 100
        start = max(split - radius, 0)
        split = start + int(scores[start : split + radius + 1].argmax())
        rejected = np.flatnonzero(scores < scores[split] - tolerance)
        low = values[rejected[rejected < split].max(initial=-1) + 1].item()
        high = values[rejected[rejected > split].min(initial=len(scores))].item()
        threshold = next(iter_round_numbers(low, high, integer=column.kind == "integer"))
        # The threshold belongs to the lower side, as in `size <= 64`, unless only the upper side is acceptable.
        in_lower_side = threshold < high
        bound = Bound(threshold, inclusive=in_lower_side == (side == "upper"))
        self.rows[index] = DraftRow(_replace_cell(cells, cell_index, _replace_bound(cell, side, bound)), choice)


def _merge_rows(first: DraftRow, second: DraftRow) -> DraftRow | None:
    """Return the union of two rows that differ only in the values of one set cell, or None for any other rows."""
    if first.choice == second.choice:
        match [*set(first.cells) - set(second.cells)], [*set(second.cells) - set(first.cells)]:
            case [SetCell() as cell], [SetCell() as other] if cell.column == other.column:
                union = SetCell(cell.column, tuple(sorted({*cell.values, *other.values})))
                return DraftRow(_replace_cell(first.cells, first.cells.index(cell), union), first.choice)
    return None


def _list_sides(cell: Cell) -> list[Side]:
    if not isinstance(cell, IntervalCell):
        return []
    bounds: dict[Side, Bound | None] = {"lower": cell.lower, "upper": cell.upper}
    return [side for side, bound in bounds.items() if bound is not None]


def _replace_bound(cell: Cell, side: Side, bound: Bound | None) -> IntervalCell:
    assert isinstance(cell, IntervalCell)
    return replace(cell, lower=bound) if side == "lower" else replace(cell, upper=bound)


def _replace_cell(cells: tuple[Cell, ...], index: int, cell: Cell | None) -> tuple[Cell, ...]:
    return (*cells[:index], *([] if cell is None else [cell]), *cells[index + 1 :])
