"""The `tilerules diff` command."""

import os
from itertools import takewhile
from pathlib import Path

import click

from ..compare.comparison import WorkloadOptions, compare_sides, open_diff_sides, unpack_to_temporary_directory
from ..compare.revisions import STAGED, is_revision
from ..core.runtime.rules import Rules
from ..report.diff import build_diff_report, build_edited_tables
from ..report.results import build_rules_line
from ..workloads.definitions import find_named_workloads
from .compare_options import add_comparison_options, exit_on_gates, get_first_heatmap
from .options import (
    add_map_options,
    add_workload_options,
    make_format_option,
    output_option,
    platform_option,
    vendor_option,
)
from .output import REPORT_FORMATS, choose_format, emit_report, reject_overwriting, write_heatmap
lazy from ..compare.heatmaps import build_example_heatmaps


@click.command("diff")
@click.argument("arguments", nargs=-1, metavar="[OLD [NEW]] [FILE|NAME]...")
@click.option(
    "--rules",
    "rules_directory",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The rules directory. By default the nearest one, or else the only one in the repository.",
)
@click.option("--staged", is_flag=True, help="Read NEW from the git index. Use this in a pre-commit hook.")
@platform_option
@add_workload_options
@vendor_option
@add_comparison_options
@make_format_option(*REPORT_FORMATS)
@output_option
@add_map_options
@click.option(
    "--unpack",
    "revision_to_unpack",
    metavar="REVISION",
    help="Copy the rules of REVISION to a temporary directory, print its path, and exit.",
)
def command(
    arguments: tuple[str, ...],
    rules_directory: Path | None,
    staged: bool,
    platform: str | None,
    op: str | None,
    assume: dict[str, str],
    omit: tuple[str, ...],
    vendor: bool,
    gates: list[str],
    effort: int,
    output_format: str | None,
    output_path: Path | None,
    map_file: Path | None,
    map_field: str | None,
    revision_to_unpack: str | None,
) -> None:
    """Show how edits to the rules change results.

    OLD and NEW are directories, git revisions, or REVISION:PATH. By default OLD is HEAD and NEW is the working tree.
    Changed calls are counted in the given workloads, or else in the bundled workloads. The working tree and the git
    index are not modified.
    """
    if revision_to_unpack is not None:
        click.echo(os.fsencode(unpack_to_temporary_directory(revision_to_unpack, rules_directory)))
        return
    side_names = list(takewhile(lambda argument: not _is_workload(argument), arguments[: 1 if staged else 2]))
    old, *remaining_names = side_names or ["HEAD"]
    new, files = STAGED if staged else next(iter(remaining_names), None), arguments[len(side_names) :]
    workload_options = WorkloadOptions(files, platform, op, assume, omit=omit)
    for output_file in (output_path, map_file):
        reject_overwriting(output_file, files)
    output_format = choose_format(output_format, output_path, *REPORT_FORMATS)
    before, after = open_diff_sides(old, new, rules_directory, vendor=vendor)
    result = compare_sides(before, after, workload_options, review=True, effort=effort)
    tables = (
        build_edited_tables(result, before, after, is_collapsible=output_format != "html")
        if output_format in ("html", "markdown")
        else []
    )
    heatmaps = build_example_heatmaps(result, before, after, map_field) if output_format == "html" or map_file else []
    if map_file and (heatmap := get_first_heatmap(heatmaps)):
        write_heatmap(heatmap, map_file)
    labels = [side.rules.source.label for side in (before, after) if side.rules.source.pack_directories]
    footer = build_rules_line(" and ".join(labels))
    emit_report(
        [*build_diff_report(result, tables, heatmaps if output_format == "html" else []), footer],
        result,
        output_format,
        output_path,
    )
    exit_on_gates(result, gates)


def _is_workload(argument: str) -> bool:
    """Return whether `argument` is a workload. A directory or a revision of the same name takes precedence."""
    if Path(argument).is_dir():
        return False
    is_known = (
        argument == "-" or Path(argument).exists() or argument.lower() in find_named_workloads(Rules(bundled=True))
    )
    return is_known and not is_revision(argument)
