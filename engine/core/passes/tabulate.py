"""Converts long runs of constant rows to lookup tables. Compile time is superlinear in the length of an `if` chain."""

from collections.abc import Sequence
from itertools import groupby, product
from math import prod
from typing import NamedTuple

from ..ir.expressions import Const, Expr, Var
from ..ir.steps import Row
from ..limits import INT64_MAX, INT64_MIN
from .regions import build_region, get_ordinal

# Shorter runs are more readable and faster as branches.
_MIN_ROWS = 48
_MAX_BOXES_PER_ROW = 16

Box = dict[Expr, tuple[int, int]]


class LookupTable(NamedTuple):
    """Each entry has a row's minimum and maximum for every column, then its outputs.

    A row whose cells list several ranges has several entries.
    """

    columns: list[Expr]
    outputs: list[Var]
    entries: list[tuple[Row, list[int]]]


def tabulate_rows(rows: Sequence[Row]) -> list[Row | LookupTable]:
    """Return `rows`, with each run of at least `_MIN_ROWS` constant rows replaced by a `LookupTable`."""
    if len(rows) < _MIN_ROWS:
        return list(rows)
    parts: list[Row | LookupTable] = []
    rows_with_boxes = [(row, _build_boxes(row)) for row in rows]
    for targets, group in groupby(rows_with_boxes, lambda pair: pair[1] and [let.targets[0] for let in pair[0].then]):
        run = list(group)
        parts += [_build_lookup_table(run, targets)] if targets and len(run) >= _MIN_ROWS else [row for row, _ in run]
    return parts


def _build_lookup_table(run: list[tuple[Row, list[Box]]], outputs: list[Var]) -> LookupTable:
    columns = list(dict.fromkeys(column for _, boxes in run for column in boxes[0]))

    def build_entry(row: Row, box: Box) -> list[int]:
        bounds = (end for column in columns for end in box.get(column, (INT64_MIN, INT64_MAX)))
        return [*bounds, *(get_ordinal(let.formula.expr) for let in row.then)]

    return LookupTable(columns, outputs, [(row, build_entry(row, box)) for row, boxes in run for box in boxes])


def _build_boxes(row: Row) -> list[Box]:
    """Return disjoint boxes that cover the inputs that `row` matches, or none if the row cannot be tabulated."""
    operands = [
        comparison.operand.expr for cell in row.cells for comparisons in cell.options for comparison in comparisons
    ]
    constants = [*operands, *(let.formula.expr for let in row.then)]
    if row.bugfix or row.unless or not all(isinstance(expr, Const) and expr.type != "float" for expr in constants):
        return []
    ranges_by_column: dict[Expr, list[tuple[int, int]]] = {}
    for cell in row.cells:
        column = cell.column.expr
        # An open enum has more codes than values, and a computed column could overflow.
        if not isinstance(column, Var) or column in ranges_by_column or getattr(column.type, "is_open", False):
            return []
        runs = [run for box in build_region((cell,), lambda _: 0) for runs in box.values() for run in runs]
        clipped = [(int(max(low, INT64_MIN)), int(min(high, INT64_MAX))) for low, high in runs]
        ranges_by_column[column] = [(low, high) for low, high in clipped if low <= high]
    if not ranges_by_column or prod(map(len, ranges_by_column.values())) > _MAX_BOXES_PER_ROW:
        return []
    return [dict(zip(ranges_by_column, box, strict=True)) for box in product(*ranges_by_column.values())]
