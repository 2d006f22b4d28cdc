"""Selects the step from which the C++ compiler specializes a function for each likely value of a variable.

Each copy has no guards on the enum, or has unrolled loops over the shape. The source is emitted only once.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..ir.expressions import CallExpr, Var
from ..ir.steps import Group, Let, Step, StoreFields, Table
from ..ir.traversal import collect_expressions, iter_nodes, iter_steps
from ..ir.types import EnumType

# With fewer uses, the instruction cache misses of the copies cost more than they save.
_MIN_USES = 8
_MAX_COPIES = 8
_RANKS = (1, 2, 3)


class Specialization(NamedTuple):
    """The steps from `step_index` are copied for each of `values`: the values of an enum, or the ranks of shapes."""

    step_index: int
    names: tuple[Var, ...]
    values: tuple[str | int, ...]


def choose_specialization(steps: Sequence[Step]) -> Specialization | None:
    """Return the specialization with the most uses in `steps`, or None if none has `_MIN_USES`."""
    use_counts: dict[str, int] = {}
    assigned_later: set[Var] = set()
    best, best_use_count = None, _MIN_USES - 1
    for step_index in range(len(steps), 0, -1):
        step = steps[step_index - 1]
        for candidate in _list_specializations(step, step_index):
            use_count = sum(use_counts.get(var.name, 0) for var in candidate.names)
            if use_count > best_use_count and not assigned_later.intersection(candidate.names):
                best, best_use_count = candidate, use_count
        for nested_step in iter_steps([step]):
            assigned_later.update(nested_step.targets if isinstance(nested_step, Let) else ())
            for name in _list_specializable_uses(nested_step):
                use_counts[name] = use_counts.get(name, 0) + 1
    return best


def _list_specializations(step: Step, step_index: int) -> list[Specialization]:
    if isinstance(step, Let) and len(step.targets) > 1:
        return [Specialization(step_index, step.targets, _RANKS)]
    outputs = step.outputs if isinstance(step, Table) else ()
    enums = [(var, var.type) for var in outputs if isinstance(var.type, EnumType) and not var.type.is_open]
    return [Specialization(step_index, (var,), enum.values) for var, enum in enums if len(enum.values) <= _MAX_COPIES]


def _list_specializable_uses(step: Step) -> list[str]:
    """Return the names of the enums that the guard `step` tests, or of the shapes that `step` loops over."""
    if isinstance(step, Group):
        columns = [cell.column.expr for cell in step.cells]
        return [column.name for column in columns if isinstance(column, Var) and isinstance(column.type, EnumType)]
    calls = [
        node
        for expr in collect_expressions(step)
        for node in iter_nodes(expr)
        if isinstance(node, CallExpr) and not node.builtin.body
    ]
    loop_operands = [arg for call in calls for arg in call.args] + (
        collect_expressions(step) if isinstance(step, StoreFields) else []
    )
    return [
        node.name
        for expr in loop_operands
        for node in iter_nodes(expr)
        if isinstance(node, Var) and node.type == "shape"
    ]
