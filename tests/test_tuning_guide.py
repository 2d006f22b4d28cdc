"""Runs the whole tuning loop as `docs/tuning.md` describes it, with a simulated device."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tilerules
from tests.support.cann_context import TilingProgram
from tests.support.cli import invoke_command_line
from tests.support.header_tools import STRICT
from tests.support.paths import ROOT
from tests.support.simulated_device import DIRECTORY_VARIABLE
from tests.support.simulated_timings import MLA_PROLOG_CROSSOVER_TOKENS, MLA_PROLOG_PLATFORM

GUIDE = (ROOT / "docs" / "tuning.md").read_text("utf-8")
# (command line, documented output), where an empty output is not compared
STEPS = [
    step
    for block in re.findall(r"^```console\n(.*?)^```$", GUIDE, re.MULTILINE | re.DOTALL)
    for step in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
]


def run_on_simulated_device(line):
    """Compile the export in `device` once, and run the shell command `line` with the simulated device as `ttk`."""
    directory = Path("device").absolute()
    exported = {path: path.read_bytes() for path in directory.iterdir()}
    TilingProgram(tilerules.Rules("rules"), ["mla_prolog"], directory, [*STRICT, "-O0"], runtime_params=True)
    assert {path: path.read_bytes() for path in exported} == exported
    (directory / "ttk.py").write_text("from tests.support.simulated_device import main\n\nmain()\n")
    environment = {"PYTHON": sys.executable, "PYTHONPATH": f"{directory}{os.pathsep}{ROOT}"}
    subprocess.run(line, shell=True, env=os.environ | environment | {DIRECTORY_VARIABLE: str(directory)}, check=True)


@pytest.mark.slow
def test_guide_recovers_simulated_crossover(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outputs = {}
    for line, expected in STEPS:
        program, command, *_ = line.split()
        if program == "sh":
            run_on_simulated_device(line)
            continue
        outcome = invoke_command_line(line.removeprefix("tilerules "))
        assert outcome.exit_code == 0, outcome.output
        assert outcome.stdout.startswith(expected.removesuffix("...\n"))
        outputs[command] = outcome.stdout
    assert list(outputs) == ["init", "export", "experiment", "tune", "diff"]

    timings = tilerules.tune("rules", "mla_prolog", "timings")
    assert (timings.call_count, timings.measurement_count, timings.unmatched_timings) == (45, 90, [])
    for result in tilerules.run("rules", "timings/setting-1.csv", platform=MLA_PROLOG_PLATFORM):
        assert (result.template == "split_m") == (result.tiling_data["tokenSize"] > MLA_PROLOG_CROSSOVER_TOKENS)
    threshold = tilerules.Rules("rules").get_pack("mla_prolog").params["split_m_min_tokens"].value
    assert threshold != 8192
    assert re.search(rf"split_m_min_tokens.*8,?192.*{threshold}", outputs["diff"])
    assert f"constexpr i64 split_m_min_tokens = {threshold};" in Path("generated/mla_prolog.h").read_text("utf-8")

    (example,) = re.findall(r"^```python\n(.*?)^```$", GUIDE, re.MULTILINE | re.DOTALL)
    exec(example, {})
