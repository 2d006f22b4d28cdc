"""The report model: a list of blocks of plain text, which each output format renders and escapes."""

from itertools import groupby, zip_longest
from typing import Any, Literal
lazy from difflib import SequenceMatcher

from msgspec import Struct

from ..maps.model import Heatmap as Heatmap

Style = Literal["plain", "good", "bad", "warning", "faint"]


class Heading(Struct):
    """The title of a section."""

    text: str


class Paragraph(Struct):
    """A paragraph of text in one style."""

    text: str
    style: Style = "plain"


class TableBlock(Struct):
    """A table, or a list of labelled values if `headers` is empty. `styles` is empty or has one entry per row."""

    headers: list[str]
    rows: list[list[str]]
    styles: list[Style] = []


CLAUSE_SEPARATOR = "; "
# The clauses of a cell, each with whether it changed.
MarkedCell = list[tuple[str, bool]]
# None if the row is absent from this side.
MarkedRow = list[MarkedCell] | None


class SideBySide(Struct):
    """Two versions of a table with headers. Columns are matched by header, and rows by their first cell."""

    before: TableBlock
    after: TableBlock
    titles: tuple[str, str] = ("before", "after")

    def merge_headers(self) -> list[str]:
        """Return the headers of `after`, followed by those that only `before` has."""
        return [header for header, _ in self._merge_columns()]

    def get_legend(self) -> str:
        """Return the legend of the `-` and `+` signs."""
        return f"- {self.titles[0]}, + {self.titles[1]}"

    def pair_rows(self) -> list[tuple[MarkedRow, MarkedRow]]:
        """Return (before, after) pairs of rows. A reordered row appears as a removal and an addition."""
        old, new = self._align_rows(self.before), self._align_rows(self.after)
        matcher = SequenceMatcher(None, [row[0] for row in old], [row[0] for row in new])
        pairs: list[tuple[MarkedRow, MarkedRow]] = []
        for kind, old_start, old_stop, new_start, new_stop in matcher.get_opcodes():
            old_rows, new_rows = old[old_start:old_stop], new[new_start:new_stop]
            if kind == "equal":
                pairs += [
                    (_mark_changes(old_row, new_row), _mark_changes(new_row, old_row))
                    for old_row, new_row in zip(old_rows, new_rows, strict=True)
                ]
            else:
                pairs += [(_mark_changes(row, []), None) for row in old_rows] + [
                    (None, _mark_changes(row, [])) for row in new_rows
                ]
        return pairs

    def build_unified_rows(self) -> list[tuple[str, list[MarkedCell]]]:
        """Return (sign, cells) rows as in a unified diff. Unchanged rows far from a change collapse into a count."""
        pairs = self.pair_rows()
        context_indices = {
            index + offset for index, (old, new) in enumerate(pairs) if old != new for offset in (-2, -1, 0, 1, 2)
        }
        rows = []
        for is_context, group in groupby(enumerate(pairs), lambda pair: pair[0] in context_indices):
            group_pairs = [pair for _, pair in group]
            if not is_context and len(group_pairs) > 3:
                cells = [
                    f"({format_count(len(group_pairs), 'row')} unchanged)",
                    *[""] * (len(self._merge_columns()) - 1),
                ]
                rows.append((" ", _mark_changes(cells, cells)))
                continue
            for old, new in group_pairs:
                rows += [(sign, row) for sign, row in ([(" ", old)] if old == new else [("-", old), ("+", new)]) if row]
        return rows

    def _merge_columns(self) -> list[tuple[str, int]]:
        return list(dict.fromkeys([*_index_headers(self.after.headers), *_index_headers(self.before.headers)]))

    def _align_rows(self, table: TableBlock) -> list[list[str]]:
        table_columns, columns = _index_headers(table.headers), self._merge_columns()
        rows = (dict(zip(table_columns, row, strict=True)) for row in table.rows)
        return [[row.get(column, "") for column in columns] for row in rows]


def _index_headers(headers: list[str]) -> list[tuple[str, int]]:
    """Pair each header with its occurrence index: a name that a table both reads and sets heads two columns."""
    return [(header, headers[:index].count(header)) for index, header in enumerate(headers)]


def _mark_changes(row: list[str], other_row: list[str]) -> list[MarkedCell]:
    return [
        [
            (clause, clause not in other_cell.split(CLAUSE_SEPARATOR))
            for clause in cell.split(CLAUSE_SEPARATOR)
            if clause
        ]
        for cell, other_cell in zip_longest(row, other_row, fillvalue="")
    ]


class CodeBlock(Struct):
    """A command to copy. It is never wrapped, and may have several lines."""

    text: str


class CollapsibleBlock(Struct):
    """Blocks that are collapsed in HTML and Markdown, and always expanded in text."""

    summary: str
    blocks: list[Block]


class Chart(Struct):
    """A Vega-Lite `spec`. Only HTML draws it; the other formats omit it."""

    title: str
    spec: dict[str, Any]


Block = Heading | Paragraph | TableBlock | SideBySide | CodeBlock | CollapsibleBlock | Heatmap | Chart
Report = list[Block]


def format_count(count: int, noun: str) -> str:
    """Return `count` followed by `noun` in the singular or plural, such as `1,024 calls`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
