"""Parses the cells of timing files: durations, counts, and the columns that identify a plan."""

import re
import struct
from collections.abc import Mapping
from math import inf

from ..core.errors import InputError
from ..core.ir.pack import Pack
from ..core.limits import INT64_MAX
from ..core.runtime.overrides import parse_bounded_integer
from ..core.text import describe_unknown_name, truncate_text
from ..workloads.decimals import convert_full_width, normalize_integer, parse_decimal
from .records import RecordedPlan
from .timing_sources import Setting

PLAN_COLUMNS = ("template", "tiling_key", "block_dim")
# The column prefixes of TTK's kernel builds, in order of preference: dynamic shape, binary and static shape.
TTK_BUILDS = ("dyn", "bin", "cst")
TTK_CHECK_COLUMNS = ("precision_status", "memory_oob_status")
TTK_COLUMNS = (
    "soc",
    *TTK_CHECK_COLUMNS,
    *(f"{build}_{name}" for build in TTK_BUILDS for name in ("perf_us", "block_dim", "tiling_key", "tiling_data")),
)

_UINT64_MAX = 2**64 - 1
_HEX_INTEGER = re.compile(r"0[xX][0-9a-fA-F]{1,16}")
# No digit, or a word such as `E19999_ERROR`, `('BIN_OFF', False)` or `#DIV/0!`.
_STATUS_WORD = re.compile(r"\D*|[(']*[A-Z][A-Z0-9]*_.*|#[A-Z].*", re.DOTALL)
_NUMPY_SCALAR = re.compile(r"(?:np|numpy)\.int32\(([^()]*)\)")


def parse_duration(column: str, cell: str | None, delimiter: str) -> float | None:
    """Return the duration in `cell`, or None for a failed run: an empty cell, a word, or a number <= 0."""
    if not cell or _STATUS_WORD.fullmatch(cell):
        return None
    if (duration := parse_decimal(convert_full_width(cell), delimiter)) is None:
        raise InputError(f"`{column}` is `{truncate_text(cell)}`", hint="expected microseconds, such as 1241.835")
    return duration if 0 < duration < inf else None


def parse_integer_cell(column: str, cell: str, bounds: tuple[int, int]) -> int:
    return parse_bounded_integer(column, normalize_integer(convert_full_width(cell)), bounds)


def parse_count(cell: str | None) -> int:
    return 1 if cell is None else parse_integer_cell("count", cell, (1, INT64_MAX))


def parse_plan(pack: Pack, cells: Mapping[str, str | None], setting: Setting | None) -> RecordedPlan:
    """Return the plan of a row of a knob file. `cells` has the file's `PLAN_COLUMNS` and params, by canonical name."""
    template, tiling_key, block_dim = map(cells.get, PLAN_COLUMNS)
    if param_cells := {name: cell for name, cell in cells.items() if name not in PLAN_COLUMNS}:
        params = {
            name: parse_integer_cell(name, cell, pack.params[name].range) for name, cell in param_cells.items() if cell
        }
        setting = frozendict({**(setting or {}), **params})
    plan = RecordedPlan(
        template=_resolve_template(pack, convert_full_width(template)) if template else None,
        tiling_key=_parse_tiling_key("tiling_key", tiling_key) if tiling_key else None,
        block_dim=_parse_block_dim("block_dim", block_dim) if block_dim else None,
        params=setting,
    )
    if plan == RecordedPlan():
        raise InputError("the row does not identify its plan", hint=f"fill in `{next(iter(cells))}`")
    return plan


def parse_ttk_plan(cells: Mapping[str, str], build: str, setting: Setting | None) -> RecordedPlan:
    """Return the plan of `build` in a row of a TTK result file. A cell with a status word records nothing."""
    recorded = {column: cell for column, cell in cells.items() if not _STATUS_WORD.fullmatch(cell)}
    key, block_dim, data = (f"{build}_{name}" for name in ("tiling_key", "block_dim", "tiling_data"))
    plan = RecordedPlan(
        # The decimal key is followed by its hexadecimal form in parentheses.
        tiling_key=_parse_tiling_key(key, recorded[key].partition("(")[0].strip()) if key in recorded else None,
        block_dim=_parse_block_dim(block_dim, recorded[block_dim]) if block_dim in recorded else None,
        tiling_data=_parse_tiling_data(data, recorded[data]) if data in recorded else None,
        params=setting,
    )
    if plan == RecordedPlan():
        raise InputError(
            f"the row has no `{key}`, `{block_dim}` or `{data}`", hint="specify the file as FILE@PARAM=VALUE"
        )
    return plan


def _resolve_template(pack: Pack, cell: str) -> str:
    templates = pack.template.values
    matches = [cell] if cell in templates else [name for name in templates if name.lower() == cell.lower()]
    if len(matches) != 1:
        raise InputError(describe_unknown_name("template", truncate_text(cell), templates))
    return matches[0]


def _parse_tiling_key(column: str, cell: str) -> int:
    return int(cell, 16) if _HEX_INTEGER.fullmatch(cell) else parse_integer_cell(column, cell, (0, _UINT64_MAX))


def _parse_block_dim(column: str, cell: str) -> int:
    return parse_integer_cell(column, cell, (0, INT64_MAX))


def _parse_tiling_data(column: str, cell: str) -> bytes:
    items = _NUMPY_SCALAR.sub(r"\1", cell).strip("()[] ").removesuffix(",").split(",")
    try:
        return struct.pack(f"<{len(items)}i", *map(int, items))
    except ValueError, struct.error:
        raise InputError(f"`{column}` is not a tuple of int32 values: `{truncate_text(cell)}`") from None
