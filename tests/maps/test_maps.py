"""Tests of the heatmaps of sweeps and of comparisons."""

import io
import json
import random
import re
from xml.etree import ElementTree

import pytest

from tests.support.cli import invoke_cli
from tilerules.maps.building import change_map, field_map
from tilerules.maps.charts import build_chart_spec
from tilerules.maps.rasterize import group_bins, merge_rectangles, rasterize_panel
from tilerules.report.text import write_text
from tilerules.sweep.grid import Grid


def make_grid(rules, op, *platforms, **ranges):
    return Grid(rules, op, ranges, platforms)


def rasterize_labels(heatmap, panel, columns=1000):
    legend_indexes = rasterize_panel(
        panel, group_bins(len(heatmap.x.bins), columns), group_bins(len(panel.cells), 1000)
    )
    return [[heatmap.legend[index].label for index in row] for row in legend_indexes]


@pytest.mark.parametrize("field", ["template", "tiling_key", "block_dim", "idle_cores", "rowPerHeadCore"])
def test_field_map_of_small_grid_matches_each_call(rules, field):
    platforms, widths, lengths = ["Ascend910B1", "Ascend950PR_9589"], [0, 100, 4096, 60000], [1, 30, 5000]
    heatmap = field_map(rules, make_grid(rules, "dynamic_quant", *platforms, hidden=widths, tokens=lengths), field)

    def compute_expected_text(platform, hidden, tokens):
        result = rules.evaluate(case := rules.case("dynamic_quant", platform, hidden=hidden, tokens=tokens))
        if result.check:
            return f"rejected: {result.check}"
        return str({**result.to_dict(), **result.tiling_data, **rules.measures(case)}[field])

    for platform, panel in zip(platforms, heatmap.panels, strict=True):
        texts = [[cell.text.replace(",", "") for cell in row] for row in panel.cells]
        assert texts == [[compute_expected_text(platform, hidden, tokens) for hidden in widths] for tokens in lengths]


@pytest.mark.slow
def test_change_map_shows_one_changed_call_in_a_million(rules):
    after = rules.variant(params={"mla_prolog.split_m_min_tokens": 8193})
    heatmap = change_map(rules, after, make_grid(rules, "mla_prolog", tokens="1..1000000", weight_quant="mxfp8"))
    assert [panel.side for panel in heatmap.panels] == ["before", "after", "moved"]
    for columns in (1000, 20):
        (row,) = rasterize_labels(heatmap, heatmap.panels[2], columns)
        assert [label for label in row if label != "same"] == ["split_m → split_n"]


def test_change_map_shows_changed_plan_with_same_template(rules):
    after = rules.variant(params={"dynamic_quant.max_rows_per_step": 1})
    sweep_grid = make_grid(rules, "dynamic_quant", tokens="1,4096", hidden=64)
    for field, change_label in (
        ("template", "same template, different plan"),
        ("multiRowNumHeadCore", "multiRowNumHeadCore decreased"),
    ):
        heatmap = change_map(rules, after, sweep_grid, field)
        assert rasterize_labels(heatmap, heatmap.panels[2]) == [["same", change_label]]


def test_field_map_of_large_grid_is_compact_and_keeps_thin_regions(rules):
    heatmap = field_map(rules, make_grid(rules, "dynamic_quant", "910b1", hidden="1..20000", tokens="1..4096:x2"))
    row = rasterize_labels(heatmap, heatmap.panels[0])[5]
    assert row.count("a2_special_last_dim") == 3
    assert min(row.count("a2_multi_row"), row.count("a2_double_buffer")) > 40
    assert (heatmap.x.is_log, heatmap.y.is_log) == (False, True)
    assert len(json.dumps(build_chart_spec(heatmap))) < 100_000


def test_legend_has_stable_template_colors_and_grey_rejections(rules):
    wide, narrow = (
        dict(field_map(rules, make_grid(rules, "dynamic_quant", "910b1", hidden=values)).legend)
        for values in ("0..40000:100", "30000,40000")
    )
    assert narrow == {"a2_large_shape": wide["a2_large_shape"]}
    assert len(set(wide.values())) == len(wide)
    assert len(set(bytes.fromhex(wide["rejected: empty_row"][1:]))) == 1


def test_merge_rectangles_covers_each_cell_once():
    generator = random.Random(1)
    cells = [[generator.random() < 0.2 for _ in range(9)] for _ in range(30)]
    covered = sorted(
        (y, x, value) for rectangle, value in merge_rectangles(cells) for y in rectangle.rows for x in rectangle.columns
    )
    assert covered == [(y, x, value) for y, row in enumerate(cells) for x, value in enumerate(row)]
    assert len(list(merge_rectangles([[1, 1, 2]] * 5))) == 2


def test_heatmap_in_terminal_uses_colors(rules, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLORTERM", "truecolor")
    monkeypatch.delenv("NO_COLOR", raising=False)
    write_text([field_map(rules, make_grid(rules, "dynamic_quant", hidden="1,60000"))], screen := Terminal())
    assert len(set(re.findall(r"48;2;[\d;]+m", screen.getvalue()))) == 2


def invoke_sweep(arguments):
    return invoke_cli("sweep", "dynamic_quant", *arguments.split())


def test_sweep_writes_each_heatmap_format(tmp_path):
    assert "Heatmap" not in invoke_sweep("hidden=1,60000").output
    assert "AAAAAAAAAAAABBBBBBBBBBBB" in invoke_sweep("hidden=1,60000 --map-field template").output
    assert "2 calls" in invoke_sweep(f"hidden=1,60000 --out {tmp_path}/a.png --map {tmp_path}/a.svg").output
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    assert {"hidden", "60000", "template"} <= set(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    invoke_sweep(f"hidden=1,60000 --out {tmp_path}/a.csv --map {tmp_path}/a.md")
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 3
    assert "BB per_token_large_shape" in (tmp_path / "a.md").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("hidden=1,2 tokens=1,2 batch=1,2 --map {}/a.html", "but this sweeps `hidden`, `tokens` and `batch`"),
        ("--out {}/a.png", "a heatmap needs a range for one or two knobs"),
        ("hidden=1,2 --map {}/a.jpg", "use the extension .html, .png"),
        ("hidden=1,2 --map {}/no/a.md", "does not exist"),
        ("hidden=1,2 --map-field blockdim", "did you mean `block_dim`?"),
        ("hidden=1,2 --map-field block_dim --format json", "json output cannot contain a heatmap"),
        ("hidden=1,2 --format png", "png needs --out"),
    ],
)
def test_sweep_with_invalid_heatmap_options_reports_cause(tmp_path, arguments, message):
    result = invoke_sweep(arguments.format(tmp_path))
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.output
