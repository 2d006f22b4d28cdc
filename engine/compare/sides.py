"""One side of a comparison: rules with their overrides, and an optional target platform."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..core.errors import TileRulesError
from ..core.ir.result import Result, make_invalid_result
from ..core.runtime.rules import Rules
from ..workloads.run import find_entry

# A case, or the reason why a side does not build it.
BuiltCase = dict[str, Any] | str

_CALL_ATTRIBUTES = ("op", "inputs", "outputs", "attrs")


class Side:
    """The rules of one side, and their `label` in reports. If `platform` is set, every call runs on it."""

    def __init__(self, rules: Rules, label: str, platform: str | None = None) -> None:
        self.rules = rules
        self.label = label
        self.platform = platform and rules.platforms.resolve_name(platform)

    @cached_property
    def vendor_side(self) -> Side:
        """Return this side with every bugfix disabled."""
        return Side(self.rules.variant(vendor=True), self.label, self.platform)

    def has_pack(self, pack: str) -> bool:
        """Return whether the rules contain `pack`, without loading it."""
        return pack in self.rules.source.pack_directories

    def apply_platform(self, case: Any) -> Any:
        """Return `case` with this side's platform, if the side has one."""
        return {**case, "platform": self.platform} if self.platform and isinstance(case, Mapping) else case

    def evaluate_case(self, case: Any) -> Result:
        """Return the result of `case` on this side's rules and platform."""
        return self.rules.evaluate(self.apply_platform(case))

    def evaluate_built(self, case: BuiltCase) -> Result:
        """Return the result of `case`, or an invalid result if `case` is an error message."""
        return make_invalid_result(None, case) if isinstance(case, str) else self.evaluate_case(case)

    def can_build_case(
        self, pack: str, platform_name: str, knobs: Mapping[str, object], case: Mapping[str, Any]
    ) -> bool:
        """Return whether `knobs` build exactly `case` on this side. The sides can define a knob differently."""
        try:
            return self._is_same_case(self.rules.case(pack, self.platform or platform_name, **knobs), None, case)
        except TileRulesError:
            return False

    def can_find_case(self, locator: str, platform_name: str | None, case: Mapping[str, Any]) -> bool:
        """Return whether `--case locator` yields exactly `case` on this side.

        Ids can repeat, and options can change how a call is read.
        """
        try:
            return self._is_same_case(find_entry(locator, self.rules, platform_name).case, platform_name, case)
        except TileRulesError:
            return False

    def _is_same_case(self, candidate_case: Any, platform_name: str | None, case: Mapping[str, Any]) -> bool:
        (_, actual, actual_platform), (_, expected, expected_platform) = (
            self.rules.convert_case(candidate_case, platform_name),
            self.rules.convert_case(self.apply_platform(case), None),
        )
        # `repr` distinguishes `0.0` from `-0.0`.
        return actual_platform == expected_platform and all(
            repr(getattr(actual, part)) == repr(getattr(expected, part)) for part in _CALL_ATTRIBUTES
        )
