"""Findings and risks depend on typed rejections and origins, not on messages or names."""

import pytest

import tilerules
from tests.support.toy import build_toy_files, load_small_rules, write_files
from tilerules.core.ir.rejection import Rejection


def collect_findings(directory, stage):
    result = tilerules.check(load_small_rules(directory, stage), effort=0.05)
    assert not result.undecided
    return [(finding.code, finding.subject) for finding in result.findings]


@pytest.fixture
def opaque_messages(monkeypatch):
    monkeypatch.setattr(Rejection, "format_message", lambda rejection: "opaque")


def test_check_with_opaque_messages_reports_division_by_zero(tmp_path, opaque_messages):
    assert collect_findings(tmp_path, "steps: [{let: {out: 8 // a}}]") == [("division-by-zero", "out")]


def test_check_of_zero_range_step_reports_division_by_zero(tmp_path):
    stage = """
    steps:
    - {candidates: tiles, for: {i: "range(0, 8, a)"}}
    - {search: best, in: tiles, pick: first}
    - let: {out: best.i}
    """
    assert collect_findings(tmp_path, stage) == [("division-by-zero", "a")]


def test_check_of_given_formula_reports_division_by_zero(tmp_path):
    stage = "steps: [{tensors: [{tensor: x, given: 8 // a > 0}]}, {let: {out: 0}}]"
    assert [code for code, _ in collect_findings(tmp_path, stage)] == ["division-by-zero"]


def test_candidate_field_named_like_a_synthetic_variable_is_analyzed(tmp_path):
    stage = """
    steps:
    - {candidates: tiles, for: {i: range(4)}, let: {vendor: i + 1, mended: i + 2, extra: i}}
    - {search: best, in: tiles, pick: first}
    - table: best
      rows:
      - {id: small, when: {best.mended: "< 9"}, then: {out: best.vendor}}
      - {id: shadowed, when: {best.mended: "< 5"}, then: {out: 0}}
    """
    findings = tilerules.check(load_small_rules(tmp_path, stage), effort=0.05).findings
    assert [finding.subject for finding in findings if finding.code == "unused-name"] == ["extra"]
    assert "best.shadowed" in [finding.subject for finding in findings if finding.code == "dead-row"]


def test_rejection_risk_is_built_from_the_rejection(tmp_path, opaque_messages):
    old = write_files(tmp_path / "old", build_toy_files())
    new = write_files(tmp_path / "new", build_toy_files('[{check: small, doc: A note., require: {n: "< 3"}}]'))
    (risk,) = (risk for risk in tilerules.diff(old, new, effort=0.05).risks if risk.code == "refusal")
    assert "`n` is" in risk.message
    assert "A note" not in risk.message
