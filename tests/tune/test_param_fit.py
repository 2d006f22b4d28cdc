"""`tune --param`, on simulated timings."""

import json

import numpy as np
import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import ROOT
from tests.support.schemas import build_validator
from tests.support.simulated_timings import (
    MLA_PROLOG_CROSSOVER_TOKENS,
    simulate_mla_prolog_timings,
    simulate_timings,
    write_timings,
)
from tests.support.toy import write_edited_pack
from tilerules.tune import trials
from tilerules.tune.records import TimingSet
from tilerules.tune.timings import read_timings

TILE_PARAMS = ["core_per_row_max_bytes", "core_per_row_min_rows"]
TOY_CALLS = [{"platform": "Ascend910B1", "rows": rows} for rows in range(10, 410, 10)]
TOY_SETTINGS = [{"small_max": 0}, {"small_max": 100000}]


def simulate_toy(rules, crossover_rows, **options):
    def compute_duration_us(knobs, result):
        return 10 * knobs["rows"] / crossover_rows if result.template == "one" else 10

    return simulate_timings(rules, "toy", TOY_CALLS, TOY_SETTINGS, compute_duration_us, **options)


def fit_toy(directory, rows, params="small_max", **options):
    return tilerules.tune(directory, "toy", write_timings(directory / "timings.csv", rows), params=params, **options)


@pytest.fixture
def toy_rules(tmp_path):
    return tilerules.Rules(write_edited_pack(tmp_path))


def test_planted_crossover_of_mla_prolog_is_recovered(rules, tmp_path):
    file = write_timings(tmp_path / "simulated.csv", simulate_mla_prolog_timings(rules))
    result = tilerules.tune(rules, "mla_prolog", file, params="split_m_min_tokens", plots=True)
    assert result.fit.params[0].new_value == pytest.approx(MLA_PROLOG_CROSSOVER_TOKENS, rel=0.1)
    assert result.noise == pytest.approx(0.02, rel=0.2)
    assert result.fit.cross_validated.is_significant
    (plot,) = result.fit.plots
    assert (plot.column, plot.old_thresholds) == ("tokens", [8192])
    assert {point.plan for point in plot.points} == {"split_m", "split_n"}


@pytest.mark.slow
def test_write_puts_the_crossover_of_mla_prolog_into_the_file(rules, tmp_path):
    tilerules.init(tmp_path / "rules", ["mla_prolog"])
    stage = tmp_path / "rules/mla_prolog/template.yaml"
    original = stage.read_bytes()
    file = write_timings(tmp_path / "simulated.csv", simulate_mla_prolog_timings(rules))
    options = "--param", "split_m_min_tokens", "--write", "--rules", tmp_path / "rules"
    outcome = invoke_cli("tune", "mla_prolog", file, *options)
    value = tilerules.Rules(tmp_path / "rules").get_pack("mla_prolog").params["split_m_min_tokens"].value
    assert outcome.exit_code == 0
    assert value == pytest.approx(MLA_PROLOG_CROSSOVER_TOKENS, rel=0.1)
    assert stage.read_bytes() == original.replace(b"value: 8192", b"value: %d" % value)
    assert "one-token-short-of-split-m" in outcome.stdout


@pytest.mark.slow
@pytest.mark.parametrize("repeat_count", [1, 3])
def test_pure_noise_writes_nothing_in_95_of_100_seeds(tmp_path, monkeypatch, repeat_count):
    tilerules.init(tmp_path / "rules", ["mla_prolog"])
    rules = tilerules.Rules(tmp_path / "rules", engine="python")
    rows = simulate_mla_prolog_timings(rules, lambda knobs, _: 20 + 0.1 * knobs["tokens"], noise=0, repeat_count=1)
    timings = read_timings(rules, "mla_prolog", [write_timings(tmp_path / "simulated.csv", rows)]).timings
    durations = [timing.durations_us[0] for timing in timings]
    # The generated code depends on no seed, and compiling it would take most of the time.
    monkeypatch.setattr(trials.TrialRunner, "_run", staticmethod(trials.TrialRunner(rules, "mla_prolog")._run))
    statuses = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        for timing, duration in zip(timings, durations, strict=True):
            timing.durations_us = (duration * rng.lognormal(0, 0.02, repeat_count)).tolist()
        options = {"params": "split_m_min_tokens", "seed": seed, "write": True}
        statuses.append(tilerules.tune(rules, "mla_prolog", TimingSet(timings), **options).write.status)
        if statuses[-1] == "written":
            (tmp_path / "rules/mla_prolog/template.yaml").write_bytes(
                (ROOT / "rules/mla_prolog/template.yaml").read_bytes()
            )
    assert statuses.count("within_noise") >= 95


def simulate_tile(rules):
    """Return timings in which one core per row is faster if there are at least 12 rows and at most 40,000 bytes."""
    calls = [
        {"platform": "Ascend910B1", "shape": [rows, 8], "multiples": [1, copies]}
        for rows in (2, 4, 6, 8, 10, 12, 16, 24)
        for copies in (40, 60, 90, 130, 200, 300, 450, 700)
    ]

    def compute_duration_us(knobs, result):
        rows = knobs["shape"][0]
        if result.block_dim != rows:
            return 10
        return 8 if rows >= 12 and rows * 16 * knobs["multiples"][1] <= 40_000 else 14

    settings = [{"core_per_row_max_bytes": limit, "core_per_row_min_rows": 1} for limit in (0, 2**24)]
    return simulate_timings(rules, "tile", calls, settings, compute_duration_us)


@pytest.mark.slow
def test_interacting_params_of_tile_are_recovered_only_jointly(rules, tmp_path):
    file = write_timings(tmp_path / "simulated.csv", simulate_tile(rules))
    rules = rules.variant(engine="python")
    fit = tilerules.tune(rules, "tile", file, params=TILE_PARAMS).fit
    max_bytes, min_rows = (param.new_value for param in fit.params)
    assert 38_400 <= max_bytes < 49_920
    assert min_rows in (11, 12)
    assert fit.cross_validated.is_significant
    assert fit.regret < 0.002
    # Fitting one param at a time ends in a local optimum, in either order.
    for first, second in (TILE_PARAMS, TILE_PARAMS[::-1]):
        value = tilerules.tune(rules, "tile", file, params=first).fit.params[0].new_value
        assert (
            tilerules.tune(rules.variant(params={f"tile.{first}": value}), "tile", file, params=second).fit.regret
            > 0.01
        )


@pytest.mark.slow
def test_native_trials_give_the_same_fit(rules, tmp_path):
    file = write_timings(tmp_path / "simulated.csv", simulate_tile(rules))
    python, native = (
        tilerules.tune(rules.variant(engine=engine), "tile", file, params=TILE_PARAMS).fit
        for engine in ("python", "native")
    )
    assert native == python


def test_fitted_value_is_round_and_inside_the_optimal_interval(toy_rules, tmp_path):
    (param,) = fit_toy(tmp_path, simulate_toy(toy_rules, 255, noise=0)).fit.params
    assert (param.new_value, param.optimal_interval) == (256, (250, 259))


def test_value_beyond_the_data_stays_near_the_data(toy_rules, tmp_path):
    (param,) = fit_toy(tmp_path, simulate_toy(toy_rules, 1000, noise=0)).fit.params
    assert (param.new_value, param.optimal_interval) == (1024, (400, 100000))


def test_optimal_current_value_is_kept_and_not_written(toy_rules, tmp_path):
    original = (tmp_path / "toy/main.yaml").read_bytes()
    file = write_timings(tmp_path / "timings.csv", simulate_toy(toy_rules, 68))
    outcome = invoke_cli("tune", "toy", file, "--rules", tmp_path, "--param", "small_max", "--write", "--format=json")
    result = json.loads(outcome.stdout)
    assert (outcome.exit_code, result["write"]["status"]) == (1, "within_noise")
    assert result["fit"]["params"][0]["new_value"] == 64
    assert (tmp_path / "toy/main.yaml").read_bytes() == original
    assert list(build_validator(ROOT / "schemas/tune.schema.json").iter_errors(result)) == []


def test_write_changes_only_the_value_and_names_failing_examples(toy_rules, tmp_path):
    original = (tmp_path / "toy/main.yaml").read_text()
    rows = [row | {"duration_us": 5 if row["small_max"] == 0 else 10} for row in simulate_toy(toy_rules, 1)]
    result = fit_toy(tmp_path, rows, write=True)
    value = result.fit.params[0].new_value
    assert result.write.status == "written"
    assert value < 10
    assert (tmp_path / "toy/main.yaml").read_text() == original.replace("value: 64,", f"value: {value},")
    assert [failure.partition(":")[0] for failure in result.write.failing_examples] == ["edge"]


def test_unmeasured_plan_is_not_credited(toy_rules, tmp_path):
    rows = [row for row in simulate_toy(toy_rules, 1000, noise=0) if row["small_max"] == 0 or row["rows"] <= 200]
    fit = fit_toy(tmp_path, rows).fit
    assert fit.params[0].optimal_interval == (200, 209)
    assert fit.in_sample.unmeasured_call_count == 0


def test_changed_call_without_measurement_is_counted(toy_rules, tmp_path):
    rows = [row for row in simulate_toy(toy_rules, 255, noise=0) if row["small_max"] == 0 or row["rows"] != 100]
    gain = fit_toy(tmp_path, rows).fit.in_sample
    expected_speedup = np.prod([255 / rows for rows in range(70, 260, 10) if rows != 100]) ** (1 / 40)
    assert (gain.changed_call_count, gain.unmeasured_call_count) == (19, 1)
    assert gain.speedup == pytest.approx(expected_speedup, rel=1e-3)


def test_call_without_timing_of_its_current_plan_gains_nothing(toy_rules, tmp_path):
    calls = [{"platform": "Ascend910B1", "rows": rows, "width": 2000} for rows in range(100, 130)]
    settings = [{"buffer": 100}, {"buffer": 200}]
    rows = simulate_timings(toy_rules, "toy", calls, settings, lambda _, result: result.tiling_data["piece"])
    result = fit_toy(tmp_path, rows, "buffer", write=True)
    assert (result.unmeasured_call_count, result.fit.in_sample.speedup) == (30, 1)
    assert result.write.status == "within_noise"


def simulate_buffers(rules, widths):
    calls = [{"platform": "Ascend910B1", "rows": rows, "width": width} for rows in range(100, 120) for width in widths]
    settings = [{"buffer": size} for size in (1024, 2048, 4096)]
    return simulate_timings(rules, "toy", calls, settings, lambda _, result: 1e4 / result.tiling_data["piece"])


def test_value_that_rejects_a_measured_call_is_not_selected(toy_rules, tmp_path):
    # The invariant `piece_fits` rejects the wide calls at any `buffer` above 2048.
    fit = fit_toy(tmp_path, simulate_buffers(toy_rules, [2000, 5000]), "buffer").fit
    assert fit.params[0].new_value == 2048


def test_new_finding_cancels_the_write(toy_rules, tmp_path):
    # No measured call is wide enough to break `piece_fits`, but `check` finds one.
    original = (tmp_path / "toy/main.yaml").read_bytes()
    file = write_timings(tmp_path / "timings.csv", simulate_buffers(toy_rules, [2048]))
    outcome = invoke_cli("tune", "toy", file, "--rules", tmp_path, "--param", "buffer", "--write")
    assert outcome.exit_code == 1
    assert "broken-invariant" in outcome.stdout
    assert (tmp_path / "toy/main.yaml").read_bytes() == original


def test_timings_without_params_are_matched_by_their_fields(toy_rules, tmp_path):
    rows = [
        {"platform": "Ascend910B1", "rows": rows, "block_dim": cores, "duration_us": rows / 255 if cores == 1 else 1}
        for rows in range(50, 410, 10)
        for cores in (1, 48, 7)
    ]
    result = fit_toy(tmp_path, rows)
    assert result.fit.params[0].new_value == 256
    assert [timing.line for timing in result.unmatched_timings] == list(range(4, len(rows) + 2, 3))


def test_count_weights_move_the_fit(toy_rules, tmp_path):
    rows = [row | {"count": 1} for row in simulate_toy(toy_rules, 255, noise=0)]
    for row in rows:
        if 100 <= row["rows"] <= 140 and row["small_max"]:
            row |= {"duration_us": 11, "count": 1000}
        elif 70 <= row["rows"] < 100:
            row |= {"count": 1000}
    assert fit_toy(tmp_path, rows).fit.params[0].new_value == 256
    weighted = fit_toy(tmp_path, rows, weighting="count").fit.params[0]
    assert weighted.new_value < 100


def test_seed_makes_runs_reproducible(toy_rules, tmp_path):
    rows = simulate_toy(toy_rules, 255, noise=0.3)
    first, second, other = (fit_toy(tmp_path, rows, seed=seed) for seed in (1, 1, 2))
    assert first == second
    assert first.fit.cross_validated != other.fit.cross_validated
