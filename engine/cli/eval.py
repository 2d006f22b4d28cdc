"""The `eval` command."""

from pathlib import Path
from typing import Unpack

import click

from ..core.runtime.configured_pack import Engine
from ..report.results import build_plan_report, build_rules_line
from . import EXIT_FINDINGS
from .call_options import add_call_options, read_call
from .options import RuleOptions
from .output import emit_report


@click.command("eval")
@add_call_options
def command(
    op: str | None,
    knobs: tuple[str, ...],
    locator: str | None,
    platform: str | None,
    engine: Engine | None,
    output_format: str | None,
    output_path: Path | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Print the plan for one call.

    `tilerules show OP` lists the knobs. The exit status is 1 if the call is rejected.
    """
    call = read_call(op, knobs, locator, platform, engine, options, output_path)
    result = call.rules.evaluate(call.case)
    result.platform = call.assumed_platform
    report = build_plan_report(call.rules.get_configured_pack(call.case["op"]), result)
    emit_report([call.heading, *report, build_rules_line(call.rules.source.label)], result, output_format, output_path)
    if result.status != "ok":
        raise SystemExit(EXIT_FINDINGS)
