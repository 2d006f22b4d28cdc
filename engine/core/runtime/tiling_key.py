"""Decode a tiling key into named fields."""

from msgspec import Struct

from ..ir.expressions import Const
from ..ir.pack import KeyLayout, Pack
from ..ir.steps import Cell
from ..ir.types import Value


class DecodedKey(Struct):
    """One decoding of a key. A field that the key does not determine lists all its possible values."""

    layout: str
    arch: int | None
    fields: dict[str, Value | list[Value]]


def decode_key(pack: Pack, key: int) -> list[DecodedKey]:
    """Return each decoding of `key` under the key layouts of `pack`."""
    decoded_keys = []
    for layout in pack.keys:
        guard_cells = tuple(cell for cell in layout.guards if len(cell.options) == 1)
        for fields in _decode_fields(layout, key):
            decoded_keys.append(DecodedKey(layout.name, layout.arch, _collect_column_values(guard_cells) | fields))
    return decoded_keys


def _decode_fields(layout: KeyLayout, key: int) -> list[dict[str, Value | list[Value]]]:
    if layout.table:
        rows = [row for row in layout.table.rows if row.then[0].formula.expr == Const("integer", key)]
        return [{"row": row.id, **_collect_column_values(row.cells)} for row in rows]
    remainder = key - layout.base
    fields: dict[str, Value | list[Value]] = {}
    for field in reversed(layout.fields):
        digit, remainder = divmod(remainder, field.weight)
        if digit not in field.values_by_code:
            return []
        fields[field.name] = (
            digit if isinstance(field.values_by_code, range) else _unwrap_single_value(field.values_by_code[digit])
        )
    return [dict(reversed(fields.items()))] if remainder == 0 else []


def _unwrap_single_value(values: list[Value]) -> Value | list[Value]:
    return values[0] if len(values) == 1 else values.copy()


def _collect_column_values(cells: tuple[Cell, ...]) -> dict[str, Value | list[Value]]:
    """Return, by column, the values that each of `cells` lists, or its source text if it is another condition."""
    column_values: dict[str, Value | list[Value]] = {}
    for cell in cells:
        comparisons = [comparison for option in cell.options for comparison in option]
        values: list[Value] = [
            comparison.operand.expr.value
            for comparison in comparisons
            if comparison.op == "==" and isinstance(comparison.operand.expr, Const)
        ]
        is_value_list = len(values) == len(comparisons) and not cell.negated
        column_values[cell.column.text] = _unwrap_single_value(values) if is_value_list else cell.text
    return column_values
