"""Edge cases of `tune`, on simulated timings."""

import numpy as np
import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.simulated_timings import write_timings
from tests.tune.test_table_fit import (  # noqa: F401
    DEFAULT_ROW,
    TAIL,
    fit_table,
    select_template,
    shorten_search,
    write_pack,
)
from tilerules.tune.table_learner import learn_table
from tilerules.tune.table_model import Column, apply_table

EXCEPTION_ROW = """\
- id: tall
  when: {{rows: "> {}"}}
  unless: [{{bugfix: lost_tail, when: {{flag: true}}}}]
  then: {{template: tall}}
"""


def test_row_with_unless_is_replaced_if_its_threshold_is_too_low(tmp_path):
    write_pack(tmp_path, EXCEPTION_ROW.format(30) + DEFAULT_ROW)
    result = fit_table(tmp_path, write=True)
    assert (result.write.status, result.fit.regret) == ("written", 0)
    assert [select_template(tmp_path, rows=rows) for rows in (100, 1000)] == ["plain", "tall"]
    assert select_template(tmp_path, rows=1000, flag=True) == "plain"


def test_row_with_unless_is_kept_if_it_selects_the_fastest_plans(tmp_path):
    write_pack(tmp_path, EXCEPTION_ROW.format(2000) + DEFAULT_ROW)
    fit = fit_table(tmp_path).fit
    assert (fit.table.kept_rows, fit.regret) == (["tall"], 0)


def test_learned_row_inherits_accept(tmp_path):
    accept = "accept: {division-by-zero: The vendor divides by zero too.}"
    stage = write_pack(
        tmp_path,
        f'- id: tall\n  when: {{rows: "> 2000"}}\n  then: {{template: tall, steps: 1}}\n'
        f"- id: otherwise\n  {accept}\n  then: {{template: plain, steps: width // rows}}\n",
        tail=TAIL.replace("rows + width", "steps"),
    )
    assert fit_table(tmp_path, write=True).write.status == "written"
    assert accept in stage.read_text()


def test_template_timing_does_not_change_other_fields_of_the_current_plan(tmp_path):
    rows = """\
- {id: single, when: {width: "> 32"}, then: {template: plain, buffers: 1}}
- {id: double, when: {rows: "< 2000"}, then: {template: plain, buffers: 2}}
- {id: otherwise, then: {template: tall, buffers: 2}}
"""
    write_pack(tmp_path, rows, tail=TAIL.replace("rows + width", "buffers"))
    timings = [
        {"rows": rows, "width": width, "template": template, "duration_us": duration}
        for rows, width in [(10, 64), *((rows, 16) for rows in range(20, 220, 10))]
        for template, duration in (("plain", 10), ("tall", 20))
    ]
    file = write_timings(tmp_path / "timings.csv", timings)
    gain = tilerules.tune(tmp_path, "toy", file, table="kernel", columns="flag").fit.in_sample
    assert (gain.changed_call_count, gain.unmeasured_call_count) == (1, 1)


def write_mla_prolog_timings(path, crossover_tokens, platforms=("Ascend950PR_9589",)):
    timings = [
        {"platform": platform, "tokens": tokens, "weight_quant": "mxfp8", "template": template, "duration_us": duration}
        for platform in platforms
        for tokens in range(500, 20_000, 500)
        for template, duration in (("split_n", 2 * tokens), ("split_m", crossover_tokens + tokens))
    ]
    return write_timings(path, timings)


@pytest.mark.parametrize("seed", range(3))
def test_crossover_that_changes_few_calls_is_significant(rules, tmp_path, seed):
    file = write_mla_prolog_timings(tmp_path / "timings.csv", 12_700)
    fit = tilerules.tune(rules, "mla_prolog", file, params="split_m_min_tokens", seed=seed).fit
    assert fit.params[0].optimal_interval == (12_501, 13_000)
    assert fit.cross_validated.is_significant


def test_call_label_names_the_platform_if_there_are_several(rules, tmp_path):
    platforms = ("Ascend950PR_9589", "Ascend950DT_9582")
    result = tilerules.tune(rules, "mla_prolog", write_mla_prolog_timings(tmp_path / "timings.csv", 3000, platforms))
    expected = [f"tokens=8000 weight_quant=mxfp8 platform={platform}" for platform in platforms]
    assert [loss.call for loss in result.largest_losses[:2]] == expected


def test_unwritable_report_path_leaves_the_rules_unchanged(tmp_path):
    stage = write_pack(tmp_path)
    original = stage.read_bytes()
    fit_table(tmp_path)
    options = ["--rules", tmp_path, "--table", "kernel", "--write", "--out", tmp_path / "missing/fit.json"]
    outcome = invoke_cli("tune", "toy", tmp_path / "timings.csv", *options)
    assert (outcome.exit_code, stage.read_bytes()) == (2, original)
    assert "does not exist" in outcome.stderr


def test_large_gain_on_four_calls_gets_a_row():
    sizes = np.arange(1, 17) * 100
    costs = np.where((sizes <= 400)[:, None], [1.0, 0.0], [0.0, 1.0])
    table = learn_table([Column("size", "integer", sizes)], costs)
    assert apply_table(table, [Column("size", "integer", sizes)]).tolist() == [1] * 4 + [0] * 12
