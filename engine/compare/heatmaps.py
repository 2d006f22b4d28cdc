"""Build heatmaps of a change: over a sweep, or over the two most informative knobs around an example."""

from collections.abc import Iterator
from typing import Any

from ..core.errors import TileRulesError
from ..core.ir.result import is_identical
from ..core.runtime.knobs import require_knob_program
from ..maps.axes import can_map
from ..maps.building import change_map
from ..maps.model import Heatmap
from ..sweep.grid import Grid
from .comparison import WorkloadOptions, build_sweep_grid
from .model import Comparison, Example
from .sides import Side

_MAX_HEATMAPS = 3
_MAX_SCALE_STEPS = 48
_STEPS_PER_DOUBLING = 4
_MIN_AXIS_LIMIT = 1024


def build_whatif_heatmaps(
    result: Comparison, old: Side, new: Side, workload_options: WorkloadOptions, field: str | None, *, is_required: bool
) -> list[Heatmap]:
    """Return the heatmap of the sweep, or else heatmaps of the examples.

    If `is_required`, raise an error for a sweep that cannot be drawn.
    """
    if workload_options.sweep:
        try:
            grid = build_sweep_grid(old.rules, workload_options, [pack.pack for pack in result.packs if pack.versions])
            if is_required or can_map(grid):
                field = field or next(
                    (choose_changed_field(transition.example) for transition in result.moves), "template"
                )
                return [
                    build_sweep_heatmap(
                        old,
                        new,
                        workload_options.op or grid.pack.name,
                        workload_options.platform,
                        dict(workload_options.sweep),
                        field,
                    )
                ]
        except TileRulesError:
            # A sweep that only one side can build has counts, but no heatmap.
            if is_required:
                raise
    return build_example_heatmaps(result, old, new, field)


def build_example_heatmaps(result: Comparison, old: Side, new: Side, field: str | None) -> list[Heatmap]:
    """Return one heatmap for each changed pack in `result`, around its first example that was built from knobs."""
    heatmaps: list[Heatmap] = []
    for pack in result.packs:
        candidates = (
            build_example_heatmap(old, new, example, field) for example in result.examples if example.pack == pack.pack
        )
        if len(heatmaps) < _MAX_HEATMAPS and (first := next(filter(None, candidates), None)):
            heatmaps.append(first)
    return heatmaps


def build_sweep_heatmap(
    old: Side, new: Side, pack: str, platform_name: str | None, ranges: dict[str, object], field: str
) -> Heatmap:
    """Return the heatmap of the changes to `field` over the knob `ranges` of `pack`."""
    before, after = (
        Grid(side.rules, pack, ranges, [side_platform] if (side_platform := side.platform or platform_name) else [])
        for side in (old, new)
    )
    return change_map(old.rules, new.rules, before, field, after)


def build_example_heatmap(old: Side, new: Side, example: Example, field: str | None = None) -> Heatmap | None:
    """Return a heatmap around `example`, or None unless both sides build its call from its knobs."""
    platform_name, pack = example.case["platform"], example.pack
    if example.knobs is None or not isinstance(platform_name, str):
        return None
    if not all(
        side.has_pack(pack) and side.can_build_case(pack, platform_name, example.knobs, example.case)
        for side in (old, new)
    ):
        return None
    # For this few calls, the Python engine finishes before a native build would.
    old, new = (
        Side(side.rules.variant(vendor=example.vendor or None, engine="python"), side.label, side.platform)
        for side in (old, new)
    )
    knobs = {
        name: knob.default for name, knob in require_knob_program(old.rules.get_pack(pack)).knobs.items()
    } | example.knobs
    axes = sorted(_iter_scored_axes(old, new, pack, platform_name, knobs), key=lambda axis: -axis[0])[:2]
    axes = axes[:1] + [axis for axis in axes[1:] if axis[0] >= 1]
    ranges: dict[str, Any] = dict(knobs)
    for _, name, index, values in axes:
        ranges = _replace_knob(ranges, name, index, values)
    return (
        build_sweep_heatmap(old, new, pack, platform_name, ranges, field or choose_changed_field(example))
        if axes
        else None
    )


def choose_changed_field(example: Example) -> str:
    """Return the first scalar field that differs in `example`, or "template"."""
    before, after = example.before, example.after
    if before.get_outcome() != after.get_outcome():
        return "template"
    old_data, new_data = before.tiling_data or {}, after.tiling_data or {}
    plan_fields = [
        name for name in ("block_dim", "workspace", "tiling_key") if getattr(before, name) != getattr(after, name)
    ]
    data_fields = [
        name
        for name, value in old_data.items()
        if not is_identical(new_data.get(name, value), value) and not isinstance(value, list)
    ]
    return [*plan_fields, *data_fields, "template"][0]


def _replace_knob(knobs: dict[str, Any], name: str, index: int | None, value: object) -> dict[str, Any]:
    return knobs | {name: value if index is None else [*knobs[name][:index], value, *knobs[name][index + 1 :]]}


def _iter_scored_axes(
    old: Side, new: Side, pack: str, platform_name: str, knobs: dict[str, Any]
) -> Iterator[tuple[float, str, int | None, list[int]]]:
    """Yield (score, knob, index, values) for each integer knob or list element.

    The score is high if most values have a plan and only some of them change.
    """
    new_knobs = require_knob_program(new.rules.get_pack(pack)).knobs
    for name, knob in require_knob_program(old.rules.get_pack(pack)).knobs.items():
        if not (knob.range and name in new_knobs and (new_range := new_knobs[name].range)):
            continue
        for index, current_value in enumerate(knobs[name]) if isinstance(knobs[name], list) else [(None, knobs[name])]:
            low = max(knob.range[0], new_range[0], 1)
            high = min(knob.range[1], new_range[1], max(8 * current_value, _MIN_AXIS_LIMIT))
            if not low <= current_value <= high or high - low < 4:
                continue
            # The geometric scale includes the example's value, so a change at a single value is visible.
            scale = (
                round(current_value * 2 ** (step / _STEPS_PER_DOUBLING))
                for step in range(-_MAX_SCALE_STEPS, _MAX_SCALE_STEPS)
            )
            values = sorted({value for value in scale if low <= value <= high})
            pairs = [
                _evaluate_sides(old, new, pack, platform_name, _replace_knob(knobs, name, index, value))
                for value in values
            ]
            plan_ratio = sum(pair[0][0] is None or pair[1][0] is None for pair in pairs if pair) / len(pairs)
            change_flags = {pair[0] != pair[1] for pair in pairs if pair and None in (pair[0][0], pair[1][0])}
            varies = len({repr(pair) for pair in pairs}) > 1
            score = (plan_ratio if varies else 0.0) + (1 if len(change_flags) > 1 else 0)
            yield score, name, index, values


def _evaluate_sides(
    old: Side, new: Side, pack: str, platform_name: str, knobs: dict[str, Any]
) -> list[tuple[object, ...]]:
    try:
        case = old.rules.case(pack, platform_name, **knobs)
    except TileRulesError:
        return []
    return [side.evaluate_case(case).get_comparison_key() for side in (old, new)]
