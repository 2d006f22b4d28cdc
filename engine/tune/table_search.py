"""Stochastic local search for the first-hit table that minimizes the summed loss plus a complexity penalty."""

from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .table_bins import BinnedCalls
from .table_model import BoolArray, FloatArray, IndexArray

MAX_CELLS = 4
PROPOSALS_PER_INSERTION = 2
RELOCATIONS_PER_ITERATION = 2
MAX_POOL_CALLS = 8192
_NOISE_OFFSETS = 4096


class SearchRow(NamedTuple):
    predicates: tuple[int, ...]
    choice: int


class SearchTable(NamedTuple):
    rows: tuple[SearchRow, ...]
    default_choice: int

    def find_first_matches(self, calls: BinnedCalls) -> IndexArray:
        """Return the index of the first matching row for each of `calls`, or the row count if no row matches."""
        indices = np.full(len(calls.call_bins), len(self.rows), dtype=np.intp)
        for index in reversed(range(len(self.rows))):
            indices[calls.match_predicates(self.rows[index].predicates)] = index
        return indices

    def select_choices(self, calls: BinnedCalls) -> IndexArray:
        """Return the choice of the first matching row for each of `calls`."""
        return np.array([*(row.choice for row in self.rows), self.default_choice])[self.find_first_matches(calls)]


class _MatchedRow(NamedTuple):
    predicates: tuple[int, ...]
    choice: int
    mask: BoolArray


class TableSearch:
    """The current table for `calls` and `losses[call, choice]`, and the moves that modify it.

    Penalties and `temperature` are multiples of `penalty_unit`. A row costs one unit. A predicate costs one unit plus
    half the logarithm of its column's split count, because more splits offer more ways to fit noise.
    """

    def __init__(self, calls: BinnedCalls, losses: FloatArray, temperature: float, rng: np.random.Generator) -> None:
        self._calls = calls
        self._losses = losses
        self._losses_by_choice = np.ascontiguousarray(losses.T)
        self._min_losses = losses.min(axis=1)
        self._temperature = temperature
        self._rng = rng
        self._rows: list[_MatchedRow] = []
        self._default_choice = int(losses.sum(axis=0).argmin())
        self._predicate_penalties = 1 + calls.log_split_counts / 2
        # A slice at a random offset is much faster than new random numbers.
        self._gumbel_noise = rng.gumbel(size=len(calls.predicate_columns) + _NOISE_OFFSETS)
        self._pool: list[SearchRow] = []
        self.set_penalty_unit(1.0)

    def get_table(self) -> SearchTable:
        return SearchTable(tuple(SearchRow(row.predicates, row.choice) for row in self._rows), self._default_choice)

    def set_penalty_unit(self, penalty_unit: float) -> None:
        self._unit = penalty_unit
        # The second term gives each column the same prior probability, whatever its split count.
        self._score_offsets = penalty_unit * (
            self._predicate_penalties + self._temperature * self._calls.log_split_counts
        )
        self._scaled_noise = self._gumbel_noise * (penalty_unit * self._temperature)

    def set_pool(self, rows: Iterable[SearchRow]) -> None:
        """Make `rows`, which other searches found, candidates for insertion."""
        self._pool = sorted(set(rows), key=lambda row: (row.choice, row.predicates))
        self._pool_stride = -(-len(self._losses) // MAX_POOL_CALLS)
        masks = [self._calls.match_predicates(row.predicates)[:: self._pool_stride].copy() for row in self._pool]
        self._pool_masks = np.array(masks, dtype=np.float32)
        self._pool_choices = np.array([row.choice for row in self._pool])
        self._pool_penalties = np.array([self._compute_penalty(row.predicates) for row in self._pool]) / self._unit

    def compute_residuals(self) -> FloatArray:
        """Return each call's loss under the current table minus its minimum loss."""
        return np.subtract(self._compute_suffix_losses()[0], self._min_losses)

    def mutate_table(self, removal_count: int, insertion_count: int, max_rows: int) -> None:
        """Remove random rows, insert new ones, and refine all. `max_rows` includes the unconditional row."""
        for _ in range(min(removal_count, len(self._rows))):
            del self._rows[self._rng.integers(len(self._rows))]
        for _ in range(insertion_count):
            if self._pool and self._rng.random() < 0.5:
                self._insert_pool_row()
            else:
                self._insert_new_row()
        for _ in range(RELOCATIONS_PER_ITERATION):
            self._relocate_row()
        self._refine_rows()
        while len(self._rows) >= max_rows:
            self._remove_weakest_row()

    def run_annealing_step(self, max_rows: int, tolerance: float) -> None:
        """Mutate the table, and revert if the objective increases by more than about `tolerance` penalty units."""
        previous = list(self._rows), self._default_choice
        limit = self._compute_objective() + self._unit * tolerance * self._rng.exponential()
        self.mutate_table(int(self._rng.integers(3)), 3, max_rows)
        self._refine_rows()
        if self._compute_objective() > limit and len(previous[0]) < max_rows:
            self._rows, self._default_choice = previous

    def _compute_penalty(self, predicates: tuple[int, ...]) -> float:
        return self._unit * float(1 + sum(self._predicate_penalties[predicate] for predicate in predicates))

    def _compute_objective(self) -> float:
        penalty = sum(self._compute_penalty(row.predicates) for row in self._rows)
        return float(self._compute_suffix_losses()[0].sum()) + penalty

    def _compute_suffix_losses(self) -> list[FloatArray]:
        """Return, for each row index, each call's loss under the table that starts at that index."""
        suffix_losses = [self._losses_by_choice[self._default_choice]]
        for row in reversed(self._rows):
            suffix_losses.append(np.where(row.mask, self._losses_by_choice[row.choice], suffix_losses[-1]))
        return suffix_losses[::-1]

    def _compute_reach_masks(self) -> list[BoolArray]:
        """Return, for each row index, the mask of the calls that no earlier row matches."""
        return list(accumulate(self._rows, lambda reached, row: reached & ~row.mask, initial=self._calls.all_calls))

    def _add_predicate(self, predicates: tuple[int, ...], affected: BoolArray, gains: FloatArray) -> tuple[int, ...]:
        """Return `predicates` with at most one more, sampled by its penalized gain (a Gibbs step)."""
        calls = (affected & self._calls.match_predicates(predicates)).nonzero()[0]
        call_gains = gains[calls]
        scores = self._calls.sum_by_predicate(calls, call_gains)
        offset = int(self._rng.random() * _NOISE_OFFSETS)
        scores += self._scaled_noise[offset : offset + len(scores)]
        scores -= self._score_offsets
        if len(predicates) >= MAX_CELLS:
            is_unused = np.ones(len(self._calls.bins), dtype=np.bool_)
            is_unused[self._calls.predicate_columns[list(predicates)]] = False
            if len(is_unused) - np.count_nonzero(is_unused) >= MAX_CELLS:
                scores[is_unused[self._calls.predicate_columns]] = -np.inf
        best = int(scores.argmax())
        if predicates and scores[best] <= call_gains.sum() + self._scaled_noise[offset - 1]:
            return predicates
        return (*predicates, best)

    def _refine_row(
        self, predicates: tuple[int, ...], choice: int, reached: BoolArray, fallback_losses: FloatArray
    ) -> tuple[float, _MatchedRow]:
        """Resample each predicate, try one more, and select the choice again. Return the penalized gain and the row."""
        gains = fallback_losses - self._losses_by_choice[choice]
        affected = reached & (gains != 0)
        for _ in range(len(predicates)):
            predicates = self._add_predicate(predicates[1:], affected, gains)
        predicates = self._add_predicate(predicates, affected, gains)
        mask = self._calls.match_predicates(predicates)
        calls = (mask & reached).nonzero()[0]
        totals = np.ones(len(calls)) @ self._losses.take(calls, axis=0)
        gain = float(fallback_losses[calls].sum() - totals.min()) - self._compute_penalty(predicates)
        return gain, _MatchedRow(predicates, int(totals.argmin()), mask)

    def _refine_rows(self) -> None:
        """Refine all rows from first to last, and remove those whose gain does not exceed their penalty."""
        reached = self._calls.all_calls
        rows = []
        for row, fallback_losses in zip(self._rows, self._compute_suffix_losses()[1:], strict=True):
            gain, refined = self._refine_row(row.predicates, row.choice, reached, fallback_losses)
            if gain > 0:
                rows.append(refined)
                reached = reached & ~refined.mask
        self._rows = rows
        if reached.any():
            self._default_choice = int((reached @ self._losses).argmin())

    def _sample_index(self, cumulative_weights: FloatArray) -> int:
        return int(cumulative_weights.searchsorted(self._rng.random() * cumulative_weights[-1]))

    def _sample_predicates(self, call: int, predicates: tuple[int, ...]) -> tuple[int, ...]:
        """Return `predicates` with up to three random predicates that `call` satisfies by a small margin."""
        calls = self._calls
        for column in self._rng.permutation(len(calls.bins))[:3]:
            if len({column, *calls.predicate_columns[list(predicates)]}) > MAX_CELLS:
                continue
            bin_index, first, last = calls.call_bins[call, column], calls.first_bins[column], calls.last_bins[column]
            margin = int(self._rng.random() * 0.15 * (last - first))
            if not calls.is_numeric_bin[bin_index]:
                predicate = 2 * bin_index
            elif bin_index == first or (bin_index < last and self._rng.random() < 0.5):
                predicate = 2 * min(bin_index + margin, last - 1)
            else:
                predicate = 2 * max(bin_index - 1 - margin, first) + 1
            predicates = (*predicates, int(predicate))
        return predicates

    def _insert_new_row(self) -> None:
        """Insert the best of a few rows, each built around a call that is sampled in proportion to its residual."""
        suffix_losses, reach_masks, rng = self._compute_suffix_losses(), self._compute_reach_masks(), self._rng
        cumulative_residuals = (suffix_losses[0] - self._min_losses).cumsum()
        proposals = []
        for _ in range(PROPOSALS_PER_INSERTION):
            call = self._sample_index(cumulative_residuals)
            hit_index = [reached[call] for reached in reach_masks].count(np.True_) - 1
            index = hit_index if rng.random() < 0.5 else int(rng.integers(hit_index + 1))
            improvements = np.maximum(suffix_losses[0][call] - self._losses[call], 0)
            choice = int(improvements.argmax()) if rng.random() < 0.5 else self._sample_index(improvements.cumsum())
            splits_row = hit_index < len(self._rows) and rng.random() < 0.5
            predicates = self._sample_predicates(call, self._rows[hit_index].predicates if splits_row else ())
            proposals.append((*self._refine_row(predicates, choice, reach_masks[index], suffix_losses[index]), index))
        _, row, index = max(proposals, key=lambda proposal: proposal[0])
        _, row = self._refine_row(row.predicates, row.choice, reach_masks[index], suffix_losses[index])
        self._rows.insert(index, row)

    def _insert_pool_row(self) -> None:
        """Insert the best pair of pool row and index, estimated on at most `MAX_POOL_CALLS` calls."""
        suffix_losses, reach_masks = self._compute_suffix_losses(), self._compute_reach_masks()
        stride = self._pool_stride
        reached = np.array([mask[::stride] for mask in reach_masks], dtype=np.float32)
        current = np.array([losses[::stride] for losses in suffix_losses], dtype=np.float32) * reached
        gains = np.empty((len(self._pool), len(reached)))
        for choice, start, count in zip(
            *np.unique(self._pool_choices, return_index=True, return_counts=True), strict=True
        ):
            call_gains = current - reached * self._losses_by_choice[choice, ::stride].astype(np.float32)
            gains[start : start + count] = self._pool_masks[start : start + count] @ call_gains.T
        scores = gains * stride / self._unit - self._pool_penalties[:, None] + self._rng.gumbel(size=gains.shape)
        pool_index, index = divmod(int(scores.argmax()), len(reached))
        _, row = self._refine_row(*self._pool[pool_index], reach_masks[index], suffix_losses[index])
        self._rows.insert(index, row)

    def _relocate_row(self) -> None:
        """Move a random row to the index at which it gains the most."""
        if len(self._rows) < 2:
            return
        row = self._rows.pop(self._rng.integers(len(self._rows)))
        calls = row.mask.nonzero()[0]
        row_losses = self._losses_by_choice[row.choice, calls]
        gains = [
            (losses[calls] - row_losses) @ reached[calls]
            for losses, reached in zip(self._compute_suffix_losses(), self._compute_reach_masks(), strict=True)
        ]
        noise = self._rng.gumbel(size=len(gains)) * self._unit * self._temperature
        self._rows.insert(int((noise + gains).argmax()), row)

    def _remove_weakest_row(self) -> None:
        suffix_losses, reach_masks = self._compute_suffix_losses(), self._compute_reach_masks()
        gains = [
            (suffix_losses[index + 1] - suffix_losses[index]) @ reach_masks[index]
            - self._compute_penalty(row.predicates)
            for index, row in enumerate(self._rows)
        ]
        del self._rows[int(np.argmin(gains))]
