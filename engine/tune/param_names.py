"""Resolves the param names that `tune` and `experiment` take."""

from ..core.errors import InputError
from ..core.ir.pack import Pack
from ..core.runtime.overrides import resolve_setting_name


def resolve_param_name(pack: Pack, name: str) -> str:
    """Return the canonical name of the param `name`, which is written as `PARAM` or `OP.PARAM`."""
    prefix, _, suffix = name.partition(".")
    operator_names = {operator_name.lower() for operator_name in (pack.name, *pack.interface.ops)}
    unprefixed_name = suffix if suffix and prefix.lower() in operator_names else name
    resolved_name = resolve_setting_name(pack, unprefixed_name)
    if resolved_name not in pack.params:
        raise InputError(f"`{name}` is a bugfix, not a param")
    return resolved_name
