"""The summary, regions and rows of a sweep match the results of `Rules.evaluate` for its grid."""

import itertools
import json
import os
import pty
import signal
import subprocess
import sys
import time
from collections import Counter

import numpy as np
import polars as pl
import pytest

from tests.support.cli import invoke_cli
from tests.support.toy import load_toy
from tilerules import TileRulesError
from tilerules.cli import progress
from tilerules.sweep import sweeper
from tilerules.sweep.grid import Grid
from tilerules.sweep.regions import RegionFinder

PLATFORMS = ["Ascend910B1", "Ascend950PR_9589"]
LONG_SWEEP_COMMAND = [sys.executable, "-m", "tilerules", "sweep", "dynamic_quant", "tokens=1..1000000000"]
GRIDS = {
    "tile": {"shape": [[1, 3, 40, 5000], [0, 1, 8, 33]], "multiples": [[1, 2, 70000], [1, 30]], "dtype": ["int8"]},
    "dynamic_quant": {"tokens": [0, 1, 100, 2**32 - 1, 2**32], "hidden": [1, 7168, 390451573], "smooth": [False, True]},
    "dequant_swiglu_quant": {"tokens": [0, 1, 5000], "width": [0, 64, 4096, 90000], "aiv_cores": [0, 40]},
    "mla_prolog": {"tokens": [0, 1, 9000], "head_dim": [128, 192, 7], "weight_quant": ["none", "mxfp8"]},
}  # fmt: skip


@pytest.mark.parametrize("pack", GRIDS)
@pytest.mark.parametrize("engine", ["native", "python"])
def test_sweep_summary_matches_evaluate(rules, monkeypatch, pack, engine):
    monkeypatch.setattr(sweeper, "_NATIVE_CHUNK_SIZE", 7)
    assert rules.get_configured_pack(pack).library
    ranges = GRIDS[pack]
    values = [list(itertools.product(*axis)) if isinstance(axis[0], list) else axis for axis in ranges.values()]
    calls = itertools.product(PLATFORMS, *values)
    cases = [
        rules.case(pack, platform_name, **dict(zip(ranges, knobs, strict=True))) for platform_name, *knobs in calls
    ]
    results, measures = list(map(rules.evaluate, cases)), list(filter(None, map(rules.measures, cases)))
    summary = rules.variant(engine=engine).sweep(pack, ranges, PLATFORMS)
    assert summary.cases == len(cases)
    assert summary.templates == Counter(result.template for result in results if result.template) != {}
    assert summary.refusals == Counter(result.check for result in results if result.check) != {}
    assert summary.faults == Counter(fault for result in results for fault in result.faults)
    for name in rules.get_pack(pack).measures.docs:
        column, statistics = [measure[name] for measure in measures], summary.measures[name]
        assert (statistics.least, statistics.mean, statistics.greatest) == (
            min(column),
            pytest.approx(np.mean(column)),
            max(column),
        )


@pytest.mark.parametrize(
    ("knob", "raw_value", "values"),
    [
        ("tokens", "8", [8]),
        ("tokens", "4, 1,2", [4, 1, 2]),
        ("tokens", "1..4", [1, 2, 3, 4]),
        ("tokens", "0..130:64", [0, 64, 128]),
        ("tokens", "3..24:x2", [3, 6, 12, 24]),
        ("tokens", "1..99:*10", [1, 10]),
        ("tokens", "1..5:x1.2", [1, 2, 3, 4, 5]),
        ("tokens", "1..2,1_000,8..16:x2", [1, 2, 1000, 8, 16]),
        ("tokens", range(1, 8, 3), [1, 4, 7]),
        ("tokens", range(3, 0, -1), [3, 2, 1]),
        ("tokens", [5, "1..2"], [5, 1, 2]),
        ("tokens", np.array([5, 6]), [5, 6]),
        ("ub_bytes", f"{2**63 - 2}..{2**63 - 1}", [2**63 - 2, 2**63 - 1]),
        ("dtype", "all", ["float16", "bfloat16"]),
        ("dtype", "bf16,fp16", ["bfloat16", "float16"]),
        ("dtype", np.array(["bf16", "fp16"]), ["bfloat16", "float16"]),
        ("smooth", "all", [False, True]),
        ("smooth", True, [True]),
        ("shape", "1..2,8/16", [[1, 8], [1, 16], [2, 8], [2, 16]]),
        ("shape", "[2..4:x2, 3]", [[2, 3], [4, 3]]),
        ("shape", "4x3x5", [[4, 3, 5]]),
        ("shape", [range(1, 3), 8], [[1, 8], [2, 8]]),
        ("shape", np.array([4, 3]), [[4, 3]]),
        ("shape", "[]", [[]]),
        ("shape", [], [[]]),
    ],
)
def test_grid_each_range_syntax_yields_values(rules, knob, raw_value, values):
    pack = "tile" if knob == "shape" else "dynamic_quant"
    grid = Grid(rules, pack, {knob: raw_value})
    assert [grid.get_call(index)[1][knob] for index in range(grid.size)] == values
    evaluator, batch = sweeper.Sweeper(rules, grid).evaluator, grid.build_batch(range(grid.size))
    assert [evaluator.get_row_knobs(batch, row)[knob] for row in range(grid.size)] == values


@pytest.mark.parametrize(
    ("ranges", "message"),
    [
        ({"tokens": "9..1"}, "write the lower bound first"),
        ({"tokens": "-1..5"}, "allowed: 0 to"),
        ({"tokens": "1..5:0"}, "the step of tokens"),
        ({"tokens": "0..8:x2"}, "must start above 0"),
        ({"tokens": "1..8:x1"}, "a factor above 1"),
        ({"tokens": "1.."}, "must be an integer"),
        ({"tokens": range(0)}, "has no values"),
        ({"tokens": "1..2000000", "hidden": "1..2000000"}, "the limit is"),
        ({"tokens": 1, "TOKENS": 2}, "each knob must appear once"),
        ({"dtype": "int7"}, "unknown `dtype`"),
    ],
)
def test_sweep_invalid_range_reports_cause(rules, ranges, message):
    with pytest.raises(TileRulesError, match=message):
        rules.sweep("dynamic_quant", ranges)


def iter_expected_regions(codes):
    """Yield the regions of `codes`. Consecutive equal lines form a band, and each run of a band is a region."""
    for platform, lines in zip(PLATFORMS, codes.tolist(), strict=True):
        for line, band in itertools.groupby(range(len(lines)), lines.__getitem__):
            rows = list(band)
            for code, process in itertools.groupby(range(len(line)), line.__getitem__):
                indexes = list(process)
                knobs = {"tokens": [rows[0], rows[-1]]} if len(lines) > 1 else {}
                yield platform, knobs | {"hidden": [indexes[0], indexes[-1]]}, "abc"[code], len(rows) * len(indexes)


def test_region_finder_random_outcomes_match_naive_search(rules):
    rng = np.random.default_rng(4)
    for _ in range(200):
        lines, width, chunk = (int(number) for number in rng.integers((1, 2, 1), (9, 7, 30)))
        line_patterns = rng.integers(0, rng.integers(1, 4), (3, width))
        codes = line_patterns[rng.integers(0, rng.integers(1, 4), (2, lines))]
        grid = Grid(rules, "dynamic_quant", {"tokens": range(lines), "hidden": range(width)}, PLATFORMS)
        finder = RegionFinder(grid)
        for calls in grid.iter_chunks(chunk):
            finder.add_chunk(calls.start, codes.reshape(-1)[calls])
        actual = [
            (region.platform, region.knobs, region.outcome, region.cases)
            for region in finder.build_regions(list("abc"))
        ]
        assert actual == list(iter_expected_regions(codes))


def test_sweep_large_grid_with_few_regions_lists_regions(rules):
    regions = rules.sweep("dynamic_quant", {"tokens": "1..50000", "hidden": "64,1000000"}).regions
    assert sum(region.cases for region in regions) == 100_000
    assert len({region.outcome for region in regions}) > 1
    for region in regions:
        for tokens, hidden in itertools.product(*region.knobs.values()):
            assert rules.evaluate(rules.case("dynamic_quant", tokens=tokens, hidden=hidden)).template == region.outcome


def test_regions_too_many_axes_or_regions_are_none(rules):
    assert rules.sweep("dynamic_quant", {"tokens": "1,2", "hidden": "1,2", "batch": "1,2"}).regions is None
    finder = RegionFinder(Grid(rules, "dynamic_quant", {"tokens": "1..1000000"}))
    finder.add_chunk(0, np.arange(50_000) % 2)
    assert finder.build_regions(["a", "b"]) is None


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_sweep_output_file_contains_all_rows(rules, tmp_path, monkeypatch, suffix):
    # The last chunk has one row, and only the first chunk has a rejection.
    monkeypatch.setattr(sweeper, "_NATIVE_CHUNK_SIZE", 4)
    output_path, sizes = tmp_path / f"rows.{suffix}", [2**31 - 1, *range(1, 9)]
    result = invoke_cli(
        "sweep", "tile", f"shape={sizes[0]}/1..8,40", "dtype=int8", "--out", output_path, "--format", "json"
    )
    assert json.loads(result.stdout)["cases"] == 9
    expected = rules.columns("tile", {"shape": [[size, 40] for size in sizes], "dtype": "int8"})
    assert expected["status"].to_list() == ["rejected"] + ["ok"] * 8
    knobs = {"platform": "Ascend910B1", "shape[0]": sizes, "shape[1]": 40, "dtype": "int8"}
    rows = pl.DataFrame(knobs).hstack(expected)
    actual = pl.read_parquet(output_path) if suffix == "parquet" else pl.read_csv(output_path)

    def encode_cell(value):
        return str(value) if suffix == "csv" and isinstance(value, list) else value

    assert actual.columns == rows.columns
    assert actual.rows() == [tuple(map(encode_cell, row)) for row in rows.rows()]


def test_sweep_csv_format_writes_to_stdout(rules):
    result = invoke_cli(
        "sweep", "mla_prolog", "tokens=1,2", "smooth=false", "--format", "csv", "--fields", "tokenSize,status"
    )
    rows = [f"Ascend950PR_9589,{tokens},false,{tokens},ok" for tokens in (1, 2)]
    assert result.stdout.splitlines() == ["platform,tokens,smooth,tokenSize,status", *rows]


def test_sweep_knob_with_result_name_gets_prefix(tmp_path):
    knobs = "platform: Ascend910B1\nknobs: {workspace: {default: 1, range: [0, 9]}}\n"
    load_toy(tmp_path, knobs=knobs + "call: {inputs: {x: {dtype: float16, shape: [workspace]}}}\n")
    result = invoke_cli("sweep", "toy", "workspace=5", "--rules", tmp_path, "--format", "csv", "--fields", "workspace")
    assert result.stdout.splitlines() == ["platform,knob.workspace,workspace", "Ascend910B1,5,0"]


def start_long_sweep(*arguments, **streams):
    """Start a sweep process with the default SIGINT handler, since background jobs of a shell ignore SIGINT."""
    return subprocess.Popen(
        [*LONG_SWEEP_COMMAND, *arguments], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), **streams
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.slow
def test_sweep_on_sigint_preserves_existing_file(tmp_path, suffix):
    output_path = tmp_path / f"rows.{suffix}"
    output_path.write_text("old")
    with start_long_sweep("--out", output_path, "--fields", "template", stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(file.stat().st_size > 100 for file in tmp_path.iterdir()):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"interrupted\n", 130)
    assert [(file, file.read_text()) for file in tmp_path.iterdir()] == [(output_path, "old")]


def test_sweep_on_closed_pipe_exits_silently():
    with start_long_sweep(
        "--format", "csv", "--fields", "template", stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        assert process.stdout.readline() == b"platform,tokens,template\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_only_in_terminal_prints_and_restores_cursor(monkeypatch, is_terminal):
    monkeypatch.setattr(progress, "_DELAY_SECONDS", -1)
    monkeypatch.setenv("TERM", "xterm")
    reader, writer = pty.openpty() if is_terminal else os.pipe()
    chunks = [(range(start, start + 500), start) for start in range(0, 2000, 500)]
    with os.fdopen(writer, "w") as stream, os.fdopen(reader, "rb") as terminal:
        monkeypatch.setattr(sys, "stderr", stream)
        assert list(progress.track_progress(chunks, 2000)) == chunks
        print("\nend", file=stream, flush=True)
        output = b"".join(itertools.takewhile(lambda line: b"end" not in line, terminal))
    assert (b"2,000 calls" in output, b"\x1b[?25h" in output) == (is_terminal, is_terminal)
