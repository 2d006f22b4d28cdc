"""Readers return the call that ran: input assignment, API launches, `--omit` and skipped calls."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import DATA_DIRECTORY
from tests.support.reference import read_cases
from tests.support.workload_files import (
    ATK,
    PROFILE,
    PROFILE_HEADER,
    TTK,
    build_atk_attr,
    build_atk_tensor,
    build_kernel_row,
    format_csv,
    parse_output_lines,
)
from tilerules import RuleError, TileRulesError
from tilerules.workloads.import_rules import ImportRuleSet
from tilerules.workloads.workload import Workload

REGRESSIONS = DATA_DIRECTORY / "regressions"
GRAPH_MODE_PLANS = [("ungrouped", 30006, 40), ("grouped", 100000000, 36), ("split_n", 1836129, 20)]
API_HEADER = ["api_name", "tensor_view_shapes", "tensor_dtypes", "attributes", "output_tensor_indexes"]


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(content):
        Path("calls").write_text(content)
        return "calls"

    return write_file


def get_plans(rules, file, platform, **options):
    results = tilerules.run(rules, file, platform=platform, **options)
    return [(result.template, result.tiling_key, result.block_dim) for result in results]


def build_swiglu_row(shapes, dtypes):
    return build_kernel_row("DequantSwigluQuant", "1", "0", (shapes, dtypes), ("64,64;64", "INT8;FLOAT"))


def test_graph_mode_rows_equal_rows_with_placeholders(rules):
    graph_mode_cases, expected_cases = (
        [call.case for call in Workload(rules, REGRESSIONS / name, platform="910_9362").calls()]
        for name in ("graph_mode_profile.csv", "graph_mode_profile_with_placeholders.csv")
    )
    assert graph_mode_cases == expected_cases
    assert get_plans(rules, REGRESSIONS / "graph_mode_profile.csv", "910_9362") == GRAPH_MODE_PLANS


def test_assignment_needs_no_input_checks(rules, tmp_path):
    shutil.copytree(rules.source.root / "dequant_swiglu_quant", tmp_path / "dequant_swiglu_quant")
    sources_path = tmp_path / "dequant_swiglu_quant/sources.yaml"
    sources_path.write_text("profile:" + sources_path.read_text().partition("\nprofile:")[2])
    plans = get_plans(tilerules.load(tmp_path), REGRESSIONS / "graph_mode_profile.csv", "910_9362")
    assert plans == GRAPH_MODE_PLANS[:2]


# x has 64 rows and y 64 columns, so the third tensor can be activation_scale or quant_scale.
AMBIGUOUS_ROW = build_swiglu_row("64,128;128;64", "INT32;FLOAT;FLOAT")


@pytest.mark.parametrize("overrides", [{}, {"vendor": True}, {"pins": {"dequant_swiglu_quant.template": "grouped"}}])
def test_ambiguous_row_has_no_plan_under_any_overrides(rules, write_file, overrides):
    workload = Workload(
        rules.variant(**overrides), write_file(format_csv([PROFILE_HEADER, AMBIGUOUS_ROW])), platform="910b1"
    )
    (call,) = workload.calls()
    assert call.case is None
    assert "(weight_scale, activation_scale: ungrouped" in call.problem
    assert "(weight_scale, quant_scale: ungrouped" in call.problem
    assert any("--omit DequantSwigluQuant.INPUT" in note for note in workload.notes)


def test_omit_changes_only_ambiguous_profile_rows(rules, write_file):
    unambiguous_row = build_swiglu_row("64,128;1,128;64;1,64;1", "INT32;FLOAT;FLOAT;FLOAT;INT64")
    file = write_file(format_csv([PROFILE_HEADER, AMBIGUOUS_ROW, unambiguous_row]))
    calls = Workload(rules, file, platform="910b1", omit=["dequant_swiglu_quant.quant_scale"]).calls()
    assert [list(call.case["inputs"])[2:] for call in calls] == [
        ["activation_scale"],
        ["activation_scale", "quant_scale", "group_index"],
    ]


def test_row_without_accepted_assignment_is_rejected_with_note(rules, write_file):
    file = write_file(format_csv([PROFILE_HEADER, build_swiglu_row("64,128;128;7", "INT32;FLOAT;FLOAT")]))
    workload = Workload(rules, file, platform="910b1")
    (call,) = workload.calls()
    assert rules.evaluate(call.case, "910b1").status == "rejected"
    assert any("every assignment is rejected" in note for note in workload.notes)


def test_row_with_impossible_dtypes_is_invalid(rules, write_file):
    file = write_file(format_csv([PROFILE_HEADER, build_swiglu_row("64,128;128", "INT32;BOOL")]))
    (call,) = Workload(rules, file, platform="910b1").calls()
    assert call.problem == "no assignment of the dtypes int32, bool to the inputs of DequantSwigluQuant is valid"


def build_profile_row(signature, op, inputs, outputs, *, placeholders):
    row = ["1", op, op, "1", "0"]
    for declared, tensors, keep_absent in (
        (signature.inputs, inputs, placeholders),
        (signature.outputs, outputs, True),
    ):
        absent = {"shape": [], "dtype": "undefined"}
        listed = [tensors.get(tensor.key) or absent for tensor in declared if keep_absent or tensors.get(tensor.key)]
        row.append(";".join(",".join(map(str, tensor["shape"])) for tensor in listed))
        row.append(";".join(f"DT_{tensor['dtype'].upper()}" for tensor in listed))
        row.append(";".join(tensor.get("format", "ND") for tensor in listed))
    return [*row, "0"]


def has_ignored_input(rules, case, platform):
    probes = (case["inputs"] | {name: {"dtype": "bool", "shape": [9, 9, 9]}} for name in case["inputs"])
    return any(rules.evaluate(case | {"inputs": inputs}, platform).status == "ok" for inputs in probes)


@pytest.mark.shared
@pytest.mark.parametrize("platform", ["Ascend910B1", "Ascend950PR_9589"])
@pytest.mark.parametrize("pack_name", ["dequant_swiglu_quant", "dynamic_quant", "mla_prolog"])
def test_reference_calls_without_placeholders_get_no_wrong_plan(rules, shared, write_file, pack_name, platform):
    source = ImportRuleSet(rules)[pack_name]
    rows = {True: [PROFILE_HEADER], False: [PROFILE_HEADER]}
    for path in sorted((shared / "reference").rglob(f"*{pack_name}*.jsonl*")):
        for case in read_cases(path):
            case = case | {"platform": platform}
            if rules.evaluate(case).status == "ok" and not has_ignored_input(rules, case, platform):
                outputs = source.infer_outputs(case, rules.platforms[platform])
                signature = source.interface.ops[case["op"]]
                for placeholders, profile in rows.items():
                    profile.append(
                        build_profile_row(signature, case["op"], case["inputs"], outputs, placeholders=placeholders)
                    )
    expected_results, results = (
        list(tilerules.run(rules, write_file(format_csv(profile)), platform=platform)) for profile in rows.values()
    )
    counts = Counter()
    for expected, result, row in zip(expected_results, results, rows[True][1:], strict=True):
        if expected.status == "ok":
            is_ambiguous = "ambiguous" in (result.message or "")
            assert is_ambiguous or result.get_comparison_key() == expected.get_comparison_key(), (row, result.message)
            counts[is_ambiguous] += 1
    assert counts[False] > max(100, counts[True])


@pytest.mark.parametrize(
    ("platform", "expected_plans"),
    [
        ("910b1", [("a2_special_last_dim", 100, 16), ("a2_double_buffer", 3, 48)]),
        ("950pr_9589", [("per_token_full_load", key, 64) for key in (65, 1, 1)]),
    ],
)
def test_dynamic_quant_api_list_gives_launched_plans(rules, platform, expected_plans):
    assert get_plans(rules, REGRESSIONS / "api_list_dynamic_quant.csv", platform) == expected_plans


X, SCALE = (8, 64), (8,)


@pytest.mark.parametrize(
    ("api", "platform", "shapes", "y_dtype", "attrs", "expected_op", "expected_attrs"),
    [
        ("", "910b1", (X, None, (8, 8), SCALE), "int32", {}, "DynamicQuant", {"dst_type": 29}),
        ("", "950pr_9589", (X, None, X, SCALE), "int8", {}, "DynamicQuantV2", {"dst_type": 2, "is_symmetrical": True}),
        ("V2", "910b1", (X, None, None, X, SCALE, None), "int4", {"dstType": 2}, "DynamicQuant", {"dst_type": 29}),
        (
            "V4",
            "950pr_9589",
            (X, None, None, X, (1,), None),
            "hifloat8",
            {"isSymmetrical": True, "quantMode": "pertensor", "dstTypeMax": 15.0},
            "DynamicQuantV2",
            {"dst_type": 34, "is_symmetrical": True, "quant_mode": "pertensor", "dst_type_max": 15.0},
        ),
    ],
)
def test_dynamic_quant_api_selects_op_and_attributes(
    rules, write_file, api, platform, shapes, y_dtype, attrs, expected_op, expected_attrs
):
    y_index = 3 if api else 2
    dtypes = (*["float16"] * y_index, y_dtype, "float32", "float32")
    row = [f"aclnnDynamicQuant{api}", shapes, dtypes, attrs, (y_index, y_index + 1)]
    (call,) = Workload(rules, write_file(format_csv([API_HEADER, row])), platform=platform).calls()
    assert (call.case["op"], call.case["attrs"]) == (expected_op, expected_attrs)
    assert rules.evaluate(call.case, platform).status == "ok"


def test_dynamic_quant_v2_api_without_outputs_is_ambiguous(rules, write_file):
    file = write_file(json.dumps([{"aclnn_name": "DynamicQuantV2", "inputs": [build_atk_tensor("x", "fp16", X)]}]))
    (call,) = Workload(rules, file, platform="910b1").calls()
    assert "depends on whether the call passes offset" in call.problem


def test_attribute_derived_from_unlisted_outputs_gets_note(rules, write_file):
    file = write_file(json.dumps([{"aclnn_name": "DynamicQuant", "inputs": [build_atk_tensor("x", "fp16", X)]}]))
    workload = Workload(rules, file, platform="910b1")
    list(workload.calls())
    assert [note.endswith("is assumed to have dst_type=2") for note in workload.notes] == [True]


@pytest.mark.parametrize("has_query_norm", [False, True])
def test_mla_prolog_v3_api_derives_query_norm_flag(rules, write_file, has_query_norm):
    case = rules.case("MlaPrologV3", "910b1", query_norm=has_query_norm)
    signature = rules.get_pack("mla_prolog").interface.ops["MlaPrologV3"]
    outputs = ImportRuleSet(rules)["mla_prolog"].infer_outputs(case, rules.platforms["910b1"])
    tensors = [case["inputs"].get(tensor.key) for tensor in signature.inputs]
    tensors += [outputs["query"], outputs["query_rope"], None, outputs["query_norm"] if has_query_norm else None, None]
    output_indexes = [9, 10, *(index for index in range(21, 26) if tensors[index])]
    attrs = {name: value for name, value in case["attrs"].items() if name != "query_norm_flag"}
    shapes, dtypes = ([tensor and tensor[fact] for tensor in tensors] for fact in ("shape", "dtype"))
    file = write_file(format_csv([API_HEADER, ["aclnnMlaPrologV3WeightNz", shapes, dtypes, attrs, output_indexes]]))
    (result,) = tilerules.run(rules, file, platform="910b1")
    assert (result.status, result.get_comparison_key()) == ("ok", rules.evaluate(case).get_comparison_key())


@pytest.mark.parametrize(
    ("api", "inputs", "platform", "reason"),
    [
        ("DynamicQuantV3", [], "910b1", "exists only on arch 3510"),
        ("MlaPrologV2WeightNz", [], "950pr_9589", "exists only on arch 2201"),
        ("DynamicQuant", [build_atk_tensor("x", "fp16", [0, 64])], "950pr_9589", "launches no AI Core kernel"),
        (
            "Repeat",
            [build_atk_tensor("self", "fp16", [4]), [build_atk_attr("repeats", 0)]],
            "910b1",
            "launches no AI Core kernel",
        ),
        (
            "Repeat",
            [build_atk_tensor("self", "float64", [4]), [build_atk_attr("repeats", 2)]],
            "910b1",
            "launches no AI Core",
        ),
    ],
)
def test_api_call_without_kernel_is_skipped(rules, write_file, api, inputs, platform, reason):
    with pytest.raises(TileRulesError, match=f"skipped 1 call: the API {api} {reason}"):
        get_plans(rules, write_file(json.dumps([{"aclnn_name": api, "inputs": inputs}])), platform)


def test_invalid_launches_are_all_reported(rules, write_file, tmp_path):
    shutil.copytree(rules.source.root / "tile", tmp_path / "rules/tile")
    lines = ["launches:", "- {apis: [Tyle]}", "- {apis: [Tile], op: Other}", "- {apis: [Tile]}"]
    (tmp_path / "rules/tile/sources.yaml").write_text("\n".join(lines))
    with pytest.raises(RuleError) as error:
        get_plans(tilerules.load("rules"), write_file(format_csv(TTK)), "910b1")
    assert [diagnostic.span.line for diagnostic in error.value.diagnostics] == [2, 3, 4]


ATK_LIST = REGRESSIONS / "atk_unused_group_index.json"
OMIT_ARGUMENTS = [str(ATK_LIST), "--platform", "910b1", "--omit", "DequantSwigluQuant.groupIndexOptional"]


def test_omit_drops_input_of_atk_list(rules):
    assert get_plans(rules, ATK_LIST, "910b1") == [(None, None, None)]
    assert get_plans(rules, ATK_LIST, "910b1", omit=["dequant_swiglu_quant.group_index"]) == [("ungrouped", 10007, 12)]
    assert [
        result["tiling_key"] for result in parse_output_lines(invoke_cli("run", *OMIT_ARGUMENTS, "--format", "jsonl"))
    ] == [10007]


@pytest.mark.parametrize("command", ["whatif", "diff"])
def test_comparisons_pass_omit_to_workload(rules, monkeypatch, command):
    omit_arguments = []

    def record_omit(_self, _rules, _platform, omit):
        omit_arguments.append(list(omit))
        raise TileRulesError("stop before the comparison")

    monkeypatch.setattr(ImportRuleSet, "__init__", record_omit)
    sides = [str(rules.source.root)] * 2 if command == "diff" else ["--set", "tile.buffer_parts=4"]
    invoke_cli(command, *sides, *OMIT_ARGUMENTS)
    assert omit_arguments[0] == OMIT_ARGUMENTS[-1:]


@pytest.mark.parametrize(
    ("name", "message"), [("group_index", "takes OP.INPUT"), ("dequant_swiglu_quant.x", "unknown optional input")]
)
def test_invalid_omit_is_error(rules, name, message):
    with pytest.raises(TileRulesError, match=message):
        Workload(rules, ATK_LIST, omit=[name])


def test_unused_omit_gets_note(rules):
    workload = Workload(rules, ATK_LIST, platform="910b1", omit=["dynamic_quant.group_index"])
    list(workload.calls())
    assert [note.partition(":")[0] for note in workload.notes] == ["--omit dynamic_quant.group_index had no effect"]


@pytest.mark.parametrize(
    ("name", "platform", "reason"),
    [
        ("tile_profile_950.csv", "950pr_9589", "the pack `tile` models arch 2201, and Ascend950PR_9589 is arch 3510"),
        ("tile_profile_ai_cpu.csv", "910b1", "Tile ran on the AI CPU"),
    ],
)
def test_file_with_only_skipped_calls_reports_reason(name, platform, reason):
    outcome = invoke_cli("run", REGRESSIONS / name, "--platform", platform)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert f"skipped 1 call: {reason}" in outcome.stderr


QUANT_ATK_CASE = {"aclnn_name": "DynamicQuant", "inputs": [build_atk_tensor("x", "fp16", X)]}


@pytest.mark.parametrize(
    ("content", "skipped_count"),
    [(format_csv(PROFILE), 2), (format_csv(TTK), 1), (json.dumps([*ATK, QUANT_ATK_CASE]), 1), (None, 9)],
    ids=["profile", "ttk", "atk", "bundled"],
)
def test_workloads_skip_unsupported_arch(rules, write_file, content, skipped_count):
    file = write_file(content) if content else "deepseek-v3"
    workload = Workload(rules, file, platform="950pr_9589")
    ops = {call.case["op"] for call in workload.calls()}
    assert ops and "Tile" not in ops
    prefixes = (f"{file}: skipped {skipped_count} call:", f"{file}: skipped {skipped_count} calls:")
    assert sum(note.startswith(prefixes) for note in workload.notes) == 1


def test_skipped_rows_count_in_total_time(rules, write_file):
    workload = Workload(rules, write_file(format_csv(PROFILE)), platform="950pr_9589")
    list(workload.calls())
    assert workload.notes.other_time_us == {"calls": 65.75 + 2 * 5.5}


def test_explicit_calls_on_unsupported_arch_are_rejected(rules, write_file):
    for content in (json.dumps(rules.case("tile") | {"platform": None}), "op,dtype\ntile,fp16\n"):
        (result,) = tilerules.run(rules, write_file(content), platform="950pr_9589")
        assert (result.status, result.check) == ("rejected", "unsupported_arch")
