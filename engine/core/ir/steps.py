"""The steps of the IR. Tables keep their rows and cells, and nodes keep their source spans."""

from collections.abc import Iterable, Iterator
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from typing import Literal

from msgspec import Struct

from ..diagnostics import Span
from .expressions import Const, Expr, Fault, FeatureFlag, Op, Opcode, Var, make_and, make_not, make_or
from .types import Type
lazy from .traversal import collect_table_reads

# The bit after the last possible bugfix. Only `check` sets it, to report vendor faults as violated invariants.
NO_WAIVERS = FeatureFlag("boolean", 62)


class Origin(Enum):
    """Whether the pack's author wrote a node, or which kind of synthetic node it is."""

    AUTHOR = auto()
    # The value of a search or an `any` table before it runs.
    INITIALIZER = auto()
    # What the language adds to every pack, such as the checks for required inputs and the default `schedule_mode`.
    IMPLICIT = auto()
    # The copy of one field, from an assigned record or from the selected candidate of a search.
    FIELD_COPY = auto()
    # The fixed or the vendor's version of a formula. The `record` of its target is the formula's name.
    BUGFIX_BRANCH = auto()
    # The table that selects one of those two versions, with its rows, cells and assignments.
    BUGFIX_SELECTOR = auto()
    PIN = auto()
    # A cell by which a pin disables a row where an earlier row applies.
    ROW_EXCLUSION = auto()


class Node(Struct, frozen=True, kw_only=True):
    """A step or a row. `assign_node_ids` makes `node_id` unique among the steps and measures of a pack."""

    node_id: int = -1
    origin: Origin = Origin.AUTHOR


class Formula(Struct, frozen=True):
    """An expression with its source `text` and `span`."""

    expr: Expr
    text: str
    span: Span


class CellComparison(Struct, frozen=True):
    """One comparison of a cell: `== != < <= > >=`, or in a check `multiple of`."""

    op: str
    operand: Formula


class Cell(Struct, frozen=True, cache_hash=True, dict=True):
    """Matches if all comparisons of at least one option are true. `negated` inverts the result."""

    column: Formula
    options: tuple[tuple[CellComparison, ...], ...]
    negated: bool
    text: str
    origin: Origin = Origin.AUTHOR

    def get_condition(self) -> Expr:
        """Return the boolean expression that is true if the cell matches."""
        return self._condition

    @cached_property
    def _condition(self) -> Expr:
        value = self.column.expr
        constants = [
            comparisons[0].operand.expr
            for comparisons in self.options
            if len(comparisons) == 1 and comparisons[0].op == "==" and isinstance(comparisons[0].operand.expr, Const)
        ]
        if len(constants) == len(self.options) > 1:
            matches: Expr = Op("boolean", Opcode.IN, (value, *constants))
        else:
            matches = make_or(
                *(
                    make_and(*(_build_comparison(value, comparison) for comparison in comparisons))
                    for comparisons in self.options
                )
            )
        return make_not(matches) if self.negated else matches

    def iter_terms(self) -> Iterator[Formula]:
        """Yield the column, then each operand that is not a constant."""
        yield self.column
        yield from (
            comparison.operand
            for comparisons in self.options
            for comparison in comparisons
            if not isinstance(comparison.operand.expr, Const)
        )


def _build_comparison(value: Expr, comparison: CellComparison) -> Expr:
    operand = comparison.operand.expr
    if comparison.op == "multiple of":
        return Op("boolean", Opcode.EQUAL, (Op("integer", Opcode.MODULO, (value, operand)), Const("integer", 0)))
    if comparison.op == "==" and isinstance(operand, Const) and operand.type == "boolean":
        return value if operand.value else make_not(value)
    return Op("boolean", Opcode(comparison.op), (value, operand))


def make_equality_cell(
    column: Formula, operand: Formula, *, negated: bool = False, origin: Origin = Origin.AUTHOR
) -> Cell:
    """Return the cell `column == operand`, or its negation if `negated`."""
    text = f"not {operand.text}" if negated else operand.text
    return Cell(column, ((CellComparison("==", operand),),), negated, text, origin)


def conjoin_cells(cells: Iterable[Cell]) -> Expr:
    """Return the condition that all `cells` match."""
    return make_and(*(cell.get_condition() for cell in cells))


class Let(Node, frozen=True):
    """Assigns one variable, or each field of the record that a built-in function returns."""

    targets: tuple[Var, ...]
    formula: Formula


class Bugfix(Struct, frozen=True):
    """A named fix of a vendor fault, enabled by `flag`."""

    name: str
    flag: FeatureFlag
    doc: str


class Unless(Struct, frozen=True):
    """Disables a row if `cells` match and `bugfix` is enabled."""

    bugfix: Bugfix
    cells: tuple[Cell, ...]


class Row(Node, frozen=True):
    """A table row. If `cells` match and the row is selected, the assignments `then` run."""

    id: str
    cells: tuple[Cell, ...]
    then: tuple[Let, ...]
    span: Span
    bugfix: Bugfix | None = None
    unless: tuple[Unless, ...] = ()
    doc: str = ""
    output_texts: tuple[tuple[str, str], ...] = ()

    def build_condition(self, cell_results: dict[Cell, Expr] | None = None) -> Expr:
        """Return the condition that the row matches. `cell_results` replaces the condition of each cell.

        Each flag follows its cells, so it is read only if its bugfix can affect the result.
        """

        def list_conditions(cells: tuple[Cell, ...]) -> list[Expr]:
            return [cell_results[cell] if cell_results else cell.get_condition() for cell in cells]

        exceptions = [make_not(make_and(*list_conditions(unless.cells), unless.bugfix.flag)) for unless in self.unless]
        return make_and(*list_conditions(self.cells), *([self.bugfix.flag] if self.bugfix else []), *exceptions)


class Table(Node, frozen=True, dict=True):
    """A decision table. If no row matches, `no_match_check` rejects the call; if it is None, outputs are unchanged."""

    name: str
    hit: Literal["first", "unique", "any"]
    rows: tuple[Row, ...]
    outputs: tuple[Var, ...]
    no_match_check: str | None
    span: Span
    doc: str = ""

    def collect_cells(self) -> list[Cell]:
        """Return the cells of all rows, including their `unless` cells."""
        return [cell for row in self.rows for cell in chain(row.cells, *(unless.cells for unless in row.unless))]

    @cached_property
    def terms(self) -> dict[Expr, Formula]:
        """The distinct expressions that the cells read."""
        return collect_terms(self.collect_cells())

    @cached_property
    def reads(self) -> set[str]:
        """The names that the cells and outputs read. Cached, because a search needs them on every trial."""
        return collect_table_reads(self)


class Filter(Node, frozen=True):
    """Skips a search candidate that fails `cell` or, with `ends_search`, ends the search."""

    cell: Cell
    ends_search: bool


class Search(Node, frozen=True):
    """Runs `body` for each value of `index`, then `keep` for each candidate that is the best so far.

    `over` is a shape, or the start, stop and step of a range. `is_better` compares a candidate with the best so far.
    """

    name: str
    index: Var
    over: tuple[Formula, ...]
    body: tuple[Step, ...]
    is_better: Expr
    keep: tuple[Step, ...]
    first_only: bool
    results: tuple[Var, ...]
    span: Span
    doc: str = ""


class Waiver(Struct, frozen=True):
    """Exempts a call from an invariant if the call has reached the fault of `bugfix` and `cells` match."""

    bugfix: Bugfix
    cells: tuple[Cell, ...] = ()

    def build_condition(self) -> Expr:
        """Return the condition that the waiver applies."""
        return make_and(Fault("boolean", self.bugfix.flag.bit), *(cell.get_condition() for cell in self.cells))


class Check(Node, frozen=True):
    """Rejects the call at the first failed cell, if `flag` is enabled or None and none of the `waivers` applies."""

    name: str
    cells: tuple[Cell, ...]
    span: Span
    flag: FeatureFlag | None = None
    is_invariant: bool = False
    doc: str = ""
    waivers: tuple[Waiver, ...] = ()

    def build_failure_condition(self, cell: Cell) -> Expr:
        """Return the condition that `cell` rejects the call. If the cell matches, no flag or waiver is read."""
        terms = [make_not(cell.get_condition())]
        if self.flag:
            terms.append(self.flag)
        if self.waivers:
            terms.append(make_or(make_not(make_or(*(waiver.build_condition() for waiver in self.waivers))), NO_WAIVERS))
        return make_and(*terms)


class RangeCheck(Node, frozen=True):
    """Rejects the call unless the integer `formula`, or each entry of a shape, fits the C type `ctype`."""

    formula: Formula
    ctype: str
    doc: str = ""


class StructField(Struct, frozen=True):
    """A field of a tiling data struct. An array has a `length`."""

    name: str
    ctype: str
    length: int = 0

    def get_value_type(self) -> Type:
        """Return the type that a formula for this field must have."""
        if self.length:
            return "shape"
        return "float" if self.ctype == "float32" else "integer"


class StructLayout(Struct, frozen=True):
    """A tiling data struct, with its fields in declaration order."""

    name: str
    fields: tuple[StructField, ...]


class StoreFields(Node, frozen=True):
    """Stores `values` in the tiling data. The first store on a path `initializes` the other fields to zero."""

    struct: StructLayout
    values: tuple[tuple[StructField, Formula], ...]
    initializes: bool


class Group(Node, frozen=True):
    """Steps that run if `cells` match. `name` labels them in an explanation, and is empty for a synthetic group.

    `table_name` is set if the cells are the `when` of that table.
    """

    cells: tuple[Cell, ...]
    steps: tuple[Step, ...]
    otherwise: tuple[Let, ...] = ()
    name: str = ""
    table_name: str = ""


Step = Let | Table | Filter | Search | Check | RangeCheck | StoreFields | Group


def collect_terms(cells: Iterable[Cell]) -> dict[Expr, Formula]:
    """Return the distinct expressions that `cells` read, each with its formula."""
    return {term.expr: term for cell in cells for term in cell.iter_terms()}
