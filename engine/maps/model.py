"""A heatmap as plain data. Its size does not depend on the size of the sweep."""

from typing import NamedTuple

from msgspec import Struct

MIXED_CELLS_NOTE = "Thin regions are widened, and values that alternate within a cell are drawn as stripes."


class LegendEntry(NamedTuple):
    """An entry of the legend."""

    label: str
    color: str


class HeatmapCell(NamedTuple):
    """The values of the calls in one cell, as indexes into the legend and as tooltip text."""

    legend_indexes: tuple[int, ...]
    text: str


class HeatmapAxis(Struct, frozen=True):
    """A knob, divided into bins. Each value is one unit wide, so a geometric range is on a log scale.

    `edges` has the start of each bin and the end of the last. `bins` has the first and the last value of each bin.
    """

    name: str
    edges: list[int]
    bins: list[tuple[str, str]]
    ticks: list[tuple[float, str]]
    is_log: bool = False

    def format_title(self) -> str:
        """Return the knob name, marked if the scale is logarithmic."""
        return f"{self.name} (log scale)" if self.is_log else self.name

    def format_range(self, bins: range) -> str:
        """Return the knob values that `bins` cover, as `first..last`."""
        return "..".join(dict.fromkeys((self.bins[bins[0]][0], self.bins[bins[-1]][1])))


class Panel(Struct, frozen=True):
    """One platform's cells, with a row per bin of y, lowest first. `side` is `before`, `after`, `moved` or empty."""

    platform: str
    side: str
    cells: list[list[HeatmapCell]]

    def format_title(self) -> str:
        """Return the title of the panel, from its side and platform."""
        label = "Changes" if self.side == "moved" else self.side.capitalize()
        return f"{label}, on {self.platform}" if label else self.platform


class Heatmap(Struct, frozen=True):
    """Panels that share axes and a legend. With one swept knob, `y` is None and each panel has one row."""

    title: str
    field: str
    x: HeatmapAxis
    y: HeatmapAxis | None
    legend: list[LegendEntry]
    panels: list[Panel]

    def get_note(self) -> str:
        """Return `MIXED_CELLS_NOTE` if any cell has several legend entries, else an empty string."""
        is_mixed = any(len(cell.legend_indexes) > 1 for panel in self.panels for row in panel.cells for cell in row)
        return MIXED_CELLS_NOTE if is_mixed else ""
