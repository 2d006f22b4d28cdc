"""Runs tasks in forked processes, which inherit the loaded rules."""

import multiprocessing
import signal
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection

from ..core.atomic_file import TERMINATION_SIGNALS
from ..core.errors import InputError, TileRulesError


def can_fork() -> bool:
    """Return whether a fork is safe: it is not on macOS, nor while another thread may hold a lock."""
    return sys.platform == "linux" and threading.active_count() == 1


def run_in_processes[T](tasks: Sequence[Callable[[], T]]) -> list[T]:
    """Return the results of `tasks`. The first runs in this process, and each other one in a child process."""
    with ExitStack() as stack:
        children = []
        for task in tasks[1:]:
            context = multiprocessing.get_context("fork")
            receiver, sender = context.Pipe(duplex=False)
            stack.enter_context(receiver)
            child = context.Process(target=_run_task, args=(task, receiver, sender))
            with sender:
                child.start()
            stack.callback(child.join)
            stack.callback(child.terminate)
            children.append((child, receiver))
        results = [task() for task in tasks[:1]]
        for child, receiver in children:
            try:
                outcome = receiver.recv()
            except EOFError:
                child.join()
                raise InputError(f"a worker process ended with exit code {child.exitcode} and no result") from None
            child.join()
            if isinstance(outcome, BaseException):
                raise outcome
            results.append(outcome)
        return results


def _run_task(task: Callable[[], object], receiver: Connection, sender: Connection) -> None:
    """Send the result of `task`, or an error that the command line reports without a traceback."""

    def exit_on_signal(signal_number: int, _frame: object) -> None:
        # A second signal would interrupt the removal of temporary files.
        for termination_signal in TERMINATION_SIGNALS:
            signal.signal(termination_signal, signal.SIG_IGN)
        sys.exit(128 + signal_number)

    for termination_signal in TERMINATION_SIGNALS:
        if termination_signal == signal.SIGTERM or signal.getsignal(termination_signal) != signal.SIG_IGN:
            signal.signal(termination_signal, exit_on_signal)
    # With the read end closed here, `send` fails instead of blocking if the parent was killed.
    receiver.close()
    try:
        outcome = task()
    except (TileRulesError, OSError, MemoryError) as error:
        outcome = error
    with suppress(BrokenPipeError):
        sender.send(outcome)
