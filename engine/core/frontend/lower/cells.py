"""Parse the cells of rows, guards and checks."""

import ast
import re
from collections.abc import Sequence

from ...ir.expressions import Const
from ...ir.steps import Cell, CellComparison, Formula
from ...ir.types import Type
from ...limits import MAX_CELL_COMPARISONS, MAX_COLUMNS, MAX_ROWS
from ...text import truncate_text
from ..scalars import DECIMAL, INTEGER, check_limit, raise_diagnostic
from ..syntax import CellsSyntax, CellSyntax, ValueSyntax
from ..yaml_tree import ScalarNode, convert_to_scalar, make_scalar
from .formulas import check_ordered, lower_formula, parse_formula, split_source
from .scope import Scope

_OPERATOR_PATTERN = re.compile(r"==|!=|<=|>=|<|>|multiple of ")
_NAME_PATTERN = re.compile(r"\w+(\.\w+)?")
_GRAMMAR_HINT = 'a cell is a value, a list, a comparison (">= 2"), a range ("2..4"), or "not" before one of these'


def lower_cells(scope: Scope, cells: CellsSyntax, *, allow_formulas: bool = False) -> tuple[Cell, ...]:
    """Return the valid `cells`, and record the errors of the others in `scope`. See `lower_cell`."""
    if len(cells) > MAX_COLUMNS:
        check_limit(list(cells)[MAX_COLUMNS], "the condition", len(cells), MAX_COLUMNS, "columns")
    lowered_cells = []
    for column, source in cells.items():
        with scope.collect_errors(column):
            lowered_cells.append(lower_cell(scope, column, source, allow_formulas=allow_formulas))
    return tuple(lowered_cells)


def lower_cell(scope: Scope, column: ScalarNode, source: CellSyntax, *, allow_formulas: bool = False) -> Cell:
    """Parse `source` as a cell of `column`. `allow_formulas` is true only in a check, to keep tables readable."""
    if not allow_formulas:
        _require_name_or_literal(column)
    value = lower_formula(scope, column)
    parser = _CellParser(scope, value.expr.type, allow_formulas=allow_formulas)
    text = convert_to_scalar(source)
    negated = text.startswith("not ")
    options = parser.parse_options(_make_fragment(text, text.removeprefix("not ")) if negated else source)
    if not 0 < len(options) <= MAX_ROWS:
        message = f"expected 1 to {MAX_ROWS} values in the list, found {len(options)}"
        raise_diagnostic(text, "cell", message, "omit the column to match any value")
    # The generated code repeats the column formula for each option.
    if not _NAME_PATTERN.fullmatch(column):
        hint = "assign the formula to a name in a `let`"
        check_limit(column, "the cell of this formula", len(options), MAX_COLUMNS, "values", hint)
    return Cell(value, tuple(options), negated, " ".join(text.split()))


def _make_fragment(parent: ScalarNode, text: str) -> ScalarNode:
    return make_scalar(parent.span, text.strip())


def _require_name_or_literal(text: ScalarNode) -> None:
    if text and not any(pattern.fullmatch(text) for pattern in (_NAME_PATTERN, INTEGER, DECIMAL)):
        message = f"expected a name or a literal, found `{truncate_text(text)}`"
        raise_diagnostic(text, "cell", message, f"{_GRAMMAR_HINT}; put arithmetic in a `let`")


class _CellParser:
    """Parses the cells of a column of `column_type`."""

    def __init__(self, scope: Scope, column_type: Type, *, allow_formulas: bool) -> None:
        self._scope = scope
        self._type = column_type
        self._allow_formulas = allow_formulas

    def parse_options(self, source: CellSyntax) -> list[tuple[CellComparison, ...]]:
        """Return the options of `source`. An option matches if all of its comparisons are true."""
        if self._type == "shape":
            return [(CellComparison("==", shape),) for shape in self._parse_shapes(source)]
        if isinstance(source, ScalarNode):
            if not (source.startswith("[") and source.endswith("]")):
                return [self._parse_comparisons(source)]
            source = [_make_fragment(source, item) for item in source[1:-1].split(",")]
        return [self._parse_comparisons(convert_to_scalar(item)) for item in source]

    def _parse_comparisons(self, text: ScalarNode) -> tuple[CellComparison, ...]:
        parts = [_make_fragment(text, part) for part in text.split(" and ")]
        check_limit(text, "the cell", len(parts), MAX_CELL_COMPARISONS, "comparisons")
        comparisons = []
        for part in parts:
            low, range_separator, high = part.partition("..")
            if prefix := _OPERATOR_PATTERN.match(part):
                comparisons.append(
                    self._parse_comparison(prefix[0].strip(), _make_fragment(text, part[prefix.end() :]))
                )
            elif range_separator:
                comparisons += self._parse_range(_make_fragment(text, low), _make_fragment(text, high))
            else:
                comparisons.append(self._parse_comparison("==", part))
        return tuple(comparisons)

    def _parse_range(self, low: ScalarNode, high: ScalarNode) -> list[CellComparison]:
        bounds = [self._parse_comparison(">=", low), self._parse_comparison("<=", high)]
        first, last = (comparison.operand.expr for comparison in bounds)
        if isinstance(first, Const) and isinstance(last, Const) and float(first.value) > float(last.value):
            raise_diagnostic(low, "cell", f"the range `{low}..{high}` is empty", "write the lower bound first")
        return bounds

    def _parse_comparison(self, op: str, operand: ScalarNode) -> CellComparison:
        if op == "multiple of" and not (self._allow_formulas and self._type == "integer"):
            raise_diagnostic(
                operand,
                "cell",
                "`multiple of` is allowed only for integers in a check",
                "compute the remainder in a `let`",
            )
        check_ordered(op, self._type, operand)
        if not self._allow_formulas:
            _require_name_or_literal(operand)
        return CellComparison(op, lower_formula(self._scope, operand, self._type))

    def _parse_shapes(self, source: CellSyntax) -> list[Formula]:
        """Return the shapes that `source` allows: one for a list of integers, several for a list of shapes."""
        text = convert_to_scalar(source)
        syntax = parse_formula(text) if isinstance(source, ScalarNode) else None
        entries: Sequence[ValueSyntax] | None = None if isinstance(source, ScalarNode) else source
        if isinstance(syntax, ast.List):
            entries = split_source(text, syntax.elts)
        if entries and (isinstance(entries[0], list) or lower_formula(self._scope, entries[0]).expr.type == "shape"):
            return [shape for option in entries for shape in self._parse_shapes(option)]  # type: ignore[arg-type]
        if not self._allow_formulas:
            for part in [text] if entries is None else entries:
                _require_name_or_literal(convert_to_scalar(part))
        return [lower_formula(self._scope, text, "shape")]
