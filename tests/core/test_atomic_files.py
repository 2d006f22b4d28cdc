"""A write of several files applies to all or none, and a terminated command leaves no temporary file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.cli import invoke_cli
from tilerules import TileRulesError
from tilerules.core.atomic_file import replace_files


@pytest.fixture
def contents(tmp_path):
    """New contents for an existing file, a missing file and another existing file."""
    for name in ("first", "last"):
        (tmp_path / name).write_bytes(b"old")
    return {tmp_path / name: b"new" for name in ("first", "created", "last")}


def read_directory(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def send_signal_after_each_rename(monkeypatch, signal_number):
    replace = Path.replace

    def replace_and_signal(source, target):
        replace(source, target)
        signal.raise_signal(signal_number)

    monkeypatch.setattr(Path, "replace", replace_and_signal)


def test_replace_files_restores_all_when_the_last_rename_fails(tmp_path, contents, monkeypatch):
    replace = Path.replace

    def fail_on_last(source, target):
        if target.name == "last":
            raise PermissionError(13, "Permission denied")
        replace(source, target)

    monkeypatch.setattr(Path, "replace", fail_on_last)
    with pytest.raises(TileRulesError, match=r"cannot write .*last: Permission denied"):
        replace_files(contents)
    assert read_directory(tmp_path) == {"first": b"old", "last": b"old"}


def test_replace_files_defers_a_signal_until_all_are_written(tmp_path, contents, monkeypatch):
    observed = []
    previous = signal.signal(signal.SIGINT, lambda *_: observed.append(read_directory(tmp_path)))
    send_signal_after_each_rename(monkeypatch, signal.SIGINT)
    try:
        replace_files(contents)
    finally:
        signal.signal(signal.SIGINT, previous)
    assert observed[0] == {"first": b"new", "created": b"new", "last": b"new"}


def test_export_writes_both_files_despite_sigterm(tmp_path, rules, monkeypatch):
    send_signal_after_each_rename(monkeypatch, signal.SIGTERM)
    result = invoke_cli("export", "tile", "--out", str(tmp_path))
    assert (result.exit_code, result.stderr) == (143, "terminated\n")
    assert read_directory(tmp_path).keys() == {*rules.export("tile"), ".tile.origin.json"}


def test_sigterm_removes_the_temporary_output_file(tmp_path):
    command = [sys.executable, "-m", "tilerules", "run", "--platform", "910b1", "--out", str(tmp_path / "out.jsonl")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        while process.poll() is None and not any(tmp_path.iterdir()):
            time.sleep(0.01)
        process.terminate()
        assert (process.wait(30), process.stderr.read(), read_directory(tmp_path)) == (143, b"terminated\n", {})


def test_rete_module_that_fails_at_import_gives_no_traceback(tmp_path):
    (tmp_path / "durable_rules_engine.py").write_text("raise ImportError('undefined symbol: PyEval_CallObject')")

    def run_eval(*options):
        command = [sys.executable, "-m", "tilerules", "eval", "tile", *options]
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)

    default, requested = run_eval(), run_eval("--engine", "rete")
    assert (default.returncode, default.stderr, requested.returncode) == (0, "", 2)
    assert requested.stderr.startswith("error: the `rete` engine cannot run: durable-rules fails at import (undefined")
