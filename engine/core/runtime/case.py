"""Validate a case against the signature of its op, and convert between a case and its facts."""

from collections.abc import Mapping
from functools import cached_property
from itertools import islice
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, defstruct, field

from ..backends.python.functions import compile_fact_reader, get_slot_name
from ..dtypes import DTYPE_BITS, FORMATS, normalize_dtype, normalize_format
from ..errors import InputError
from ..frontend.schema_errors import iter_schema_errors
from ..ir.pack import Interface, Tensor
from ..ir.platform import Platform
from ..ir.types import EnumType
from ..limits import INT64_MAX, INT64_MIN, MAX_RANK
from ..text import append_hint

_Integer = Annotated[int, Meta(ge=INT64_MIN, le=INT64_MAX)]
_Shape = Annotated[list[Annotated[int, Meta(ge=0, le=INT64_MAX)]], Meta(max_length=MAX_RANK)]
_Value = Annotated[list[_Integer], Meta(max_length=MAX_RANK)]
_MAX_REPORTED_ERRORS = 3

# Metadata that a test list or a profile may attach to a case.
_IGNORED_KEYS = ("doc", "expect", "recorded_block_dim", "assumed")


def _define_record(name: str, fields: list[Any], **options: Any) -> Any:
    return defstruct(name, fields, forbid_unknown_fields=True, frozen=True, kw_only=True, gc=False, **options)


def _define_tensor_record(name: str, value_type: Any) -> Any:
    dtype, tensor_format = Literal[tuple(DTYPE_BITS)], Literal[FORMATS]
    return _define_record(
        name, [("dtype", dtype), ("shape", _Shape), ("format", tensor_format, "ND"), ("value", value_type, None)]
    )


TENSOR = _define_tensor_record("Tensor", Any)
_TENSOR_WITH_VALUE = _define_tensor_record("TensorWithValue", _Value | None)


def define_case_record(op: Any, inputs: Any, outputs: Any, attrs: Any) -> Any:
    """Return the record type of a case whose fields have the types `op`, `inputs`, `outputs` and `attrs`."""
    parts = {"inputs": inputs, "outputs": outputs, "attrs": attrs}
    return _define_record(
        "Case",
        [
            ("id", str | int | None, None),
            ("op", op),
            ("platform", str | Platform | None, None),
            *((name, part_type, part_type()) for name, part_type in parts.items()),
            *((name, Any, None) for name in _IGNORED_KEYS),
        ],
    )


class CaseType:
    """The record type of the cases of `op`. `read_names` has the facts that the pack reads.

    A tensor that `op` does not declare reads as absent, and such an attribute reads as its default.
    """

    def __init__(self, interface: Interface, op: str, read_names: set[str]) -> None:
        signature = interface.ops[op]

        def define_tensors_record(name: str, op_tensors: tuple[Tensor, ...]) -> Any:
            types = {
                tensor: _TENSOR_WITH_VALUE if f"{tensor.name}.value" in read_names else TENSOR for tensor in op_tensors
            }
            fields = [
                (get_slot_name(tensor.name), tensor_type | None, field(default=None, name=tensor.key))
                for tensor, tensor_type in types.items()
            ]
            return _define_record(
                name,
                fields,
                namespace={
                    get_slot_name(tensor.name): None
                    for tensor in interface.tensors.values()
                    if tensor not in op_tensors
                },
            )

        attrs = [
            (get_slot_name(name), _get_attribute_type(interface.attrs[name].type), field(default=default, name=name))
            for name, default in signature.attrs.items()
        ]
        undeclared_attrs = {
            get_slot_name(name): interface.get_attr_default(op, name)
            for name in interface.attrs
            if name not in signature.attrs
        }
        self._op = op
        self.record = define_case_record(
            Literal[op],
            define_tensors_record("Inputs", signature.inputs),
            define_tensors_record("Outputs", signature.outputs),
            _define_record("Attrs", attrs, namespace=undeclared_attrs),
        )

    def convert_case(self, case: Mapping[str, Any]) -> Any:
        """Return the typed form of `case`, or raise `InputError`."""
        try:
            return msgspec.convert(case, self.record)
        except msgspec.ValidationError, UnicodeEncodeError, OverflowError:
            return self.convert_leniently(case)

    def convert_leniently(self, case: Mapping[str, Any]) -> Any:
        """Normalize aliases and NumPy values in `case`, and return its typed form or raise `InputError`."""
        normalized_case = {key: value for key, value in case.items() if value is not None} | {"op": self._op}
        for part in ("inputs", "outputs"):
            if isinstance(tensors := normalized_case.get(part), Mapping):
                normalized_case[part] = {name: _normalize_tensor(tensor) for name, tensor in tensors.items()}
        if isinstance(attrs := normalized_case.get("attrs"), Mapping):
            normalized_case["attrs"] = {name: _convert_numpy_value(value) for name, value in attrs.items()}
        try:
            return msgspec.convert(normalized_case, self.record)
        except msgspec.ValidationError as error:
            raise InputError("; ".join(self._describe_errors(normalized_case)) or str(error)) from None
        except (UnicodeEncodeError, OverflowError) as error:
            raise InputError(f"the case has a value that JSON cannot represent: {error}") from None

    def _describe_errors(self, case: Mapping[str, Any]) -> list[str]:
        try:
            errors = list(islice(iter_schema_errors(case, self._schema), _MAX_REPORTED_ERRORS))
        except RecursionError, ValueError:
            # jsonschema prints each invalid value, and some are too deep or too long to print.
            return []
        return [
            append_hint(f"`{error.path}`: {error.message}" if error.path else error.message, error.hint)
            for error in errors
        ]

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return msgspec.json.schema(self.record)


class FactExtractor:
    """Converts a typed case to its facts: the value of each variable that the rules can read, by name."""

    def __init__(self, interface: Interface) -> None:
        self._read_facts = compile_fact_reader(interface)
        self._fact_names = [fact.name for fact in interface.list_facts()]
        self._value_names = [f"{name}.value" for name in interface.tensors]

    def extract_facts(self, typed_case: Any) -> dict[str, Any]:
        """Return the facts of `typed_case` by name."""
        facts = dict(zip(self._fact_names, self._read_facts(typed_case), strict=True))
        for name in self._value_names:
            # A `value` that no step reads is not validated, so it may have any type.
            if not (isinstance(facts[name], list) and all(type(entry) is int for entry in facts[name])):
                facts[name] = []
        return facts


def build_case(
    interface: Interface, facts: Mapping[str, Any], platform: str | Platform, *, omit_default_attrs: bool = False
) -> dict[str, Any]:
    """Return the JSON form of the case that has `facts`, on `platform`."""
    signature = interface.ops[facts["op"]]
    return {
        "op": facts["op"],
        "platform": msgspec.to_builtins(platform),
        "inputs": _build_tensors(signature.inputs, facts),
        "outputs": _build_tensors(signature.outputs, facts),
        "attrs": {
            name: facts[name]
            for name, default in signature.attrs.items()
            if not (omit_default_attrs and facts[name] == default)
        },
    }


def _build_tensors(tensors: tuple[Tensor, ...], facts: Mapping[str, Any]) -> dict[str, Any]:
    return {tensor.key: _build_tensor(tensor.name, facts) for tensor in tensors if facts[f"{tensor.name}.given"]}


def _build_tensor(name: str, facts: Mapping[str, Any]) -> dict[str, Any]:
    tensor = {"dtype": facts[f"{name}.dtype"], "shape": list(facts[f"{name}.shape"])}
    if facts[f"{name}.format"] != "ND":
        tensor["format"] = facts[f"{name}.format"]
    if facts[f"{name}.has_value"]:
        tensor["value"] = list(facts[f"{name}.value"])
    return tensor


def _get_attribute_type(value_type: object) -> Any:
    if isinstance(value_type, EnumType):
        return str
    return {"integer": _Integer, "boolean": bool, "float": float}[str(value_type)]


def _normalize_tensor(tensor: object) -> object:
    if not isinstance(tensor, Mapping):
        return tensor
    tensor = dict(tensor)
    for key, normalize in (("dtype", normalize_dtype), ("format", normalize_format)):
        if isinstance(tensor.get(key), str):
            tensor[key] = normalize(tensor[key])
    for key in ("shape", "value"):
        if key in tensor:
            entries = _convert_numpy_value(tensor[key])
            tensor[key] = list(map(_convert_numpy_value, entries)) if isinstance(entries, list | tuple) else entries
    return tensor


def _convert_numpy_value(value: Any) -> Any:
    """Return a NumPy scalar or array as a Python number or list, and any other `value` unchanged."""
    return value.tolist() if hasattr(value, "tolist") else value
