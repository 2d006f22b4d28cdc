"""Reads the field of a heatmap from the result slots of a batch."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..core.backends.native.abi import ResultLayout
from ..core.errors import InputError
from ..core.ir.plan import PLAN_INTEGER_CTYPES
from ..core.ir.result import Outcome, format_label_text
from ..core.runtime.batch import Int64Array, convert_to_int64

# polars takes longer to import than a small sweep takes to run.
lazy from ..sweep.frames import ResultTable

NOT_SET = "not set"
SAME = "same"

SlotColumns = Mapping[str, Int64Array]


class FieldValues(NamedTuple):
    """For each call, a code that indexes `labels`. Where that label is empty, the call has a number in `values`.

    The last `rejection_count` labels are those of rejecting checks.
    """

    codes: Int64Array
    labels: list[str]
    values: NDArray[np.float64] | None = None
    rejection_count: int = 0


class FieldReader:
    """A reader of one result field or measure. `required_slots` are the slots that it needs."""

    def __init__(self, layout: ResultLayout, field: str) -> None:
        self.rejection_labels = [format_label_text(Outcome(check=check).format_label()) for check in layout.checks]
        self._templates = list(layout.pack.template.values)
        self._field = field
        self.required_slots = {"template"}
        if field != "template":
            self._table = ResultTable(layout, [field])
            self.required_slots = self._table.required_slots
            if any(slot.startswith("length.") for slot in self.required_slots):
                raise InputError(f"`{field}` is an array, but a heatmap shows one value per call")

    def read_values(self, columns: SlotColumns) -> FieldValues:
        """Return the field's value, or the rejecting check, for each call in `columns`."""
        codes, labels, values, _ = (
            FieldValues(columns["template"], self._templates)
            if self._field == "template"
            else self._read_column(columns)
        )
        codes = np.where(columns["check"] > 0, columns["check"] + len(labels), codes)
        return FieldValues(codes, [*labels, *self.rejection_labels], values, len(self.rejection_labels))

    def _read_column(self, columns: SlotColumns) -> FieldValues:
        column = self._table.build_frame(
            {slot: columns[slot] for slot in {"check", "invalid", *self.required_slots}}
        ).to_series()
        # A tiling key is categorical: its numeric order has no meaning.
        if column.dtype.is_numeric() and self._field != "tiling_key":
            values = column.cast(float).to_numpy()
            return FieldValues(convert_to_int64(np.isnan(values)), ["", NOT_SET], values)
        column = column.fill_null(0) if column.dtype.is_numeric() else column.cast(str).fill_null("")
        distinct_values = column.unique().sort()
        return FieldValues(
            convert_to_int64(distinct_values.search_sorted(column).to_numpy()),
            [str(value) or "none" for value in distinct_values],
        )


PLAN_FINGERPRINT_SLOTS = (*PLAN_INTEGER_CTYPES, "fingerprint")


def classify_changes(
    field: str, before: FieldValues, after: FieldValues, column_pair: tuple[SlotColumns, SlotColumns]
) -> FieldValues:
    """Label each call with the change of `field`, or with the change of the rest of its plan if `field` is equal."""
    trends = [SAME, f"same {field}, different plan", f"{field} increased", f"{field} decreased"]
    trend = convert_to_int64(
        np.logical_or.reduce([column_pair[0][slot] != column_pair[1][slot] for slot in PLAN_FINGERPRINT_SLOTS])
    )
    if before.values is not None and after.values is not None:
        trend = np.where(after.values > before.values, 2, np.where(after.values < before.values, 3, trend))
    keys = (before.codes * len(after.labels) + after.codes) * len(trends) + trend
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    distinct, codes = np.unique(keys[starts], return_inverse=True)

    def format_change(key: int) -> str:
        pair, kind = divmod(key, len(trends))
        old_code, new_code = divmod(pair, len(after.labels))
        old, new = before.labels[old_code], after.labels[new_code]
        if old != new:
            return f"{old or 'a value'} → {new or 'a value'}"
        return SAME if old_code >= len(before.labels) - before.rejection_count else trends[kind]

    return FieldValues(
        np.repeat(codes, np.diff(starts, append=len(keys))), [format_change(key) for key in distinct.tolist()]
    )
