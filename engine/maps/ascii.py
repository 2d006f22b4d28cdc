"""Renders a heatmap as a small grid of letters, for terminals and pull-request comments."""

from collections.abc import Iterator
from string import ascii_letters

from .model import MIXED_CELLS_NOTE, Heatmap, Panel
from .rasterize import group_bins, rasterize_panel

_MAX_COLUMNS, _DEFAULT_ROW_COUNT = 64, 10
_LETTERS = ascii_letters.swapcase() + "0123456789"

# (text, background colour). The colour is None outside the grid and the legend symbols.
Segment = tuple[str, str | None]


def iter_ascii_lines(heatmap: Heatmap, width: int) -> Iterator[list[Segment]]:
    """Yield the lines of the panels of `heatmap`, then of its legend. A coloured segment is one repeated letter."""
    letters = [
        "." if entry.label == "same" else _LETTERS[index % len(_LETTERS)] for index, entry in enumerate(heatmap.legend)
    ]
    for panel in heatmap.panels:
        yield [(panel.format_title(), None)]
        yield from _iter_panel_lines(heatmap, panel, letters, width)
    for letter, entry in zip(letters, heatmap.legend, strict=True):
        yield [(letter * 2, entry.color), (f" {entry.label}", None)]
    if (
        heatmap.get_note()
        or len(heatmap.x.bins) > _MAX_COLUMNS
        or len(heatmap.panels[0].cells) > 2 * _DEFAULT_ROW_COUNT
    ):
        yield [(MIXED_CELLS_NOTE, None)]


def _iter_panel_lines(heatmap: Heatmap, panel: Panel, letters: list[str], width: int) -> Iterator[list[Segment]]:
    x, y = heatmap.x, heatmap.y
    # Up to twice the default row count is allowed if that gives one row per bin.
    rows = group_bins(
        len(panel.cells), _DEFAULT_ROW_COUNT if len(panel.cells) > 2 * _DEFAULT_ROW_COUNT else 2 * _DEFAULT_ROW_COUNT
    )
    labels = [y.format_range(row) if y else "" for row in rows]
    margin = max(map(len, [*labels, y.name if y else ""]))
    available_width = max(min(width - margin - 1, _MAX_COLUMNS), 8)
    columns = group_bins(len(x.bins), available_width)
    cell_width = min(available_width // len(columns), 12)
    if y:
        yield [(y.name.rjust(margin), None)]
    for label, legend_indexes in reversed(list(zip(labels, rasterize_panel(panel, columns, rows), strict=True))):
        yield [
            (f"{label:>{margin}} ", None),
            *((letters[index] * cell_width, heatmap.legend[index].color) for index in legend_indexes),
        ]
    tick_line = ""
    for position, label in x.ticks:
        start = int(position / x.edges[-1] * len(columns)) * cell_width
        if not tick_line or len(tick_line) < start <= available_width + 4 - len(label):
            tick_line = tick_line.ljust(start) + label
    for text in (tick_line, x.format_title()):
        yield [(" " * (margin + 1) + text, None)]
