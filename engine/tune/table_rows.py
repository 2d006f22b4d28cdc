"""Convert learned rows to readable YAML: cells, ids and docs."""

import math
from collections.abc import Collection, Iterator
from itertools import count

from ..core.ir.types import format_value
from .table_editor import format_scalar
from .table_model import Cell, IntervalCell, LearnedRow

DEFAULT_ROW_ID = "otherwise"
_MAX_ID_LENGTH = 60
_PREFERRED_ID_CELL_COUNT = 2


def format_cell(cell: Cell) -> str:
    """Return the condition of `cell` as YAML in flow style."""
    if not isinstance(cell, IntervalCell):
        values = [format_value(value) for value in cell.values]
        return values[0] if len(values) == 1 else f"[{', '.join(values)}]"
    return format_scalar(format_interval(cell))


def format_interval(cell: IntervalCell) -> str:
    """Return the condition of `cell`, unquoted."""
    lower, upper = cell.lower, cell.upper
    if lower and upper and lower.inclusive and upper.inclusive:
        return str(lower.value) if lower == upper else f"{lower.value}..{upper.value}"
    bounds = ((">", ">=", lower), ("<", "<=", upper))
    return " and ".join(f"{weak if b.inclusive else strict} {b.value}" for strict, weak, b in bounds if b)


def build_row_id(row: LearnedRow, used_ids: Collection[str]) -> str:
    """Return an id that describes the first cells of `row` and is not in `used_ids`."""
    return next(row_id for row_id in _iter_row_ids(row) if row_id not in used_ids)


def _iter_row_ids(row: LearnedRow) -> Iterator[str]:
    phrases = [_describe_cell(cell).replace("_", "-").replace(".", "-") for cell in row.cells]
    if not phrases:
        yield DEFAULT_ROW_ID
        phrases = ["remaining-calls"]
    lengths = range(min(_PREFERRED_ID_CELL_COUNT, len(phrases)), len(phrases) + 1)
    row_ids = ["-".join(phrases[:length])[:_MAX_ID_LENGTH] for length in lengths]
    yield from row_ids
    yield from (f"{row_ids[0]}-{number}" for number in count(2))


def _describe_cell(cell: Cell) -> str:
    if isinstance(cell, IntervalCell):
        if cell.lower and cell.lower == cell.upper and isinstance(cell.lower.value, int):
            return f"{cell.column}-{cell.lower.value}"
        if cell.lower and cell.upper:
            return f"medium-{cell.column}"
        return f"large-{cell.column}" if cell.lower else f"small-{cell.column}"
    match cell.values:
        case (bool(value),):
            return cell.column if value else f"not-{cell.column}"
        case (_,) | (_, _):
            return "-or-".join(map(str, cell.values))
    return f"listed-{cell.column}"


def build_row_doc(row: LearnedRow) -> str:
    """Return the call count and the gain of `row` as a sentence."""
    calls = "1 measured call" if row.call_count == 1 else f"{row.call_count:,} measured calls"
    if not row.cells:
        return f"{calls}."
    speedup = math.exp(row.gain)
    return f"{calls}, {speedup:.{3 if speedup < 1.1 else 2}f}x as fast as with the rows below."
