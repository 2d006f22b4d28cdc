"""Builds the `Rejection` for each kind of step failure."""

from collections.abc import Mapping, Sequence
from typing import NoReturn

from ...dtypes import C_INTEGER_RANGES
from ...ir.expressions import Const, Expr, ParamRef, Var
from ...ir.rejection import Rejection
from ...ir.steps import Cell, CellComparison, Check, Formula, RangeCheck, Search, StructField, Table, collect_terms
from ...ir.traversal import iter_nodes
from ...ir.types import format_value
from ...limits import MAX_CANDIDATES, MAX_INTEGER_BITS, MAX_RANK
from ...text import join_with_conjunction

_MAX_LISTED_ROWS = 20


class MissingCodeError(LookupError):
    """A tiling key field has no code for the enum value `args[0]`."""


class ZeroStepError(ZeroDivisionError):
    """The formula `args[0]`, which is the step of a range, is zero."""


# Any other exception in generated code is a bug in the engine, and must not become a rejection.
FORMULA_ERRORS = (ZeroDivisionError, OverflowError, FloatingPointError, IndexError, MissingCodeError)


class CodeTable(dict[str, int]):
    """The codes of a `Lookup`, by enum value."""

    def __missing__(self, value: str) -> NoReturn:
        raise MissingCodeError(value)


def raise_zero_step(step: Formula) -> NoReturn:
    """Raise `ZeroStepError` for the formula `step`."""
    raise ZeroStepError(step)


def describe_allowed_values(cell: Cell, values: Mapping[Expr, object]) -> str:
    """Return a description of the values that match `cell`. `values` has the value of each of its terms."""

    def describe_operand(formula: Formula) -> str:
        if isinstance(formula.expr, Const):
            return format_value(formula.expr.value)
        value = format_value(values[formula.expr])
        return value if value == formula.text else f"{value} (`{formula.text}`)"

    def describe_option(comparisons: tuple[CellComparison, ...]) -> str:
        if [comparison.op for comparison in comparisons] == [">=", "<="]:
            return f"{describe_operand(comparisons[0].operand)} to {describe_operand(comparisons[1].operand)}"
        return " and ".join(
            describe_operand(comparison.operand)
            if comparison.op == "=="
            else f"{comparison.op} {describe_operand(comparison.operand)}"
            for comparison in comparisons
        )

    options = join_with_conjunction(map(describe_option, cell.options))
    return f"any value except {options}" if cell.negated else options


def reject_failed_check(check: Check, cell: Cell, terms: Sequence[object]) -> Rejection:
    """Return the rejection for the failed `cell` of `check`. `terms` has the values that the cell read."""
    values = dict(zip(collect_terms([cell]), terms, strict=True))
    column, value = cell.column.expr, values[cell.column.expr]
    if isinstance(column, Var) and column.type == "boolean" and column.field == "given":
        state = "is given, but must be omitted" if value else "is omitted, but must be given"
        summary = f"`{column.record}` {state}"
    else:
        summary = f"`{cell.column.text}` is {format_value(value)}; allowed: {describe_allowed_values(cell, values)}"
    return Rejection(check.name, check, values, summary, check.span, check.doc)


def _describe_terms(table: Table, terms: Sequence[object]) -> str:
    pairs = zip(table.terms.values(), terms, strict=True)
    return ", ".join(f"`{term.text}` = {format_value(value)}" for term, value in pairs) or "this call"


def reject_no_row(table: Table, terms: Sequence[object]) -> Rejection:
    """Return the rejection for a `table` with no matching row. `terms` has the values that its cells read."""
    summary = f"no row of `{table.name}` matches {_describe_terms(table, terms)}"
    allowed_rows = ""
    if len(table.rows) <= _MAX_LISTED_ROWS:
        rows = (", ".join(f"{cell.column.text}: {cell.text}" for cell in row.cells) for row in table.rows)
        allowed_rows = join_with_conjunction(f"{{{row}}}" for row in rows)
    values = dict(zip(table.terms, terms, strict=True))
    return Rejection(table.no_match_check or "", table, values, summary, table.span, allowed_rows=allowed_rows)


def reject_overlap(table: Table, row_indices: list[int], terms: Sequence[object]) -> Rejection:
    """Return the rejection for a unique `table` in which all of `row_indices` match the values `terms`."""
    names = [f"`{table.rows[index].id}`" for index in row_indices[:_MAX_LISTED_ROWS]]
    rows = join_with_conjunction(
        [*names, f"{len(row_indices) - len(names)} more"] if len(row_indices) > len(names) else names, "and"
    )
    summary = f"`{table.name}` is unique, but {rows} match {_describe_terms(table, terms)}"
    return Rejection("overlap", table, dict(zip(table.terms, terms, strict=True)), summary, table.span)


def reject_too_many_candidates(search: Search, candidates: range) -> Rejection:
    """Return the rejection for a `search` whose range `candidates` is longer than `MAX_CANDIDATES`."""
    # `len` fails on a range that is longer than 2**63.
    candidate_count = candidates.index(candidates[-1]) + 1
    summary = f"`{search.name}` has {format_value(candidate_count)} candidates; the limit is {MAX_CANDIDATES}"
    values = dict(
        zip((bound.expr for bound in search.over), (candidates.start, candidates.stop, candidates.step), strict=True)
    )
    return Rejection("too_many_candidates", search, values, summary, search.span)


def reject_out_of_range(range_check: RangeCheck, value: object) -> Rejection:
    """Return the rejection for a `value` that does not fit the C type of `range_check`."""
    low, high = C_INTEGER_RANGES[range_check.ctype]
    formula = range_check.formula
    summary = (
        f"`{formula.text}` is {format_value(value)}, which does not fit {range_check.ctype}; allowed: {low} to {high}"
    )
    return Rejection("overflow", range_check, {formula.expr: value}, summary, formula.span, range_check.doc)


def reject_array_overrun(field: StructField, formula: Formula, value: list[int]) -> Rejection:
    """Return the rejection for a `value` of `formula` that has more entries than the array `field`."""
    summary = f"`{formula.text}` has {len(value)} entries, which overruns `{field.name}`; allowed: up to {field.length}"
    return Rejection("array_overrun", formula, {formula.expr: value}, summary, formula.span)


def reject_failed_formula(formula: Formula, error: Exception, variables: Mapping[str, object]) -> Rejection:
    """Return the rejection for `error`, one of `FORMULA_ERRORS`. `variables` has the current values by name."""
    node = formula
    match error:
        case ZeroStepError():
            check, cause, node = "division_by_zero", "is in a range whose step is zero", error.args[0]
        case ZeroDivisionError():
            check, cause = "division_by_zero", "divides by zero"
        case IndexError():
            check, cause = "index_out_of_range", "has an index out of range"
        case MissingCodeError():
            check, cause = "no_key", f"has no code for {format_value(error.args[0])}"
        case FloatingPointError():
            check, cause = "not_a_number", "is not a number"
        case OverflowError():
            check, cause = "overflow", f"exceeds the limit of rank {MAX_RANK} or of {MAX_INTEGER_BITS} bits"
        case _:
            raise error
    operands = {
        expr.name: expr
        for expr in iter_nodes(formula.expr)
        if isinstance(expr, Var | ParamRef) and expr.name in variables
    }
    summary = f"`{formula.text}` {cause}"
    if operands:
        summary += ", with " + ", ".join(f"`{name}` = {format_value(variables[name])}" for name in operands)
    return Rejection(check, node, {expr: variables[name] for name, expr in operands.items()}, summary, formula.span)
