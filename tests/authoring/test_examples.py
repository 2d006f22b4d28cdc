"""Tests of `tilerules test`."""

import json

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.reference import ENGINES, SAMPLES
from tests.support.toy import build_toy_case, build_toy_files, write_files
from tilerules import RuleError, Rules, TileRulesError
from tilerules.authoring import examples_editor
from tilerules.core.backends.native.library import NativeLibrary

STEPS = """
- table: size
  rows:
    - {id: exact, when: {n: 7777}, then: {out: 3}}
    - {id: vendor-only, when: {n: 5}, then: {out: 4}, unless: [{bugfix: lost_tail, when: {n: 5}}]}
    - {id: small, when: {n: "< 64"}, then: {out: 1}}
    - {id: dead, when: {n: 3}, then: {out: 0}, accept: {dead-row: It is shadowed.}}
    - {id: large, then: {out: 2}}
- let: {tail: {bugfix: lost_tail, fixed: m, vendor: 0}}
- {check: sign, require: {n: ">= 0"}}
- {tiling_data: Data, fields: {out: out, tail: tail, shape: x.shape, third: ratio / 3}}
"""
KNOBS = """
platform: Ascend910B1
knobs: {n: {default: 1, range: [-9, 99999]}}
call: {inputs: {x: {dtype: float16, shape: [4, 3]}}, attrs: {n: n}}
"""
MANIFEST = {"structs": "{Data: [int32: [out, tail], 'int32[8]': [shape], float32: [third]]}"}
VALID_EXAMPLES = "examples:\n- {id: a, expect: {tiling_data: {out: 1}}, rows: [size.small]}\n"


@pytest.fixture
def write_pack(tmp_path):
    """Return a function that writes the toy pack with `examples`, and returns the path of `examples.yaml`."""

    def write_pack_files(examples=None, **files):
        files = {"knobs": KNOBS, "examples": examples} | files
        write_files(
            tmp_path, build_toy_files(STEPS, manifest=MANIFEST, **{name: text for name, text in files.items() if text})
        )
        return tmp_path / "toy" / "examples.yaml"

    return write_pack_files


def run_tests(file, *targets, **options):
    return tilerules.test(Rules(file.parent.parent, engine="python"), targets, **options)


def test_dynamic_quant_examples_pass_on_python_engine(rules):
    report = tilerules.test(rules.variant(engine="python"), ["dynamic_quant"], fail_under=100)
    assert [failure for suite in report.suites for failure in suite.failures] == []
    assert report.passed


@pytest.mark.slow
def test_bundled_examples_pass_and_cover_every_row(rules):
    report = tilerules.test(rules, fail_under=100)
    actual = {suite.name: (suite.failures, suite.uncovered, suite.engines) for suite in report.suites}
    assert actual == dict.fromkeys(rules.source.pack_directories, ([], [], list(ENGINES)))
    assert (report.passed, report.notes) == (True, [])


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ("expect: {block_dim: 2}", "`block_dim` is 1; expected 2"),
        ("expect: {block_dim: true}", "`block_dim` is 1; expected true"),
        ("expect: {tiling_data: {shape: [4]}}", "`tiling_data.shape` is [4, 3]; expected [4]"),
        ("expect: {check: sign}", "expected a rejection by `sign`, but the call gets a plan"),
        ("knobs: {n: -1}, expect: {block_dim: 1}", "expected a plan, but `sign` rejects the call: `n` is -1"),
        ("rows: [size.large]", "expected the row `size.large`, but `size.small` was selected"),
    ],
)
def test_example_with_wrong_expectation_fails_at_its_line(write_pack, example, message):
    file = write_pack(f"{VALID_EXAMPLES}- {{id: b, {example}}}\n")
    result = invoke_cli("test", "--rules", file.parent, "--engine", "python")
    assert result.exit_code == 1
    assert f"{file}:3: b: {message}" in result.stdout
    assert result.stdout.endswith(f"1 passed, 1 failed\nrules: {file.parent}\n")


@pytest.mark.parametrize(
    ("example", "message"),
    [
        ("id: b", "the example `b` has no expected values"),
        ("id: b, expect: {tiling_data: {}}", "the example `b` has no expected values"),
        ("id: b, expect: {check: null}", "`check` has no value"),
        ("id: a, rows: [size.small]", "the example id `a` is already used"),
        ("id: b, expect: {blockdim: 1}", "unknown field `blockdim`; did you mean `block_dim`?"),
        ("id: b, expect: {out: 1}", "unknown field `out`; put it under `tiling_data`"),
        ("id: b, expect: {tiling_data: {tial: 1}}", "unknown field `tial`; did you mean `tail`?"),
        ("id: b, rows: [sise.small]", "unknown table `sise`; did you mean `size`?"),
        ("id: b, rows: [size.smal]", "unknown `size` row `smal`; did you mean `small`?"),
        ("id: b, rows: [small]", "expected TABLE.ROW"),
        ("id: b, knobs: {k: 1}, rows: [size.small]", "unknown knob `k`"),
        ("id: b, set: {limit: 1}, rows: [size.small]", "param or bugfix `limit`"),
        ("id: b, platform: nowhere, rows: [size.small]", "unknown platform"),
        ("id: b, knobs: {n: 1}, case: {op: Toy}, rows: [size.small]", "either `knobs` or a `case`"),
    ],
)
def test_example_malformed_raises_rule_error(write_pack, example, message):
    with pytest.raises(RuleError) as raised:
        run_tests(write_pack(f"{VALID_EXAMPLES}- {{{example}}}\n"))
    assert [(diagnostic.span.line, message in str(diagnostic)) for diagnostic in raised.value.diagnostics] == [
        (3, True)
    ]


def test_coverage_excludes_dead_rows_and_bugfix_formulas(write_pack):
    directory = write_pack(VALID_EXAMPLES).parent
    result = invoke_cli("test", "--rules", directory, "--engine", "python", "--format", "json", "--fail-under", 26)
    (suite,) = json.loads(result.stdout)["suites"]
    assert (result.exit_code, suite["rows"], [row["row"] for row in suite["accepted"]]) == (1, 4, ["size.dead"])
    assert [row["row"] for row in suite["uncovered"]] == ["size.exact", "size.vendor-only", "size.large"]
    assert invoke_cli("test", "--rules", directory, "--engine", "python", "--fail-under", 25).exit_code == 0


def test_stage_unlisted_produces_note(write_pack):
    (note,) = run_tests(write_pack(VALID_EXAMPLES, forgotten="steps: []")).notes
    assert "forgotten.yaml is not in the pack's `stages`" in note


def test_native_engine_without_compiler_is_skipped(write_pack, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    directory = write_pack(VALID_EXAMPLES).parent
    report = tilerules.test(Rules(directory))
    assert (report.passed, report.suites[0].engines) == (True, ["python", "rete"])
    assert "the native engine did not run" in report.notes[0]
    assert invoke_cli("test", "--rules", directory, "--engine", "native").exit_code == 2


def test_update_with_engine_disagreement_fails_without_writing(write_pack, monkeypatch):
    def build_faulty_plan_function(self, params, python_function):
        def increment_workspace(*arguments):
            result, read_flags = python_function(*arguments)
            result.workspace += 1
            return result, read_flags

        return increment_workspace

    monkeypatch.setattr(NativeLibrary, "build_plan_function", build_faulty_plan_function)
    file = write_pack(text := VALID_EXAMPLES.replace("out: 1", "out: 9"))
    (failure,) = tilerules.test(Rules(file.parent), update=True).suites[0].failures
    assert failure.messages[1:] == ["the engines disagree: `workspace` is 0 on python, and 1 on native"]
    assert file.read_text() == text


@pytest.mark.parametrize("mode", [[], ["--vendor"]])
def test_case_file_of_reference_samples_passes(mode):
    result = invoke_cli("test", SAMPLES / "tile.jsonl.gz", *mode)
    assert (result.exit_code, "python, rete, native" in result.stdout) == (0, True)


def test_case_file_with_wrong_cases_reports_each_line(write_pack, tmp_path):
    data = {"out": 1, "tail": 0, "shape": [4, 3, 5]}
    plan = {"template": "plain", "tiling_key": 0, "block_dim": 1, "workspace": 0, "schedule_mode": 0}
    expects = [{"template": "plain", "tiling_data": data}, plan | {"tiling_data": data}, {}, {"blockdim": 1}, 5]
    lines = [json.dumps(build_toy_case() | {"expect": expect}) for expect in expects]
    lines += ["{", json.dumps(build_toy_case(dtype="odd") | {"expect": {"status": "ok"}}), json.dumps(build_toy_case())]
    (cases := tmp_path / "cases.jsonl").write_text("\n".join(lines))
    (suite,) = run_tests(write_pack(), cases).suites
    fragments = [
        "third` is not in the expected",
        "has no expected values",
        "unknown field",
        "mappings",
        "invalid JSON",
        "malformed",
    ]
    actual = [
        (failure.line, fragment in failure.messages[0])
        for failure, fragment in zip(suite.failures, fragments, strict=True)
    ]
    assert actual == [(line, True) for line in range(2, 8)]
    assert (suite.passed, suite.without_expect) == (1, 1)
    cases.write_text(lines[-1])
    with pytest.raises(TileRulesError, match="has an `expect`"):
        run_tests(write_pack(), cases)


FORMATTED_EXAMPLES = """\ufeff# 注释 😀
examples:
  - id: a   # kept
    doc: 中文 😀
    expect: {{template: "plain", block_dim:   {}, tiling_data: {{third: {}, shape: {}}}}}  # too
    rows: [size.{}]

  - id: b
    expect:
      tiling_data:
        shape:
          - {}  # rows
          - 3
      faults:{}
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_update_changes_only_the_values_that_differ(write_pack, newline):
    file = write_pack(
        FORMATTED_EXAMPLES.format(48, 0.5, "[9]", "large", 40, "\n      - lost_tail").replace("\n", newline)
    )
    report = run_tests(file, update=True)
    expected_text = FORMATTED_EXAMPLES.format(1, 0.33333334, "[4, 3]", "small", 4, " []")
    assert file.read_bytes().decode() == expected_text.replace("\n", newline)
    assert (report.passed, [edit.line for edit in report.edits]) == (True, [3, 3, 3, 3, 8, 8])
    assert run_tests(file, update=True).edits == []


@pytest.mark.parametrize(
    "examples",
    [
        "- {id: a, knobs: {n: -1}, expect: {status: ok, block_dim: 1}}",
        "- {id: a, expect: &same {tiling_data: {out: 1}}}\n- {id: b, knobs: {n: 99}, expect: *same}",
        "- id: a\n  expect:\n    faults: [lost_tail,  # why\n      other]",
    ],
)
def test_update_skips_unsafe_edit(write_pack, examples):
    file = write_pack(text := f"examples:\n{examples}\n")
    report = run_tests(file, update=True)
    assert (file.read_text(), report.passed, "is not updated" in report.notes[0]) == (text, False, True)


def test_update_with_failed_verification_writes_nothing(write_pack, monkeypatch):
    monkeypatch.setattr(examples_editor, "_format_flow_style", lambda value: "7")
    file = write_pack(text := VALID_EXAMPLES.replace("out: 1", "out: 9"))
    with pytest.raises(TileRulesError, match="would not parse to the intended values"):
        run_tests(file, update=True)
    assert (file.read_text(), list(file.parent.glob(".*"))) == (text, [])


@pytest.mark.parametrize(
    ("examples", "files"),
    [
        (None, {}),
        (None, {"knobs": None}),
        ("examples: []  # none yet", {}),
        (VALID_EXAMPLES.rstrip(), {}),
        (VALID_EXAMPLES + "doc: 最后\n", {}),
        ("examples:\n    -   id: size-large\n        rows: [size.small]\n# the end\n", {}),
        ("examples: [{id: a, rows: [size.small]}]\n", {}),
    ],
)
@pytest.mark.slow
def test_generate_covers_every_row_and_preserves_existing_text(write_pack, examples, files):
    file = write_pack(examples, **files)
    assert run_tests(file, generate=True, fail_under=100).passed
    text = file.read_text("utf-8")
    remaining = iter(text)
    assert all(character in remaining for character in (examples or "").replace(" []", ""))
    assert ("n: 64}" in text, text.count("vendor: true")) == (True, 1)
    assert (run_tests(file, generate=True).edits, file.read_text("utf-8")) == ([], text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--update", "would edit the packs that are bundled"),
        ("tile --generate", "would edit the packs that are bundled"),
        ("tile --update --set gather_min_row=151", "take no --set"),
        ("cases.jsonl --update", "never a case file"),
        ("cases.jsonl --fail-under 100", "name a pack too"),
        ("no-such.jsonl", "cannot read no-such.jsonl"),
        ("scale", "specify `--rules DIR`"),
        (".", "specify `--rules .`"),
    ],
)
def test_command_with_invalid_arguments_exits_with_error(tmp_path, monkeypatch, line, message):
    monkeypatch.chdir(tmp_path)
    result = invoke_cli("test", *line.split())
    assert (result.exit_code, message in result.stderr) == (2, True)
