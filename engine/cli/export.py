"""The `export` command."""

import sys
from pathlib import Path
from typing import Unpack

import click

from ..authoring.export import find_outdated_files, write_files
from ..report.results import build_rules_line
from ..report.text import write_text
from . import EXIT_FINDINGS
from .options import RuleOptions, add_rule_options, open_rules


@click.command("export")
@click.argument("op")
@click.option(
    "--out",
    "output_directory",
    required=True,
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Output directory.",
)
@click.option("--check", is_flag=True, help="Write nothing; exit with 1 if the files in DIR are out of date.")
@click.option("--runtime-params", is_flag=True, help="Read the params at run time, so a new value needs no rebuild.")
@click.option("--force", is_flag=True, help="Replace files that were exported from another rules directory.")
@add_rule_options
def command(
    op: str, output_directory: Path, check: bool, runtime_params: bool, force: bool, **options: Unpack[RuleOptions]
) -> None:
    """Write a pack as a C++17 header, with a CANN tiling function that calls it."""
    rules = open_rules(options, op)
    files = rules.export(op, runtime_params=runtime_params)
    if not check:
        write_files(files, output_directory, rules.get_configured_pack(op).pack, rules.source, force=force)
    # The rules line goes to standard error, because scripts read standard output as a list of paths.
    write_text([build_rules_line(rules.source.label)], sys.stderr)
    paths = [output_directory / name for name in files]
    if not check:
        click.echo("\n".join(map(str, paths)))
        return
    outdated_paths = find_outdated_files(files, output_directory)
    for path in paths:
        status = "out of date" if path in outdated_paths else "up to date"
        click.echo(f"{path} is {status}")
    if outdated_paths:
        raise SystemExit(EXIT_FINDINGS)
