"""Renders a report as one HTML file that needs no network. Markup is a t-string until `render_html` escapes it."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from itertools import starmap
from string.templatelib import Template

from ..core.text import escape_control_characters
from .model import (
    Block,
    Chart,
    CodeBlock,
    CollapsibleBlock,
    Heading,
    Heatmap,
    MarkedRow,
    Paragraph,
    SideBySide,
    TableBlock,
)
lazy from ..maps.charts import build_chart_spec, load_chart_script

# The policy allows inline scripts and no network requests. Vega compiles its expressions with `Function`.
_CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline' 'unsafe-eval'"
_NUMBER = re.compile(r"[-+]?[\d,.]+%?|")

_STYLE = """
:root { color-scheme: light dark; --page: #fff; --text: #1f2328; --faint: #636c76; --border: #d8dee4; --panel: #f6f8fa;
  --good: #116329; --bad: #b42318; --warning: #8a5a00; --old: #ffefe0; --old-cell: #ffc999; --new: #e3f1ff;
  --new-cell: #a8d3ff }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1318; --text: #e6edf3; --faint: #9aa4af; --border: #30363d; --panel: #191f27; --good: #56d364;
    --bad: #ff8a80; --warning: #e3b341; --old: #33220f; --old-cell: #74420f; --new: #10263f; --new-cell: #1a4f8b }
}
body { margin: 0 auto; padding: 24px 24px 64px; max-width: 1280px; background: var(--page); color: var(--text);
  font: 15px/1.5 system-ui, sans-serif }
h1 { font-size: 22px; margin: 8px 0 12px }
h2 { font-size: 17px; margin: 32px 0 10px; padding-bottom: 4px; border-bottom: 1px solid var(--border) }
h1, h2, p, summary { overflow-wrap: anywhere }
p { margin: 6px 0 }
code, pre { font: 13px/1.5 ui-monospace, monospace }
pre { margin: 8px 0; padding: 10px 12px; background: var(--panel); border: 1px solid var(--border); border-radius: 6px;
  white-space: pre-wrap; overflow-wrap: anywhere; user-select: all }
.wide { overflow-x: auto; margin: 10px 0 }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 4px 12px; text-align: left; vertical-align: top; border-bottom: 1px solid var(--border) }
th { color: var(--faint); font-weight: 600 }
.number { text-align: right }
.good { color: var(--good) } .bad { color: var(--bad) }
.warning { color: var(--warning) } .faint { color: var(--faint) }
.old { background: var(--old) } .new { background: var(--new) }
.old mark, .new mark { color: inherit; font-weight: 600; padding: 1px 4px; margin: 0 -4px; border-radius: 3px }
.old mark { background: var(--old-cell) } .new mark { background: var(--new-cell) }
.gap { border: 0; padding: 0 4px }
td > div { padding-left: 1em; text-indent: -1em; overflow-wrap: anywhere; font-size: 13px; min-width: 7em }
details { margin: 10px 0; padding: 6px 12px; border: 1px solid var(--border); border-radius: 6px }
summary { cursor: pointer }
figure.wide { margin: 24px 0 }
figure :is(.role-axis, .role-legend, .role-title-text) text { fill: var(--text) }
figure .role-title-subtitle text { fill: var(--faint) }
figure .role-mark text { pointer-events: none }
body #vg-tooltip-element { white-space: pre-line; font: 13px/1.4 system-ui, sans-serif; color: var(--text);
  background: var(--panel); border-color: var(--border) }
#vg-tooltip-element::first-line { font-weight: 600 }
"""

_RENDER_SCRIPT = """
for (const data of document.querySelectorAll("figure script")) {
  vegaEmbed(data.previousElementSibling, JSON.parse(data.textContent), {renderer: "svg", actions: false});
}
"""


def render_html(template: Template) -> str:
    """Render `template`, and escape every interpolation that is not itself a template.

    The format spec `inline` also turns text in backticks into a `code` element.
    """
    pieces = []
    for item in template:
        if isinstance(item, str):
            pieces.append(item)
        elif isinstance(item.value, Template):
            pieces.append(render_html(item.value))
        else:
            text = escape(escape_control_characters(str(item.value)))
            pieces.append(re.sub(r"`([^`]+)`", r"<code>\1</code>", text) if item.format_spec == "inline" else text)
    return "".join(pieces)


def html_text(report: Iterable[Block]) -> str:
    """Return `report` as a self-contained HTML page."""
    blocks = list(report)
    titles = (
        block.text if isinstance(block, Heading) else block.title
        for block in blocks
        if isinstance(block, Heading | Heatmap)
    )
    body = _join_markup((_build_block(block, "h2" if index else "h1") for index, block in enumerate(blocks)), "\n")
    if _has_chart(blocks):
        script = re.sub(r"<(?=/script|!--)", r"\\x3c", load_chart_script(), flags=re.IGNORECASE)
        body += t"\n<script>{Template(script)}</script>\n<script>{Template(_RENDER_SCRIPT)}</script>"
    return render_html(
        t'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
        t'<meta http-equiv="Content-Security-Policy" content="{Template(_CONTENT_SECURITY_POLICY)}">\n'
        t'<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        t"<title>{next(titles, 'tilerules')}</title>\n<style>{Template(_STYLE)}</style>\n"
        t"</head>\n<body>\n{body}\n</body>\n</html>\n"
    )


def _has_chart(blocks: Iterable[Block]) -> bool:
    return any(
        _has_chart(block.blocks) if isinstance(block, CollapsibleBlock) else isinstance(block, Heatmap | Chart)
        for block in blocks
    )


def _join_markup(templates: Iterable[Template], separator: str = "") -> Template:
    return Template(separator.join(map(render_html, templates)))


def _build_block(block: Block, heading_tag: str = "h2") -> Template:
    match block:
        case Heading():
            return t"<{heading_tag}>{block.text:inline}</{heading_tag}>"
        case Paragraph():
            return t'<p class="{block.style}">{block.text:inline}</p>'
        case CodeBlock():
            lines = _join_markup((t"{line}" for line in block.text.split("\n")), "\n")
            return t"<pre>{lines}</pre>"
        case CollapsibleBlock():
            content = _join_markup(map(_build_block, block.blocks))
            return t"<details><summary>{block.summary:inline}</summary>{content}</details>"
        case TableBlock():
            return _build_table(_iter_table_rows(block)) if block.rows else t""
        case SideBySide():
            return _build_table(_iter_paired_rows(block))
        case Heatmap():
            return _build_chart_element(Chart(block.title, build_chart_spec(block)))
        case Chart():
            return _build_chart_element(block)


def _build_table(rows: Iterable[Template]) -> Template:
    content = _join_markup(rows, "\n")
    return t'<div class="wide"><table>\n{content}\n</table></div>'


def _iter_table_rows(table: TableBlock) -> Iterator[Template]:
    attributes = [
        t' class="number"' if all(map(_NUMBER.fullmatch, column)) else t"" for column in zip(*table.rows, strict=True)
    ]

    def build_cells(tag: str, texts: Sequence[str]) -> Template:
        return _join_markup(
            t"<{tag}{attribute}>{text:inline}</{tag}>" for attribute, text in zip(attributes, texts, strict=True)
        )

    if table.headers:
        yield t"<tr>{build_cells('th', table.headers)}</tr>"
    for index, row in enumerate(table.rows):
        yield t'<tr class="{table.styles[index] if table.styles else "plain"}">{build_cells("td", row)}</tr>'


def _iter_paired_rows(block: SideBySide) -> Iterator[Template]:
    headers = block.merge_headers()

    def build_row(left: Template, right: Template) -> Template:
        return t'<tr>{left}<td class="gap"></td>{right}</tr>'

    def build_clause(text: str, is_changed: bool) -> Template:
        return t"<div><mark>{text}</mark></div>" if is_changed else t"<div>{text}</div>"

    def build_cells(cells: MarkedRow, css_class: str) -> Template:
        if cells is None:
            return t'<td colspan="{len(headers)}"></td>'
        return _join_markup(
            t'<td class="{css_class}">{_join_markup(starmap(build_clause, cell))}</td>' for cell in cells
        )

    yield build_row(*(t'<th colspan="{len(headers)}">{title}</th>' for title in block.titles))
    header_cells = _join_markup(t"<th>{header}</th>" for header in headers)
    yield build_row(header_cells, header_cells)
    for old, new in block.pair_rows():
        old_class, new_class = ("", "") if old == new else ("old", "new")
        yield build_row(build_cells(old, old_class), build_cells(new, new_class))


def _build_chart_element(chart: Chart) -> Template:
    spec = json.dumps(chart.spec | {"background": "transparent"}, separators=(",", ":"))
    # A script element decodes no HTML entities, so `<` gets a JSON escape.
    script = Template(spec.replace("<", "\\u003c"))
    return (
        t'<figure class="wide" role="img" aria-label="{chart.title}"><div></div>'
        t'<script type="application/json">{script}</script></figure>'
    )
