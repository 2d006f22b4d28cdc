"""Selects one legend entry for each cell of a panel, and merges equal cells into rectangles."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

from .model import Panel

# A legend entry that occurs in this many times fewer cells than another has priority in a cell with both.
_RARITY_RATIO = 8


def group_bins(size: int, max_groups: int) -> list[range]:
    """Divide `size` bins evenly into at most `max_groups` ranges."""
    count = min(size, max_groups)
    return [range(*ends) for ends in pairwise(index * size // count for index in range(count + 1))]


def rasterize_panel(panel: Panel, columns: list[range], rows: list[range]) -> list[list[int]]:
    """Return a legend index for each group of bins in `rows` and `columns`.

    A group with several entries gets one that fills no neighbouring cell, so that a thin region stays visible.
    """
    cells = [
        [
            sorted({entry for y in row for x in column for entry in panel.cells[y][x].legend_indexes})
            for column in columns
        ]
        for row in rows
    ]
    cell_counts = Counter(entry for row in cells for cell in row for entry in cell)
    selection_counts: Counter[int] = Counter()

    def select_entry(y: int, x: int) -> int:
        entries = cells[y][x]
        if len(entries) == 1:
            return entries[0]
        neighbors = (cell for row in cells[max(y - 1, 0) : y + 2] for cell in row[max(x - 1, 0) : x + 2])
        solid_entries = {cell[0] for cell in neighbors if len(cell) == 1}
        candidates = [entry for entry in entries if entry not in solid_entries] or entries[:1]
        min_cell_count = min(cell_counts[entry] for entry in candidates)
        candidates = [entry for entry in candidates if cell_counts[entry] <= _RARITY_RATIO * min_cell_count]
        # Finely interleaved entries alternate by column, which produces stripes.
        entry = next((entry for entry in candidates if not selection_counts[entry]), candidates[x % len(candidates)])
        selection_counts[entry] += 1
        return entry

    return [[select_entry(y, x) for x in range(len(columns))] for y in range(len(rows))]


class Rectangle(NamedTuple):
    """A block of cells, as ranges of column and row indexes."""

    columns: range
    rows: range


def merge_rectangles[T](cells: Sequence[Sequence[T]]) -> Iterator[tuple[Rectangle, T]]:
    """Yield rectangles of equal `cells` with their value. Equal runs in consecutive rows are merged."""
    open_rectangles: dict[tuple[range, T], int] = {}
    for y, row in enumerate([*cells, []]):
        runs, start = {}, 0
        for value, group in groupby(row):
            run = (range(start, start := start + len(list(group))), value)
            runs[run] = open_rectangles.pop(run, y)
        yield from (
            (Rectangle(columns, range(first_row, y)), value) for (columns, value), first_row in open_rectangles.items()
        )
        open_rectangles = runs
