"""Collects the proof obligations of a pack. Each one describes a possible error as a condition at a step."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ...core.diagnostics import Span
from ...core.ir.expressions import TRUE, Expr, make_and, make_not, make_or
from ...core.ir.failure_conditions import find_failure_conditions
from ...core.ir.pack import Pack
from ...core.ir.steps import Check, Formula, Let, Origin, Row, Step, Table, conjoin_cells
from ...core.ir.traversal import iter_steps
from ...core.passes.row_overlap import decode_row_mask, find_overlapping_rows
from ...core.text import truncate_text
from ..search.targets import SearchTarget, build_prefix_disjunctions
from .findings import Evidence, Finding, make_finding

# With more overlapping rows, the disjunction of all earlier rows is cheaper, since the rows share it.
_MAX_LISTED_OVERLAPS = 32


class ProofObligation(NamedTuple):
    """A possible error. A call that satisfies `target` is rejected by `check`, or proves that a row is reachable.

    `description` completes the sentence "it is not known whether". `overlapping_rows` has a bit for each earlier row
    that can shadow the row at `row_index`.
    """

    code: str
    target: SearchTarget
    span: Span
    subject: str
    description: str
    check: str = ""
    row_index: int = 0
    formula: Formula | None = None
    overlapping_rows: int = 0

    def get_row(self) -> Row:
        """Return the row that a `dead-row` or `overlap` obligation refers to."""
        assert isinstance(self.target.step, Table)
        return self.target.step.rows[self.row_index]

    def build_finding(self, pack_name: str, evidence: Evidence, message: str, **fields: Any) -> Finding:
        """Return the finding for this obligation. `fields` sets its optional fields."""
        return make_finding(pack_name, self.code, evidence, self.span, self.subject, message, **fields)


def collect_obligations(pack: Pack) -> list[list[ProofObligation]]:
    """Return the obligations of `pack`, as one non-empty list per step."""
    steps = {step.node_id: step for step in iter_steps(pack.steps)}.values()
    obligations_by_step = (
        [*_build_formula_obligations(step), *_build_invariant_obligations(step), *_build_table_obligations(step)]
        for step in steps
    )
    return [obligations for obligations in obligations_by_step if obligations]


def _build_formula_obligations(step: Step) -> Iterator[ProofObligation]:
    for check, formula, _, necessary_condition in find_failure_conditions(step):
        code = check.replace("_", "-")
        subject = step.targets[0].name if isinstance(step, Let) else formula.text
        failure = "divide by zero" if code == "division-by-zero" else "index out of range"
        description = f"`{truncate_text(formula.text)}` can {failure}"
        yield ProofObligation(
            code, SearchTarget(step, necessary_condition), formula.span, subject, description, check, formula=formula
        )


def _build_invariant_obligations(step: Step) -> Iterator[ProofObligation]:
    if isinstance(step, Check) and step.is_invariant:
        target = SearchTarget(step, make_not(conjoin_cells(step.cells)))
        yield ProofObligation(
            "broken-invariant", target, step.span, step.name, f"a plan can violate `{step.name}`", step.name
        )


def _build_table_obligations(table: Step) -> Iterator[ProofObligation]:
    if not isinstance(table, Table) or table.origin is Origin.BUGFIX_SELECTOR:
        return
    conditions = [row.build_condition() for row in table.rows]
    if table.no_match_check == "no_row" and TRUE not in conditions:
        yield _build_gap_obligation(table, conditions)
    prefixes = zip(build_prefix_disjunctions(conditions), find_overlapping_rows(table), strict=True)
    for index, (earlier_match, overlap_mask) in enumerate(prefixes):
        if overlap_mask.bit_count() <= _MAX_LISTED_OVERLAPS:
            earlier_match = make_or(*(conditions[row_index] for row_index in decode_row_mask(overlap_mask)))
        if table.hit != "unique":
            is_selected = make_and(conditions[index], make_not(earlier_match))
            yield _build_dead_row_obligation(table, index, is_selected, overlap_mask)
        else:
            yield _build_dead_row_obligation(table, index, conditions[index], 0)
            if overlap_mask:
                yield _build_overlap_obligation(table, index, make_and(conditions[index], earlier_match))


def _build_gap_obligation(table: Table, conditions: list[Expr]) -> ProofObligation:
    target = SearchTarget(table, make_not(make_or(*conditions)))
    description = f"some call matches no row of `{table.name}`"
    return ProofObligation("gap", target, table.span, table.name, description, "no_row")


def _build_dead_row_obligation(table: Table, index: int, is_selected: Expr, overlap_mask: int) -> ProofObligation:
    row, target = table.rows[index], SearchTarget(table, is_selected)
    name = f"{table.name}.{row.id}"
    description = f"the row `{name}` can be selected"
    return ProofObligation(
        "dead-row", target, row.span, name, description, row_index=index, overlapping_rows=overlap_mask
    )


def _build_overlap_obligation(table: Table, index: int, overlaps: Expr) -> ProofObligation:
    row, target = table.rows[index], SearchTarget(table, overlaps)
    name = f"{table.name}.{row.id}"
    description = f"the row `{name}` can overlap with an earlier row"
    return ProofObligation("overlap", target, row.span, name, description, "overlap", index)
