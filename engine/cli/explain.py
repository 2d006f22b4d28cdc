"""The `explain` command."""

import shutil
from pathlib import Path
from typing import Unpack

import click

from ..authoring.describe import get_table
from ..core.runtime.configured_pack import Engine
from ..report.explain import SCREEN_COLUMNS, build_brief_report, build_decision_report, build_full_report
from ..report.results import build_rules_line
from . import EXIT_FINDINGS
from .call_options import add_call_options, read_call
from .options import RuleOptions
from .output import emit_report


@click.command("explain")
@add_call_options
@click.option("--table", metavar="NAME", help="Show every row of this table.")
@click.option("--all", "show_all", is_flag=True, help="Show every step, with its values.")
def command(
    op: str | None,
    knobs: tuple[str, ...],
    locator: str | None,
    platform: str | None,
    engine: Engine | None,
    output_format: str | None,
    output_path: Path | None,
    table: str | None,
    show_all: bool,
    **options: Unpack[RuleOptions],
) -> None:
    """Explain why one call gets its plan.

    Show the selected rows, and the first cell that did not match in each earlier row.
    """
    if table and show_all:
        raise click.UsageError("specify --table or --all, not both")
    call = read_call(op, knobs, locator, platform, engine, options, output_path)
    explanation = call.rules.explain(call.case)
    explanation.result.platform = call.assumed_platform
    if table:
        report = build_decision_report(explanation, get_table(explanation.configured_pack.pack, table).name)
    else:
        report = build_full_report(explanation) if show_all else build_brief_report(explanation, _get_terminal_width())
    data = {"case": call.case, "result": explanation.result, "decisions": explanation.decisions()}
    report = [call.heading, *report, build_rules_line(call.rules.source.label)]
    emit_report(report, data | {"values": explanation.values()}, output_format, output_path)
    if explanation.result.status != "ok":
        raise SystemExit(EXIT_FINDINGS)


def _get_terminal_width() -> int:
    return shutil.get_terminal_size((SCREEN_COLUMNS, 0)).columns
