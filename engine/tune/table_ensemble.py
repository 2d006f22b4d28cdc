"""An ensemble of large tables, each fitted to a bootstrap sample. Its votes regularize the final, small table."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .table_bins import BinnedCalls, ColumnBins
from .table_model import FloatArray
from .table_search import SearchRow, SearchTable, TableSearch

MEMBER_ITERATIONS = 20
MEMBER_MAX_ROWS = 29
MEMBER_TEMPERATURE = 1.0
# The penalty unit of a member, as a fraction of the Euclidean norm of its residuals.
MEMBER_PENALTY = 0.01
INTERPOLATION_STDDEV = 0.25
PARTITION_COUNT = 16
TABLES_PER_PARTITION = 6


class Ensemble(NamedTuple):
    """`out_of_bag_votes[call, choice]` is the vote share among the tables whose sample lacks the call, or 0 if none."""

    tables: list[SearchTable]
    out_of_bag_votes: FloatArray

    def compute_votes(self, calls: BinnedCalls) -> FloatArray:
        """Return the vote share [call, choice] among all tables."""
        votes = np.zeros((len(calls.call_bins), self.out_of_bag_votes.shape[1]))
        for table in self.tables:
            votes[np.arange(len(votes)), table.select_choices(calls)] += 1
        return votes / len(self.tables)

    def estimate_losses(self, calls: BinnedCalls, losses: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Return the estimated losses of the synthetic `calls`, which follow the measured calls that have `losses`.

        Two calls are neighbors if they match the same row in each table of a random subset. The estimate is the mean
        of the measured neighbors over several subsets, relative to the best choice, or 0 if there is no neighbor.
        """
        measured_count = len(losses)
        row_indices = np.array([table.find_first_matches(calls) for table in self.tables], dtype=np.int8)
        totals = np.zeros((len(calls.call_bins) - measured_count, losses.shape[1]))
        estimate_counts = np.zeros((len(totals), 1))
        for _ in range(PARTITION_COUNT):
            subset = row_indices[rng.permutation(len(self.tables))[:TABLES_PER_PARTITION]]
            keys, groups = np.unique(MEMBER_MAX_ROWS ** np.arange(len(subset)) @ subset, return_inverse=True)
            measured_groups, synthetic_groups = np.split(groups, [measured_count])
            sizes = np.bincount(measured_groups, minlength=len(keys))[:, None]
            sums = np.column_stack([np.bincount(measured_groups, column, len(keys)) for column in losses.T])
            totals += (sums / np.maximum(sizes, 1))[synthetic_groups]
            estimate_counts += sizes[synthetic_groups] > 0
        return np.divide(totals - totals.min(axis=1, keepdims=True), np.maximum(estimate_counts, 1))

    def collect_rows(self) -> list[SearchRow]:
        """Return the rows of every third table; consecutive tables of one member share most rows."""
        return [row for table in self.tables[::3] for row in table.rows]


def fit_ensemble(
    calls: BinnedCalls,
    losses: FloatArray,
    max_residual: float,
    member_count: int,
    rng: np.random.Generator,
    advance: Callable[[], None],
) -> Ensemble:
    """Fit `member_count` members to `losses[call, choice]`, and call `advance` after each iteration.

    A residual above `max_residual` marks an infeasible choice, and does not count as noise.
    """
    tables = []
    votes = np.zeros_like(losses)
    for _ in range(member_count):
        multiplicities = np.bincount(rng.integers(len(losses), size=len(losses)), minlength=len(losses))
        in_bag, out_of_bag = np.flatnonzero(multiplicities), np.flatnonzero(multiplicities == 0)
        sample = BinnedCalls(calls.bins, [column_bins.column.values[in_bag] for column_bins in calls.bins])
        search = TableSearch(sample, losses[in_bag] * multiplicities[in_bag, None], MEMBER_TEMPERATURE, rng)
        for iteration in range(MEMBER_ITERATIONS):
            residuals = search.compute_residuals()
            residuals[residuals > max_residual * multiplicities[in_bag]] = 0
            search.set_penalty_unit(max(MEMBER_PENALTY * float(np.linalg.norm(residuals)), max_residual * 1e-9))
            search.mutate_table(int(iteration > MEMBER_ITERATIONS // 4), 5, MEMBER_MAX_ROWS)
            # The search is a random walk, so its later states are additional samples.
            if iteration >= MEMBER_ITERATIONS // 2 and iteration % 2:
                tables.append(search.get_table())
                votes[out_of_bag, tables[-1].select_choices(calls)[out_of_bag]] += 1
            advance()
    return Ensemble(tables, votes / np.maximum(votes.sum(axis=1, keepdims=True), 1))


def synthesize_calls(bins: Sequence[ColumnBins], copy_count: int, rng: np.random.Generator) -> list[NDArray[Any]]:
    """Return the column values of `copy_count` synthetic calls near each training call.

    A call moves along the line through a random other call, to the nearest training value of each numeric column.
    Positive columns use a logarithmic scale, which approximately preserves products such as `size = rows * columns`.
    """
    call_count = len(bins[0].column.values)
    other_calls = rng.integers(call_count, size=copy_count * call_count)
    fractions = rng.normal(0, INTERPOLATION_STDDEV, len(other_calls))
    synthetic_values = []
    for column in (column_bins.column for column_bins in bins):
        distinct, ranks = np.unique(column.values, return_inverse=True)
        ranks = np.concatenate([ranks] * copy_count)
        if column.is_numeric and len(distinct) > 2:
            positions = np.log(distinct) if distinct[0] > 0 else distinct.astype(np.float64)
            targets = positions[ranks] + fractions * (positions[ranks[other_calls]] - positions[ranks])
            ranks = np.searchsorted((positions[1:] + positions[:-1]) / 2, targets)
        synthetic_values.append(distinct[ranks])
    return synthetic_values
