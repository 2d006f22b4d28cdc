"""The `sweep` command."""

import sys
from collections import deque
from pathlib import Path
from typing import Unpack

import click

from ..core.errors import InputError
from ..core.runtime.configured_pack import Engine
from ..maps.axes import can_map
from ..maps.building import HeatmapBuilder
from ..report.results import build_rules_line, describe_overrides
from ..report.sweep import build_sweep_report
from ..sweep.grid import Grid
from ..sweep.sweeper import Sweeper
from .options import (
    RuleOptions,
    add_map_options,
    add_rule_options,
    engine_option,
    make_format_option,
    open_rules,
    parse_assignments,
)
from .output import (
    IMAGE_FORMATS,
    REPORT_FORMATS,
    SWEEP_FORMATS,
    TABLE_FORMATS,
    choose_sweep_format,
    emit_report,
    write_heatmap,
    write_table,
)
from .progress import track_progress

# polars takes longer to import than a small sweep takes to run.
lazy from ..sweep.frames import ResultTable
lazy from ..sweep.tables import build_grid_frame


@click.command("sweep")
@click.argument("op")
@click.argument("ranges", nargs=-1, metavar="[KNOB=RANGE]...")
@click.option(
    "--platform", "platforms", multiple=True, metavar="NAME[,NAME]...", help="Default: the pack's default platform."
)
@add_rule_options
@engine_option
@make_format_option(*SWEEP_FORMATS)
@click.option(
    "--out",
    "output_path",
    type=click.Path(path_type=Path),
    help="A .csv or .parquet file gets every row; .html, .png and .svg get a heatmap.",
)
@click.option("--fields", metavar="NAME,...", help="Result columns of a .csv or .parquet file. Default: all.")
@add_map_options
def command(
    op: str,
    ranges: tuple[str, ...],
    platforms: tuple[str, ...],
    engine: Engine | None,
    output_format: str | None,
    output_path: Path | None,
    fields: str | None,
    map_file: Path | None,
    map_field: str | None,
    **options: Unpack[RuleOptions],
) -> None:
    """Evaluate every combination of the given knob ranges.

    \b
    tokens=1,2,4         a list             tokens=1..65536:x2   a geometric range
    tokens=1..9000       inclusive range    dtype=all            every enum value
    tokens=0..9000:64    with a step        shape=1..64,8/16     a range or a list for each entry
    """
    rules = open_rules(options, op, engine)
    knobs = parse_assignments(ranges, "KNOB=RANGE")
    platform_names = [name for names in (*platforms, knobs.pop("platform", "")) for name in names.split(",") if name]
    sweeper = Sweeper(rules, Grid(rules, op, knobs, platform_names))
    file_format = choose_sweep_format(output_format, output_path)
    summary_format = next((name for name in (output_format, file_format) if name in REPORT_FORMATS), "text")
    if map_field and not map_file and (output_format or file_format) in ("json", *TABLE_FORMATS):
        raise InputError(
            f"{output_format or file_format} output cannot contain a heatmap",
            hint="specify --map FILE with --map-field",
        )
    is_interactive = sys.stdout.isatty() and not output_path and output_format in (None, "text")
    builder = None
    if (
        map_file
        or map_field
        or file_format in IMAGE_FORMATS
        or (can_map(sweeper.grid) and (is_interactive or summary_format in ("markdown", "html")))
    ):
        builder = HeatmapBuilder([sweeper.grid], [sweeper.evaluator.layout], map_field or "template")
    overrides = describe_overrides(sweeper.evaluator.configured_pack)
    table = (
        ResultTable(sweeper.evaluator.layout, fields.split(",") if fields else None)
        if file_format in TABLE_FORMATS
        else None
    )
    slots = table.required_slots if table else set()
    chunks = track_progress(
        builder.iter_sweep(sweeper, slots) if builder else sweeper.iter_chunks(slots), sweeper.grid.size
    )
    if table:
        try:
            write_table(
                (build_grid_frame(sweeper.grid, calls, table, chunk) for calls, chunk in chunks),
                file_format,
                output_path,
            )
        except BrokenPipeError:
            if builder and map_file:
                # The heatmap needs the remaining chunks, although the reader of the rows has exited.
                deque(chunks, maxlen=0)
                write_heatmap(builder.build_heatmap(overrides), map_file)
            raise
    else:
        deque(chunks, maxlen=0)
    heatmap = builder.build_heatmap(overrides) if builder else None
    if heatmap and map_file:
        write_heatmap(heatmap, map_file)
    if heatmap and output_path and file_format in IMAGE_FORMATS:
        write_heatmap(heatmap, output_path, file_format)
    if output_path or file_format not in TABLE_FORMATS:
        summary = sweeper.build_summary()
        omit_heatmap = summary_format == "text" and not is_interactive and (map_file or file_format in IMAGE_FORMATS)
        report = build_sweep_report(summary, overrides, None if omit_heatmap else heatmap)
        emit_report(
            [*report, build_rules_line(rules.source.label)],
            summary,
            summary_format,
            output_path if file_format in REPORT_FORMATS else None,
        )
