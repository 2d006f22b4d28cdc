"""The explanation of a result: the tables that ran, and why each row was or was not selected."""

from collections.abc import Iterator
from functools import cached_property

from msgspec import Struct

from ..backends.python.trace import Trace, TraceEvent
from ..ir.expressions import Expr
from ..ir.result import Result
from ..ir.steps import Cell, Group, Row, Table
from ..ir.traversal import collect_read_names, collect_tables
from ..ir.types import format_value
from ..limits import MAX_INTEGER_BITS
from .configured_pack import ConfiguredPack


class RowOutcome(Struct):
    """The outcome of one row of a table, and its reason.

    `outcome` is `won` (selected), `lost` (no match), `hidden` (shadowed by the selected row) or `later` (not reached,
    and does not match).
    """

    id: str
    file: str
    line: int
    outcome: str
    reason: str


class Decision(Struct):
    """One table that ran. `winner` is the id of the selected row, or None if no row matched."""

    table: str
    winner: str | None
    file: str
    line: int
    outputs: dict[str, object]
    rows: list[RowOutcome]


class Explanation:
    """The `result` of a case, with the `trace` of the steps that computed it."""

    def __init__(self, configured_pack: ConfiguredPack, result: Result, trace: Trace) -> None:
        self.configured_pack = configured_pack
        self.result = result
        self.trace = trace

    def values(self) -> dict[str, object]:
        """Return the last value of each name that a step assigned."""
        return {name: _make_serializable(value) for event in self.trace for name, value in event.outputs.items()}

    def decisions(self) -> list[Decision]:
        """Return a decision for each table that ran, in execution order."""
        return [self.build_decision(event, event.step) for event in self.trace if isinstance(event.step, Table)]

    def find_determining_tables(self, name: str) -> set[str]:
        """Return the names of the tables whose integer outputs the value `name` depends on.

        A table is omitted if its selected row is unconditional and only forwards the outputs of other tables.
        """
        pending_names, tables = {name}, set()
        table_outputs = {
            var for event in self.trace if event.selected_row for let in event.selected_row.then for var in let.targets
        }
        for event in reversed(self.trace):
            step, row = event.step, event.selected_row
            if isinstance(step, Table):
                row_lets = row.then if row else ()
                lets = [let for let in row_lets if any(var.name in pending_names for var in let.targets)]
                integer_exprs = [let.formula.expr for let in lets if let.formula.expr.type == "integer"]
                if row and any(row.cells or expr not in table_outputs for expr in integer_exprs):
                    tables.add(step.name)
                pending_names -= {var.name for let in lets for var in let.targets}
                pending_names |= collect_read_names(lets)
            elif not pending_names.isdisjoint(event.outputs):
                pending_names -= event.outputs.keys()
                pending_names |= collect_read_names([step])
        return tables

    def build_decision(self, event: TraceEvent, table: Table) -> Decision:
        """Return the decision that `event` records for `table`."""
        row = event.selected_row
        assigned_names = [var.name for let in row.then for var in let.targets] if row else []
        names = [table.name] if table.hit == "any" else assigned_names
        outputs = {name: _make_serializable(event.outputs[name]) for name in names if name in event.outputs}
        span = (row or table).span
        return Decision(
            table.name, row.id if row else None, span.file, span.line, outputs, [*self._iter_row_outcomes(event, table)]
        )

    def _iter_row_outcomes(self, event: TraceEvent, table: Table) -> Iterator[RowOutcome]:
        is_after_selected_row = False
        for row in table.rows:
            mismatch_reason = self._describe_mismatch(event, row)
            if row is event.selected_row:
                outcome, is_after_selected_row = "won", True
            elif mismatch_reason:
                outcome = "later" if is_after_selected_row else "lost"
            else:
                outcome = "hidden"
            reason = mismatch_reason or ", ".join(
                f"`{cell.column.text}` is {format_value(event.inputs[cell.column.expr])}" for cell in row.cells
            )
            yield RowOutcome(row.id, row.span.file, row.span.line, outcome, reason)

    @cached_property
    def _false_output_reasons(self) -> dict[Expr, str]:
        """A map from the output of a `hit: any` table to the reason that it is false, if one cell is the cause."""
        reasons: dict[Expr, str] = {}
        for event in self.trace:
            step = event.step
            if isinstance(step, Group) and step.table_name:
                table, cells = step.table_name, step.cells
            elif isinstance(step, Table) and step.hit == "any" and len(step.rows) == 1:
                table, cells = step.name, step.rows[0].cells
            else:
                continue
            if (cell := event.find_first_failed_cell(cells)) and table in self._any_table_outputs:
                reasons[self._any_table_outputs[table]] = f" ({describe_cell(event, cell)})"
        return reasons

    @cached_property
    def _any_table_outputs(self) -> dict[str, Expr]:
        tables = collect_tables(self.configured_pack.pack.steps)
        return {name: table.outputs[0] for name, table in tables.items() if table.hit == "any"}

    def _describe_mismatch(self, event: TraceEvent, row: Row) -> str:
        """Return why `row` does not match in `event`, or an empty string if it matches."""
        if cell := event.find_first_failed_cell(row.cells):
            return describe_cell(event, cell) + self._false_output_reasons.get(cell.column.expr, "")
        if row.bugfix and not self.configured_pack.bugfixes[row.bugfix.name]:
            return f"the bugfix {row.bugfix.name} is off"
        for unless in row.unless:
            if self.configured_pack.bugfixes[unless.bugfix.name] and not event.find_first_failed_cell(unless.cells):
                conditions = ", ".join(describe_cell(event, cell) for cell in unless.cells)
                return f"excluded by the bugfix {unless.bugfix.name}: {conditions}"
        return ""


def _make_serializable(value: object) -> object:
    """Return `value` with each integer over `MAX_INTEGER_BITS` as an approximate string, since `str` can fail on it."""
    if isinstance(value, list):
        return list(map(_make_serializable, value))
    return format_value(value) if isinstance(value, int) and value.bit_length() > MAX_INTEGER_BITS else value


def describe_cell(event: TraceEvent, cell: Cell) -> str:
    """Return the value of the column of `cell` in `event`, and the condition of `cell`.

    A match reads "`row` is 150 (>= min_row = 125)", and a mismatch "`row` is 50; required: >= min_row = 125".
    """
    column, *operands = cell.iter_terms()
    value = format_value(event.inputs[column.expr])
    condition = cell.text
    if len(operands) == 1 and condition.endswith(operands[0].text):
        condition += f" = {format_value(event.inputs[operands[0].expr])}"
    elif operands:
        condition += " with " + " and ".join(
            f"{name.text} = {format_value(event.inputs[name.expr])}" for name in operands
        )
    if not event.matched[cell]:
        return f"`{column.text}` is {value}; required: {condition}"
    return f"`{column.text}` is {value}" + ("" if condition == value else f" ({condition})")
