"""The report of `tune`."""

from collections.abc import Callable

from ..core.text import join_with_conjunction
from ..tune.model import CallChange, FileComparison, Fit, FittedTable, Gain, TuneResult, WriteResult
from .model import CodeBlock, Heading, Paragraph, Report, TableBlock, format_count
lazy from .tune_charts import build_duration_chart

_LISTED_ENTRY_COUNT = 10
_WEIGHTINGS = frozendict(equal="each call counts once", count="weighted by count", time="weighted by time")


def build_tune_report(result: TuneResult) -> Report:
    """Return the report of `result`, with a chart for each plot of its fit."""
    report = _build_summary(result)
    if result.fit:
        report += _build_fit_report(result.fit)
    if result.write:
        report += _build_write_report(result, result.write)
    if result.comparison and not result.fit:
        report += _build_comparison_report(result.comparison)
    if result.largest_losses and not result.fit:
        report += _build_losses_report(result)
    if timings := result.unmatched_timings:
        rows = [[f"{t.file}:{t.line}", t.call, t.reason] for t in timings[:_LISTED_ENTRY_COUNT]]
        report.append(Heading(f"{format_count(len(timings), 'timing')} that the rules cannot produce, not used"))
        report += [TableBlock(["timing", "call", "reason"], rows), *_build_omission_note(len(timings))]
    return report + [Paragraph(f"note: {note}", "faint") for note in result.notes]


def _build_summary(result: TuneResult) -> Report:
    noise = "unknown, since no plan ran twice" if result.noise is None else f"{result.noise:.1%} between repeats"
    rows = [
        ["calls", f"{result.call_count:,}, of which {result.compared_call_count:,} have several measured plans"],
        ["measured plans", f"{result.measurement_count:,}"],
        ["noise", noise],
    ]
    if result.failed_run_count:
        rows.append(["failed runs", f"{result.failed_run_count:,}"])
    if result.regret is not None:
        rows.append(
            ["regret", f"{result.regret:.2%} over the fastest measured plans ({_WEIGHTINGS[result.weighting]})"]
        )
    report: Report = [Heading(f"Timings of {result.pack} {result.version}"), TableBlock([], rows)]
    if result.unmeasured_call_count:
        calls = format_count(result.unmeasured_call_count, "call")
        text = f"The current plan of {calls} has no timing: the regret uses the slowest plan, and no gain is credited."
        report.append(Paragraph(text, "warning"))
    return report


def _build_losses_report(result: TuneResult) -> Report:
    headers = ["call", "count", "current plan", "us", "best measured plan", "us", "lost us"]
    rows = [
        [
            loss.call,
            f"{loss.count:,}",
            loss.current_plan,
            _format_duration(loss.current_us),
            loss.best_plan,
            _format_duration(loss.best_us),
            _format_duration(loss.lost_us),
        ]
        for loss in result.largest_losses
    ]
    return [Heading("Calls that lose the most time"), TableBlock(headers, rows)]


def _build_comparison_report(comparison: FileComparison) -> Report:
    gain, totals = comparison.gain, (comparison.before_total_us, comparison.after_total_us)
    facts = [
        ["calls", f"{comparison.call_count:,} in both files, {comparison.unpaired_call_count:,} in only one"],
        ["total time", " -> ".join(f"{_format_duration(total)} us" for total in totals)],
        *([label, format_figure(gain)] for label, format_figure in _TIMING_FIGURES.items()),
    ]
    rows = [
        [c.call, f"{c.count:,}", _format_duration(c.before_us), _format_duration(c.after_us), _format_change(c)]
        for c in comparison.largest_changes
    ]
    report: Report = [Heading(f"Before and after: {comparison.before_file} -> {comparison.after_file}")]
    report.append(TableBlock([], facts))
    if rows:
        report += [Heading("Largest changes"), TableBlock(["call", "count", "before us", "after us", "change"], rows)]
    return report


def _build_fit_report(fit: Fit) -> Report:
    if fit.table:
        report = _build_table_report(fit.table)
    else:
        rows = [
            [
                param.name,
                str(param.old_value),
                "unchanged" if param.new_value == param.old_value else str(param.new_value),
                "{}..{}".format(*param.optimal_interval),
            ]
            for param in fit.params
        ]
        report = [Heading("Fitted params"), TableBlock(["param", "current", "fitted", "no worse in"], rows)]
    gains = fit.cross_validated, fit.in_sample
    rows = [[label, *map(format_figure, gains)] for label, format_figure in (_TIMING_FIGURES | _PLAN_FIGURES).items()]
    rows.append(["regret", "", f"{fit.regret:.2%}"])
    report += [
        Heading("Gain"),
        TableBlock(["", f"cross-validated ({format_count(fit.fold_count, 'fold')})", "in-sample"], rows),
    ]
    if worst := fit.cross_validated.worst_regression:
        durations = f"{_format_duration(worst.before_us)} -> {_format_duration(worst.after_us)} us"
        report.append(Paragraph(f"Worst cross-validated regression: {worst.call}, {durations}.", "faint"))
    if fit.cross_validated.is_significant:
        report.append(Paragraph("The gain exceeds the noise.", "good"))
    else:
        report.append(Paragraph("The gain is within the noise.", "warning"))
    return report + [build_duration_chart(plot) for plot in fit.plots]


def _build_table_report(table: FittedTable) -> Report:
    report: Report = [Heading(f"Fitted table `{table.name}`"), CodeBlock(table.yaml)]
    if table.kept_rows:
        report.append(Paragraph(f"Rows that are kept, and come first: {', '.join(table.kept_rows)}.", "faint"))
    if table.removed_rows:
        report.append(Paragraph(f"Rows that are replaced: {', '.join(table.removed_rows)}.", "faint"))
    return report


def _build_write_report(result: TuneResult, write: WriteResult) -> Report:
    if write.status == "within_noise":
        return [Heading("Nothing was written"), Paragraph("The cross-validated gain is within the noise.", "bad")]
    if write.status == "new_findings":
        summary = f"`check` has {format_count(len(write.new_findings), 'new finding')} on the fitted rules:"
        return [Heading("Nothing was written"), Paragraph(summary, "bad"), *_build_list(write.new_findings)]
    report: Report = [
        Heading(f"Wrote {join_with_conjunction(write.files, 'and')}"),
        Paragraph(f"Increase the `version` of {result.pack} above {result.version}, and review with `tilerules diff`."),
    ]
    if write.failing_examples:
        summary = f"Examples that now fail (`tilerules test {result.pack} --update` rewrites expected values):"
        report += [Paragraph(summary, "warning"), *_build_list(write.failing_examples)]
    return report


def _build_list(entries: list[str]) -> Report:
    return [TableBlock([], [[entry] for entry in entries[:_LISTED_ENTRY_COUNT]]), *_build_omission_note(len(entries))]


def _build_omission_note(entry_count: int) -> Report:
    omitted_count = entry_count - _LISTED_ENTRY_COUNT
    return [Paragraph(f"  and {omitted_count:,} more; JSON lists all", "faint")] if omitted_count > 0 else []


def _format_duration(duration_us: float) -> str:
    return f"{duration_us:,.2f}" if duration_us < 100 else f"{duration_us:,.0f}"


def _format_change(change: CallChange | None) -> str:
    return f"{change.after_us / change.before_us - 1:+.1%}" if change else "none"


_TIMING_FIGURES: frozendict[str, Callable[[Gain], str]] = frozendict(
    {
        "speed-up": lambda gain: f"{gain.speedup:.3f}x",
        "95% confidence interval": lambda gain: "{:.3f}x to {:.3f}x".format(*gain.confidence_interval),
        "worst regression": lambda gain: _format_change(gain.worst_regression),
        "calls over 5% slower": lambda gain: f"{gain.slower_call_count:,}",
    }
)
_PLAN_FIGURES: frozendict[str, Callable[[Gain], str]] = frozendict(
    {
        "changed calls": lambda gain: f"{gain.changed_call_count:,}",
        "changed, no measurement": lambda gain: f"{gain.unmeasured_call_count:,}",
    }
)
