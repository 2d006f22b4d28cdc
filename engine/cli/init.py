"""The `init` command."""

import shlex
from pathlib import Path

import click

from ..authoring.init import init
from ..report.model import Paragraph, Report, TableBlock, format_count
from .output import emit_report


@click.command("init")
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.argument("ops", nargs=-1, metavar="[OP]...")
@click.option("--new", is_flag=True, help="Start a new pack even if its name is similar to a bundled one.")
def command(directory: Path, ops: tuple[str, ...], new: bool) -> None:
    """Copy the bundled packs to DIR for editing, or start a new pack there.

    Without OP, all packs are copied. An OP that is not bundled creates a small starter pack. Nothing is overwritten.
    """
    packs = init(directory, ops, new=new)
    rows = [
        [str(directory / pack.name), "a new pack" if pack.is_new else "a copy", format_count(len(pack.files), "file")]
        for pack in packs
    ]
    report: Report = [TableBlock([], rows), Paragraph(f"next: tilerules test --rules {shlex.quote(str(directory))}")]
    emit_report(report, packs, None, None)
