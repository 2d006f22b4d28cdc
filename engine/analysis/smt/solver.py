"""A z3 solver for one slice."""

from collections.abc import Iterable, Sequence
from typing import Any

import z3

from .slices import Slice
from .terms import Term

_MAX_REFINED_PRODUCTS = 6
_MAX_REFINEMENTS = 24
_MAX_MINIMIZED_CORE_SIZE = 64


class Solver:
    """Asserts `premises`, and checks any subset of `queries`. `budget` is z3's `rlimit` for each check."""

    def __init__(
        self, context: Any, program_slice: Slice, premises: Iterable[Term], queries: Iterable[Term], budget: int
    ) -> None:
        self.terms = program_slice.terms
        terms = sorted(program_slice.terms, key=lambda term: term.serial)
        expanded = [term for term in terms if term in program_slice.expanded]
        lines = [
            f"(declare-const {term.name} {term.sort})"
            for term in terms
            if not (term.definition and term in program_slice.expanded)
        ]
        assertions = [
            assertion.name for assertion in (*premises, *(axiom for term in expanded for axiom in term.axioms))
        ]
        products = [term for term in expanded if term.args and not term.definition]
        self._products = products if program_slice.is_complete and len(products) <= _MAX_REFINED_PRODUCTS else []
        for factor in dict.fromkeys(factor for product in self._products for factor in product.args):
            lines.append(f"(declare-const f{factor.serial} Int)")
            assertions.append(f"(= f{factor.serial} {factor.name})")
        self._indicators = {term: f"a{term.serial}" for term in queries}
        lines += [f"(declare-const {indicator} Bool)" for indicator in self._indicators.values()]
        assertions += [f"(=> {indicator} {term.name})" for term, indicator in self._indicators.items()]
        # z3 reads nested `let`s much faster than a `define-fun` for each term.
        lets = [f"(let (({term.name} {term.definition}))" for term in expanded if term.definition]
        lines += ["(assert", *lets, "(and true", *assertions, ")" * (len(lets) + 2)]
        self._context = context
        self._constants: dict[str, Any] = {}
        self._solver = z3.SimpleSolver(ctx=context)
        # The legacy arithmetic solver is faster on linear problems.
        self._solver.set("rlimit", budget, "arith.solver", 2)
        self._solver.from_string("\n".join(lines))

    def _get_constant(self, name: str, sort: str) -> Any:
        if name not in self._constants:
            if sort.startswith("(Array"):
                self._constants[name] = z3.Array(name, z3.IntSort(self._context), z3.IntSort(self._context))
            else:
                self._constants[name] = getattr(z3, sort)(name, self._context)
        return self._constants[name]

    def check_satisfiable(self, *terms: Term) -> bool | None:
        """Return whether `terms` can hold together, or None if the budget is exhausted. Only False is a proof."""
        # With a thousand assumptions, the Python wrapper `z3.Solver.check` takes longer than the solver.
        indicators = (z3.Ast * len(terms))(*(self._get_constant(self._indicators[term], "Bool").ast for term in terms))
        for remaining_refinements in range(_MAX_REFINEMENTS, -1, -1):
            status = z3.Z3_solver_check_assumptions(self._context.ref(), self._solver.solver, len(terms), indicators)
            if status != z3.Z3_L_TRUE or not remaining_refinements or not self._refine_products():
                break
        return None if status == z3.Z3_L_UNDEF else bool(status == z3.Z3_L_TRUE)

    def _refine_products(self) -> bool:
        """Add linear lemmas for the products that are wrong in the model, and return whether there were any."""
        # On nonlinear terms z3 exceeds any budget.
        lemmas = []
        model: Any = self.get_model() if self._products else None
        for term in self._products:
            names = (term.name, *(f"f{factor.serial}" for factor in term.args))
            product, left, right = constants = [self._get_constant(name, "Int") for name in names]
            product_value, left_value, right_value = (
                model.eval(constant, model_completion=True).as_long() for constant in constants
            )
            if product_value != left_value * right_value:
                lemmas.append(z3.Implies(left == left_value, product == left_value * right))
                lemmas.append(z3.Implies(right == right_value, product == right_value * left))
        if lemmas:
            self._solver.add(lemmas)
        return bool(lemmas)

    def find_unsat_core(self, claim: Term, core_candidates: Sequence[Term]) -> list[Term] | None:
        """Return a minimal subset of `core_candidates` that contradicts `claim`, or None if none is found.

        Earlier candidates are preferred. A core above `_MAX_MINIMIZED_CORE_SIZE` terms is not minimized.
        """
        if self.check_satisfiable(claim, *core_candidates) is not False:
            return None
        core_indicators = {indicator.sexpr() for indicator in self._solver.unsat_core()}
        core = [term for term in dict.fromkeys(core_candidates) if self._indicators[term] in core_indicators]
        for term in core[::-1] if len(core) <= _MAX_MINIMIZED_CORE_SIZE else []:
            reduced_core = [other for other in core if other is not term]
            core = reduced_core if self.check_satisfiable(claim, *reduced_core) is False else core
        return core

    def get_model(self) -> Any:
        """Return the z3 model of the last satisfiable check."""
        return self._solver.model()

    def read_value(self, model: Any, term: Term) -> Any:
        """Return the Python value of the unknown `term` in `model`."""
        value = model.eval(self._get_constant(term.name, term.sort), model_completion=True)
        if term.sort == "Real":
            return float(value.as_fraction())
        return z3.is_true(value) if term.sort == "Bool" else value.as_long()

    def read_entries(self, model: Any, array: Term, length: int) -> list[int]:
        """Return the first `length` entries of `array` in `model`, or ones if `array` is not in the slice."""
        if array not in self.terms:
            return [1] * length
        entries = self._get_constant(array.name, array.sort)
        return [model.eval(entries[index], model_completion=True).as_long() for index in range(length)]
