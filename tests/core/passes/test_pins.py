"""Pins force a decision, and reject the calls for which that is not possible."""

import json

import pytest

from tests.support.cli import invoke_command_line
from tests.support.reference import PACKS, read_sample_cases
from tests.support.toy import RESULT, build_toy_case, load_toy
from tilerules import TileRulesError

GATHER = {"shape": [4, 3, 5], "multiples": [2, 8, 30]}
A2, A5 = "Ascend910B1", "Ascend950PR_9589"


def make_pinned_rules(rules, op, **pins):
    return rules.variant(pins={f"{op}.{name}": value for name, value in pins.items()})


@pytest.mark.parametrize("pack", PACKS)
@pytest.mark.slow
def test_template_pin_selects_template_or_rejects_and_keeps_matching_plans(rules, pack):
    unpinned_results = [
        (case, result) for case in read_sample_cases(pack) if (result := rules.evaluate(case)).status == "ok"
    ]
    changed_count = 0
    for template in rules.get_pack(pack).template.values:
        pinned = make_pinned_rules(rules, pack, template=template)
        for case, before in unpinned_results:
            after = pinned.evaluate(case)
            assert after.template in (template, None)
            # A bugfix may have selected the template through a different row.
            assert (
                before.template != template
                or before.faults
                or after.get_comparison_key() == before.get_comparison_key()
            )
            changed_count += after.template not in (None, before.template)
    assert changed_count > 0


@pytest.mark.parametrize(
    ("op", "platform", "knobs", "template", "params"),
    [
        ("tile", A2, GATHER, "buildonce", {"gather_min_row": 151}),
        ("mla_prolog", A5, {"tokens": 4096, "weight_quant": "mxfp8"}, "split_m", {"split_m_min_tokens": 1}),
        ("dequant_swiglu_quant", A5, {}, "not_full_load", {"full_load_max_width": 0}),
        ("dynamic_quant", A2, {}, "a2_double_buffer", {"multi_row_min_row": 65536}),
        ("dynamic_quant", A5, {}, "per_token_large_shape", {"elem_budget_bytes": 64}),
    ],
)
def test_template_pin_equals_plan_with_changed_threshold(rules, op, platform, knobs, template, params):
    case = rules.case(op, platform, **knobs)
    tuned = rules.variant(params={f"{op}.{name}": value for name, value in params.items()}).evaluate(case)
    assert rules.evaluate(case).template != tuned.template == template
    assert (
        make_pinned_rules(rules, op, template=template).evaluate(case).get_comparison_key()
        == tuned.get_comparison_key()
    )


@pytest.mark.parametrize(
    ("op", "knobs"),
    [
        ("dynamic_quant", {}),
        ("dynamic_quant", {"quant_mode": "perchannel", "tokens": 64}),
        ("dequant_swiglu_quant", {"activate_dim": 1, "batch": 48, "groups": 0, "dtype": "float16"}),
        ("mla_prolog", {"tokens": 16}),
    ],
)
def test_block_dim_pin_equals_plan_on_platform_with_fewer_cores(rules, op, knobs):
    cores = {"aic_cores": 24, "aiv_cores": 48} if op == "mla_prolog" else {"aiv_cores": 24}
    expected = rules.evaluate(rules.case(op, A5, **knobs, **cores))
    assert expected.block_dim == 24
    assert (
        make_pinned_rules(rules, op, block_dim=24).evaluate(rules.case(op, A5, **knobs)).get_comparison_key()
        == expected.get_comparison_key()
    )


@pytest.mark.parametrize(
    ("op", "platform", "knobs", "pins", "check"),
    [
        ("dynamic_quant", A5, {}, {"template": "per_tensor_full_load"}, "pin_unreachable"),
        ("dynamic_quant", A2, {"experts": 8}, {"template": "a2_single_buffer"}, "pin_unreachable"),
        ("dynamic_quant", A2, {"hidden": 1001}, {"template": "a2_multi_row"}, "pin_unreachable"),
        ("dynamic_quant", A2, {"hidden": 1001}, {"template": "a2_large_shape"}, "pin_unreachable"),
        ("dynamic_quant", A5, {"tokens": 3}, {"block_dim": 8}, "pin_unreachable"),
        ("dynamic_quant", A5, {}, {"rows": 5}, "pin_unreachable"),
        ("dynamic_quant", A2, {}, {"whole_rows": False}, "pin_unreachable"),
        ("tile", A2, {"multiples": [1, 3]}, {"template": "readback"}, "pin_unreachable"),
        ("tile", A2, GATHER, {"tiling_key": 0}, "pin_unreachable"),
        ("tile", A2, GATHER | {"dtype": "int8"}, {"template": "vecgather"}, "key_has_kernel"),
        ("dynamic_quant", A5, {}, {"workspace": 0}, "pin_unreachable"),
        ("dynamic_quant", A5, {}, {"buffer_used": 0}, "pin_unreachable"),
        ("dynamic_quant", A5, {}, {"padded_row32": 16}, "pin_unreachable"),
        ("tile", A2, {}, {"block_dim": 49}, "block_dim_in_range"),
    ],
)
def test_pin_with_invalid_plan_rejects_call(rules, op, platform, knobs, pins, check):
    case = rules.case(op, platform, **knobs)
    assert rules.evaluate(case).status == "ok"
    assert make_pinned_rules(rules, op, **pins).evaluate(case).check == check
    assert make_pinned_rules(rules, op, **pins).variant(vendor=True).evaluate(case).check == check


def test_pin_takes_other_outputs_from_row_with_pinned_value(tmp_path):
    main_stage = """
params:
  small: {value: 10, range: [0, 99], doc: A threshold.}
steps:
- table: layout
  outputs: {layout: [narrow, wide]}
  rows:
    - {id: flagged, when: {n: "< small", flag: true}, then: {layout: narrow, width: 1}}
    - {id: few, when: {m: "< small"}, then: {layout: narrow, width: 2}}
    - {id: otherwise, then: {layout: wide, width: 3}}
"""
    pinned = make_pinned_rules(
        load_toy(tmp_path, main=main_stage, result=RESULT.replace("block_dim: 1", "block_dim: width")),
        "toy",
        layout="narrow",
    )
    widths = [pinned.evaluate(build_toy_case(n=n, m=50, flag=True)).block_dim for n in (1, 50)]
    assert widths == [1, 2]


@pytest.mark.parametrize("engine", ["native", "rete"])
def test_pins_give_equal_results_on_every_engine(rules, engine):
    if engine == "rete":
        pytest.importorskip("durable")
    pinned = make_pinned_rules(rules, "dynamic_quant", template="a2_single_buffer", block_dim=8)
    engine_rules = pinned.variant(engine=engine)
    results = [pinned.evaluate(case) for case in read_sample_cases("dynamic_quant")]
    assert [engine_rules.evaluate(case) for case in read_sample_cases("dynamic_quant")] == results
    assert any(result.status == "ok" for result in results)


@pytest.mark.parametrize(
    ("pins", "expected_message"),
    [
        ({"templte": "default"}, "did you mean `template`?"),
        ({"template": "readbak"}, "did you mean `readback`?"),
        ({"block_dim": "many"}, "must be an integer"),
        ({"gather_min_row": 1}, "change it with `params=`"),
        ({"out_shape": 1}, "cannot be pinned"),
    ],
)
def test_invalid_pin_raises_descriptive_error(rules, pins, expected_message):
    with pytest.raises(TileRulesError) as raised:
        make_pinned_rules(rules, "tile", **pins)
    assert expected_message in str(raised.value)


def test_commands_report_pins(rules, tmp_path):
    def get_output(line):
        return invoke_command_line(line).output

    for command in ("eval", "explain"):
        assert "template=readback pinned" in get_output(f"{command} tile multiples=8,2 --pin template=readback")
    get_output(f"export tile --pin block_dim=4 --out {tmp_path}")
    assert "block_dim=4 pinned" in (tmp_path / "tile.h").read_text().splitlines()[1]
    assert "block_dim=4 pinned" in get_output("sweep tile shape=1..9,64 --pin block_dim=4 --engine python")
    (tmp_path / "case.json").write_text(json.dumps(rules.case("tile")))
    get_output(f"run {tmp_path}/case.json --pin tile.block_dim=4 --out {tmp_path}/plan.jsonl")
    assert json.loads((tmp_path / "plan.jsonl").read_text())["block_dim"] == 4


@pytest.mark.parametrize("engine", ["python", "native"])
def test_block_dim_pin_replaces_core_count_in_pack_without_copy(tmp_path, engine):
    steps = """
- let: {each: "ceil_div(n, platform.aiv_cores)", started: "ceil_div(n, each)", present: platform.aiv_cores}
- {ensure: cores_exist, require: {started: <= present}}
- {ensure: cores_are_real, require: {platform.aiv_cores: 48}}
"""
    result = RESULT.replace("block_dim: 1, workspace: 0", "block_dim: started, workspace: each")
    rules = load_toy(tmp_path, steps, result=result).variant(engine=engine)
    within_limit, over_limit = (
        make_pinned_rules(rules, "toy", block_dim=cores).evaluate(build_toy_case(n=4096)) for cores in (8, 64)
    )
    assert (within_limit.block_dim, within_limit.workspace, over_limit.check) == (8, 512, "cores_exist")
