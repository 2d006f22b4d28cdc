"""`diff` and `whatif` count every changed call, with each side building its own calls."""

import io
import json
import os
import shutil
import subprocess
import sys

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import DATA_DIRECTORY, ROOT
from tests.support.toy import compare_edit, write_edited_pack
from tilerules.workloads.workload import Workload

REGRESSIONS = DATA_DIRECTORY / "regressions"
BUNDLED_RULES = ROOT / "rules"
TRANSPOSE_EDIT = ("shape: [rows, width]", "shape: [width, rows]")
WORKLOAD = "over: {rows: [%s]}\ncalls:\n  - {id: %s, op: toy, knobs: {rows: rows}}\n"


def edit_bundled_rules(tmp_path, file, old_text, new_text):
    path = shutil.copytree(BUNDLED_RULES, tmp_path / "rules") / file
    assert old_text in path.read_text()
    path.write_text(path.read_text().replace(old_text, new_text))
    return tmp_path / "rules"


def apply_patch(tmp_path, name):
    lines = (REGRESSIONS / name).read_text().splitlines()
    old_line, new_line = (next(line[1:] for line in lines if line.startswith(sign + " ")) for sign in "-+")
    return edit_bundled_rules(tmp_path, lines[2].removeprefix("+++ b/rules/"), old_line, new_line)


def write_workloads(tmp_path, *definitions):
    directories = [write_edited_pack(tmp_path / name) for name in ("old", "new")]
    for directory, definition in zip(directories, definitions, strict=True):
        (directory / "workloads").mkdir()
        (directory / "workloads" / "model.yaml").write_text(WORKLOAD % definition)
    return directories


@pytest.mark.parametrize("engine", ["python", "native"])
def test_sign_changes_in_two_float_fields_do_not_cancel(engine):
    old = tilerules.Rules(REGRESSIONS / "float_sign", engine=engine)
    assert tilerules.whatif(old, old.variant(params={"probe.sign": -1}), sweep={"rows": "1..100"}).changed == 100


def test_knobs_edit_changes_bundled_workload(tmp_path):
    new = apply_patch(tmp_path, "knobs_edit.patch")
    result = tilerules.whatif(BUNDLED_RULES, new, "deepseek-v3", platform="910b1", effort=0.01)
    assert (result.verdict, result.cases, result.changed) == ("changed", 216, 27)


@pytest.mark.slow
def test_attribute_default_edit_rejects_bundled_calls(tmp_path):
    new = edit_bundled_rules(tmp_path, "dequant_swiglu_quant/pack.yaml", "clamp_limit: 7.0", "clamp_limit: 0.0")
    result = tilerules.whatif(BUNDLED_RULES, new, "deepseek-v3", platform="950PR_9589", effort=0.01)
    assert (result.verdict, result.newly_refused) == ("changed", 135)


@pytest.mark.slow
def test_sources_edit_is_changed_without_a_profile(tmp_path):
    result = tilerules.whatif(BUNDLED_RULES, apply_patch(tmp_path, "sources_edit.patch"))
    assert result.verdict == "changed"
    assert [edit.kind for pack in result.packs for edit in pack.edits if edit.examples] == ["sources"]


@pytest.mark.shared
def test_sources_edit_changes_profile_call(tmp_path, shared):
    profile = shared / "workloads/profiler/kernel_details_a3_glm53_prefill_dsq.csv"
    (transition,) = tilerules.whatif(
        BUNDLED_RULES, apply_patch(tmp_path, "sources_edit.patch"), profile, platform="910_9362"
    ).moves
    assert (transition.calls, transition.example.before.tiling_key, transition.example.after.tiling_key) == (
        1,
        30013,
        10009,
    )


@pytest.mark.parametrize(
    ("old_formula", "new_formula"),
    [("0.0", "-0.0"), ("ratio", "ratio if ratio != 0.0 else 0.0"), ("min(ratio, 0.0)", "min(0.0, ratio)")],
)
def test_formulas_that_differ_in_the_sign_of_zero_are_not_proved_same(tmp_path, old_formula, new_formula):
    old = write_edited_pack(tmp_path / "old", "scale: ratio", f'scale: "{old_formula}"')
    new = write_edited_pack(tmp_path / "new", "scale: ratio", f'scale: "{new_formula}"')
    result = tilerules.whatif(old, new, effort=0.01)
    assert result.verdict != "same"
    if old_formula == "0.0":
        assert result.verdict == "changed"
        assert [(part.before, part.after) for part in result.packs[0].edits[0].parts] == [("0.0", "-0.0")]


@pytest.mark.parametrize("engine", ["python", "native"])
def test_bugfix_that_changes_the_sign_of_zero_is_a_fault(tmp_path, engine):
    directory = shutil.copytree(REGRESSIONS / "float_sign", tmp_path / "rules")
    with (directory / "probe/pack.yaml").open("a") as stream:
        stream.write("mends: {zero_sign: The zero is negative.}\n")
    stage = directory / "probe/result.yaml"
    text = stage.read_text().replace("workspace: 0", "workspace: 0, zero: {mend: zero_sign, is: 0.0, vendor: -0.0}")
    stage.write_text(text.replace("float(-sign)", "zero"))
    rules = tilerules.Rules(directory, engine=engine)
    assert rules.evaluate(rules.case("probe")).faults == ["zero_sign"]
    assert repr(rules.variant(vendor=True).evaluate(rules.case("probe")).tiling_data["high"]) == "-0.0"


def test_knobs_edit_is_changed_without_a_workload(tmp_path):
    result = compare_edit(tmp_path, "default: 8,", "default: 800,")
    assert (result.verdict, result.examples[0].before.template, result.examples[0].after.template) == (
        "changed",
        "one",
        "plain",
    )


def test_sweep_builds_calls_on_each_side(tmp_path):
    old, new = write_edited_pack(tmp_path / "old"), write_edited_pack(tmp_path / "new", *TRANSPOSE_EDIT)
    assert tilerules.whatif(old, new, sweep={"rows": "31..33"}).changed == 2


@pytest.mark.slow
def test_call_that_only_one_side_builds_is_counted(tmp_path):
    narrow, wide = (
        write_edited_pack(tmp_path / "old", "8, range: [1, 100000]", "8, range: [1, 10]"),
        write_edited_pack(tmp_path / "new"),
    )
    (knob_file := tmp_path / "calls.csv").write_text("op,rows\ntoy,10\ntoy,11\ntoy,12\n")
    assert tilerules.whatif(narrow, wide, sweep={"rows": "9..12"}).newly_accepted == 2
    assert tilerules.whatif(wide, narrow, knob_file, platform="910b1").newly_refused == 2


def test_standard_input_is_read_by_both_sides(tmp_path, monkeypatch):
    old, new = write_edited_pack(tmp_path / "old"), write_edited_pack(tmp_path / "new", *TRANSPOSE_EDIT)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"op,rows\ntoy,32\ntoy,100\n")))
    result = tilerules.whatif(old, new, "-", platform="910b1")
    assert (result.cases, result.changed) == (2, 1)
    assert result.moves[0].example.call == "standard input:2 on Ascend910B1"


def test_workload_definition_edit_is_changed(tmp_path):
    result = tilerules.diff(*write_workloads(tmp_path, ("1, 2", "a"), ("1, 2, 3", "a")), platform="910b1")
    assert (result.verdict, result.cases, result.newly_accepted) == ("changed", 3, 1)


def test_renamed_workload_call_is_same(tmp_path):
    result = tilerules.diff(*write_workloads(tmp_path, ("1, 2", "a"), ("1, 2", "b")), "model", platform="910b1")
    assert (result.verdict, result.cases, result.changed) == ("same", 2, 0)


def test_workload_is_read_once_if_both_sides_build_the_same_calls(tmp_path, monkeypatch):
    reads, read_parts = [], Workload.iter_parts
    monkeypatch.setattr(
        Workload, "iter_parts", lambda self, merge=True: reads.append(merge) or read_parts(self, merge=merge)
    )
    (case_file := tmp_path / "case.json").write_text(
        json.dumps(tilerules.Rules(write_edited_pack(tmp_path / "old")).case("toy"))
    )
    result = tilerules.whatif(
        tmp_path / "old", write_edited_pack(tmp_path / "new", "value: 64", "value: 4"), case_file, effort=0.01
    )
    # Verifying an example's `--case` locator reads with `merge=False`.
    assert (result.changed, reads.count(True)) == (1, 1)


def test_series_with_spaces_has_a_row_for_each_value(tmp_path):
    output = invoke_cli("whatif", "--rules", write_edited_pack(tmp_path), "--set", "toy.small_max=64, 4096").stdout
    assert [line.split()[:2] for line in output.splitlines()[2:4]] == [
        ["small_max=64", "same"],
        ["small_max=4096", "changed"],
    ]


def run_with_closed_output(*arguments):
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end) as stream:
        command = [sys.executable, "-m", "tilerules", *map(str, arguments), "--engine", "python"]
        return subprocess.run(command, stdout=stream, check=False).returncode


@pytest.mark.slow
def test_write_precedes_output_to_a_closed_pipe(tmp_path):
    assert (
        run_with_closed_output("whatif", "--rules", write_edited_pack(tmp_path), "--set", "toy.small_max=70", "--write")
        == 141
    )
    assert "value: 70" in (tmp_path / "toy/main.yaml").read_text()


@pytest.mark.slow
def test_sweep_writes_heatmap_after_the_pipe_closes(tmp_path):
    arguments = ["toy", "rows=1..3000", "--rules", write_edited_pack(tmp_path), "--format", "csv", "--map"]
    assert run_with_closed_output("sweep", *arguments, tmp_path / "piped.txt") == 141
    invoke_cli("sweep", *arguments, tmp_path / "expected.txt", "--engine", "python")
    assert (tmp_path / "piped.txt").read_text() == (tmp_path / "expected.txt").read_text()
