"""Renders a report as text: styled tables for a terminal, and plain lines for any other stream."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

lazy from rich.cells import cell_len
lazy from rich.console import Console
lazy from rich.padding import Padding
lazy from rich.table import Table
lazy from rich.text import Text

from ..core.text import escape_control_characters
from .model import (
    CLAUSE_SEPARATOR,
    Block,
    Chart,
    CodeBlock,
    CollapsibleBlock,
    Heading,
    Heatmap,
    MarkedCell,
    Paragraph,
    SideBySide,
    Style,
    TableBlock,
)
lazy from ..maps.ascii import iter_ascii_lines
lazy from ..maps.palette import choose_text_color

_STYLES = {"plain": "", "good": "green", "bad": "red", "warning": "yellow", "faint": "dim"}
_DIFF_SIGN_STYLES: dict[str, Style] = {"-": "bad", "+": "good", " ": "plain"}
COLUMN_GAP = "  "
_MAX_ALIGNED_WIDTH = 64
_PLAIN_HEATMAP_WIDTH = 98


def write_text(report: Iterable[Block], stream: TextIO) -> None:
    """Write `report` to `stream`: with styles if it is a terminal, else as plain lines."""
    if stream.isatty():
        _write_styled_text(report, stream)
    else:
        stream.writelines(f"{line}\n" for line in iter_plain_lines(report))


def _iter_basic_blocks(report: Iterable[Block]) -> Iterator[Heading | Paragraph | TableBlock | CodeBlock | Heatmap]:
    for block in report:
        match block:
            case CollapsibleBlock():
                yield Paragraph(block.summary)
                yield from _iter_basic_blocks(block.blocks)
            case SideBySide():
                yield Paragraph(f"  {block.get_legend()}", "faint")
                yield _build_unified_table(block)
            case CodeBlock():
                yield from (CodeBlock(f"  {line}") for line in block.text.split("\n"))
            case Heatmap():
                yield from (Heading(f"Heatmap: {block.title}"), block)
            case Chart():
                pass
            case _:
                yield block


def _build_unified_table(block: SideBySide) -> TableBlock:
    """Return `block` as one table. Changed clauses are enclosed in asterisks, because plain text has no colour."""
    unified_rows = block.build_unified_rows()

    def format_cell(cell: MarkedCell, is_added_or_removed: bool) -> str:
        return CLAUSE_SEPARATOR.join(
            f"*{text}*" if is_changed and not is_added_or_removed else text for text, is_changed in cell
        )

    rows = []
    for sign, cells in unified_rows:
        # The first cell identifies the row, so it is marked as changed only if the row is added or removed.
        is_added_or_removed = any(is_changed for _, is_changed in cells[0])
        rows.append([sign, *(format_cell(cell, is_added_or_removed) for cell in cells)])
    return TableBlock(["", *block.merge_headers()], rows, [_DIFF_SIGN_STYLES[sign] for sign, _ in unified_rows])


def iter_heatmap_lines(heatmap: Heatmap) -> Iterator[str]:
    """Yield `heatmap` as lines of letters, without colour."""
    return (
        escape_control_characters("".join(text for text, _ in line))
        for line in iter_ascii_lines(heatmap, _PLAIN_HEATMAP_WIDTH)
    )


def compute_column_widths(rows: Iterable[Sequence[str]]) -> list[int]:
    """Return the length of the longest cell in each column of `rows`."""
    # This uses `len`, not rich's `cell_len`: importing rich takes longer than the evaluation of a call.
    return [max(map(len, column)) for column in zip(*rows, strict=True)]


def count_report_lines(report: Iterable[Block], width: int) -> int:
    """Return the line count of `report` in a terminal of `width` columns, where a table wraps its widest column."""
    line_count = 0
    for block in _iter_basic_blocks(report):
        if isinstance(block, Heatmap):
            line_count += len(list(iter_heatmap_lines(block)))
        elif not isinstance(block, TableBlock):
            line_count += len(textwrap.wrap(block.text, width))
            if isinstance(block, Heading):
                line_count += 1  # The blank line before the heading.
        elif rows := [row for row in (block.headers, *block.rows) if row]:
            widths = compute_column_widths(rows)
            other_columns_width = sum(widths) - max(widths)
            available_width = max(width - other_columns_width - len(COLUMN_GAP) * len(widths), 1)
            widest_index = widths.index(max(widths))
            line_count += sum(
                len(textwrap.wrap(row[widest_index], available_width, break_on_hyphens=False)) or 1 for row in rows
            )
    return line_count


def iter_plain_lines(report: Iterable[Block]) -> Iterator[str]:
    """Yield the lines of `report` without styles or wrapping."""
    for index, block in enumerate(_iter_basic_blocks(report)):
        if isinstance(block, Heatmap):
            yield from (f"  {line}" for line in iter_heatmap_lines(block))
        elif isinstance(block, TableBlock):
            rows = [[escape_control_characters(cell) for cell in row] for row in (block.headers, *block.rows) if row]
            widths = [min(width, _MAX_ALIGNED_WIDTH) for width in compute_column_widths(rows)]
            for row in rows:
                yield COLUMN_GAP + COLUMN_GAP.join(map(str.ljust, row, widths, strict=False)).rstrip()
        else:
            if isinstance(block, Heading) and index:
                yield ""
            yield escape_control_characters(block.text)


def _write_styled_text(report: Iterable[Block], stream: TextIO) -> None:
    console = Console(file=stream, highlight=False)
    for index, block in enumerate(_iter_basic_blocks(report)):
        match block:
            case CodeBlock():
                console.print(Text(escape_control_characters(block.text), style="cyan"), soft_wrap=True)
            case Heatmap():
                # With fewer than 256 colours, colour alone cannot distinguish the legend entries.
                hides_letters = console.color_system in ("256", "truecolor") and not console.no_color
                for line in iter_ascii_lines(block, console.width - 6):
                    pieces = (
                        (" " * len(text) if hides_letters else text, f"{choose_text_color(color)} on {color}")
                        if color
                        else escape_control_characters(text)
                        for text, color in line
                    )
                    console.print(Text.assemble("  ", *pieces), soft_wrap=True)
            case Heading():
                console.print(Text(("\n" if index else "") + escape_control_characters(block.text), style="bold"))
            case Paragraph():
                console.print(Text(escape_control_characters(block.text), style=_STYLES[block.style]))
            case TableBlock(headers, rows) if rows:
                columns = list(zip(*rows, *([headers] if headers else []), strict=True))
                word_widths = [
                    max(cell_len(word) for cell in column for word in (*cell.split(), "")) for column in columns
                ]
                if sum(min(width, _MAX_ALIGNED_WIDTH) + 2 for width in word_widths) > console.width:
                    # Narrower columns would split names and numbers, so the terminal wraps the lines instead.
                    console.print(Text("\n".join(iter_plain_lines([block]))), soft_wrap=True)
                    continue
                table = Table(box=None, show_header=bool(headers), header_style="bold underline", pad_edge=False)
                for column, header in enumerate(headers or [""] * len(rows[0])):
                    # A column of text may wrap; a column of names may not.
                    is_name_column = word_widths[column] <= _MAX_ALIGNED_WIDTH and all(
                        " " not in row[column] for row in rows
                    )
                    table.add_column(
                        Text(escape_control_characters(header)),
                        style="cyan" if column == 0 and not headers else "",
                        overflow="fold",
                        no_wrap=is_name_column,
                    )
                for row_index, row in enumerate(rows):
                    style = _STYLES[block.styles[row_index]] if block.styles else ""
                    table.add_row(*(Text(escape_control_characters(cell)) for cell in row), style=style)
                console.print(Padding(table, (0, 0, 0, 2), expand=False))
