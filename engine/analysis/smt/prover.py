"""Decides claims with z3, on slices of increasing size. A small slice leaves most terms free, and is fast."""

from collections.abc import Sequence
from math import inf
from typing import Any, NamedTuple

import z3

from ...core.ir.floats import round_to_float32
from ...core.ir.steps import Step
from ...core.ir.types import EnumType
from ...core.limits import MAX_RANK
from .shapes import SymbolicShape
from .slices import Slice, Slicer
from .solver import Solver
from .symbolic_execution import SymbolicExecutor, SymbolicState
from .terms import Term

# The number of terms that each attempt adds to those of the claims.
_SLICE_SIZES = (60, 300, 1_200, 5_000)
# In z3 resource units, which are reproducible, unlike seconds.
_BASE_BUDGET = 20_000
_BUDGET_PER_TERM = 40


class SolverResult(NamedTuple):
    """If `is_unsat`, the claim is refuted by `proof_slice`. Otherwise `model` may have input values to try."""

    is_unsat: bool
    model: dict[str, Any] | None = None
    proof_slice: Slice | None = None


class Prover:
    """Decides claims about `executor`. If possible, a model also satisfies `preferred`, such as a listed platform."""

    def __init__(self, executor: SymbolicExecutor, preferred: Term | None = None) -> None:
        self._executor = executor
        self._preferred = preferred or executor.factory.true
        self._context = z3.Context()
        self._slicer = Slicer()

    def decide_claims(
        self, state: SymbolicState, claims: Sequence[Term], *extra_premises: Term, thorough: bool = False
    ) -> list[SolverResult]:
        """Return, for each of `claims`, whether it can hold for a call that reaches `state` under `extra_premises`.

        A batch of claims is much cheaper than separate calls. If `thorough` is true, the last attempt uses the complete
        program, regardless of its size.
        """
        terms = self._executor.factory
        premises = [*extra_premises, *(guard for guard, _ in state.guards)]
        results = {claim: SolverResult(True) for claim in claims if terms.make_and(claim, *premises) is terms.false}
        assumptions = state.get_assumptions()
        for size in (*_SLICE_SIZES, inf) if thorough else _SLICE_SIZES:
            if not (pending := [claim for claim in dict.fromkeys(claims) if claim not in results]):
                break
            program_slice = self._slicer.build_slice(pending, premises, assumptions, size)
            is_last_attempt = program_slice.is_complete or (size == _SLICE_SIZES[-1] and not thorough)
            if soft_constraints := self._build_soft_constraints(program_slice) if program_slice.is_complete else []:
                program_slice = self._slicer.build_slice([*pending, *soft_constraints], premises, assumptions, inf)
            solver = self._create_solver(
                program_slice,
                [*premises, *(assumption.term for assumption in program_slice.assumptions)],
                [*pending, *soft_constraints],
            )
            for claim in pending:
                is_satisfiable = solver.check_satisfiable(claim)
                if is_satisfiable is False:
                    results[claim] = SolverResult(is_unsat=True, proof_slice=program_slice)
                elif is_last_attempt or (is_satisfiable is None and not thorough):
                    input_values = self._read_inputs(solver, claim, soft_constraints) if is_satisfiable else None
                    results[claim] = SolverResult(is_unsat=False, model=input_values)
        return [results[claim] for claim in claims]

    def find_unsat_cores(
        self, state: SymbolicState, queries: Sequence[tuple[Term, Sequence[Term]]], results: Sequence[SolverResult]
    ) -> list[tuple[list[Term], list[Step]]]:
        """Return the core candidates and the steps that are needed to refute each of `queries` at `state`.

        A query is a claim with its core candidates, and `results` are the proofs that refuted the queries. Each core
        is minimal, as far as z3 can determine.
        """
        query_terms = list(dict.fromkeys(term for claim, candidates in queries for term in (claim, *candidates)))
        guards = [guard for guard, _ in state.guards]
        slices = {id(result.proof_slice): result.proof_slice for result in results if result.proof_slice}.values()
        query_slice = self._slicer.build_slice(query_terms, guards, [], 0)
        merged_slice = Slice(
            query_slice.terms.union(*(part.terms for part in slices)),
            query_slice.expanded.union(*(part.expanded for part in slices)),
            [],
            any(part.is_complete for part in slices),
        )
        assumptions = {assumption.term: assumption.step for part in slices for assumption in part.assumptions}
        steps = dict(state.guards) | {term: step for term, step in assumptions.items() if step}
        input_assumptions = [term for term, step in assumptions.items() if not step]
        solver = self._create_solver(merged_slice, input_assumptions, [*query_terms, *steps], 4)
        causes = []
        for claim, candidates in queries:
            # The nearest cause is the most useful, so the smaller sets are tried first.
            candidate_sets = [[], list(candidates), [*candidates, *guards], [*candidates, *steps]]
            cores = (solver.find_unsat_core(claim, candidate_set) for candidate_set in candidate_sets)
            core = next((core for core in cores if core is not None), candidate_sets[-1])
            unique_candidates = set(candidates)
            core_terms = [term for term in core if term in unique_candidates]
            causes.append((core_terms, [steps[term] for term in core if term not in unique_candidates]))
        return causes

    def _create_solver(
        self, program_slice: Slice, premises: list[Term], queries: list[Term], effort: int = 1
    ) -> Solver:
        return Solver(
            self._context,
            program_slice,
            premises,
            queries,
            effort * (_BASE_BUDGET + _BUDGET_PER_TERM * len(program_slice.terms)),
        )

    def _build_soft_constraints(self, program_slice: Slice) -> list[Term]:
        """Return optional model constraints for `program_slice`, strongest first: `preferred`, and rank <= 2."""
        # `prod` is encoded exactly only up to rank 2, so models of higher rank are often spurious.
        terms = self._executor.factory
        lengths = [symbol.length for symbol in self._executor.inputs.values() if isinstance(symbol, SymbolicShape)]
        is_low_rank = terms.make_and(
            *(
                terms.make_less_equal(length, terms.make_integer(2))
                for length in lengths
                if length in program_slice.terms
            )
        )
        return list(dict.fromkeys([terms.make_and(self._preferred, is_low_rank), is_low_rank, self._preferred]))

    def _read_inputs(self, solver: Solver, claim: Term, soft_constraints: list[Term]) -> dict[str, Any]:
        """Return the input values of a model of `claim` that satisfies the first feasible soft constraint."""
        model = solver.get_model()
        if any(solver.check_satisfiable(claim, constraint) for constraint in soft_constraints):
            model = solver.get_model()
        input_values: dict[str, Any] = {}
        for var, symbol in self._executor.inputs.items():
            if isinstance(symbol, SymbolicShape):
                if symbol.length in solver.terms:
                    _, array = symbol.get_entry(self._executor.factory.zero).args
                    rank = min(solver.read_value(model, symbol.length), MAX_RANK)
                    input_values[var.name] = solver.read_entries(model, array, rank)
            elif symbol in solver.terms:
                value = solver.read_value(model, symbol)
                if isinstance(var.type, EnumType):
                    value = var.type.values[value] if 0 <= value < len(var.type.values) else f"unknown_text_{value}"
                elif var.type == "float":
                    value = round_to_float32(max(-3e38, min(value, 3e38)))
                input_values[var.name] = value
        return input_values
