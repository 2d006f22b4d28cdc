"""The `check` command."""

import os
from pathlib import Path
from typing import Unpack

import click

from ..authoring.check import check, convert_load_error
from ..core.errors import RuleError
from ..report.check import build_check_report, iter_github_annotations
from ..report.results import build_rules_line
from . import EXIT_FINDINGS
from .options import RuleOptions, add_rule_options, effort_option, make_format_option, open_rules, output_option
from .output import REPORT_FORMATS, emit_report, open_output


@click.command("check")
@click.argument("ops", nargs=-1, metavar="[OP]...")
@add_rule_options
@effort_option
@make_format_option(*REPORT_FORMATS, "github")
@output_option
def command(
    ops: tuple[str, ...],
    effort: int,
    output_format: str | None,
    output_path: Path | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Find gaps, dead rows, failing formulas and broken invariants.

    Each finding has a proof or a counterexample. Undecided items are listed, and do not affect the exit status.
    """
    core_count = os.process_cpu_count() or 1
    # Packs differ in cost, so two processes per core balance the load.
    max_processes = 2 * core_count if core_count > 1 else 1
    footer = []
    try:
        rules = open_rules(options, ops[0] if len(ops) == 1 else None)
        footer.append(build_rules_line(rules.source.label))
        result = check(rules, ops, effort=effort, max_processes=max_processes)
    except RuleError as error:
        result = convert_load_error(error)
    if output_format == "github":
        with open_output(output_path) as stream:
            stream.writelines(f"{line}\n" for line in iter_github_annotations(result))
    else:
        emit_report([*build_check_report(result), *footer], result, output_format, output_path)
    if result.findings:
        raise SystemExit(EXIT_FINDINGS)
