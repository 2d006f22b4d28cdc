"""Bin the columns, so that one histogram scores every candidate predicate of a row.

A predicate is an integer. `2 * bin` is `value <= the bin's maximum` on a numeric column and `value == the bin's value`
on any other. `2 * bin + 1` is its negation.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .table_model import BoolArray, Bound, Cell, Column, FloatArray, IndexArray, IntervalCell, SetCell

QUANTILE_COUNT = 128
MAX_MASK_CACHE_BYTES = 64 << 20


@dataclass(frozen=True, eq=False)
class ColumnBins:
    """The bins of `column`. `maxima` holds the largest training value of each bin, in ascending order."""

    column: Column
    maxima: NDArray[Any]


def compute_bins(columns: Sequence[Column], feasible: BoolArray) -> list[ColumnBins]:
    """Return the bins of `columns`, without the columns that are constant or equivalent to an earlier one.

    Each end of the value range in which a choice is `feasible[call, choice]` is a bin edge.
    """
    restricted = feasible[:, feasible.any(axis=0) & ~feasible.all(axis=0)]
    bins: dict[tuple[bool, bytes], ColumnBins] = {}
    for column in columns:
        values, first_calls, ranks, counts = np.unique_all(column.values)
        is_ordered = column.is_numeric and len(values) > 2
        if is_ordered and len(values) > QUANTILE_COUNT:
            quantiles = np.searchsorted(counts.cumsum(), np.linspace(0, len(ranks), QUANTILE_COUNT + 1)[1:])
            before_frequent = np.flatnonzero(counts[1:] * QUANTILE_COUNT > len(ranks))
            range_ends = [end for mask in restricted.T for end in (max(ranks[mask].min() - 1, 0), ranks[mask].max())]
            values = values[np.unique([*quantiles, *before_frequent, *range_ends])]
        if len(values) > 1:
            partition = ranks if is_ordered else first_calls[ranks]
            bins.setdefault((is_ordered, partition.tobytes()), ColumnBins(column, values))
    return list(bins.values())


class BinnedCalls:
    """The matrix `call_bins[call, column]`, in which the bins of all columns are numbered consecutively."""

    def __init__(self, bins: Sequence[ColumnBins], column_values: Sequence[NDArray[Any]]) -> None:
        self.bins = bins
        sizes = np.array([len(column_bins.maxima) for column_bins in bins])
        self.first_bins = sizes.cumsum() - sizes
        self.last_bins = sizes.cumsum() - 1
        local_bins = np.array([b.maxima.searchsorted(values) for b, values in zip(bins, column_values, strict=True)])
        self._bins_by_column = (local_bins + self.first_bins[:, None]).astype(np.int32)
        self.call_bins = np.ascontiguousarray(self._bins_by_column.T, dtype=np.intp)
        self._bin_columns = np.arange(len(bins), dtype=np.float64).repeat(sizes)
        self.is_numeric_bin = np.repeat([column_bins.column.is_numeric for column_bins in bins], sizes)
        self._unordered_bins = np.flatnonzero(~self.is_numeric_bin)
        self.predicate_columns = np.arange(len(bins)).repeat(2 * sizes)
        # The logarithm of the number of distinct splits of the predicate's column.
        self.log_split_counts = np.log(sizes - 1.0).repeat(2 * sizes)
        self._masks: dict[int, BoolArray] = {}
        self.all_calls = np.ones(len(self.call_bins), dtype=np.bool_)

    def match_predicates(self, predicates: Iterable[int]) -> BoolArray:
        """Return the mask of the calls that satisfy all `predicates`. The caller must not modify it."""
        mask = self.all_calls
        for predicate in predicates:
            if predicate not in self._masks:
                if len(self._masks) * len(mask) > MAX_MASK_CACHE_BYTES:
                    self._masks.clear()
                bin_index, negated = divmod(predicate, 2)
                bins = self._bins_by_column[self.predicate_columns[predicate]]
                matches = bins <= bin_index if self.is_numeric_bin[bin_index] else bins == bin_index
                self._masks[predicate] = ~matches if negated else matches
            mask = mask & self._masks[predicate]
        return mask

    def sum_by_predicate(self, calls: IndexArray, gains: FloatArray) -> FloatArray:
        """Return, for each predicate, the sum of `gains` over those of `calls` that satisfy it."""
        call_bins = self.call_bins.take(calls, axis=0).ravel()
        histogram = np.bincount(call_bins, gains.repeat(len(self.bins)), len(self._bin_columns))
        total = gains.sum()
        # The bins of each column sum to `total`, so one cumulative sum serves all columns.
        satisfied = histogram.cumsum() - self._bin_columns * total
        satisfied[self._unordered_bins] = histogram[self._unordered_bins]
        sums = np.empty(2 * len(satisfied))
        sums[::2] = satisfied
        sums[1::2] = total - satisfied
        return sums

    def convert_to_cells(self, predicates: Sequence[int]) -> tuple[Cell, ...]:
        """Return one cell for each column that `predicates` test, in column order."""
        cells: list[Cell] = []
        for index in sorted({int(self.predicate_columns[predicate]) for predicate in predicates}):
            column, maxima = self.bins[index].column, self.bins[index].maxima.tolist()
            tests = [
                divmod(p - 2 * self.first_bins[index], 2) for p in predicates if self.predicate_columns[p] == index
            ]
            positive = [maxima[bin_index] for bin_index, negated in tests if not negated]
            negative = [maxima[bin_index] for bin_index, negated in tests if negated]
            if column.is_numeric:
                lower = Bound(max(negative), inclusive=False) if negative else None
                upper = Bound(min(positive), inclusive=True) if positive else None
                cells.append(IntervalCell(column.name, lower, upper))
            else:
                values = (value for value in maxima if value not in negative and set(positive) <= {value})
                cells.append(SetCell(column.name, tuple(values)))
        return tuple(cells)
