"""Build the `diff` report: the verdict, the edits, the effect of each edit, the workloads and the risks."""

from collections.abc import Iterator

from ..compare.declarations import collect_row_conditions
from ..compare.model import Comparison, EditKind, PackVerdict
from ..compare.sides import Side
from ..core.ir.steps import Table
from ..core.ir.traversal import collect_tables
from ..core.text import join_with_conjunction, truncate_text
from .changes import (
    VERDICT_STYLES,
    build_edits_table,
    build_effects_report,
    build_notes_report,
    build_omission_note,
    build_packs_table,
    build_risks_report,
    build_transitions_report,
    describe_workloads,
    format_headline,
    format_transition,
)
from .model import (
    CLAUSE_SEPARATOR,
    CollapsibleBlock,
    Heading,
    Heatmap,
    Paragraph,
    Report,
    SideBySide,
    TableBlock,
    format_count,
)

# A pull-request comment is limited to 65,536 characters.
_MAX_EDITS = 40
_MAX_EFFECTS = 8
_MAX_TABLES = 6
_MAX_HEADLINES = 3


def build_diff_report(result: Comparison, tables: Report, heatmaps: list[Heatmap]) -> Report:
    """Return the report of `result`, with the edited `tables` and the `heatmaps`."""
    edited_packs = [pack for pack in result.packs if pack.edits]
    report: Report = [
        Heading(f"{format_transition(result.old, result.new)}: {result.verdict}"),
        _build_summary(result),
        *_build_headlines(result),
        build_packs_table(result.packs),
    ]
    for pack in edited_packs:
        report += [Heading(f"Edits to {pack.pack}"), build_edits_table(pack.edits[:_MAX_EDITS])]
        report += build_omission_note(len(pack.edits) - _MAX_EDITS, "edit")
    report += tables
    searched_edits = [(pack, edit) for pack in edited_packs for edit in pack.edits if edit.calls_tried or edit.examples]
    # List the edits that have examples first.
    searched_edits.sort(key=lambda pair: not pair[1].examples)
    if searched_edits:
        report.append(Heading("Effect of each edit"))
        report += build_effects_report(searched_edits[:_MAX_EFFECTS])
        report += [*build_omission_note(len(searched_edits) - _MAX_EFFECTS, "edit"), *heatmaps]
    if result.workloads:
        report.append(Heading("Effect on workloads"))
        sentence = f"{join_with_conjunction(result.workloads, 'and')}: {describe_workloads(result)}"
        report += [
            Paragraph(sentence, "warning" if result.changed else "good"),
            *build_transitions_report(result, detailed_count=0),
        ]
    report += build_notes_report(result)
    if result.risks or result.verdict != "same":
        report += [Heading("Risks"), *(build_risks_report(result.risks) or [Paragraph("No risks found.", "good")])]
    return report


def _build_headlines(result: Comparison) -> Report:
    rows = [
        [pack.pack, format_headline(edit.examples[0])] for pack in result.packs for edit in pack.edits if edit.examples
    ]
    return [TableBlock([], rows[:_MAX_HEADLINES])] if rows else []


def _build_summary(result: Comparison) -> Paragraph:
    edits = [edit for pack in result.packs for edit in pack.edits]
    edit_count_text = format_count(len(edits), "edit")
    effective_count = sum(bool(edit.examples) for edit in edits)
    if result.verdict == "same":
        sentences = [f"{edit_count_text}; every call has the same result." if edits else "No rule was edited."]
    elif effective_count:
        sentences = [f"{effective_count:,} of {edit_count_text} changed results."]
    elif result.verdict == "changed":
        sentences = [f"{edit_count_text}; some results changed."]
    else:
        sentences = [f"{edit_count_text}; equivalence is not proved."]
    if result.workloads:
        sentences.append(f"Workloads: {describe_workloads(result)}")
    if result.risks:
        sentences.append(f"{format_count(len(result.risks), 'risk')}.")
    return Paragraph(" ".join(sentences), "bad" if result.risks else VERDICT_STYLES[result.verdict])


def build_edited_tables(result: Comparison, old: Side, new: Side, *, is_collapsible: bool) -> Report:
    """Return both versions of each table that has an edited row or changes an example's result, with param values."""
    sections: list[CollapsibleBlock] = []
    for pack in result.packs:
        if pack.edits and old.has_pack(pack.pack) and new.has_pack(pack.pack):
            configured_packs = [side.rules.get_configured_pack(pack.pack) for side in (old, new)]
            tables = [collect_tables(configured_pack.pack.steps) for configured_pack in configured_packs]
            for name in dict.fromkeys(_iter_table_names(pack)):
                if all(name in side_tables for side_tables in tables):
                    before, after = (
                        _build_decision_table(side_tables[name], configured_pack.params)
                        for side_tables, configured_pack in zip(tables, configured_packs, strict=True)
                    )
                    if before != after:
                        pair = SideBySide(before, after, (old.label, new.label))
                        sections.append(CollapsibleBlock(f"The table `{name}` of {pack.pack}", [pair]))
    report: Report = []
    for section in sections[:_MAX_TABLES]:
        report += [section] if is_collapsible else [Heading(section.summary), *section.blocks]
    return report


def _iter_table_names(pack: PackVerdict) -> Iterator[str]:
    for edit in pack.edits:
        if edit.kind == EditKind.ROW:
            yield edit.name.rpartition(".")[0]
        yield from (example.cause.name for example in edit.examples if example.cause and example.cause.kind == "table")


def _build_decision_table(table: Table, params: dict[str, int]) -> TableBlock:
    """Return `table` with all conditions of a row in one column, so that two versions fit side by side."""

    def annotate_params(text: str) -> str:
        return " ".join(f"{token} ({params[token]})" if token in params else token for token in text.split())

    rows = []
    for row in table.rows:
        when = [f"{name}: {annotate_params(part.text)}" for name, part in collect_row_conditions(row).items()]
        then = [f"{name}: {annotate_params(text)}" for name, text in row.output_texts]
        rows.append(
            [row.id, *(truncate_text(CLAUSE_SEPARATOR.join(cells), 400) for cells in (when or ["always"], then))]
        )
    return TableBlock(["row", "when", "then"], rows)
