"""Expand a param that has several values into the overrides of several comparisons."""

from ..core.errors import InputError
from ..core.runtime.overrides import resolve_setting_name
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction
lazy from ..sweep.grid import parse_integer_axis

_MAX_VALUES = 64


def expand_series(rules: Rules, params: dict[str, str]) -> list[dict[str, str]]:
    """Return a copy of `params` for each value of the one param whose text is a list or a range."""
    multivalued = [name for name, text in params.items() if "." in name and ("," in text or ".." in text)]
    if not multivalued:
        return [params]
    if multivalued[1:]:
        raise InputError(f"only one param can have several values, not {join_with_conjunction(multivalued, 'and')}")
    op, _, param_name = (name := multivalued[0]).partition(".")
    pack = rules.get_pack(op)
    if not (param := pack.params.get(resolve_setting_name(pack, param_name))):
        raise InputError(f"`{name}` is a bugfix and accepts one value: on or off")
    axis = parse_integer_axis(name, params[name], param.range)
    if axis.size > _MAX_VALUES:
        raise InputError(
            f"`{name}` has {axis.size:,} values, and the limit is {_MAX_VALUES}",
            hint="add a step, for example `0..4096:512`",
        )
    return [params | {name: str(axis.get_value(index))} for index in range(axis.size)]


def format_series_labels(params: dict[str, str], series: list[dict[str, str]]) -> list[str]:
    """Return `PARAM=VALUE` for each entry of `series`, for the param that has several values in `params`."""
    return [
        f"{name.rpartition('.')[2]}={value}"
        for settings in series
        for name, value in settings.items()
        if value != params[name]
    ]
