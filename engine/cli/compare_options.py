"""The options and exit gates that `whatif` and `diff` share."""

import sys
from collections.abc import Callable, Collection

import click

from ..compare.model import Comparison
from ..core.text import join_with_conjunction
from ..maps.model import Heatmap
from . import EXIT_FINDINGS
from .options import effort_option, make_fail_on_option

_GATES = ("change", "risk", "unknown")


def add_comparison_options[F: Callable[..., object]](command: F) -> F:
    """Add `--fail-on` and `--effort` to `command`."""
    help_text = "Exit with 1 if a pack is changed, if there is a risk, or if a pack's verdict is unknown."
    return make_fail_on_option("gate", _GATES, help_text)(effort_option(command))


def find_failed_gates(result: Comparison, gates: Collection[str]) -> list[str]:
    """Return the `gates` that `result` fails."""
    verdicts = {pack.verdict for comparison in result.series or [result] for pack in comparison.packs}
    is_triggered = {"change": "changed" in verdicts, "risk": bool(result.risks), "unknown": "unknown" in verdicts}
    return [gate for gate in _GATES if gate in gates and is_triggered[gate]]


def exit_on_gates(result: Comparison, gates: Collection[str]) -> None:
    """Exit with status 1 if `result` fails any of `gates`."""
    if failed := find_failed_gates(result, gates):
        sys.stdout.flush()
        click.echo(f"failed on {join_with_conjunction(failed, 'and')}", err=True)
        raise SystemExit(EXIT_FINDINGS)


def get_first_heatmap(heatmaps: list[Heatmap]) -> Heatmap | None:
    """Return the first of `heatmaps`. If there is none, print a note and return None."""
    if not heatmaps:
        click.echo("note: no heatmap was written: found no changed call that is built from knobs", err=True)
    return next(iter(heatmaps), None)
