"""A command that is interrupted or cannot write prints at most one line, and changes no file."""

import os
import re
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import tilerules
from tests.support.cli import invoke_command_line
from tests.support.marks import mark_slow_except

COMMAND = [sys.executable, "-m", "tilerules"]
RUN = "run calls.csv --platform 910b1 --rules rules"
SWEEP = "sweep demo dtype=all --rules rules"
WHATIF = "whatif --rules rules --set demo.one_core_max_bytes=7 --effort 1"
# Each writes to `old.*`, which exists, or into a directory.
WRITERS = {
    "run": f"{RUN} --out old.csv",
    "sweep": f"{SWEEP} --out old.csv",
    "whatif --write": f"{WHATIF} --write",
    "whatif --ttk": f"{WHATIF} --ttk old.csv",
    "whatif --map": f"{WHATIF} --sweep dtype=all --map old.txt",
    "diff": "diff rules rules --out old.txt",
    "export": "export demo --rules rules --out .",
    "init": "init fresh demo",
    "test --update": "test --rules rules --update --engine python",
}
WRITER_PARAMETERS = mark_slow_except(WRITERS, *WRITERS.keys() - {"whatif --ttk", "whatif --map"})


@pytest.fixture
def invoke_in_project(tmp_path, monkeypatch):
    """Return a function that runs a command in a directory with a small pack, whose examples are outdated."""
    monkeypatch.chdir(tmp_path)
    tilerules.init("rules", ["demo"])
    examples = Path("rules/demo/examples.yaml")
    examples.write_text(re.sub(r"block_dim: \d+", "block_dim: 77", examples.read_text()))
    Path("calls.csv").write_text("op\ndemo\n")
    for name in ("old.csv", "old.txt"):
        Path(name).write_text("old")
    return invoke_command_line


def read_tree():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@contextmanager
def simulate_full_disk():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", WRITER_PARAMETERS)
def test_write_on_full_disk_changes_no_file(invoke_in_project, name):
    before = read_tree()
    with simulate_full_disk():
        result = invoke_in_project(WRITERS[name])
    assert (result.exit_code, read_tree()) == (2, before)
    assert re.fullmatch(r"error: .*File too large\n", result.stderr)


@pytest.mark.parametrize("name", WRITER_PARAMETERS)
def test_ctrl_c_during_a_write_changes_no_file(invoke_in_project, monkeypatch, name):
    def raise_interrupt(_content):
        raise KeyboardInterrupt

    def open_with_interrupt(path, *arguments, **options):
        stream = original_open(path, *arguments, **options)
        if stream.writable() and path.absolute().is_relative_to(Path.cwd()):
            getattr(stream, "buffer", stream).write = raise_interrupt
        return stream

    before, original_open = read_tree(), Path.open
    monkeypatch.setattr(Path, "open", open_with_interrupt)
    result = invoke_in_project(WRITERS[name])
    assert (result.exit_code, result.stderr, read_tree()) == (130, "interrupted\n", before)


def test_ctrl_c_during_input_read_exits_with_130(invoke_in_project):
    before = read_tree()
    with subprocess.Popen(
        [*COMMAND, "run", "--rules", "rules", "--platform", "910b1", "--out", "old.csv"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        # A job in the background inherits an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        # This exceeds the pipe's capacity, so the command has started reading when the write returns.
        process.stdin.write(b"op\n" + b"\n" * 2**18)
        process.stdin.flush()
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert (process.wait(30), process.stderr.read(), read_tree()) == (130, b"interrupted\n", before)


def run_subprocess(line, **streams):
    # Unbuffered output would hide what Python does with the rest of a buffer at exit.
    env = os.environ | {"PYTHONUNBUFFERED": ""}
    process = subprocess.run([*COMMAND, *line.split()], **{"stderr": subprocess.PIPE, **streams}, env=env, check=False)
    return process.returncode, process.stderr


@pytest.mark.parametrize("line", ["--help", "run gpt-oss --platform 910b1 --format jsonl"])
def test_output_to_closed_pipe_exits_silently(line):
    read_descriptor, write_descriptor = os.pipe()
    os.close(read_descriptor)
    with os.fdopen(write_descriptor, "w") as pipe:
        assert run_subprocess(line, stdout=pipe) == (141, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_output_to_full_device_exits_with_error():
    with Path("/dev/full").open("w") as full:
        assert run_subprocess("--version", stdout=full) == (2, b"error: cannot write: No space left on device\n")
        assert run_subprocess("show tile", stdout=full, stderr=full) == (2, None)


def test_closed_standard_streams_are_empty():
    assert run_subprocess("run", preexec_fn=lambda: os.closerange(0, 2)) == (2, b"error: standard input has no calls\n")


def test_native_build_succeeds_without_writable_cache(invoke_in_project, monkeypatch):
    monkeypatch.setenv("TILERULES_CACHE", "old.txt/cache")
    result = invoke_in_project(f"{SWEEP} --engine native")
    assert (result.exit_code, result.stderr) == (0, "")


def test_paths_with_long_name_or_symlink_loop_are_handled(invoke_in_project):
    Path("loop").symlink_to("loop")
    assert invoke_in_project(f"{RUN} --out {'n' * 250}").exit_code == 0
    assert (
        invoke_in_project(f"{RUN} --out loop/file").stderr
        == "error: cannot write loop/file: the directory loop does not exist\n"
    )
    assert invoke_in_project("show --rules loop").stderr == "error: the rules directory `loop` does not exist\n"
