"""Parses `attrInfo`, in which a profiler database records the attributes and host tensor values of a call."""

import re
from typing import NamedTuple

from ..core.errors import InputError
from ..core.ir.types import EnumType
from ..core.limits import INT64_MAX, INT64_MIN
from ..core.runtime.overrides import parse_bounded_integer
from .import_rules import Case, ImportRules

_INDEXED_KEY = re.compile(r"(attr|input)_([0-9]{1,4})")
_LARGE_INTEGER = re.compile(r"[0-9]{19,20}")
# An attribute that is launched as a dtype is printed by name, not by code. It is inferred from the outputs instead.
_DTYPE_PREFIX = "DT_"


class RecordedAttributes(NamedTuple):
    """The parsed `attrInfo` of a call. `input_values` has the values of constant inputs, by input name."""

    attrs: dict[str, object]
    input_values: dict[str, list[int]]

    def set_input_values(self, import_rules: ImportRules, case: Case) -> None:
        """Set the recorded values of the constant inputs in `case`."""
        for name, values in self.input_values.items():
            import_rules.set_value(case, name, values)


def parse_attr_info(import_rules: ImportRules, op: str, text: str) -> RecordedAttributes:
    """Parse the entries `NAME:VALUE`, `attr_INDEX:VALUE` and `input_INDEX:V,V,` of `text`, which `|` separates.

    An entry is ignored if it is empty or names no attribute or constant input of `op`, such as `IsStaticKernel`.
    """
    recorded, signature = RecordedAttributes({}, {}), import_rules.interface.ops[op]
    for entry in text.split("|"):
        key, _, value = (part.strip() for part in entry.partition(":"))
        if not value:
            continue
        name: str | None = import_rules.resolve_name(key)
        if match := _INDEXED_KEY.fullmatch(key):
            names = list(signature.attrs) if match[1] == "attr" else [tensor.key for tensor in signature.inputs]
            name = dict(enumerate(names)).get(int(match[2]))
        try:
            if name in import_rules.constants:
                items = filter(None, map(str.strip, value.split(",")))
                recorded.input_values[name] = [
                    parse_bounded_integer(name, item, (INT64_MIN, INT64_MAX)) for item in items
                ]
            elif name in signature.attrs and not value.startswith(_DTYPE_PREFIX):
                recorded.attrs[name] = _parse_attribute(import_rules, name, value)
        except InputError as error:
            raise InputError(f"attrInfo: {error.message}", hint=error.hint) from None
    return recorded


def _parse_attribute(import_rules: ImportRules, name: str, text: str) -> object:
    attribute_type = import_rules.interface.attrs[name].type
    if isinstance(attribute_type, EnumType):
        # The pack's own checks reject an unknown string.
        return text
    # The `NAME:VALUE` form prints a negative integer as a uint64.
    if attribute_type == "integer" and _LARGE_INTEGER.fullmatch(text) and INT64_MAX < int(text) < 2**64:
        return int(text) - 2**64
    return import_rules.parse_attribute(name, text)[1]
