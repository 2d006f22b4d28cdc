"""The typed `Rejection` of a rejected result."""

import pytest

from tests.support.toy import build_toy_case, load_toy
from tilerules.core.ir import builtin_functions
from tilerules.core.ir.expressions import Var
from tilerules.core.ir.steps import Check, Formula, RangeCheck, Search, Table

RANGE_SEARCH = '[{candidates: c, for: {i: "range(0, %s)"}}, {search: s, in: c, pick: first}]'


@pytest.mark.parametrize(
    ("steps", "n", "check", "node_type"),
    [
        ('[{check: small, require: {n: "< 3"}}]', 5, "small", Check),
        ("[{table: t, rows: [{id: a, when: {n: 1}, then: {v: 1}}]}]", 5, "no_row", Table),
        ("[{fit: uint8, values: [n]}]", 256, "overflow", RangeCheck),
        ("[{let: {v: 1 // n}}]", 0, "division_by_zero", Formula),
        (RANGE_SEARCH % "9, n", 0, "division_by_zero", Formula),
        (RANGE_SEARCH % "n", 10**9, "too_many_candidates", Search),
    ],
)
def test_rejection_has_check_node_and_values(tmp_path, steps, n, check, node_type):
    rules, case = load_toy(tmp_path, steps), build_toy_case(n=n)
    rejection = rules.explain(case).trace.rejection
    assert (rejection.check, type(rejection.node)) == (check, node_type)
    assert rejection.values[Var("integer", "n")] == n
    assert rejection.format_message() == rules.evaluate(case).message


def test_plan_has_no_rejection(tmp_path):
    assert load_toy(tmp_path).explain(build_toy_case()).trace.rejection is None


def test_formula_that_ends_with_given_is_not_described_as_a_tensor(tmp_path):
    rules = load_toy(tmp_path, "[{check: c, require: {flag or bias.given: true}}]")
    assert "`flag or bias.given` is false" in rules.evaluate(build_toy_case()).message


@pytest.mark.parametrize("error_type", [ValueError, KeyError])
def test_engine_bug_is_not_reported_as_a_rejection(tmp_path, monkeypatch, error_type):
    rules = load_toy(tmp_path, '[{let: {v: "gcd(n, m)"}}]')
    rules.get_pack("toy")

    def raise_error(*arguments):
        raise error_type("engine bug")

    monkeypatch.setattr(builtin_functions, "gcd", raise_error)
    with pytest.raises(error_type, match="engine bug"):
        rules.variant(engine="python").evaluate(build_toy_case())
