"""The report of `check`, and its GitHub annotations."""

from collections.abc import Iterator

from ..analysis.lint.findings import CheckResult, Finding
from ..core.text import escape_control_characters
from .model import Heading, Paragraph, Report, Style, TableBlock, format_count


def build_check_report(result: CheckResult) -> Report:
    """Return the report of `result`. Findings follow the other sections, so that they stay visible in a terminal."""
    report: Report = []
    sections: list[tuple[str, str, list[Finding], Style]] = [
        ("Undecided: no proof and no counterexample", "undecided", result.undecided, "faint"),
        ("Accepted", "accepted", result.accepted, "faint"),
        ("Findings", "error", result.findings, "bad"),
    ]
    for title, severity, findings, style in sections:
        if findings:
            report.append(Heading(title))
        for finding in findings:
            text = f"{finding.get_span()}:{finding.column}: {severity}[{finding.code}]: {finding.message}"
            # A pack that did not load has no statistics, and its errors need no evidence.
            if finding.pack in result.packs:
                text += f" ({_describe_evidence(finding)})"
            report.append(Paragraph(text, style))
            if finding.reason or finding.command:
                report.append(Paragraph(f"  {finding.reason or finding.command}"))
    report.append(Heading("Summary"))
    rows = []
    for name, statistics in result.packs.items():
        counts = [sum(finding.pack == name for finding in findings) for _, _, findings, _ in reversed(sections)]
        rows.append(
            [
                name,
                *(f"{count:,}" for count in (*counts, statistics.proved, statistics.rows_won, statistics.calls_tried)),
            ]
        )
    if rows:
        report.append(
            TableBlock(
                ["pack", "findings", "accepted", "undecided", "proved safe", "rows selected", "calls tried"], rows
            )
        )
    return [*report, Paragraph(_format_totals(result), "bad" if result.findings else "good")]


def _describe_evidence(finding: Finding) -> str:
    if finding.calls_tried:
        return f"{format_count(finding.calls_tried, 'call')} tried"
    return "counterexample" if finding.evidence == "shown" else finding.evidence


def _format_totals(result: CheckResult) -> str:
    findings_text = format_count(len(result.findings), "finding") if result.findings else "no findings"
    return f"{findings_text}, {len(result.accepted):,} accepted, {len(result.undecided):,} undecided"


def iter_github_annotations(result: CheckResult) -> Iterator[str]:
    """Yield a workflow command per finding, then the totals. GitHub shows few, so undecided items are only counted."""
    for finding in result.findings:
        properties = {
            "file": finding.file,
            "line": finding.line,
            "col": finding.column,
            "title": f"tilerules: {finding.code}",
        }
        property_list = ",".join(f"{key}={_escape_annotation(str(value), '%:,')}" for key, value in properties.items())
        yield f"::error {property_list}::" + "%0A".join(
            _escape_annotation(line, "%") for line in (finding.message, finding.command) if line
        )
    yield _format_totals(result)


def _escape_annotation(text: str, special_characters: str) -> str:
    return "".join(
        f"%{ord(character):02X}" if character in f"{special_characters}\r\n" else escape_control_characters(character)
        for character in text
    )
