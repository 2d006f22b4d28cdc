"""Build the example of a changed call: both results, the cause, and the commands that reproduce it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..analysis.commands import format_case_command, format_knob_arguments, format_shell_command
from ..analysis.search.candidates import Candidate
from ..core.errors import TileRulesError
from ..core.ir.types import format_value
from ..core.runtime.explanation import Explanation
from ..workloads.calls import WorkloadEntry
from .divergence import find_cause
from .model import Example
from .sides import BuiltCase, Side


class KnobValues(NamedTuple):
    """The knobs that built a call. `values` can include platform fields."""

    platform_name: str
    values: dict[str, Any]


def get_knob_values(call: Candidate) -> KnobValues | None:
    """Return the knobs and platform overrides of `call`, or None if it was not built from knobs."""
    return None if call.knobs is None else KnobValues(call.platform_name, call.knobs | call.platform_overrides)


def explain_both_sides(
    old: Side, new: Side, case: BuiltCase, new_case: BuiltCase | None = None
) -> tuple[Explanation, Explanation] | None:
    """Explain `case` on `old` and `new_case` (default: `case`) on `new`. Return None if either is malformed."""
    try:
        return old.rules.explain(old.apply_platform(case)), new.rules.explain(new.apply_platform(new_case or case))
    except TileRulesError:
        return None


def build_example(
    old: Side,
    new: Side,
    pack: str,
    case: dict[str, Any],
    knobs: KnobValues | None,
    name: str = "",
    locator: str = "",
    side_cases: tuple[BuiltCase, BuiltCase] | None = None,
) -> Example:
    """Return the example for `case`.

    `locator` is the `--case` argument for a call from a file. `side_cases` has each side's version of `case`.
    """
    old_case, new_case = side_cases or (case, case)

    def format_command(side: Side, case: BuiltCase) -> str:
        if not side.rules.source.pack_directories:
            return "# this side has no rules"
        if isinstance(case, str):
            return "# this side does not build the call"
        if knobs and side.can_build_case(pack, knobs.platform_name, knobs.values, case):
            arguments = format_knob_arguments(
                side.rules.get_pack(pack), side.platform or knobs.platform_name, knobs.values
            )
            return format_shell_command("eval", side.rules, pack, arguments)
        platform_name = platform if isinstance(platform := side.apply_platform(case)["platform"], str) else None
        if locator and side.can_find_case(locator, platform_name, case):
            arguments = ["--case", locator, *(["--platform", platform_name] if platform_name else [])]
            return format_shell_command("eval", side.rules, pack, arguments)
        return format_case_command("eval", side.rules, pack, side.apply_platform(case))

    explanations = explain_both_sides(old, new, old_case, new_case)
    cause, region = find_cause(*explanations) if explanations else (None, None)
    building_side = old if old.has_pack(pack) and not isinstance(old_case, str) else new
    if knobs and not name:
        arguments = format_knob_arguments(building_side.rules.get_pack(pack), knobs.platform_name, knobs.values)
        assignments = [argument for argument in arguments if "=" in argument]
        # Include the knob that bounds the region, even if it has its default value.
        region_knobs = [
            f"{knob}={format_value(value)}" for knob, value in knobs.values.items() if region and region.column == knob
        ]
        knob_text = " ".join(dict.fromkeys(region_knobs + assignments)) or "the default knobs"
        name = f"{knob_text} on {old.platform or knobs.platform_name}"
    example = Example(
        pack=pack,
        call=name or _describe_case(old.apply_platform(case)),
        case=old.apply_platform(case),
        before=old.evaluate_built(old_case),
        after=new.evaluate_built(new_case),
        commands=(format_command(old, old_case), format_command(new, new_case)),
        vendor=old.rules.vendor and new.rules.vendor,
        knobs=knobs.values if knobs else None,
        cause=cause,
        region=region.text if region else None,
    )
    example.rejection = explanations[1].trace.rejection if explanations else None
    return example


def _describe_case(case: Mapping[str, Any]) -> str:
    platform = case["platform"] if isinstance(case["platform"], str) else "a synthetic platform"
    return f"{' '.join(WorkloadEntry('', '', 0, case).describe_call()).strip()} on {platform}"
