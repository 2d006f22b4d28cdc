"""Learn the rows of a table from the plan that each call gets under each output of the table."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from textwrap import dedent
from typing import NamedTuple

import numpy as np

from ..core.backends.python.trace import TraceEvent
from ..core.errors import InputError
from ..core.frontend.edit import FileEditor
from ..core.ir.steps import Origin, Table
from ..core.ir.traversal import collect_tables
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name
from .gain import SLOWDOWN_THRESHOLD
from .measurements import REJECTED, MeasuredCall, PlanMatch
from .model import FittedRow, FittedTable, PhaseCallback
from .table_editor import NewRow, TableEditor
from .table_guards import ExistingRows, Guard, merge_cells
from .table_learner import cross_validate, learn_table
from .table_model import Column, FloatArray, IndexArray, LearnedTable, apply_table
from .table_probe import Choice, TableProbe
from .table_rows import DEFAULT_ROW_ID, build_row_doc, build_row_id

FOLD_COUNT = 4
_MIN_SLOW_CALL_COUNT = 2


class TableFit(NamedTuple):
    """A learned table. `matches` and `held_out` have an entry for each call; `columns` for each of `training_calls`."""

    table: FittedTable
    edit: FileEditor
    matches: list[PlanMatch]
    held_out: list[PlanMatch]
    fold_count: int
    learned: LearnedTable
    training_calls: list[MeasuredCall]
    columns: list[Column]


class TableFitter:
    """Fits one first-hit table. Construction finds the plan of each of `calls` under each choice.

    The rows in `kept_indices` precede the learned rows, and the calls that they match are not training calls.
    """

    def __init__(
        self,
        rules: Rules,
        op: str,
        table_name: str,
        column_names: Sequence[str],
        max_rows: int,
        calls: Sequence[MeasuredCall],
        progress: PhaseCallback,
    ) -> None:
        self._max_rows, self._progress = max_rows, progress
        self._pack = rules.get_pack(op)
        tables = collect_tables(self._pack.steps)
        if table_name not in _list_names(tables):
            raise InputError(describe_unknown_name(f"`{self._pack.name}` table", table_name, _list_names(tables)))
        self.table = tables[table_name]
        if self.table.hit != "first":
            raise InputError(f"cannot fit the table `{table_name}`: only a table with `hit: first` can be learned")
        self._editor = TableEditor(rules, self._pack.name, self.table)
        self._probe = TableProbe(rules, self._pack, self.table, self._editor)
        self._column_names = self._probe.select_names(column_names)
        self._existing = ExistingRows(self._probe, self._editor, rules.get_configured_pack(op).bugfixes)

        self._events: dict[MeasuredCall, TraceEvent] = {}
        for index, call in enumerate(calls):
            if (event := self._probe.trace_call(call)) is not None:
                self._events[call] = event
            progress("reading columns", index + 1, len(calls))
        self.kept_indices = self._existing.select_kept_rows(self._events.values())
        self._matches: dict[MeasuredCall, list[PlanMatch]] = {call: [] for call in self._events}
        for index, choice in enumerate(self._probe.choices):
            for call, match in self._force_choice(choice).items():
                self._matches[call].append(match)
            progress("forcing outputs", index + 1, len(self._probe.choices))
        self._keep_fast_exception_rows()

    def fit_table(self, calls: Sequence[MeasuredCall], weights: FloatArray, seed: int) -> TableFit:
        """Return the table for `calls`, a subset of those given to the constructor."""
        indices = [index for index, call in enumerate(calls) if self._is_training_call(call)]
        training_calls = [calls[index] for index in indices]
        if not training_calls:
            raise InputError(f"cannot fit the table `{self.table.name}`: no measured call reaches a replaceable row")
        events = [self._events[call] for call in training_calls]
        columns = self._probe.build_columns(self._column_names, events)
        if not columns:
            raise InputError(f"cannot fit the table `{self.table.name}`: each column has a value that no cell can hold")
        guards = self._build_guards(training_calls)
        choice_indices, max_rows = list(guards), self._count_learned_rows(guards)
        costs = np.array([self._compute_costs(call, guards) for call in training_calls])
        learned, held_out_choices, fold_count = self._learn_rows(columns, costs, weights[indices], max_rows, seed)
        if learned.infeasible_call_count:
            message = f"cannot fit the table `{self.table.name}`: each table that was found rejects a measured call"
            raise InputError(message, hint="allow more rows or more columns")

        def collect_matches(choices: IndexArray | None) -> list[PlanMatch]:
            matches = [self._matches[call][0] if call in self._matches else call.current for call in calls]
            for position, (index, call) in enumerate(zip(indices, training_calls, strict=True)):
                if choices is None:
                    matches[index] = call.current
                elif math.isinf(costs[position, choices[position]]):
                    matches[index] = REJECTED
                else:
                    matches[index] = self._matches[call][choice_indices[choices[position]]]
            return matches

        matches = collect_matches(apply_table(learned, columns))
        rows = self._build_rows(learned, guards, columns, events)
        edit = self._editor.build_edit(self.kept_indices, rows)
        self._verify_edit(edit, calls, matches)
        table = self._describe_table(learned, rows, columns)
        held_out = collect_matches(held_out_choices)
        return TableFit(table, edit, matches, held_out, fold_count, learned, training_calls, columns)

    def _is_training_call(self, call: MeasuredCall) -> bool:
        event, existing = self._events.get(call), self._existing
        return event is not None and not any(existing.matches_row(event, existing.rows[i]) for i in self.kept_indices)

    def _force_choice(self, choice: Choice) -> dict[MeasuredCall, PlanMatch]:
        edit = self._editor.build_edit(self.kept_indices, [NewRow("probe-forced", {}, choice)])
        rules = self._editor.load_edit(edit).variant(engine="python")
        return {call: call.match_result(rules.evaluate(call.case)) for call in self._events}

    def _keep_fast_exception_rows(self) -> None:
        """Add each row with `unless` to `kept_indices`, except if its calls have faster choices."""
        indices = [
            index
            for index, row in enumerate(self._existing.rows)
            if row.unless and index not in self.kept_indices and self._count_slow_calls(index) < _MIN_SLOW_CALL_COUNT
        ]
        if indices:
            self.kept_indices = sorted([*self.kept_indices, *indices])
            for call, match in self._force_choice(self._probe.choices[0]).items():
                if not self._is_training_call(call):
                    self._matches[call] = [match] * len(self._probe.choices)

    def _count_slow_calls(self, row_index: int) -> int:
        """Return the number of calls that match a row, and that another choice speeds up by `SLOWDOWN_THRESHOLD`."""
        row = self._existing.rows[row_index]
        choice_index = self._probe.choices.index(self._probe.row_choices[row_index])
        return sum(
            any(m.measurement.duration_us * SLOWDOWN_THRESHOLD < selected.duration_us for m in matches if m.measurement)
            for call, matches in self._matches.items()
            if self._existing.matches_row(self._events[call], row) and (selected := matches[choice_index].measurement)
        )

    def _build_guards(self, calls: Sequence[MeasuredCall]) -> dict[int, Guard]:
        """Return the guard of each choice that gives any of `calls` a measured or its current plan, by choice index."""
        guards = {}
        for index, choice in enumerate(self._probe.choices):
            matches = ((call, self._matches[call][index]) for call in calls)
            if events := [self._events[call] for call, match in matches if match.measurement or match == call.current]:
                guards[index] = self._existing.build_guard(choice, events)
        return guards

    def _compute_costs(self, call: MeasuredCall, guards: Mapping[int, Guard]) -> list[float]:
        event, matches = self._events[call], self._matches[call]
        return [
            call.compute_cost(matches[index])
            if guard.is_empty or self._existing.matches_conditions(event, guard.cells, guard.exceptions)
            else math.inf
            for index, guard in guards.items()
        ]

    def _count_learned_rows(self, guards: Mapping[int, Guard]) -> int:
        """Return the row limit of the learner. A guarded last row needs one more row below it."""
        reserved_count = len(self.kept_indices) + any(not guard.is_empty for guard in guards.values())
        if self._max_rows <= reserved_count:
            message = f"cannot fit the table `{self.table.name}` with a row limit of {self._max_rows}"
            raise InputError(f"{message}: with the rows that are kept, the minimum is {reserved_count + 1}")
        return self._max_rows - reserved_count

    def _learn_rows(
        self, columns: list[Column], costs: FloatArray, weights: FloatArray, max_rows: int, seed: int
    ) -> tuple[LearnedTable, IndexArray | None, int]:
        """Return the table, the held-out choices unless there is only one call, and the fold count."""
        fold_count = min(FOLD_COUNT, len(costs))
        learned = learn_table(
            columns, costs, weights, max_rows=max_rows, seed=seed, progress=partial(self._progress, "learning rows")
        )
        if fold_count < 2:
            return learned, None, fold_count
        progress = partial(self._progress, "cross-validating")
        choices = cross_validate(
            columns, costs, weights, max_rows=max_rows, fold_count=fold_count, seed=seed, progress=progress
        )
        return learned, choices, fold_count

    def _build_rows(
        self, learned: LearnedTable, guards: Mapping[int, Guard], columns: list[Column], events: list[TraceEvent]
    ) -> list[NewRow]:
        used_ids = {self._existing.rows[index].id for index in self.kept_indices}
        indexed_guards, rows = list(guards.items()), []
        for row in learned.rows:
            choice_index, guard = indexed_guards[row.choice]
            when, exceptions = merge_cells(row.cells, guard, columns, events), dict.fromkeys(guard.exceptions.values())
            row_id = build_row_id(row, used_ids | (set() if guard.is_empty else {DEFAULT_ROW_ID}))
            choice = self._probe.choices[choice_index]
            accept = self._existing.collect_accepted_findings(choice)
            rows.append(NewRow(row_id, when, choice, list(exceptions), build_row_doc(row), accept))
            used_ids.add(row_id)
        last_index = len(self._existing.rows) - 1
        if (rows[-1].when or rows[-1].unless) and last_index not in self.kept_indices:
            # The existing last row handles the calls that the guard excludes, as before.
            row_id = next(name for name in (DEFAULT_ROW_ID, f"{rows[-1].id}-fallback") if name not in used_ids)
            cells, then = self._editor.get_cells(last_index), self._probe.row_choices[last_index]
            accept = dict(self._editor.get_accepted_findings(last_index))
            rows.append(NewRow(row_id, cells, then, doc="No measured call.", accept=accept))
        return rows

    def _verify_edit(self, edit: FileEditor, calls: Sequence[MeasuredCall], matches: Sequence[PlanMatch]) -> None:
        """Raise unless the edited rules accept each of `calls`, with the plan in `matches`."""
        rules = self._editor.load_edit(edit).variant(engine="python")
        for call, expected in zip(calls, matches, strict=True):
            result = rules.evaluate(call.case)
            if result.status != "ok" or call.match_result(result) != expected:
                cause = "gives it another plan than predicted" if result.status == "ok" else "rejects it"
                raise InputError(f"cannot fit the table `{self.table.name}` to {call.label}: the new table {cause}")

    def _describe_table(self, learned: LearnedTable, rows: Sequence[NewRow], columns: list[Column]) -> FittedTable:
        kept_ids = [self._existing.rows[index].id for index in self.kept_indices]
        return FittedTable(
            name=self.table.name,
            columns=[column.name for column in columns],
            kept_rows=kept_ids,
            removed_rows=[row.id for row in self._existing.rows if row.id not in kept_ids],
            rows=[
                FittedRow(
                    row.id,
                    _strip_quotes(row.when),
                    _strip_quotes(row.then),
                    learned_row.call_count,
                    math.exp(learned_row.gain),
                )
                for row, learned_row in zip(rows, learned.rows, strict=False)
            ],
            yaml=dedent(self._editor.render_rows(self.kept_indices, rows)),
        )


def _list_names(tables: Mapping[str, Table]) -> list[str]:
    return [name for name, table in tables.items() if table.origin == Origin.AUTHOR]


def _strip_quotes(entries: Mapping[str, str]) -> dict[str, str]:
    return {name: text.strip('"') for name, text in entries.items()}
