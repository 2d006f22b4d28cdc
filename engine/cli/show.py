"""The `show` command."""

from pathlib import Path
from typing import Unpack

import click

from ..authoring.describe import describe_pack, describe_table, get_table
from ..core.errors import InputError
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name
from ..report.model import Report
from ..report.results import build_rules_line
from ..report.show import (
    build_key_report,
    build_pack_report,
    build_packs_report,
    build_params_table,
    build_platforms_report,
    build_table_report,
)
from .options import RuleOptions, add_rule_options, make_format_option, open_rules, output_option
from .output import REPORT_FORMATS, emit_report


@click.command("show")
@click.argument("op", required=False)
@click.argument("name", required=False, metavar="[TABLE|PARAM]")
@click.option("--key", type=int, help="Decode this tiling key.")
@click.option("--platforms", is_flag=True, help="List the platforms.")
@add_rule_options
@make_format_option(*REPORT_FORMATS)
@output_option
def command(
    op: str | None,
    name: str | None,
    key: int | None,
    platforms: bool,
    output_format: str | None,
    output_path: Path | None,
    **options: Unpack[RuleOptions],
) -> None:
    """List the packs, or show one, or one of its tables or params.

    A param can also be looked up by its name in the vendor's code.
    """
    rules = open_rules(options, op)
    if key is not None and (op is None or name):
        raise click.UsageError("--key requires an operator, and takes no table or param")
    if platforms and op:
        raise click.UsageError("--platforms takes no operator")
    report: Report
    data: object
    if platforms:
        report, data = build_platforms_report(rules.platforms), dict(rules.platforms)
    elif op is None:
        packs = {pack.name: describe_pack(rules.get_configured_pack(pack.name)) for pack in rules.load_packs()}
        report, data = build_packs_report(packs.values()), {"packs": packs}
    elif key is not None:
        if not (decoded_keys := rules.decode_key(op, key)):
            raise InputError(f"{key} is not a tiling key of `{rules.resolve_pack_name(op)}`")
        report, data = build_key_report(key, decoded_keys), {"key": key, "readings": decoded_keys}
    else:
        report, data = _describe_pack_or_member(rules, op, name)
    emit_report([*report, build_rules_line(rules.source.label)], data, output_format, output_path)


def _describe_pack_or_member(rules: Rules, op: str, name: str | None) -> tuple[Report, object]:
    """Return the report and the JSON data of the table or param `name`, or of the whole pack if `name` is None."""
    pack = describe_pack(rules.get_configured_pack(op))
    if name is None:
        return build_pack_report(pack), pack
    if name in pack["tables"]:
        table = describe_table(get_table(rules.get_pack(op), name))
        return build_table_report(table), table
    if params := {
        param_name: param for param_name, param in pack["params"].items() if name in (param_name, param["vendor"])
    }:
        return [build_params_table(params)], {"params": params}
    raise InputError(describe_unknown_name("table or param", name, [*pack["tables"], *pack["params"]]))
