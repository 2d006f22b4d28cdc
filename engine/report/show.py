"""The reports of `show`, which describe packs, tables, platforms and tiling keys."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..core.ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ..core.ir.types import format_value
from ..core.runtime.tiling_key import DecodedKey
from ..core.text import join_with_conjunction
from .model import Heading, Paragraph, Report, TableBlock

Description = Mapping[str, Any]

# A table with more columns than this has mostly empty cells, so it is shown as a list.
_MAX_TABLE_COLUMNS = 8


def build_packs_report(packs: Iterable[Description]) -> Report:
    """Return a table with one row for each of the described `packs`."""
    rows = [[pack["name"], pack["version"], ", ".join(pack["ops"]), _format_archs(pack), pack["doc"]] for pack in packs]
    return [TableBlock(["pack", "version", "ops", "archs", "description"], rows)]


def _format_archs(pack: Description) -> str:
    return ", ".join(map(str, pack["archs"])) or "any"


def build_platforms_report(platforms: Mapping[str, Platform]) -> Report:
    """Return a table with the fields of each of `platforms`."""
    rows = [
        [name, *(str(getattr(platform, field)) for field in PLATFORM_FIELD_LIMITS)]
        for name, platform in platforms.items()
    ]
    return [TableBlock(["platform", *PLATFORM_FIELD_LIMITS], rows)]


def build_pack_report(pack: Description) -> Report:
    """Return the report of `pack`, a result of `describe_pack`. Empty sections are omitted."""
    knobs = [
        [
            name,
            format_value(knob["default"]),
            _format_range(knob["range"]) or ", ".join(map(format_value, knob["values"])),
            knob["doc"],
        ]
        for name, knob in pack["knobs"].items()
    ]
    bugfixes = [[name, "on" if bugfix["on"] else "off", bugfix["doc"]] for name, bugfix in pack["bugfixes"].items()]
    tables = [[name, table["hit"], str(table["rows"]), table["at"]] for name, table in pack["tables"].items()]
    sections = {
        "Templates": TableBlock([], [list(template) for template in pack["templates"].items()]),
        f"Knobs (the platform defaults to {pack['platform']})": TableBlock(
            ["knob", "default", "values", "meaning"], knobs
        ),
        "Params": build_params_table(pack["params"]),
        "Bugfixes": TableBlock([], bugfixes),
        "Measures": TableBlock([], [list(measure) for measure in pack["measures"].items()]),
        "Tables": TableBlock(["table", "hit", "rows", "location"], tables),
    }
    report: Report = [Heading(f"{pack['name']} {pack['version']}: {', '.join(pack['ops'])}"), Paragraph(pack["doc"])]
    if pack["vendor_revision"]:
        report.append(Paragraph(f"Vendor revision: {pack['vendor_revision']}.", "faint"))
    report.append(Paragraph(f"Architectures: {_format_archs(pack)}.", "faint"))
    return report + [
        block for title, table_block in sections.items() if table_block.rows for block in (Heading(title), table_block)
    ]


def build_params_table(params: Description) -> TableBlock:
    """Return a table with the value, range and description of each of `params`."""
    rows = [
        [
            name,
            str(param["value"]),
            _format_range(param["range"]),
            f"{param['doc']} ({param['vendor']})" if param["vendor"] else param["doc"],
        ]
        for name, param in params.items()
    ]
    return TableBlock(["param", "value", "range", "description (vendor name)"], rows)


def _format_range(bounds: tuple[int, int] | None) -> str:
    return f"{bounds[0]}..{bounds[1]}" if bounds else ""


def build_table_report(table: Description) -> Report:
    """Return the report of `table`, a result of `describe_table`."""
    rows = table["rows"]
    columns = list(dict.fromkeys(column for row in rows for column in row["when"]))
    outputs = list(dict.fromkeys(output for row in rows for output in row["then"]))
    if len(columns) + len(outputs) <= _MAX_TABLE_COLUMNS:
        cells = [
            [
                row["id"],
                *(row["when"].get(column, "-") for column in columns),
                *(row["then"].get(output, "-") for output in outputs),
            ]
            for row in rows
        ]
        table_block = TableBlock(["row", *columns, *(f"-> {output}" for output in outputs)], cells)
    else:
        table_block = TableBlock(["row", "when", "then"], [line for row in rows for line in _build_stacked_rows(row)])
    report: Report = [Heading(f"Table {table['name']}, hit {table['hit']} ({table['at']})")]
    if table["doc"]:
        report.append(Paragraph(table["doc"]))
    report.append(table_block)
    notes = [[row["id"], note] for row in rows for note in _collect_row_notes(row)]
    return report + ([Heading("Notes"), TableBlock([], notes)] if notes else [])


def _build_stacked_rows(row: Description) -> list[list[str]]:
    """Return `row` as lines of (id, condition, output), with one condition and one output per line."""
    columns = [[row["id"]], _format_pairs(row["when"]) or ["always"], _format_pairs(row["then"])]
    return [
        [column[line] if line < len(column) else "" for column in columns] for line in range(max(map(len, columns)))
    ]


def _format_pairs(values: Mapping[str, str]) -> list[str]:
    return [f"{name}: {value}" for name, value in values.items()]


def _collect_row_notes(row: Description) -> list[str]:
    notes = [row["doc"]] if row["doc"] else []
    if row["bugfix"]:
        notes.append(f"Added by the bugfix {row['bugfix']}.")
    for unless in row["unless"]:
        notes.append(f"The bugfix {unless['bugfix']} skips it when {', '.join(_format_pairs(unless['when']))}.")
    return notes


def build_key_report(key: int, decoded_keys: list[DecodedKey]) -> Report:
    """Return a table of fields for each of the `decoded_keys` of the tiling key `key`."""
    report: Report = []
    for decoded in decoded_keys:
        arch = f" on arch {decoded.arch}" if decoded.arch is not None else ""
        fields = [
            [
                name,
                join_with_conjunction(map(_format_key_field, value))
                if isinstance(value, list)
                else _format_key_field(value),
            ]
            for name, value in decoded.fields.items()
        ]
        report += [Heading(f"Key {key}{arch} ({decoded.layout})"), TableBlock([], fields)]
    return report


def _format_key_field(value: object) -> str:
    return value if isinstance(value, str) else format_value(value)
