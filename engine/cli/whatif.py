"""The `tilerules whatif` command."""

import sys
from pathlib import Path
from typing import Unpack

import click

from ..compare.comparison import WorkloadOptions, build_whatif_sides, combine_series, compare_sides
from ..compare.series import expand_series, format_series_labels
from ..compare.writing import get_file_values, write_params
from ..core.runtime.configured_pack import Engine
from ..core.runtime.rules import Rules
from ..core.text import escape_control_characters, join_with_conjunction
from ..report.model import format_count
from ..report.results import build_rules_line
from ..report.whatif import build_whatif_report
from ..workloads.calls import WorkloadEntry
from ..workloads.definitions import find_named_workloads
from ..workloads.ttk import write_ttk
from .compare_options import (
    add_comparison_options,
    exit_on_gates,
    find_failed_gates,
    get_first_heatmap,
)
from .options import (
    RuleOptions,
    add_map_options,
    add_rule_options,
    add_workload_options,
    engine_option,
    make_format_option,
    output_option,
    parse_assignments,
    parse_overrides,
    platform_option,
)
from .output import REPORT_FORMATS, choose_format, emit_report, open_output, reject_overwriting, write_heatmap
lazy from ..compare.heatmaps import build_whatif_heatmaps


@click.command("whatif")
@click.argument("files", nargs=-1, metavar="[OP] [FILE|NAME]...")
@add_rule_options
@click.option(
    "--to-rules", type=click.Path(path_type=Path), metavar="DIR", help="Compare with another rules directory."
)
@platform_option
@click.option("--to-platform", metavar="NAME", help="Compare every call on --platform with this platform.")
@click.option("--sweep", "ranges", multiple=True, metavar="KNOB=RANGE", help="Compare the calls of a sweep grid.")
@add_workload_options
@click.option("--write", is_flag=True, help="Write the values of --set to the rule files.")
@click.option("--ttk", type=click.Path(path_type=Path), metavar="FILE", help="Write the changed calls as a TTK list.")
@add_comparison_options
@engine_option
@make_format_option(*REPORT_FORMATS)
@output_option
@add_map_options
def command(
    files: tuple[str, ...],
    to_rules: Path | None,
    platform: str | None,
    to_platform: str | None,
    ranges: tuple[str, ...],
    op: str | None,
    assume: dict[str, str],
    omit: tuple[str, ...],
    write: bool,
    ttk: Path | None,
    gates: list[str],
    effort: int,
    engine: Engine | None,
    output_format: str | None,
    output_path: Path | None,
    map_file: Path | None,
    map_field: str | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Show which calls change with other params, pins, rules or platforms.

    --set, --pin, --to-rules and --to-platform define the new side. One param can have several values, as in
    OP.PARAM=1024,4096 or OP.PARAM=1024..8192:x2. OP is short for --op. FILE and NAME are as for `run`. Without a
    workload, the command searches for changed calls.
    """
    if not (options["params"] or options.get("pins") or to_rules or to_platform):
        raise click.UsageError("nothing to compare: specify --set, --pin, --to-rules or --to-platform")
    for output_file in (output_path, ttk, map_file):
        reject_overwriting(output_file, files)
    old = Rules(options["rules_directory"], bundled=options["bundled"], vendor=options["vendor"], engine=engine)
    new_rules = Rules(to_rules, vendor=options["vendor"], engine=engine) if to_rules else old
    if files and not op and _is_operator(old, files[0]):
        op, files = files[0], files[1:]
    params, pins = (
        parse_overrides(options["params"], op),
        parse_overrides(options.get("pins", ()), op, "OP.NAME=VALUE"),
    )
    series = expand_series(new_rules, params)
    if len(series) > 1 and (write or ttk or map_file or "-" in files):
        raise click.UsageError("--write, --ttk, --map and standard input require one value for each param")
    if write and (not params or pins or to_rules):
        raise click.UsageError("--write requires --set, and cannot be used with --pin or --to-rules")
    if write:
        old.source.require_writable("--write")
    workload_options = WorkloadOptions(files, platform, op, assume, parse_assignments(ranges, "KNOB=RANGE"), omit)
    changed_calls: list[WorkloadEntry] | None = [] if ttk else None
    # Set the old values explicitly, so that the old side's commands stay valid after the write.
    baseline_rules = old.variant(params=get_file_values(old, series[0])) if write else old
    pairs = [
        build_whatif_sides(baseline_rules, new_rules.variant(params=overrides, pins=pins), platform, to_platform)
        for overrides in series
    ]
    results = [compare_sides(*pair, workload_options, changed_calls=changed_calls, effort=effort) for pair in pairs]
    output_format, result, heatmaps = choose_format(output_format, output_path, *REPORT_FORMATS), results[0], []
    if len(series) > 1:
        result = combine_series(", ".join(f"{name}={value}" for name, value in params.items()), results)
    else:
        is_interactive = output_format == "text" and sys.stdout.isatty()
        has_sweep_heatmap = bool(ranges) and (output_format == "markdown" or is_interactive)
        includes_heatmaps = (
            output_format == "html" or (output_format != "json" and bool(map_field)) or has_sweep_heatmap
        )
        heatmaps = (
            build_whatif_heatmaps(
                result, *pairs[0], workload_options, map_field, is_required=bool(map_file or map_field)
            )
            if includes_heatmaps or map_file
            else []
        )
        if map_file and (heatmap := get_first_heatmap(heatmaps)):
            write_heatmap(heatmap, map_file)
        heatmaps = heatmaps if includes_heatmaps else []
    notes = []
    if ttk and changed_calls is not None:
        example_calls = (WorkloadEntry(example.call, "", 0, example.case) for example in result.examples)
        with open_output(ttk) as stream:
            call_count = write_ttk(old, changed_calls if result.workloads else example_calls, stream)
        notes.append(f"wrote {format_count(call_count, 'call')} to {ttk}")
    # Files are written before the report, since a closed pipe ends the command.
    if write and not find_failed_gates(result, gates):
        spans = write_params(old, series[0])
        notes.append(f"wrote {join_with_conjunction(spans, 'and')}" if spans else "the files already have these values")
    report = build_whatif_report(result, heatmaps, format_series_labels(params, series))
    emit_report([*report, build_rules_line(old.source.label)], result, output_format, output_path)
    sys.stdout.flush()
    for note in notes:
        click.echo(escape_control_characters(note), err=True)
    exit_on_gates(result, gates)


def _is_operator(rules: Rules, argument: str) -> bool:
    return (
        bool(rules.find_pack_name(argument))
        and not Path(argument).is_file()
        and argument.lower() not in find_named_workloads(rules)
    )
