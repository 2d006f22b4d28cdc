"""The `migrate` command."""

from pathlib import Path

import click

from ..authoring.migrate import migrate
from ..report.model import Paragraph, Report, format_count
from . import EXIT_FINDINGS
from .options import rules_option
from .output import emit_report


@click.command("migrate")
@rules_option
@click.option("--check", is_flag=True, help="Write nothing; exit with 1 if a file would change.")
def command(rules_directory: Path | None, check: bool) -> None:
    """Convert rule files to the current format, and refresh the copied schemas.

    Comments and layout are kept. Either all files are written or none.
    """
    migration = migrate(rules_directory, check=check)
    action = "would rewrite" if check else "rewrote"
    summary = (
        f"{action} {format_count(len(migration.files), 'file')} for format {migration.format}"
        if migration.files
        else f"all files are up to date (format {migration.format})"
    )
    report: Report = [*map(Paragraph, migration.files), Paragraph(summary)]
    emit_report(report, migration, None, None)
    if check and migration.files:
        raise SystemExit(EXIT_FINDINGS)
