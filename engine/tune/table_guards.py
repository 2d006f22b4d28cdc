"""Decide what a learned table retains of the existing rows, because the timings hold no evidence against it."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..core.backends.python.trace import TraceEvent
from ..core.ir.steps import Cell, Row, Unless
from .table_editor import TableEditor, format_scalar
from .table_model import Cell as LearnedCell
from .table_model import Column, IntervalCell, SetCell
from .table_probe import Choice, TableProbe
from .table_rows import format_cell, format_interval


class Guard(NamedTuple):
    """The conditions that each learned row with one choice inherits. Both map to their YAML in flow style."""

    cells: Mapping[Cell, str]
    exceptions: Mapping[Unless, str]

    @property
    def is_empty(self) -> bool:
        return not (self.cells or self.exceptions)


class ExistingRows:
    """The rows of the probed table, under the enabled `bugfixes`."""

    def __init__(self, probe: TableProbe, editor: TableEditor, bugfixes: Mapping[str, bool]) -> None:
        self.rows = probe.probed_table.rows[: len(editor.row_nodes)]
        self._probe, self._editor, self._bugfixes = probe, editor, bugfixes

    def select_kept_rows(self, events: Collection[TraceEvent]) -> list[int]:
        """Return the indices of the rows that a learned row cannot replace, or that match none of `events`."""
        return [
            index
            for index, row in enumerate(self.rows)
            if row.bugfix
            or (row.unless and not self._inherits_exceptions(self._probe.row_choices[index]))
            or self._probe.row_choices[index] not in self._probe.choices
            or (row.cells and not any(self.matches_row(event, row) for event in events))
        ]

    def build_guard(self, choice: Choice, measured_events: Sequence[TraceEvent]) -> Guard:
        """Return the guard of `choice`, which is measured for the calls of `measured_events`.

        It has the cells that all rows with `choice` share and that none of those calls violates: a kernel may depend
        on them. It has the `unless` entries of those rows too, if each of them has one.
        """
        indices = self._find_row_indices(choice)
        if not indices:
            return Guard({}, {})
        texts = [self._editor.get_cells(index) for index in indices]
        cells = {
            cell: text
            for cell, (name, text) in zip(self.rows[indices[0]].cells, texts[0].items(), strict=True)
            if all(other.get(name) == text for other in texts) and all(e.matched[cell] for e in measured_events)
        }
        exceptions: dict[Unless, str] = {}
        if self._inherits_exceptions(choice):
            for index in indices:
                exceptions |= zip(self.rows[index].unless, self._editor.get_exceptions(index), strict=True)
        return Guard(cells, exceptions)

    def collect_accepted_findings(self, choice: Choice) -> dict[str, str]:
        """Return the `accept` entries of the rows with `choice`, in flow style."""
        entries = map(self._editor.get_accepted_findings, self._find_row_indices(choice))
        return {code: reason for entry in entries for code, reason in entry.items()}

    def _find_row_indices(self, choice: Choice) -> list[int]:
        return [index for index, row_choice in enumerate(self._probe.row_choices) if row_choice == choice]

    def _inherits_exceptions(self, choice: Choice) -> bool:
        return all(self.rows[index].unless for index in self._find_row_indices(choice))

    def matches_row(self, event: TraceEvent, row: Row) -> bool:
        is_enabled = row.bugfix is None or self._bugfixes[row.bugfix.name]
        return is_enabled and self.matches_conditions(event, row.cells, row.unless)

    def matches_conditions(self, event: TraceEvent, cells: Collection[Cell], exceptions: Collection[Unless]) -> bool:
        """Return whether all `cells` match in `event`, and none of the enabled `exceptions` does."""
        return all(event.matched[cell] for cell in cells) and not any(
            self._bugfixes[exception.bugfix.name] and all(event.matched[cell] for cell in exception.cells)
            for exception in exceptions
        )


def merge_cells(
    learned_cells: Sequence[LearnedCell], guard: Guard, columns: Sequence[Column], events: Sequence[TraceEvent]
) -> dict[str, str]:
    """Return the `when` of a row with `learned_cells` and `guard`. `columns` and `events` describe the same calls."""
    when = {cell.column: format_cell(cell) for cell in learned_cells}
    for cell, text in guard.cells.items():
        name = cell.column.text
        learned_cell = next((learned for learned in learned_cells if learned.column == name), None)
        if learned_cell is None:
            when[name] = text
        elif isinstance(learned_cell, IntervalCell) and not cell.negated and not cell.text.startswith("["):
            when[name] = format_scalar(f"{format_interval(learned_cell)} and {cell.text}")
        else:
            # The cell grammar cannot intersect a list or a negation, so the measured values that match are listed.
            values = next(column.values for column in columns if column.name == name)
            matching = values[learned_cell.match_values(values) & np.array([event.matched[cell] for event in events])]
            when[name] = format_cell(SetCell(name, tuple(np.unique(matching).tolist())))
    return when
