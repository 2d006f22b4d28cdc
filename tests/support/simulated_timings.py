"""Simulated timings. No device is involved: each duration is a formula of the call and its plan, times random noise.

`python -m tests.support.simulated_timings FILE` writes simulated timings of MlaProlog as CSV.
"""

import csv
import sys
from pathlib import Path

import numpy as np

import tilerules
from tilerules.core.ir.types import format_value

MLA_PROLOG_PLATFORM = "Ascend950PR_9589"
MLA_PROLOG_CROSSOVER_TOKENS = 3000
# The first setting gives every call `split_m`, and the second `split_n`.
MLA_PROLOG_SETTINGS = ({"split_m_min_tokens": 1}, {"split_m_min_tokens": 2**30})


def simulate_timings(rules, op, calls, settings, compute_duration_us, *, noise=0.02, repeat_count=3, seed=0):
    """Return a row for each repeat of each of `calls` (knobs) under each of `settings` (params) that accepts it.

    `compute_duration_us(knobs, result)` is the duration without noise. `noise` is the relative standard deviation.
    """
    rng, pack_name = np.random.default_rng(seed), rules.resolve_pack_name(op)
    rows = []
    for setting in settings:
        variant = rules.variant(params={f"{pack_name}.{name}": value for name, value in setting.items()})
        for knobs in calls:
            result = variant.evaluate(variant.case(op, **knobs))
            if result.status == "ok":
                durations = compute_duration_us(knobs, result) * rng.lognormal(0, noise, repeat_count)
                rows += ({**knobs, **setting, "duration_us": round(float(duration), 3)} for duration in durations)
    return rows


def write_timings(path, rows):
    """Write `rows` as a CSV file, and return `path`."""
    with Path(path).open("w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, dict.fromkeys(name for row in rows for name in row))
        writer.writeheader()
        for row in rows:
            writer.writerow({name: format_value(v) if isinstance(v, list | bool) else v for name, v in row.items()})
    return path


def build_mla_prolog_calls(call_count=60):
    """Return calls that can run as either `split_m` or `split_n`."""
    token_counts = np.geomspace(256, 32768, call_count).round().astype(int).tolist()
    return [{"platform": MLA_PROLOG_PLATFORM, "weight_quant": "mxfp8", "tokens": tokens} for tokens in token_counts]


def compute_mla_prolog_duration_us(knobs, result, crossover_tokens=MLA_PROLOG_CROSSOVER_TOKENS):
    """Return a simulated duration: `split_m` has a higher fixed cost, and is faster above `crossover_tokens`."""
    if result.template == "split_m":
        return 20 + 0.04 * crossover_tokens + 0.06 * knobs["tokens"]
    return 20 + 0.1 * knobs["tokens"]


def simulate_mla_prolog_timings(rules, compute_duration_us=compute_mla_prolog_duration_us, **options):
    """Return simulated timings of MlaProlog under both settings. `options` are those of `simulate_timings`."""
    calls = build_mla_prolog_calls()
    return simulate_timings(rules, "mla_prolog", calls, MLA_PROLOG_SETTINGS, compute_duration_us, **options)


if __name__ == "__main__":
    write_timings(sys.argv[1], simulate_mla_prolog_timings(tilerules.Rules(bundled=True)))
