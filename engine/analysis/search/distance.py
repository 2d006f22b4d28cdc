"""Measures the branch distance of a condition: the logarithmic difference in each comparison that fails."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from math import log2
from typing import Any

from ...core.backends.python.expressions import PythonExpressionEmitter
from ...core.ir.expressions import TRUE, Const, Expr, Op, Opcode, Var, make_and, make_not, make_or, make_zero
from ...core.ir.steps import Group, Let, Search, Step, Table, conjoin_cells
from ...core.passes.intervals import NEGATED_COMPARISONS

# The two operands of a comparison that failed.
FailedComparison = tuple[int, int]
# Maps the variables of a trial to the distance, which is 0 only if the condition holds, and the failed comparisons.
DistanceFunction = Callable[[dict[str, Any]], tuple[float, Sequence[FailedComparison]]]

_DEFAULT_DISTANCE = 4.0
_FAILURE_DISTANCE = 1_000.0
_MAX_EXPANSIONS = 24
_MAX_DEPTH = 40
_EVALUATION_ERRORS = (ArithmeticError, LookupError, ValueError)


class DistanceCompiler:
    """Compiles distance functions. A boolean or an enum has no gradient, so its assignments are measured instead."""

    def __init__(self, steps: Iterable[Step], emitter: PythonExpressionEmitter, namespace: dict[str, Any]) -> None:
        self._emitter = emitter
        self._failed_comparisons: list[FailedComparison] = []
        self._namespace = {**namespace, "measure_difference": self._compute_difference}
        self._assignments: dict[Var, list[tuple[Expr, Expr]]] = defaultdict(list)
        self._remaining_expansions = 0
        self._collect_assignments(steps, TRUE)

    def _collect_assignments(self, steps: Iterable[Step], guard: Expr) -> None:
        for step in steps:
            match step:
                case Let():
                    for var in step.targets:
                        self._assignments[var].append((guard, step.formula.expr))
                        # A distance function can read a variable that the current path did not assign.
                        self._namespace[self._emitter.emit_expression(var)] = getattr(make_zero(var.type), "value", [])
                case Table():
                    for row in step.rows:
                        self._collect_assignments(row.then, make_and(guard, row.build_condition()))
                case Group():
                    self._collect_assignments(step.steps, make_and(guard, conjoin_cells(step.cells)))
                    self._collect_assignments(step.otherwise, make_and(guard, make_not(conjoin_cells(step.cells))))
                case Search():
                    self._namespace[self._emitter.emit_expression(step.index)] = 0
                    self._collect_assignments((*step.body, *step.keep), guard)

    def compile_distance(self, condition: Expr) -> DistanceFunction:
        """Return the function that measures how far the variables of a trial are from satisfying `condition`."""
        self._remaining_expansions = _MAX_EXPANSIONS
        condition_code = compile(self._emitter.emit_expression(condition), "<distance>", "eval")
        distance_code = compile(self._emit_distance(condition, expected=True, depth=0), "<distance>", "eval")
        namespace = self._namespace
        namespace |= self._emitter.constants

        def measure_distance(variables: dict[str, Any]) -> tuple[float, Sequence[FailedComparison]]:
            self._failed_comparisons = []
            try:
                if eval(condition_code, namespace, variables):
                    return 0, ()
                return 1 + eval(distance_code, namespace, variables), self._failed_comparisons
            except _EVALUATION_ERRORS:
                return _FAILURE_DISTANCE, self._failed_comparisons

        return measure_distance

    def _compute_difference(self, left: Any, right: Any) -> float:
        if isinstance(left, list):
            pairs = zip(left, right, strict=False)
            return 16 * abs(len(left) - len(right)) + sum(
                self._compute_difference(*pair) for pair in pairs if pair[0] != pair[1]
            )
        if isinstance(left, int):
            self._failed_comparisons.append((left, right))
        return log2(2 + abs(left - right))

    def _emit_distance(self, expr: Expr, expected: bool, depth: int) -> str:
        """Return the Python expression for the distance of `expr` from the value `expected`."""
        emit = self._emitter.emit_expression
        penalty = str(_DEFAULT_DISTANCE)
        match expr:
            case Const():
                return "0" if expr.value == expected else str(_FAILURE_DISTANCE)
            case _ if depth > _MAX_DEPTH:
                pass
            case Op(_, Opcode.NOT, (inner,)):
                return self._emit_distance(inner, not expected, depth + 1)
            case Op(_, Opcode.AND | Opcode.OR as op, parts):
                distances = "".join(f"{self._emit_distance(part, expected, depth + 1)}, " for part in parts)
                return f"{'sum' if (op == Opcode.AND) == expected else 'min'}(({distances}))"
            case Op(_, Opcode.IN, (value, *members)) if len(members) <= _MAX_EXPANSIONS:
                equalities = (Op("boolean", Opcode.EQUAL, (value, member)) for member in members)
                return self._emit_distance(make_or(*equalities), expected, depth + 1)
            case Op(_, op, (left, right)) if op in NEGATED_COMPARISONS:
                op = op if expected else NEGATED_COMPARISONS[op]
                if left.type in ("integer", "float", "shape") and op != Opcode.NOT_EQUAL:
                    offset = {Opcode.LESS: " - 1", Opcode.GREATER: " + 1"}.get(op, "") if left.type == "integer" else ""
                    penalty = f"measure_difference({emit(left)}, {emit(right)}{offset})"
                elif isinstance(left, Var) and isinstance(right, Const) and left.type != "integer":
                    penalty = self._emit_variable_distance(left, lambda value: Op("boolean", op, (value, right)), depth)
            case Var():
                penalty = self._emit_variable_distance(
                    expr, lambda value: value if expected else make_not(value), depth
                )
        return f"(0 if {'' if expected else 'not '}{emit(expr)} else {penalty})"

    def _emit_variable_distance(self, var: Var, build_condition: Callable[[Expr], Expr], depth: int) -> str:
        """Return the Python expression for the distance to an assignment of `var` that satisfies the condition."""
        assignments = self._assignments.get(var, [])
        if not 0 < len(assignments) <= _MAX_EXPANSIONS or self._remaining_expansions <= 0:
            return str(_DEFAULT_DISTANCE)
        self._remaining_expansions -= 1
        alternatives = [
            make_and(guard, build_condition(value))
            for guard, value in assignments
            if not _is_false(build_condition(value))
        ]
        return (
            f"1 + {self._emit_distance(make_or(*alternatives), expected=True, depth=depth + 8)}"
            if alternatives
            else str(_DEFAULT_DISTANCE)
        )


def _is_false(expr: Expr) -> bool:
    match expr:
        case Op(_, Opcode.EQUAL | Opcode.NOT_EQUAL as op, (Const() as left, Const() as right)):
            return (left.value == right.value) != (op == Opcode.EQUAL)
        case Op(_, Opcode.NOT, (Const(_, value),)):
            return bool(value)
    return isinstance(expr, Const) and not expr.value
