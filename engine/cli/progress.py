"""A progress bar on standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager

import click
lazy from rich.console import Console
lazy from rich.progress import Progress

_DELAY_SECONDS = 0.5


def track_progress[T](chunks: Iterable[tuple[range, T]], total: int) -> Iterator[tuple[range, T]]:
    """Yield `chunks`. On a terminal, show progress towards `total` calls after `_DELAY_SECONDS`."""
    pending, deadline = iter(chunks), time.monotonic() + _DELAY_SECONDS
    for chunk in pending:
        yield chunk
        if sys.stderr.isatty() and time.monotonic() > deadline:
            break
    else:
        return
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        if context := click.get_current_context(silent=True):
            # An exception in the consumer does not reach this generator, so the context removes the bar.
            context.call_on_close(progress.stop)
        task = progress.add_task(f"{total:,} calls", total=total)
        for chunk in pending:
            progress.update(task, completed=chunk[0].stop)
            yield chunk


@contextmanager
def show_phase_progress() -> Iterator[Callable[[str, int, int], None] | None]:
    """Yield a callback that draws a progress bar once the run is long, or None if standard error is no terminal."""
    if not sys.stderr.isatty():
        yield None
        return
    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, start_time = bar.add_task(""), time.monotonic() + _DELAY_SECONDS
    with ExitStack() as stack:

        def update_bar(phase: str, completed: int, total: int) -> None:
            if not bar.live.is_started and time.monotonic() > start_time:
                stack.enter_context(bar)
            if phase != bar.tasks[0].description:
                bar.reset(task, description=phase)
            bar.update(task, completed=completed, total=total)

        yield update_bar
