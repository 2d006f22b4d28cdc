"""Emits steps as the body of one Python function."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from ...dtypes import C_INTEGER_RANGES
from ...ir.expressions import TRUE, Const, Expr, Op, Opcode, Var
from ...ir.rejection import Rejection
from ...ir.steps import (
    Cell,
    Check,
    Filter,
    Formula,
    Group,
    Let,
    RangeCheck,
    Row,
    Search,
    Step,
    StoreFields,
    Table,
    collect_terms,
    conjoin_cells,
)
from ...ir.traversal import iter_nodes
from ...limits import MAX_CANDIDATES
from ...passes.bit_widths import find_unbounded_expressions
from . import rejections
from .expressions import PythonExpressionEmitter

# Maps the values of a table's terms to the result of each cell.
Matcher = Callable[[tuple[object, ...]], Sequence[bool]]
MatcherFactory = Callable[[list[Cell], list[Expr]], Matcher]


class Instrumentation(NamedTuple):
    """Hooks that add source lines to a generated function. The lines can use the extra `parameters`.

    `on_step` returns the line that runs before a step. `on_branch` returns the line that runs when a guard matches,
    a row is selected, or a search keeps a candidate. `on_exit` runs whenever the function returns.
    """

    parameters: str
    on_step: Callable[[Step], str]
    on_branch: Callable[[Group | Row | Search], str]
    on_exit: str


class PythonStatementEmitter:
    """Emits steps into `lines`. `origins` has, for each line, the formula to report if that line raises."""

    def __init__(
        self,
        steps: Sequence[Step],
        params: Mapping[str, int],
        matcher_factory: MatcherFactory | None,
        *,
        trace: bool,
        instrumentation: Instrumentation | None = None,
    ) -> None:
        self._unbounded_exprs = find_unbounded_expressions(steps)
        self.expressions = PythonExpressionEmitter(params, self._unbounded_exprs)
        self.lines: list[str] = []
        self.origins: list[Formula | None] = []
        self._emit_expression = self.expressions.emit_expression
        self._register_constant = self.expressions.register_constant
        self._matcher_factory = matcher_factory
        self._trace = trace
        self._instrumentation = instrumentation
        self._depth = 0
        self._unbounded_term: Formula | None = None

    def emit_line(self, text: str, origin: Formula | None = None) -> None:
        """Append the statement `text`. An error in it is attributed to the formula `origin`."""
        self.lines.append(" " * self._depth + text)
        self.origins.append(origin or self._unbounded_term)

    @contextmanager
    def emit_block(self, head: str, origin: Formula | None = None) -> Iterator[None]:
        """Indent the lines emitted inside the context under the statement `head`."""
        self.emit_line(f"{head}:", origin)
        self._depth += 1
        start = len(self.lines)
        yield
        if len(self.lines) == start:
            self.emit_line("pass")
        self._depth -= 1

    def emit_steps(self, steps: Iterable[Step]) -> None:
        """Emit `steps` in order."""
        for step in steps:
            self._instrument_step(step)
            if self._unbounded_exprs and isinstance(step, Table | Group | Filter):
                self._track_unbounded_term(step)
            match step:
                case Let():
                    self._emit_let(step)
                    self._emit_trace_call("record_outputs", step, self._emit_tuple(step.targets))
                case Table():
                    self._emit_table(step)
                case Search():
                    self._emit_search(step)
                case Filter():
                    condition = self._emit_expression(step.cell.get_condition())
                    self.emit_line(f"if not {condition}: {'break' if step.ends_search else 'continue'}")
                case Check():
                    self._emit_check(step)
                case RangeCheck():
                    self._emit_range_check(self._assign_temporary(step.formula), step)
                case StoreFields():
                    self._emit_store_fields(step)
                case Group():
                    self._emit_group(step)

    def _instrument_step(self, step: Step) -> None:
        if self._instrumentation:
            self.emit_line(self._instrumentation.on_step(step))

    def _instrument_branch(self, branch: Group | Row | Search) -> None:
        if self._instrumentation:
            self.emit_line(self._instrumentation.on_branch(branch))

    def _track_unbounded_term(self, step: Table | Group | Filter) -> None:
        """Attribute errors to the unbounded term of `step`. Only the `size` of a huge shape can fail in a cell."""
        cells: Iterable[Cell]
        if isinstance(step, Table):
            cells = step.collect_cells()
        else:
            cells = step.cells if isinstance(step, Group) else [step.cell]
        for term in collect_terms(cells).values():
            if not self._unbounded_exprs.isdisjoint(iter_nodes(term.expr)):
                self._unbounded_term = term

    def _emit_tuple(self, exprs: Iterable[Expr]) -> str:
        return f"({''.join(f'{self._emit_expression(expr)}, ' for expr in exprs)})"

    def _emit_trace_call(self, method: str, step: Step, *values: str) -> None:
        if self._trace:
            self.emit_line(f"trace.{method}({', '.join([self._register_constant(step), *values])})")

    def _format_rejection(self, build_rejection: Callable[..., Rejection], *values: str) -> str:
        rejection = f"{self._register_constant(build_rejection)}({', '.join(values)})"
        return f"return build_rejected_result(case, {rejection}, trace), read_flags"

    def _emit_let(self, let: Let) -> None:
        targets = ", ".join(map(self._emit_expression, let.targets))
        self.emit_line(f"{targets} = {self._emit_expression(let.formula.expr)}", let.formula)

    def _assign_temporary(self, formula: Formula) -> str:
        if isinstance(formula.expr, Var):
            return self._emit_expression(formula.expr)
        self.emit_line(f"value = {self._emit_expression(formula.expr)}", formula)
        return "value"

    def _emit_cell_vector(
        self, step: Step, cells: list[Cell], matcher_factory: MatcherFactory | None
    ) -> dict[Cell, Expr]:
        """Emit the evaluation of all `cells`, and return the variable that holds each result.

        durable-rules evaluates all cells at once, and a trace needs all results.
        """
        conditions = {cell: cell.get_condition() for cell in cells}
        distinct = {condition: cell for cell, condition in conditions.items()}
        terms = list(collect_terms(cells))
        self.emit_line(f"terms = {self._emit_tuple(terms)}")
        if matcher_factory:
            self.emit_line(f"cells = {self._register_constant(matcher_factory(list(distinct.values()), terms))}(terms)")
        else:
            self.emit_line(f"cells = {self._emit_tuple(distinct)}")
        indices = {condition: index for index, condition in enumerate(distinct)}
        if self._trace:
            cell_indices = {cell: indices[condition] for cell, condition in conditions.items()}
            self._emit_trace_call("record_cells", step, "terms", "cells", self._register_constant(cell_indices))
        self.expressions.variables |= {f"#{index}": f"cells[{index}]" for index in indices.values()}
        return {cell: Var("boolean", f"#{indices[condition]}") for cell, condition in conditions.items()}

    def _emit_table(self, table: Table) -> None:
        cell_results = (
            self._emit_cell_vector(table, table.collect_cells(), self._matcher_factory)
            if self._trace or self._matcher_factory
            else None
        )
        conditions = [self._emit_expression(row.build_condition(cell_results)) for row in table.rows]
        values = self._emit_tuple(table.terms) if table.no_match_check or table.hit == "unique" else ""
        if table.hit == "unique":
            self.emit_line("hits = []")
            for index, condition in enumerate(conditions):
                self.emit_line(f"if {condition}: hits.append({index})")
            rejection = self._format_rejection(partial(rejections.reject_overlap, table), "hits", values)
            self.emit_line(f"if len(hits) > 1: {rejection}")
            self.emit_line("hit = hits[0] if hits else -1")
            conditions = [f"hit == {index}" for index in range(len(conditions))]
        # Python's compiler nests an `elif` chain recursively, which overflows the stack on a long table.
        with self.emit_block("while True"):
            for index, (row, condition) in enumerate(zip(table.rows, conditions, strict=True)):
                with self.emit_block(f"if {condition}"):
                    self._emit_trace_call("record_selected_row", table, str(index))
                    self._instrument_branch(row)
                    for let in row.then:
                        self._instrument_step(let)
                        self._emit_let(let)
                    self.emit_line("break")
                if condition == self._emit_expression(TRUE):
                    break
            else:
                self.emit_line(
                    self._format_rejection(partial(rejections.reject_no_row, table), values)
                    if table.no_match_check
                    else "break"
                )
        self._emit_trace_call("record_outputs", table, self._emit_tuple(table.outputs))

    def _emit_search(self, search: Search) -> None:
        bounds = ", ".join(self._emit_expression(bound.expr) for bound in search.over)
        if len(search.over) == 1:
            self.emit_line(f"candidates = {bounds}", search.over[0])
        else:
            text = f"range({', '.join(bound.text for bound in search.over)})"
            origin = Formula(
                Op("shape", Opcode.SHAPE, tuple(bound.expr for bound in search.over)), text, search.over[0].span
            )
            step = search.over[-1]
            if not (isinstance(step.expr, Const) and step.expr.value):
                bounds += f" or {self._register_constant(partial(rejections.raise_zero_step, step))}()"
            self.emit_line(f"candidates = range({bounds})", origin)
            # `len` fails on a range that is longer than 2**63.
            rejection = self._format_rejection(partial(rejections.reject_too_many_candidates, search), "candidates")
            self.emit_line(f"if candidates[{MAX_CANDIDATES}:]: {rejection}")
        was_tracing, self._trace = self._trace, False
        with self.emit_block(f"for {self._emit_expression(search.index)} in candidates"):
            self.emit_steps(search.body)
            with self.emit_block(f"if {self._emit_expression(search.is_better)}"):
                self._instrument_branch(search)
                self.emit_steps(search.keep)
                if search.first_only:
                    self.emit_line("break")
        self._trace = was_tracing
        self._emit_trace_call("record_outputs", search, self._emit_tuple(search.results))

    def _emit_check(self, check: Check) -> None:
        for cell in check.cells:
            origin = Formula(cell.get_condition(), f"{cell.column.text}: {cell.text}", cell.column.span)
            values = self._emit_tuple(collect_terms([cell]))
            rejection = self._format_rejection(partial(rejections.reject_failed_check, check, cell), values)
            self.emit_line(f"if {self._emit_expression(check.build_failure_condition(cell))}: {rejection}", origin)
            if check.is_invariant and self._trace:
                constants = f"{self._register_constant(check)}, {self._register_constant(cell)}"
                holds = self._emit_expression(cell.get_condition())
                # A cell can match before all of its terms are computed. Tracing must not change the result.
                with self.emit_block("with suppress(*FORMULA_ERRORS)"):
                    waivers = self._emit_tuple(waiver.build_condition() for waiver in check.waivers)
                    self.emit_line(f"trace.record_invariant({constants}, {holds}, {values}, {waivers})")

    def _emit_range_check(self, value: str, range_check: RangeCheck) -> None:
        low, high = C_INTEGER_RANGES[range_check.ctype]
        rejection = self._format_rejection(partial(rejections.reject_out_of_range, range_check), value)
        if range_check.formula.expr.type == "shape":
            with self.emit_block(f"for entry in {value}"):
                self.emit_line(f"if not {low} <= entry <= {high}: {rejection}")
        else:
            self.emit_line(f"if not {low} <= {value} <= {high}: {rejection}")

    def _emit_store_fields(self, store: StoreFields) -> None:
        if store.initializes:
            if self._trace:
                self.emit_line(f"trace.struct_name = {store.struct.name!r}")
            zeros = {field.name: 0.0 if field.ctype == "float32" else 0 for field in store.struct.fields}
            self.emit_line(f"data = {self._register_constant(zeros)}.copy()")
            stored = {field for field, _ in store.values}
            for field in store.struct.fields:
                if field.length and field not in stored:
                    self.emit_line(f"data[{field.name!r}] = []")
        for field, formula in store.values:
            value = self._assign_temporary(formula)
            if field.length:
                rejection = self._format_rejection(partial(rejections.reject_array_overrun, field, formula), value)
                self.emit_line(f"if len({value}) > {field.length}: {rejection}")
            if field.ctype != "float32":
                self._emit_range_check(
                    value, RangeCheck(formula, field.ctype, f"It is stored in the field `{field.name}`.")
                )
            self.emit_line(f"data[{field.name!r}] = {value}")

    def _emit_group(self, group: Group) -> None:
        if self._trace and group.name:
            self._emit_cell_vector(group, list(group.cells), None)
        guard = conjoin_cells(group.cells)
        # The only guard that can fail is the `given` formula of a tensor, and it has a single column.
        with self.emit_block(f"if {self._emit_expression(guard)}", group.cells[0].column if group.cells else None):
            self._instrument_branch(group)
            self.emit_steps(group.steps)
        if group.otherwise:
            with self.emit_block("else"):
                self.emit_steps(group.otherwise)
