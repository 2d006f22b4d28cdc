"""Build the `whatif` report."""

from collections.abc import Sequence

from ..compare.model import Comparison
from ..core.text import join_with_conjunction
from .changes import (
    VERDICT_STYLES,
    build_effects_report,
    build_notes_report,
    build_packs_table,
    build_risks_report,
    build_transitions_report,
    describe_workloads,
    format_outcome_change,
)
from .model import Heading, Heatmap, Paragraph, Report, Style, TableBlock

_MAX_EDITS = 10


def build_whatif_report(result: Comparison, heatmaps: list[Heatmap], series_labels: Sequence[str] = ()) -> Report:
    """Return the report of `result`. `series_labels` has the setting of each comparison in `result.series`."""
    report: Report = [Heading(f"What if {result.new}: {result.verdict}")]
    report += _build_series_report(result, series_labels) if result.series else _build_single_report(result)
    report += [*heatmaps, *build_notes_report(result)]
    if result.verdict == "changed":
        report.append(Paragraph("This report compares plans, not run times. Measure performance on a device.", "faint"))
    return report


def _build_single_report(result: Comparison) -> Report:
    report: Report = []
    packs = [pack for pack in result.packs if pack.versions or pack.edits]
    if result.workloads:
        report.append(
            Paragraph(
                f"{join_with_conjunction(result.workloads, 'and')}: {describe_workloads(result)}",
                VERDICT_STYLES["changed" if result.changed else "same"],
            )
        )
    if not packs:
        report.append(Paragraph("Nothing differs between the two sides.", "good"))
    elif not result.examples or any(pack.verdict != "changed" for pack in packs):
        report.append(build_packs_table(packs))
    report += build_transitions_report(result)
    searched = [
        (pack, edit)
        for pack in packs
        for edit in pack.edits
        if (edit.calls_tried or (edit.examples and not result.moves)) and pack.verdict == "changed"
    ]
    if searched:
        if result.workloads:
            report.append(Heading("Other changed calls"))
        report += build_effects_report(searched[:_MAX_EDITS])
    return report + ([Heading("Newly rejected calls"), *build_risks_report(result.risks)] if result.risks else [])


def _build_series_report(result: Comparison, labels: Sequence[str]) -> Report:
    has_times = any(comparison.time_share is not None for comparison in result.series)
    rows = []
    for label, comparison in zip(labels, result.series, strict=True):
        row = [label, comparison.verdict]
        if result.workloads:
            row += [f"{count:,}" for count in (comparison.changed, comparison.newly_refused, comparison.newly_accepted)]
            if has_times:
                row.append(f"{comparison.time_share or 0:.1%}")
            largest = max(comparison.moves, key=lambda transition: transition.calls, default=None)
            row.append(format_outcome_change(largest) if largest else "")
        else:
            row.append(comparison.examples[0].call if comparison.examples else "")
        rows.append(row)
    styles: list[Style] = ["bad" if comparison.risks else "plain" for comparison in result.series]
    if not result.workloads:
        return [TableBlock(["setting", "verdict", "minimal example"], rows, styles)]
    time_headers = ["time share"] if has_times else []
    headers = ["setting", "verdict", "changed", "newly rejected", "newly accepted", *time_headers, "largest transition"]
    summary = Paragraph(f"{join_with_conjunction(result.workloads, 'and')}: {result.cases:,} calls")
    return [summary, TableBlock(headers, rows, styles)]
