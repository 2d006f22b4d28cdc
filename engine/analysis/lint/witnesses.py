"""Decides whether a trial is a witness of a proof obligation, with one predicate for each finding code."""

from ...core.ir.steps import Formula, Group
from ..search.hill_climb import CallSearch
from ..search.instrumentation import Trial
from .obligations import ProofObligation


def is_witness(search: CallSearch, obligation: ProofObligation, trial: Trial) -> bool:
    """Return whether `trial` is a counterexample to `obligation`, or for `dead-row` shows that the row is live."""
    return _PREDICATES[obligation.code](search, obligation, trial)


def _is_rejected_at_step(search: CallSearch, obligation: ProofObligation, trial: Trial) -> bool:
    return trial.result.check == obligation.check and search.has_stopped(trial, obligation.target.step)


def _is_row_live(search: CallSearch, obligation: ProofObligation, trial: Trial) -> bool:
    if search.is_selected(trial, obligation.get_row()):
        return True
    return obligation.row_index in trial.overlapping_rows and search.has_stopped(trial, obligation.target.step)


def _is_overlap(search: CallSearch, obligation: ProofObligation, trial: Trial) -> bool:
    return _is_rejected_at_step(search, obligation, trial) and obligation.row_index in trial.overlapping_rows[1:]


def _is_broken_invariant(search: CallSearch, obligation: ProofObligation, trial: Trial) -> bool:
    # An invariant is expected to reject plans on synthetic platforms.
    return _is_rejected_at_step(search, obligation, trial) and not trial.candidate.platform_overrides


def _is_formula_failure(search: CallSearch, obligation: ProofObligation, trial: Trial) -> bool:
    if not (trial.rejection and _is_rejected_at_step(search, obligation, trial)):
        return False
    # A guard has at most one cell that can fail, and its rejection refers to the column, not to the whole cell.
    node = trial.rejection.node
    return isinstance(node, Formula) and (node == obligation.formula or isinstance(obligation.target.step, Group))


_PREDICATES = frozendict(
    {
        "gap": _is_rejected_at_step,
        "overlap": _is_overlap,
        "dead-row": _is_row_live,
        "broken-invariant": _is_broken_invariant,
        "division-by-zero": _is_formula_failure,
        "index-out-of-range": _is_formula_failure,
    }
)
