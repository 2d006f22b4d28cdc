"""Applies pins, which force decisions, as a transformation of a lowered pack.

A pin overrides the pack's heuristics, never the facts of the call. A variable that it cannot force keeps its computed
value, and a check then rejects the call.
"""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict, astuple, replace

from ..argument_names import ARGUMENT_NAMES
from ..errors import InputError
from ..ir.expressions import FALSE, TRUE, Const, Expr, Op, Opcode, Var
from ..ir.pack import Knob, Pack
from ..ir.steps import Cell, CellComparison, Check, Formula, Group, Let, Origin, Row, Step, Table, make_equality_cell
from ..ir.traversal import collect_names, get_targets, iter_lets, list_variables
from ..ir.types import EnumType, Value, format_value
from ..text import describe_unknown_name
from .heuristics import HeuristicAnalysis, find_core_budgets
from .numbering import assign_node_ids

UNREACHABLE = "pin_unreachable"
# The transformation is quadratic: each row that assigns the pinned value is compared with the earlier rows.
_MAX_ROWS = 500


class PinnedPack(Pack, frozen=True):
    """A pack whose steps are transformed for `pins`."""

    pins: frozendict[str, Value] = frozendict()


def describe_pins(pack: Pack) -> list[str]:
    """Return the label `NAME=VALUE pinned` for each pin of `pack`."""
    pins = pack.pins if isinstance(pack, PinnedPack) else {}
    return [f"{name}={format_value(value)} pinned" for name, value in pins.items()]


def resolve_pin(pack: Pack, name: str) -> Knob:
    """Return a knob with the valid values for a pin on `name`. Raise `InputError` if `name` cannot be pinned."""
    variables = {target.name: target for let in iter_lets(pack.steps) for target in let.targets}
    pinnable = {
        variable_name: var
        for variable_name, var in variables.items()
        if variable_name.isidentifier() and var.type not in ("float", "shape")
    }
    if name in pack.params or name in pack.bugfixes:
        raise InputError(
            f"`{name}` is a param or a bugfix, not a decision", hint=f"change it with {ARGUMENT_NAMES.get().params}"
        )
    if name in variables and name not in pinnable:
        raise InputError(f"`{name}` cannot be pinned: it must be an integer, boolean or enum outside a record")
    if name not in pinnable:
        raise InputError(describe_unknown_name(f"`{pack.name}` decision", name, pinnable))
    var = pinnable[name]
    bounds = (-(2**63) + 1, 2**63 - 1) if var.type == "integer" else None
    return Knob(var, 0, bounds, var.type.values if isinstance(var.type, EnumType) else (), "")


def apply_pins(pack: Pack, pins: Mapping[str, Value]) -> PinnedPack:
    """Return `pack` with each name in `pins` forced to its value. No fault waives an invariant in the result."""
    steps, heuristics = pack.steps, HeuristicAnalysis(pack)
    pending: list[tuple[Var, Const, str]] = []
    for name, value in pins.items():
        assert not isinstance(value, list)
        var = resolve_pin(pack, name).var
        pending.append((var, Const(var.type, value), ""))
    pinned_names = set(pins)
    for var, pinned_value, cause in pending:
        pin = _PinTransformer(pack, heuristics, var, pinned_value, pins)
        steps = pin.transform_pack_steps(steps, cause)
        # Only an enum pin can change the path of a call. An integer is pinned on the existing path.
        prerequisites = (
            _find_prerequisites(pack, heuristics, var, pinned_value) if isinstance(var.type, EnumType) else {}
        )
        for prerequisite, required_value in prerequisites.items():
            if prerequisite.name not in pinned_names:
                pinned_names.add(prerequisite.name)
                pending.append((prerequisite, required_value, cause or f", which {pin.text} requires"))
    return assign_node_ids(PinnedPack(*astuple(replace(pack, steps=steps)), frozendict(pins)))  # type: ignore[call-arg]


def _find_prerequisites(pack: Pack, heuristics: HeuristicAnalysis, var: Var, value: Const) -> dict[Var, Const]:
    """Return the earlier decisions that every path to `var == value` requires. They are also pinned."""

    def iter_path_guards(steps: Iterable[Step], guards: tuple[Cell, ...]) -> Iterator[tuple[Cell, ...]]:
        for step in steps:
            match step:
                case Group():
                    yield from iter_path_guards(step.steps, (*guards, *step.cells))
                    yield from iter_path_guards(step.otherwise, guards)
                case Table() if var in step.outputs:
                    for row in step.rows:
                        hard_cells = (cell for cell in row.cells if not heuristics.is_soft(cell, step))
                        yield from iter_path_guards(row.then, (*guards, *hard_cells))
                case Let(formula=Formula(expr=assigned_value)) if var in step.targets:
                    if assigned_value == value or not isinstance(assigned_value, Const):
                        yield guards

    first_path, *other_paths = [
        dict(filter(None, map(_match_required_value, cells))) for cells in iter_path_guards(pack.steps, ())
    ] or [{}]
    return {
        name: pinned_value
        for name, pinned_value in first_path.items()
        if name in heuristics.single_assignment and all(path.get(name) == pinned_value for path in other_paths)
    }


def _match_required_value(cell: Cell) -> tuple[Var, Const] | None:
    """Return the variable and the value if `cell` requires one value of a boolean or an enum, otherwise None."""
    match cell:
        case Cell(Formula(Var() as column), ((CellComparison("==", Formula(Const() as value)),),), False):
            return None if column.type in ("integer", "float") else (column, value)
    return None


class _PinTransformer:
    """Transforms steps for the pin `var=value`."""

    def __init__(
        self, pack: Pack, heuristics: HeuristicAnalysis, var: Var, value: Const, all_pins: Iterable[str]
    ) -> None:
        self._var, self._value, self._span = var, value, pack.span
        self._heuristics = heuristics
        self.text = f"{var.name}={format_value(value.value)}"
        # Work is distributed by core count. Pinning only `block_dim` would assign work to cores that do not start.
        budgets = find_core_budgets(pack.steps) if var.name == "block_dim" else set()
        self._budgets = {budget for budget in budgets if budget.name not in all_pins}
        self._affects_plan = var.name in heuristics.plan_inputs
        self._is_satisfied = None if var in pack.get_plan_variables() else Var("boolean", f"pin.{var.name}")

    def transform_pack_steps(self, steps: tuple[Step, ...], cause: str) -> tuple[Step, ...]:
        """Return `steps` with the pin applied and checked. `cause` is the message suffix for an implied pin."""
        last_index = max(
            index for index, step in enumerate(steps) if any(self._var in let.targets for let in iter_lets([step]))
        )
        doc = f"This call cannot reach {self.text}{cause}; `explain --all` shows the steps that determine the value."
        if self._is_satisfied is None:
            initializers, cell = [], self._make_cell(self._var, self._value)
        else:
            initializers, cell = (
                [self._make_let(self._is_satisfied, FALSE)],
                self._make_cell(self._is_satisfied, TRUE, f"{self._var.name} == {format_value(self._value.value)}"),
            )
        check = Check(UNREACHABLE, (cell,), self._span, doc=doc, origin=Origin.PIN)
        forced = (
            *initializers,
            *self._transform_steps(steps[: last_index + 1]),
            check,
            *self._transform_steps(steps[last_index + 1 :]),
        )
        return self._substitute_core_count(forced) if any(budget.record for budget in self._budgets) else forced

    def _substitute_core_count(self, node: Any) -> Any:
        """Return `node` with the pinned value as the platform's core count where it affects the plan, not in checks."""
        if isinstance(node, Var) and node in self._budgets:
            return self._value
        if type(node) is tuple:
            return tuple(map(self._substitute_core_count, node))
        is_outside_plan = isinstance(node, Let) and self._heuristics.plan_inputs.isdisjoint(collect_names(node.targets))
        if isinstance(node, Struct) and not (is_outside_plan or isinstance(node, Check)):
            return type(node)(**{name: self._substitute_core_count(value) for name, value in asdict(node).items()})
        return node

    def _make_cell(
        self, column: Expr, value: Const, text: str = "", *, negated: bool = False, origin: Origin = Origin.PIN
    ) -> Cell:
        label = column.name if isinstance(column, Var) and not text else text
        operand = Formula(value, format_value(value.value), self._span)
        return make_equality_cell(Formula(column, label, self._span), operand, negated=negated, origin=origin)

    def _make_let(self, target: Var, value: Expr, text: str = "false") -> Let:
        return Let((target,), Formula(value, text, self._span), origin=Origin.PIN)

    def _transform_steps(self, steps: Iterable[Step]) -> Iterator[Step]:
        for step in steps:
            match step:
                case Group():
                    otherwise = tuple(let for let in self._transform_steps(step.otherwise) if isinstance(let, Let))
                    yield replace(step, steps=tuple(self._transform_steps(step.steps)), otherwise=otherwise)
                case Check(is_invariant=True):
                    yield replace(step, waivers=())
                case Let():
                    yield self._transform_let(step, None)
                case Table():
                    rows = tuple(
                        replace(row, then=tuple(self._transform_let(let, step) for let in row.then))
                        for row in step.rows
                    )
                    table = replace(step, rows=rows)
                    yield (
                        self._transform_table(table, step)
                        if self._affects_plan and self._var in step.outputs
                        else table
                    )
                case _:
                    yield step
            if self._is_satisfied and self._var in get_targets(step):
                yield self._make_let(
                    self._is_satisfied, self._make_cell(self._var, self._value).get_condition(), self.text
                )

    def _transform_let(self, let: Let, table: Table | None) -> Let:
        forced = let.formula.expr
        name = let.targets[0].record if let.origin is Origin.BUGFIX_BRANCH else let.targets[0].name
        if let.targets[0] in self._budgets:
            forced = self._value
        elif self._affects_plan and name == self._var.name and self._heuristics.is_choice(forced, table):
            forced = self._force_within_bounds(forced)
        if forced is let.formula.expr:
            return let
        return replace(let, formula=Formula(forced, f"{self.text} pinned", let.formula.span))

    def _force_within_bounds(self, expr: Expr) -> Expr:
        """Return the pinned value within the bounds that the call sets: `min(rows, cores)` keeps `rows`."""
        if isinstance(expr, Op) and expr.op == Opcode.IF and expr.type == "integer":
            test, *branches = expr.args
            forced = (
                self._force_within_bounds(branch) if self._heuristics.is_choice(branch, None) else branch
                for branch in branches
            )
            return replace(expr, args=(test, *forced))
        if isinstance(expr, Op) and expr.op in (Opcode.MIN, Opcode.MAX) and self._heuristics.is_tuned(expr):
            args = tuple(self._force_within_bounds(arg) if self._heuristics.is_tuned(arg) else arg for arg in expr.args)
            return self._value if set(args) == {self._value} else replace(expr, args=args)
        return self._value

    def _get_row_value(self, row: Row) -> Expr | None:
        return next((let.formula.expr for let in row.then if self._var in let.targets), None)

    def _transform_table(self, table: Table, original_table: Table) -> Table:
        """Order first the rows that assign the pinned value, then those rows in reverse without their soft cells."""
        if len(table.rows) > _MAX_ROWS:
            raise InputError(
                f"cannot pin `{self._var.name}`: the table `{table.name}` has {len(table.rows)} rows, "
                f"the limit is {_MAX_ROWS}"
            )
        target_rows = [row for row in table.rows if self._get_row_value(row) == self._value]
        conflicting_rows = [
            row for row in table.rows if isinstance(self._get_row_value(row), Const) and row not in target_rows
        ]
        if not target_rows and table.outputs == (self._var,) and self._var.type == "integer":
            return self._override_constants(table)
        relaxed_rows = [
            self._relax_row(row, table, conflicting_rows)
            for row in reversed(target_rows)
            if self._collect_soft_cells(row, table)
        ]
        if table.no_match_check is None:
            rows = [
                *self._iter_refining_rows(original_table),
                *(self._disable_if_satisfied(row) for row in relaxed_rows),
            ]
        else:
            other_rows = [
                self._exclude_earlier_rows(row, table, conflicting_rows)
                for row in table.rows
                if row not in conflicting_rows
            ]
            rows = [*other_rows, *relaxed_rows, *conflicting_rows]
        return replace(table, rows=tuple(rows), hit="any" if table.hit == "any" else "first")

    def _override_constants(self, table: Table) -> Table:
        """Assign the pinned value in all rows except bugfix rows, if `table` selects a constant by heuristics."""
        if not all(isinstance(self._get_row_value(row), Const) for row in table.rows):
            return table
        if not any(self._collect_soft_cells(row, table) for row in table.rows):
            return table
        then = (self._make_let(self._var, self._value, f"{self.text} pinned"),)
        return replace(table, rows=tuple(row if row.bugfix else replace(row, then=then) for row in table.rows))

    def _iter_refining_rows(self, table: Table) -> Iterator[Row]:
        """Yield the rows, with heuristic rows unable to replace the pinned value. A bugfix row still can."""
        for row in table.rows:
            is_unchanged = (
                self._get_row_value(row) in (None, self._value)
                or row.bugfix
                or not self._collect_soft_cells(row, table)
            )
            yield row if is_unchanged else self._disable_if_satisfied(row)

    def _disable_if_satisfied(self, row: Row) -> Row:
        return replace(row, cells=(self._make_cell(self._var, self._value, negated=True), *row.cells))

    def _collect_soft_cells(self, row: Row, table: Table) -> dict[Expr, Cell]:
        return {cell.get_condition(): cell for cell in row.cells if self._heuristics.is_soft(cell, table)}

    def _exclude_earlier_rows(self, row: Row, table: Table, conflicting_rows: list[Row]) -> Row:
        """Return `row`, disabled where an earlier conflicting row is selected whenever its soft cells match."""
        row_soft_cells, exclusions = self._collect_soft_cells(row, table), []
        for earlier_row in table.rows[: table.rows.index(row)]:
            earlier_soft_cells = self._collect_soft_cells(earlier_row, table)
            if earlier_row in conflicting_rows and (
                earlier_row.bugfix or earlier_soft_cells.keys() <= row_soft_cells.keys()
            ):
                hard_row = (
                    earlier_row
                    if earlier_row.bugfix
                    else replace(
                        earlier_row,
                        cells=tuple(cell for cell in earlier_row.cells if cell not in earlier_soft_cells.values()),
                    )
                )
                exclusions.append(
                    self._make_cell(
                        hard_row.build_condition(), FALSE, f"row {earlier_row.id} applies", origin=Origin.ROW_EXCLUSION
                    )
                )
        return replace(row, cells=(*row.cells, *exclusions))

    def _relax_row(self, row: Row, table: Table, conflicting_rows: list[Row]) -> Row:
        """Return `row` without its soft cells."""
        soft_cells, found_flags = self._collect_soft_cells(row, table).values(), self._heuristics.found_flags
        hard_cells = [
            cell for cell in self._exclude_earlier_rows(row, table, conflicting_rows).cells if cell not in soft_cells
        ]
        # The fields of a search without a result are zeros, so its `found` flag is still required.
        hard_cells += [cell for cell in soft_cells if cell.column.expr in found_flags.values()]
        used_records = sorted(
            {var.record or var.name for var in list_variables(let.formula.expr for let in row.then)}
            & found_flags.keys()
        )
        found_cells = [
            self._make_cell(found_flags[record], TRUE)
            for record in used_records
            if found_flags[record] not in table.outputs
        ]
        return replace(
            row,
            id=f"{row.id} (pinned)",
            origin=Origin.PIN,
            cells=(
                *hard_cells,
                *(cell for cell in found_cells if cell.get_condition() not in map(Cell.get_condition, hard_cells)),
            ),
        )
