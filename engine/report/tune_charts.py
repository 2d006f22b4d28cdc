"""The charts of `tune`, as Vega-Lite specifications."""

from typing import Any

from msgspec.structs import asdict

from ..core.text import escape_control_characters
from ..maps.palette import get_category_color
from ..tune.model import Plot
from .model import Chart

_PANEL_SIZE = frozendict(width=470, height=320)
_THRESHOLD_COLOR = "#808891"
# Values that span more than this ratio get a logarithmic axis.
_MAX_LINEAR_RATIO = 10
# On a column with few distinct values, the plans are drawn side by side, or they would hide each other.
_MAX_DODGED_VALUES = 12
_DODGE_PIXELS = 5


def build_duration_chart(plot: Plot) -> Chart:
    """Return two panels of `plot`: the durations, and the durations relative to the fastest plan of each call."""
    title = f"Duration of each plan against {plot.column}"
    plans = sorted({point.plan for point in plot.points})
    thresholds = [
        {"value": value, "threshold": label}
        for label, values in (("old", plot.old_thresholds), ("new", plot.new_thresholds))
        for value in values
    ]
    x_values = [*(point.value for point in plot.points), *plot.old_thresholds, *plot.new_thresholds]
    x = _build_position("value", plot.column, x_values)
    color = {
        "field": "plan",
        "type": "nominal",
        "scale": {"domain": plans, "range": [get_category_color(index) for index in range(len(plans))]},
        "legend": {"symbolOpacity": 1, "labelLimit": 320},
    }
    tooltip = [{"field": "plan"}, {"field": "value", "title": plot.column}, {"field": "duration_us"}]
    step = _DODGE_PIXELS if len({point.value for point in plot.points}) <= _MAX_DODGED_VALUES else 0
    offsets = {plan: step * (index - (len(plans) - 1) / 2) for index, plan in enumerate(plans)}
    dash = {"field": "threshold", "type": "nominal", "scale": {"domain": ["old", "new"], "range": [[5, 4], [1, 0]]}}

    def build_panel(field: str, axis_title: str) -> dict[str, Any]:
        y = _build_position(field, axis_title, [getattr(point, field) for point in plot.points])
        points = {
            "mark": {"type": "circle", "size": 22, "opacity": 0.65, "xOffset": {"expr": "datum.offset"}},
            "encoding": {"x": x, "y": y, "color": color, "tooltip": tooltip},
        }
        rules = {
            "data": {"values": thresholds},
            "mark": {"type": "rule", "color": _THRESHOLD_COLOR, "strokeWidth": 1.5, "tooltip": True},
            "encoding": {"x": x, "strokeDash": dash},
        }
        return {**_PANEL_SIZE, "layer": [rules, points]}

    spec = {
        "title": {"text": escape_control_characters(title), "anchor": "start", "fontSize": 16, "offset": 14},
        "data": {"values": [asdict(point) | {"offset": offsets[point.plan]} for point in plot.points]},
        "hconcat": [
            build_panel("duration_us", "duration (us)"),
            build_panel("slowdown", "duration / fastest duration"),
        ],
        "config": {"view": {"stroke": None}, "axis": {"grid": False}, "legend": {"orient": "bottom", "columns": 4}},
    }
    return Chart(title, spec)


def _build_position(field: str, title: str, values: list[float]) -> dict[str, Any]:
    low, high = min(values), max(values)
    is_wide = high > _MAX_LINEAR_RATIO * max(low, 1e-9)
    log_scale_type = "log" if low > 0 else "symlog"
    scale_type = log_scale_type if is_wide else "linear"
    scale = {"type": scale_type, "zero": False, "nice": False, "padding": 20}
    return {"field": field, "type": "quantitative", "title": title, "scale": scale, "axis": {"format": "~s"}}
