"""The input columns and the output records of the table learner."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type FloatArray = NDArray[np.float64]
type IndexArray = NDArray[np.intp]
type ColumnKind = Literal["integer", "float", "boolean", "enum"]


@dataclass(frozen=True, eq=False)
class Column:
    """A feature with one value per call. The values of an enum are all strings or all integers."""

    name: str
    kind: ColumnKind
    values: NDArray[Any]

    @property
    def is_numeric(self) -> bool:
        return self.kind in ("integer", "float")

    def select_calls(self, selection: IndexArray | BoolArray) -> Column:
        """Return the column restricted to `selection`, which is an index array or a mask."""
        return Column(self.name, self.kind, self.values[selection])


@dataclass(frozen=True)
class Bound:
    """An endpoint of an interval. It is an `int` on an integer column."""

    value: int | float
    inclusive: bool


@dataclass(frozen=True)
class IntervalCell:
    """A condition on a numeric column. At most one bound is None, which means unbounded."""

    column: str
    lower: Bound | None = None
    upper: Bound | None = None

    def match_values(self, values: NDArray[Any]) -> BoolArray:
        """Return the mask of the `values` that are in the interval."""
        mask = np.ones(len(values), dtype=np.bool_)
        if self.lower is not None:
            mask &= values >= self.lower.value if self.lower.inclusive else values > self.lower.value
        if self.upper is not None:
            mask &= values <= self.upper.value if self.upper.inclusive else values < self.upper.value
        return mask


@dataclass(frozen=True)
class SetCell:
    """A condition on an enum or boolean column. `values` is sorted, and holds only values of training calls."""

    column: str
    values: tuple[str | int | bool, ...]

    def match_values(self, values: NDArray[Any]) -> BoolArray:
        """Return the mask of the `values` that are in the set."""
        return np.isin(values, self.values)


type Cell = IntervalCell | SetCell


@dataclass(frozen=True)
class LearnedRow:
    """A row that selects `choice`, a column index of the cost matrix, if all `cells` match.

    `call_count` is the number of training calls for which the row is the first match. `gain` is the weighted mean, over
    those calls, of the cost of the rows below minus the cost of `choice`, so `exp(gain)` is their geometric mean
    speed-up. It excludes calls for which either cost is infinite, and is 0 for the last row.
    """

    cells: tuple[Cell, ...]
    choice: int
    call_count: int
    gain: float


@dataclass(frozen=True)
class LearnedTable:
    """A first-hit table whose last row has no cells.

    `infeasible_call_count` is the number of training calls whose selected choice has an infinite cost. It is 0 unless
    the search found no table within `max_rows` that avoids all such choices.
    """

    rows: tuple[LearnedRow, ...]
    infeasible_call_count: int = 0


def apply_table(table: LearnedTable, columns: Sequence[Column]) -> IndexArray:
    """Return the choice of the first matching row of `table` for each call in `columns`."""
    if not columns:
        raise ValueError("cannot apply the table: `columns` is empty")
    values = {column.name: column.values for column in columns}
    if missing_names := {cell.column for row in table.rows for cell in row.cells} - values.keys():
        raise ValueError(f"cannot apply the table: `columns` lacks {', '.join(sorted(missing_names))}")
    choices = np.zeros(len(columns[0].values), dtype=np.intp)
    for row in reversed(table.rows):
        mask = np.ones(len(choices), dtype=np.bool_)
        for cell in row.cells:
            mask &= cell.match_values(values[cell.column])
        choices[mask] = row.choice
    return choices
