"""Finds the search targets at which a changed value still affects the later steps that depend on it.

Most changes are masked: a `min` returns its other operand, a rounding absorbs them, or another row is selected. So each
variable that a change can reach gets propagation conditions, and later targets include them.
"""

from collections.abc import Collection, Iterator, Mapping
from itertools import chain, islice

from ...core.ir.builtins import get_properties
from ...core.ir.expressions import TRUE, CallExpr, Expr, Op, Opcode, ParamRef, Var, make_and, make_integer, make_not
from ...core.ir.pack import Pack
from ...core.ir.steps import Let, StoreFields, Table
from ...core.ir.traversal import (
    collect_expressions,
    iter_steps,
    list_names,
)
from ...core.passes.intervals import NEGATED_COMPARISONS
from .targets import SearchTarget, find_boundary_targets, find_row_targets

_MAX_CONDITIONS = 4
_MAX_CHAIN_LENGTH = 5
_MAX_TABLE_ROWS = 200


def find_propagation_targets(pack: Pack, names: Collection[str]) -> list[SearchTarget]:
    """Return the targets that a change of `names` can propagate to in `pack`, shortest dependency chain first."""
    conditions: dict[str, list[Expr]] = {name: [TRUE] for name in names}
    chain_lengths = dict.fromkeys(names, 0)
    targets: list[tuple[int, SearchTarget]] = []
    row_conditions: dict[int, Expr] = {}
    for step in iter_steps(pack.steps):
        if isinstance(step, Table) and len(step.rows) <= _MAX_TABLE_ROWS:
            row_conditions |= {
                let.node_id: row_target.condition
                for row, row_target in zip(step.rows, find_row_targets(step), strict=True)
                for let in row.then
            }
        tracked = {name: conditions[name] for name in conditions if chain_lengths[name] < _MAX_CHAIN_LENGTH}
        read_names = [name for name in list_names(collect_expressions(step)) if name in tracked]
        if not read_names:
            continue
        length = 1 + min(chain_lengths[name] for name in read_names)
        if isinstance(step, Let | StoreFields):
            propagated = chain.from_iterable(
                _iter_propagation_conditions(expr, tracked) for expr in collect_expressions(step)
            )
            row_condition = row_conditions.get(step.node_id, TRUE)
            step_conditions = [make_and(condition, row_condition) for condition in islice(propagated, _MAX_CONDITIONS)]
            targets += [(length, SearchTarget(step, condition)) for condition in step_conditions]
            for var in step.targets if isinstance(step, Let) else ():
                conditions[var.name] = (step_conditions + conditions.get(var.name, []))[:_MAX_CONDITIONS]
                chain_lengths[var.name] = min(length, chain_lengths.get(var.name, length))
        elif not (isinstance(step, Table) and len(step.rows) > _MAX_TABLE_ROWS):
            targets += [
                (length, SearchTarget(step, make_and(condition, boundary.condition)))
                for name in read_names
                for boundary in find_boundary_targets(step, [name])
                for condition in tracked[name][:2]
            ]
    return [target for _, target in sorted(targets, key=lambda pair: pair[0])]


def _iter_propagation_conditions(expr: Expr, conditions: Mapping[str, list[Expr]]) -> Iterator[Expr]:
    """Yield conditions under which a change probably affects `expr`, given the `conditions` of each variable."""
    if isinstance(expr, Var | ParamRef):
        yield from conditions.get(expr.name, ())
    elif isinstance(expr, Op | CallExpr):
        for index, arg in enumerate(expr.args):
            for condition in islice(_iter_propagation_conditions(arg, conditions), _MAX_CONDITIONS):
                for is_sensitive in _build_sensitivity_conditions(expr, index):
                    yield make_and(condition, is_sensitive)


def _build_sensitivity_conditions(expr: Op | CallExpr, index: int) -> list[Expr]:
    """Return alternative conditions under which the argument `index` affects the value of `expr`."""
    op, args = expr.op if isinstance(expr, Op) else None, expr.args
    other_args = [arg for position, arg in enumerate(args) if position != index]
    if op == Opcode.IF and index:
        return [args[0] if index == 1 else make_not(args[0])]
    if op in (Opcode.MIN, Opcode.MAX):
        comparison = Opcode.LESS_EQUAL if op == Opcode.MIN else Opcode.GREATER_EQUAL
        return [make_and(*(Op("boolean", comparison, (args[index], other_arg)) for other_arg in other_args))]
    if op in (Opcode.AND, Opcode.OR):
        return [make_and(*(other_args if op == Opcode.AND else map(make_not, other_args)))]
    if op in NEGATED_COMPARISONS and args[0].type == "integer":
        return [Op("boolean", Opcode.EQUAL, (args[0], args[1]))]
    is_rounding = (
        get_properties(expr.builtin).is_rounding
        if isinstance(expr, CallExpr)
        else op in (Opcode.FLOOR_DIVIDE, Opcode.MODULO)
    )
    if is_rounding and not index:
        remainder = Op("integer", Opcode.MODULO, args)
        return [TRUE, Op("boolean", Opcode.EQUAL, (remainder, make_integer(0)))]
    return [TRUE]
