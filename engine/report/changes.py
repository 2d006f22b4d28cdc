"""Build the parts that the `whatif` and `diff` reports share: examples, edits, transitions and risks."""

from collections.abc import Iterable
from itertools import groupby

from ..compare.model import (
    Cause,
    Comparison,
    Edit,
    EditAction,
    EditKind,
    Example,
    FieldShift,
    PackVerdict,
    Risk,
    Transition,
    Verdict,
)
from ..compare.statistics import is_newly_rejected
from ..core.ir.plan import PLAN_INTEGER_CTYPES
from ..core.ir.result import Outcome, Result, format_label_text
from ..core.ir.types import format_value
from ..core.text import join_with_conjunction, truncate_text
from .model import CodeBlock, CollapsibleBlock, Heading, Paragraph, Report, Style, TableBlock, format_count

VERDICT_STYLES: dict[Verdict, Style] = {"same": "good", "changed": "warning", "unknown": "bad"}

_MAX_FIELDS = 8
_MAX_PARTS = 10
_MAX_TRANSITIONS = 12
_MAX_DETAILED_TRANSITIONS = 4
_MAX_RISKS = 12
_MAX_FAILING_EXAMPLES = 4
_MAX_TEXT_LENGTH = 160


def format_transition(before: object, after: object) -> str:
    """Return `before` and `after`, joined by an arrow."""
    return f"{before} → {after}"


def format_outcome_change(transition: Transition) -> str:
    """Return the old and the new outcome of `transition`, joined by an arrow."""
    return format_transition(*map(_format_outcome, transition.get_outcomes()))


def _format_outcome(outcome: Outcome) -> str:
    return format_label_text(outcome.format_label())


def build_omission_note(count: int, noun: str) -> Report:
    """Return a note that `count` items named `noun` are omitted, or nothing if `count` is not positive."""
    if count <= 0:
        return []
    return [Paragraph(f"  and {format_count(count, f'more {noun}')}; `--format json` lists all", "faint")]


def describe_workloads(result: Comparison) -> str:
    """Return a sentence with the counts of changed, newly rejected and newly accepted calls in `result`."""
    total = format_count(result.cases, "call")
    if not result.changed:
        return f"0 of {total} changed."
    sentence = f"{result.changed:,} of {total} changed ({_format_percentage(result.changed / result.cases)})"
    if result.time_share is not None:
        sentence += f", with {_format_percentage(result.time_share)} of the recorded time"
    status_counts = {"rejected": result.newly_refused, "accepted": result.newly_accepted}
    if status_changes := [f"{count:,} newly {status}" for status, count in status_counts.items() if count]:
        sentence += f"; {join_with_conjunction(status_changes, 'and')}"
    return f"{sentence}."


def _format_percentage(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def build_packs_table(packs: list[PackVerdict]) -> TableBlock:
    """Return a table with the verdict, version and reason of each of `packs`."""

    def format_version(pack: PackVerdict) -> str:
        old_version, new_version = pack.versions or ("", "")
        return (
            str(new_version)
            if old_version == new_version
            else format_transition(old_version or "none", new_version or "none")
        )

    rows = [[pack.pack, pack.verdict, format_version(pack), pack.basis] for pack in packs]
    styles = [VERDICT_STYLES[pack.verdict] if pack.versions else "faint" for pack in packs]
    return TableBlock(["pack", "verdict", "version", "reason"], rows, styles)


def format_edit_title(pack: str, edit: Edit) -> str:
    """Return a one-line title for `edit` of `pack`."""
    if edit.kind == EditKind.STEPS:
        return f"{pack}: all edits combined"
    if edit.kind == EditKind.TARGET:
        return f"{pack}: on `{edit.name}`"
    values = [part for part in edit.parts if not part.name and part.before and part.after]
    summary = (
        truncate_text(format_transition(values[0].before, values[0].after), 60)
        if values and edit.action == EditAction.CHANGED
        else edit.action
    )
    return f"{pack}: {edit.kind} `{edit.name}` {summary}"


def build_edits_table(edits: Iterable[Edit]) -> TableBlock:
    """Return a table with one row for each changed part of `edits`. Empty columns are omitted."""
    rows: list[list[str]] = []
    for edit in edits:
        lines = [
            [part.name, *(truncate_text(text or "-", _MAX_TEXT_LENGTH) for text in (part.before, part.after))]
            for part in edit.parts
        ]
        if len(lines) > _MAX_PARTS:
            lines[_MAX_PARTS - 1 :] = [[f"{len(lines) - _MAX_PARTS + 1:,} more", "", ""]]
        for index, line in enumerate(lines or [["", "", ""]]):
            rows.append([*(["", ""] if index else [edit.action, f"{edit.kind} {edit.name}"]), *line])
    headers = ["edit", "declaration", "part", "before", "after"]
    used_columns = [index for index in range(len(headers)) if any(row[index] for row in rows)]
    return TableBlock(
        [headers[index] for index in used_columns], [[row[index] for index in used_columns] for row in rows]
    )


def build_effects_report(effects: Iterable[tuple[PackVerdict, Edit]]) -> Report:
    """Return the examples of each edit in `effects`, or a note that none was found."""
    report: Report = []
    for pack, edit in effects:
        if report:
            report.append(Paragraph(""))
        report.append(Paragraph(format_edit_title(pack.pack, edit), "warning" if edit.examples else "plain"))
        if edit.examples:
            report += build_example_report(*edit.examples, location=edit.place)
        else:
            report.append(Paragraph(f"  No effect was found in {format_count(edit.calls_tried, 'call')}.", "faint"))
    return report


def build_example_report(example: Example, *other_examples: Example, location: str = "") -> Report:
    """Return the details of `example`, and one line for each of `other_examples`. `location` is that of the edit."""
    cause, before, after = example.cause, example.before, example.after
    rows = [["Affected inputs:", f"`{example.region}`" if example.region else ""]]
    rows.append(["Change:", _describe_change(example)])
    rows += [["Other change:", f"{_describe_result_change(other)}, for {other.call}"] for other in other_examples]
    if cause and cause.kind == "table":
        rows.append(["Cause:", f"table `{cause.name}`, {_format_selected_rows(cause)}"])
    elif cause and cause.kind == "check":
        states = ("fails" if result.check == cause.name else "passes" for result in (before, after))
        rows.append(["Cause:", f"check `{cause.name}`, {format_transition(*states)}"])
    elif cause:
        rows.append(["Cause:", f"value `{cause.name}`, {format_transition(cause.before, cause.after)}"])
    rows += [["Location:", location], ["Minimal example:", example.call]]
    for label, result in (("Old rejection:", before), ("New rejection:", after)):
        rows.append([label, truncate_text(result.message or "", 300)])
    fields = _list_changed_fields(before, after)
    if len(fields) > _MAX_FIELDS:
        fields[_MAX_FIELDS - 1 :] = [[f"{len(fields) - _MAX_FIELDS + 1} more fields", "", ""]]
    return [
        TableBlock([], [row for row in rows if row[1]]),
        TableBlock(["plan field", "before", "after"], fields),
        CodeBlock("\n".join(example.commands)),
    ]


def format_headline(example: Example) -> str:
    """Return one line with the affected inputs and the change of `example`."""
    change = f"Change: {_describe_change(example)}"
    return f"Affected inputs: `{example.region}`. {change}" if example.region else change


def _describe_change(example: Example) -> str:
    cause, change = example.cause, _describe_result_change(example)
    # The region describes two rows. The example's change applies to all of it only if those rows set the template.
    if example.region and cause and cause.outputs.get("template") != (example.before.template, example.after.template):
        names = list(dict.fromkeys(f"`{name.partition('.')[0]}`" for name in cause.outputs))
        change = (
            f"{join_with_conjunction(names[:3], 'and')} set by {_format_selected_rows(cause)}; in the example, {change}"
        )
    return f"with `--vendor`, {change}" if example.vendor else change


def _format_selected_rows(cause: Cause) -> str:
    return (
        f"row {cause.after}" if cause.before == cause.after else f"rows {format_transition(cause.before, cause.after)}"
    )


def _describe_result_change(example: Example) -> str:
    before, after = (
        f"rejected by `{result.check}`" if result.check else result.get_outcome().format_label()
        for result in (example.before, example.after)
    )
    if before != after:
        return format_transition(before, after)
    names = [f"`{row[0]}`" for row in _list_changed_fields(example.before, example.after)[:3]]
    return f"still {before}, with different {join_with_conjunction(names, 'and')}"


def _list_changed_fields(before: Result, after: Result) -> list[list[str]]:
    def format_fields(result: Result) -> dict[str, str]:
        plan = {name: getattr(result, name) for name in PLAN_INTEGER_CTYPES}
        values = plan | (result.tiling_data or {}) if before.status == after.status else plan
        return {"template": _format_outcome(result.get_outcome())} | {
            name: format_value(value) for name, value in values.items() if value is not None
        }

    old_fields, new_fields = format_fields(before), format_fields(after)
    return [
        [name, old_fields.get(name, "-"), new_fields.get(name, "-")]
        for name in old_fields | new_fields
        if old_fields.get(name) != new_fields.get(name)
    ]


def build_transitions_report(result: Comparison, *, detailed_count: int = _MAX_DETAILED_TRANSITIONS) -> Report:
    """Return the transitions and statistics of `result`, with full examples for the first `detailed_count`."""
    if not result.moves:
        return []
    transitions = result.moves[:_MAX_TRANSITIONS]
    has_times = any(transition.time_us is not None for transition in result.moves)
    report: Report = [_build_transitions_table(transitions, has_times=has_times)]
    report += build_omission_note(len(result.moves) - _MAX_TRANSITIONS, "transition")
    if result.shifts:
        headers = ["pack", "field", "mean before", "mean after", "increased", "decreased"]
        report.append(Paragraph("Statistics of the changed calls that have a plan on both sides:"))
        report.append(TableBlock(headers, list(map(_format_statistics_row, result.shifts))))
    for transition in transitions[:detailed_count]:
        is_same_outcome = transition.before == transition.after
        change = (
            f"still {format_label_text(transition.after)}" if is_same_outcome else format_outcome_change(transition)
        )
        report.append(Heading(f"{transition.pack}: {format_count(transition.calls, 'call')}, {change}"))
        report += build_example_report(transition.example)
    if remaining := transitions[detailed_count:]:
        rows = [
            [format_outcome_change(transition), transition.example.call, _format_cause_name(transition.example)]
            for transition in remaining
        ]
        summary = "Minimal examples of the other transitions:" if detailed_count else "Minimal examples:"
        report.append(CollapsibleBlock(summary, [TableBlock(["transition", "call", "cause"], rows)]))
    return report


def _build_transitions_table(transitions: list[Transition], *, has_times: bool) -> TableBlock:
    rows: list[list[str]] = []
    styles: list[Style] = []
    for transition in transitions:
        outcomes = transition.get_outcomes()
        row = [transition.pack, *map(_format_outcome, outcomes), f"{transition.calls:,}"]
        if has_times:
            row.append(f"{transition.time_us or 0:,.0f}")
        rows.append([*row, _format_field_counts(transition)])
        styles.append("bad" if is_newly_rejected(*outcomes) else "plain")
    time_headers = ["time (µs)"] if has_times else []
    return TableBlock(["pack", "from", "to", "calls", *time_headers, "changed fields"], rows, styles)


def _format_field_counts(transition: Transition) -> str:
    """List the changed fields of `transition`, with a count for each field that changes in only some calls."""
    return ", ".join(
        f"{name} ({count:,})" if count < transition.calls else name
        for name, count in transition.fields.items()
        if name != "template"
    )


def _format_statistics_row(shift: FieldShift) -> list[str]:
    means = (f"{mean:,.0f}" if abs(mean) >= 1000 else f"{mean:.1f}" for mean in (shift.mean_before, shift.mean_after))
    return [shift.pack, shift.name, *means, f"{shift.rises:,}", f"{shift.falls:,}"]


def _format_cause_name(example: Example) -> str:
    cause = example.cause
    if not cause:
        return ""
    return f"{cause.name}.{cause.after}" if cause.kind == "table" else cause.name


def build_risks_report(risks: list[Risk]) -> Report:
    """Return the tables of `risks`. One edit can fail many examples, so those come last and have a lower limit."""
    failing = [risk for risk in risks if risk.code == "example"]
    other_risks = [risk for risk in risks if risk.code != "example"]
    listed_risks = other_risks[:_MAX_RISKS] + failing[:_MAX_FAILING_EXAMPLES]
    report: Report = []
    for has_command, group in groupby(listed_risks, lambda risk: bool(risk.command)):
        for table_risks in [[risk] for risk in group] if has_command else [list(group)]:
            rows = [[f"{risk.pack}: {risk.code}", truncate_text(risk.message, 400)] for risk in table_risks]
            report += [
                TableBlock([], rows, ["bad"] * len(rows)),
                *(CodeBlock(risk.command) for risk in table_risks if risk.command),
            ]
    return (
        report
        + build_omission_note(len(other_risks) - _MAX_RISKS, "risk")
        + build_omission_note(len(failing) - _MAX_FAILING_EXAMPLES, "failing example")
    )


def build_notes_report(result: Comparison) -> Report:
    """Return one paragraph for each note of `result`."""
    return [Paragraph(f"note: {note}", "faint") for note in result.notes]
