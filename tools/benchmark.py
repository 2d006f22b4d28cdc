"""Measures what `docs/performance.md` reports. Run it with `make benchmark`, on a machine that is otherwise idle."""

import gzip
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import baselines
import click
import numpy as np
import scale
from header_program import HeaderProgram

import tilerules

SAMPLE_DIRECTORY = Path(__file__).parent.parent / "tests" / "data" / "reference"
TILERULES = str(Path(sys.executable).with_name("tilerules"))
SWEEPS = {
    "tile": ["shape=1..100,1..1000", "multiples=1..10,1..10"],
    "dynamic_quant": ["tokens=1..10000", "hidden=32..32000:32"],
    "dequant_swiglu_quant": ["tokens=1..100000", "width=128..12800:128"],
    "mla_prolog": ["tokens=1..1250000", "heads=1..128:x2", "weight_quant=mxfp8"],
}

# A process inherits the peak memory of its parent, so a small intermediate process starts the command.
_MEASURING_SCRIPT = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(status, time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_best_seconds(work: Callable[[], object], round_count: int = 5) -> float:
    """Return the shortest wall time of `round_count` calls of `work`."""

    def measure_round() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(measure_round() for _ in range(round_count))


def measure_microseconds_per_call(function: Callable[[Any], object], arguments: Sequence[Any]) -> float:
    """Return the mean time of `function` over `arguments`, in the fastest round."""

    def call_all() -> None:
        for argument in arguments:
            function(argument)

    return measure_best_seconds(call_all) / len(arguments) * 1e6


def print_row(*cells: object) -> None:
    """Print `cells` as a row of a Markdown table."""
    click.echo("| " + " | ".join(map(str, cells)) + " |")


def print_header(*titles: str) -> None:
    """Start a Markdown table with the column `titles`."""
    click.echo()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def measure_baselines(work_directory: Path, _: Path) -> None:
    """Print the time per call of tilerules and of the baseline engines on the same models."""
    print_header("model", "zen-engine", "durable-rules", "one call", "against zen", "columns", "against zen")
    columns = {
        name: np.random.default_rng(seed).integers(0, baselines.LIMIT, 10**6)
        for seed, name in enumerate(baselines.INPUTS)
    }
    facts = [{name: int(column[index]) for name, column in columns.items()} for index in range(5000)]
    cases = [{"op": "Model", "platform": "Ascend910B1", "attrs": attrs} for attrs in facts]
    models = {
        "12 rows": baselines.build_single_table_model(12),
        "200 rows": baselines.build_single_table_model(200),
        "graph": baselines.build_graph_model(),
    }
    for name, model in models.items():
        rules = tilerules.load(baselines.write_pack(model, work_directory / name))
        zen, durable = baselines.build_zen_evaluator(model), baselines.build_durable_evaluator(model)
        evaluate_columns = partial(rules.columns, "model", columns)
        expected_keys = [rules.evaluate(case).tiling_key for case in cases]
        other_keys = [
            list(map(zen, facts)),
            list(map(durable, facts)),
            evaluate_columns()["tiling_key"][: len(facts)].to_list(),
        ]
        if any(keys != expected_keys for keys in other_keys) or len(set(expected_keys)) < 5:
            raise click.ClickException(f"the engines disagree on {name}, or it has fewer than 5 distinct results")
        zen_us, durable_us = measure_microseconds_per_call(zen, facts), measure_microseconds_per_call(durable, facts)
        call_us = measure_microseconds_per_call(rules.evaluate, cases)
        # Seconds per million calls equal microseconds per call.
        column_us = measure_best_seconds(evaluate_columns, 20)
        cells = (
            f"{call_us:.2f} µs",
            f"{zen_us / call_us:.1f}x",
            f"{column_us * 1e3:.1f} ns",
            f"{zen_us / column_us:,.0f}x",
        )
        print_row(name, f"{zen_us:.1f} µs", f"{durable_us:.0f} µs", *cells)


def read_cases(case_directory: Path, op: str) -> list[dict[str, Any]]:
    """Return the cases of `op` in `case_directory`."""
    with gzip.open(case_directory / f"{op}.jsonl.gz") as lines:
        return [json.loads(line) for line in lines]


def measure_packs(work_directory: Path, case_directory: Path) -> None:
    """Print the time per call of each pack, through the Python API and as an exported header."""
    print_header("pack", "`evaluate`", "exported header", "with `--vendor`")
    rules = tilerules.load(bundled=True)
    for op in SWEEPS:
        cases = read_cases(case_directory, op)
        accepted_cases = [case for case in cases if case["expect"]["status"] == "ok"]
        headers = (HeaderProgram(rules.variant(vendor=vendor), op, work_directory, ["-O2"]) for vendor in (False, True))
        print_row(
            op,
            f"{measure_microseconds_per_call(rules.evaluate, cases):.1f} µs",
            *(f"{header.measure_nanoseconds(accepted_cases):.0f} ns" for header in headers),
        )


def measure_commands(work_directory: Path, case_directory: Path) -> None:
    """Print the speed of `eval`, `run` and `sweep` for each pack."""
    print_header("pack", "`eval`", "`run`, cases a second", "first `sweep`, with the build", "`sweep` of 10 million")
    environment = os.environ | {"TILERULES_CACHE": str(work_directory / "cache")}

    def measure_seconds(*arguments: str, round_count: int = 3) -> float:
        command = partial(
            subprocess.run, [TILERULES, *arguments], stdout=subprocess.DEVNULL, check=True, env=environment
        )
        return measure_best_seconds(command, round_count)

    for op, ranges in SWEEPS.items():
        lines = [
            json.dumps({key: value for key, value in case.items() if key != "expect"})
            for case in read_cases(case_directory, op)
        ]
        (work_directory / "cases.jsonl").write_text("\n".join(islice(cycle(lines), 100_000)))
        rate = 100_000 / measure_seconds("run", str(work_directory / "cases.jsonl"), "--format", "jsonl")
        sweeps = (
            f"{measure_seconds('sweep', op, round_count=1):.1f} s",
            f"{measure_seconds('sweep', op, *ranges):.2f} s",
        )
        print_row(op, f"{measure_seconds('eval', op, round_count=10) * 1e3:.0f} ms", f"{round(rate, -3):,.0f}", *sweeps)


def measure_command(work_directory: Path, *arguments: str | Path) -> str:
    """Run `tilerules` with `arguments`, and return its time and peak memory as text. Findings are not errors."""
    environment = os.environ | {"TILERULES_CACHE": str(work_directory / "cache")}
    command = [sys.executable, "-S", "-c", _MEASURING_SCRIPT, TILERULES, *arguments]
    status, seconds, kilobytes = subprocess.check_output(command, env=environment).split()
    if int(status) not in (0, 1):
        raise click.ClickException(f"tilerules {arguments[0]} exited with status {int(status)}")
    return f"{float(seconds):.1f} s, {int(kilobytes) // 1024} MB"


def measure_jobs(work_directory: Path, _: Path) -> None:
    """Print the time and peak memory of long commands on the bundled packs."""
    print_header("job", "time and memory")
    measure = partial(measure_command, work_directory)
    old, new = (work_directory / name for name in ("old", "new"))
    for rules_directory in (old, new):
        tilerules.init(rules_directory)
    table = new / "tile" / "template.yaml"
    table.write_text(table.read_text().replace('">= gather_min_row"', '"> gather_min_row"'))
    print_row("`check` of the four packs", measure("check"))
    print_row("`test` of the four packs, with the builds", measure("test"))
    print_row("`diff` of one edited row", measure_command(work_directory / "cold", "diff", old, new))
    print_row("`diff` with no edit", measure("diff", old, old))
    ranges = [argument for knob in SWEEPS["mla_prolog"] for argument in ("--sweep", knob)]
    print_row(
        "`whatif` over 10 million calls", measure("whatif", "--set", "mla_prolog.split_m_min_tokens=4096", *ranges)
    )
    heatmap_arguments = ("dynamic_quant", "tokens=1..1000", "hidden=1..10000", "--map", work_directory / "map.html")
    print_row("`sweep` of 10 million calls, with an HTML map", measure("sweep", *heatmap_arguments))
    print_row(
        "`sweep` of 100 million calls", measure("sweep", "dynamic_quant", "tokens=1..100000", "hidden=32..32000:32")
    )


def measure_growth(work_directory: Path, _: Path) -> None:
    """Print the time and peak memory of commands on generated packs and workloads of increasing size."""
    measure = partial(measure_command, work_directory)
    print_header("pack", "`eval`", "first `sweep`", "`export`", "`check`", "`diff` that touches every table")
    for write_pack, size, unit in (
        *((scale.write_long_table, rows, "rows in a table") for rows in (1_000, 10_000)),
        *((scale.write_long_pack, steps, "steps") for steps in (50, 500)),
    ):
        old, new = (write_pack(size, work_directory / f"{side}{size}") for side in ("old", "new"))
        scale.edit_tables(new)
        lines = (["eval"], ["sweep", "a=0..999", "b=0..999"], ["export", "--out", str(old / "out")], ["check"])
        times = [measure(command, "model", *rest, "--rules", old) for command, *rest in lines]
        print_row(f"{size:,} {unit}", *times, measure("diff", old, new))
    print_header("`run` on", "100,000 rows", "1 million rows")
    file, row_counts = work_directory / "workload.csv", (10**5, 10**6)
    measure("sweep", "dynamic_quant")
    for title, write_rows, options in (
        ("a profile with 300 distinct calls", partial(scale.write_profile, distinct_call_count=300), []),
        ("a profile in which no call repeats", partial(scale.write_profile, distinct_call_count=10**6), []),
        ("a CSV file of knobs", scale.write_knob_file, []),
        (
            "the same, with every result written to Parquet",
            scale.write_knob_file,
            ["--out", str(work_directory / "out.parquet")],
        ),
    ):
        print_row(
            title, *(measure("run", write_rows(size, file), "--platform", "910b1", *options) for size in row_counts)
        )


PARTS = {
    "rivals": measure_baselines,
    "packs": measure_packs,
    "commands": measure_commands,
    "jobs": measure_jobs,
    "growth": measure_growth,
}


@click.command(help=__doc__)
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--cases",
    type=click.Path(exists=True, path_type=Path),
    default=SAMPLE_DIRECTORY,
    help="A directory of OP.jsonl.gz files.",
)
def main(parts: tuple[str, ...], cases: Path) -> None:
    """Run each of `parts`, or all parts, in a separate temporary directory."""
    for part in parts or PARTS:
        with tempfile.TemporaryDirectory() as work_directory:
            PARTS[part](Path(work_directory), cases)


if __name__ == "__main__":
    main()
