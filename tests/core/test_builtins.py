"""The declared properties of the built-in functions are true, and an undeclared function gets safe defaults."""

import ast
import inspect
from functools import cache

import pytest
from hypothesis import given, settings

import tilerules
from tests.support.formula_samples import ASSIGNMENTS, BUILTIN_CALLS, PROPERTY_SETTINGS, evaluate_text, lower_text
from tests.support.toy import build_toy_case, load_small_rules, load_toy
from tilerules.core.backends.python.expressions import PythonExpressionEmitter
from tilerules.core.diagnostics import Span
from tilerules.core.frontend.lower import formulas
from tilerules.core.ir import builtin_functions
from tilerules.core.ir.builtins import get_properties
from tilerules.core.ir.failure_conditions import find_failure_conditions
from tilerules.core.ir.steps import Formula, Let
from tilerules.core.passes.intervals import IntervalState

CHECKS_BY_ERROR = {ZeroDivisionError: "division_by_zero", IndexError: "index_out_of_range"}


def find_axis(shape: list[int], size: int) -> int:
    """Return the first axis of `shape` that has `size` entries, or -1."""
    for axis in range(len(shape)):
        if shape[axis] == size:
            return axis
    return -1


def sum_quotients(shape: list[int], divisor: int) -> int:
    """Return the sum of each entry of `shape` divided by `divisor`."""
    total = 0
    for size in shape:
        total += size // divisor
    return total


@pytest.fixture
def undeclared_builtins(monkeypatch):
    """Add `find_axis` and `sum_quotients` to the built-in functions, without declaring their properties."""
    for function in (find_axis, sum_quotients):
        monkeypatch.setattr(builtin_functions, function.__name__, function, raising=False)
        monkeypatch.setitem(
            formulas._parse_builtin_definitions(), function.__name__, ast.parse(inspect.getsource(function)).body[0]
        )


def test_undeclared_builtin_with_negative_result_is_exported_with_signed_remainder(tmp_path, undeclared_builtins):
    rules = load_toy(
        tmp_path,
        result="steps:\n- let: {template: plain, tiling_key: 0, block_dim: 1, "
        'workspace: "100 + find_axis(x.shape, 7) % 3"}\n',
    )
    assert rules.evaluate(build_toy_case()).workspace == 102
    assert "floor_mod(TR_CALL(i64, find_axis" in "".join(rules.export("toy").values())
    assert IntervalState({}).compute_interval(lower_text("find_axis([4, 3], 7)")).contains_value(-1)


@pytest.mark.parametrize("formula", ["sum_quotients([8], a)", "8 // (find_axis([4, 3], a) + 1)"])
def test_check_finds_division_by_zero_through_undeclared_builtin(tmp_path, undeclared_builtins, formula):
    rules = load_small_rules(tmp_path, f'steps:\n- let: {{out: "{formula}"}}\n')
    findings = tilerules.check(rules, effort=0.02).findings
    assert ("division-by-zero", "shown") in [(finding.code, finding.evidence) for finding in findings]


@cache
def build_failure_tests(text):
    """Return each check that the formula `text` can fail, with its condition as compiled Python."""
    emitter = PythonExpressionEmitter({}, set())
    emitter.variables = {name: name for name in "abcst"}
    failures = find_failure_conditions(Let((), Formula(lower_text(text), text, Span("test"))))
    return {failure.check: emitter.emit_expression(failure.condition) for failure in failures}


@settings(PROPERTY_SETTINGS, max_examples=60)
@given(ASSIGNMENTS)
def test_failure_conditions_hold_exactly_where_builtin_raises(values):
    for text in BUILTIN_CALLS:
        result = evaluate_text(text, values)
        failed = {check for check, test in build_failure_tests(text).items() if evaluate_text(test, values) is True}
        if type(result) in CHECKS_BY_ERROR:
            assert CHECKS_BY_ERROR[type(result)] in failed, text
        else:
            assert not failed, text
        assert get_properties(lower_text(text).builtin).can_fail or not isinstance(result, Exception), text
