"""Find what a table can read and output, and the state of each call at the table.

Both use temporary rows, appended in memory: the loader decides which are valid, and a trace holds their values.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..core.backends.python.trace import TraceEvent
from ..core.errors import InputError, RuleError
from ..core.ir.pack import Pack
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.steps import Let, Origin, Table
from ..core.ir.traversal import collect_tables, get_targets, iter_steps
from ..core.ir.types import EnumType, Type
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name
from .measurements import MeasuredCall
from .table_editor import NewRow, TableEditor
from .table_model import Column

type Choice = frozendict[str, str]


class TableProbe:
    """Loads `table` with a row for each candidate column and each candidate choice."""

    def __init__(self, rules: Rules, pack: Pack, table: Table, editor: TableEditor) -> None:
        self._table = table
        self.row_choices = [editor.get_outputs(index) for index in range(len(table.rows))]
        candidates = dict.fromkeys([*self.row_choices, *_iter_implicit_choices(table, self.row_choices[-1])])
        choice_rows = {f"probe-choice-{index}": choice for index, choice in enumerate(candidates)}
        valid_rows, _ = _load_valid_rows(editor, pack, [NewRow(key, {}, then) for key, then in choice_rows.items()])
        # An output that reads a name which only its own row's cells put in scope is not a valid choice.
        self.choices: list[Choice] = [choice_rows[row.id] for row in valid_rows]
        if not self.choices:
            raise InputError(f"cannot fit the table `{table.name}`: each output depends on the cells of its row")
        names = dict.fromkeys(_iter_candidate_names(pack, table))
        rows = [NewRow(f"probe-column-{index}", {name: name}, self.choices[0]) for index, name in enumerate(names)]
        self._rules = _load_valid_rows(editor, pack, rows)[1]
        self._configured_pack = self._rules.get_configured_pack(pack.name)
        self.probed_table = collect_tables(self._configured_pack.pack.steps)[table.name]
        formulas = (row.cells[0].column for row in self.probed_table.rows[len(table.rows) :])
        self._expressions = {formula.text: formula.expr for formula in formulas if formula.expr.type != "shape"}

    def trace_call(self, call: MeasuredCall) -> TraceEvent | None:
        """Return the event of the table for `call`, or None if the call does not reach the table."""
        _, typed_case, platform = self._rules.convert_case(call.case, None)
        trace = self._configured_pack.trace_call(typed_case, platform)[1]
        return next((event for event in trace if event.step is self.probed_table), None)

    def select_names(self, requested_names: Sequence[str]) -> list[str]:
        """Return `requested_names`, which must be in scope, or all names in scope if it is empty."""
        for name in requested_names:
            if name not in self._expressions:
                message = describe_unknown_name("column", name, self._expressions)
                raise InputError(message, hint=f"a column is a scalar in scope before the table `{self._table.name}`")
        return list(dict.fromkeys(requested_names or self._expressions))

    def build_columns(self, names: Sequence[str], events: Sequence[TraceEvent]) -> list[Column]:
        """Return the values of `names` in `events`, without the columns that have a value which no cell can hold."""
        expressions = {name: self._expressions[name] for name in names}
        columns = (
            _build_column(name, expression.type, [event.inputs[expression] for event in events])
            for name, expression in expressions.items()
        )
        return [column for column in columns if column is not None]


def _build_column(name: str, value_type: Type, values: list[Any]) -> Column | None:
    array = np.array(values)
    if isinstance(value_type, EnumType):
        return Column(name, "enum", array) if set(values) <= set(value_type.values) else None
    if value_type == "boolean":
        return Column(name, "boolean", array.astype(np.bool_))
    if value_type == "float":
        return Column(name, "float", array.astype(np.float64)) if np.isfinite(array).all() else None
    return Column(name, "integer", array.astype(np.int64)) if array.dtype.kind in "ib" else None


def _load_valid_rows(editor: TableEditor, pack: Pack, rows: list[NewRow]) -> tuple[list[NewRow], Rules]:
    """Return those of `rows` that load after the existing rows, and the rules that have them."""
    while True:
        edit = editor.build_edit(range(len(editor.row_nodes)), rows)
        try:
            rules = editor.load_edit(edit)
            rules.get_pack(pack.name)
        except RuleError as error:
            invalid_ids = editor.find_rows_at(edit, [diagnostic.span for diagnostic in error.diagnostics])
            if not any(row.id in invalid_ids for row in rows):
                raise
            rows = [row for row in rows if row.id not in invalid_ids]
        else:
            return rows, rules


def _iter_implicit_choices(table: Table, last_choice: Choice) -> Iterator[Choice]:
    """Yield the choices that no row spells out: no change, and `last_choice` with each value of an enum output."""
    if table.no_match_check is None:
        yield frozendict()
    for output in table.outputs:
        if isinstance(output.type, EnumType) and not output.record:
            yield from (last_choice | {output.name: value} for value in output.type.values)


def _iter_candidate_names(pack: Pack, table: Table) -> Iterator[str]:
    """Yield the names that may be in scope before `table`. Those that the author defined are first."""
    for step in iter_steps(pack.steps):
        if step is table:
            break
        if not isinstance(step, Let) or step.origin == Origin.AUTHOR:
            yield from (target.name for target in get_targets(step))
    interface = pack.interface
    yield from (*interface.attrs, "op")
    yield from (f"{name}.{fact}" for name in interface.tensors for fact in ("given", "dtype", "format", "rank", "size"))
    yield from (f"platform.{name}" for name in PLATFORM_FIELD_LIMITS)
