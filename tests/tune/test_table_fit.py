"""`tune --table`, on simulated timings."""

import json
import re
import textwrap

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import ROOT
from tests.support.simulated_timings import simulate_mla_prolog_timings, simulate_timings, write_timings
from tests.support.toy import build_toy_files, write_files
from tilerules.tune import table_ensemble, table_fit, table_learner

KNOBS = """\
platform: Ascend910B1
knobs:
  rows: {default: 8, range: [0, 100000]}
  width: {default: 32, range: [1, 100000]}
  flag: {default: false}
call:
  inputs: {x: {dtype: float16, shape: [rows, width]}}
  attrs: {flag: flag}
"""
HEAD = """\
steps:
  - check: rank
    require: {x.rank: 2}
  - let: {rows: "x.shape[0]", width: "x.shape[1]"}
  - table: kernel  # The comment stays.
    rows:
"""
TAIL = "  # So does this one.\n  - let: {tiling_key: code(template), block_dim: 1, workspace: rows + width}\n"
DEFAULT_ROW = "- id: otherwise\n  then: {template: plain}\n"


def write_pack(directory, rows=DEFAULT_ROW, *, tail=TAIL, manifest=None, **files):
    manifest = {"templates": "{plain: A., tall: B., empty: C.}", "stages": "[main]"} | (manifest or {})
    main = HEAD + textwrap.indent(rows, " " * 6) + tail
    write_files(directory, build_toy_files(manifest=manifest, main=main, knobs=KNOBS, **files))
    return directory / "toy/main.yaml"


def fit_table(directory, is_tall_faster=lambda rows, width: rows > 256, widths=(16, 64), **options):
    timings = [
        {"rows": rows, "width": width, "template": template, "duration_us": duration}
        for rows in (round(16 * 1.25**exponent) for exponent in range(24))
        for width in widths
        for template, duration in (("plain", 10), ("tall", 5 if is_tall_faster(rows, width) else 20))
    ]
    return tilerules.tune(
        directory, "toy", write_timings(directory / "timings.csv", timings), table="kernel", **options
    )


def select_template(directory, **knobs):
    rules = tilerules.Rules(directory)
    return rules.evaluate(rules.case("toy", **knobs)).template


@pytest.fixture(autouse=True)
def shorten_search(request, monkeypatch):
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(table_learner, "FULL_BUDGET", table_learner.SearchBudget(8, 4))
        monkeypatch.setattr(table_learner, "FOLD_BUDGET", table_learner.SearchBudget(8, 4))
        monkeypatch.setattr(table_ensemble, "MEMBER_ITERATIONS", 2)
        monkeypatch.setattr(table_fit, "FOLD_COUNT", 2)


@pytest.mark.parametrize(("pack_format", "newline"), [("2", "\n"), pytest.param("1", "\r\n", marks=pytest.mark.slow)])
def test_write_replaces_only_the_rows(tmp_path, pack_format, newline):
    stage = write_pack(tmp_path, manifest={"format": pack_format})
    if pack_format == "1":
        (tmp_path / "toy/pack.yaml").write_text((tmp_path / "toy/pack.yaml").read_text().replace("bugfixes", "mends"))
    stage.write_text(stage.read_text(), newline=newline)
    result = fit_table(tmp_path, write=True)
    rows = """\
      - id: large-rows
        doc: 22 measured calls, 2.00x as fast as with the rows below.
        when: {rows: "> 256"}
        then: {template: tall}
      - id: otherwise
        doc: 26 measured calls.
        then: {template: plain}
"""
    assert stage.read_bytes() == (HEAD + rows + TAIL).replace("\n", newline).encode()
    assert result.fit.in_sample.speedup == pytest.approx(2 ** (22 / 48))
    assert result.fit.regret == 0


def test_write_keeps_a_flow_list_in_flow_style(tmp_path):
    write_pack(
        tmp_path, "[{id: none, when: {rows: 0}, then: {template: empty}}, {id: rest, then: {template: plain}}]\n"
    )
    assert fit_table(tmp_path, write=True).write.status == "written"
    assert [select_template(tmp_path, rows=rows) for rows in (0, 100, 1000)] == ["empty", "plain", "tall"]


def test_bugfix_rows_and_unmeasured_rows_are_kept_verbatim(tmp_path):
    kept_rows = """\
- id: none   # no timing has 0 rows
  when: {rows: 0}
  then: {template: empty}
# The tall kernel loses the tail.
- id: narrow
  bugfix: lost_tail
  when: {width:   "< 32"}
  then: {template: plain}
  doc: |
    Two
    lines.
"""
    stage = write_pack(tmp_path, kept_rows + DEFAULT_ROW)
    result = fit_table(tmp_path, widths=(16, 64, 128), write=True)
    assert result.fit.table.kept_rows == ["none", "narrow"]
    assert stage.read_text().startswith(HEAD + textwrap.indent(kept_rows, " " * 6))
    assert [select_template(tmp_path, rows=1000, width=width) for width in (16, 64)] == ["plain", "tall"]


def test_learned_row_inherits_the_conditions_that_no_timing_violates(tmp_path):
    row = '- {id: tall, when: {flag: false, rows: "> 2000", width: [16, 64, 128]}, then: {template: tall}}\n'
    write_pack(tmp_path, row + DEFAULT_ROW)
    result = fit_table(tmp_path, lambda rows, width: rows > 256 and width > 16, widths=(16, 64, 128), write=True)
    assert result.fit.table.rows[0].when == {"rows": "> 256", "width": "[64, 128]", "flag": "false"}
    assert [select_template(tmp_path, rows=1000, width=64, flag=flag) for flag in (False, True)] == ["tall", "plain"]


def test_guarded_last_row_is_followed_by_the_old_default(tmp_path):
    exception = "{bugfix: lost_tail, when: {flag: true}}"
    row = f'- id: tall\n  when: {{rows: "> 2000"}}\n  unless: [{exception}]\n  then: {{template: tall}}'
    write_pack(tmp_path, f"{row}\n{DEFAULT_ROW}")
    assert fit_table(tmp_path, lambda rows, width: True, write=True).write.status == "written"
    assert [select_template(tmp_path, rows=10, flag=flag) for flag in (False, True)] == ["tall", "plain"]


def test_table_never_rejects_a_measured_call(tmp_path):
    write_pack(tmp_path, tail=TAIL + '  - {ensure: fits, when: {template: tall}, require: {width: "<= 32"}}\n')
    assert fit_table(tmp_path).fit.in_sample.changed_call_count == 11


def test_calls_timed_only_with_their_current_plan_keep_it(tmp_path):
    write_pack(tmp_path)
    timings = [{"rows": rows, "template": "plain", "duration_us": 10} for rows in range(10, 610, 10)]
    timings += [{"rows": rows, "template": "tall", "duration_us": 5} for rows in range(310, 610, 10)]
    gain = tilerules.tune(tmp_path, "toy", write_timings(tmp_path / "t.csv", timings), table="kernel").fit.in_sample
    assert (gain.changed_call_count, gain.unmeasured_call_count) == (30, 0)


def test_columns_and_max_rows_limit_the_table(tmp_path):
    write_pack(tmp_path)
    table = fit_table(tmp_path, columns=["x.size"], max_rows=2).fit.table
    assert [list(row.when) for row in table.rows] == [["x.size"], []]


def test_example_that_names_a_removed_row_is_reported(tmp_path):
    examples = "examples:\n- {id: named, rows: [kernel.rest]}\n- {id: small, expect: {template: plain}}\n"
    write_pack(tmp_path, DEFAULT_ROW.replace("otherwise", "rest"), examples=examples)
    assert fit_table(tmp_path, write=True).write.failing_examples == ["named: the row `kernel.rest` no longer exists"]


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (DEFAULT_ROW, {"columns": ["template"]}, "in scope before the table"),
        ("- {id: none, when: {rows: 0}, then: {template: empty}}\n" + DEFAULT_ROW, {"max_rows": 1}, "minimum is 2"),
        ("- &row {id: otherwise, then: {template: plain}}\n", {}, "anchor"),
        (DEFAULT_ROW + "@hit: unique\n", {}, "hit: first"),
    ],
)
def test_table_that_cannot_be_fitted_is_an_input_error(tmp_path, rows, options, expected):
    stage = write_pack(tmp_path, rows)
    stage.write_text(stage.read_text().replace("  @", ""))
    with pytest.raises(tilerules.InputError, match=expected):
        fit_table(tmp_path, **options)


@pytest.mark.slow
def test_html_report_plots_the_old_and_new_thresholds(rules, tmp_path):
    file = write_timings(tmp_path / "simulated.csv", simulate_mla_prolog_timings(rules))
    page = invoke_cli(
        "tune", "mla_prolog", file, "--rules", ROOT / "rules", "--table", "template", "--format", "html"
    ).stdout
    spec = json.loads(re.search(r'<script type="application/json">(.*?)</script>', page)[1])
    old, new = spec["hconcat"][0]["layer"][0]["data"]["values"]
    assert old == {"value": 8192, "threshold": "old"}
    assert new["value"] == pytest.approx(3000, rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("table", ["start_cores", "template", "scattered_seed"])
def test_table_of_tile_is_learned_from_timings_with_params(rules, tmp_path, table):
    calls = [
        {"platform": "Ascend910B1", "shape": [rows, width], "multiples": [2, copies]}
        for rows in (1, 4, 30, 500)
        for width in (3, 8, 100)
        for copies in (1, 6, 90)
    ]
    settings = [{"core_per_row_max_bytes": limit, "one_core_max_bytes": limit} for limit in (0, 3000, 2**24)]
    rows = simulate_timings(rules, "tile", calls, settings, lambda _, result: 10 + result.block_dim, noise=0)
    result = tilerules.tune(ROOT / "rules", "tile", write_timings(tmp_path / "simulated.csv", rows), table=table)
    assert result.fit.regret <= result.regret
