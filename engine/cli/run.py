"""The `run` command."""

import shutil
import sys
from itertools import chain
from pathlib import Path
from typing import Unpack, get_args

import click

from ..core.runtime.configured_pack import Engine
from ..core.text import escape_control_characters
from ..report.results import build_rules_line
from ..report.run import build_run_report, collect_run_notes, iter_finding_lines
from ..report.text import write_text
from ..sweep.workload_listing import iter_file_listings
from ..workloads.run import evaluate_entries
from ..workloads.totals import RunFinding, Totals
from ..workloads.ttk import write_ttk
from ..workloads.workload import Workload
from . import EXIT_FINDINGS
from .options import (
    RuleOptions,
    add_rule_options,
    add_workload_options,
    engine_option,
    make_fail_on_option,
    make_format_option,
    open_rules,
    output_option,
    platform_option,
)
from .output import (
    TABLE_FORMATS,
    choose_format,
    open_output,
    reject_overwriting,
    write_json_results,
    write_table,
)
lazy from ..sweep.workload_frames import escape_spreadsheet_formulas, iter_result_frames

_FORMATS = ("text", "jsonl", "json", *TABLE_FORMATS, "ttk")


@click.command("run")
@click.argument("files", nargs=-1, metavar="[FILE|NAME]...")
@platform_option
@add_workload_options
@make_fail_on_option(
    "finding",
    get_args(RunFinding),
    "Exit with 1 on a vendor fault, a rejection, a malformed call, or a block dim that differs from the recorded one.",
)
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=500,
    show_default=True,
    help="Maximum number of calls per file in text output.",
)
@click.option(
    "--measures", is_flag=True, help="Add the measures of each plan to JSON output. Other formats always have them."
)
@add_rule_options
@engine_option
@make_format_option(*_FORMATS)
@output_option
def command(
    files: tuple[str, ...],
    platform: str | None,
    op: str | None,
    assume: dict[str, str],
    omit: tuple[str, ...],
    gates: list[str],
    limit: int,
    measures: bool,
    engine: Engine | None,
    output_format: str | None,
    output_path: Path | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Evaluate every call in workloads.

    A FILE is an Ascend profile, a TTK or ATK test list, a CSV, Excel or Parquet file of knobs, or cases as JSON Lines,
    JSON or YAML, and may be gzipped. A NAME is a bundled workload, such as deepseek-v3. With neither, or with -, it
    reads standard input.
    """
    if not files and sys.stdin.isatty():
        raise click.UsageError("specify a workload file or name, or pipe a file in")
    files = files or ("-",)
    reject_overwriting(output_path, files)
    rules = open_rules(options, op, engine)
    workload, totals = Workload(rules, *files, platform=platform, op=op, assume=assume, omit=omit), Totals()
    output_format = choose_format(output_format, output_path, *_FORMATS)
    if output_format in TABLE_FORMATS:
        frames = iter_result_frames(workload, totals)
        write_table(
            map(escape_spreadsheet_formulas, frames) if output_format == "csv" else frames, output_format, output_path
        )
    else:
        calls = workload.calls(merge=output_format == "ttk")
        evaluated_calls = totals.count_results(evaluate_entries(rules, calls, workload.platform, measures=measures))
        with open_output(output_path) as stream:
            if output_format == "text":
                width = shutil.get_terminal_size().columns if stream.isatty() else None
                report = build_run_report(workload, iter_file_listings(workload, totals, limit), totals, width)
                write_text(chain(report, [build_rules_line(rules.source.label)]), stream)
            elif output_format == "ttk":
                write_ttk(rules, (call for call, _ in evaluated_calls), stream, workload.platform)
            else:
                write_json_results(
                    (result for _, result in evaluated_calls), stream.buffer, as_list=output_format == "json"
                )
            workload.validity.require_valid_calls()
    notes = [] if output_format == "text" else collect_run_notes(workload, totals)
    if output_format != "text" and "invalid" not in gates:
        notes += (
            f"skipped {line}" if output_format == "ttk" else line for line in iter_finding_lines(totals, ["invalid"])
        )
    failures = list(iter_finding_lines(totals, gates))
    sys.stdout.flush()
    for line in (*(f"note: {note}" for note in notes), *(f"failed: {failure}" for failure in failures)):
        click.echo(escape_control_characters(line), err=True)
    if failures:
        raise SystemExit(EXIT_FINDINGS)
