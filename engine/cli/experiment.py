"""The `experiment` command."""

from pathlib import Path
from typing import Unpack

import click

from ..core.runtime.configured_pack import Engine
from ..report.experiment import build_experiment_report
from ..report.results import build_rules_line
from ..tune.experiment import DEFAULT_MAX_SETTINGS, experiment
from .options import (
    RuleOptions,
    add_single_op_workload_options,
    bundled_option,
    engine_option,
    open_rules,
    parse_assignments,
    platform_option,
    rules_option,
    set_option,
    vendor_option,
)
from .output import REPORT_FORMATS, emit_report
from .progress import show_phase_progress


@click.command("experiment")
@click.argument("op")
@click.argument("files", nargs=-1, required=True, metavar="WORKLOAD...")
@click.option(
    "--param",
    "varied_params",
    multiple=True,
    required=True,
    metavar="NAME[=VALUES]",
    help="Vary this param over VALUES, such as 1,2,4 or 64..4096:x2. Default: its whole range.",
)
@click.option(
    "--out", "output_directory", type=click.Path(path_type=Path), required=True, metavar="DIR", help="Output directory."
)
@click.option(
    "--max-settings",
    type=click.IntRange(2),
    default=DEFAULT_MAX_SETTINGS,
    help=f"Maximum number of settings. Default: {DEFAULT_MAX_SETTINGS}.",
)
@platform_option
@add_single_op_workload_options
@rules_option
@bundled_option
@set_option
@vendor_option
@engine_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(REPORT_FORMATS, case_sensitive=False),
    help="Format of the report on standard output. Default: text.",
)
def command(
    op: str,
    files: tuple[str, ...],
    varied_params: tuple[str, ...],
    output_directory: Path,
    max_settings: int,
    platform: str | None,
    assume: tuple[str, ...],
    omit: tuple[str, ...],
    engine: Engine | None,
    output_format: str | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Write the TTK lists that time each plan of a workload.

    It finds the distinct plans of each call over the values of the params, and the fewest settings that cover them.
    DIR gets a list for each setting and a script that runs them. `tune OP DIR` reads the results.
    """
    rules = open_rules(options, op, engine)
    with show_phase_progress() as progress:
        result = experiment(
            rules,
            op,
            *files,
            params=varied_params,
            out=output_directory,
            max_settings=max_settings,
            platform=platform,
            assume=parse_assignments(assume, "OP.ATTR=VALUE", op),
            omit=omit,
            progress=progress,
        )
    emit_report([*build_experiment_report(result), build_rules_line(rules.source.label)], result, output_format, None)
