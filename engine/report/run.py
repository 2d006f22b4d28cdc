"""The report of a whole workload."""

from collections.abc import Iterable, Iterator

from ..core.ir.result import Result, format_label_text
from ..sweep.workload_listing import FileListing
from ..workloads.calls import WorkloadEntry
from ..workloads.totals import Totals, classify_result
from ..workloads.workload import Workload
from .model import Block, Heading, Paragraph, Style, TableBlock, format_count
from .text import COLUMN_GAP, compute_column_widths

_MAX_RESERVED_NOTES_WIDTH = 32
_STATUSES = ("ok", "rejected", "invalid")
_FINDING_LABELS = {
    "fault": "with a vendor fault",
    "rejected": "rejected",
    "invalid": "malformed",
    "mismatch": "with a block dim that differs from the recorded one",
}


def build_run_report(
    workload: Workload, listings: Iterable[FileListing], totals: Totals, width: int | None = None
) -> Iterator[Block]:
    """Yield a table for each of `listings`, then `totals`, which is read only after the last listing.

    Columns that do not fit the `width` of a terminal go to another table.
    """
    for listing in listings:
        yield from _build_listing_blocks(workload, listing, width)
    yield Heading(format_count(totals.outcomes.total(), "call"))
    outcomes = sorted(totals.outcomes.items(), key=lambda item: (_STATUSES.index(item[0][0]), -item[1]))
    rows = [[status, name, f"{count:,}"] for (status, name), count in outcomes]
    yield TableBlock([], rows + [["vendor fault", name, f"{count:,}"] for name, count in totals.faults.most_common()])
    if notes := collect_run_notes(workload, totals):
        yield Heading("Notes")
        yield from (Paragraph(f"  {note}", "faint") for note in notes)


def collect_run_notes(workload: Workload, totals: Totals) -> list[str]:
    """Return the notes of `workload`, and a note on how many recorded block dims match the prediction."""
    notes = list(workload.notes)
    if totals.compared:
        mismatch_count = totals.findings["mismatch"]
        recorded_text = format_count(totals.compared, "recorded block dim")
        agreement = f"{totals.compared - mismatch_count:,} of {recorded_text} as predicted"
        cause = "; the installed operator may not be the revision that its pack models (see `tilerules show OP`)"
        notes.append(agreement + cause if mismatch_count else agreement)
    return notes


def iter_finding_lines(totals: Totals, findings: Iterable[str]) -> Iterator[str]:
    """Yield the call count and example ids for each of `findings` that occurs in `totals`."""
    for finding in findings:
        if count := totals.findings[finding]:
            example_ids = totals.examples[finding]
            ids = [*example_ids, "..."] if count > len(example_ids) else example_ids
            yield f"{format_count(count, 'call')} {_FINDING_LABELS[finding]}: {', '.join(ids)}"


def _build_listing_blocks(workload: Workload, listing: FileListing, width: int | None) -> Iterator[Block]:
    # A call may override the workload's platform.
    platforms = [call.case.get("platform") for call, result in listing.rows if result.status != "invalid"]
    has_one_platform = workload.platform and all(platform in (None, workload.platform) for platform in platforms)
    yield Heading(f"{listing.file} on {workload.platform}" if has_one_platform else listing.file)
    total_time_us = listing.time_us + workload.notes.other_time_us.get(listing.file, 0)
    rows = [_build_call_cells(call, result, total_time_us) for call, result in listing.rows]
    headers = [title for title in _collect_titles(rows) if any(row.get(title) for row in rows)]
    styles = [_choose_row_style(result) for _, result in listing.rows]
    for index, titles in enumerate(_split_columns(headers, rows, width)):
        if index:
            yield Paragraph("")
        yield TableBlock(titles, [[row.get(title, "") for title in titles] for row in rows], styles)
    if omitted_count := listing.call_count - len(rows):
        yield Paragraph(f"  and {omitted_count:,} more; increase --limit, or use --format csv", "faint")


def _collect_titles(rows: list[dict[str, str]]) -> list[str]:
    """Return the column titles of `rows`, with `notes` last. Rows differ, because packs have different measures."""
    return sorted(dict.fromkeys(title for row in rows for title in row), key="notes".__eq__)


def _split_columns(titles: list[str], rows: list[dict[str, str]], width: int | None) -> list[list[str]]:
    """Split `titles` into groups that each fit `width` and start with the id."""
    widths = compute_column_widths([titles, *([row.get(title, "") for title in titles] for row in rows)])
    sizes = {title: len(COLUMN_GAP) + column_width for title, column_width in zip(titles, widths, strict=True)}
    sizes["notes"] = min(sizes.get("notes", 0), _MAX_RESERVED_NOTES_WIDTH)
    groups = [titles[:2]]
    for title in titles[2:]:
        if width and sum(sizes[group_title] for group_title in (*groups[-1], title)) > width:
            groups.append(titles[:1])
        groups[-1].append(title)
    return groups


def _build_call_cells(call: WorkloadEntry, result: Result, total_time_us: float) -> dict[str, str]:
    def format_integer(value: int | None) -> str:
        return "" if value is None else str(value)

    notes = [*(f"vendor fault {fault}" for fault in result.faults), *filter(None, [result.message])]
    mismatch_suffix = " (differs)" if "mismatch" in classify_result(result) else ""
    op, arguments = call.describe_call() if result.status != "invalid" else ("", "")
    return {
        "id": str(call.id).removeprefix(f"{call.file}:").removeprefix(f"{call.file}/"),
        "name": call.name,
        "call": f"{op} {arguments}".strip(),
        "count": "" if call.assumed is None else f"{call.count:,}",
        "time us": "" if call.time_us is None else f"{call.time_us:,.1f}",
        "share": f"{call.time_us / total_time_us:.1%}" if call.time_us and total_time_us else "",
        "plan": format_label_text(result.get_outcome().format_label("invalid")),
        "key": format_integer(result.tiling_key),
        "block dim": format_integer(result.block_dim),
        "recorded": format_integer(call.block_dim) + mismatch_suffix,
        **{
            name.replace("_percent", " %").replace("_", " "): str(value)
            for name, value in (result.measures or {}).items()
        },
        "notes": "; ".join(notes),
    }


def _choose_row_style(result: Result) -> Style:
    if result.status == "invalid":
        return "bad"
    return "warning" if classify_result(result) else "plain"
