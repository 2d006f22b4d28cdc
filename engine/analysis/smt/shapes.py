"""Symbolic shapes, and the axioms of the built-in functions that iterate over a shape."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import cache, reduce

from ...core.limits import INT64_MAX, INT64_MIN, MAX_RANK
from .terms import ArithmeticFactory, Term

# A shape with a longer chain of source shapes is opaque, because expanding its entries could take very long.
_MAX_DEPTH = 8


class SymbolicShape:
    """A shape of terms. `get_entry` takes a zero-based index. `lower_bound` is the minimum of 1 and all entries."""

    def __init__(self, length: Term, lower_bound: Term, get_entry: Callable[[Term], Term], depth: int = 0) -> None:
        self.length = length
        self.lower_bound = lower_bound
        self.get_entry = cache(get_entry)
        self.depth = depth


class ShapeFactory:
    """Creates symbolic shapes. Shapes with the same operation and operands are the same object."""

    def __init__(self, terms: ArithmeticFactory) -> None:
        self._terms = terms
        self._cache: dict[Hashable, SymbolicShape] = {}

    def _make_derived(
        self, key: tuple[object, ...], length: Term, lower_bound: Term, get_entry: Callable[[Term], Term]
    ) -> SymbolicShape:
        depth = 1 + max((part.depth for part in key if isinstance(part, SymbolicShape)), default=0)
        if depth > _MAX_DEPTH:
            return self._make_opaque(key, length, lower_bound)
        return self._cache.setdefault(key, SymbolicShape(length, lower_bound, get_entry, depth))

    def _make_opaque(
        self, key: Hashable, length: Term, lower_bound: Term, bounds: tuple[int, int] | None = None
    ) -> SymbolicShape:
        """Return a shape whose entries are unknown, at least `lower_bound`, and within the optional `bounds`."""
        terms = self._terms

        def get_entry(index: Term) -> Term:
            term = terms.make_application("Int", f"select {entries.name}", index)
            term.args = (index, entries)
            is_in_range = terms.make_and(terms.make_less_equal(terms.zero, index), terms.make_less(index, length))
            term.axioms = [
                terms.make_implication(is_in_range, terms.make_less_equal(lower_bound, term)),
                *([terms.make_range_test(term, *bounds)] if bounds else []),
            ]
            return term

        entries = terms.make_unknown("(Array Int Int)", key)
        return self._cache.setdefault(key, SymbolicShape(length, lower_bound, get_entry))

    def _make_lower_bound(self, key: Hashable, build_axioms: Callable[[Term], Iterable[Term]]) -> Term:
        terms = self._terms
        return terms.make_unknown(
            "Int", ("lower_bound", key), lambda bound: (terms.make_less_equal(bound, terms.one), *build_axioms(bound))
        )

    def _make_product_bound(self, key: Hashable, *sources: SymbolicShape) -> Term:
        """Return the `lower_bound` of a shape whose entries are products of the entries of `sources`."""
        terms = self._terms
        source_bound = reduce(terms.make_min, (source.lower_bound for source in sources))

        def iter_axioms(bound: Term) -> Iterable[Term]:
            is_nonnegative = terms.make_less_equal(terms.zero, source_bound)
            yield terms.make_implication(is_nonnegative, terms.make_less_equal(source_bound, bound))

        return self._make_lower_bound(key, iter_axioms)

    def make_input(self, name: str, *, signed: bool) -> SymbolicShape:
        """Return the unknown shape of the input `name`. Its entries can be negative only if `signed` is true."""
        terms, low = self._terms, INT64_MIN if signed else 0
        length = terms.make_unknown("Int", ("length", name), lambda rank: [terms.make_range_test(rank, 0, MAX_RANK)])
        bound = self._make_lower_bound(name, lambda bound: [terms.make_less_equal(terms.make_integer(low), bound)])
        if name not in self._cache:
            shape = self._make_opaque(name, length, bound, (low, INT64_MAX))
            bound.axioms += self._iter_low_rank_axioms(shape, bound, terms.make_min, terms.one)
        return self._cache[name]

    def _iter_low_rank_axioms(
        self, shape: SymbolicShape, result: Term, combine: Callable[[Term, Term], Term], initial: Term
    ) -> Iterable[Term]:
        """Yield the axioms that `result` is `reduce(combine, shape, initial)` if `shape` has at most two entries."""
        terms = self._terms
        entries = [shape.get_entry(terms.zero), shape.get_entry(terms.one)]
        for rank in range(3):
            has_rank = terms.make_equal(shape.length, terms.make_integer(rank))
            yield terms.make_implication(has_rank, terms.make_equal(result, reduce(combine, entries[:rank], initial)))

    def make_literal(self, entries: Sequence[Term]) -> SymbolicShape:
        """Return the shape that consists of `entries`."""
        terms = self._terms

        def get_entry(index: Term) -> Term:
            term = terms.zero
            for position, entry in enumerate(entries):
                term = terms.make_choice(terms.make_equal(index, terms.make_integer(position)), entry, term)
            return term

        return self._make_derived(
            ("literal", *entries),
            terms.make_integer(len(entries)),
            reduce(terms.make_min, entries, terms.one),
            get_entry,
        )

    def make_choice(self, condition: Term, if_true: SymbolicShape, if_false: SymbolicShape) -> SymbolicShape:
        """Return `if_true if condition else if_false`."""
        terms = self._terms
        if condition.value is not None or if_true is if_false:
            return if_true if condition.value else if_false

        def get_entry(index: Term) -> Term:
            return terms.make_choice(condition, if_true.get_entry(index), if_false.get_entry(index))

        length = terms.make_choice(condition, if_true.length, if_false.length)
        lower_bound = terms.make_choice(condition, if_true.lower_bound, if_false.lower_bound)
        return self._make_derived(("if", condition, if_true, if_false), length, lower_bound, get_entry)

    def make_concat(self, first: SymbolicShape, second: SymbolicShape) -> SymbolicShape:
        """Return the entries of `first` followed by those of `second`."""
        terms = self._terms

        def get_entry(index: Term) -> Term:
            return terms.make_choice(
                terms.make_less(index, first.length),
                first.get_entry(index),
                second.get_entry(terms.make_difference(index, first.length)),
            )

        length = terms.make_addition(first.length, second.length)
        lower_bound = terms.make_min(first.lower_bound, second.lower_bound)
        return self._make_derived(("concat", first, second), length, lower_bound, get_entry)

    def _normalize_index(self, shape: SymbolicShape, index: Term) -> Term:
        terms = self._terms
        return terms.make_choice(terms.make_less(index, terms.zero), terms.make_addition(index, shape.length), index)

    def make_index(self, shape: SymbolicShape, index: Term) -> Term:
        """Return `shape[index]`. A negative `index` counts from the end."""
        return shape.get_entry(self._normalize_index(shape, index))

    def make_slice(self, shape: SymbolicShape, low: Term, high: Term) -> SymbolicShape:
        """Return `shape[low:high]`."""
        terms, key = self._terms, ("slice", shape, low, high)
        start = low if low is terms.zero else terms.make_max(terms.zero, self._normalize_index(shape, low))
        stop = terms.make_min(self._normalize_index(shape, high), shape.length)
        length = terms.make_max(terms.zero, terms.make_difference(stop, start))
        bound = self._make_lower_bound(key, lambda bound: [terms.make_less_equal(shape.lower_bound, bound)])
        return self._make_derived(key, length, bound, lambda index: shape.get_entry(terms.make_addition(start, index)))

    def make_equal(self, first: SymbolicShape, second: SymbolicShape) -> Term:
        """Return the condition that `first` and `second` have the same length and the same entries."""
        terms = self._terms
        if first is second:
            return terms.true
        known_ranks = [int(shape.length.value) for shape in (first, second) if shape.length.value is not None]
        indices = map(terms.make_integer, range(min([*known_ranks, MAX_RANK])))
        entry_equalities = (
            terms.make_implication(
                terms.true if known_ranks else terms.make_less(index, first.length),
                terms.make_equal(first.get_entry(index), second.get_entry(index)),
            )
            for index in indices
        )
        return terms.make_and(terms.make_equal(first.length, second.length), *entry_equalities)

    def make_product(self, shape: SymbolicShape) -> Term:
        """Return `prod(shape)`. It is exact if the rank is constant or at most 2."""
        terms = self._terms
        if shape.length.value is not None and shape.length.value <= MAX_RANK:
            entries = (shape.get_entry(terms.make_integer(index)) for index in range(int(shape.length.value)))
            return reduce(terms.make_product, entries, terms.one)

        def iter_axioms(result: Term) -> Iterable[Term]:
            yield terms.make_implication(
                terms.make_equal(shape.lower_bound, terms.zero), terms.make_equal(result, terms.zero)
            )
            yield terms.make_implication(
                terms.make_equal(shape.lower_bound, terms.one), terms.make_less_equal(terms.one, result)
            )
            yield from self._iter_low_rank_axioms(shape, result, terms.make_product, terms.one)

        return terms.make_unknown("Int", ("prod", shape), iter_axioms)

    def make_minimum(self, shape: SymbolicShape, upper_bound: Term) -> Term:
        """Return the minimum of `upper_bound` and the entries of `shape`. It is exact if the rank is at most 2."""
        terms = self._terms

        def iter_axioms(result: Term) -> Iterable[Term]:
            yield terms.make_less_equal(result, upper_bound)
            yield terms.make_equal(terms.make_min(result, terms.one), terms.make_min(shape.lower_bound, upper_bound))
            yield from self._iter_low_rank_axioms(shape, result, terms.make_min, upper_bound)

        return terms.make_unknown("Int", ("lowest", shape, upper_bound), iter_axioms)

    def make_padded(self, shape: SymbolicShape, rank: Term) -> SymbolicShape:
        """Return `shape` padded on the left with ones to at least `rank` entries."""
        terms = self._terms
        padding = terms.make_max(terms.zero, terms.make_difference(rank, shape.length))

        def get_entry(index: Term) -> Term:
            return terms.make_choice(
                terms.make_less(index, padding), terms.one, shape.get_entry(terms.make_difference(index, padding))
            )

        return self._make_derived(
            ("pad_left", shape, rank), terms.make_addition(shape.length, padding), shape.lower_bound, get_entry
        )

    def make_scaled(self, shape: SymbolicShape, factors: SymbolicShape) -> SymbolicShape:
        """Return the elementwise product of `shape` and `factors`."""
        terms, key = self._terms, ("times", shape, factors)

        def get_entry(index: Term) -> Term:
            # Axioms also apply to calls that never reach this step, so a missing factor must respect the bound.
            return terms.make_product(
                shape.get_entry(index),
                terms.make_choice(terms.make_less(index, factors.length), factors.get_entry(index), terms.one),
            )

        return self._make_derived(key, shape.length, self._make_product_bound(key, shape, factors), get_entry)

    def make_strides(self, shape: SymbolicShape) -> SymbolicShape:
        """Return `strides(shape)`. Only its length and its lower bound are constrained."""
        return self._make_opaque(("strides", shape), shape.length, self._make_product_bound(("strides", shape), shape))

    def make_folded(
        self, builtin_name: str, shape: SymbolicShape, multiples: SymbolicShape
    ) -> tuple[SymbolicShape, ...]:
        """Return `shape` and `multiples` as the built-in function `builtin_name` folds them."""
        # Both fold functions only multiply and drop entries, and keep at least one axis of a non-empty shape.
        terms, key = self._terms, (builtin_name, shape, multiples)
        min_length = terms.one if builtin_name == "fold_unit_axes" else terms.make_min(shape.length, terms.one)
        max_length = terms.make_max(shape.length, min_length)
        length = terms.make_unknown(
            "Int",
            ("length", key),
            lambda length: [terms.make_less_equal(min_length, length), terms.make_less_equal(length, max_length)],
        )
        return tuple(
            self._make_opaque((key, field_index), length, self._make_product_bound((key, field_index), source))
            for field_index, source in enumerate((shape, multiples))
        )

    def make_unknown(self, key: Hashable) -> SymbolicShape:
        """Return the unconstrained shape for `key`."""
        terms = self._terms
        length = terms.make_unknown("Int", ("length", key), lambda length: [terms.make_less_equal(terms.zero, length)])
        return self._make_opaque(key, length, self._make_lower_bound(key, lambda _: ()))
