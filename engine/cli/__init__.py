"""The command line. Each command has a module, which is imported only when that command runs."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from typing import NoReturn

import click

from ..core.argument_names import ARGUMENT_NAMES, ArgumentNames
from ..core.atomic_file import TERMINATION_SIGNALS
from ..core.errors import TileRulesError
from ..core.interrupts import allow_signal_changes
from ..core.text import describe_unknown_name, escape_control_characters

COMMANDS = (
    "eval",
    "explain",
    "show",
    "run",
    "sweep",
    "whatif",
    "experiment",
    "tune",
    "init",
    "check",
    "test",
    "diff",
    "export",
    "migrate",
)

EXIT_FINDINGS = 1
EXIT_ERROR = 2
_SIGNAL_STATUS_BASE = 128
_EXIT_BROKEN_PIPE = 141
_OPTION_NAMES = ArgumentNames(
    rules_directory="`--rules DIR`", bundled="`--bundled`", platform="`--platform`", params="--set"
)


class _TerminationSignal(KeyboardInterrupt):
    """An exception that unwinds the stack as Ctrl-C does, so that temporary files are removed."""

    def __init__(self, signal_number: int) -> None:
        self.signal_number = signal_number


class _LazyCommandGroup(click.Group):
    """A group that imports commands on demand, and converts errors and signals to an exit status."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(describe_unknown_name("command", cmd_name, COMMANDS))
        command: click.Command = import_module(f"{__name__}.{cmd_name}").command
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Python has no stream for a descriptor that was closed, as by `>&-`.
        for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
            if getattr(sys, name) is None:
                setattr(sys, name, os.fdopen(os.open(os.devnull, os.O_RDWR), mode))
        with _convert_errors_to_exit_status():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        # Large tables and workloads have many objects and few cycles, so frequent garbage collection frees little.
        gc.set_threshold(100_000)
        with (
            _convert_errors_to_exit_status(),
            _raise_on_termination(),
            allow_signal_changes(),
            ARGUMENT_NAMES.set(_OPTION_NAMES),
        ):
            super().invoke(ctx)


@contextmanager
def _raise_on_termination() -> Iterator[None]:
    """Turn SIGTERM and SIGHUP into exceptions, unless they are ignored, as under `nohup`."""

    def raise_exception(signal_number: int, _frame: object) -> NoReturn:
        raise _TerminationSignal(signal_number)

    with ExitStack() as handlers:
        for signal_number in TERMINATION_SIGNALS if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(signal_number) == signal.SIG_DFL:
                handlers.callback(signal.signal, signal_number, signal.signal(signal_number, raise_exception))
        yield


@contextmanager
def _convert_errors_to_exit_status() -> Iterator[None]:
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except _TerminationSignal as termination:
        _exit_with_status(_SIGNAL_STATUS_BASE + termination.signal_number, "terminated")
    except KeyboardInterrupt:
        _exit_with_status(_SIGNAL_STATUS_BASE + signal.SIGINT, "interrupted")
    except BrokenPipeError:
        _exit_with_status(_EXIT_BROKEN_PIPE)
    except MemoryError:
        _exit_with_status(EXIT_ERROR, "error: out of memory")
    except OSError as error:
        _exit_with_status(EXIT_ERROR, f"error: {error.filename or 'cannot write'}: {error.strerror or error}")
    except TileRulesError as error:
        _exit_with_status(EXIT_ERROR, *(f"error: {line}" for line in str(error).split("\n")))


def _exit_with_status(status: int, *lines: str) -> NoReturn:
    with suppress(OSError):
        for line in lines:
            click.echo(escape_control_characters(line), err=True)
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            # Python flushes again at exit, and would report that failure and change the status.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise click.exceptions.Exit(status)


@click.group(cls=_LazyCommandGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="tilerules")
def main() -> None:
    """Evaluate, explain and tune the tiling of Ascend NPU operators.

    The exit status is 0 on success, 1 for findings, and 2 if the command could not run.
    """
