"""`diff` proves equivalent edits, finds counterexamples for the others, and reports risks."""

import json
import shutil

import jsonschema
import measure_diff
import pytest

import tilerules
from tests.support.cli import assert_reproduces, invoke_cli
from tests.support.marks import mark_slow_except
from tests.support.paths import ROOT
from tests.support.reference import PACKS
from tests.support.toy import build_toy_case, compare_edit, load_toy, write_edited_pack
from tilerules.analysis.equivalence import prove_equivalence

SMALL_ROW = '      - {id: small, when: {rows: "<= small_max", flag: false}, then: {template: one}}\n'
EXACT_ROW = "      - {id: exact, when: {mode: exact, flag: true}, then: {template: one}}\n"
WIDE_ROW = '      - {id: wide, when: {width: "> 512"}, then: {template: wide}}\n'
SINGLE_ROW = "      - {id: single, when: {template: one}, then: {cores: 1}}\n"
SPREAD_ROW = '      - {id: spread, when: {template: [wide, plain]}, then: {cores: "min(rows, platform.aiv_cores)"}}\n'
SPLIT_ROWS = SPREAD_ROW.replace("[wide, plain]", "wide") + SPREAD_ROW.replace("[wide, plain]", "plain").replace(
    "spread", "rest"
)

EQUIVALENT_EDITS = {
    "layout": (
        ("steps:\n", "# A comment.\nsteps:\n\n", "The widest piece.", "Other words.", "units * 16", "units*16"),
        [],
    ),
    "order of keys": (("mode: exact, flag: true", "flag: true, mode: exact"), []),
    "renamed let": (("piece: min", "part: min", "{piece: piece", "{piece: part", '{piece: "', '{part: "'), ["renamed"]),
    "exclusive rows swapped": ((SMALL_ROW + EXACT_ROW, EXACT_ROW + SMALL_ROW), ["moved"]),
    "exclusive rows with other outputs swapped": ((SINGLE_ROW + SPREAD_ROW, SPREAD_ROW + SINGLE_ROW), ["moved"]),
    "row split": ((SPREAD_ROW, SPLIT_ROWS), ["changed", "added"]),
    "cell rewritten": (('"> 512"', '">= 513"'), ["changed"]),
    "check rewritten": (("2..3", "[2, 3]"), ["changed"]),
    "range of a param": (("[0, 100000]", "[0, 9999]"), ["changed"]),
}
BEHAVIOR_CHANGING_EDITS = {
    "overlapping rows swapped": ((EXACT_ROW + WIDE_ROW, WIDE_ROW + EXACT_ROW), "row"),
    "row removed": ((WIDE_ROW, ""), "row"),
    "check loosened": (("2..3", "2..4"), "check"),
    "check renamed": (("check: rank", "check: axes"), "check"),
    "invariant tightened": (("<= 2048", "<= 1000"), "invariant"),
    "formula": (("ceil_div(rows, cores)", "rows // cores"), "formula"),
    "unread formula that can fail": (("      each:", "      spare: 7 // (width - 77)\n      each:"), "formula"),
    "unread index": (("      each:", "      spare: x.shape[2]\n      each:"), "formula"),
    "unread float": (
        ("      each:", "      spare: ratio - ratio * 1e38 * 1e38 + ratio * 1e38 * 1e38\n      each:"),
        "formula",
    ),
    "fit added": (("  - ensure", "  - {fit: int8, values: [rows]}\n  - ensure"), "fit"),
    "only the vendor's formula": (("wrap32(2 * width)", "2 * width"), "formula"),
    "default of an attribute": (("ratio: 1.0", "ratio: 2.0"), "signature"),
    "type of a field": (("{uint32: [piece", "{uint8: [piece"), "struct"),
    "value of a field": (("each: each", "each: rows"), "field"),
    "order of templates": (("plain: By rows., one: One core.", "one: One core., plain: By rows."), "enum"),
    "pick of a search": (("max: size", "min: size"), "search"),
    "range of a search": (("range(1, 5)", "range(1, 6)"), "search"),
    "hit policy": (("table: template\n", "table: template\n    hit: unique\n"), "table"),
    "guard": (("check: rank\n", "check: rank\n    when: {flag: false}\n"), "guard"),
}


@pytest.mark.parametrize("name", EQUIVALENT_EDITS)
def test_proof_of_equivalent_edit_returns_same(tmp_path, name):
    replacements, actions = EQUIVALENT_EDITS[name]
    old, new = (
        tilerules.Rules(write_edited_pack(tmp_path / "old")),
        tilerules.Rules(write_edited_pack(tmp_path / "new", *replacements)),
    )
    (pack,) = tilerules.whatif(old, new).packs
    assert (pack.verdict, pack.calls_tried, [edit.action for edit in pack.edits]) == ("same", 0, actions)


SHORT_FACTORS = """
- when: {x.rank: 1}
  steps: [{let: {doubled: "prod(times(x.shape, [2]))"}}]
  otherwise: {doubled: 0}
- let: {out: "%s if x.rank == 2 and x.size > 0 else doubled"}
- {check: odd, require: {out: not 2}}
"""
FAILING_FIELD = """
- candidates: tries
  for: {i: "range(0, 4)"}
  let: {share: 10 // (i - n), next: i + 1, cost: i + 0 * %s}
- {search: best, in: tries, pick: {min: cost}}
"""


@pytest.mark.parametrize(
    ("steps", "before", "after", "case"),
    [
        (SHORT_FACTORS, 1, 2, build_toy_case([3, 4])),
        (FAILING_FIELD, "next", "share", build_toy_case(n=1)),
        ("- let: {spare: %s}", "ratio > 0.5", "true", build_toy_case(ratio=float("nan"))),
    ],
    ids=["a formula that the call skips", "a field that the pick now reads", "a float that is no longer read"],
)
def test_proof_fails_for_edit_that_changes_an_error_case(tmp_path, steps, before, after, case):
    old, new = (load_toy(tmp_path / side, steps % formula) for side, formula in (("old", before), ("new", after)))
    assert old.evaluate(case).get_comparison_key() != new.evaluate(case).get_comparison_key()
    assert prove_equivalence(old.get_configured_pack("toy"), new.get_configured_pack("toy")) is None


def test_search_skips_guard_of_added_check(tmp_path):
    check = "  - {check: narrow, when: {flag: true}, require: {width: '< 9'}}\n  - ensure"
    edits = compare_edit(tmp_path, "  - ensure", check).packs[0].edits
    assert [(edit.kind, bool(edit.calls_tried or edit.examples)) for edit in edits] == [
        ("guard", False),
        ("check", True),
    ]


def test_edits_exclude_generated_steps(tmp_path):
    table = "  - {table: odd, hit: any, rows: [{id: three, when: {rows: 3}}]}\n  - ensure"
    result = compare_edit(tmp_path, "{size: units * 16}", "{size: units * 16, half: units}", "  - ensure", table)
    assert [edit.name for edit in result.packs[0].edits] == ["pieces.half", "odd", "odd.three"]


@pytest.mark.parametrize("name", mark_slow_except(BEHAVIOR_CHANGING_EDITS, *list(BEHAVIOR_CHANGING_EDITS)[::4]))
def test_search_finds_counterexample_for_behavior_change(tmp_path, name):
    replacements, kind = BEHAVIOR_CHANGING_EDITS[name]
    old, new = (
        tilerules.Rules(write_edited_pack(tmp_path / "old")),
        tilerules.Rules(write_edited_pack(tmp_path / "new", *replacements)),
    )
    result = tilerules.whatif(old, new, effort=0.2)
    assert result.verdict == "changed"
    assert kind in {edit.kind for edit in result.packs[0].edits if edit.examples}
    for example in result.examples:
        before, after = (rules.variant(vendor=example.vendor).evaluate(example.case) for rules in (old, new))
        assert (before, after) == (example.before, example.after)
        assert before.get_comparison_key() != after.get_comparison_key()


@pytest.mark.slow
def test_verdict_without_proof_or_counterexample_is_unknown(tmp_path):
    result = compare_edit(tmp_path, "min(width, buffer)", "min(gcd(width, width), buffer)")
    assert result.verdict == "unknown"
    assert f"{result.packs[0].calls_tried:,} calls tried" in result.packs[0].basis


@pytest.mark.slow
def test_diff_with_several_edits_attributes_examples_separately(tmp_path):
    result = compare_edit(
        tmp_path, "value: 64", "value: 70", "2..3", "2..4", SINGLE_ROW + SPREAD_ROW, SPREAD_ROW + SINGLE_ROW, effort=0.3
    )
    examples_by_kind = {edit.kind: edit.examples for edit in result.packs[0].edits}
    assert examples_by_kind["param"][0].region == "65 <= rows <= 70 and flag == false"
    assert examples_by_kind["param"][0].knobs["rows"] == 65
    assert (
        examples_by_kind["check"][0].before.check,
        len(examples_by_kind["check"][0].case["inputs"]["x"]["shape"]),
    ) == ("rank", 4)
    assert examples_by_kind["row"] == []
    for examples in (examples_by_kind["param"], examples_by_kind["check"]):
        assert_reproduces(examples[0])


@pytest.mark.slow
def test_example_command_uses_full_case_if_knobs_differ(tmp_path):
    result = compare_edit(tmp_path, "value: 64", "value: 70", "[rows, width]", "[width, rows]")
    assert any("--case -" in command for command in result.examples[0].commands)
    assert_reproduces(result.examples[0])


@pytest.mark.parametrize(
    ("replacements", "codes"),
    [
        (("value: 64", "value: 63"), {"example", "version"}),
        (("value: 64", "value: 65", "1.0.0", "1.1.0"), set()),
        (("value: 1024", "value: 4096", "1.0.0", "1.1.0"), {"invariant"}),
        (("2..3", "2", "1.0.0", "1.1.0"), {"refusal"}),
        (("flag: 10", "flag: 100", "1.0.0", "1.1.0"), {"key"}),
        (("[piece, each, step]", "[each, piece, step]"), {"struct"}),
        ((WIDE_ROW, WIDE_ROW + WIDE_ROW.replace("id: wide", "id: dead")), {"finding"}),
    ],
)
@pytest.mark.slow
def test_diff_reports_expected_risk_codes(tmp_path, replacements, codes):
    assert {risk.code for risk in compare_edit(tmp_path, *replacements).risks} == codes


def test_platform_field_edit_requires_no_version_increase(tmp_path):
    old, new = write_edited_pack(tmp_path / "old"), write_edited_pack(tmp_path / "new")
    platform_template = "{arch: 2201, aic_cores: 24, aiv_cores: %d, ub_bytes: 65536, lib_workspace_bytes: 0}"
    for directory, cores in ((old, 48), (new, 40)):
        (directory / "platforms.yaml").write_text(f"platforms:\n  Ascend910B1: {platform_template % cores}\n")
    result = tilerules.diff(old, new, effort=0.1)
    (edit,) = result.packs[0].edits
    assert (edit.kind, edit.parts[0].name, edit.examples[0].after.block_dim) == ("platform", "aiv_cores", 40)
    assert result.risks == []


def test_diff_reports_added_and_removed_packs_without_loading_unedited_ones(tmp_path):
    old, new = write_edited_pack(tmp_path / "old"), tmp_path / "new"
    for directory in (old, new):
        shutil.copytree(ROOT / "rules" / "tile", directory / "tile")
        (directory / "tile" / "cores.yaml").write_text("this: [would not load")
    for sides, action in (((old, new), "removed"), ((new, old), "added")):
        toy, tile = tilerules.diff(*sides, effort=0.1).packs
        assert (toy.verdict, toy.edits[0].action, tile.verdict, tile.basis) == ("changed", action, "same", "not edited")


def test_diff_with_two_invalid_sides_reports_both_errors(tmp_path):
    result = invoke_cli(
        "diff",
        write_edited_pack(tmp_path / "old", "2..3", "2..nine"),
        write_edited_pack(tmp_path / "new", "rows, cores", "rows, cors"),
    )
    assert (result.exit_code, result.stdout) == (2, "")
    assert "old/toy/main.yaml:6:" in result.stderr
    assert "new/toy/main.yaml:30:" in result.stderr


def test_json_report_is_deterministic_matches_schema_and_applies_gates(tmp_path):
    sides = (
        write_edited_pack(tmp_path / "old"),
        write_edited_pack(tmp_path / "new", "value: 64", "value: 65", "1.0.0", "1.0.1"),
    )
    first, second = (
        invoke_cli("diff", *sides, "--format", "json", "--fail-on", gate) for gate in ("risk,unknown", "change")
    )
    assert (first.exit_code, second.exit_code, first.stdout) == (0, 1, second.stdout)
    jsonschema.validate(json.loads(first.stdout), json.loads((ROOT / "schemas" / "comparison.schema.json").read_text()))


@pytest.mark.parametrize("output_format", ["text", "markdown", "html"])
@pytest.mark.slow
def test_report_escapes_markup_and_control_characters(tmp_path, output_format):
    markup_text = "<img src=x onerror=alert(1)> | [a](http://b)"
    new = write_edited_pack(
        tmp_path / "<b>new\x1b[2J",
        "require: {x.rank: 2..3}",
        f'doc: "{markup_text}"\n    require: {{x.rank: 2}}',
        "value: 64",
        "value: 70",
    )
    report = invoke_cli("diff", write_edited_pack(tmp_path / "old"), new, "--format", output_format).stdout
    assert "onerror" in report
    assert "\x1b" not in report
    assert ("<figure" in report) == (output_format == "html")
    prose = "".join(report.partition("<script>")[0].split("```")[::2])
    assert output_format == "text" or not any(markup in prose.replace("\\<", "") for markup in ("<img", "<b>new"))


@pytest.mark.slow
def test_diff_of_threshold_increased_by_one_finds_single_token_count(tmp_path):
    new = shutil.copytree(ROOT / "rules", tmp_path / "new")
    file = new / "mla_prolog" / "template.yaml"
    file.write_text(file.read_text().replace("value: 8192", "value: 8193"))
    result = tilerules.diff(ROOT / "rules", new)
    example = result.examples[0]
    assert example.region.startswith("tokens == 8192 and weight_quant == mxfp8")
    assert (example.before.template, example.after.template) == ("split_m", "split_n")
    assert result.cases > 0
    assert [pack.pack for pack in result.packs if pack.versions] == ["mla_prolog"]


@pytest.mark.parametrize("pack", mark_slow_except(PACKS, "tile"))
def test_bundled_pack_is_equivalent_to_itself_without_solver(rules, pack):
    assert "same program" in prove_equivalence(
        rules.get_configured_pack(pack), tilerules.Rules().get_configured_pack(pack)
    )


@pytest.mark.shared
def test_search_finds_counterexamples_for_sampled_mutants(shared):
    mutants = measure_diff.sample_mutants(24, seed=1)
    outcomes = {mutant.name: measure_diff.classify_mutant(mutant, shared / "reference") for mutant in mutants}
    assert {name: outcome for name, outcome in outcomes.items() if outcome in ("missed", "wrongly same")} == {}
    assert list(outcomes.values()).count("found") >= 12
