"""Build a case from the knobs of a pack."""

from collections.abc import Mapping
from typing import Any

import msgspec

from ..backends.python.functions import compile_knob_program
from ..errors import InputError
from ..frontend.platforms import Platforms
from ..ir.expressions import Var
from ..ir.pack import Knob, KnobProgram, Pack
from ..ir.platform import PLATFORM_FIELD_LIMITS
from ..ir.result import Result
from ..ir.types import Value
from ..text import describe_unknown_name
from .case import build_case
from .overrides import parse_bounded_integer, parse_knob_value

PLATFORM_KNOBS = frozendict(
    {name: Knob(Var("integer", name), 0, (0, limit), (), "") for name, limit in PLATFORM_FIELD_LIMITS.items()}
)


def require_knob_program(pack: Pack) -> KnobProgram:
    """Return the knob program of `pack`, or raise `InputError` if it has none."""
    if pack.knob_program is None:
        raise InputError(f"the pack `{pack.name}` has no `knobs.yaml`", hint="read the call from a case file")
    return pack.knob_program


def resolve_knob_name(knob_program: KnobProgram, raw_name: str) -> str:
    """Return the knob or platform field that `raw_name` names, ignoring letter case, or raise `InputError`."""
    names = {name.lower(): name for name in (*knob_program.knobs, *PLATFORM_FIELD_LIMITS)}
    if raw_name not in knob_program.knobs and raw_name.strip().lower() not in names:
        raise InputError(describe_unknown_name("knob", raw_name, names.values()))
    return raw_name if raw_name in knob_program.knobs else names[raw_name.strip().lower()]


def parse_knobs(knob_program: KnobProgram, raw_values: Mapping[str, object]) -> tuple[dict[str, Value], dict[str, int]]:
    """Return the value of every knob, from `raw_values` or its default, and the platform fields in `raw_values`."""
    knobs: dict[str, Value] = {}
    platform_overrides: dict[str, int] = {}
    for raw_name, raw_value in raw_values.items():
        name = resolve_knob_name(knob_program, raw_name)
        if name in knobs or name in platform_overrides:
            raise InputError(f"`{name}` is given twice")
        if name in PLATFORM_FIELD_LIMITS:
            platform_overrides[name] = parse_bounded_integer(name, raw_value, (0, PLATFORM_FIELD_LIMITS[name]))
        else:
            knobs[name] = parse_knob_value(knob_program.knobs[name], raw_value)
    return {name: knobs.get(name, knob.default) for name, knob in knob_program.knobs.items()}, platform_overrides


class CaseBuilder:
    """The compiled knob program of a pack."""

    def __init__(self, pack: Pack, platforms: Platforms) -> None:
        self._interface = pack.interface
        self._knob_program = require_knob_program(pack)
        self._platforms = platforms
        self._build_facts = compile_knob_program(pack, self._knob_program)

    def build_case(self, raw_values: Mapping[str, object], platform_name: str | None) -> dict[str, Any]:
        """Return the case for the knobs and platform fields in `raw_values`."""
        knobs, platform_overrides = parse_knobs(self._knob_program, raw_values)
        platform_name = self._platforms.resolve_name(platform_name or self._knob_program.platform)
        platform = msgspec.structs.replace(self._platforms[platform_name], **platform_overrides)
        facts, _ = self._build_facts(knobs, platform)
        if isinstance(facts, Result):
            raise InputError(f"cannot build a call from these knobs: {facts.message}")
        return build_case(self._interface, facts, platform if platform_overrides else platform_name)
