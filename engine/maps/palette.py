"""Colours for colour-blind readers: Okabe and Ito's seven, then some of Paul Tol's, ColorBrewer's and viridis."""

from collections.abc import Sequence

# Consecutive colours differ most, because consecutive templates of a pack tend to be adjacent on a heatmap.
_CATEGORY_COLORS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#332288", "#44bb99", "#882255"),
    *("#bbcc33", "#77aadd", "#aa4499", "#eedd88", "#117733", "#ee8866", "#99ddff", "#994455", "#999933", "#ffaabb"),
)
_CHANGE_COLORS = ("#b2182b", "#762a83", "#f4a582", "#053061", "#c2a5cf", "#8c510a", "#ee3377", "#01665e")
_REJECTION_COLORS = ("#8c8c8c", "#5f5f5f", "#b3b3b3", "#757575", "#a0a0a0", "#4a4a4a")
_VIRIDIS = (
    "#440154",
    "#482878",
    "#3e4989",
    "#31688e",
    "#26828e",
    "#1f9e89",
    "#35b779",
    "#6ece58",
    "#b5de2b",
    "#fde725",
)

BLANK = "#e9e4d8"
MAX_SCALE_STEPS = len(_VIRIDIS)


def get_category_color(index: int) -> str:
    """Return the colour of the template or other category at `index`."""
    return _get_cyclic_color(_CATEGORY_COLORS, index)


def get_change_color(index: int) -> str:
    """Return the colour of the kind of change at `index`."""
    return _get_cyclic_color(_CHANGE_COLORS, index)


def get_rejection_color(index: int) -> str:
    """Return the grey of the rejecting check at `index`."""
    return _get_cyclic_color(_REJECTION_COLORS, index)


def get_scale_color(index: int, step_count: int) -> str:
    """Return the colour of step `index` on a numeric scale of `step_count` steps."""
    return _VIRIDIS[round(index * (MAX_SCALE_STEPS - 1) / (step_count - 1)) if step_count > 1 else MAX_SCALE_STEPS // 2]


def choose_text_color(color: str) -> str:
    """Return near-black or white, whichever is readable on the background `color`."""
    red, green, blue = bytes.fromhex(color[1:])
    return "#111111" if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else "#ffffff"


def _get_cyclic_color(colors: Sequence[str], index: int) -> str:
    return colors[index % len(colors)]
