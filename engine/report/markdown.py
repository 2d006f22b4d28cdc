"""Renders a report as Markdown that fits a pull-request comment."""

import re
from collections.abc import Iterable, Sequence
from string.templatelib import Template

from ..core.text import escape_control_characters
from .html import render_html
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
    format_count,
)
from .text import iter_heatmap_lines

_MAX_BYTES = 65_000
_MAX_EXPANDED_ROWS = 25
# (rows per table, characters per text). The first pair with which the report fits `_MAX_BYTES` is used.
_SIZE_LIMITS = ((1000, 8000), (200, 2000), (50, 1000), (20, 400), (5, 200))
_TRUNCATION_NOTICE = "*Truncated to fit a comment. The HTML format has the full report.*"
_SIGNS = frozendict({"-": t"`-`", "+": t"`+`", " ": t""})
_EMPHASIS = frozendict({"bad": t"**", "good": t"**", "faint": t"*"})

_MARKUP = re.compile(r"[\\`*\[\]<>|~&$#!]|(?<![^\W_])_|_(?![^\W_])")
# GitHub makes links of these even when they are escaped, but not in a code span.
_AUTOLINK = re.compile(r"@|://|www\.|#\d|\bgh-\d|:[\w+-]+:", re.IGNORECASE)
_QUOTED_OR_WORD = re.compile(r"(?<!\S)`([^`|]+)`([.,;:)]*)(?!\S)|\S+")


def render_markdown(report: Iterable[Block]) -> str:
    """Return `report` as Markdown, truncated to fewer than `_MAX_BYTES` bytes."""
    blocks = list(report)
    for limits in _SIZE_LIMITS:
        text = "\n\n".join(_MarkdownRenderer(*limits).render_blocks(blocks)) + "\n"
        if _count_bytes(text) < _MAX_BYTES:
            return text
    return (
        "\n\n".join(_MarkdownRenderer(*limits).render_blocks(blocks, _MAX_BYTES - 2 * len(_TRUNCATION_NOTICE))) + "\n"
    )


def _count_bytes(text: str) -> int:
    return len(text.encode())


class _MarkdownRenderer:
    """A renderer that limits each table to `max_rows` rows and each text to `max_characters` characters."""

    def __init__(self, max_rows: int, max_characters: int) -> None:
        self._max_rows, self._max_characters = max_rows, max_characters

    def render_blocks(self, blocks: Iterable[Block], remaining_bytes: int | None = None) -> list[str]:
        """Render the `blocks` that fit `remaining_bytes`. Blocks stay whole, so no table or fence is left open."""
        parts: list[str] = []
        for part in filter(None, (self._render_template(self._build_block(block)) for block in blocks)):
            if remaining_bytes is not None and _count_bytes(part) + 2 > remaining_bytes:
                return [*parts, _TRUNCATION_NOTICE]
            remaining_bytes = remaining_bytes and remaining_bytes - _count_bytes(part) - 2
            parts.append(part)
        return parts

    def _render_template(self, template: Template) -> str:
        """Render `template`, and truncate and escape every interpolation that is not itself a template."""
        pieces = []
        for item in template:
            if isinstance(item, str):
                pieces.append(item)
            else:
                pieces.append(
                    self._render_template(item.value)
                    if isinstance(item.value, Template)
                    else self._escape_inline(item.value)
                )
        return "".join(pieces)

    def _join_markup(self, templates: Iterable[Template], separator: str) -> Template:
        return Template(separator.join(map(self._render_template, templates)))

    def _build_block(self, block: Block) -> Template:
        match block:
            case Heading():
                return t"### {block.text}"
            case Paragraph():
                return _apply_style(block.text, block.style)
            case CodeBlock():
                return _build_fence(map(escape_control_characters, self._truncate_text(block.text).split("\n")))
            case CollapsibleBlock():
                parts = self.render_blocks(block.blocks, self._max_rows * self._max_characters * 20)
                return self._build_details(self._truncate_text(block.summary), map(Template, parts))
            case Chart():
                return t""
            case Heatmap():
                return t"{_apply_style(block.title, 'faint')}\n\n{_build_fence(iter_heatmap_lines(block))}"
            case TableBlock():
                styles = block.styles or ["plain"] * len(block.rows)
                rows = [
                    [_apply_style(cell, style) for cell in row]
                    for row, style in zip(block.rows[: self._max_rows], styles, strict=False)
                ]
                return self._build_table(block.headers, rows, len(block.rows))
            case SideBySide():
                return self._build_unified_table(block)

    def _build_unified_table(self, block: SideBySide) -> Template:
        """Return `block` with each old row above the new one, because a comment is narrow."""
        unified_rows = block.build_unified_rows()

        def build_cell(cell: MarkedCell) -> Template:
            clauses = (_apply_style(text, "bad" if is_changed else "plain") for text, is_changed in cell)
            return self._join_markup(clauses, CLAUSE_SEPARATOR)

        rows = [[_SIGNS[sign], *map(build_cell, cells)] for sign, cells in unified_rows[: self._max_rows]]
        table = self._build_table(["", *block.merge_headers()], rows, len(unified_rows))
        return t"{_apply_style(block.get_legend(), 'faint')}\n\n{table}"

    def _build_table(self, headers: Sequence[str], rows: list[list[Template]], row_count: int) -> Template:
        if not rows:
            return t""
        header_cells = [t"{header}" for header in headers] or [t""] * len(rows[0])
        lines = (t"| {self._join_markup(row, ' | ')} |" for row in (header_cells, [t"---"] * len(header_cells), *rows))
        table = self._join_markup(lines, "\n")
        if row_count > len(rows):
            table += t"\n\n*{format_count(row_count - len(rows), 'more row')} omitted.*"
        return self._build_details(format_count(row_count, "row"), [table]) if len(rows) > _MAX_EXPANDED_ROWS else table

    def _build_details(self, summary: str, parts: Iterable[Template]) -> Template:
        # The summary is HTML, in which Markdown escapes have no effect.
        label = t"<code>{summary}</code>" if _AUTOLINK.search(summary) else t"{summary:inline}"
        opening = Template(render_html(t"<details><summary>{label}</summary>"))
        return self._join_markup([opening, *parts, t"</details>"], "\n\n")

    def _escape_inline(self, text: str) -> str:
        escaped = _QUOTED_OR_WORD.sub(
            _escape_word, " ".join(escape_control_characters(self._truncate_text(text)).split())
        )
        # These would start a list or a horizontal rule.
        return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", escaped)

    def _truncate_text(self, text: str) -> str:
        excess_count = len(text) - self._max_characters
        return (
            f"{text[: self._max_characters]}... ({format_count(excess_count, 'character')} omitted)"
            if excess_count > 0
            else text
        )


def _escape_word(match: re.Match[str]) -> str:
    if match[1]:
        return match[0]
    if _AUTOLINK.search(match[0]):
        # A pipe ends a cell even inside a code span, so it stays outside.
        return "\\|".join(_format_code_span(part) if part else "" for part in match[0].split("|"))
    return _MARKUP.sub(r"\\\g<0>", match[0])


def _format_code_span(text: str) -> str:
    delimiter = _make_backtick_delimiter(text, 1)
    return f"{delimiter} {text} {delimiter}"


def _make_backtick_delimiter(text: str, min_length: int) -> str:
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def _apply_style(text: str, style: Style) -> Template:
    emphasis = _EMPHASIS.get(style, t"")
    return t"{emphasis}{text}{emphasis}" if escape_control_characters(text).strip() else t""


def _build_fence(lines: Iterable[str]) -> Template:
    """Return a code block of `lines`. They need no escapes, since the fence is longer than any run of backticks."""
    fence = _make_backtick_delimiter(text := "\n".join(lines), 3)
    return Template(f"{fence}text\n{text}\n{fence}")
