"""`experiment` finds the plans of a workload, covers them with few settings, and writes the files that time them."""

import csv
import json
import os
import subprocess
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest

import tilerules
from tests.support.cli import invoke_command_line
from tests.support.paths import ROOT
from tests.support.schemas import build_validator
from tests.support.toy import write_edited_pack
from tilerules.core import atomic_file
from tilerules.tune.set_cover import select_columns

CALLS = "rows,width\n8,32\n100,64\n8,32\n500,600\n"
COMMAND = "experiment toy calls.csv --platform 910b1 --out out"


@pytest.fixture
def toy_rules(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("calls.csv").write_text(CALLS)
    return tilerules.Rules(write_edited_pack(tmp_path / "rules"))


def write_experiment(rules, params="small_max", out="out", **options):
    return tilerules.experiment(rules, "toy", "calls.csv", params=params, out=out, platform="910b1", **options)


def compute_plans(rules, file, params):
    variant = rules.variant(params={f"toy.{name}": value for name, value in params.items()})
    results = tilerules.run(variant, file, op="toy", platform="910b1")
    return [result.get_comparison_key() if result.status == "ok" else None for result in results]


def read_directory(directory="out"):
    return {path.name: path.read_bytes() for path in Path(directory).iterdir()}


def test_threshold_needs_one_setting_on_each_side(toy_rules):
    result = write_experiment(toy_rules)
    assert (result.call_count, result.plan_count, result.uncovered_plan_count) == (3, 6, 0)
    manifest = json.loads(Path("out/experiment.json").read_text())
    assert (manifest["op"], manifest["digest"]) == ("toy", toy_rules.get_configured_pack("toy").pack.digest)
    assert [setting["params"] for setting in manifest["settings"]] == [{"small_max": v} for v in (64, 0, 500)]
    lists = [csv.DictReader(Path("out", setting["list"]).read_text().splitlines()) for setting in manifest["settings"]]
    assert [[row["input_shapes"][2:5] for row in rows] for rows in lists] == [
        ["8, ", "100", "500"],
        ["8, "],
        ["100", "500"],
    ]


@pytest.mark.parametrize("small_max", [None, [0, 64, 1000]])
def test_lists_have_each_plan_exactly_once(toy_rules, small_max):
    result = write_experiment(toy_rules, {"small_max": small_max, "toy.buffer": "16,48,1024"})
    settings = [{"small_max": limit, "buffer": size} for limit in (0, 64, 1000) for size in (16, 48, 1024)]
    Path("distinct.csv").write_text(CALLS.replace("8,32\n", "", 1))
    expected = {plan for setting in settings for plan in compute_plans(toy_rules, "distinct.csv", setting)}
    actual = [plan for s in result.settings for plan in compute_plans(toy_rules, f"out/{s.list}", s.params)]
    assert sorted(actual, key=repr) == sorted(expected, key=repr)
    assert (result.plan_count, result.uncovered_plan_count) == (len(expected), 0)


def test_plan_that_violates_invariant_is_not_listed(toy_rules):
    Path("calls.csv").write_text("rows,width\n8,2000\n8,5000\n")
    result = write_experiment(toy_rules, "buffer=4096")
    assert [(setting.params["buffer"], setting.call_count) for setting in result.settings] == [(1024, 2), (4096, 1)]


def test_setting_limit_reports_uncovered_plans(toy_rules):
    outcome = invoke_command_line(f"{COMMAND} --param buffer=1..10 --max-settings 4")
    assert "3 distinct calls, 33 plans, 4 settings." in outcome.stdout
    assert "21 plans will not be timed" in outcome.stdout


def test_settings_include_overridden_params(toy_rules):
    outcome = invoke_command_line(f"{COMMAND} --param small_max --set buffer=16 --format json")
    result = json.loads(outcome.stdout)
    build_validator(ROOT / "schemas" / "experiment.schema.json").validate(result)
    assert result["settings"][0]["params"] == {"buffer": 16, "small_max": 64}


@pytest.mark.parametrize(
    ("calls", "options", "message"),
    [
        (CALLS, "--param small_mx", "small_max"),
        (CALLS, "--param lost_tail", "is a bugfix"),
        (CALLS, "--param buffer=0", "1 to 100000"),
        (CALLS, "--param buffer=1 --param buffer=2", "given twice"),
        (CALLS, "--param buffer=1..9999", "the limit is 4,096"),
        (CALLS, "--param buffer=1..99 --param small_max=1..99", "9,801 combinations"),
        (CALLS, "--param small_max=65", "gives any call another plan"),
        ("rows,platform\n8,910b1\n8,950PR_9589\n", "--param small_max", "2 platforms"),
    ],
)
def test_invalid_experiment_writes_nothing(toy_rules, calls, options, message):
    Path("calls.csv").write_text(calls)
    outcome = invoke_command_line(f"{COMMAND} {options}")
    assert (outcome.exit_code, Path("out").exists()) == (2, False)
    assert message in outcome.stderr


def test_experiment_without_results_is_replaced(toy_rules):
    write_experiment(toy_rules)
    Path("out/notes.txt").write_text("mine")
    write_experiment(toy_rules, "small_max=0")
    assert read_directory().keys() == {"experiment.json", "run.sh", "setting-1.csv", "setting-2.csv", "notes.txt"}


@pytest.mark.parametrize("result_file", ["setting-3_result.csv", "setting-1_partial.csv"])
def test_experiment_with_results_is_never_changed(toy_rules, result_file):
    write_experiment(toy_rules)
    Path("out", result_file).write_text("timings")
    before = read_directory()
    write_experiment(toy_rules)
    with pytest.raises(tilerules.InputError, match=f"has results of another experiment, such as {result_file}"):
        write_experiment(toy_rules, "small_max=0")
    assert read_directory() == before


def test_foreign_file_is_never_replaced(toy_rules):
    Path("run.sh").write_text("mine")
    with pytest.raises(tilerules.InputError, match=r"run\.sh exists, and is not part of an experiment"):
        write_experiment(toy_rules, out=".")


def test_failed_write_restores_earlier_experiment(toy_rules, monkeypatch):
    write_experiment(toy_rules)
    before, commit_file = read_directory(), atomic_file._commit_file

    def fail_on_manifest(staged):
        if staged.path.name == "experiment.json":
            raise OSError("disk full")
        commit_file(staged)

    monkeypatch.setattr(atomic_file, "_commit_file", fail_on_manifest)
    with pytest.raises(tilerules.InputError, match="disk full"):
        write_experiment(toy_rules, "buffer=16")
    assert read_directory() == before


def test_script_quotes_paths_and_resumes_after_failure(toy_rules):
    directory = Path("a 'b' $HOME; *")
    script = write_experiment(toy_rules, out=directory).script
    stub = Path("stub").absolute()
    stub.write_text('#!/bin/sh\necho "$TILERULES_TOY_PARAMS $8" > "$7"\n[ "$TILERULES_TOY_PARAMS" != "$FAILING" ]\n')
    stub.chmod(0o755)

    def run_script(argument, failing_setting):
        environment = os.environ | {"PYTHON": str(stub), "FAILING": failing_setting}
        return subprocess.run(["sh", script, argument], env=environment, capture_output=True, check=False).returncode

    assert (run_script("first run", "small_max=0"), run_script("second run", "")) == (1, 0)
    assert [path.read_text() for path in sorted(directory.glob("setting-*_*"))] == [
        "small_max=64 first run\n",
        "small_max=0 second run\n",
        "small_max=500 first run\n",
    ]


@pytest.mark.parametrize("has_intervals", [True, False])
def test_cover_is_complete_and_minimal_for_intervals(has_intervals):
    def covers_all(matrix, columns):
        return all(set(row) - {0} <= set(row[list(columns)]) for row in matrix)

    for rng in map(np.random.default_rng, range(40)):
        matrix = (rng.random((4, 8)) < 0.25).cumsum(axis=1) if has_intervals else rng.integers(0, 3, (4, 8))
        columns = select_columns(matrix.astype(np.uint16), 8)
        assert covers_all(matrix, columns)
        smaller_covers = combinations(range(8) if has_intervals else columns, len(columns) - 1)
        assert not any(covers_all(matrix, smaller) for smaller in smaller_covers)
