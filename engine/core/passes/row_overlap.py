"""Finds the rows of a table that may overlap, from the bounds of their cells. Only those pairs need the SMT solver."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate
from math import inf
from operator import or_

from ..ir.expressions import Const, Expr
from ..ir.steps import Cell, CellComparison, Table
from ..ir.types import EnumType
from .intervals import compute_comparison_bounds


def find_overlapping_rows(table: Table) -> list[int]:
    """Return a bit mask for each row of `table`: the earlier rows whose bounds intersect its bounds in every column."""
    columns: dict[Expr, dict[int, tuple[float, float]]] = defaultdict(dict)
    for index, row in enumerate(table.rows):
        for cell in row.cells:
            columns[cell.column.expr][index] = _compute_cell_hull(cell)
    overlap_masks = [(1 << index) - 1 for index in range(len(table.rows))]
    for hulls in columns.values():
        lows, highs = (sorted((hull[end], index) for index, hull in hulls.items()) for end in (0, 1))
        prefix_masks_by_low, prefix_masks_by_high = (
            [0, *accumulate((1 << index for _, index in ends), or_)] for ends in (lows, highs)
        )
        for index, (low, high) in hulls.items():
            rows_above = prefix_masks_by_low[-1] & ~prefix_masks_by_low[bisect_right(lows, (high, inf))]
            overlap_masks[index] &= ~(rows_above | prefix_masks_by_high[bisect_left(highs, (low, -1))])
    return overlap_masks


def decode_row_mask(mask: int) -> list[int]:
    """Return the row indices whose bits are set in `mask`, in ascending order."""
    return [set_bit.start() for set_bit in re.finditer("1", f"{mask:b}"[::-1])]


def _compute_cell_hull(cell: Cell) -> tuple[float, float]:
    if cell.negated:
        return -inf, inf
    option_bounds = [list(map(_compute_bounds, option)) for option in cell.options]
    lowest = min(max(low for low, _ in bounds) for bounds in option_bounds)
    highest = max(min(high for _, high in bounds) for bounds in option_bounds)
    return lowest, highest


def _compute_bounds(comparison: CellComparison) -> tuple[float, float]:
    operand = comparison.operand.expr
    if not isinstance(operand, Const):
        return -inf, inf
    value = operand.value
    if isinstance(value, str):
        value = operand.type.values.index(value) if isinstance(operand.type, EnumType) else 0
    return compute_comparison_bounds(comparison.op, (value, value), (-inf, inf), step=int(operand.type == "integer"))
