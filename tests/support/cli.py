"""Runs the command line."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from click.testing import CliRunner

from tilerules.cli import main


def invoke_cli(*arguments, stdin=None):
    """Run `tilerules` in this process. An unexpected exception propagates."""
    return CliRunner().invoke(main, list(map(str, arguments)), input=stdin, catch_exceptions=False)


def invoke_command_line(line, *arguments, stdin=None):
    """Split `line` as a shell does, append `arguments` unsplit, and run the command."""
    return invoke_cli(*shlex.split(line), *arguments, stdin=stdin)


def run_command(line):
    """Run a command that a report printed, and return its JSON output. Only `$(...)` requires a real shell."""
    if "$(" in line:
        environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        process = subprocess.run(f"{line} --format json", shell=True, capture_output=True, env=environment, check=False)
        return json.loads(process.stdout)
    arguments, stdin = shlex.split(line), None
    if "|" in arguments:
        pipe_index = arguments.index("|")
        stdin, arguments = arguments[pipe_index - 1], arguments[pipe_index + 1 :]
    assert arguments[0] == "tilerules"
    return json.loads(invoke_cli(*arguments[1:], "--format", "json", stdin=stdin).stdout)


def assert_reproduces(example):
    """Assert that the two commands of `example` print its two results."""
    for command, expected in zip(example.commands, (example.before, example.after), strict=True):
        printed = run_command(f"{command} --engine python")
        assert tuple(printed.get(name) for name in ("check", "template", "block_dim", "workspace", "tiling_data")) == (
            expected.check,
            expected.template,
            expected.block_dim,
            expected.workspace,
            expected.tiling_data,
        )
    assert example.before.get_comparison_key() != example.after.get_comparison_key()
