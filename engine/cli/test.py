"""The `test` command."""

from pathlib import Path
from typing import Unpack

import click

from ..authoring.test import test
from ..core.runtime.configured_pack import Engine
from ..report.results import build_rules_line
from ..report.test import build_test_report
from . import EXIT_FINDINGS
from .options import (
    RuleOptions,
    add_rule_options,
    engine_option,
    make_format_option,
    open_rules,
    output_option,
    platform_option,
)
from .output import REPORT_FORMATS, emit_report, reject_overwriting


@click.command("test")
@click.argument("targets", nargs=-1, metavar="[OP|FILE]...")
@add_rule_options
@platform_option
@engine_option
@click.option(
    "--fail-under",
    type=click.FloatRange(0, 100),
    default=0,
    metavar="PERCENT",
    help="Fail if the examples select a lower percentage of a pack's rows.",
)
@click.option("--update", is_flag=True, help="Rewrite the expected values that changed.")
@click.option("--generate", is_flag=True, help="Add examples for the rows that have none.")
@make_format_option(*REPORT_FORMATS)
@output_option
def command(
    targets: tuple[str, ...],
    platform: str | None,
    engine: Engine | None,
    fail_under: float,
    update: bool,
    generate: bool,
    output_format: str | None,
    output_path: Path | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Run the packs' examples, or case files with `expect`, on every engine.

    It fails on a wrong result, on a wrong selected row, and if two engines disagree.
    """
    reject_overwriting(output_path, targets)
    op = targets[0] if len(targets) == 1 and not Path(targets[0]).is_file() and targets[0] != "-" else None
    rules = open_rules(options, op, engine)
    test_report = test(rules, targets, platform=platform, fail_under=fail_under, update=update, generate=generate)
    emit_report(
        [*build_test_report(test_report), build_rules_line(rules.source.label)], test_report, output_format, output_path
    )
    if not test_report.passed:
        raise SystemExit(EXIT_FINDINGS)
