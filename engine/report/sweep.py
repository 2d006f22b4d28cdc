"""The report of a sweep."""

from collections.abc import Sequence

from ..core.ir.result import format_label_text
from ..core.ir.types import Value, format_value
from ..sweep.regions import Region
from ..sweep.sweeper import Sweep
from .model import Heading, Heatmap, Paragraph, Report, Style, TableBlock, format_count

_MAX_REGIONS = 40
_MAX_REGIONS_WITH_HEATMAP = 10


def build_sweep_report(sweep: Sweep, overrides: Sequence[str] = (), heatmap: Heatmap | None = None) -> Report:
    """Return the summary of `sweep`, with `overrides` in its heading, followed by `heatmap` if there is one."""
    kinds: list[tuple[str, dict[str, int], Style]] = [
        ("template", sweep.templates, "plain"),
        ("rejected", sweep.refusals, "warning"),
        ("vendor fault", sweep.faults, "warning"),
    ]
    counts = [
        ([kind, name, f"{count:,}", f"{count / sweep.cases:.1%}"], style)
        for kind, call_counts, style in kinds
        for name, count in call_counts.items()
    ]
    title = f"{format_count(sweep.cases, 'call')} of {sweep.pack} on {', '.join(sweep.platforms)}"
    report: Report = [
        Heading(f"{title} ({', '.join(overrides)})" if overrides else title),
        TableBlock([], [row for row, _ in counts], [style for _, style in counts]),
    ]
    if sweep.regions:
        listed_regions = sweep.regions[: _MAX_REGIONS_WITH_HEATMAP if heatmap else _MAX_REGIONS]
        report += [
            Heading("Regions with the same template"),
            _build_regions_table(listed_regions, len(sweep.platforms) > 1),
        ]
        if len(sweep.regions) > len(listed_regions):
            report.append(
                Paragraph(f"  {len(sweep.regions) - len(listed_regions):,} more; --format json lists all", "faint")
            )
    if sweep.measures:
        rows = [
            [name, str(summary.least), f"{summary.mean:.1f}", str(summary.greatest)]
            for name, summary in sweep.measures.items()
        ]
        report += [Heading("Measures"), TableBlock(["measure", "min", "mean", "max"], rows)]
    # The heatmap comes last, so that it stays visible in a terminal.
    return [*report, heatmap] if heatmap else report


def _build_regions_table(regions: list[Region], with_platform: bool) -> TableBlock:
    rows = [
        [
            *([region.platform] if with_platform else []),
            *map(format_value_range, region.knobs.values()),
            format_label_text(region.outcome),
            f"{region.cases:,}",
        ]
        for region in regions
    ]
    return TableBlock([*(["platform"] if with_platform else []), *regions[0].knobs, "template", "calls"], rows)


def format_value_range(values: list[Value]) -> str:
    """Return integer `values` as `first..last`, and other values as a comma-separated list."""
    return (".." if type(values[0]) is int else ", ").join(dict.fromkeys(map(format_value, values)))
