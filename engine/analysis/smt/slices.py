"""Selects the definitions and assumptions that are nearest to a claim. z3 is fast only on small formulas."""

from collections import defaultdict
from collections.abc import Iterable
from heapq import heappop, heappush
from itertools import count
from math import inf, log2
from typing import NamedTuple

from .symbolic_execution import Assumption
from .terms import Term

# A definition with this many terms adds 1 to the distance from the claim.
_TERMS_PER_DISTANCE_UNIT = 25


class Slice(NamedTuple):
    """A subset of a program's terms. The `expanded` terms include their definitions and axioms; the others are free."""

    terms: set[Term]
    expanded: set[Term]
    assumptions: list[Assumption]
    is_complete: bool


class _Fragment(NamedTuple):
    """The subterms of a term, down to the `boundary`: the terms that are named, unknown or have axioms."""

    inner: list[Term]
    boundary: list[Term]


class Slicer:
    """Builds slices, and caches the fragment of each term between them."""

    def __init__(self) -> None:
        self._fragments: dict[Term, _Fragment] = {}

    def _get_definition(self, term: Term) -> _Fragment:
        """Return the fragment of the arguments and axioms of `term`."""
        if term not in self._fragments:
            self._fragments[term] = _collect_fragment((*term.args, *term.axioms))
        return self._fragments[term]

    def _get_fragment(self, term: Term) -> _Fragment:
        """Return the fragment whose root is `term`."""
        if _is_boundary(term):
            return _collect_fragment([term])
        inner, boundary = self._get_definition(term)
        return _Fragment([term, *inner], boundary)

    def build_slice(
        self, claims: Iterable[Term], premises: Iterable[Term], assumptions: Iterable[Assumption], term_limit: float
    ) -> Slice:
        """Return a slice with the terms of `claims` and `premises`, and about `term_limit` additional terms."""
        assumptions_by_term: dict[Term, list[Assumption]] = defaultdict(list)
        for assumption in assumptions:
            for subject in self._get_fragment(assumption.claim).boundary:
                assumptions_by_term[subject].append(assumption)
        terms: set[Term] = set()
        expanded: set[Term] = set()
        selected: dict[Term, Assumption] = {}
        queue: list[tuple[float, int, Term | Assumption]] = []
        order = count()

        def compute_cost(fragment: _Fragment) -> float:
            return 1 + (len(fragment.inner) + len(fragment.boundary)) / _TERMS_PER_DISTANCE_UNIT

        def add_fragment(fragment: _Fragment, distance: float) -> None:
            terms.update(fragment.inner)
            expanded.update(fragment.inner)
            for term in fragment.boundary:
                if term not in terms:
                    terms.add(term)
                    # Always include the range of an input, which is small and often needed.
                    definition = self._get_definition(term)
                    is_range = definition.boundary in ([], [term])
                    heappush(queue, (0 if is_range else distance + compute_cost(definition), next(order), term))
                    # The more assumptions a term has, the less likely each one is to be relevant.
                    for assumption in assumptions_by_term[term]:
                        cost = (
                            compute_cost(self._get_fragment(assumption.term)) + log2(len(assumptions_by_term[term])) / 2
                        )
                        heappush(queue, (distance + cost, next(order), assumption))

        add_fragment(_collect_fragment(claims), 0)
        add_fragment(_collect_fragment(premises), 1)
        for assumption in assumptions if term_limit == inf else ():
            heappush(queue, (0, next(order), assumption))
        term_limit += len(terms)
        while queue and (len(terms) < term_limit or queue[0][0] == 0):
            distance, _, item = heappop(queue)
            if isinstance(item, Term):
                expanded.add(item)
                add_fragment(self._get_definition(item), distance)
            elif item.term not in selected:
                selected[item.term] = item
                add_fragment(self._get_fragment(item.term), distance)
        return Slice(
            terms, expanded, sorted(selected.values(), key=lambda assumption: assumption.term.serial), not queue
        )


def _is_boundary(term: Term) -> bool:
    return term.is_named or bool(term.axioms) or not term.definition


def _collect_fragment(roots: Iterable[Term]) -> _Fragment:
    fragment, seen, pending = _Fragment([], []), set(), list(roots)
    while pending:
        if (term := pending.pop()) not in seen and term.value is None:
            seen.add(term)
            if _is_boundary(term):
                fragment.boundary.append(term)
            else:
                fragment.inner.append(term)
                pending += term.args
    return fragment
