"""Builds search targets. A target is a step, and a condition that must hold when a call reaches the step."""

from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ...core.ir.expressions import TRUE, Const, Expr, Op, Opcode, make_and, make_integer, make_not, make_or
from ...core.ir.pack import Pack
from ...core.ir.steps import Check, Let, Step, Table, conjoin_cells
from ...core.ir.traversal import (
    collect_expressions,
    collect_names,
    iter_nodes,
    iter_steps,
)

# For each comparison, the offset from the right operand to the nearest value with the opposite result.
_BOUNDARY_OFFSETS = {
    Opcode.LESS: -1,
    Opcode.GREATER_EQUAL: -1,
    Opcode.GREATER: 1,
    Opcode.LESS_EQUAL: 1,
    Opcode.EQUAL: 1,
    Opcode.NOT_EQUAL: 1,
    Opcode.MIN: 1,
    Opcode.MAX: -1,
}


class SearchTarget(NamedTuple):
    """A `condition` at `step`. `step` must be the pack's own object, since two different steps can be equal."""

    step: Step
    condition: Expr = TRUE


def build_prefix_disjunctions(conditions: Sequence[Expr]) -> list[Expr]:
    """Return, for each of `conditions`, the disjunction of the earlier ones. Shared blocks keep this O(n log n)."""

    @cache
    def build_disjunction(start: int, length: int) -> Expr:
        half = length // 2
        return (
            make_or(build_disjunction(start, half), build_disjunction(start + half, half))
            if half
            else conditions[start]
        )

    def iter_prefix_blocks(end: int) -> Iterator[Expr]:
        while end:
            length = end & -end
            end -= length
            yield build_disjunction(end, length)

    return [make_or(*iter_prefix_blocks(end)) for end in range(len(conditions))]


def find_row_targets(table: Table) -> list[SearchTarget]:
    """Return, for each row of `table`, the target at which it matches and no earlier row does."""
    conditions = [row.build_condition() for row in table.rows]
    return [
        SearchTarget(table, make_and(condition, make_not(earlier_match)))
        for condition, earlier_match in zip(conditions, build_prefix_disjunctions(conditions), strict=True)
    ]


def find_bugfix_targets(pack: Pack, bugfix_name: str) -> list[SearchTarget]:
    """Return the targets at which the bugfix `bugfix_name` of `pack` is triggered, whether or not it is enabled."""
    targets = []
    for step in iter_steps(pack.steps):
        if isinstance(step, Check) and step.flag == pack.bugfixes[bugfix_name].flag:
            targets.append(SearchTarget(step, make_not(conjoin_cells(step.cells))))
        elif isinstance(step, Table):
            earlier_matches = build_prefix_disjunctions([row.build_condition() for row in step.rows])
            for row, earlier_match in zip(step.rows, earlier_matches, strict=True):
                triggers = [row.cells + part.cells for part in row.unless if part.bugfix.name == bugfix_name]
                if row.bugfix and row.bugfix.name == bugfix_name:
                    triggers.append(row.cells)
                targets += [
                    SearchTarget(step, make_and(conjoin_cells(cells), make_not(earlier_match))) for cells in triggers
                ]
    return targets


def find_boundary_targets(step: Step, names: Collection[str] | None = None) -> list[SearchTarget]:
    """Return targets on both sides of each comparison and rounding in `step`, or of those that read `names`."""
    conditions = collect_expressions(step)
    earlier_matches = build_prefix_disjunctions(conditions) if isinstance(step, Table | Check) else None
    targets = []
    for index, condition in enumerate(conditions):
        parts = condition.args if isinstance(condition, Op) and condition.op == Opcode.AND else (condition,)
        for part in parts:
            # A boundary affects the result only if the row's other cells hold and no earlier row matches.
            context = [other for other in parts if other is not part]
            if earlier_matches:
                context.append(make_not(earlier_matches[index]))
            for node in iter_nodes(part):
                if isinstance(node, Op) and (names is None or _depends_on_names(node, names)):
                    targets += [
                        SearchTarget(step, make_and(boundary, *context)) for boundary in _iter_boundary_conditions(node)
                    ]
    return targets


def find_dependent_targets(pack: Pack, names: Collection[str]) -> list[SearchTarget]:
    """Return the targets that depend on the params or variables `names`, direct dependents first."""
    targets: list[SearchTarget] = []
    visited_names, frontier = set(names), set(names)
    while frontier:
        readers = [
            step
            for step in iter_steps(pack.steps)
            if any(_depends_on_names(expr, frontier) for expr in collect_expressions(step))
        ]
        targets += [
            target for step in readers for target in find_boundary_targets(step, frontier) or [SearchTarget(step)]
        ]
        frontier = {var.name for step in readers if isinstance(step, Let) for var in step.targets} - visited_names
        visited_names |= frontier
    return targets


def _depends_on_names(expr: Expr, names: Collection[str]) -> bool:
    return not collect_names([expr]).isdisjoint(names)


def _iter_boundary_conditions(node: Op) -> Iterator[Expr]:
    if len(node.args) != 2 or any(arg.type != "integer" for arg in node.args):
        return
    left, right = node.args
    if node.op in _BOUNDARY_OFFSETS:
        yield Op("boolean", Opcode.EQUAL, (left, right))
        yield Op(
            "boolean",
            Opcode.EQUAL,
            (left, Op("integer", Opcode.ADD, (right, make_integer(_BOUNDARY_OFFSETS[node.op])))),
        )
    elif node.op == Opcode.FLOOR_DIVIDE and not isinstance(right, Const):
        remainder = Op("integer", Opcode.MODULO, (left, right))
        yield Op("boolean", Opcode.EQUAL, (remainder, make_integer(0)))
        yield Op("boolean", Opcode.EQUAL, (remainder, Op("integer", Opcode.SUBTRACT, (right, make_integer(1)))))
