"""Emits steps as the body of a C++ function."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import combinations
from typing import NamedTuple

from ...dtypes import C_INTEGER_RANGES
from ...ir.expressions import TRUE, CallExpr, Expr, Var, make_length, make_not
from ...ir.steps import Check, Filter, Group, Let, RangeCheck, Search, Step, StoreFields, Table, conjoin_cells
from ...ir.types import EnumType
from ...passes.intervals import ANY, Interval, IntervalState, compute_hull
from ...passes.regions import build_region, intersect_regions
from ...passes.specialize import Specialization
from ...passes.tabulate import LookupTable, tabulate_rows
from .declarations import collect_array_fields, format_c_type, format_data_member
from .expressions import CppExpressionEmitter, TranslationUnit, emit_literal
from .function_builder import FunctionBuilder
from .names import format_comment

# The overlap test is quadratic in the row count.
_MAX_COMPARED_ROWS = 64


class _Branch(NamedTuple):
    """One `if` branch: a table row or a guarded group."""

    condition: Expr
    steps: tuple[Step, ...]
    comment: str


class _LookupBranch(NamedTuple):
    """One `if` branch that searches the C++ array `name`."""

    lookup: LookupTable
    name: str


class CppStatementEmitter:
    """Emits steps into `body`, and tracks the bounds of the variables that they assign."""

    def __init__(self, unit: TranslationUnit, intervals: IntervalState) -> None:
        self.body = FunctionBuilder()
        self.expressions = CppExpressionEmitter(unit, self.body, intervals)
        self.names = unit.names
        self._array_definitions = unit.array_definitions
        self._temporary_ids = unit.temporary_ids

    @property
    def intervals(self) -> IntervalState:
        """The bounds at the current position."""
        return self.expressions.intervals

    def emit_expression(self, expr: Expr) -> str:
        """Return the C++ source of `expr`."""
        return self.expressions.emit_expression(expr).text

    def bind_input(self, var: Var, value: str, bounds: Interval = ANY) -> None:
        """Assign the C++ expression `value`, which is within `bounds`, to the input variable `var`."""
        self.body.emit_assignment(
            self.expressions.get_variable_name(var.name), self.names.get_type_name(var.type), value
        )
        self.intervals.reset_variable(var, bounds)

    def emit_rejection(self, condition: str, check: str) -> None:
        """Emit a statement that rejects the call with `check` if the C++ expression `condition` is true."""
        self.body.emit_line(f"TR_REJECT_IF({condition}, {self.names.get_member('Check', check)});")

    def emit_steps(self, steps: Iterable[Step]) -> None:
        """Emit `steps` in order."""
        for step in steps:
            match step:
                case Let():
                    self._emit_let(step)
                case Table():
                    self._emit_table(step)
                case Search():
                    self._emit_search(step)
                case Filter():
                    is_filtered_out = make_not(step.cell.get_condition())
                    self.body.emit_line(
                        f"if ({self.emit_expression(is_filtered_out)}) {'break' if step.ends_search else 'continue'};"
                    )
                    self.intervals.assume_condition(is_filtered_out, holds=False)
                case Check():
                    for failure_condition in map(step.build_failure_condition, step.cells):
                        self.emit_rejection(self.emit_expression(failure_condition), step.name)
                        self.intervals.assume_condition(failure_condition, holds=False)
                case RangeCheck():
                    self._emit_range_check(step.formula.expr, step.ctype)
                case StoreFields():
                    self._emit_store_fields(step)
                case Group():
                    comment = format_comment(step.name) if step.name else ""
                    self._emit_branches([_Branch(conjoin_cells(step.cells), step.steps, comment)], step.otherwise, None)

    @contextmanager
    def emit_specialized(self, specialization: Specialization) -> Iterator[None]:
        """Wrap the code emitted inside the context in a lambda, and call it with each value of `specialization`."""
        value_type, names = (
            specialization.names[0].type,
            [self.expressions.get_variable_name(var.name) for var in specialization.names],
        )
        params = ", ".join(f"[[maybe_unused]] const {self.names.get_type_name(value_type)} {name}" for name in names)
        self.body.emit_line("")
        name = specialization.names[0].name
        self.body.emit_line(format_comment(f"The remaining steps are specialized for each likely value of {name}."))
        with self.body.emit_block(f"const auto specialized_steps = [&]({params}) TR_SPECIALIZED -> Check", end="};"):
            yield
        for value in specialization.values:
            if isinstance(value_type, EnumType):
                arguments = [self.names.get_enum_value(value_type, str(value))]
                comparisons = [f"{names[0]} == {arguments[0]}"]
            else:
                arguments = [f"{{{name}.dims, {value}, {name}.bits}}" for name in names]
                comparisons = [f"{name}.rank == {value}" for name in names]
            is_last = isinstance(value_type, EnumType) and value == specialization.values[-1]
            self.body.reads.update(names)
            guard = "" if is_last else f"if ({' && '.join(comparisons)}) "
            self.body.emit_line(f"{guard}return specialized_steps({', '.join(arguments)});")
        if not isinstance(value_type, EnumType):
            self.body.emit_line(f"return specialized_steps({', '.join(names)});")

    def _emit_let(self, let: Let) -> None:
        value, get_variable_name = let.formula.expr, self.expressions.get_variable_name
        if isinstance(value, CallExpr) and value.builtin.fields:
            record = self.names.outer.allocate_name(let.targets[0].record)
            self.body.emit_assignment(record, "auto", self.emit_expression(value))
            for target, field in zip(let.targets, value.builtin.fields, strict=True):
                self.body.reads.add(record)
                self.body.emit_assignment(get_variable_name(target.name), "View", f"{record}.{field}")
        else:
            self.body.emit_assignment(
                get_variable_name(let.targets[0].name),
                self.names.get_type_name(value.type),
                self.emit_expression(value),
            )
        self.intervals.assign_value(let.targets, value)

    def _emit_branches(
        self, branches: list[_Branch | _LookupBranch], otherwise: tuple[Step, ...], no_match_check: str | None
    ) -> None:
        """Emit an `if` chain of `branches`. If none matches, reject with `no_match_check` or run `otherwise`."""
        exit_states: list[IntervalState] = []
        remaining = IntervalState(self.intervals.known)

        @contextmanager
        def emit_branch(head: str, comment: str, state: IntervalState) -> Iterator[None]:
            with self.body.emit_block(head, comment), self.expressions.use_intervals(state):
                yield
            state.join_branches([*exit_states, state])
            exit_states[:] = [state]

        for index, branch in enumerate(branches):
            keyword = "else " if index else ""
            if isinstance(branch, _LookupBranch):
                with emit_branch(
                    f"{keyword}if (const i64* entry_ = {self._emit_lookup_call('find_first_match', branch)})",
                    "",
                    IntervalState(remaining.known),
                ):
                    self._bind_lookup_outputs(branch.lookup)
            elif branch.condition == TRUE:
                with emit_branch(keyword.strip(), branch.comment, remaining):
                    self.emit_steps(branch.steps)
                break
            else:
                with self.expressions.use_intervals(remaining):
                    head = f"{keyword}if ({self.emit_expression(branch.condition)})"
                with emit_branch(head, branch.comment, remaining.copy_with_condition(branch.condition)):
                    self.emit_steps(branch.steps)
                remaining.assume_condition(branch.condition, holds=False)
        else:
            if no_match_check:
                with self.body.emit_block("else"):
                    self.body.emit_line(
                        f"return mark_cold_path(), Check::{self.names.get_member('Check', no_match_check)};"
                    )
            elif otherwise:
                with emit_branch("else", "", remaining):
                    self.emit_steps(otherwise)
            else:
                exit_states.append(remaining)
        self.intervals.join_branches(exit_states)

    def _emit_lookup_call(self, function: str, branch: _LookupBranch) -> str:
        values = ", ".join(f"i64({self.emit_expression(column)})" for column in branch.lookup.columns)
        return f"{function}({branch.name}, {{{values}}})"

    def _bind_lookup_outputs(self, lookup: LookupTable) -> None:
        for index, output in enumerate(lookup.outputs, 2 * len(lookup.columns)):
            values = [entry[index] for _, entry in lookup.entries]
            self.bind_input(
                output, f"{self.names.get_type_name(output.type)}(entry_[{index}])", Interval(min(values), max(values))
            )

    def _emit_table(self, table: Table) -> None:
        self.body.emit_line("")
        self.body.emit_line(format_comment(f"Table {table.name}. {table.doc}"))
        branches: list[_Branch | _LookupBranch] = []
        for part in tabulate_rows(table.rows):
            if isinstance(part, LookupTable):
                name = self.names.outer.allocate_name(f"rows_of_{table.name}")
                self._array_definitions[name] = _format_lookup_table(part, name, table.name)
                branches.append(_LookupBranch(part, name))
            else:
                branches.append(_Branch(part.build_condition(), part.then, format_comment(f"{table.name}.{part.id}")))
        if table.hit == "unique" and _may_overlap(table):
            match_count = self.names.outer.allocate_name("match_count")
            self.body.emit_line(f"i64 {match_count} = 0;")
            for branch in branches:
                count = (
                    self.emit_expression(branch.condition)
                    if isinstance(branch, _Branch)
                    else self._emit_lookup_call("count_matches", branch)
                )
                self.body.emit_line(f"{match_count} += {count};")
            self.emit_rejection(f"{match_count} > 1", "overlap")
        self._emit_branches(branches, (), table.no_match_check)

    def _emit_search(self, search: Search) -> None:
        self.body.emit_line("")
        self.body.emit_line(format_comment(f"Search {search.name}. {search.doc}"))
        range_args = [self._assign_temporary(bound.expr) for bound in search.over]
        iteration, count = self.names.outer.allocate_name("iteration"), self.names.outer.allocate_name("count")
        format_index: Callable[[], str]
        if len(range_args) == 1:
            self.body.emit_assignment(count, "i64", self.emit_expression(make_length(range_args[0])))
            format_index, bounds = (
                lambda: f"{self.emit_expression(range_args[0])}.dims[{iteration}]",
                self.intervals.compute_interval(range_args[0]),
            )
        else:
            self.body.failures.append("too_many_candidates")
            self.body.emit_assignment(count, "i64", f"TR_COUNT({', '.join(map(self.emit_expression, range_args))})")
            start, stop, step = map(self.intervals.compute_interval, range_args)
            last = Interval(stop.low + 1 if step.high < 0 else stop.low, stop.high - 1 if step.low > 0 else stop.high)
            bounds = Interval(start.low, last.high) if step.low > 0 else Interval(last.low, start.high)
            bounds = compute_hull([start, stop]) if step.contains_value(0) or bounds.low > bounds.high else bounds

            def format_index() -> str:
                start_code, step_code = map(self.expressions.emit_expression, (range_args[0], range_args[2]))
                return f"{start_code} + {iteration} * {step_code.format_at_precedence(0)}"

        loop_state = IntervalState(self.intervals.known)
        for result in search.results:
            loop_state.reset_variable(result)
        if all(
            self.intervals.compute_interval(bound).low == self.intervals.compute_interval(bound).high
            for bound in range_args
        ):
            self.body.emit_line("TR_UNROLL")
        self.body.reads.add(count)
        with (
            self.body.emit_block(f"for (i64 {iteration} = 0; {iteration} < {count}; ++{iteration})"),
            self.expressions.use_intervals(loop_state),
        ):
            self.bind_input(search.index, format_index(), bounds)
            self.emit_steps(search.body)
            with self.body.emit_block(
                "" if search.is_better == TRUE else f"if ({self.emit_expression(search.is_better)})"
            ):
                self.emit_steps(search.keep)
                if search.first_only:
                    self.body.emit_line("break;")
        for result in search.results:
            self.intervals.reset_variable(
                result, compute_hull([self.intervals.compute_interval(result), loop_state.compute_interval(result)])
            )

    def _assign_temporary(self, expr: Expr) -> Expr:
        """Return `expr` if it is an atom, otherwise a new variable that holds it, so that it is evaluated only once."""
        if not hasattr(expr, "args"):
            return expr
        var = Var(expr.type, f"value.{next(self._temporary_ids)}")
        self.body.emit_assignment(
            self.expressions.get_variable_name(var.name), self.names.get_type_name(var.type), self.emit_expression(expr)
        )
        self.intervals.assign_value([var], expr)
        return var

    def _format_out_of_range_test(self, value: str, bounds: Interval, ctype: str) -> str:
        low, high = C_INTEGER_RANGES[ctype]
        comparisons = []
        if bounds.low < low:
            comparisons.append(f"{value} < {emit_literal(low)}")
        if bounds.high > high:
            comparisons.append(f"{value} > {high}")
        return " || ".join(comparisons)

    def _emit_range_check(self, expr: Expr, ctype: str) -> Expr:
        """Emit the check that `expr` fits `ctype`, unless its bounds prove it. Return an atom with its value."""
        value = self._assign_temporary(expr)
        bounds = self.intervals.compute_interval(value)
        if self._format_out_of_range_test("", bounds, ctype):
            code = self.emit_expression(value)
            if value.type == "shape":
                low, high = Interval(*C_INTEGER_RANGES[ctype]).intersect_with(ANY)
                self.emit_rejection(f"!fits({code}, {emit_literal(low)}, {high})", "overflow")
            else:
                self.emit_rejection(self._format_out_of_range_test(code, bounds, ctype), "overflow")
            for checked_expr in {expr, value}:
                self.intervals.narrow_interval(checked_expr, Interval(*C_INTEGER_RANGES[ctype]).intersect_with(ANY))
        return value

    def _emit_store_fields(self, store: StoreFields) -> None:
        layout, get_member = store.struct, self.names.get_member
        data = format_data_member(self.names, layout)
        if store.initializes:
            self.body.emit_line("")
            self.body.emit_line(f"clear({data});")
            self.body.emit_line(f"plan.layout = Layout::{get_member('Layout', layout.name)};")
            self.body.emit_line(f"plan.tiling_data_size = sizeof({data});")
            if collect_array_fields(layout):
                self.body.emit_line("clear(plan.array_lengths);")
        for field, formula in store.values:
            target, value = format_data_member(self.names, layout, field), formula.expr
            if field.length:
                value = self._assign_temporary(value)
                self.emit_rejection(f"{self.emit_expression(make_length(value))} > {field.length}", "array_overrun")
            if field.ctype != "float32":
                value = self._emit_range_check(value, field.ctype)
            if field.length:
                code = self.emit_expression(value)
                self.body.emit_line(
                    f"plan.array_lengths[{collect_array_fields(layout).index(field)}] = store({target}, {code});"
                )
            else:
                self.body.emit_line(f"{target} = {format_c_type(field.ctype)}({self.emit_expression(value)});")


def _format_lookup_table(lookup: LookupTable, array_name: str, table_name: str) -> str:
    """Return the definition of the C++ array `array_name`, with one line for each entry of `lookup`."""
    width = 2 * len(lookup.columns) + len(lookup.outputs)
    lines = (
        f"  {{{', '.join(map(str, map(emit_literal, values)))}}},  {format_comment(f'{table_name}.{row.id}')}\n"
        for row, values in lookup.entries
    )
    return f"constexpr i64 {array_name}[][{width}] = {{\n{''.join(lines)}}};\n"


def _may_overlap(table: Table) -> bool:
    if len(table.rows) > _MAX_COMPARED_ROWS:
        return True
    regions = [build_region(row.cells, lambda _: 0) for row in table.rows]
    return any(intersect_regions(*pair) for pair in combinations(regions, 2))
