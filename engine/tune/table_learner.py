"""Learn a small first-hit table that selects a low-cost choice for each call.

1. Fit an ensemble of large tables. Its out-of-bag errors estimate the noise, which scales all penalties.
   If it beats the best single choice neither significantly nor by a large margin, return that choice.
2. Search for the small table, on the measured costs plus a penalty for disagreeing with the ensemble. On
   synthetic calls between the measured ones, the penalty grows with the loss of their measured neighbors.
3. Remove the rows that have no out-of-bag support, remove redundancy, and round the thresholds.
"""

from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
lazy from threadpoolctl import threadpool_limits

from .table_bins import BinnedCalls, compute_bins
from .table_ensemble import MEMBER_ITERATIONS, fit_ensemble, synthesize_calls
from .table_model import Column, FloatArray, IndexArray, LearnedRow, LearnedTable, apply_table
from .table_search import TableSearch
from .table_simplification import DraftRow, DraftTable

type ProgressCallback = Callable[[int, int], None]


class SearchBudget(NamedTuple):
    """The size of the ensemble, and the iteration count of the search for the small table."""

    member_count: int
    search_iterations: int

    @property
    def step_count(self) -> int:
        return self.member_count * MEMBER_ITERATIONS + self.search_iterations


FULL_BUDGET = SearchBudget(member_count=20, search_iterations=60)
# The smaller budget of a fold shortens the run, and tends to underestimate the gain of the full fit.
FOLD_BUDGET = SearchBudget(member_count=6, search_iterations=20)
SEARCH_TEMPERATURE = 0.1
SYNTHETIC_COPIES = 4
# The penalty unit, and the cost of disagreeing with a unanimous ensemble. Both are fractions of the noise scale, which
# is the size-weighted mean out-of-bag error, so heavy-tailed noise increases them.
PENALTY_FRACTION = 0.12
DISAGREEMENT_FRACTION = 0.13
# The weight of the estimated loss of a synthetic call, relative to a measured loss.
ESTIMATE_WEIGHT = 0.3
# Both in penalty units.
INITIAL_ANNEALING_TOLERANCE = 5.0
ROUNDING_TOLERANCE = 0.25
# The minimum out-of-bag gain, in standard errors, of the ensemble over the best single choice, and of a row.
MIN_ENSEMBLE_SUPPORT = 2.0
MIN_ROW_SUPPORT = 0.5
# A gain on four calls or fewer never reaches `MIN_ENSEMBLE_SUPPORT`, so removing this fraction of the loss suffices.
SUFFICIENT_LOSS_REDUCTION = 0.25

_DTYPE_KINDS = {"integer": "iu", "float": "f", "boolean": "b", "enum": "UTOiu"}


def learn_table(
    columns: Sequence[Column],
    costs: FloatArray,
    weights: FloatArray | None = None,
    *,
    max_rows: int = 16,
    seed: int = 0,
    budget: SearchBudget | None = None,
    progress: ProgressCallback | None = None,
) -> LearnedTable:
    """Return a table of at most `max_rows` rows, the unconditional one included, with a low expected weighted cost.

    `costs[call, choice]` is the logarithm of the duration over the call's fastest duration, or infinity if the choice
    is infeasible for the call. Of equivalent `columns`, the table uses the first. `progress` receives the completed
    and the total step count. Raise `ValueError` on inconsistent input.
    """
    weights = _validate_inputs(columns, costs, weights, max_rows)
    budget = budget or FULL_BUDGET
    feasible = np.isfinite(costs)
    losses = np.where(feasible, costs - costs.min(axis=1, keepdims=True), 0) * weights[:, None]
    max_loss = float(losses.max()) or 1.0
    # One infeasible call outweighs all finite losses together.
    losses[~feasible] = 2 * losses.max(axis=1).sum() + 100 * max_loss
    completed_steps = count(1)

    def advance_progress() -> None:
        if progress is not None:
            progress(next(completed_steps), budget.step_count)

    bins = compute_bins(columns, feasible)
    if bins and max_rows > 1 and losses.sum(axis=0).min() > 0:
        calls = BinnedCalls(bins, [column_bins.column.values for column_bins in bins])
        rng = np.random.default_rng(seed)
        # The matrix products are small, so BLAS threads would spend their time waiting for each other.
        with threadpool_limits(1, user_api="blas"):
            draft = _fit_draft(calls, losses, weights, max_loss, max_rows, budget, rng, advance_progress)
    else:
        draft = DraftTable([DraftRow((), int(losses.sum(axis=0).argmin()))], columns)
        if progress is not None:
            progress(budget.step_count, budget.step_count)
    return _summarize_rows(draft, costs, weights)


def cross_validate(
    columns: Sequence[Column],
    costs: FloatArray,
    weights: FloatArray | None = None,
    *,
    max_rows: int = 16,
    fold_count: int = 4,
    seed: int = 0,
    progress: ProgressCallback | None = None,
) -> IndexArray:
    """Return each call's choice under a table that `learn_table` fits to the other folds. It may be infeasible."""
    weights = _validate_inputs(columns, costs, weights, max_rows)
    if not 2 <= fold_count <= len(costs):
        raise ValueError(f"`fold_count` is {fold_count}, expected 2 to the call count, {len(costs)}")
    folds = np.random.default_rng(seed).permutation(len(costs)) % fold_count
    choices = np.empty(len(costs), dtype=np.intp)
    for fold in range(fold_count):

        def report_progress(completed: int, total: int, fold: int = fold) -> None:
            if progress is not None:
                progress(fold * total + completed, fold_count * total)

        training = folds != fold
        table = learn_table(
            [column.select_calls(training) for column in columns],
            costs[training],
            weights[training],
            max_rows=max_rows,
            seed=seed,
            budget=FOLD_BUDGET,
            progress=report_progress,
        )
        choices[~training] = apply_table(table, [column.select_calls(~training) for column in columns])
    return choices


def _validate_inputs(
    columns: Sequence[Column], costs: FloatArray, weights: FloatArray | None, max_rows: int
) -> FloatArray:
    """Raise `ValueError` on inconsistent input. Return `weights`, or ones if it is None."""
    if max_rows < 1:
        raise ValueError(f"`max_rows` is {max_rows}, expected at least 1")
    if costs.ndim != 2 or costs.size == 0:
        raise ValueError(f"`costs` has shape {costs.shape}, expected at least one call and one choice")
    if len(invalid_calls := np.flatnonzero(~np.isfinite(costs.min(axis=1)))):
        raise ValueError(f"`costs` of call {invalid_calls[0]} has a NaN, a negative infinity or no finite value")
    names = [column.name for column in columns]
    if not names or len(set(names)) < len(names):
        raise ValueError(f"`columns` has the names {names}, expected at least one and no duplicate")
    for column in columns:
        if column.values.shape != (len(costs),):
            raise ValueError(f"column `{column.name}` has shape {column.values.shape}, expected ({len(costs)},)")
        if column.values.dtype.kind not in _DTYPE_KINDS[column.kind]:
            raise ValueError(f"column `{column.name}` has dtype {column.values.dtype}, expected {column.kind} values")
        if column.kind == "float" and not np.isfinite(column.values).all():
            raise ValueError(f"column `{column.name}` has a NaN or an infinity")
    if weights is None:
        return np.ones(len(costs))
    if weights.shape != (len(costs),) or not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError(f"`weights` must hold {len(costs)} finite, non-negative numbers")
    return weights.astype(np.float64)


def _fit_draft(
    calls: BinnedCalls,
    losses: FloatArray,
    weights: FloatArray,
    max_loss: float,
    max_rows: int,
    budget: SearchBudget,
    rng: np.random.Generator,
    advance: Callable[[], None],
) -> DraftTable:
    """Return the simplified table for `losses`, in which a value above `max_loss` marks an infeasible choice."""
    columns = [column_bins.column for column_bins in calls.bins]
    ensemble = fit_ensemble(calls, losses, max_loss, budget.member_count, rng, advance)
    constant_choice = int(losses.sum(axis=0).argmin())
    constant_losses = losses[:, constant_choice, None]
    gains = (ensemble.out_of_bag_votes * (constant_losses - losses)).sum(axis=1, where=losses <= max_loss)
    min_gain = min(MIN_ENSEMBLE_SUPPORT * np.linalg.norm(gains), SUFFICIENT_LOSS_REDUCTION * constant_losses.sum())
    if gains.sum() <= min_gain and constant_losses.max() <= max_loss:
        for _ in range(budget.search_iterations):
            advance()
        return DraftTable([DraftRow((), constant_choice)], columns)

    finite_losses = np.where(losses > max_loss, 0, losses)
    errors = ensemble.out_of_bag_votes * finite_losses
    epsilon = max_loss * 1e-9
    error_shares = errors / max(float(errors.sum()), epsilon)
    scale_by_call = (error_shares * finite_losses).sum(axis=1)
    penalty_unit = max(PENALTY_FRACTION * float(scale_by_call.sum()), epsilon)
    unweighted_scale = (scale_by_call[weights > 0] / weights[weights > 0]).sum()

    # Synthetic calls have no measurement. They place thresholds where the training calls leave a gap.
    augmented_columns = [
        Column(column.name, column.kind, np.concatenate([column.values, synthetic_values]))
        for column, synthetic_values in zip(columns, synthesize_calls(calls.bins, SYNTHETIC_COPIES, rng), strict=True)
    ]
    augmented_calls = BinnedCalls(calls.bins, [column.values for column in augmented_columns])
    disagreement_costs = DISAGREEMENT_FRACTION * unweighted_scale * weights
    estimates = ensemble.estimate_losses(augmented_calls, np.minimum(losses, max_loss), rng)
    augmented_losses = np.concatenate([np.zeros_like(losses), ESTIMATE_WEIGHT * estimates])
    augmented_losses += np.concatenate([disagreement_costs] * (1 + SYNTHETIC_COPIES))[:, None]
    augmented_losses *= 1 - ensemble.compute_votes(augmented_calls)
    augmented_losses[: len(losses)] += losses

    search = TableSearch(augmented_calls, augmented_losses, SEARCH_TEMPERATURE, rng)
    search.set_penalty_unit(penalty_unit)
    search.set_pool(ensemble.collect_rows())
    for iteration in range(budget.search_iterations):
        search.run_annealing_step(max_rows, INITIAL_ANNEALING_TOLERANCE * (1 - iteration / budget.search_iterations))
        advance()

    table = search.get_table()
    rows = [DraftRow(calls.convert_to_cells(row.predicates), row.choice) for row in table.rows]
    draft = DraftTable([*rows, DraftRow((), table.default_choice)], columns)
    _remove_unsupported_rows(draft, losses, max_loss, ensemble.out_of_bag_votes)
    augmented_draft = DraftTable([], augmented_columns)
    for _ in range(2):
        augmented_draft.rows = draft.rows
        augmented_draft.round_thresholds(augmented_losses, ROUNDING_TOLERANCE * penalty_unit)
        draft.rows = augmented_draft.rows
        draft.remove_redundancy(losses, epsilon)
    return draft


def _remove_unsupported_rows(draft: DraftTable, losses: FloatArray, max_loss: float, votes: FloatArray) -> None:
    """Remove each row whose choice gains nothing on the calls for which the out-of-bag `votes` predict it.

    A row that fits noise has a positive training gain, but tables that lack a call cannot predict its noise.
    """
    for index in reversed(range(len(draft.rows) - 1)):
        calls, fallback_choices = draft.find_row_calls(index)
        choice = draft.rows[index].choice
        fallback_losses = losses[calls, fallback_choices]
        gains = (fallback_losses - losses[calls, choice]) * votes[calls, choice]
        if gains.sum() <= MIN_ROW_SUPPORT * np.linalg.norm(gains) and not (fallback_losses > max_loss).any():
            del draft.rows[index]


def _summarize_rows(draft: DraftTable, costs: FloatArray, weights: FloatArray) -> LearnedTable:
    """Return `draft` with the call count and the gain of each row."""
    rows = []
    infeasible_call_count = 0
    for index, row in enumerate(draft.rows):
        calls, fallback_choices = draft.find_row_calls(index)
        row_costs, fallback_costs = costs[calls, row.choice], costs[calls, fallback_choices]
        infeasible_call_count += int(np.isinf(row_costs).sum())
        finite = np.isfinite(row_costs + fallback_costs)
        row_weights = weights[calls][finite]
        gain = (fallback_costs[finite] - row_costs[finite]) @ row_weights / (row_weights.sum() or 1.0)
        rows.append(LearnedRow(row.cells, row.choice, len(calls), float(gain)))
    return LearnedTable(tuple(rows), infeasible_call_count)
