"""Interned terms of integer arithmetic. They are emitted as SMT-LIB text, which is much faster than z3's API."""

import itertools
import operator
from collections.abc import Callable, Hashable, Iterable
from fractions import Fraction
from typing import Literal

Sort = Literal["Int", "Bool", "Real", "(Array Int Int)"]

_COMPARISONS = {"<=": operator.le, "<": operator.lt, "=": operator.eq}
_MAX_EXPANDED_PRODUCTS = 6
_MAX_SUMMANDS = 32
_MAX_INTEGER_BITS = 256


class Term:
    """An SMT term. `definition` is an SMT-LIB expression over `args`.

    A term without a definition or a `value` is an unknown, constrained only by its `axioms`. A product of unknowns is
    such a term, and its `args` are the factors. `is_named` is true if a step assigns the term to a variable.
    """

    __slots__ = ("args", "axioms", "definition", "is_named", "name", "serial", "sort", "summands", "value")

    def __init__(self, serial: int, sort: Sort, definition: str, args: tuple[Term, ...]) -> None:
        self.serial = serial
        self.name = f"t{serial}"
        self.sort = sort
        self.definition = definition
        self.args = args
        self.axioms: list[Term] = []
        self.is_named = False
        self.value: int | Fraction | None = None
        self.summands: dict[Term, int] = {self: 1}


class ArithmeticFactory:
    """Creates terms with constant folding. Structurally equal terms are the same object."""

    def __init__(self) -> None:
        self._cache: dict[Hashable, Term] = {}
        self.true, self.false = self._make_literal("Bool", "true", True), self._make_literal("Bool", "false", False)
        self.one = self._make_literal("Int", "1", 1)
        self.zero = self.make_integer(0)

    def _make_literal(self, sort: Sort, text: str, value: int | Fraction) -> Term:
        if text not in self._cache:
            term = self._cache[text] = Term(len(self._cache), sort, "", ())
            term.name, term.value = text, value
        return self._cache[text]

    def make_integer(self, value: int) -> Term:
        """Return the literal `value`, or an unknown if it has more than `_MAX_INTEGER_BITS` bits."""
        if value.bit_length() > _MAX_INTEGER_BITS:
            return self.make_unknown("Int", ("huge", value))
        term = self._make_literal("Int", str(value) if value >= 0 else f"(- {-value})", value)
        term.summands = {self.one: value}
        return term

    def make_real(self, value: Fraction) -> Term:
        """Return the real literal `value`."""
        text = f"(/ {abs(value.numerator)}.0 {value.denominator}.0)"
        return self._make_literal("Real", text if value >= 0 else f"(- {text})", value)

    def make_unknown(
        self, sort: Sort, key: Hashable, build_axioms: Callable[[Term], Iterable[Term]] = lambda _: ()
    ) -> Term:
        """Return the unknown for `key`. The terms from `build_axioms` must hold for all values of the other terms."""
        if (sort, key) not in self._cache:
            term = self._cache[sort, key] = Term(len(self._cache), sort, "", ())
            term.axioms = [axiom for axiom in build_axioms(term) if axiom is not self.true]
        return self._cache[sort, key]

    def make_application(self, sort: Sort, function: str, *args: Term) -> Term:
        """Return the SMT-LIB `function` applied to `args`."""
        return self._make_defined_term(sort, f"({function} {' '.join([arg.name for arg in args])})", args)

    def _make_defined_term(self, sort: Sort, definition: str, args: tuple[Term, ...]) -> Term:
        if (term := self._cache.get(definition)) is None:
            term = self._cache[definition] = Term(len(self._cache), sort, definition, args)
        return term

    def make_not(self, term: Term) -> Term:
        """Return the negation of `term`."""
        if term.value is not None:
            return self.false if term.value else self.true
        return term.args[0] if term.definition.startswith("(not ") else self.make_application("Bool", "not", term)

    def make_and(self, *terms: Term) -> Term:
        """Return the conjunction of `terms`."""
        return self._make_connective("and", terms, self.true, self.false)

    def make_or(self, *terms: Term) -> Term:
        """Return the disjunction of `terms`."""
        return self._make_connective("or", terms, self.false, self.true)

    def _make_connective(self, connective: str, terms: tuple[Term, ...], identity: Term, absorbing: Term) -> Term:
        parts = dict.fromkeys(terms)
        parts.pop(identity, None)
        if absorbing in parts:
            return absorbing
        return self.make_application("Bool", connective, *parts) if len(parts) > 1 else next(iter(parts), identity)

    def make_implication(self, *terms: Term) -> Term:
        """Return the condition that the last of `terms` holds if all the others hold."""
        return self.make_or(*map(self.make_not, terms[:-1]), terms[-1])

    def make_choice(self, condition: Term, if_true: Term, if_false: Term) -> Term:
        """Return `if_true if condition else if_false`."""
        if condition.value is not None or if_true is if_false:
            return if_true if condition.value else if_false
        return self.make_application(if_true.sort, "ite", condition, if_true, if_false)

    def _make_comparison(self, op: str, left: Term, right: Term) -> Term:
        if left is right:
            return self.false if op == "<" else self.true
        if left.value is not None and right.value is not None:
            return self.true if _COMPARISONS[op](left.value, right.value) else self.false
        return self.make_application("Bool", op, left, right)

    def make_equal(self, left: Term, right: Term) -> Term:
        """Return `left == right`."""
        return self._make_comparison("=", left, right)

    def make_less_equal(self, left: Term, right: Term) -> Term:
        """Return `left <= right`."""
        return self._make_comparison("<=", left, right)

    def make_less(self, left: Term, right: Term) -> Term:
        """Return `left < right`."""
        return self._make_comparison("<", left, right)

    def make_range_test(self, term: Term, low: int, high: int) -> Term:
        """Return `low <= term <= high`."""
        return self.make_and(
            self.make_less_equal(self.make_integer(low), term), self.make_less_equal(term, self.make_integer(high))
        )

    def make_min(self, left: Term, right: Term) -> Term:
        """Return `min(left, right)`."""
        return self.make_choice(self.make_less_equal(left, right), left, right)

    def make_max(self, left: Term, right: Term) -> Term:
        """Return `max(left, right)`."""
        return self.make_choice(self.make_less_equal(left, right), right, left)

    def make_sum(self, *weighted_terms: tuple[int, Term]) -> Term:
        """Return the sum of the (weight, term) pairs `weighted_terms` in normal form, so that `a + b - a` is `b`."""
        weights: dict[Term, int] = {}
        for weight, term in weighted_terms:
            summands = term.summands if len(term.summands) < _MAX_SUMMANDS else {term: 1}
            for part, part_weight in summands.items():
                weights[part] = weights.get(part, 0) + weight * part_weight
        parts = sorted((part for part in weights if weights[part]), key=lambda part: part.serial)
        if parts in ([], [self.one]):
            return self.make_integer(weights.get(self.one, 0))
        if any(weights[part].bit_length() > _MAX_INTEGER_BITS for part in parts):
            return self.make_unknown("Int", ("sum", weighted_terms))
        if len(parts) == 1 and weights[parts[0]] == 1:
            return parts[0]
        texts = (
            part.name if weights[part] == 1 else f"(* {self.make_integer(weights[part]).name} {part.name})"
            for part in parts
        )
        term = self._make_defined_term("Int", f"(+ 0 {' '.join(texts)})", tuple(parts))
        term.summands = {part: weights[part] for part in parts}
        return term

    def make_addition(self, left: Term, right: Term) -> Term:
        """Return `left + right`."""
        return self.make_sum((1, left), (1, right))

    def make_difference(self, left: Term, right: Term) -> Term:
        """Return `left - right`."""
        return self.make_sum((1, left), (-1, right))

    def make_negative(self, term: Term) -> Term:
        """Return `-term`."""
        return self.make_sum((-1, term))

    def make_product(self, left: Term, right: Term) -> Term:
        """Return `left * right`. z3 often fails on nonlinear terms, so a product of unknowns is an unknown."""
        left, right = sorted((left, right), key=lambda term: (term.value is None, term.serial))
        if left.value is not None:
            return self.make_sum((int(left.value), right))

        def iter_axioms(product: Term) -> Iterable[Term]:
            product.args = (left, right)
            zero, one, minus_one = self.zero, self.one, self.make_integer(-1)
            make_implication, make_less_equal = self.make_implication, self.make_less_equal
            for first, second in ((left, right), (right, left)):
                yield make_implication(self.make_equal(first, zero), self.make_equal(product, zero))
                yield make_implication(self.make_equal(first, one), self.make_equal(product, second))
                for sign, has_sign in ((1, make_less_equal(one, first)), (-1, make_less_equal(first, minus_one))):
                    bound = self.make_sum((sign, second))
                    yield make_implication(has_sign, make_less_equal(zero, bound), make_less_equal(bound, product))
                    yield make_implication(has_sign, make_less_equal(bound, zero), make_less_equal(product, bound))
            # The distributive law, if the factors are short sums.
            pairs = list(itertools.product(left.summands.items(), right.summands.items()))
            if len(pairs) <= _MAX_EXPANDED_PRODUCTS and pairs != [((left, 1), (right, 1))]:
                partial_products = [
                    (left_weight * right_weight, self.make_product(left_part, right_part))
                    for (left_part, left_weight), (right_part, right_weight) in pairs
                ]
                yield self.make_equal(product, self.make_sum(*partial_products))

        return self.make_unknown("Int", ("*", left, right), iter_axioms)

    def make_quotient(self, value: Term, divisor: Term) -> Term:
        """Return `value // divisor`, rounded down. The result is unconstrained if `divisor` is 0."""
        if divisor.value is not None and divisor.value != 0:
            if value.value is not None:
                return self.make_integer(int(value.value // divisor.value))
            if divisor.value < 0:
                value, divisor = self.make_negative(value), self.make_negative(divisor)
            return value if divisor is self.one else self.make_application("Int", "div", value, divisor)

        def iter_axioms(quotient: Term) -> Iterable[Term]:
            zero, remainder = self.zero, self.make_difference(value, self.make_product(quotient, divisor))
            yield self.make_implication(
                self.make_less(zero, divisor),
                self.make_and(self.make_less_equal(zero, remainder), self.make_less(remainder, divisor)),
            )
            yield self.make_implication(
                self.make_less(divisor, zero),
                self.make_and(self.make_less_equal(remainder, zero), self.make_less(divisor, remainder)),
            )

        return self.make_unknown("Int", ("//", value, divisor), iter_axioms)

    def make_remainder(self, value: Term, divisor: Term) -> Term:
        """Return `value % divisor`, which has the sign of `divisor`."""
        return self.make_difference(value, self.make_product(self.make_quotient(value, divisor), divisor))
