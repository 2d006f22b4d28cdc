"""Tests of the text, Markdown and HTML renderers."""

import os
import re
import shutil
from html.parser import HTMLParser

import pytest
from markdown_it import MarkdownIt

from tests.support.cli import invoke_cli, invoke_command_line
from tilerules.core.text import escape_control_characters
from tilerules.maps.model import Heatmap, HeatmapAxis, HeatmapCell, LegendEntry, Panel
from tilerules.report.html import html_text
from tilerules.report.markdown import render_markdown
from tilerules.report.model import CodeBlock, CollapsibleBlock, Heading, Paragraph, SideBySide, TableBlock
from tilerules.report.text import iter_plain_lines

MARKUP_SAMPLES = [
    "</script><script>window.broken = 1</script><!--",
    "<img src=x onerror=window.broken=1>",
    "[link](other.html) ![image](other.png) <b>bold</b> &amp;",
    "@someone #12 www.example.invalid a|@b",
    "a | b \\| c\\",
    "``` `` ` **bold** _slanted_ ~~gone~~",
    "\x1b[2J\r\n# heading \u202e",
    "'\"] + datum.x['a.b'] + \\",
    "1. item",
    "- item",
    "</details>",
]


def build_report(text):
    axis = HeatmapAxis(text, [0, 1], [(text, text)], [(0.5, text)])
    heatmap = Heatmap(
        text, text, axis, axis, [LegendEntry(text, "#0072b2")], [Panel(text, "", [[HeatmapCell((0,), text)]])]
    )
    old, new = (TableBlock([text, "n"], [[text, n]]) for n in "12")
    return [
        Heading(text),
        Paragraph(text, "bad"),
        CollapsibleBlock(text, [Paragraph(text), old, CodeBlock(text)]),
        SideBySide(old, new),
        heatmap,
    ]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.prose = [], "", ""
        self._in_code = False
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self._in_code = tag == "code"
        if not self._in_code:
            self.tags.append(tag)

    def handle_endtag(self, tag):
        self._in_code = False

    def handle_data(self, data):
        self.text += data
        if not self._in_code:
            self.prose += data


def parse_markdown(markdown):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown))


@pytest.mark.parametrize("text", MARKUP_SAMPLES)
def test_renderers_escape_markup(text):
    report, plain_report = build_report(text), build_report("word")
    assert all(line.isprintable() for line in iter_plain_lines(report))
    assert Page(html_text(report[:-1])).tags == Page(html_text(plain_report[:-1])).tags
    comment = parse_markdown(render_markdown(report))
    assert comment.tags == parse_markdown(render_markdown(plain_report)).tags
    assert not re.search(r"@|#\d|www\.", comment.prose)
    for block in (Paragraph(text), TableBlock([], [[text]])):
        assert parse_markdown(render_markdown([block])).text.strip() == escape_control_characters(text)


def test_side_by_side_marks_changed_cells_and_collapses_unchanged_rows():
    rows = [[f"row{n}", "1"] for n in range(9)]
    block = SideBySide(
        TableBlock(["id", "n"], rows),
        TableBlock(["id", "n", "m"], [*([*r, ""] for r in rows[:-1]), ["row8", "2", "x"]]),
    )
    assert [" ".join(line.split()) for line in iter_plain_lines([block])][2:] == [
        "(6 rows unchanged)",
        "row6 1",
        "row7 1",
        "- row8 *1*",
        "+ row8 *2* *x*",
    ]
    assert re.findall("<mark>(.*?)</mark>", html_text([block])) == ["1", "2", "x"]
    clauses = SideBySide(*(TableBlock(["id", "when"], [["row", f"a: 1; b: {b}"]]) for b in (2, 3)))
    assert re.findall("<mark>(.*?)</mark>", html_text([clauses])) == ["b: 2", "b: 3"]


@pytest.mark.parametrize("block_count", [1, 150])
def test_markdown_over_size_limit_is_truncated_with_notice(block_count):
    table = TableBlock(["id", "doc"], [[str(n), "é" * 300] for n in range(300 // block_count)])
    text = render_markdown([Heading("Verdict"), *[CollapsibleBlock("Rows", [table])] * block_count])
    assert len(text.encode()) < 65_000
    assert text.startswith("### Verdict")
    assert ("more rows omitted" if block_count == 1 else "Truncated to fit a comment") in text
    assert text.count("<details>") == text.count("</details>") > 0


@pytest.mark.parametrize(("name", "start"), [("a.md", "### Tile"), ("a.html", "<!doctype html>")])
def test_output_extension_selects_format(tmp_path, name, start):
    invoke_cli("eval", "tile", "--out", str(tmp_path / name))
    assert (tmp_path / name).read_text("utf-8").startswith(start)


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    executable = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert executable, "the tests marked `browser` need `chromium` on the PATH, or its path in CHROMIUM"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable)


@pytest.fixture
def open_page(browser):
    """Yield a function that opens a file offline. Afterwards, assert that no request or error occurred."""
    context, errors = browser.new_context(offline=True), []

    def open_file(file):
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda message: errors.append(message.text))
        page.on("request", lambda request: request.url == file.as_uri() or errors.append(request.url))
        page.goto(file.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('figure')].every(f => f.querySelector('svg'))")
        return page

    yield open_file
    context.close()
    assert errors == []


def read_tooltip(page, cell):
    cell.hover()
    return page.wait_for_selector("#vg-tooltip-element.visible").text_content()


@pytest.mark.browser
def test_sweep_page_renders_offline_with_tooltips_in_both_color_schemes(open_page, tmp_path):
    command_line = f"sweep mla_prolog tokens=8190..8199 heads=8,16 weight_quant=mxfp8 --out {tmp_path}/a.html"
    invoke_command_line(command_line)
    page = open_page(tmp_path / "a.html")
    assert page.locator(".role-legend-label").all_text_contents() == ["split_n", "split_m"]
    assert read_tooltip(page, page.locator(".mark-rect path").last) == "split_m\ntokens 8192..8199\nheads 8..16"
    for scheme, text_color in (("light", "rgb(31, 35, 40)"), ("dark", "rgb(230, 237, 243)")):
        page.emulate_media(color_scheme=scheme)
        assert page.locator(".role-axis-title text").first.evaluate("text => getComputedStyle(text).fill") == text_color


@pytest.mark.browser
def test_chart_escapes_markup(open_page, tmp_path):
    (tmp_path / "a.html").write_text(
        html_text(block for text in MARKUP_SAMPLES for block in build_report(text)), "utf-8"
    )
    page = open_page(tmp_path / "a.html")
    for text, chart in zip(map(escape_control_characters, MARKUP_SAMPLES), page.locator("figure").all(), strict=True):
        assert [label[:10] for label in chart.locator(".role-axis-label text").all_text_contents()] == [text[:10]] * 2
        assert read_tooltip(page, chart.locator(".mark-rect path")).split("\n")[0] == text
    assert (page.evaluate("window.broken"), page.locator("img, a").count()) == (None, 0)
