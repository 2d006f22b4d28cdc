"""The ABI between Python and C++: calls and results are sequences of 64-bit integers in a fixed order."""

import struct
from itertools import batched
from typing import Any

from ...ir.pack import TENSOR_FACTS, Pack
from ...ir.plan import PLAN_INTEGER_CTYPES, PLAN_SCALAR_FIELDS
from ...ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ...ir.result import Outcome, Result
from ...ir.steps import StructField
from ...ir.traversal import collect_read_names
from ...ir.types import DTYPE, FORMAT, EnumType, Type
from ..cpp.declarations import collect_check_names
from ..python.functions import compile_fact_reader

_FIXED_SLOTS = ("check", "invalid", "faults", "fingerprint", "measured", "layout", *PLAN_SCALAR_FIELDS)
_DOUBLE, _INT64 = struct.Struct("d"), struct.Struct("q")


def encode_float(value: float) -> int:
    """Return the bits of the double `value` as an int64."""
    bits: int = _INT64.unpack(_DOUBLE.pack(value))[0]
    return bits


def list_field_slots(field: StructField) -> list[str]:
    """Return the slot names of `field`. An array has its length first.

    Fields of different structs share their slots if they have the same name and kind.
    """
    if field.length:
        return [f"length.{field.name}", *(f"entry{index}.{field.name}" for index in range(field.length))]
    return [f"{'float' if field.ctype == 'float32' else 'data'}.{field.name}"]


class ResultLayout:
    """The slots of one result. `check` is 0 for a plan; `invalid` is 1 if the knobs do not build a valid call."""

    def __init__(self, pack: Pack) -> None:
        self.pack = pack
        self.checks = collect_check_names(pack)
        data = (name for layout in pack.structs.values() for field in layout.fields for name in list_field_slots(field))
        self.data = list(dict.fromkeys(data))
        self.measures = [f"measure.{name}" for name in pack.measures.docs]
        self.index = {name: index for index, name in enumerate((*_FIXED_SLOTS, *self.data, *self.measures))}
        self.past_int64 = self.checks.index("past_int64")

    def list_outcomes(self) -> list[Outcome]:
        """Return the templates, then the checks: a rejection's index is its `check` slot plus the template count."""
        return [*map(Outcome, self.pack.template.values), *(Outcome(check=check) for check in self.checks)]

    def decode_faults(self, mask: int) -> list[str]:
        """Return the names of the bugfixes whose bits are set in `mask`."""
        return [name for name, bugfix in self.pack.bugfixes.items() if mask >> bugfix.flag.bit & 1]

    def decode_result(self, case_id: str | int | None, integers: list[int]) -> Result:
        """Return the result for the slot values `integers`. A rejection has no message."""
        pack, slots = self.pack, dict(zip(self.index, integers, strict=True))
        provenance, faults = pack.build_provenance(), self.decode_faults(slots["faults"])
        if slots["check"]:
            return Result(case_id, "rejected", faults, rules=provenance, check=self.checks[slots["check"]])
        data: dict[str, Any] = {}
        for field in list(pack.structs.values())[slots["layout"]].fields if pack.structs else ():
            first, *entries = (slots[name] for name in list_field_slots(field))
            if field.length:
                data[field.name] = entries[:first]
            elif field.ctype == "float32":
                data[field.name] = _DOUBLE.unpack(_INT64.pack(first))[0]
            else:
                data[field.name] = first
        tiling_key, block_dim, workspace, schedule_mode = (slots[name] for name in PLAN_INTEGER_CTYPES)
        template = pack.template.values[slots["template"]]
        return Result(
            case_id, "ok", faults, template, tiling_key, block_dim, workspace, schedule_mode, data, provenance
        )

    def encode_result(self, result: Result, struct_name: str | None, measures: dict[str, int]) -> dict[str, int]:
        """Return the slot values for `result` of the Python engine. Unsigned values above int64 wrap, as in C++."""
        pack = self.pack
        slots = dict.fromkeys(self.index, 0)
        slots["faults"] = sum(1 << pack.bugfixes[name].flag.bit for name in result.faults)
        if result.status != "ok":
            return slots | {
                "check": self.checks.index(result.check or "invalid_call"),
                "invalid": result.status == "invalid",
            }
        slots |= {name: getattr(result, name) for name in PLAN_INTEGER_CTYPES}
        slots["template"] = pack.template.values.index(str(result.template))
        if struct_name and result.tiling_data is not None:
            slots["layout"] = list(pack.structs).index(struct_name)
            fields = pack.structs[struct_name].fields
            for field in fields:
                stored = result.tiling_data[field.name]
                entries = (
                    [len(stored), *stored]
                    if isinstance(stored, list)
                    else [encode_float(stored) if isinstance(stored, float) else stored]
                )
                slots |= zip(list_field_slots(field), entries, strict=False)
            names = (name for field in fields for name in list_field_slots(field))
            slots["fingerprint"] = sum(_hash_field(index, slots[name]) for index, name in enumerate(names))
        if measures and all(integer.bit_length() < 64 for integer in measures.values()):
            slots |= {"measured": 1} | {f"measure.{name}": integer for name, integer in measures.items()}
        return {name: (integer + 2**63) % 2**64 - 2**63 for name, integer in slots.items()}


# A fingerprint is the sum of a non-linear hash of each (index, value). In a linear checksum, changes to two fields can
# cancel. The hash is SplitMix64's, a bijection for each index, so a change to a single field is always detected.
_INDEX_STEP = 0x9E3779B97F4A7C15
_HASH_ROUNDS = ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB))
_FINAL_SHIFT = 31
_MASK = 2**64 - 1

HASH_FIELD_CPP = f"""\
inline u64 hash_field(u64 index, u64 value) {{
  value += (index + 1) * {_INDEX_STEP}u;
  {" ".join(f"value = (value ^ value >> {shift}) * {factor}u;" for shift, factor in _HASH_ROUNDS)}
  return value ^ value >> {_FINAL_SHIFT};
}}
"""


def _hash_field(index: int, value: int) -> int:
    """Return the same hash as `HASH_FIELD_CPP`."""
    value = (value + (index + 1) * _INDEX_STEP) & _MASK
    for shift, factor in _HASH_ROUNDS:
        value = (value ^ value >> shift) * factor & _MASK
    return value ^ value >> _FINAL_SHIFT


def encode_scalar(value_type: Type, value: Any) -> int:
    """Return the integer for `value`. A string that an open enum does not list gets the header parser's code."""
    if not isinstance(value_type, EnumType):
        return encode_float(value) if value_type == "float" else int(value)
    if value in value_type.values:
        return value_type.values.index(value)
    lowercase_values = [enum_value.encode().lower() for enum_value in value_type.values]
    text = value.encode(errors="replace").lower()
    return len(value_type.values) + (1 + lowercase_values.index(text) if text in lowercase_values else 0)


class CallEncoder:
    """Encodes typed cases of `pack` in the order that the generated `read_call` expects."""

    def __init__(self, pack: Pack) -> None:
        interface, read_names = pack.interface, collect_read_names(pack.steps)
        self._read_facts = compile_fact_reader(interface)
        self._scalar_types = [fact.type for fact in (interface.op, *interface.attrs.values())]
        # A `value` that no step reads is not validated, so it may hold anything.
        self._is_value_read = [f"{name}.value" in read_names for name in interface.tensors]

    def encode_call(self, case: Any, platform: Platform) -> list[int]:
        """Return the integers that represent the typed `case` on `platform`."""
        facts = self._read_facts(case)
        integers = [getattr(platform, name) for name in PLATFORM_FIELD_LIMITS]
        integers += map(encode_scalar, self._scalar_types, facts, strict=False)
        tensors = zip(
            batched(facts[len(self._scalar_types) :], len(TENSOR_FACTS), strict=True), self._is_value_read, strict=True
        )
        for (is_given, dtype, tensor_format, shape, has_value, value), is_value_read in tensors:
            if is_given:
                integers += encode_scalar(DTYPE, dtype), encode_scalar(FORMAT, tensor_format), has_value
                integers += len(shape), *shape
                integers += (len(value), *value) if is_value_read else (0,)
            else:
                integers += 0, 0, 0, 0, 0
        return integers
