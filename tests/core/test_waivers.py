"""An invariant is waived only if the vendor fault of a disabled bugfix causes the violation."""

from itertools import product

import pytest
from header_program import HeaderProgram

import tilerules
from tests.support.cli import invoke_cli
from tests.support.reference import read_sample_cases
from tests.support.toy import load_small_rules
from tilerules.analysis.equivalence import prove_equivalence
from tilerules.core.errors import RuleError

# `repair` applies if a is 1, and `second` if b is 1. A different range of c violates each invariant.
STAGE = """\
steps:
  - table: first_fault
    rows:
      - {id: fixed, bugfix: repair, when: {a: 1}, then: {out: 1}}
      - {id: vendor, then: {out: 0}}
  - {check: second_fault, bugfix: second, require: {b: 0}}
  - {ensure: by_repair,  require: {c: not 1..4},    waived_by: [repair]}
  - {ensure: with_cells, require: {c: "not [2, 5]"}, waived_by: [{bugfix: second, when: {flag: true}}]}
  - {ensure: by_either,  require: {c: "not [3, 6]"}, waived_by: [repair, second]}
  - {ensure: by_none,    require: {c: "not [4, 7]"}}
"""
STAGE_WITHOUT_WAIVERS = "".join(
    line.partition(" waived_by")[0] + "}\n" if "waived_by" in line else line for line in STAGE.splitlines(True)
)
CASES = [
    {
        "op": "Small",
        "platform": "Ascend910B1",
        "inputs": {"x": {"dtype": "float16", "shape": [1]}},
        "attrs": {"a": a, "b": b, "c": c, "flag": flag},
    }
    for a, b, c, flag in product((0, 1), (0, 1), range(8), (False, True))
]


def load_rules(directory, stage=STAGE, *, repair, second, **settings):
    load_small_rules(directory, stage)
    path = directory / "small" / "pack.yaml"
    path.write_text(path.read_text().replace("{repair: A fault.}", "{repair: A fault., second: Another fault.}"))
    return tilerules.Rules(directory, params={"small.repair": repair, "small.second": second}, **settings)


def compute_expected_check(a, b, c, flag, *, repair, second):
    if b and second:
        return "second_fault"
    has_first_fault, has_second_fault = a and not repair, b and not second
    violations = {
        "by_repair": c in (1, 2, 3, 4) and not has_first_fault,
        "with_cells": c in (2, 5) and not (has_second_fault and flag),
        "by_either": c in (3, 6) and not (has_first_fault or has_second_fault),
        "by_none": c in (4, 7),
    }
    return next((name for name, is_violated in violations.items() if is_violated), None)


@pytest.mark.parametrize("engine", ["python", "rete"])
@pytest.mark.parametrize(("repair", "second"), list(product((False, True), repeat=2)))
def test_waivers_match_the_specification_for_every_call(tmp_path, engine, repair, second):
    rules = load_rules(tmp_path, repair=repair, second=second, engine=engine)
    expected = [compute_expected_check(**case["attrs"], repair=repair, second=second) for case in CASES]
    assert [rules.evaluate(case).check for case in CASES] == expected
    assert [rules.explain(case).result.check for case in CASES] == expected


def test_export_with_one_bugfix_off_matches_the_specification(tmp_path):
    program = HeaderProgram(load_rules(tmp_path / "rules", repair=True, second=False), "small", tmp_path, ["-O0"])
    expected = [compute_expected_check(**case["attrs"], repair=True, second=False) for case in CASES]
    assert [result.check for result in program.evaluate_cases(CASES)] == expected


def test_pack_without_waived_by_waives_only_for_calls_with_a_fault(tmp_path):
    rules = load_rules(tmp_path, STAGE_WITHOUT_WAIVERS, repair=False, second=False)
    for case in CASES:
        attrs = case["attrs"]
        assert (rules.evaluate(case).status == "ok") == bool(attrs["a"] or attrs["b"] or attrs["c"] == 0), attrs


def test_pinned_plan_has_no_waivers(tmp_path):
    rules = load_rules(tmp_path, repair=False, second=False)
    case = next(case for case in CASES if case["attrs"] == {"a": 1, "b": 0, "c": 1, "flag": False})
    assert rules.evaluate(case).status == "ok"
    assert rules.variant(pins={"small.out": 0}).evaluate(case).check == "by_repair"


def test_unknown_bugfix_in_waived_by_is_an_error(tmp_path):
    with pytest.raises(RuleError, match="repiar"):
        load_rules(tmp_path, STAGE.replace("[repair]", "[repiar]"), repair=True, second=True).get_pack("small")


@pytest.mark.parametrize("options", [["--vendor"], ["--set", "idle_core=off"]])
def test_oversized_queues_are_rejected_with_a_bugfix_off(options):
    cli_result = invoke_cli("eval", "tile", "--set", "buffer_parts=1", *options)
    assert "buffers_fit" in cli_result.output
    assert cli_result.exit_code == 1


@pytest.mark.parametrize("engine", ["python", "native"])
def test_no_tile_fault_waives_oversized_queues(rules, engine):
    vendor = rules.variant(vendor=True, engine=engine)
    tuned = vendor.variant(params={"tile.buffer_parts": 1})
    cases = [
        case for case in read_sample_cases("tile") if "fault" in case["expect"] and case["expect"]["status"] == "ok"
    ]
    assert {fault for case in cases for fault in vendor.evaluate(case).faults} == set(rules.get_pack("tile").bugfixes)
    assert {tuned.evaluate(case).check for case in cases} == {"buffers_fit"}


@pytest.mark.parametrize(
    ("pack", "knobs", "params", "invariant"),
    [
        ("mla_prolog", {"weight_quant": "mxfp8", "tokens": 8}, {"kv_down_columns": 96}, "scales_survive"),
        (
            "dequant_swiglu_quant",
            {"arch": 2201, "groups": 0, "width": 65536, "ub_bytes": 196352},
            {"int32_elem_bytes": 16},
            "buffers_fit",
        ),
    ],
)
def test_param_that_triggers_the_check_of_a_bugfix_is_not_waived(rules, pack, knobs, params, invariant):
    case = rules.case(pack, **knobs)
    assert rules.variant(vendor=True).evaluate(case).status == "ok"
    tuned = rules.variant(params={f"{pack}.{name}": value for name, value in params.items()})
    assert tuned.evaluate(case).check in ("mxfp8_cores", "row_buffer_overrun")
    assert tuned.variant(vendor=True).evaluate(case).check == invariant


def test_explanation_names_the_fault_that_waives_an_invariant(tmp_path):
    case = next(case for case in CASES if case["attrs"] == {"a": 1, "b": 0, "c": 3, "flag": False})
    trace = load_rules(tmp_path, repair=False, second=False).explain(case).trace
    waived = {event.step.name: event.waived_by for event in trace if event.waived_by}
    assert waived == {"by_repair": ["repair"], "by_either": ["repair"]}


def test_equivalence_is_not_proved_if_only_a_bugfix_condition_differs(tmp_path):
    stage = STAGE.replace("then: {out: 1}", "then: {out: 0}")
    stages = {"old": stage, "copy": stage, "new": stage.replace("when: {a: 1}", "when: {a: 0}")}
    old, copy, new = (load_rules(tmp_path / name, text, repair=False, second=False) for name, text in stages.items())
    assert any(old.evaluate(case).check != new.evaluate(case).check for case in CASES)
    assert prove_equivalence(old.get_configured_pack("small"), copy.get_configured_pack("small"))
    assert prove_equivalence(old.get_configured_pack("small"), new.get_configured_pack("small")) is None
