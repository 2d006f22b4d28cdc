"""Keep Ctrl-C effective in the command line. A program that imports the library keeps its own signal handling."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_can_change_signals = ContextVar("owns_signals", default=False)


@contextmanager
def allow_signal_changes() -> Iterator[None]:
    """Let `disable_syscall_restart` change the process's SIGINT handling within the block."""
    token = _can_change_signals.set(True)
    try:
        yield
    finally:
        _can_change_signals.reset(token)


def disable_syscall_restart() -> None:
    """Clear the `SA_RESTART` flag that importing polars sets, under which SIGINT does not end a wait for a pipe."""
    if _can_change_signals.get() and sys.platform != "win32":
        signal.siginterrupt(signal.SIGINT, True)
