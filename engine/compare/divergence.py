"""Find where the two traces of a call diverge, and the inputs for which a table selects the same rows."""

import operator
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ..core.backends.python.trace import TraceEvent
from ..core.ir.expressions import Const, Expr, Var
from ..core.ir.result import is_identical
from ..core.ir.steps import Cell, Formula, Let, Origin, Row, Search, Table
from ..core.ir.traversal import collect_read_names
from ..core.ir.types import EnumType, format_value
from ..core.runtime.explanation import Explanation
from .model import Cause

_MAX_REGION_ROWS = 4_000
_COMPARISON_OPERATORS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


class Divergence(NamedTuple):
    """A step that both traces reach, and whose outputs differ."""

    name: str
    old: TraceEvent
    new: TraceEvent


class AffectedRegion(NamedTuple):
    """The condition `text` under which both sides keep their selected rows. `column` is its first column."""

    column: str
    text: str


def find_divergences(old: Explanation, new: Explanation) -> list[Divergence]:
    """Return the steps whose outputs differ between `old` and `new`, in the order of `new`."""

    def iter_keyed_events(explanation: Explanation) -> Iterator[tuple[tuple[type, str], TraceEvent]]:
        for event in explanation.trace:
            step = event.step
            if isinstance(step, Let | Table | Search):
                yield (type(step), step.targets[0].name if isinstance(step, Let) else step.name), event

    before = dict(iter_keyed_events(old))
    return [
        Divergence(key[1], before[key], event)
        for key, event in iter_keyed_events(new)
        if key in before
        and any(not is_identical(before[key].outputs.get(name, value), value) for name, value in event.outputs.items())
    ]


def find_root_divergences(divergences: list[Divergence]) -> list[Divergence]:
    """Return the `divergences` that read no output of an earlier divergence."""
    differing: set[str] = set()
    roots = []
    for divergence in divergences:
        if differing.isdisjoint(collect_read_names([divergence.new.step])):
            roots.append(divergence)
        differing |= {
            name
            for name, value in divergence.new.outputs.items()
            if not is_identical(divergence.old.outputs.get(name), value)
        }
    return roots


def find_cause(old: Explanation, new: Explanation) -> tuple[Cause | None, AffectedRegion | None]:
    """Return why `old` and `new` differ, and the affected region if the cause is a table.

    The cause is the first table that selects a different row, or else the first value or check that differs.
    """
    divergences = find_divergences(old, new)
    row_changes = [
        divergence
        for divergence in divergences
        if isinstance(divergence.new.step, Table)
        and _get_selected_row_id(divergence.old) != _get_selected_row_id(divergence.new)
    ]
    for name, before, after in (row_changes or divergences)[:1]:
        differing = {
            output_name: (format_value(before.outputs[output_name]), format_value(value))
            for output_name, value in after.outputs.items()
            if not is_identical(before.outputs.get(output_name, value), value)
        }
        if isinstance(after.step, Table):
            decisions = (
                _TableDecision(before, old.configured_pack.bugfixes),
                _TableDecision(after, new.configured_pack.bugfixes),
            )
            return Cause(
                "table", name, _get_selected_row_id(before), _get_selected_row_id(after), differing
            ), _find_affected_region(*decisions)
        output_name = next(iter(differing))
        return Cause("name", output_name, *differing[output_name]), None
    checks = old.result.check, new.result.check
    if checks[0] != checks[1]:
        name = str(checks[1] or checks[0])
        old_state, new_state = ("refuses" if check == name else "passes" for check in checks)
        return Cause("check", name, old_state, new_state), None
    return None, None


def _get_selected_row_id(event: TraceEvent) -> str:
    return event.selected_row.id if event.selected_row else "no row"


class _TableDecision:
    """The evaluation of a table for one call. It can be repeated with overridden column values."""

    def __init__(self, event: TraceEvent, bugfixes: Mapping[str, bool]) -> None:
        assert isinstance(event.step, Table)
        self.event, self.table = event, event.step
        self._bugfixes = bugfixes
        rows = event.step.rows
        end_index = next((index + 1 for index, row in enumerate(rows) if row is event.selected_row), None)
        self.rows = rows[: None if event.step.hit == "unique" else end_index]
        self.cells = [cell for row in self.rows for cell in _list_row_cells(row)]

    def get_value(self, expr: Expr, overrides: Mapping[Expr, Any]) -> Any:
        return expr.value if isinstance(expr, Const) else overrides.get(expr, self.event.inputs[expr])

    def iter_compared_values(self, expr: Expr) -> Iterator[Any]:
        """Yield the values of the column and the operands of every cell that uses `expr`."""
        for cell in self.cells:
            terms = [
                *(comparison.operand.expr for comparisons in cell.options for comparison in comparisons),
                cell.column.expr,
            ]
            if expr in terms:
                yield from (self.get_value(term, {}) for term in terms)

    def has_same_selection(self, overrides: Mapping[Expr, Any]) -> bool:
        return all(self.matches_row(row, overrides) == (row is self.event.selected_row) for row in self.rows)

    def matches_row(self, row: Row, overrides: Mapping[Expr, Any]) -> bool:
        def matches_cell(cell: Cell) -> bool:
            value = self.get_value(cell.column.expr, overrides)
            return cell.negated != any(
                all(
                    _COMPARISON_OPERATORS[comparison.op](value, self.get_value(comparison.operand.expr, overrides))
                    for comparison in comparisons
                )
                for comparisons in cell.options
            )

        is_excluded = any(
            self._bugfixes[unless.bugfix.name] and all(map(matches_cell, unless.cells)) for unless in row.unless
        )
        return (
            all(map(matches_cell, row.cells))
            and (not row.bugfix or self._bugfixes[row.bugfix.name])
            and not is_excluded
        )


def _list_row_cells(row: Row) -> list[Cell]:
    return [*row.cells, *(cell for unless in row.unless for cell in unless.cells)]


def _find_affected_region(old: _TableDecision, new: _TableDecision) -> AffectedRegion | None:
    """Return the values that each column of the selected rows can take while the other columns are constant."""
    if len(old.rows) + len(new.rows) > _MAX_REGION_ROWS:
        return None
    if any(
        isinstance(term, Var) and new.event.inputs.get(term, value) != value for term, value in old.event.inputs.items()
    ):
        return None
    selected_rows = [decision.event.selected_row for decision in (old, new) if decision.event.selected_row]
    ids = {row.id for row in selected_rows}
    # Both versions of the selected rows. A column is decisive if its cell matches in only one version.
    rows = [(row, decision.event) for decision in (old, new) for row in decision.table.rows if row.id in ids]
    versions = Counter(row.id for row, _ in rows)
    outcomes = Counter(
        (row.id, cell.column.text, event.matched[cell]) for row, event in rows for cell in _list_row_cells(row)
    )
    decisive = {column for (row, column, _), count in outcomes.items() if count < versions[row]}
    cells = [cell for row, _ in rows for cell in _list_row_cells(row) if cell.column.text in decisive]
    cells += [cell for row in selected_rows for cell in row.cells]
    # Pins and formulas with a bugfix add cells that are in no rule file.
    cells = [cell for cell in cells if cell.origin not in (Origin.ROW_EXCLUSION, Origin.BUGFIX_SELECTOR)]
    columns = {cell.column.expr: cell.column for cell in cells}
    conditions = [(column.text, text) for column in columns.values() if (text := _format_condition(column, old, new))]
    operands = {term.expr: term for cell in cells for term in cell.iter_terms() if isinstance(term.expr, Var)}
    inputs = old.event.inputs | new.event.inputs
    conditions += [
        (term.text, f"{term.text} == {format_value(inputs[expr])}")
        for expr, term in operands.items()
        if expr not in columns
    ]
    if not conditions:
        return None
    return AffectedRegion(conditions[0][0], " and ".join(text for _, text in conditions))


def _format_condition(column: Formula, old: _TableDecision, new: _TableDecision) -> str:
    """Return the condition on `column` that keeps both selected rows, or "" if every value does."""
    expr, value_type = column.expr, column.expr.type
    current_value: Any = (old.event.inputs | new.event.inputs)[expr]
    operand = f"({column.text})" if " " in column.text else column.text

    def is_in_region(value: object) -> bool:
        return old.has_same_selection({expr: value}) and new.has_same_selection({expr: value})

    if isinstance(value_type, EnumType) or value_type == "boolean":
        values = value_type.values if isinstance(value_type, EnumType) else (False, True)
        included = [format_value(value) for value in values if is_in_region(value)]
        excluded = [format_value(value) for value in values if not is_in_region(value)]
        return _format_membership(operand, included, excluded)
    if value_type != "integer":
        return f"{operand} == {format_value(current_value)}"
    thresholds = (value for decision in (old, new) for value in decision.iter_compared_values(expr))
    boundaries = sorted({value + offset for value in thresholds for offset in (-1, 0, 1)})
    low = next((value + 1 for value in reversed(boundaries) if value < current_value and not is_in_region(value)), None)
    high = next((value - 1 for value in boundaries if value > current_value and not is_in_region(value)), None)
    return _format_interval(operand, low, high)


def _format_membership(operand: str, included: list[str], excluded: list[str]) -> str:
    if not excluded:
        return ""
    if len(excluded) < len(included) or not included:
        return f"{operand} != {excluded[0]}" if len(excluded) == 1 else f"{operand} not in [{', '.join(excluded)}]"
    return f"{operand} == {included[0]}" if len(included) == 1 else f"{operand} in [{', '.join(included)}]"


def _format_interval(operand: str, low: int | None, high: int | None) -> str:
    if low is None:
        return "" if high is None else f"{operand} <= {format_value(high)}"
    if high is None:
        return f"{operand} >= {format_value(low)}"
    if low == high:
        return f"{operand} == {format_value(low)}"
    return f"{format_value(low)} <= {operand} <= {format_value(high)}"
