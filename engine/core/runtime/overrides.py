"""Parse the values that a user specifies for params, bugfixes and knobs."""

import re
from collections.abc import Iterable, Mapping

from ..dtypes import normalize_dtype, normalize_format
from ..errors import InputError
from ..ir.pack import Knob, Pack
from ..ir.types import DTYPE, FORMAT, Value, format_value
from ..limits import MAX_RANK
from ..text import describe_unknown_name, join_with_conjunction, truncate_text

_BOOLEANS = frozendict(
    {"true": True, "on": True, "yes": True, "1": True, "false": False, "off": False, "no": False, "0": False}
)
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,40})(?<!_)")


def _format_raw_value(raw_value: object) -> str:
    # `str` rejects an integer of thousands of digits.
    return format_value(raw_value) if isinstance(raw_value, int) else str(raw_value).strip()


def parse_boolean(name: str, raw_value: object) -> bool:
    """Return `raw_value` as a boolean, or raise an `InputError` that mentions `name`."""
    text = _format_raw_value(raw_value).lower()
    if text not in _BOOLEANS:
        raise InputError(f"`{name}` must be true or false, not `{truncate_text(_format_raw_value(raw_value))}`")
    return _BOOLEANS[text]


def parse_bounded_integer(name: str, raw_value: object, bounds: tuple[int, int]) -> int:
    """Return `raw_value` as an integer within the inclusive `bounds`, or raise an `InputError` that mentions `name`."""
    text = _format_raw_value(raw_value)
    if not _INTEGER.fullmatch(text) or "__" in text:
        raise InputError(f"`{name}` must be an integer, such as 64 or 8192, not `{truncate_text(text)}`")
    if not bounds[0] <= int(text) <= bounds[1]:
        raise InputError(f"`{name}` is {text}", hint=f"allowed: {bounds[0]} to {bounds[1]}")
    return int(text)


def parse_knob_value(knob: Knob, raw_value: object) -> Value:
    """Return `raw_value` as a value of `knob`, or raise `InputError`."""
    name, knob_type = knob.var.name, knob.var.type
    if knob_type == "boolean":
        return parse_boolean(name, raw_value)
    if knob.range is None:
        text = _format_raw_value(raw_value)
        if knob_type == DTYPE:
            text = normalize_dtype(text)
        elif knob_type == FORMAT:
            text = normalize_format(text)
        choices = [str(choice) for choice in knob.choices]
        matches = [text] if text in choices else [choice for choice in choices if choice.lower() == text.lower()]
        if len(matches) != 1:
            raise InputError(describe_unknown_name(f"`{name}`", text, choices))
        return matches[0]
    if knob_type == "integer":
        return parse_bounded_integer(name, raw_value, knob.range)
    return [parse_bounded_integer(name, entry, knob.range) for entry in split_shape(name, raw_value)]


def split_shape(name: str, shape: object, separator: str = r"\s*[,x]\s*|\s+") -> list[object]:
    """Return the unparsed entries of `shape`: a sequence, one number, or text that the regex `separator` splits."""
    if isinstance(shape, str):
        text = shape.strip().strip("[]()").strip().removesuffix(",")
        shape = re.split(separator, text) if text else []
    entries = list(shape) if isinstance(shape, Iterable) else [shape]
    if len(entries) > MAX_RANK:
        raise InputError(f"`{name}` has {len(entries)} entries", hint=f"the limit is rank {MAX_RANK}")
    return entries


def resolve_setting_name(pack: Pack, name: str) -> str:
    """Return the param or bugfix of `pack` that has this `name`, or the param that has this vendor name."""
    if name in pack.params or name in pack.bugfixes:
        return name
    matches = [param_name for param_name, param in pack.params.items() if param.vendor == name and name]
    if len(matches) > 1:
        alternatives = join_with_conjunction(f"`{param_name}`" for param_name in matches)
        raise InputError(
            f"the vendor name `{name}` matches several params of `{pack.name}`", hint=f"set {alternatives}"
        )
    if not matches:
        raise InputError(describe_unknown_name(f"`{pack.name}` param or bugfix", name, [*pack.params, *pack.bugfixes]))
    return matches[0]


def parse_pack_settings(pack: Pack, raw_settings: Mapping[str, object]) -> dict[str, int]:
    """Return the parsed values of `raw_settings`, by the canonical name of each param or bugfix of `pack`."""
    settings = {}
    for raw_name, value in raw_settings.items():
        name = resolve_setting_name(pack, raw_name)
        label = f"{pack.name}.{name}"
        settings[name] = (
            parse_boolean(label, value)
            if name in pack.bugfixes
            else parse_bounded_integer(label, value, pack.params[name].range)
        )
    return settings
