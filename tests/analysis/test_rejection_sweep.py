"""Tests that `check`, `whatif` and `diff` find the settings under which calls are rejected."""

import gzip
import json
import os
import runpy
import shutil
import sys

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import ROOT
from tests.support.toy import load_small_rules
from tilerules.analysis.lint.findings import CheckResult
from tilerules.analysis.search.hill_climb import CallSearch
from tilerules.analysis.search.native_policy import build_in_background
from tilerules.analysis.search.sweeping import RejectionSweep, SweepTarget
from tilerules.authoring import processes

# The first unsafe values whose violations are rarest among the reference calls.
UNSAFE_VALUES = [
    ("dequant_swiglu_quant", "full_load_max_width", 6144, "buffers_fit"),
    ("dequant_swiglu_quant", "int32_elem_bytes", 39, "buffers_fit"),
    ("dynamic_quant", "a2_elem_bytes", 10, "buffers_fit"),
    ("dynamic_quant", "multi_row_elem_bytes", 9, "buffers_fit"),
    ("dynamic_quant", "multi_row_min_row", 72, "scales_fit"),
    ("dynamic_quant", "reserved_bytes", 448, "buffers_fit"),
    ("dynamic_quant", "whole_column_bytes", 15, "buffers_fit"),
]
# With `max_width` = 20001, exactly one width violates the invariant, and only with 40 vector cores.
STAGE = """\
params:
  max_width: {value: 20000, range: [1, 100000]}
steps:
  - tensors: [{tensor: x, rank: 2}]
  - let: {width: "x.shape[1]"}
  - table: kernel
    rows:
      - {id: whole, when: {width: "<= max_width"}, then: {out: width, key: 1}}
      - {id: pieces, then: {out: 64, key: 2}}
  - {ensure: row_fits, when: {platform.aiv_cores: 40}, require: {out: "<= 20000"}}
"""
KNOBS = """\
platform: Ascend910B1
knobs:
  shape: {default: [8, 8], range: [0, 1000000]}
call:
  inputs:
    x: {dtype: float16, shape: shape}
"""


def create_rules(directory, knobs=KNOBS):
    load_small_rules(directory, STAGE, knobs)
    result_file = directory / "small" / "result.yaml"
    result_file.write_text(result_file.read_text().replace("tiling_key: 0", "tiling_key: key"))
    return tilerules.Rules(directory)


def run_sweep(search, rules, check, effort=1):
    sweep = RejectionSweep(search, SweepTarget(rules, rules.platforms), checks={check}, effort=effort)
    return [call.build_case() for call in sweep.find_rejected_calls().get(check, [])]


@pytest.fixture(scope="module")
def searches(rules):
    by_pack = {pack: CallSearch(rules, pack) for pack, *_ in UNSAFE_VALUES[1:3]}
    for search in by_pack.values():
        search.explore_paths(1500)
    return by_pack


@pytest.mark.parametrize(("pack", "param", "value", "invariant"), UNSAFE_VALUES)
@pytest.mark.slow
def test_sweep_finds_first_unsafe_value(rules, searches, pack, param, value, invariant):
    tuned = rules.variant(params={f"{pack}.{param}": value})
    cases = run_sweep(searches[pack], tuned, invariant, effort=0.35)
    assert {tuned.evaluate(case).check for case in cases} == {invariant}
    assert "ok" in {rules.evaluate(case).status for case in cases}


@pytest.mark.parametrize("knobs", [KNOBS, None], ids=["knobs", "no_knobs"])
def test_sweep_of_small_pack_finds_single_width_without_compiler(tmp_path, monkeypatch, knobs):
    monkeypatch.setattr(
        "tilerules.core.backends.native.library.load_library", lambda _: pytest.fail("the pack was compiled")
    )
    rules = create_rules(tmp_path, knobs).variant(params={"small.max_width": 20001})
    search = CallSearch(rules, "small")
    search.explore_paths(200)
    cases = run_sweep(search, rules, "row_fits")
    widths_and_core_counts = {
        (case["inputs"]["x"]["shape"][1], rules.platforms[case["platform"]].aiv_cores) for case in cases
    }
    assert widths_and_core_counts == {(20001, 40)}
    assert run_sweep(search, rules, "row_fits") == cases


def test_whatif_finds_rejection_when_workload_only_changes(tmp_path):
    rules = create_rules(tmp_path)
    tuned = rules.variant(params={"small.max_width": 20001}, engine="python")
    workload = tmp_path / "calls.jsonl"
    workload.write_text(json.dumps(rules.case("small", shape=[1, 20001])))
    result = tilerules.whatif(rules, tuned, workload)
    assert (result.changed, result.newly_refused) == (1, 0)
    assert [risk.code for risk in result.risks] == ["invariant"]
    assert result.examples[-1].after.check == "row_fits"


def test_whatif_reports_no_risk_for_safe_value(tmp_path):
    rules = create_rules(tmp_path)
    result = tilerules.whatif(rules, rules.variant(params={"small.max_width": 19999}))
    assert (result.verdict, result.risks) == ("changed", [])


def test_whatif_does_not_write_unsafe_value(tmp_path):
    pack_directory = shutil.copytree(ROOT / "rules" / "dynamic_quant", tmp_path / "dynamic_quant")
    original_contents = {path: path.read_bytes() for path in pack_directory.rglob("*.yaml")}
    options = ["--rules", str(tmp_path), "--set", "dynamic_quant.a2_elem_bytes=10", "--write", "--fail-on", "risk"]
    outcome = invoke_cli("whatif", *options)
    assert (outcome.exit_code, "buffers_fit" in outcome.stdout) == (1, True)
    assert {path: path.read_bytes() for path in original_contents} == original_contents


@pytest.mark.slow
def test_missing_compiler_reduces_sweep_with_note(rules, searches, monkeypatch, caplog):
    monkeypatch.setenv("CXX", "absent-compiler-for-sweep")
    tuned = rules.variant(params={"dynamic_quant.a2_piece_elem_bytes": 17})
    assert run_sweep(searches["dynamic_quant"], tuned, "buffers_fit", effort=0.35)
    assert "tries far fewer calls" in caplog.text


def test_exception_terminates_background_build(tmp_path, monkeypatch):
    pid_pipe = tmp_path / "pid"
    os.mkfifo(pid_pipe)
    monkeypatch.setenv("CXX", f"sh -c 'echo $$ > {pid_pipe}; sleep 60'")
    configured_pack = create_rules(tmp_path / "rules").get_configured_pack("small")
    with pytest.raises(KeyboardInterrupt), build_in_background([configured_pack]):
        compiler_pid = int(pid_pipe.read_text())
        raise KeyboardInterrupt
    with pytest.raises(ProcessLookupError):
        os.kill(compiler_pid, 0)
    assert "library" not in vars(configured_pack)


def test_script_bisects_to_first_unsafe_value(rules, tmp_path, monkeypatch, capsys):
    with gzip.open(tmp_path / "dynamic_quant.jsonl.gz", "wt") as stream:
        json.dump(rules.case("dynamic_quant", "Ascend910B1", tokens=1, hidden=10305, smooth=True), stream)
    arguments = [str(tmp_path), "--pack", "dynamic_quant", "--param", "a2_elem_bytes", "--command", "check"]
    monkeypatch.setattr(sys, "argv", ["find_unsafe_params.py", *arguments])
    monkeypatch.setattr(tilerules, "check", lambda *_: CheckResult())
    assert runpy.run_path(str(ROOT / "tools" / "find_unsafe_params.py"))["main"]() == 1
    assert "dynamic_quant.a2_elem_bytes=10  buffers_fit (1 calls)  check: MISSED" in capsys.readouterr().out


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
class TestRunInProcesses:
    def test_results_keep_task_order(self):
        parent_pid, child_pid, last = processes.run_in_processes([os.getpid, os.getpid, lambda: "last"])
        assert (parent_pid, last) == (os.getpid(), "last")
        assert child_pid != parent_pid

    def test_child_error_is_raised_in_parent(self, rules):
        with pytest.raises(tilerules.TileRulesError, match="unknown operator"):
            processes.run_in_processes([os.getpid, lambda: rules.get_pack("absent")])

    def test_child_exit_without_result_is_error(self):
        with pytest.raises(tilerules.TileRulesError, match="exit code 3"):
            processes.run_in_processes([os.getpid, lambda: os._exit(3)])
