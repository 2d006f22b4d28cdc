"""Evaluate many rows of knob values at once, as integer arrays."""

import os
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..backends.native.abi import ResultLayout
from ..errors import TileRulesError
from ..ir.platform import PLATFORM_FIELD_LIMITS
from ..ir.result import make_invalid_result
from ..ir.types import EnumType
from .knobs import require_knob_program
from .rules import Rules

Int64Array = NDArray[np.int64]

# Large enough to amortize the overhead of a native call, and small enough for the results to fit in the CPU cache.
_ROWS_PER_CHUNK = 32_768


class ShapeColumn(NamedTuple):
    """A column of shapes. Row `n` is `entries[starts[n] : starts[n] + ranks[n]]`."""

    starts: Int64Array
    ranks: Int64Array
    entries: Int64Array


class Batch(NamedTuple):
    """A column for each knob and each platform field. A column of length 1 applies to every row.

    Every value must be within its knob's range: native code does not check the range.
    """

    row_count: int
    columns: dict[str, Int64Array | ShapeColumn]


def convert_to_int64(values: Any) -> Int64Array:
    """Return `values` as a contiguous one-dimensional int64 array."""
    return np.ascontiguousarray(values, dtype=np.int64).reshape(-1)


def build_shape_column(values: list[list[int]]) -> ShapeColumn:
    """Return the column of the shapes in `values`."""
    ranks = convert_to_int64([len(shape) for shape in values])
    return ShapeColumn(np.cumsum(ranks) - ranks, ranks, convert_to_int64([size for shape in values for size in shape]))


def count_cpu_cores() -> int:
    """Return the number of CPU cores that this process can use."""
    return os.process_cpu_count() or 1


class BatchEvaluator:
    """An evaluator for batches of `op`. It uses native code unless `rules.engine` excludes it or the build fails."""

    def __init__(self, rules: Rules, op: str) -> None:
        self.configured_pack = rules.get_configured_pack(op)
        self.knob_program = require_knob_program(self.configured_pack.pack)
        self.layout = ResultLayout(self.configured_pack.pack)
        self._rules = rules
        self._library = self.configured_pack.library if rules.engine in (None, "native") else None
        self.is_native = self._library is not None

    def evaluate_batch(
        self, batch: Batch, requested_slots: Collection[str], *, threads: int = 1, retry_overflows: bool = True
    ) -> dict[str, Int64Array]:
        """Return the `requested_slots`, `check` and `invalid` of each row of `batch`. An unset slot is 0.

        Without `retry_overflows`, a row that exceeds 64 bits in native code keeps the check `past_int64`.
        """
        outputs = {name: np.empty(batch.row_count, np.int64) for name in {"check", "invalid", *requested_slots}}
        if self._library is None:
            self._evaluate_rows_individually(batch, range(batch.row_count), outputs)
            return outputs
        library, configured_pack = self._library, self.configured_pack
        columns = (batch.columns[name] for name in (*PLATFORM_FIELD_LIMITS, *self.knob_program.knobs))
        arrays = [array for column in columns for array in (column if isinstance(column, ShapeColumn) else [column])]
        # Each input is (address, stride). A column of length 1 has stride 0, so every row reads the same value.
        inputs = [(array.ctypes.data, 1 if len(array) > 1 else 0) for array in arrays]
        addresses = {name: array.ctypes.data for name, array in outputs.items()}

        def evaluate_chunk(start: int) -> None:
            stop = min(start + _ROWS_PER_CHUNK, batch.row_count)
            for column in outputs.values():
                column[start:stop] = 0
            library.evaluate_rows(
                range(start, stop), inputs, configured_pack.params, configured_pack.enabled_flags, addresses
            )

        starts = range(0, batch.row_count, _ROWS_PER_CHUNK)
        with ThreadPoolExecutor(threads) as pool:
            map_tasks = pool.map if threads > 1 and len(starts) > 1 else map
            list(map_tasks(evaluate_chunk, starts))
        if not outputs["check"].any():
            return outputs
        if retry_overflows:
            overflowed_rows = np.flatnonzero(outputs["check"] == self.layout.past_int64).tolist()
            self._evaluate_rows_individually(batch, overflowed_rows, outputs)
        if outputs["invalid"].any():
            # Only native code reports which knob step failed. Store `invalid_call`, so that all engines agree.
            outputs["check"][outputs["invalid"] > 0] = self.layout.checks.index("invalid_call")
        return outputs

    def get_row_knobs(self, batch: Batch, row: int) -> dict[str, Any]:
        """Return the knobs of `row` in `batch`, as keyword arguments for `Rules.case`."""

        def get_row_value(array: Int64Array) -> int:
            return int(array[row if len(array) > 1 else 0])

        knobs: dict[str, Any] = {}
        for name, column in batch.columns.items():
            knob_type = self.knob_program.knobs[name].var.type if name in self.knob_program.knobs else "integer"
            if isinstance(column, ShapeColumn):
                start, rank = get_row_value(column.starts), get_row_value(column.ranks)
                knobs[name] = column.entries[start : start + rank].tolist()
            elif isinstance(knob_type, EnumType):
                knobs[name] = knob_type.values[get_row_value(column)]
            elif knob_type == "boolean":
                knobs[name] = bool(get_row_value(column))
            else:
                knobs[name] = get_row_value(column)
        return knobs

    def _evaluate_rows_individually(self, batch: Batch, rows: Collection[int], outputs: dict[str, Int64Array]) -> None:
        """Evaluate `rows` of `batch` one by one with `Rules.evaluate`, and store their slots in `outputs`."""
        rules, needs_measures = self._rules, "measured" in outputs
        for row in rows:
            try:
                case = rules.case(self.configured_pack.pack.name, **self.get_row_knobs(batch, row))
            except TileRulesError as error:
                result = make_invalid_result(None, str(error))
            else:
                result = rules.evaluate(case)
            struct_name, measures = None, {}
            if result.status == "ok":
                configured_pack, typed_case, platform = rules.convert_case(case, None)
                struct_name = configured_pack.find_struct_name(typed_case, platform)
                measures = configured_pack.compute_measures(typed_case, platform) if needs_measures else {}
            values = self.layout.encode_result(result, struct_name, measures)
            for name, column in outputs.items():
                column[row] = values[name]
