"""`tune` without a fit: regret, repeats, unmatched timings and the comparison of two files. Timings are simulated."""

import math

import numpy as np
import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.toy import write_edited_pack
from tilerules.tune.gain import estimate_mean


def run_tune(directory, text, **options):
    (directory / "timings.csv").write_text(text)
    return tilerules.tune(write_edited_pack(directory), "toy", directory / "timings.csv", platform="910b1", **options)


@pytest.mark.parametrize(
    ("weighting", "expected"), [("equal", 2 ** (1 / 2)), ("count", 2 ** (3 / 4)), ("time", 2 ** (30 / 130))]
)
def test_regret_is_the_weighted_geometric_mean(tmp_path, weighting, expected):
    text = "rows,template,duration_us,count\n8,one,20,3\n8,plain,10,3\n900,one,500,1\n900,plain,100,1\n"
    result = run_tune(tmp_path, text, weighting=weighting)
    assert result.regret == pytest.approx(expected - 1)
    assert [(loss.call, loss.best_plan, loss.lost_us) for loss in result.largest_losses] == [("rows=8", "plain", 30)]


def test_settings_with_the_same_plan_are_repeats(tmp_path):
    result = run_tune(tmp_path, "rows,small_max,duration_us\n8,10,20\n8,20,22\n8,30,90\n8,0,11\n")
    assert (result.measurement_count, result.regret) == (2, pytest.approx(1))


@pytest.mark.parametrize(
    ("column", "rows", "reason"),
    [
        ("small_max", "8,64,one,20\n8,64,plain,1", "under its setting the rules give one"),
        ("block_dim", "8,1,one,20\n900,77,wide,1", "found no setting"),
    ],
)
def test_plan_that_the_rules_cannot_produce_is_reported_and_not_used(tmp_path, column, rows, reason):
    result = run_tune(tmp_path, f"rows,{column},template,duration_us\n{rows}\n")
    (timing,) = result.unmatched_timings
    assert (timing.line, result.call_count, result.regret) == (3, 1, 0)
    assert reason in timing.reason


def test_recorded_setting_is_relative_to_the_files_not_to_overrides(tmp_path):
    (tmp_path / "timings.csv").write_text("rows,buffer,template,duration_us\n8,1024,one,20\n")
    rules = tilerules.Rules(write_edited_pack(tmp_path), params={"toy.small_max": 0})
    result = tilerules.tune(rules, "toy", tmp_path / "timings.csv", platform="910b1")
    assert (result.unmatched_timings, result.unmeasured_call_count) == ([], 1)


def test_two_files_give_a_before_and_after_comparison(tmp_path):
    (tmp_path / "a.csv").write_text("rows,count,duration_us\n8,2,20\n16,1,10\n32,1,5\n")
    (tmp_path / "b.csv").write_text("rows,count,duration_us\n8,2,10\n16,1,11\n")
    files = [f"{tmp_path}/a.csv@small_max=64", f"{tmp_path}/b.csv@small_max=0"]
    comparison = tilerules.tune(write_edited_pack(tmp_path), "toy", files, platform="910b1").comparison
    assert (comparison.before_total_us, comparison.after_total_us, comparison.unpaired_call_count) == (50, 31, 1)
    assert comparison.gain.speedup == pytest.approx(math.sqrt(2 / 1.1))
    assert (comparison.gain.slower_call_count, comparison.gain.worst_regression.call) == (1, "rows=16")
    for output_format in ("text", "markdown", "html"):
        outcome = invoke_cli("tune", "toy", *files, "--rules", tmp_path, "--platform=910b1", "--format", output_format)
        assert "Before and after" in outcome.stdout


@pytest.mark.parametrize("skew", [0, 2])
def test_confidence_interval_covers_the_true_mean(skew):
    rng = np.random.default_rng(0)
    samples = (estimate_mean(rng.normal(size=12), np.zeros(12), rng.lognormal(0, skew, 12)) for _ in range(1000))
    assert 0.9 <= np.mean([abs(mean) <= half_width for mean, half_width in samples]) <= 0.98


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"params": "lost_tail"}, "not a param"),
        ({"params": "small_max", "table": "template"}, "in one run"),
        ({"table": "tmplate"}, "template"),
        ({"columns": "rows"}, "no table"),
        ({"write": True}, "nothing to write"),
        ({"weighting": "size"}, "size"),
    ],
)
def test_invalid_options_are_input_errors(tmp_path, options, expected):
    with pytest.raises(tilerules.InputError, match=expected):
        run_tune(tmp_path, "rows,template,duration_us\n8,one,20\n", **options)
