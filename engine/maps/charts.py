"""Renders a heatmap as a Vega-Lite chart, and as an image.

Names reach the chart only as data and as titles, never in an expression or as the name of a field.
"""

from itertools import groupby
from typing import Any

import altair as alt
import vl_convert

from ..core.text import escape_control_characters, truncate_text
from .model import Heatmap, HeatmapAxis, Panel
from .palette import choose_text_color
from .rasterize import Rectangle, group_bins, merge_rectangles, rasterize_panel

_FONT = "system-ui, Segoe UI, Helvetica, Arial, Liberation Sans, DejaVu Sans, sans-serif"
_LETTER_WIDTH = 6.6
_LABEL_HEIGHT = 18


def build_chart_spec(heatmap: Heatmap) -> dict[str, Any]:
    """Return the Vega-Lite specification of `heatmap`, with its data inline."""
    panels_per_row = 3 if heatmap.panels[0].side else min(len(heatmap.panels), 2)
    panels_per_row = panels_per_row if heatmap.y else 1
    width = {1: 680, 2: 460, 3: 310}[panels_per_row]
    height = min(int(width * 0.85), 380, 56 * len(heatmap.y.bins)) if heatmap.y else 48
    panels = [
        _build_panel_chart(heatmap, index, width, height, index % panels_per_row == 0)
        for index in range(len(heatmap.panels))
    ]
    axes = {"x_labels": heatmap.x} | ({"y_labels": heatmap.y} if heatmap.y else {})
    title = alt.Title(
        escape_control_characters(heatmap.title), subtitle=heatmap.get_note() or alt.Undefined, subtitleColor="#636c76"
    )
    chart = (
        alt.concat(*panels, columns=panels_per_row, spacing=24, title=title)
        .add_params(
            *(
                alt.param(name, value=[escape_control_characters(label) for _, label in axis.ticks])
                for name, axis in axes.items()
            )
        )
        .configure(font=_FONT, aria=False)
        .configure_view(stroke=None)
        .configure_title(anchor="start", fontSize=16, offset=14)
        .configure_axis(grid=False, labelFontSize=11, titleFontSize=12, titlePadding=8, labelLimit=160)
        .configure_legend(
            titleFontSize=12,
            labelFontSize=12,
            labelLimit=420,
            symbolType="square",
            symbolSize=180,
            symbolLimit=0,
            **({"orient": "bottom", "columns": 3, "columnPadding": 24} if panels_per_row > 1 else {}),
        )
    )
    # Altair would check and copy every row of data, which takes longer than the sweep.
    spec: dict[str, Any] = chart.to_dict(validate=False)
    spec["datasets"] = {}
    for index, panel in enumerate(heatmap.panels):
        spec["datasets"][f"cells{index}"], spec["datasets"][f"labels{index}"] = _build_datasets(
            heatmap, panel, width, height
        )
    return spec


def image(heatmap: Heatmap, image_format: str) -> bytes:
    """Render `heatmap` as an image. `image_format` is `png` or `svg`."""
    spec = build_chart_spec(heatmap) | {"background": "white", "padding": 16}
    if image_format == "png":
        return vl_convert.vegalite_to_png(spec, scale=2, allowed_base_urls=[])
    return vl_convert.vegalite_to_svg(spec, allowed_base_urls=[]).encode()


def load_chart_script() -> str:
    """Return Vega, Vega-Lite and Vega-Embed as one script, for a page that works offline."""
    return vl_convert.javascript_bundle()  # type: ignore[call-arg]


def _build_panel_chart(heatmap: Heatmap, index: int, width: int, height: int, is_leftmost: bool) -> Any:
    x = alt.X("x:Q", scale=_build_scale(heatmap.x), axis=_build_axis(heatmap.x, "x_labels"))
    y = alt.Y(
        "y:Q",
        scale=_build_scale(heatmap.y),
        axis=_build_axis(heatmap.y, "y_labels") if heatmap.y and is_leftmost else None,
    )
    color_scale = alt.Scale(
        domain=[escape_control_characters(entry.label) for entry in heatmap.legend],
        range=[entry.color for entry in heatmap.legend],
    )
    cells = (
        alt.Chart(alt.NamedData(f"cells{index}"))
        .mark_rect(strokeWidth=0.5)
        .encode(
            x,
            y,
            x2="x2:Q",
            y2="y2:Q",
            fill=alt.Fill("category:N", scale=color_scale, title=escape_control_characters(heatmap.field)),
            # An outline of the same colour hides the gaps between rectangles.
            stroke=alt.Stroke("stroke:N", scale=None),
            tooltip="tooltip:N",
        )
    )
    labels = (
        alt.Chart(alt.NamedData(f"labels{index}"))
        .mark_text(fontSize=11)
        .encode(x, y, text="text:N", color=alt.Color("text_color:N", scale=None))
    )
    title = alt.Title(
        escape_control_characters(heatmap.panels[index].format_title()), fontSize=12, offset=6, frame="group"
    )
    return alt.layer(cells, labels, width=width, height=height, title=title)


def _build_scale(axis: HeatmapAxis | None) -> alt.Scale:
    return alt.Scale(domain=[0, axis.edges[-1] if axis else 1], nice=False)


def _build_axis(axis: HeatmapAxis, labels_param: str) -> alt.Axis:
    positions = [position for position, _ in axis.ticks]
    return alt.Axis(
        title=escape_control_characters(axis.format_title()),
        values=positions,
        labelExpr=f"{labels_param}[indexof({positions}, datum.value)]",
        labelOverlap=True,
        labelSeparation=6 if labels_param == "x_labels" else 0,
        labelFlush=labels_param == "y_labels",
    )


def _build_datasets(heatmap: Heatmap, panel: Panel, width: int, height: int) -> tuple[list[object], list[object]]:
    """Return the rectangles of `panel`, and for each legend entry a label on the largest rectangle that fits it."""
    x, y = heatmap.x, heatmap.y
    y_edges = y.edges if y else [0, 1]
    legend_indexes = rasterize_panel(
        panel, group_bins(len(x.bins), len(x.bins)), group_bins(len(panel.cells), len(panel.cells))
    )

    def get_bounds(rectangle: Rectangle) -> dict[str, int]:
        columns, rows = rectangle
        return {
            "x": x.edges[columns.start],
            "x2": x.edges[columns.stop],
            "y": y_edges[rows.start],
            "y2": y_edges[rows.stop],
        }

    cells: list[object] = []
    annotated_cells = [list(zip(*rows, strict=True)) for rows in zip(legend_indexes, panel.cells, strict=True)]
    for rectangle, (legend_index, cell) in merge_rectangles(annotated_cells):
        lines = [
            cell.text,
            *(f"{axis.name} {axis.format_range(bins)}" for axis, bins in zip((x, y), rectangle, strict=True) if axis),
        ]
        tooltip = "\n".join(map(escape_control_characters, lines))
        label, color = heatmap.legend[legend_index]
        cells.append(
            get_bounds(rectangle) | {"category": escape_control_characters(label), "stroke": color, "tooltip": tooltip}
        )

    labels: list[object] = []
    rectangles_by_area = sorted(
        merge_rectangles(legend_indexes), key=lambda item: (item[1], -len(item[0].columns) * len(item[0].rows))
    )
    for legend_index, group in groupby(rectangles_by_area, lambda item: item[1]):
        text, color = (
            truncate_text(escape_control_characters(heatmap.legend[legend_index].label), 48),
            heatmap.legend[legend_index].color,
        )
        for bounds in (get_bounds(rectangle) for rectangle, _ in group):
            is_wide = (bounds["x2"] - bounds["x"]) / x.edges[-1] * width > _LETTER_WIDTH * len(text) + 6
            if is_wide and (bounds["y2"] - bounds["y"]) / y_edges[-1] * height >= _LABEL_HEIGHT:
                center = {"x": (bounds["x"] + bounds["x2"]) / 2, "y": (bounds["y"] + bounds["y2"]) / 2}
                labels.append(center | {"text": text, "text_color": choose_text_color(color)})
                break
    return cells, labels
