"""Describes packs and tables as plain data, for `show`."""

from copy import copy
from typing import Any

from ..core.errors import InputError
from ..core.ir.pack import Pack
from ..core.ir.steps import Cell, Row, Table
from ..core.ir.traversal import collect_tables
from ..core.runtime.configured_pack import ConfiguredPack
from ..core.text import describe_unknown_name


def describe_pack(configured_pack: ConfiguredPack) -> dict[str, Any]:
    """Return the metadata, knobs, params, bugfixes, measures and tables of `configured_pack`."""
    pack = configured_pack.pack
    knobs = pack.knob_program.knobs if pack.knob_program else {}
    return {
        "name": pack.name,
        "version": pack.version,
        "digest": pack.digest,
        "overrides": pack.overrides,
        "doc": pack.doc,
        "vendor_revision": pack.vendor_revision,
        "archs": list(pack.archs),
        "ops": list(pack.interface.ops),
        "platform": pack.knob_program.platform if pack.knob_program else None,
        "templates": dict(pack.template_docs),
        "knobs": {
            name: {"default": copy(knob.default), "range": knob.range, "values": knob.choices, "doc": knob.doc}
            for name, knob in knobs.items()
        },
        "params": {
            name: {
                "value": configured_pack.params[name],
                "range": param.range,
                "doc": param.doc,
                "vendor": param.vendor,
                "at": str(param.span),
            }
            for name, param in pack.params.items()
        },
        "bugfixes": {
            name: {"on": configured_pack.bugfixes[name], "doc": bugfix.doc} for name, bugfix in pack.bugfixes.items()
        },
        "measures": dict(pack.measures.docs),
        "tables": {
            name: {"hit": table.hit, "rows": len(table.rows), "doc": table.doc, "at": str(table.span)}
            for name, table in collect_tables(pack.steps).items()
        },
    }


def get_table(pack: Pack, name: str) -> Table:
    """Return the table `name` of `pack`. Raise `InputError` if there is none."""
    tables = collect_tables(pack.steps)
    if name not in tables:
        raise InputError(describe_unknown_name("table", name, tables))
    return tables[name]


def describe_table(table: Table) -> dict[str, Any]:
    """Return the metadata of `table`, and the source text of its rows."""
    rows = [_describe_row(row) for row in table.rows]
    return {"name": table.name, "hit": table.hit, "doc": table.doc, "at": str(table.span), "rows": rows}


def _describe_row(row: Row) -> dict[str, Any]:
    return {
        "id": row.id,
        "line": row.span.line,
        "doc": row.doc,
        "bugfix": row.bugfix.name if row.bugfix else None,
        "when": _describe_cells(row.cells),
        "unless": [{"bugfix": unless.bugfix.name, "when": _describe_cells(unless.cells)} for unless in row.unless],
        "then": dict(row.output_texts),
    }


def _describe_cells(cells: tuple[Cell, ...]) -> dict[str, str]:
    return {cell.column.text: cell.text for cell in cells}
