"""The `tune` command."""

from pathlib import Path
from typing import Unpack, get_args

import click

from ..core.runtime.configured_pack import Engine
from ..report.results import build_rules_line
from ..report.tune import build_tune_report
from ..tune.model import Weighting
from ..tune.tuner import DEFAULT_MAX_ROWS, tune
from . import EXIT_FINDINGS
from .options import (
    RuleOptions,
    add_single_op_workload_options,
    bundled_option,
    engine_option,
    make_format_option,
    open_rules,
    output_option,
    parse_assignments,
    platform_option,
    rules_option,
    set_option,
    vendor_option,
)
from .output import REPORT_FORMATS, choose_format, emit_report, reject_overwriting
from .progress import show_phase_progress


@click.command("tune")
@click.argument("op")
@click.argument("files", nargs=-1, required=True, metavar="TIMINGS...")
@click.option(
    "--param", "param_names", multiple=True, metavar="NAME", help="Fit this param. Several are fitted jointly."
)
@click.option("--table", metavar="NAME", help="Learn the rows of this table.")
@click.option("--max-rows", type=click.IntRange(1), help=f"The row limit of --table. Default: {DEFAULT_MAX_ROWS}.")
@click.option("--columns", multiple=True, metavar="A,B", help="The columns of --table. Default: all names in scope.")
@click.option(
    "--weight",
    "weighting",
    type=click.Choice(get_args(Weighting)),
    default="equal",
    help="Weight the calls equally (the default), by count, or by time.",
)
@click.option("--seed", type=click.IntRange(0), default=0, help="The seed of the folds and the search. Default: 0.")
@click.option("--write", is_flag=True, help="Write the fit into the rule files.")
@platform_option
@add_single_op_workload_options
@rules_option
@bundled_option
@set_option
@vendor_option
@engine_option
@make_format_option(*REPORT_FORMATS)
@output_option
def command(
    op: str,
    files: tuple[str, ...],
    param_names: tuple[str, ...],
    table: str | None,
    max_rows: int | None,
    columns: tuple[str, ...],
    weighting: Weighting,
    seed: int,
    write: bool,
    platform: str | None,
    assume: tuple[str, ...],
    omit: tuple[str, ...],
    engine: Engine | None,
    output_format: str | None,
    output_path: Path | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Fit params or a table to measured timings.

    TIMINGS are CSV or Parquet files of knobs and durations, TTK results, profiles, or a directory of `experiment`.
    FILE@PARAM=VALUE gives the setting of a file. Without --param or --table, it reports the regret of the rules.

    With --write, the exit status is 1 if nothing is written: the gain is within the noise, or `check` has a new
    finding.
    """
    if max_rows and not table:
        raise click.UsageError("--max-rows requires --table")
    reject_overwriting(output_path, [*files, *(file.rpartition("@")[0] for file in files if "@" in file)])
    output_format = choose_format(output_format, output_path, *REPORT_FORMATS)
    rules = open_rules(options, op, engine)
    with show_phase_progress() as progress:
        result = tune(
            rules,
            op,
            files,
            params=param_names,
            table=table,
            max_rows=max_rows or DEFAULT_MAX_ROWS,
            columns=[name.strip() for argument in columns for name in argument.split(",")],
            weighting=weighting,
            seed=seed,
            write=write,
            plots=output_format == "html",
            platform=platform,
            assume=parse_assignments(assume, "OP.ATTR=VALUE", op),
            omit=omit,
            progress=progress,
        )
    emit_report([*build_tune_report(result), build_rules_line(rules.source.label)], result, output_format, output_path)
    if result.write and result.write.status != "written":
        if output_path:
            reason = "the gain is within the noise" if result.write.status == "within_noise" else "`check` fails"
            click.echo(f"the rules were not written: {reason}", err=True)
        raise click.exceptions.Exit(EXIT_FINDINGS)
