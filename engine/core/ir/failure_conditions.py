"""The conditions under which a step's formulas divide by zero, or index out of range."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from .builtins import DIVISION_BY_ZERO, INDEX_OUT_OF_RANGE, Failure, get_properties
from .expressions import (
    CallExpr,
    Const,
    Expr,
    Lookup,
    Op,
    Opcode,
    Var,
    make_and,
    make_length,
    make_not,
    make_or,
    make_zero_test,
)
from .steps import Cell, Check, Formula, Group, Let, RangeCheck, Search, Step, StoreFields


class FailureCondition(NamedTuple):
    """If `condition` holds at its step, the call is rejected: by `check`, unless another check fails first.

    `formula` can fail `check` only where `necessary_condition` holds. The two conditions differ only for a built-in
    function that does not declare its failures.
    """

    check: str
    formula: Formula
    condition: Expr
    necessary_condition: Expr


def find_failure_conditions(step: Step) -> list[FailureCondition]:
    """Return the failure conditions of the formulas in `step`, excluding its nested steps."""
    match step:
        case Let() | RangeCheck():
            return _find_formula_failures(step.formula)
        case StoreFields():
            failures = [failure for _, formula in step.values for failure in _find_formula_failures(formula)]
            return [_exclude_earlier_failures(failure, failures[:index]) for index, failure in enumerate(failures)]
        case Search():
            failures = [failure for bound in step.over for failure in _find_formula_failures(bound)]
            for stride in step.over[2:]:
                is_zero = make_zero_test(stride.expr)
                failures.append(FailureCondition(DIVISION_BY_ZERO, stride, is_zero, is_zero))
            return failures
        case Check() | Group():
            cell_failures: list[FailureCondition] = []
            earlier_conditions: list[Expr] = []
            for cell in step.cells:
                cell_failures += _find_formula_failures(_convert_to_formula(cell), *earlier_conditions)
                earlier_conditions.append(
                    make_not(step.build_failure_condition(cell)) if isinstance(step, Check) else cell.get_condition()
                )
            return cell_failures
    # The cells of tables and searches hold only names and values.
    return []


def _exclude_earlier_failures(failure: FailureCondition, earlier: list[FailureCondition]) -> FailureCondition:
    """Restrict `failure` to the calls on which no other formula of `earlier` has failed."""
    guards = [make_not(other.condition) for other in earlier if other.formula != failure.formula]
    return failure._replace(
        condition=make_and(failure.condition, *guards),
        necessary_condition=make_and(failure.necessary_condition, *guards),
    )


def _convert_to_formula(cell: Cell) -> Formula:
    return Formula(cell.get_condition(), f"{cell.column.text}: {cell.text}", cell.column.span)


def _find_formula_failures(formula: Formula, *path_conditions: Expr) -> list[FailureCondition]:
    exact: dict[str, list[Expr]] = defaultdict(list)
    possible: dict[str, list[Expr]] = defaultdict(list)
    for check, condition, is_exact in _iter_failures(formula.expr, path_conditions, {}):
        possible[check].append(condition)
        if is_exact:
            exact[check].append(condition)
    return [FailureCondition(check, formula, make_or(*exact[check]), make_or(*possible[check])) for check in possible]


def _iter_failures(
    expr: Expr, path_conditions: tuple[Expr, ...], bindings: Mapping[str, Expr]
) -> Iterator[tuple[str, Expr, bool]]:
    """Yield each check that `expr` can fail, with a condition and whether that is exact or only necessary.

    Inside the body of a built-in function, `bindings` maps its parameters to the arguments.
    """
    if not isinstance(expr, Op | CallExpr | Lookup):
        return
    args = [_substitute_arguments(arg, bindings) for arg in expr.args]
    op = expr.op if isinstance(expr, Op) else ""
    for index, arg in enumerate(expr.args):
        guards: list[Expr] = []
        if op in (Opcode.AND, Opcode.OR):
            guards = args[:index] if op == Opcode.AND else list(map(make_not, args[:index]))
        elif op == Opcode.IF and index:
            guards = [args[0] if index == 1 else make_not(args[0])]
        yield from _iter_failures(arg, (*path_conditions, *guards), bindings)
    failures: Iterable[Failure] = ()
    if isinstance(expr, CallExpr):
        builtin, properties = expr.builtin, get_properties(expr.builtin)
        if builtin.body:
            arguments = {param.name: arg for param, arg in zip(builtin.params, args, strict=True)}
            yield from _iter_failures(builtin.body, path_conditions, arguments)
        elif properties.iter_failures:
            failures = properties.iter_failures(*args)
        elif properties.can_fail:
            yield from ((check, make_and(*path_conditions), False) for check in (DIVISION_BY_ZERO, INDEX_OUT_OF_RANGE))
    elif isinstance(expr, Op):
        failures = _iter_op_failures(expr.op, args)
    yield from ((check, make_and(*path_conditions, condition), True) for check, condition in failures)


def _iter_op_failures(op: Opcode, args: list[Expr]) -> Iterator[Failure]:
    match op, args:
        case Opcode.FLOOR_DIVIDE | Opcode.MODULO | Opcode.DIVIDE, [_, divisor] if not (
            isinstance(divisor, Const) and divisor.value
        ):
            yield DIVISION_BY_ZERO, make_zero_test(divisor)
        case Opcode.INDEX, [shape, index]:
            is_before_start = Op("boolean", Opcode.LESS, (index, Op("integer", Opcode.NEGATE, (make_length(shape),))))
            yield (
                INDEX_OUT_OF_RANGE,
                make_or(is_before_start, Op("boolean", Opcode.GREATER_EQUAL, (index, make_length(shape)))),
            )


def _substitute_arguments(expr: Expr, bindings: Mapping[str, Expr]) -> Expr:
    if bindings and isinstance(expr, Op | CallExpr):
        return replace(expr, args=tuple(_substitute_arguments(arg, bindings) for arg in expr.args))
    return bindings.get(expr.name, expr) if isinstance(expr, Var) else expr
