"""Encodings, workbooks, malformed input, infinity in JSON, and outputs that would overwrite an input."""

import datetime
import gzip
import io
import json
import math
import shutil
import signal
import sys
from pathlib import Path

import jsonschema
import pytest
import xlsxwriter

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import ROOT
from tests.support.workload_files import ATK, KNOBS, PROFILE, TTK, format_csv, parse_output_lines
from tilerules import TileRulesError
from tilerules.cli import main
from tilerules.core.json_codec import RepeatedKeyError, decode_json, encode_json
from tilerules.workloads.run import find_entry
from tilerules.workloads.workload import Workload

REGRESSIONS = ROOT / "tests/data/regressions"
CASE = '{"op": "DynamicQuant", "platform": "910b1", "inputs": {"x": {"dtype": "fp16", "shape": [8, 64]}}}'


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_calls(rules):
    def read_calls(content):
        Path("calls").write_bytes(content.encode() if isinstance(content, str) else content)
        return list(Workload(rules, "calls", platform="910b1").calls(merge=False))

    return read_calls


def build_workbook(edit=lambda workbook: None, **sheets):
    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True, "default_date_format": "m-d"}) as workbook:
        for name, rows in sheets.items():
            worksheet = workbook.add_worksheet(name)
            for index, row in enumerate(rows):
                worksheet.write_row(index, 0, row)
        edit(workbook)
    return content.getvalue()


@pytest.mark.parametrize("name", ["knobs_gbk.csv", "knobs_utf16.txt", "knobs.xlsx"])
def test_excel_export_equals_utf8(rules, read_calls, monkeypatch, name):
    expected = [("预填充", rules.case("dynamic_quant", "910b1", tokens=512, hidden=4096))]
    content = (REGRESSIONS / name).read_bytes()
    assert [(call.id, call.case) for call in read_calls(content)] == expected
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(content))))
    assert [(call.id, call.case) for call in Workload(rules, "-", platform="910b1").calls()] == expected


@pytest.mark.parametrize("encoding", ["gbk", "utf-8", "utf-16"])
@pytest.mark.parametrize("padding", ["x", "数"], ids=["late-non-ascii", "longer-than-sample"])
def test_large_file_is_decoded(read_calls, encoding, padding):
    text = "id,op,note\n" + f"a,tile,{padding * 100_001}\n" * 12 + "预填充,tile,\n"
    assert [call.id for call in read_calls(text.encode(encoding))] == ["a"] * 12 + ["预填充"]


@pytest.mark.parametrize("name", ["µ", "é", "\xd7\xd7", "¿¡", "\u01bd\u0328", "量化"])
def test_utf8_that_is_also_valid_gbk_stays_utf8(read_calls, name):
    assert [call.id for call in read_calls(f"id,op\n{name},tile\n")] == [name]


@pytest.mark.parametrize("rows", [PROFILE, TTK, KNOBS], ids=["profile", "ttk", "knobs"])
def test_workbook_with_title_and_floats_equals_csv(read_calls, rows):
    typed_rows = [[float(cell) if cell.replace(".", "").isdigit() else cell for cell in row] for row in rows]
    actual, expected = (
        [(call.id, call.case, call.problem, call.time_us, call.block_dim) for call in read_calls(content)]
        for content in (build_workbook(Calls=[["标题"], [], *typed_rows]), format_csv(rows))
    )
    assert actual == expected


def test_workbook_reads_every_visible_table(rules):
    sheets = {name: [["op", "tokens"], ["dynamic_quant", len(name)]] for name in ("prefill", "decode", "old")}
    content = build_workbook(lambda book: book.get_worksheet_by_name("old").hide(), About=[["Read me"]], **sheets)
    Path("book.xlsx").write_bytes(content)
    workload = Workload(rules, "book.xlsx", platform="910b1")
    calls = {call.id: call.knobs["tokens"] for call in workload.calls()}
    assert calls == {"book.xlsx:prefill:1": 7, "book.xlsx:decode:1": 6}
    assert list(workload.notes) == [
        "book.xlsx: skipped the worksheet `About`, which has no known header",
        "book.xlsx: skipped the worksheet `old`, which is hidden",
    ]
    assert find_entry("book.xlsx:decode:1", rules, "910b1").knobs == {"tokens": 6}


def test_workbook_cells_converted_by_excel_are_invalid(read_calls):
    shapes = [128256, 4096, 4.3, datetime.date(2027, 4, 3), None, 64, "4096"]
    rows = [["id", "op", "shape"], *([1000 + index, "tile", shape] for index, shape in enumerate(shapes))]
    content = build_workbook(lambda book: book.worksheets()[0].write_formula("C6", "=NA()", None, "#N/A"), Calls=rows)
    calls = read_calls(content)
    assert [call.knobs and call.knobs["shape"] for call in calls] == [*[None] * 5, [64], [4096]]
    assert (calls[0].id, calls[0].line) == ("1000", 2)
    assert "the number 128256, which may be the shape 128,256" in calls[0].problem


def test_workbook_merged_cell_applies_to_each_row(read_calls):
    rows = [["op", "hidden", "tokens"], ["dynamic_quant", None, 1], ["dynamic_quant", None, 2]]
    content = build_workbook(lambda book: book.worksheets()[0].merge_range("B2:B3", 2048), Calls=rows)
    assert [call.knobs for call in read_calls(content)] == [{"hidden": 2048, "tokens": count} for count in (1, 2)]


def test_scientific_notation_is_read_only_if_exact(read_calls):
    calls = read_calls("op,tokens\n" + "".join(f"dynamic_quant,{n}\n" for n in ("4.096E+03", "4.10E+03", "4.55E+01")))
    assert [call.knobs for call in calls] == [{"tokens": 4096}, None, None]


def test_workload_definition_with_carriage_returns(read_calls):
    (call,) = read_calls("model: {rows: 3}\rcalls:\r- {id: a, op: dynamic_quant, knobs: {tokens: rows}}\r")
    assert call.knobs == {"tokens": 3}


@pytest.mark.parametrize("layout", ["{}\n{}\n", "[{},\n{}]"], ids=["jsonl", "json"])
def test_repeated_json_key_invalidates_only_its_case(read_calls, layout):
    first, second = read_calls(layout.format((REGRESSIONS / "repeated_key.jsonl").read_text().strip(), CASE))
    assert (first.problem, second.problem) == ("the key `shape` is repeated", "")


def test_repeated_key_in_first_atk_entry(read_calls):
    entry = json.dumps(ATK[1])
    malformed = entry.replace('"dtype"', '"shape": [1], "dtype"')
    first, second = read_calls(f"[{malformed}, {entry}]")
    assert (first.problem, second.case["op"]) == ("the key `shape` is repeated", "Tile")


@pytest.mark.parametrize("text", [rb'{"a": 1, "\u0061": 1}', rb'{"a": 1, "a": "\u003a"}', b'[[{"a": ":", "a": 1}]]'])
def test_decode_json_rejects_repeated_key(text):
    with pytest.raises(RepeatedKeyError, match="`a`"):
        decode_json(text)


@pytest.mark.parametrize("ending", ["", "\n"])
@pytest.mark.parametrize(
    "text",
    [
        (REGRESSIONS / "short_row.csv").read_text(),
        format_csv(PROFILE)[:-5],
        format_csv(TTK[:2]) + format_csv(TTK[3:4])[:-2],
    ],
    ids=["knobs", "profile", "ttk"],
)
def test_truncated_row_is_invalid(read_calls, text, ending):
    *complete, truncated = read_calls(text + ending)
    assert complete and not any(call.problem for call in complete)
    assert truncated.case is None and "is it truncated?" in truncated.problem


def test_profile_row_with_short_padding_is_complete(read_calls):
    header = [*PROFILE[0], "aiv_total_cycles"]
    calls = read_calls(format_csv([header, [*PROFILE[1], "7"], ["8", "hcom", "hcom_broadcast_", "5.0", *["N/A"] * 8]]))
    assert [call.case["op"] for call in calls] == ["Tile"]


def test_short_profile_row_of_other_operator_is_invalid_only_at_end_of_file(read_calls):
    short_row = ["8", "attention", "FlashAttentionScore", "5.0"]
    skipped = read_calls(format_csv([PROFILE[0], short_row, PROFILE[1]]))
    truncated = read_calls(format_csv([PROFILE[0], PROFILE[1], short_row]))
    modelled = read_calls(format_csv([PROFILE[0], PROFILE[1][:4], PROFILE[1]]))
    assert [call.problem for call in skipped] == [""]
    for calls in (truncated, modelled):
        assert sorted("truncated" in call.problem for call in calls) == [False, True]


def test_no_valid_call_exits_with_2_when_sides_build_different_calls():
    shutil.copytree(ROOT / "rules/dynamic_quant", "new/dynamic_quant")
    outcome = invoke_cli("whatif", "-", "--rules", ROOT / "rules", "--to-rules", "new", stdin='{"hidden_size": 8}')
    assert outcome.exit_code == 2 and "has no valid call" in outcome.stderr


def test_row_truncated_in_last_quoted_cell_is_an_error(read_calls):
    with pytest.raises(TileRulesError, match="line 3: a quote is not closed"):
        read_calls('op,shape\ntile,"4,3"\ntile,"4,3')


@pytest.mark.parametrize(
    "command",
    [
        ["run"],
        ["run", "--format", "jsonl"],
        ["run", "--out", "out.csv"],
        ["run", "--out", "out.parquet"],
        ["test"],
        ["whatif", "--set", "dynamic_quant.a2_elem_bytes=14"],
        ["diff", ROOT / "rules", ROOT / "rules"],
    ],
    ids=lambda command: command[0],
)
@pytest.mark.parametrize(
    ("name", "cause"), [("model_config.json", "as a workload definition"), ("bad_op.csv", "not `4,096`")]
)
def test_file_with_no_valid_call_exits_with_2(command, name, cause):
    outcome = invoke_cli(*command, REGRESSIONS / name, "--platform", "910b1")
    assert outcome.exit_code == 2
    assert f"{name} has no valid call" in outcome.stderr and cause in outcome.stderr
    assert not list(Path().iterdir())


def test_valid_file_does_not_hide_invalid_file():
    assert invoke_cli("run", "-", REGRESSIONS / "model_config.json", stdin=CASE).exit_code == 2
    assert invoke_cli("run", stdin="{}\n" + CASE).exit_code == 0


def test_infinity_round_trips():
    value = {"limits": [math.inf, -math.inf, 1.5, None], "text": "null"}
    assert json.loads(encode_json(value), parse_constant=pytest.fail) == decode_json(encode_json(value)) == value


def test_infinity_survives_json_output(rules):
    file = REGRESSIONS / "inf.jsonl"
    (result,) = parse_output_lines(invoke_cli("run", file, "--format", "jsonl"))
    assert result["tiling_data"]["clampLimit"] == math.inf
    jsonschema.validate(result, json.loads((ROOT / "schemas/result.schema.json").read_text()))
    for command in ("eval", "explain"):
        outcome = invoke_cli(command, "--case", file, "--format", "json", "--engine", "python")
        assert '"clampLimit": 1e999' in outcome.stdout
    case = json.loads(file.read_text()) | {"expect": {"tiling_data": result["tiling_data"]}}
    case["attrs"]["clamp_limit"] = math.inf
    Path("cases.jsonl").write_bytes(encode_json(case))
    assert tilerules.test(tilerules.Rules(engine="python"), ["cases.jsonl"]).passed


@pytest.mark.parametrize(
    "command",
    ["run", "run -", "test -", "eval --case -", "explain --case -:1", "whatif - --set tile.idle_core=off", "diff -"],
)
def test_output_may_not_be_standard_input(monkeypatch, capsys, command):
    file = Path("cases.json")
    file.write_text(CASE)
    with file.open() as stream:
        monkeypatch.setattr(sys, "stdin", stream)
        status = main([*command.split(), "--out", str(file)], standalone_mode=False)
    assert (status, file.read_text()) == (2, CASE)
    assert "would overwrite the input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "file"),
    [
        ("show tile", "tile/pack.yaml"),
        ("eval tile --engine python", "platforms.yaml"),
        ("sweep tile --format parquet --engine python", "tile/cores.yaml"),
        ("run glm-5 --platform 910b1", "workloads/glm-5.yaml"),
    ],
)
def test_output_may_not_be_rule_file(command, file):
    shutil.copytree(ROOT / "rules", "rules")
    outcome = invoke_cli(*command.split(), "--rules", "rules", "--out", f"rules/{file}")
    assert outcome.exit_code == 2 and "would overwrite the rule file" in outcome.stderr
    assert Path("rules", file).read_bytes() == (ROOT / "rules" / file).read_bytes()


def test_library_leaves_sigint_handling_unchanged(read_calls, monkeypatch):
    monkeypatch.setattr(signal, "siginterrupt", lambda *_: pytest.fail("siginterrupt was called"), raising=False)
    monkeypatch.delitem(sys.modules, "tilerules.workloads.knob_files", raising=False)
    assert len(read_calls(format_csv(KNOBS))) == 3
