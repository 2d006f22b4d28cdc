"""Tests of the commands `eval`, `explain` and `show`."""

import io
import json
import re
import subprocess
import sys

import msgspec
import pytest

from tests.support.cli import invoke_command_line
from tests.support.marks import mark_slow_except
from tests.support.paths import ROOT
from tests.support.reference import PACKS, read_sample_cases
from tests.support.toy import build_toy_case, build_toy_files, write_files
from tilerules.authoring.describe import describe_table, get_table
from tilerules.report.explain import build_brief_report
from tilerules.report.model import Heading
from tilerules.report.show import build_table_report
from tilerules.report.text import iter_plain_lines, write_text

GATHER = "tile shape=4,3,5 multiples=2,8,30 dtype=fp16"
FAULT_ROW = re.compile(r"^\| `(\w+)` \|.*\| `tilerules (.+)` \|$", re.MULTILINE)


@pytest.mark.parametrize(
    ("line", "status", "expected_text"),
    [
        (f"eval {GATHER}", 0, "template vecgather"),
        (f"eval {GATHER}", 0, "Tile on Ascend910B1, the pack's default"),
        (f"eval {GATHER} --platform 910b4", 0, "Tile on Ascend910B4 (tile"),
        (f"eval {GATHER} aiv_cores=4", 0, "with 24+4 cores"),
        (f"eval {GATHER} --set gather_min_row=151", 0, "gather_min_row=151) template buildonce"),
        (f"eval {GATHER} --vendor", 0, "vendor's behaviour"),
        ("eval tile aiv_cores=0", 1, "rejected by the check core_num: `platform.aiv_cores` is 0; allowed: > 0."),
        ("eval", 2, "specify either an operator with its knobs, or --case FILE"),
        ("eval tlie", 2, "error: unknown operator `tlie`; did you mean"),
        ("eval tile shape", 2, "error: expected KNOB=VALUE, not `shape`"),
        ("eval tile shape=true", 2, "error: `shape` must be an integer"),
        ("eval tile --platform 910b9", 2, "error: unknown platform `910b9`; did you mean `Ascend910B"),
        ("eval tile --platform 310p", 2, "error: unknown platform `310p`; `tilerules show --platforms` lists"),
        ("run glm-5 --platform 910b1 --out plans.xlsx", 2, "error: this command cannot write a .xlsx file"),
        ("eval tile --set gather_min_rwo=1", 2, "did you mean `gather_min_row`?"),
        ("eval tile --rules no/such/directory", 2, "error: the rules directory `no/such/directory` does not exist"),
        ("eval --case no-such-file.json", 2, "no-such-file.json"),
        (f"explain {GATHER} --table template", 0, "shadowed seed-in-buffer"),
        (f"explain {GATHER} --all", 0, "call_rank 3"),
        (f"explain {GATHER} --table templat", 2, "did you mean `template`?"),
        (f"explain {GATHER} --table template --all", 2, "not both"),
        ("explain tile aiv_cores=0", 1, "rejected by the check core_num"),
        ("check .", 2, "specify `--rules .`"),
        ("test .", 2, "specify `--rules .`"),
        ("show", 0, "DynamicQuant, DynamicQuantV2"),
        ("show --platforms", 0, "Ascend910B4 2201 20 40"),
        ("show TILE", 0, "gather_min_row 125 1..1048576"),
        ("show tile template", 0, "row: >= gather_min_row"),
        ("show tile MIN_OUTPUT_INNER_DIM_FOR_VECGATHER", 0, "gather_min_row 125"),
        ("show tile --key 4", 0, "template vecgather"),
        ("show tile --key 99", 2, "error: 99 is not a tiling key of `tile`"),
        ("show tile templat", 2, "did you mean `template`?"),
        ("show --key 4", 2, "--key requires an operator"),
    ],
)
def test_command_gives_expected_status_and_output(line, status, expected_text):
    run = invoke_command_line(line)
    assert run.exit_code == status
    assert expected_text in " ".join((run.stderr if status == 2 else run.stdout).split())
    assert (run.stdout if status == 2 else run.stderr) == ""


def test_explain_reports_selected_row_location_and_mismatch_reasons(rules):
    text = invoke_command_line(f"explain {GATHER}").stdout
    row, file, line = re.search(r"Table template: row (\S+) selected \((\S+):(\d+)\)", text).groups()
    assert f"id: {row}" in (ROOT / file).read_text("utf-8").split("\n")[int(line) - 1]
    rows = [row["id"] for row in json.loads(invoke_command_line("show tile template --format json").stdout)["rows"]]
    assert "vecgather: key 4" in text
    assert re.findall(r"no match +(\S+) +line \d+ +\S+ is .*; required: ", text) == rows[: rows.index(row)] != []


def test_explain_prioritizes_row_that_determines_block_dim(rules):
    explanation = rules.explain(rules.case("tile", "910b1", shape=[24, 64], multiples=[1, 2], dtype="bfloat16"))
    assert explanation.result.block_dim == 24
    assert explanation.find_determining_tables("block_dim") == {"start_cores"}
    for width in (80, 100):
        assert "start_cores.resident-output" in "\n".join(iter_plain_lines(build_brief_report(explanation, width)))


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("width", [80, 100])
@pytest.mark.parametrize("pack", mark_slow_except(PACKS, "tile"))
def test_explain_fits_a_screen(rules, monkeypatch, pack, width):
    monkeypatch.setenv("COLUMNS", str(width))
    monkeypatch.setenv("TERM", "xterm")
    cases_by_outcome = {
        (result.template, *result.faults): case for case in read_sample_cases(pack) for result in [rules.evaluate(case)]
    }
    for case in cases_by_outcome.values():
        write_text([Heading("The call"), *build_brief_report(rules.explain(case), width)], screen := Terminal())
        assert screen.getvalue().count("\n") < 24, screen.getvalue()


def test_json_output_is_the_result_of_the_api(rules):
    case = read_sample_cases("tile")[0]
    expected = rules.evaluate(case).to_dict()
    assert json.loads(invoke_command_line("eval --case - --format json", stdin=json.dumps(case)).stdout) == expected
    assert (
        json.loads(invoke_command_line("explain --case - --format json", stdin=json.dumps(case)).stdout)["result"]
        == expected
    )


def test_show_gives_params_as_json():
    param = json.loads(invoke_command_line("show tile --set gather_min_row=9 --format json").stdout)["params"][
        "gather_min_row"
    ]
    assert (param["value"], param["range"], bool(param["doc"])) == (9, [1, 1048576], True)


@pytest.mark.parametrize("pack", PACKS)
def test_show_and_explain_support_every_pack_and_table(rules, pack):
    description = json.loads(invoke_command_line(f"show {pack} --format json").stdout)
    for name, summary in description["tables"].items():
        table = msgspec.json.decode(msgspec.json.encode(describe_table(get_table(rules.get_pack(pack), name))))
        text = "\n".join(iter_plain_lines(build_table_report(table)))
        assert sum(row["id"] in text for row in table["rows"]) == summary["rows"]
    assert json.loads(invoke_command_line(f"explain {pack} --format json").stdout)["decisions"]


def test_out_option_writes_file_but_never_overwrites_input(tmp_path):
    (file := tmp_path / "case.json").write_text(text := json.dumps(read_sample_cases("tile")[0]))
    assert invoke_command_line("eval --case", file, "--out", tmp_path / "plan.json").stdout == ""
    assert json.loads((tmp_path / "plan.json").read_bytes())["status"] == "ok"
    assert invoke_command_line("eval --case", file, "--out", file).exit_code == 2
    assert file.read_text() == text


def run_toy(directory, line, steps, **attrs):
    return invoke_command_line(
        f"{line} --case - --rules",
        write_files(directory, build_toy_files(steps)),
        stdin=json.dumps(build_toy_case(**attrs)),
    )


def test_eval_with_rule_errors_lists_locations(tmp_path):
    run = run_toy(tmp_path, "eval", "- let: {a: nn, b: mm}")
    assert (run.exit_code, re.findall(r"main\.yaml:(\d+:\d+): unknown name", run.stderr)) == (2, ["2:14", "2:21"])


def test_explain_marks_invariant_broken_by_vendor_fault_as_waived(tmp_path):
    check = "- {check: tail, bugfix: lost_tail, require: {n: 1}}"
    invariant = "- {ensure: fits, require: {n: 1}, waived_by: [lost_tail]}"
    run = run_toy(tmp_path, "explain --all --vendor", f"{check}\n{invariant}")
    assert (run.exit_code, re.search(r"ensure fits +(\w+)", run.stdout)[1]) == (0, "waived")
    assert "the vendor fault lost_tail" in run.stdout


def test_explain_abbreviates_huge_integer(tmp_path):
    squares = ", ".join(f"a{n + 1}: a{n} * a{n}" for n in range(8))
    run = run_toy(tmp_path, "explain --format json", f"- let: {{a0: n, {squares}}}", n=2**62)
    assert json.loads(run.stdout)["values"]["a8"] == "about 2**15872"


def test_eval_escapes_control_characters_in_rules_and_cases(tmp_path):
    steps = '- {check: c, doc: "[red]\\u202e", require: {mode: fast}}'
    text = run_toy(tmp_path, "eval", steps, mode="\x1b[2J").stdout
    assert r"`mode` is '\x1b[2J'; allowed: fast. [red]\u202e" in text


def test_eval_imports_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "tilerules", "eval", "tile"]
    imported = set(
        re.findall(r"\| +(\w+)$", subprocess.check_output(command, stderr=subprocess.STDOUT, text=True), re.M)
    )
    assert imported & {"yaml", "jsonschema", "numpy", "polars", "rich", "z3", "altair"} == {"yaml"}


@pytest.mark.parametrize("pack", mark_slow_except(PACKS, "tile"))
def test_documented_fault_command_reports_fault(rules, pack):
    page = (ROOT / "docs" / "operators" / f"{pack}.md").read_text("utf-8")
    commands = dict(FAULT_ROW.findall(page))
    assert commands.keys() == rules.get_pack(pack).bugfixes.keys()
    for fault, line in commands.items():
        assert f"vendor fault {fault} " in invoke_command_line(line).stdout, line
