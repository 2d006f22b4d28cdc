"""Builds the `dead-row` findings, each with the rows and steps that make the row unreachable."""

from collections.abc import Iterator
from itertools import chain

from ...core.ir.steps import Check, Group, Let, RangeCheck, Search, Step, Table
from ...core.passes.row_overlap import decode_row_mask
from ...core.text import join_with_conjunction
from ..smt.prover import Prover, SolverResult
from ..smt.symbolic_execution import SymbolicExecutor
from .findings import Finding
from .obligations import ProofObligation

_MAX_LISTED_NAMES = 8


def build_dead_row_findings(
    pack_name: str, executor: SymbolicExecutor, prover: Prover, proofs: list[tuple[ProofObligation, SolverResult]]
) -> Iterator[Finding]:
    """Yield a finding for each of `proofs`, which are the unsatisfiable `dead-row` obligations of one table."""
    if not proofs or not isinstance(table := proofs[0][0].target.step, Table):
        return
    state = executor.get_states(table)[0]
    shadowing_indexes = [decode_row_mask(obligation.overlapping_rows) for obligation, _ in proofs]
    mismatch_terms = {
        index: executor.factory.make_not(state.encode(table.rows[index].build_condition()))
        for index in sorted({*chain(*shadowing_indexes)})
    }
    first_row_by_term = {term: table.rows[index] for index, term in reversed(mismatch_terms.items())}
    queries = [
        (state.encode(obligation.get_row().build_condition()), [mismatch_terms[index] for index in indexes])
        for (obligation, _), indexes in zip(proofs, shadowing_indexes, strict=True)
    ]
    cores = prover.find_unsat_cores(state, queries, [result for _, result in proofs])
    for (obligation, _), (terms, steps) in zip(proofs, cores, strict=True):
        row_ids = [first_row_by_term[term].id for term in terms]
        causes = [f"{table.name}.{row_id}" for row_id in row_ids]
        causes += dict.fromkeys(step.name for step in steps if isinstance(step, Check | Table | Search))
        message = f"the row `{obligation.subject}` is never selected: {_describe_causes(row_ids, list(steps))}"
        yield obligation.build_finding(pack_name, "proved", message, causes=causes)


def _describe_causes(row_ids: list[str], steps: list[Step]) -> str:
    clauses = []
    if row_ids:
        rows = _join_truncated([f"`{row_id}`" for row_id in row_ids])
        clauses.append(f"it is shadowed by the {'rows' if len(row_ids) > 1 else 'row'} {rows}")
    if steps:
        descriptions = _join_truncated(list(dict.fromkeys(map(_describe_step, steps))))
        clauses.append(f"given {descriptions}" if row_ids else f"it is excluded by {descriptions}")
    return ", ".join(clauses) or "no call matches its cells"


def _describe_step(step: Step) -> str:
    match step:
        case Check():
            return f"the {'invariant' if step.is_invariant else 'check'} `{step.name}` ({step.span})"
        case Table():
            return f"the table `{step.name}` ({step.span})"
        case Search():
            return f"the search `{step.name}` ({step.span})"
        case Group():
            return f"the guard at {step.cells[0].column.span}"
        case Let() | RangeCheck():
            return f"the implicit checks of `{step.formula.text}` ({step.formula.span})"
    return "an earlier step"


def _join_truncated(names: list[str]) -> str:
    omitted_count = len(names) - _MAX_LISTED_NAMES
    return join_with_conjunction(
        [*names[:_MAX_LISTED_NAMES], f"{omitted_count} more"] if omitted_count > 0 else names, "and"
    )
