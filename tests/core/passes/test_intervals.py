"""Soundness of the interval analysis: every computed value lies in its interval."""

from itertools import product
from math import inf

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.support.formula_samples import (
    ASSIGNMENTS,
    COMPARISONS,
    FORMULAS,
    PROPERTY_SETTINGS,
    SHAPE_NAMES,
    VARIABLES,
    evaluate_text,
    lower_text,
)
from tilerules.core.ir.expressions import make_length
from tilerules.core.limits import INT64_MAX, INT64_MIN
from tilerules.core.passes.intervals import ANY, Interval, IntervalState, compute_comparison_bounds

CONDITIONS = [
    *(f"{left} {op} b" for left, op in product(("a", "a + c", "lowest(s, a)", "len(s)"), COMPARISONS)),
    *("not a < b", "a < b and b < c", "a < b or b < c", "a in [-1, 2]"),
]
OBSERVED_FORMULAS = ("a", "b", "c", "s", "len(s)", "a + c")
MARGINS = st.lists(st.sampled_from([0, 0, 1, 2, 5, 2**64]), min_size=10, max_size=10)


def list_integers(value):
    """Return the integers in `value`, which is an integer, a shape or a record of shapes."""
    return [value] if isinstance(value, int) else [integer for part in value for integer in list_integers(part)]


def build_state(values, margins):
    """Return a state in which the interval of each variable contains its value, widened by two of `margins`."""
    known = {}
    for (name, value), below, above in zip(values.items(), margins[::2], margins[1::2], strict=True):
        integers = list_integers(value) or [0]
        known[VARIABLES[name]] = Interval(max(min(integers) - below, INT64_MIN), min(max(integers) + above, INT64_MAX))
        if name in SHAPE_NAMES:
            known[make_length(VARIABLES[name])] = Interval(max(len(value) - below, 0), len(value) + min(above, 5))
    return IntervalState(known)


def is_computable(text, values):
    """Return whether `text` has a value that fits int64. Generated C++ rejects the call otherwise."""
    value = evaluate_text(text, values)
    return not isinstance(value, Exception) and all(map(ANY.contains_value, list_integers(value)))


def assert_within_intervals(state, formulas, values, context=""):
    for text in formulas:
        if is_computable(text, values):
            interval, value = state.compute_interval(lower_text(text)), evaluate_text(text, values)
            assert all(map(interval.contains_value, list_integers(value))), (text, value, interval, context)


@settings(PROPERTY_SETTINGS, max_examples=150)
@given(ASSIGNMENTS, MARGINS)
@example({"a": 3, "b": 0, "c": 0, "s": [0], "t": []}, [0, 1] * 5)
def test_compute_interval_contains_value(values, margins):
    assert_within_intervals(build_state(values, margins), FORMULAS, values)


@settings(PROPERTY_SETTINGS, max_examples=80)
@given(ASSIGNMENTS, MARGINS)
def test_assume_condition_keeps_values_within_intervals(values, margins):
    state = build_state(values, margins)
    for condition in CONDITIONS if is_computable("a + c", values) else ():
        narrowed = state.copy_with_condition(lower_text(condition), evaluate_text(condition, values))
        assert_within_intervals(narrowed, OBSERVED_FORMULAS, values, condition)


@settings(PROPERTY_SETTINGS, max_examples=40)
@given(ASSIGNMENTS, MARGINS, st.sampled_from(["a // b", "c % b", "-a", "b if b == 0 else a // b"]))
def test_assign_value_in_one_branch_keeps_values_within_joined_intervals(values, margins, formula):
    if is_computable(formula, values) and is_computable("a + c", values):
        unchanged = build_state(values, margins)
        unchanged.assume_condition(lower_text("a + c < b"), evaluate_text("a + c < b", values))
        assigned, joined = IntervalState(unchanged.known), IntervalState({})
        assigned.assign_value([VARIABLES["a"]], lower_text(formula))
        joined.join_branches([unchanged, assigned])
        new_values = values | {"a": evaluate_text(formula, values)}
        assert_within_intervals(assigned, OBSERVED_FORMULAS, new_values, formula)
        assert_within_intervals(joined, OBSERVED_FORMULAS, new_values, formula)
        assert_within_intervals(joined, OBSERVED_FORMULAS, values, formula)


@pytest.mark.parametrize("op", ["==", "<", "<=", ">", ">="])
def test_compute_comparison_bounds_is_exact(op):
    low, high = compute_comparison_bounds(op, (2, 4), (-inf, inf))
    for a in range(8):
        assert (low <= a <= high) == any(evaluate_text(f"a {op} b", {"a": a, "b": b}) for b in (2, 3, 4))
