"""Compare the table learner with a decision tree on measured timings, for "Fitting a table" in `docs/performance.md`.

TIMINGS_DIRECTORY holds a file `PACK_DEVICE.csv.gz` for each data set, and the packs in `rules/`. Each pack has a table
named `kernel`.
"""

import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple
from unittest.mock import patch

import click
import numpy as np
from decision_tree_baseline import predict_with_tree

import tilerules
from tilerules.tune import measurements, table_fit
from tilerules.tune.table_learner import learn_table
from tilerules.tune.table_model import Column, FloatArray, IndexArray, LearnedTable, apply_table

TABLE_NAME = "kernel"
MAX_ROWS = 16
TRAINING_FRACTION = 0.7
SCALING_CALL_COUNT = 2000


class LearnerInput(NamedTuple):
    """The arguments that `tune` passes to `learn_table`, and the costs that define the regret.

    `costs` includes the learner's penalty for an unmeasured plan. In `regret_costs`, such a plan costs only the call's
    slowest measured duration.
    """

    columns: list[Column]
    costs: FloatArray
    weights: FloatArray
    max_rows: int
    seed: int
    regret_costs: FloatArray

    def select_calls(self, indices: IndexArray) -> LearnerInput:
        columns = [column.select_calls(indices) for column in self.columns]
        return LearnerInput(
            columns, self.costs[indices], self.weights[indices], self.max_rows, self.seed, self.regret_costs[indices]
        )

    def compute_regret(self, choices: IndexArray) -> float:
        return float(np.expm1(self.regret_costs[np.arange(len(choices)), choices].mean()))


class SplitResult(NamedTuple):
    table_regret: float
    tree_regret: float
    row_count: float
    leaf_count: float
    fit_seconds: float


class _InputCapturedError(Exception):
    """Aborts `tune` at its call of `learn_table`."""


def get_pack_name(timings_file: Path) -> str:
    return timings_file.name.rpartition("_")[0]


def capture_learner_call(timings_file: Path) -> Any:
    """Run `tune` up to the learner, and return the mock's record of the call."""
    rules_directory, pack_name = timings_file.with_name("rules"), get_pack_name(timings_file)
    with patch.object(table_fit, "learn_table", side_effect=_InputCapturedError) as mock, suppress(_InputCapturedError):
        tilerules.tune(rules_directory, pack_name, timings_file, table=TABLE_NAME, max_rows=MAX_ROWS)
    return mock.call_args


def capture_learner_input(timings_file: Path) -> LearnerInput:
    """Return the columns, costs and settings with which the command would fit `timings_file`."""
    arguments, keywords = capture_learner_call(timings_file)
    # A negligible penalty breaks ties, so that the tree's label is always a measured plan.
    with patch.object(measurements, "_UNMEASURED_PENALTY", 1e-9):
        _, regret_costs, _ = capture_learner_call(timings_file).args
    return LearnerInput(*arguments, keywords["max_rows"], keywords["seed"], regret_costs)


def measure_fit(calls: LearnerInput) -> tuple[LearnedTable, float]:
    """Return the learned table and the CPU time of the fit in seconds."""
    start = time.process_time()
    table = learn_table(calls.columns, calls.costs, calls.weights, max_rows=calls.max_rows, seed=calls.seed)
    return table, time.process_time() - start


def measure_split(calls: LearnerInput, seed: int) -> SplitResult:
    """Fit the table and the tree to one random training set, and evaluate both on the remaining calls."""
    indices = np.random.default_rng(seed).permutation(len(calls.costs))
    training, test = map(calls.select_calls, np.split(indices, [int(len(indices) * TRAINING_FRACTION)]))
    table, fit_seconds = measure_fit(training)
    tree = predict_with_tree(training.columns, training.regret_costs, test.columns, seed=seed)
    table_regret = test.compute_regret(apply_table(table, test.columns))
    return SplitResult(table_regret, test.compute_regret(tree.choices), len(table.rows), tree.leaf_count, fit_seconds)


def measure_command(timings_file: Path) -> tuple[float, float]:
    """Return the wall time and the CPU time of `tilerules tune`, in seconds."""
    command = [Path(sys.executable).with_name("tilerules"), "tune", get_pack_name(timings_file), timings_file]
    options = ["--rules", timings_file.with_name("rules"), "--table", TABLE_NAME, "--max-rows", str(MAX_ROWS)]
    start, start_cpu = time.perf_counter(), get_child_cpu_seconds()
    subprocess.run([*command, *options], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start, get_child_cpu_seconds() - start_cpu


def get_child_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def print_row(*cells: object) -> None:
    click.echo("| " + " | ".join(map(str, cells)) + " |")


def print_header(*titles: str) -> None:
    click.echo()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_split(pack_name: str, label: object, result: SplitResult) -> None:
    regrets = f"{result.table_regret:.3%}", f"{result.tree_regret:.3%}"
    ratio = f"{result.table_regret / result.tree_regret:.3f}"
    sizes = f"{result.row_count:g}", f"{result.leaf_count:.0f}"
    print_row(pack_name, label, *regrets, ratio, *sizes, f"{result.fit_seconds:.1f} s")


@click.command(help=__doc__)
@click.argument("timings_directory", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--splits", "split_count", type=click.IntRange(1), default=5, help="Splits of each data set. Default: 5.")
@click.option("--seed", type=click.IntRange(0), default=2000, help="The seed of the first split. Default: 2000.")
def run_benchmark(timings_directory: Path, split_count: int, seed: int) -> None:
    timings_files = sorted(timings_directory.glob("*_*.csv.gz"))
    if not timings_files:
        raise click.UsageError(f"{timings_directory} has no file named PACK_DEVICE.csv.gz")
    inputs = {timings_file: capture_learner_input(timings_file) for timings_file in timings_files}

    print_header("data set", "split seed", "table regret", "tree regret", "ratio", "rows", "leaves", "fit, CPU")
    ratios = []
    for timings_file, calls in inputs.items():
        results = []
        for split_seed in range(seed, seed + split_count):
            results.append(measure_split(calls, split_seed))
            print_split(get_pack_name(timings_file), split_seed, results[-1])
        mean = SplitResult(*np.mean(results, axis=0))
        print_split(get_pack_name(timings_file), "mean", mean)
        ratios.append(mean.table_regret / mean.tree_regret)
    click.echo(f"\nRatio of the mean regrets: geometric mean {geometric_mean(ratios):.3f}, maximum {max(ratios):.3f}")

    print_header("data set", "calls", "command, wall", "command, CPU")
    for timings_file, calls in inputs.items():
        durations = (f"{seconds:.1f} s" for seconds in measure_command(timings_file))
        print_row(get_pack_name(timings_file), f"{len(calls.costs):,}", *durations)

    timings_file, calls = max(inputs.items(), key=lambda entry: entry[1].costs.size)
    rng = np.random.default_rng(seed)
    call_counts = SCALING_CALL_COUNT, 10 * SCALING_CALL_COUNT
    small, large = (measure_fit(calls.select_calls(rng.integers(len(calls.costs), size=n)))[1] for n in call_counts)
    print_header("calls resampled from", *(f"fit of {count:,} calls, CPU" for count in call_counts), "ratio")
    print_row(get_pack_name(timings_file), f"{small:.1f} s", f"{large:.1f} s", f"{large / small:.1f}")


if __name__ == "__main__":
    run_benchmark()
