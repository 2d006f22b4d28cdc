"""Approximates the set of calls that reach a step, from the guards only.

A region is a union of boxes, and a box restricts some columns to integer ranges. This is sufficient to prove that two
guards are mutually exclusive, or that several guards cover every call.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Hashable, Iterable
from itertools import islice
from math import inf
from operator import itemgetter
from typing import NamedTuple

from ..ir.expressions import Const, Expr
from ..ir.steps import Cell
from ..ir.traversal import list_variables
from ..ir.types import EnumType, Type
from ..limits import MAX_PATHS
from .intervals import compute_comparison_bounds

# Disjoint inclusive ranges, in ascending order.
Ranges = list[tuple[float, float]]


class Column(NamedTuple):
    """One dimension of a box, with the domain `low` to `high`."""

    identity: Hashable
    low: float
    high: float


Box = dict[Column, Ranges]
Region = list[Box]

EVERYWHERE: Region = [{}]
NOWHERE: Region = []


class TooManyPathsError(Exception):
    """A region has more than `MAX_PATHS` boxes."""

    pass


def build_region(cells: tuple[Cell, ...], get_revision: Callable[[str], int]) -> Region:
    """Return the region in which all `cells` match.

    `get_revision` returns a number for a name that changes when a table refines the name.
    """
    region = EVERYWHERE
    for cell in cells:
        region = intersect_regions(region, [_build_box(cell, get_revision)])
    return region


def intersect_regions(first: Region, second: Region) -> Region:
    """Return the intersection of the regions `first` and `second`."""
    pairs = (
        (first_box, second_box)
        for first_box in first
        for second_box in second
        if not _have_disjoint_bounds(first_box, second_box)
    )
    boxes = (
        {
            **first_box,
            **{
                column: _intersect_ranges(_get_ranges(first_box, column), ranges)
                for column, ranges in second_box.items()
            },
        }
        for first_box, second_box in pairs
    )
    return _collect_boxes(box for box in boxes if all(box.values()))


def _have_disjoint_bounds(first: Box, second: Box) -> bool:
    """Compare only the minimum and maximum of each column. Exclusive guards produce a quadratic number of pairs."""
    for column, ranges in second.items():
        if ranges and (other := first.get(column)) and (other[-1][1] < ranges[0][0] or ranges[-1][1] < other[0][0]):
            return True
    return False


def merge_regions(first: Region, second: Region) -> Region:
    """Return the union of the regions `first` and `second`."""
    return _collect_boxes((*first, *second))


def subtract_regions(region: Region, removed: Region) -> Region:
    """Return the part of `region` that is outside `removed`."""
    for removed_box in removed:
        region = _collect_boxes(piece for box in region for piece in _subtract_box(box, removed_box))
    return region


def _collect_boxes(boxes: Iterable[Box]) -> Region:
    region = list(islice(boxes, MAX_PATHS + 1))
    if len(region) > MAX_PATHS:
        raise TooManyPathsError
    return region


def _subtract_box(box: Box, removed_box: Box) -> Region:
    if not intersect_regions([box], [removed_box]):
        return [box]
    pieces = []
    for column, ranges in removed_box.items():
        if outside := _intersect_ranges(_get_ranges(box, column), _invert_ranges(ranges)):
            pieces.append({**box, column: outside})
        box = {**box, column: _intersect_ranges(_get_ranges(box, column), ranges)}
    return pieces


def _get_ranges(box: Box, column: Column) -> Ranges:
    return box.get(column, [(column.low, column.high)])


def _intersect_ranges(first: Ranges, second: Ranges) -> Ranges:
    common: Ranges = []
    shorter, longer = sorted((first, second), key=len)
    for low, high in shorter:
        start = bisect_left(longer, low, key=itemgetter(1))
        if overlapping := longer[start : bisect_right(longer, high, key=itemgetter(0))]:
            overlapping[0] = (max(overlapping[0][0], low), overlapping[0][1])
            overlapping[-1] = (overlapping[-1][0], min(overlapping[-1][1], high))
            common += overlapping
    return common


def _invert_ranges(ranges: Ranges) -> Ranges:
    gaps: Ranges = []
    start = -inf
    for low, high in sorted(ranges):
        if low > start:
            gaps.append((start, low - 1))
        start = max(start, high + 1)
    return gaps if start == inf else [*gaps, (start, inf)]


def _build_comparison_ranges(op: str, operand: int) -> Ranges:
    if op == "!=":
        return _invert_ranges([(operand, operand)])
    return [compute_comparison_bounds(op, (operand, operand), (-inf, inf))]


def _build_box(cell: Cell, get_revision: Callable[[str], int]) -> Box:
    def build_identity(*terms: Expr) -> Hashable:
        return terms, tuple(get_revision(var.name) for var in list_variables(terms))

    value = cell.column.expr
    comparisons = [comparison for option in cell.options for comparison in option]
    if value.type not in ("float", "shape") and all(
        isinstance(comparison.operand.expr, Const) for comparison in comparisons
    ):
        column = Column(build_identity(value), *_get_domain(value.type))
        ranges: Ranges = []
        for option in cell.options:
            matched: Ranges = [(-inf, inf)]
            for comparison in option:
                matched = _intersect_ranges(
                    matched, _build_comparison_ranges(comparison.op, get_ordinal(comparison.operand.expr))
                )
            ranges += matched
    elif len(comparisons) == 1:
        # The column represents the difference of the two operands.
        column, ranges = (
            Column(build_identity(value, comparisons[0].operand.expr), -inf, inf),
            _build_comparison_ranges(comparisons[0].op, 0),
        )
    else:
        return {Column(build_identity(cell.get_condition()), 0, 1): [(1, 1)]}
    return {column: _invert_ranges(ranges) if cell.negated else _invert_ranges(_invert_ranges(ranges))}


def _get_domain(value_type: Type) -> tuple[float, float]:
    if isinstance(value_type, EnumType):
        return 0, len(value_type.values) if value_type.is_open else len(value_type.values) - 1
    return (0, 1) if value_type == "boolean" else (-inf, inf)


def get_ordinal(constant: Expr) -> int:
    """Return `constant` as an integer. An enum value maps to its index."""
    assert isinstance(constant, Const)
    return constant.type.values.index(constant.value) if isinstance(constant.type, EnumType) else int(constant.value)
