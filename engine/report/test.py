"""The report of `test`."""

from ..authoring.test_results import Suite, TestReport
from .model import Heading, Paragraph, Report, TableBlock, format_count

_MAX_LINES_PER_SECTION = 50


def build_test_report(test_report: TestReport) -> Report:
    """Return the report of `test_report`. Failures follow the other sections, so they stay visible in a terminal."""
    edits = [Paragraph(f"{edit.file}:{edit.line}: {edit.id}: {edit.message}") for edit in test_report.edits]
    uncovered = [
        Paragraph(f"{row.file}:{row.line}: {row.row}", "warning")
        for suite in test_report.suites
        for row in suite.uncovered or ()
    ]
    failures = [
        Paragraph(f"{failure.file}:{failure.line}: {failure.id}: {message}", "bad")
        for suite in test_report.suites
        for failure in suite.failures
        for message in failure.messages
    ]
    report: Report = [Heading("Edits"), *edits] if edits else []
    for title, lines in (("Rows that no example selects", uncovered), ("Failures", failures)):
        report += [Heading(title), *lines[:_MAX_LINES_PER_SECTION]] if lines else []
        if len(lines) > _MAX_LINES_PER_SECTION:
            report.append(
                Paragraph(f"and {len(lines) - _MAX_LINES_PER_SECTION:,} more; --format json lists all", "faint")
            )
    headers = ["tested", "passed", "failed", "rows covered", "engines"]
    report += [Heading("Summary"), TableBlock(headers, list(map(_build_summary_row, test_report.suites)))]
    notes = [
        f"{suite.name}: {format_count(suite.without_expect, 'case')} without `expect` did not run"
        for suite in test_report.suites
        if suite.without_expect
    ]
    report += [Paragraph(f"note: {note}", "warning") for note in notes + test_report.notes]
    passed_count = sum(suite.passed for suite in test_report.suites)
    failed_count = sum(len(suite.failures) for suite in test_report.suites)
    coverage_suffix = f"; too few rows are covered in {', '.join(test_report.below)}" if test_report.below else ""
    return [
        *report,
        Paragraph(
            f"{passed_count:,} passed, {failed_count:,} failed{coverage_suffix}",
            "good" if test_report.passed else "bad",
        ),
    ]


def _build_summary_row(suite: Suite) -> list[str]:
    rows = "" if suite.rows is None else f"{suite.rows - len(suite.uncovered or ()):,} of {suite.rows:,}"
    dead_suffix = f" (and {len(suite.accepted):,} dead)" if suite.accepted else ""
    return [suite.name, f"{suite.passed:,}", f"{len(suite.failures):,}", rows + dead_suffix, ", ".join(suite.engines)]
