"""Reading of case files, profiles, test lists, knob files and workload definitions."""

import gzip
import json
import re

import polars as pl
import pytest
import yaml

import tilerules
from tests.support.cli import invoke_cli
from tests.support.marks import mark_slow_except
from tests.support.workload_files import (
    ATK,
    KNOBS,
    OTHER_ROW,
    PROFILE,
    PROFILE_HEADER,
    SWIGLU_ROW,
    TTK,
    build_atk_attr,
    build_atk_tensor,
    build_kernel_row,
    build_tile_row,
    format_csv,
    format_json_lines,
    parse_output_lines,
)
from tilerules import RuleError, TileRulesError
from tilerules.workloads.import_rules import ImportRuleSet
from tilerules.workloads.run import find_entry
from tilerules.workloads.workload import Workload

CASE_FILES = {
    "lines.jsonl": format_json_lines,
    "lines": format_json_lines,
    "lines.json": format_json_lines,
    "windows.jsonl": lambda cases: "\ufeff" + format_json_lines(cases, "\r\n\r\n"),
    "carriage-returns.jsonl": lambda cases: format_json_lines(cases, "\r"),
    "commas.jsonl": lambda cases: format_json_lines(cases, ",\n"),
    "lines.jsonl.gz": lambda cases: gzip.compress(format_json_lines(cases).encode()),
    "list.json": json.dumps,
    "indented": lambda cases: json.dumps(cases, indent=2),
    "values.json": lambda cases: "\n".join(json.dumps(case, indent=1) for case in cases),
    "list.yaml": yaml.safe_dump,
    "documents": yaml.safe_dump_all,
    "flow": lambda cases: yaml.safe_dump(cases, default_flow_style=True),
}


@pytest.mark.parametrize("name", CASE_FILES)
def test_case_file_each_layout_matches_evaluate(rules, run_content, cases, name):
    assert run_content(CASE_FILES[name](cases), name) == [rules.evaluate(case) for case in cases]


def test_jsonl_malformed_line_invalidates_only_its_case(run_content, cases):
    too_large = json.dumps({"doc": "x" * 2**21})
    actual = run_content(f'{{"op": "Tile",\n{json.dumps(cases[0])}\n\n[1]\n{too_large}\n{json.dumps(cases[1])}')
    assert [(result.id, result.status) for result in actual] == [
        ("calls:1", "invalid"),
        ("c1", "ok"),
        ("calls:4", "invalid"),
        ("calls:5", "invalid"),
        ("c4", "ok"),
    ]
    assert actual[0].message.startswith("calls, line 1: invalid JSON")
    assert "over the limit of 1 MB" in actual[3].message


def test_json_list_longer_than_buffer_is_read(run_content, cases):
    padded = [{**cases[0], "id": index, "doc": "x" * 700_000} for index in range(9)]
    assert [(result.id, result.status) for result in run_content(json.dumps(padded))] == [
        (number, "ok") for number in range(9)
    ]


def test_yaml_case_with_repeated_key_is_invalid(run_content, cases):
    first, second = run_content("op: Tile\nop: Tile\n---\n" + yaml.safe_dump(cases[0]))
    assert (first.message, second.status) == (
        "calls, line 2: the key `op` is repeated; it first occurs at calls:1:1",
        "ok",
    )


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "calls has no calls"),
        ('[{"op": "Tile"},\n{"op": "Tile"}', {}, "is the file truncated"),
        ('[{"op": "Tile"},\n{"op": Tile}]', {}, "line 2: invalid JSON"),
        ('// calls\n[{"op": "Tile"}]', {}, "text above its JSON"),
        ("op: Tile\n\tid: 1", {}, "invalid YAML"),
        (format_csv(KNOBS).encode("utf-16")[:-1], {}, "not valid UTF-8, GBK or UTF-16"),
        ("op,note\ntile,caf\xe9\n".encode("latin-1"), {}, "not valid UTF-8, GBK or UTF-16"),
        (gzip.compress(b"op: Tile" * 99)[:-9], {}, "cannot read calls"),
        (b"PK\x03\x04", {}, "cannot read calls as an Excel workbook"),
        (b"PAR1 and no more", {}, "cannot read calls"),
        (format_csv([PROFILE_HEADER, OTHER_ROW]), {"platform": None}, "no call of the operators that the rules know"),
        (format_csv(row[:5] for row in PROFILE), {}, "a profile with no shapes"),
        (format_csv([PROFILE_HEADER, build_tile_row("1,234")]), {}, "line 2: the duration `1,234`"),
        (format_csv([PROFILE_HEADER, build_tile_row("1.234.567")]), {}, "line 2: the duration `1.234.567`"),
        (format_csv(PROFILE[:2]) + '7,"k,Add\n' + format_csv(PROFILE[2:]), {}, "line 3: a quote is not closed"),
        ('op,note\ntile,"big\ntile,x\ntile,"small"\n', {}, "line 2: a quote is not closed"),
        ("op,tokens,hidden\ndynamic_quant,4,128\nop,hidden,tokens\n", {}, "line 3: a second header"),
        ("tokens,hidden\n4,128\nHidden,Tokens\n", {"op": "dynamic_quant"}, "line 3: a second header"),
        ('// calls\n[\n{"op": "Tile"}\n]', {}, "text above its JSON"),
        ("```yaml\nop: Tile\n```", {}, "remove the Markdown fence"),
        ("id:\xa0a\nop: Tile", {}, "line 1 has a no-break space"),
        (format_csv([*PROFILE, ["Task ID", "Type"]]), {}, "a second header"),
        (format_csv(row[:2] for row in TTK), {}, "a test list with no shapes"),
        *((format_csv(rows), {"platform": None}, "specify `--platform`") for rows in (PROFILE, TTK, KNOBS)),
        ("tokens,hidden\n1,2\n", {}, "add an `op` column, or specify `--op`"),
        ("op,tokns\ndynamic_quant,2\n", {}, "did you mean `tokens`"),
        ("op,tokens,Tokens\ndynamic_quant,2,3\n", {}, "two columns `tokens`"),
        ("op,,tokens\ndynamic_quant,2,3\n", {}, "column 2 has values, but no name"),
        ('op,shape\ntile,"4,3\ntile,5\n', {}, "a quote is not closed"),
        (format_csv(PROFILE), {"assume": {"tile.axis": 1}}, "unknown attribute"),
        (format_csv(PROFILE), {"assume": {"DynamicQuant.is_symmetrical": 1}}, "DynamicQuant has no attribute"),
        (format_csv(PROFILE), {"assume": {"dynamic_quant.quant_mode": "pertokn"}}, "did you mean `pertoken`"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_run_unreadable_file_reports_cause(run_content, content, options, message):
    with pytest.raises(TileRulesError, match=re.escape(message)):
        run_content(content, **options)


FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("!"), ord("~") + 1)}
CSV_VARIANTS = {
    "bom-crlf": lambda rows: "\ufeff" + format_csv(rows, lineterminator="\r\n"),
    "carriage-returns": lambda rows: format_csv(rows, lineterminator="\r"),
    "semicolons": lambda rows: format_csv(
        [[re.sub(r"^(\d+)\.", r"\1,", cell) for cell in row] for row in rows], delimiter=";"
    ),
    "tabs": lambda rows: format_csv(rows, delimiter="\t"),
    "upper-case": lambda rows: format_csv([[title.upper() for title in rows[0]], *rows[1:]]),
    "padded": lambda rows: format_csv([f" {cell} " for cell in row] for row in rows),
    "spaced": lambda rows: "".join(
        ", ".join(format_csv([[cell]], quoting=1).strip() for cell in row) + "\n" for row in rows
    ),
    "empty-rows": lambda rows: format_csv(line for row in rows for line in (row, [], [""] * len(row))),
    "title": lambda rows: format_csv([["Calls, by hand"], [], *rows]),
    "empty-columns": lambda rows: format_csv(["", *row, ""] for row in rows),
    "reordered": lambda rows: format_csv(row[::-1] for row in rows),
    "repeated-header": lambda rows: format_csv([*rows[:2], rows[0], *rows[2:]]),
    "title-like-a-header": lambda rows: format_csv([["Operator", "all"], [], *rows]),
    "concatenated-files": lambda rows: (
        format_csv(rows[:2]) + "\ufeff" + format_csv([map(str.upper, rows[0]), *rows[2:]])
    ),
    "full-width-header": lambda rows: format_csv([[title.translate(FULL_WIDTH) for title in rows[0]], *rows[1:]]),
    "gzipped": lambda rows: gzip.compress(format_csv(rows).encode()),
}


@pytest.mark.parametrize("rows", mark_slow_except([PROFILE, TTK, KNOBS], KNOBS), ids=["profile", "ttk", "knobs"])
@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_each_variant_yields_same_calls(rules, write_file, rows, variant):
    def read_calls(content):
        entries = Workload(rules, write_file(content), platform="910b1").calls()
        return [(call.id, call.case, call.problem, call.count, call.time_us, call.block_dim) for call in entries]

    expected = read_calls(format_csv(rows))
    assert len(expected) >= 2 and all(case for _, case, *_ in expected)
    assert read_calls(CSV_VARIANTS[variant](rows)) == expected


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([PROFILE_HEADER, build_tile_row()[:7]], "has 7 cells, but the header has 12; is it truncated"),
        ([PROFILE_HEADER, ["1", *build_tile_row()]], "put quotes around a cell"),
        ([PROFILE_HEADER, [*build_tile_row()[:5], *["N/A"] * 7]], "no input shapes"),
        (
            [PROFILE_HEADER, build_kernel_row("Tile", "1", "1", ("4.3;2", "FLOAT;INT64"), ("4,3", "FLOAT"))],
            "`4.3` is not a shape",
        ),
        (
            [PROFILE_HEADER, build_kernel_row("Tile", "1", "1", ("4;1", "FLOAT"), ("4", "FLOAT"))],
            "2 input shapes, 1 dtypes",
        ),
        (
            [PROFILE_HEADER, build_kernel_row("Tile", "1", "1", ("4;1;1", "INT8;INT64;INT8"), ("4", "INT8"))],
            "Tile has 2",
        ),
        ([TTK[0], [*TTK[1][:2], "((4, 3", *TTK[1][3:]]], "`input_shapes` is not a Python literal"),
        ([TTK[0], [*TTK[1][:2], "(4, 3)", *TTK[1][3:]]], "a shape for each tensor"),
        ([TTK[0], [*TTK[3][:5], "{'dst_typ': 2}", ""]], "did you mean `dst_type`"),
        ([TTK[0], [*TTK[1][:6], "maybe"]], "`is_enabled` must be true or false"),
        ([["op", "tokens"], ["dynamic_quant", "4,096"]], "not `4,096`"),
        ([["op", "tokens"], ["dynamic_quant", "4.000"]], "not `4.000`"),
        ([["op", "tokens"], ["dynamic_quant", "-1"]], "allowed: 0 to"),
        ([["op", "shape"], ["tile", "1,024"]], "not `024`"),
        ([["op", "shape"], ["tile", "4", "3"]], "put quotes around a cell"),
        ([["op", "shape", *[""] * 16_000], ["tile", "4", "3"]], "put quotes around a cell"),
        ([["op", "shape"], ["tile", "4", "", "3"]], "put quotes around a cell"),
        ([["op", "tokens", "hidden"], ["dynamic_quant", "4", "096"]], "not `096`"),
        ([["op", "tokens"], ["dynamic_quant", "2\N{SUPERSCRIPT THREE}"]], "must be an integer"),
        ([PROFILE_HEADER, build_tile_row(block_dim="#REF!")], "the block dim `#REF!`"),
        ([TTK[0], [*TTK[1][:5], f"{{'multiples': 0x{'f' * 5000}}}", ""]], "limit of 2048 bits"),
        ([TTK[0], [*TTK[1][:5], "{'multiples': [1j]}", ""]], "found a Python `complex`"),
        ([["op", "tokens"], ["tile", "4"]], "tile has no knob `tokens`"),
        ([["op", "tokens"], ["tyle", "4"]], "unknown operator `tyle`"),
        ([["op", "platform"], ["tile", "910z"]], "unknown platform"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_csv_malformed_row_is_invalid(run_content, rows, message):
    (result,) = run_content(format_csv(rows))
    assert (result.id, result.status) == ("calls:1", "invalid")
    assert result.message.startswith("calls, line 2: ") and message in result.message


@pytest.mark.parametrize(
    ("time", "delimiter"), [("4,975.25", ","), ("4.975,25", ";"), ("4\xa0975,25", ";"), ("4'975.25", "\t")]
)
def test_profile_duration_with_group_separator_is_parsed(rules, write_file, time, delimiter):
    (call,) = Workload(
        rules, write_file(format_csv([PROFILE_HEADER, build_tile_row(time)], delimiter=delimiter)), platform="910b1"
    ).calls()
    assert call.time_us == 4975.25


def test_profile_total_and_unit_rows_add_no_time(rules, write_file):
    units, total = (["", "", "", time, *[""] * 8] for time in ("us", "97"))
    workload = Workload(rules, write_file(format_csv([PROFILE_HEADER, units, *PROFILE[1:], total])), platform="910b1")
    assert [call.time_us for call in workload.calls()] == [20.25, 11.0]
    assert workload.notes.other_time_us == {"calls": 65.75}


def test_knob_file_shape_notations_are_parsed(rules, write_file):
    full_width_shape = "4,3".translate(FULL_WIDTH)
    text = f'id,shape,note\nid,4X3,a 5" disk\nb,4\xd73,"two\nlines"\nc,{full_width_shape},\n'
    calls = Workload(rules, write_file(text), platform="910b1", op="tile").calls()
    assert [(call.id, call.line, call.knobs) for call in calls] == [
        (name, line, {"shape": [4, 3]}) for name, line in (("id", 2), ("b", 3), ("c", 5))
    ]


def test_knob_file_row_starting_with_knob_name_is_data(run_content):
    assert [result.id for result in run_content("id,tokens\nbatch,4\nb,5\n", op="dynamic_quant")] == ["batch", "b"]


def test_profile_repeated_calls_are_merged_and_ranked(rules, write_file):
    workload = Workload(rules, write_file(format_csv(PROFILE)), platform="910b1")
    quant, tile = workload.calls()
    assert (quant.id, quant.count, quant.time_us, quant.block_dim) == ("calls:3", 1, 20.25, 48)
    assert (tile.id, tile.count, tile.time_us, tile.block_dim) == ("calls:1", 2, 11.0, 8)
    assert tile.case["inputs"]["multiples"] == {"dtype": "int64", "shape": [3], "value": [2, 8, 30]}
    assert list(workload.notes) == ["calls: skipped 1 call of another operator (RmsNormDynamicQuant 1)"]


def test_run_profile_yields_one_result_per_row(run_content):
    actual = [(result.id, result.template, result.recorded_block_dim) for result in run_content(format_csv(PROFILE))]
    assert actual == [("calls:1", "vecgather", 8), ("calls:3", "a2_multi_row", 48), ("calls:4", "vecgather", 8)]


def test_profile_assumptions_are_reported_once_and_overridable(rules, write_file):
    file = write_file(format_csv([PROFILE_HEADER, SWIGLU_ROW, [*SWIGLU_ROW[:4], "7", *SWIGLU_ROW[5:]]]))
    workload = Workload(rules, file, platform="910b1", assume={"dequant_swiglu_quant.activate_left": "yes"})
    call, _ = workload.calls()
    (note,) = workload.notes
    assert "quant_mode=dynamic" in note and "activate_left" not in note
    assert "quant_mode" in call.assumed and "activate_left" not in call.assumed
    assert rules.evaluate(call.case, workload.platform).tiling_data["activateLeft"] == 1


@pytest.mark.parametrize(
    ("op", "knobs"),
    [
        ("tile", {"shape": [5], "multiples": [3, 1, 2]}),
        ("tile", {"shape": [2, 3, 5], "multiples": [4]}),
        ("dynamic_quant", {"quant_mode": "perchannel", "symmetric": False, "out_dtype": "int4"}),
        ("dynamic_quant", {"quant_mode": "pertensor", "symmetric": False, "out_dtype": "float8_e5m2"}),
        ("dequant_swiglu_quant", {"groups": 0, "batch": 4, "activate_dim": -2, "out_dtype": "hifloat8"}),
        ("dequant_swiglu_quant", {"quant_mode": "static"}),
        ("mla_prolog", {"weight_quant": "mxfp8", "kv_quant": "per_tensor", "cache_mode": "TND"}),
        ("mla_prolog", {"weight_quant": "partial", "kv_quant": "per_channel", "cache_mode": "PA_BLK_BSND"}),
        ("mla_prolog", {"weight_quant": "int8", "kv_quant": "per_tile", "query_norm": True}),
        ("mla_prolog", {"weight_quant": "int8", "op": "MlaPrologV2"}),
    ],
)
def test_profile_recorded_call_round_trips(rules, run_content, op, knobs):
    platform = "910b1" if op == "tile" else "950pr_9589"
    case = rules.case(op, platform, **knobs)
    signature = rules.get_pack(op).interface.ops[case["op"]]
    outputs = ImportRuleSet(rules)[op].infer_outputs(case, rules.platforms[platform])
    row = ["1", "kernel", case["op"], "1.0", "1"]
    for declared, tensors in ((signature.inputs, case["inputs"]), (signature.outputs, outputs)):
        listed = [tensors.get(declaration.key, {"shape": [], "dtype": "undefined"}) for declaration in declared]
        row.append(";".join(",".join(map(str, tensor["shape"])) for tensor in listed))
        row.append(";".join(f"DT_{tensor['dtype'].upper()}" for tensor in listed))
        row.append(";".join(tensor.get("format", "ND") for tensor in listed))
    (result,) = run_content(format_csv([PROFILE_HEADER, [*row, "0"]]), platform=platform)
    assert result.status == "ok"
    assert result.get_comparison_key() == rules.evaluate(case).get_comparison_key()


def test_ttk_kernel_list_yields_enabled_calls(rules, write_file):
    workload = Workload(rules, write_file(format_csv(TTK)), platform="910b1")
    tile, quant = workload.calls()
    assert (tile.id, tile.name, quant.id) == ("calls:1", "a", "calls:3")
    assert tile.case["inputs"]["multiples"] == {"dtype": "int64", "shape": [3], "value": [2, 8, 30]}
    assert quant.case["inputs"] == {"x": {"dtype": "bfloat16", "shape": [64, 128]}}
    assert quant.case["attrs"] == {"dst_type": 29}
    assert ["add 1" in note or "1 of its cases" in note for note in workload.notes] == [True, True]


@pytest.mark.parametrize(
    "content",
    [
        format_csv(
            [
                [
                    "testcase_name",
                    "api_name",
                    "tensor_view_shapes",
                    "tensor_dtypes",
                    "attributes",
                    "output_tensor_indexes",
                ],
                ["a", "aclnnRepeat", "((4,3,5),(8,24,150))", "('float16',)", "{'repeats':[2,8,30]}", "(1,)"],
            ]
        ),
        format_csv(
            [
                ["testcase_name", "op_name", "dyn_inputs", "stc_inputs", "stc_input_dtypes", "other_runtime_params"],
                ["a", "tile", "((-1,-1,-1),(3,))", "((4,3,5),)", "('float16',)", "{'multiples':[2,8,30]}"],
            ]
        ),
        json.dumps(ATK),
        json.dumps(ATK[1]),
    ],
    ids=["api-level", "old-style", "atk", "atk-single-entry"],
)
def test_ttk_and_atk_variants_yield_same_plan(rules, run_content, content):
    expected = rules.evaluate(rules.case("tile", shape=[4, 3, 5], multiples=[2, 8, 30]))
    assert [result.get_comparison_key() for result in run_content(content)] == [expected.get_comparison_key()]


@pytest.mark.parametrize(("mode", "offset"), [("static", {"quant_offset"}), ("dynamic", set())])
def test_atk_inputs_not_passed_by_runner_are_omitted(rules, write_file, mode, offset):
    inputs = [
        build_atk_tensor("x", "bf16", [8, 128]),
        build_atk_tensor("biasOptional", "bool", [], required=False),
        build_atk_tensor("quantOffsetOptional", "fp32", [2, 64], required=False),
        build_atk_attr("group_index", "[3, 5]"),
        build_atk_attr("quantMode", mode),
    ]
    file = write_file(json.dumps([{"aclnn_name": "DequantSwigluQuantV2", "inputs": inputs}]))
    (call,) = Workload(rules, file, platform="910b1").calls()
    assert set(call.case["inputs"]) == {"x", "group_index", *offset}
    assert call.case["inputs"]["group_index"] == {"dtype": "int64", "shape": [2], "value": [3, 5]}


def test_knob_file_csv_and_parquet_match_evaluate(rules, run_content, tmp_path):
    expected = [
        rules.evaluate(rules.case("tile", "910b4", shape=[4, 3], multiples=[2, 8], aiv_cores=3)).get_comparison_key(),
        rules.evaluate(rules.case("tile", "910b1", shape=[900, 64])).get_comparison_key(),
    ]
    text = "Shape;Multiples;AIV cores;SoC;Note\n4x3;[2, 8];3.0;910B4;any\n(900, 64);;;;\n"
    assert [result.get_comparison_key() for result in run_content(text, op="tile")] == expected
    columns = {
        "shape": [[4, 3], [900, 64]],
        "multiples": ["2,8", None],
        "aiv_cores": [3.0, None],
        "platform": ["910b4", None],
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "knobs")
    assert [
        result.get_comparison_key() for result in tilerules.run(rules, tmp_path / "knobs", platform="910b1", op="tile")
    ] == expected


def test_knob_file_multiple_batches_preserve_row_and_line_numbers(run_content, monkeypatch):
    monkeypatch.setattr("tilerules.workloads.csv_batches._BATCH_CHARACTERS", 30)
    actual = run_content("op,tokens\n" + "dynamic_quant,8\n\n" * 5 + "dynamic_quant,x\n")
    assert [result.id for result in actual] == [f"calls:{number}" for number in range(1, 7)]
    assert actual[-1].message.startswith("calls, line 12: ")
    actual = run_content("op,tokens\n" + "dynamic_quant,8\n" * 5 + 'dynamic_quant, "8"\n' * 5 + "dynamic_quant,x\n")
    assert [(result.id, result.status) for result in actual[:-1]] == [
        (f"calls:{number}", "ok") for number in range(1, 11)
    ]
    assert actual[-1].message.startswith("calls, line 12: ")


def test_definition_call_iterates_only_over_read_axes(rules, write_file):
    definition = "model: {width: 64}\nover: {rows: [1, 2], tp: [4, 8]}\n"
    definition += "calls:\n- {id: t, op: tile, knobs: {shape: [3, width // tp]}}"
    calls = Workload(rules, write_file(definition), platform="910b1").calls()
    shapes = {call.id: call.case["inputs"]["x"]["shape"] for call in calls}
    assert shapes == {"calls/t/tp=4": [3, 16], "calls/t/tp=8": [3, 8]}
    with pytest.raises(RuleError, match=r"calls:4:.*unknown knob `shap`"):
        list(Workload(rules, write_file(definition.replace("shape", "shap")), platform="910b1").calls())


def test_run_unpaired_surrogates_produce_valid_output(write_file, cases):
    file = write_file(json.dumps([{**cases[0], "id": "\ud800"}, {**cases[0], "id": "\U0001f600"}]), "gbk\udcb2.json")
    actual = [
        (result["id"], result["status"]) for result in parse_output_lines(invoke_cli("run", file, "--format", "jsonl"))
    ]
    assert actual == [("gbk\ufffd.json:1", "invalid"), ("\U0001f600", "ok")]


def test_find_entry_with_id_returns_call(rules, write_file, cases):
    assert find_entry(write_file(format_json_lines(cases)) + ":c4").case == cases[1]
    assert find_entry(write_file(format_csv(PROFILE)) + ":3", rules, "910b1").case["op"] == "DynamicQuant"
    expected = "glm-5/mla/tokens=4/tp=8"
    assert find_entry(expected, rules, "910b1").case["inputs"]["weight_uk"]["shape"] == [8, 192, 512]
    with pytest.raises(TileRulesError, match="has several cases"):
        find_entry(write_file(format_json_lines(cases)))
