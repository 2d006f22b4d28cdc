"""The reports of `explain`, which show why a call got its result."""

from bisect import bisect_right
from collections.abc import Callable

from ..core.backends.python.rejections import describe_allowed_values
from ..core.backends.python.trace import TraceEvent
from ..core.ir.expressions import Const, Var
from ..core.ir.steps import Cell, CellComparison, Check, Group, Let, Origin, Search, Table
from ..core.ir.types import format_value
from ..core.runtime.explanation import Decision, Explanation, describe_cell
from ..core.text import truncate_text
from .model import Heading, Paragraph, Report, Style, TableBlock, format_count
from .results import build_fault_report, build_plan_summary
from .text import count_report_lines

_OUTCOME_STYLES: dict[str, Style] = {"won": "good", "lost": "plain", "hidden": "warning", "later": "faint"}
_OUTCOME_LABELS = frozendict(won="selected", lost="no match", hidden="shadowed", later="not reached")
_MAX_UNMATCHED_ROWS = 16
_MAX_OTHER_TABLES = 8
_MIN_OTHER_TABLES = 2
# A screen of 24 lines also holds the heading of the call, and the next prompt.
_SCREEN_LINES = 21
SCREEN_COLUMNS = 100
_UB_BYTES = Var("integer", "platform.ub_bytes")


def build_brief_report(explanation: Explanation, width: int = SCREEN_COLUMNS) -> Report:
    """Return a one-screen report: the tables that set the template, then the selected rows of other tables that fit."""
    decisions = explanation.decisions()
    template_decisions = [decision for decision in decisions if "template" in decision.outputs]
    if not template_decisions and explanation.result.status == "ok":
        template_decisions = [decision for decision in decisions if decision.winner][-1:]
    other_decisions = _sort_by_relevance(
        explanation,
        [
            decision
            for decision in decisions
            if decision.winner and not any(decision is template_decision for template_decision in template_decisions)
        ],
    )
    header = [
        build_plan_summary(explanation.result),
        *build_fault_report(explanation.configured_pack, explanation.result),
    ]
    header += _build_ub_lines(explanation)
    footer = Paragraph(
        f"{format_count(len(decisions), 'table')} ran. See one with --table NAME, or all steps with --all.", "faint"
    )

    def build_template_blocks(row_limit: int) -> Report:
        return [block for decision in template_decisions for block in _build_decision_blocks(decision, row_limit)]

    def build_other_blocks(count: int) -> Report:
        selected = sorted(other_decisions[:count], key=decisions.index)
        rows = [
            [
                f"{decision.table}.{decision.winner}",
                _summarize_outputs(decision),
                f"{_get_file_name(decision.file)}:{decision.line}",
            ]
            for decision in selected
        ]
        return [Heading("Other selected rows"), TableBlock([], rows)] if rows else []

    # Lines are allocated by priority: one unmatched row, the minimum of other tables, more rows, more tables.
    free_lines = _SCREEN_LINES - count_report_lines([*header, footer], width)
    minimum_blocks = [*build_template_blocks(1), *build_other_blocks(_MIN_OTHER_TABLES)]
    other_count = _MIN_OTHER_TABLES if count_report_lines(minimum_blocks, width) <= free_lines else 0
    reserved_lines = count_report_lines(build_other_blocks(other_count), width)
    row_limit = _find_largest_count(build_template_blocks, _MAX_UNMATCHED_ROWS, free_lines - reserved_lines, width)
    template_blocks = build_template_blocks(row_limit)
    if other_count and row_limit == _MAX_UNMATCHED_ROWS:
        free_lines -= count_report_lines(template_blocks, width)
        other_count = _find_largest_count(build_other_blocks, _MAX_OTHER_TABLES, free_lines, width)
    return [*header, *template_blocks, *build_other_blocks(other_count), footer]


def _find_largest_count(build_blocks: Callable[[int], Report], max_count: int, line_limit: int, width: int) -> int:
    """Return the largest count up to `max_count` whose blocks take at most `line_limit` lines, or 0 if none does."""
    return bisect_right(
        range(1, max_count + 1), line_limit, key=lambda count: count_report_lines(build_blocks(count), width)
    )


def _sort_by_relevance(explanation: Explanation, decisions: list[Decision]) -> list[Decision]:
    """Sort `decisions`: bugfixes and tables that determine `block_dim` first, flags last, else later tables first."""
    events = [event for event in explanation.trace if event.selected_row and event.selected_row.bugfix]
    priority_tables = {event.step.name for event in events if isinstance(event.step, Table)}
    priority_tables |= explanation.find_determining_tables("block_dim")

    def compute_relevance(decision: Decision) -> tuple[bool, bool]:
        is_flag = decision.outputs.get(decision.table) is True and len(decision.outputs) == 1
        return decision.table in priority_tables, bool(_summarize_outputs(decision)) and not is_flag

    return sorted(decisions, key=compute_relevance)[::-1]


def build_decision_report(explanation: Explanation, name: str) -> Report:
    """Return a report of every row of the table `name`."""
    report: Report = [build_plan_summary(explanation.result)]
    for decision in explanation.decisions():
        if decision.table == name:
            return report + _build_decision_blocks(decision)
    return [*report, Paragraph(f"The table {name} did not run for this call; --all shows what was skipped, and why.")]


def build_full_report(explanation: Explanation) -> Report:
    """Return a report of every step that ran, with its values."""
    report: Report = [
        build_plan_summary(explanation.result),
        *build_fault_report(explanation.configured_pack, explanation.result),
    ]
    pending_rows: list[list[str]] = []

    def flush_values() -> None:
        if pending_rows:
            report.extend([Heading("Values"), TableBlock([], pending_rows.copy())])
            pending_rows.clear()

    for event in explanation.trace:
        if isinstance(event.step, Table):
            flush_values()
            report += _build_decision_blocks(explanation.build_decision(event, event.step))
        else:
            pending_rows += _build_value_rows(event)
    flush_values()
    return report


def _build_value_rows(event: TraceEvent) -> list[list[str]]:
    match step := event.step:
        case Let() if not _is_synthetic_default(step):
            return [[name, format_value(value), step.formula.text] for name, value in event.outputs.items()]
        case Search():
            found_flag, *fields = step.results
            if not event.outputs[found_flag.name]:
                return [[step.name, "not found", ""]]
            values = ", ".join(f"{var.field} = {format_value(event.outputs[var.name])}" for var in fields)
            return [[step.name, "found", values]]
        case Group() if cell := event.find_first_failed_cell(step.cells):
            return [[step.name, "skipped", describe_cell(event, cell)]]
        case Check():
            if event.waived_by:
                reason = f"{_describe_matched_cells(event)}, because of the vendor fault {', '.join(event.waived_by)}"
                return [[f"ensure {step.name}", "waived", reason]]
            return [[f"ensure {step.name}", "holds", _describe_matched_cells(event)]]
    return []


def _is_synthetic_default(let: Let) -> bool:
    if let.origin is Origin.PIN:
        return isinstance(let.formula.expr, Const)
    return let.origin in (Origin.INITIALIZER, Origin.IMPLICIT)


def _describe_matched_cells(event: TraceEvent) -> str:
    inputs = event.inputs
    return ", ".join(
        f"`{cell.column.text}` is {format_value(inputs[cell.column.expr])} ({describe_allowed_values(cell, inputs)})"
        for cell in event.matched
    )


def _build_ub_lines(explanation: Explanation) -> Report:
    """Return a line for each invariant that uses `platform.ub_bytes` as an upper bound."""
    lines: Report = []
    for event in explanation.trace:
        for cell in event.matched if isinstance(event.step, Check) else ():
            used, limit = event.inputs.get(cell.column.expr), event.inputs.get(_UB_BYTES)
            if _is_ub_limit(cell) and isinstance(used, int) and isinstance(limit, int):
                percentage = f" ({used / limit:.0%})" if 0 <= used < 2**64 and limit else ""
                text = f"UB: {format_value(used)} of {limit} bytes{percentage}"
                lines.append(Paragraph(text, "bad" if used > limit else "plain"))
    return lines


def _is_ub_limit(cell: Cell) -> bool:
    match cell.options:
        case ((CellComparison("<=", operand),),):
            return operand.expr == _UB_BYTES and not cell.negated
    return False


def _build_decision_blocks(decision: Decision, max_unmatched_rows: int | None = None) -> Report:
    """Return the blocks for all rows, or only for the selected row and the last `max_unmatched_rows` before it."""
    match_count = sum(row.outcome == "hidden" for row in decision.rows)
    is_overlap = not decision.winner and match_count > 1
    if decision.winner:
        outcome = f"row {decision.winner} selected"
    else:
        outcome = f"{match_count} rows matched, but the table is unique" if is_overlap else "no row matched"
    report: Report = [Heading(f"Table {decision.table}: {outcome} ({decision.file}:{decision.line})")]
    rows = decision.rows
    if max_unmatched_rows is not None:
        unmatched_rows = [row for row in rows if row.outcome == "lost"]
        omitted_count = max(len(unmatched_rows) - max_unmatched_rows, 0)
        rows = unmatched_rows[omitted_count:] + [row for row in rows if row.outcome == "won"]
        if omitted_count:
            report.append(
                Paragraph(
                    f"  {format_count(omitted_count, 'earlier row')} did not match; see --table {decision.table}",
                    "faint",
                )
            )
    labels = _OUTCOME_LABELS | {"hidden": "matched"} if is_overlap else _OUTCOME_LABELS
    cells = [[labels[row.outcome], row.id, f"line {row.line}", row.reason or "it has no conditions"] for row in rows]
    report.append(TableBlock([], cells, [_OUTCOME_STYLES[row.outcome] for row in rows]))
    if max_unmatched_rows is None and decision.outputs:
        outputs = ", ".join(f"{name} = {format_value(value)}" for name, value in decision.outputs.items())
        report.append(Paragraph(f"  sets {outputs}", "faint"))
    return report


def _summarize_outputs(decision: Decision) -> str:
    assignments = [f"{name} = {format_value(value)}" for name, value in decision.outputs.items() if "." not in name]
    return truncate_text(", ".join(assignments), 44)


def _get_file_name(file: str) -> str:
    return file.rpartition("/")[2]
