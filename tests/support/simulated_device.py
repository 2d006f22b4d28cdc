"""A simulated device: a replacement for `python -m ttk kernel -i LIST -o RESULT` on lists of MlaProlog calls.

It runs the exported tiling function in the directory `$SIMULATED_DEVICE_DIRECTORY` on each call, and writes the plan
and a simulated duration in TTK's result format.
"""

import argparse
import csv
import os
import struct
import zlib
from pathlib import Path

import numpy as np

import tilerules
from tests.support.cann_context import TilingProgram
from tests.support.simulated_timings import MLA_PROLOG_PLATFORM, compute_mla_prolog_duration_us
from tilerules.workloads.workload import Workload

DIRECTORY_VARIABLE = "SIMULATED_DEVICE_DIRECTORY"
_NOISE = 0.02


def build_result_cells(split_m_result, tokens, output_line, rng):
    """Return the result columns for the driver's `output_line`. The tiling key selects the simulated kernel."""
    status, *fields = output_line.split()
    assert status == "ok", output_line
    key, block_dim, workspace, data = int(fields[0]), fields[1], int(fields[2]), bytes.fromhex(fields[4])
    template = "split_m" if key == split_m_result.tiling_key else "split_n"
    duration_us = compute_mla_prolog_duration_us({"tokens": tokens}, tilerules.Result(None, "ok", [], template))
    return {
        "dyn_perf_us": round(duration_us * rng.lognormal(0, _NOISE), 3),
        "cst_perf_us": "CST_OFF",
        "bin_perf_us": "BIN_OFF",
        "dyn_block_dim": block_dim,
        "dyn_tiling_key": f"{key} (0x{key:016x})",
        "dyn_tiling_data": struct.unpack(f"<{len(data) // 4}i", data),
        "dyn_workspaces": (workspace,),
        "perf_status": "PASS",
        "precision_status": "PASS",
        "memory_oob_status": "PASS",
        "soc": MLA_PROLOG_PLATFORM,
    }


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("mode", choices=["kernel"])
    parser.add_argument("-i", dest="list_path", type=Path, required=True)
    parser.add_argument("-o", dest="result_path", type=Path, required=True)
    arguments = parser.parse_args()
    rules = tilerules.Rules(bundled=True, params={"mla_prolog.split_m_min_tokens": 1})
    entries = Workload(rules, arguments.list_path, platform=MLA_PROLOG_PLATFORM).calls()
    cases = [entry.case | {"platform": MLA_PROLOG_PLATFORM} for entry in entries]
    program = TilingProgram(rules, ["mla_prolog"], Path(os.environ[DIRECTORY_VARIABLE]), flags=None)
    rows = list(csv.DictReader(arguments.list_path.read_text().splitlines()))
    rng = np.random.default_rng(zlib.crc32(arguments.list_path.name.encode()))
    for row, case, output_line in zip(rows, cases, program.run_cases(cases), strict=True):
        assert "'cache_index': [0" in row["attributes"]
        row.update(build_result_cells(rules.evaluate(case), case["inputs"]["token_x"]["shape"][0], output_line, rng))
    with arguments.result_path.open("w", newline="") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
