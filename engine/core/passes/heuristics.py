"""Distinguishes the heuristics of a pack, which a pin can override, from the consequences of the call."""

from collections.abc import Iterable, Iterator
from itertools import permutations

from ..ir.expressions import Builtin, CallExpr, Const, Expr, Lookup, Op, Opcode, ParamRef, Var
from ..ir.pack import Pack
from ..ir.steps import Cell, Check, Origin, Search, Step, StoreFields, Table
from ..ir.traversal import (
    collect_expressions,
    collect_names,
    collect_tables,
    get_targets,
    iter_expressions,
    iter_lets,
    iter_nodes,
    iter_steps,
)
from ..ir.types import EnumType

_CORES = (Var("integer", "platform.aic_cores"), Var("integer", "platform.aiv_cores"))
_RESOURCE_NAMES = {*(cores.name for cores in _CORES), "platform.ub_bytes"}


class HeuristicAnalysis:
    """A name is *tuned* if it depends on a param, a core count or the UB size. A *soft* cell is a tuned threshold."""

    def __init__(self, pack: Pack) -> None:
        self._tuned_names = {*pack.params, *_RESOURCE_NAMES}
        self.plan_inputs = _collect_plan_inputs(pack)
        self.core_names = {*_CORES, *(let.targets[0] for let in iter_lets(pack.steps) if let.formula.expr in _CORES)}
        self._last_read_indices: dict[str, int] = {}
        self._table_indices: dict[str, int] = {}
        self.found_flags = {var.record: var for var in _iter_found_flags(pack.steps)}
        # The variables that no table refines after their first assignment.
        self.single_assignment = {
            var for let in iter_lets(pack.steps) for var in let.targets if var.name.isidentifier()
        }
        for step_index, step in enumerate(iter_steps(pack.steps)):
            reads = collect_names(collect_expressions(step))
            if isinstance(step, Table):
                self._table_indices[step.name] = step_index
                if step.hit != "any" and step.no_match_check is None:
                    self.single_assignment -= set(step.outputs)
            if not isinstance(step, Check):
                self._last_read_indices |= dict.fromkeys(reads, step_index)
            if isinstance(step, Search):
                reads |= collect_names(iter_expressions([step]))
            if reads & self._tuned_names:
                # An enum identifies the selected path, which is a fact for the later steps.
                self._tuned_names |= {var.name for var in get_targets(step) if not isinstance(var.type, EnumType)}

    def is_tuned(self, expr: Expr) -> bool:
        """Return whether `expr` reads a tuned name."""
        return not self._tuned_names.isdisjoint(collect_names([expr]))

    def is_soft(self, cell: Cell, table: Table) -> bool:
        """Return whether a pin can ignore `cell` of `table`.

        Later steps that read the column of a cell assume that the cell matched, so such a cell is not soft.
        """
        column, *operands = (term.expr for term in cell.iter_terms())
        if any(map(self.is_tuned, operands)):
            return True
        # An equality comparison, such as for a remainder of 0, is not a threshold.
        if column.type == "integer" and all(
            comparison.op == "==" for comparisons in cell.options for comparison in comparisons
        ):
            return False
        is_read_later = any(
            self._last_read_indices.get(name, 0) > self._table_indices[table.name] for name in collect_names([column])
        )
        return self.is_tuned(column) and (not is_read_later or column in self.found_flags.values())

    def is_choice(self, expr: Expr, table: Table | None) -> bool:
        """Return whether `expr`, in a row of `table` or in a `let`, is a heuristic choice.

        A pin cannot override other arithmetic, because the result would be inconsistent with its operands.
        """
        if table is None:
            match expr:
                case Op(op=Opcode.IF, args=(_, *branches)) if expr.type == "integer":
                    return any(self.is_choice(branch, None) for branch in branches)
                case Op(op=Opcode.MIN | Opcode.MAX) | ParamRef():
                    return self.is_tuned(expr)
                case _ if _is_rounding_down(expr):
                    return self.is_tuned(expr)
            return expr in self.core_names or (expr.type != "integer" and self.is_tuned(expr))
        if isinstance(expr, Const) or (isinstance(expr, Op) and all(map(_is_simple_arithmetic, iter_nodes(expr)))):
            return False
        if table.origin is Origin.BUGFIX_SELECTOR:
            return False
        return self.is_tuned(expr) or any(self.is_soft(cell, table) for cell in table.collect_cells())


def _is_rounding_down(expr: Expr) -> bool:
    """Return whether `expr` rounds a value down to a multiple of a unit, in any of the common forms."""
    match expr:
        case CallExpr(builtin=Builtin(body=Op() as body)):
            return _is_rounding_down(body)
        case Op(op=Opcode.SUBTRACT, args=(value, Op(op=Opcode.MODULO, args=(dividend, _)))):
            return value == dividend
        case Op(op=Opcode.MULTIPLY, args=factors):
            return any(
                isinstance(quotient, Op) and quotient.op == Opcode.FLOOR_DIVIDE and quotient.args[1] == unit
                for quotient, unit in permutations(factors)
            )
    return False


def _collect_plan_inputs(pack: Pack) -> set[str]:
    """Return the names that affect the plan. Those used only by the workspace or an invariant must not be pinned."""
    names = {var.name for var in pack.get_plan_variables()} - {"workspace"}
    for step in reversed(list(iter_steps(pack.steps))):
        nested_steps = list(iter_steps([step]))
        if any(isinstance(part, StoreFields) or collect_names(get_targets(part)) & names for part in nested_steps):
            names |= collect_names(
                expr
                for part in (nested_steps if isinstance(step, Search) else [step])
                for expr in collect_expressions(part)
            )
            names |= collect_names(get_targets(step)) - {"workspace"}
    return names


def _iter_found_flags(steps: Iterable[Step]) -> Iterator[Var]:
    return (var for let in iter_lets(steps) for var in let.targets if var.field == "found")


def _is_simple_arithmetic(node: Expr) -> bool:
    return isinstance(node, Var | Const | Lookup) or (
        isinstance(node, Op) and node.op in (Opcode.ADD, Opcode.SUBTRACT, Opcode.MULTIPLY, Opcode.TO_INTEGER)
    )


def find_core_budgets(steps: tuple[Step, ...]) -> set[Var]:
    """Return the copies of the platform's core count in `steps` on which `block_dim` depends.

    If there is no copy and no table that selects `block_dim`, return the platform fields on which it depends.
    """
    lets = list(iter_lets(steps))
    sources = {"block_dim"}
    for let in reversed(lets):
        if let.targets[0].name in sources:
            sources |= collect_names([let.formula.expr])
    copies = {let.targets[0] for let in lets if let.formula.expr in _CORES and let.targets[0].name in sources}
    if copies or any(
        table.no_match_check and "block_dim" in collect_names(table.outputs) for table in collect_tables(steps).values()
    ):
        return copies
    return {cores for cores in _CORES if cores.name in sources}
