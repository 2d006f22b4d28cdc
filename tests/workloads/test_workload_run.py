"""The output formats and exit codes of the `run` command."""

import csv
import io
import json

import polars as pl
import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.marks import mark_slow_except
from tests.support.workload_files import (
    KNOBS,
    PROFILE,
    PROFILE_HEADER,
    TTK,
    build_tile_row,
    format_csv,
    parse_output_lines,
)
from tilerules.report.model import TableBlock
from tilerules.report.run import build_run_report
from tilerules.report.text import iter_plain_lines
from tilerules.sweep.workload_listing import iter_file_listings
from tilerules.workloads.totals import Totals
from tilerules.workloads.ttk import write_ttk
from tilerules.workloads.workload import Workload

ON_910B1 = ("--platform", "910b1")
# The second call hits a vendor fault, the third is rejected, and the fourth is malformed.
MIXED = (
    'id,op,shape,multiples,hidden\ngood,tile,8,2,\nfaulty,tile,"5,3","1,2",\nempty,dynamic_quant,,,0\nbad,tile,x,,\n'
)


def parse_csv_output(outcome):
    return list(csv.DictReader(io.StringIO(outcome.stdout)))


def test_run_text_ranks_profile_and_compares_block_dims():
    outcome = invoke_cli("run", *ON_910B1, stdin=format_csv([*PROFILE, build_tile_row("0", "5")]))
    rows = [" ".join(line.split()) for line in outcome.stdout.splitlines()]
    assert rows[1] == "id call count time us share plan key block dim recorded idle cores imbalance % buffer %"
    assert rows[2].startswith("3 DynamicQuant bfloat16[512,1024] 1 20.2 20.9% a2_multi_row 10 ")
    assert rows[3].startswith("1 Tile float16[4,3,5] multiples=2,8,30 2 11.0 11.3% vecgather 4 8 8 40 ")
    assert "8 5 (differs)" in rows[4]
    assert "4 calls" in rows
    assert "may not be the revision that its pack models" in rows[-2]
    assert outcome.exit_code == 0


def test_run_text_lists_fault_beyond_limit(rules):
    cases = [rules.case("tile", shape=[rows, 16], multiples=[1, 2]) for rows in range(1, 6)]
    cases.append({"id": "late", **rules.case("tile", shape=[5, 3], multiples=[1, 2])})
    text = invoke_cli("run", "--limit", 2, stdin="\n".join(map(json.dumps, cases))).stdout
    assert [line.split()[0] for line in text.splitlines()[2:6]] == ["1", "2", "late", "and"]
    assert "and 3 more" in text and "vendor fault wrong_merge" in text


def test_run_report_narrow_terminal_keeps_all_columns(rules, tmp_path):
    (path := tmp_path / "profile.csv").write_text(format_csv(PROFILE))

    def build_tables(width):
        workload, totals = Workload(rules, path, platform="910b1"), Totals()
        report = build_run_report(workload, iter_file_listings(workload, totals, 10), totals, width)
        return [block for block in report if isinstance(block, TableBlock) and block.headers]

    (full_table,), narrow_tables = build_tables(None), build_tables(80)
    assert [title for table in narrow_tables for title in table.headers[1:]] == full_table.headers[1:]
    assert len(narrow_tables) == 2 and max(map(len, iter_plain_lines(narrow_tables))) <= 80


def test_run_json_writes_notes_to_stderr():
    outcome = invoke_cli("run", *ON_910B1, "--format", "jsonl", "--measures", stdin=format_csv(TTK))
    assert [result["id"] for result in parse_output_lines(outcome)] == ["standard input:1", "standard input:3"]
    assert parse_output_lines(outcome)[0]["measures"]["idle_cores"] == 40
    assert "note: standard input: skipped 1 call of another operator (add 1)" in outcome.stderr
    assert json.loads(
        invoke_cli("run", *ON_910B1, "--format", "json", "--measures", stdin=format_csv(TTK)).stdout
    ) == parse_output_lines(outcome)


@pytest.mark.parametrize(
    ("gate", "expected_id"), [("fault", "faulty"), ("rejected", "empty"), ("invalid", "bad"), ("mismatch", None)]
)
@pytest.mark.parametrize("output_format", mark_slow_except(["text", "jsonl", "csv"], "text"))
def test_fail_on_each_finding_sets_exit_code(gate, expected_id, output_format):
    outcome = invoke_cli("run", *ON_910B1, "--fail-on", gate, "--format", output_format, stdin=MIXED)
    failures = [line.rpartition(": ")[2] for line in outcome.stderr.splitlines() if line.startswith("failed: 1 call")]
    assert (outcome.exit_code, failures) == ((1, [expected_id]) if expected_id else (0, []))


def test_fail_on_block_dim_mismatch_exits_with_1():
    profiles = [format_csv([PROFILE_HEADER, build_tile_row(block_dim=cores)]) for cores in ("8", "9")]
    outcomes = [invoke_cli("run", *ON_910B1, "--fail-on", "fault,mismatch", stdin=text) for text in profiles]
    assert [outcome.exit_code for outcome in outcomes] == [0, 1]


@pytest.mark.parametrize("content", mark_slow_except([MIXED, format_csv(KNOBS)], MIXED), ids=["mixed", "valid"])
def test_run_table_formats_match_json_results(content, tmp_path):
    results = parse_output_lines(invoke_cli("run", *ON_910B1, "--format", "jsonl", "--measures", stdin=content))
    invoke_cli("run", *ON_910B1, "--out", tmp_path / "plans.parquet", stdin=content)
    table = pl.read_parquet(tmp_path / "plans.parquet")
    for result, row in zip(results, table.iter_rows(named=True), strict=True):
        result |= result.get("measures", {}) | {"faults": " ".join(result["faults"]) or None}
        fields = ("id", "status", "check", "template", "tiling_key", "block_dim", "workspace", "faults", "idle_cores")
        assert [row[field] for field in fields] == [result.get(field) for field in fields]
    as_csv = invoke_cli("run", *ON_910B1, "--format", "csv", stdin=content).stdout_bytes
    assert pl.read_csv(as_csv, schema=table.schema).equals(table)
    totals = [
        invoke_cli("run", *ON_910B1, "--limit", limit, stdin=content).stdout.partition("\n\n")[2] for limit in (1, 99)
    ]
    assert sorted(totals[0].splitlines()) == sorted(totals[1].splitlines())


def test_run_csv_merges_repeated_profile_calls():
    rows = parse_csv_output(invoke_cli("run", *ON_910B1, "--format", "csv", stdin=format_csv(PROFILE)))
    actual = [(row["op"], row["count"], row["time_us"], row["recorded_block_dim"]) for row in rows]
    assert actual == [("DynamicQuant", "1", "20.25", "48"), ("Tile", "2", "11.0", "8")]


def test_run_csv_escapes_spreadsheet_formulas(rules):
    ids = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", "plain, with a comma"]
    input_text = "\n".join(json.dumps({"id": name, **rules.case("tile")}) for name in ids)
    assert [row["id"] for row in parse_csv_output(invoke_cli("run", "--format", "csv", stdin=input_text))] == [
        *(f"'{name}" for name in ids[:-1]),
        ids[-1],
    ]


def test_run_on_error_preserves_output_file(tmp_path):
    (output_path := tmp_path / "plans.csv").write_text("before")
    outcome = invoke_cli("run", "--out", output_path, stdin=format_csv(PROFILE))
    assert (outcome.exit_code, output_path.read_text()) == (2, "before")
    assert "specify `--platform`" in outcome.stderr


def test_write_ttk_calls_round_trip(rules, tmp_path):
    with (path := tmp_path / "list.csv").open("w") as stream:
        row_count = write_ttk(rules, Workload(rules, "glm-5", platform="910b1").calls(), stream)
    before, after = (
        [result.get_comparison_key() for result in tilerules.run(rules, name, platform="910b1")]
        for name in ("glm-5", path)
    )
    assert before == after and row_count == len(before)
    for call in Workload(rules, path, platform="910b1").calls():
        assert len(call.case["outputs"]) == len(rules.get_pack(call.case["op"]).interface.ops[call.case["op"]].outputs)


def test_write_ttk_omits_malformed_calls():
    outcome = invoke_cli("run", *ON_910B1, "--format", "ttk", stdin=MIXED)
    assert [row["testcase_name"] for row in parse_csv_output(outcome)] == [
        "tile_1_good",
        "tile_2_faulty",
        "dynamic_quant_3_empty",
    ]
    assert parse_csv_output(outcome)[1]["output_shapes"] == "((5, 6),)"
    assert "skipped 1 call malformed: bad" in outcome.stderr
