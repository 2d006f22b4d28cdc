"""Tests of `tilerules check`: its findings, suppressions and output formats."""

import json
import re
import shutil
import subprocess
import sys

import pytest

import tilerules
from tests.support.cli import invoke_cli, run_command
from tests.support.paths import ROOT
from tests.support.toy import load_small_rules
from tilerules.analysis.lint.findings import SUPPRESSIBLE_CODES
from tilerules.analysis.smt.encoder import TermFactory
from tilerules.analysis.smt.prover import Prover
from tilerules.analysis.smt.symbolic_execution import SymbolicExecutor

DOC_TEXT = (ROOT / "docs" / "check.md").read_text()
DOC_EXAMPLES = re.findall(r"^### `([\w-]+)`\n.*?```yaml\n# bad\n(.*?)# good\n(.*?)```", DOC_TEXT, re.M | re.S)

GAP_STAGE = """
    steps:
      - table: size
        rows:
          - {id: small, when: {a: "< 10"}, then: {out: 1}}
          - {id: large, when: {a: "> 10"}, then: {out: 2}}
"""


def check_stage(directory, stage, **settings):
    return tilerules.check(load_small_rules(directory, stage, **settings), effort=0.1)


def copy_bundled_pack(directory, pack):
    shutil.copytree(ROOT / "rules" / pack, directory / pack)
    return directory / pack


@pytest.mark.slow
def test_check_of_bundled_packs_has_no_findings(rules):
    result = tilerules.check(rules)
    assert result.findings == []
    assert list(result.packs) == list(rules.source.pack_directories)
    assert [finding.subject for finding in result.undecided if finding.code == "dead-row"] == []
    for finding in (finding for finding in result.accepted if finding.case):
        assert rules.evaluate(finding.case).check == finding.code.replace("-", "_")


@pytest.mark.slow
def test_check_without_suppression_proves_group_compute_dead(tmp_path):
    path = copy_bundled_pack(tmp_path, "mla_prolog") / "cores.yaml"
    path.write_text(re.sub(r" *accept: \{dead-row.*\n", "", path.read_text()))
    (finding,) = tilerules.check(tilerules.Rules(tmp_path), effort=0.05).findings
    assert (finding.code, finding.evidence, finding.subject) == ("dead-row", "proved", "pipeline.group-compute")
    assert finding.causes == ["nkv"]
    assert "the check `nkv`" in finding.message


@pytest.mark.parametrize(("pack", "fault"), [("tile", "wrong_merge"), ("dynamic_quant", "per_channel_full_load_wrap")])
@pytest.mark.slow
def test_check_without_examples_finds_vendor_fault(tmp_path, pack, fault):
    (copy_bundled_pack(tmp_path, pack) / "examples.yaml").unlink()
    result = tilerules.check(tilerules.Rules(tmp_path, vendor=True))
    (finding,) = (finding for finding in result.findings if finding.faults == [fault])
    assert finding.code == "broken-invariant"
    replayed = run_command(finding.command)["result"]
    assert (replayed["status"], fault in replayed["faults"]) == ("ok", True)


def test_check_with_ub_overflowing_param_reports_broken_invariant():
    outcome = invoke_cli("check", "dynamic_quant", "--set", "channel_elem_bytes=4", "--format", "json")
    (finding,) = json.loads(outcome.stdout)["findings"]
    assert (outcome.exit_code, finding["code"], finding["subject"]) == (1, "broken-invariant", "buffers_fit")
    assert run_command(finding["command"].replace("explain", "eval", 1))["check"] == "buffers_fit"


def test_doc_examples_cover_every_finding_code():
    assert {code for code, _, _ in DOC_EXAMPLES} == {*SUPPRESSIBLE_CODES, "idle-accept", "unset", "range"}


@pytest.mark.parametrize(
    ("code", "invalid_stage", "valid_stage"), DOC_EXAMPLES, ids=[code for code, _, _ in DOC_EXAMPLES]
)
def test_check_of_doc_example_reports_only_invalid_stage(tmp_path, code, invalid_stage, valid_stage):
    assert [finding.code for finding in check_stage(tmp_path / "bad", invalid_stage).findings] == [code]
    result = check_stage(tmp_path / "good", valid_stage)
    assert (result.findings, result.undecided) == ([], [])


@pytest.mark.parametrize(
    ("earlier_steps", "cells", "message", "causes"),
    [
        ("", '{a: "> 20"}', "it is shadowed by the row `high`", ["t.high"]),
        ("", '{a: "not 0..10"}', "it is shadowed by the rows `high` and `low`", ["t.high", "t.low"]),
        ("", '{a: "> 5 and < 3"}', "no call matches its cells", []),
        ("{check: even, require: {b: multiple of 2}},", "{b: 3}", "it is excluded by the check `even` (", ["even"]),
        (
            "{check: not5, require: {a: not 5}},",
            "{a: [5, 11]}",
            "by the row `high`, given the check",
            ["t.high", "not5"],
        ),
    ],
)
def test_dead_row_finding_lists_causes(tmp_path, earlier_steps, cells, message, causes):
    stage = f"""
        steps: [{earlier_steps} {{table: t, rows: [
          {{id: high, when: {{a: "> 10"}}, then: {{out: 1}}}},
          {{id: flagged, when: {{flag: true}}, then: {{out: 2}}}},
          {{id: low, when: {{a: "< 0"}}, then: {{out: 3}}}},
          {{id: dead, when: {cells}, then: {{out: 4}}}},
          {{id: rest, then: {{out: 5}}}}]}}]
    """
    (finding,) = check_stage(tmp_path, stage).findings
    assert (finding.subject, finding.line, finding.column, finding.causes) == ("t.dead", 6, 8, causes)
    assert message in finding.message


@pytest.mark.parametrize("vendor", [False, True])
def test_row_selected_in_one_bugfix_mode_is_not_dead(tmp_path, vendor):
    stage = """
        steps:
          - table: t
            rows:
              - {id: patched, bugfix: repair, when: {a: 123456}, then: {out: 1}}
              - {id: original, when: {a: 123456}, then: {out: 2}}
              - {id: rest, then: {out: 3}}
    """
    result = check_stage(tmp_path, stage, vendor=vendor)
    assert (result.findings, result.undecided) == ([], [])


def test_search_filter_guards_fields_of_same_search_only(tmp_path):
    stage = """
        steps:
          - candidates: parts
            for: {n: "range(a, a + 3)"}
            let: {each: 100 // n}
          - {search: safe, in: parts, where: {n: "> 0"}, pick: first}
          - {search: other, in: parts, where: {n: "%s"}, pick: first}
          - let: {out: safe.each + other.each}
    """
    result = check_stage(tmp_path, stage % "!= 0")
    assert (result.findings, result.undecided) == ([], [])
    assert [finding.code for finding in check_stage(tmp_path, stage % ">= 0").findings] == ["division-by-zero"]


def test_check_with_undecided_obligation_lists_it_and_succeeds(tmp_path):
    stage = """
        steps:
          - {check: positive, require: {a: 1..99999, b: 1..99999, c: 1..99999}}
          - let: {out: abs(1 // (a * a * a + b * b * b - c * c * c))}
    """
    load_small_rules(tmp_path, stage)
    outcome = invoke_cli("check", "--rules", tmp_path)
    assert outcome.exit_code == 0
    assert re.search(
        r"main.yaml:4:16: undecided\[division-by-zero\]: whether .* can divide by zero \([\d,]+ calls", outcome.stdout
    )
    assert "no findings, 0 accepted, 1 undecided\n" in outcome.stdout


@pytest.mark.parametrize("hit", ["first", "unique"])
@pytest.mark.slow
def test_check_of_thousand_row_table_finds_gap_and_duplicate(tmp_path, hit):
    cells = [(a, b) for a in range(40) for b in range(25)]
    cells[-1] = cells[500]
    rows = [
        {"id": f"r{index}", "when": {"a": f"{a}000..{a}999" if a else "0..999", "b": b}, "then": {"out": index}}
        for index, (a, b) in enumerate(cells)
    ]
    steps = [{"check": "domain", "require": {"a": "0..39999", "b": "0..24"}}, {"table": "t", "hit": hit, "rows": rows}]
    result = check_stage(tmp_path, json.dumps({"steps": steps}))
    gap, duplicate = result.findings
    assert (gap.code, gap.case["attrs"]) == ("gap", {"a": 39000, "b": 24})
    assert (duplicate.code, duplicate.subject) == ("dead-row" if hit == "first" else "overlap", "t.r999")
    assert "`r500`" in duplicate.message
    assert result.undecided == []


@pytest.mark.parametrize(
    ("accept_entry", "codes", "expected_text"),
    [
        ("{gap: No caller passes 10.}", [], ""),
        ('{gap: ""}', ["gap", "idle-accept"], "needs a reason"),
        ("{gaps: No caller passes 10.}", ["gap", "idle-accept"], "did you mean `gap`?"),
        ("{gap: No caller passes 10., overlap: Why not.}", ["idle-accept"], "for `overlap` matches no finding"),
    ],
)
def test_accept_entry_suppresses_finding_only_if_valid(tmp_path, accept_entry, codes, expected_text):
    result = check_stage(tmp_path, GAP_STAGE.replace("rows:", f"accept: {accept_entry}\n        rows:"))
    assert [finding.code for finding in result.findings] == codes
    assert expected_text in "".join(finding.message for finding in result.findings)
    assert [finding.reason for finding in result.accepted] == ([] if "gap" in codes else ["No caller passes 10."])


def test_accept_entry_on_row_does_not_suppress_other_rows(tmp_path):
    stage = """
        steps:
          - table: t
            rows:
              - {id: all, then: {out: 1}}
              - {id: kept, accept: {dead-row: For later.}, when: {a: 1}, then: {out: 2}}
              - {id: forgotten, when: {a: 2}, then: {out: 3}}
    """
    result = check_stage(tmp_path, stage)
    assert [finding.subject for finding in (*result.accepted, *result.findings)] == ["t.kept", "t.forgotten"]


def test_check_output_formats_report_same_finding(tmp_path):
    directory = tmp_path / "it's 100%, a:b\n"
    load_small_rules(directory, GAP_STAGE)
    text_output, json_output, github_output = (
        invoke_cli("check", "--rules", directory, "--format", output_format)
        for output_format in ("text", "json", "github")
    )
    assert [outcome.exit_code for outcome in (text_output, json_output, github_output)] == [1, 1, 1]
    assert "main.yaml:3:12: error[gap]: no row of `size` matches `a` = 10 (counterexample)\n" in text_output.stdout
    (finding,) = json.loads(json_output.stdout)["findings"]
    assert run_command(finding["command"])["result"]["check"] == "no_row"
    annotation, summary = github_output.stdout.splitlines()
    location = f"file={tmp_path}/it's 100%25%2C a%3Ab%0A/small/main.yaml,line=3,col=12"
    assert annotation.startswith(
        f"::error {location},title=tilerules%3A gap::no row of `size` matches `a` = 10%0Aecho "
    )
    assert summary == "1 finding, 0 accepted, 0 undecided"
    assert invoke_cli("check", "--rules", directory, "--format", "json").stdout == json_output.stdout


def test_check_exits_1_for_load_error_and_2_for_usage_error(tmp_path):
    load_small_rules(tmp_path, "steps:\n  - let: {out: missing}\n")
    outcome = invoke_cli("check", "--rules", tmp_path)
    assert outcome.exit_code == 1
    assert "main.yaml:2:16: error[unknown-name]: unknown name `missing`" in outcome.stdout
    for arguments in (["nothing"], ["--rules", tmp_path / "none"]):
        assert invoke_cli("check", *arguments).exit_code == 2


def test_import_of_eval_command_does_not_load_z3():
    code = "import sys, tilerules.cli.eval; print('z3' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "False\n"


def test_prover_with_shared_factory_proves_only_equal_tables_equal(tmp_path):
    stage = """
        steps:
          - let: {%s: "gcd(a, b) * prod(x.shape)"}
          - table: t
            rows: [%s, {id: rest, then: {out: 0}}]
    """
    versions = {
        "old": ("n", "{id: low, when: {n: 1..8}, then: {out: 1}}"),
        "split": ("m", "{id: one, when: {m: 1..4}, then: {out: 1}}, {id: two, when: {m: 5..8}, then: {out: 1}}"),
        "wider": ("n", "{id: low, when: {n: 1..9}, then: {out: 1}}"),
    }
    factory = TermFactory()
    packs = [load_small_rules(tmp_path / name, stage % parts).get_pack("small") for name, parts in versions.items()]
    executors = [SymbolicExecutor(pack, {}, factory) for pack in packs]
    old, *others = (executor.final_state.encode(executor.pack.get_plan_variables()[3]) for executor in executors)
    results = Prover(executors[0]).decide_claims(
        executors[0].final_state, [factory.make_not(factory.make_symbol_equality(old, new)) for new in others]
    )
    assert [summary.is_unsat for summary in results] == [True, False]
