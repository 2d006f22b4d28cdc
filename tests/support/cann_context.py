"""Runs exported tiling functions on cases, through the stub context in `cann/`."""

import ctypes
import struct
import subprocess
from array import array
from pathlib import Path

import msgspec

from tests.support.header_tools import export_pack
from tilerules.core.backends.cpp.header import get_namespace
from tilerules.core.backends.native.build import find_compiler
from tilerules.core.dtypes import CANN_DTYPE_NAMES, DTYPE_BITS, FORMATS

STUB_DIRECTORY = Path(__file__).parent / "cann"
DTYPES = [*DTYPE_BITS, "string", "undefined"]
TENSOR_FORMATS = [*FORMATS, "MD"]
# In the order that the driver reads them.
_PLATFORM_FIELDS = ("arch", "aic_cores", "aiv_cores", "ub_bytes", "lib_workspace_bytes")


def _get_c_type(field):
    scalar = ctypes.c_float if field.ctype == "float32" else getattr(ctypes, f"c_{field.ctype}")
    return scalar * field.length if field.length else scalar


def build_c_struct(layout):
    """Return the `ctypes.Structure` of `layout`, which has the offsets that the host's C compiler uses."""
    fields = [(field.name, _get_c_type(field)) for field in layout.fields]
    return type(layout.name, (ctypes.Structure,), {"_fields_": fields})


def _pad_to_int64(content):
    return content + bytes(-len(content) % 8)


def format_expected_line(rules, case):
    """Return the line that the driver prints for `case` if the tiling function agrees with `rules`."""
    result = rules.evaluate(case)
    if result.status != "ok":
        return f"failed {result.check}"
    data, layouts = result.tiling_data, rules.get_pack(case["op"]).structs.values()
    (layout,) = (layout for layout in layouts if [field.name for field in layout.fields] == list(data))
    field_values = (tuple(value) if isinstance(value, list) else value for value in data.values())
    struct_bytes = bytes(build_c_struct(layout)(*field_values))
    scalars = f"{result.tiling_key} {result.block_dim} {result.workspace} {result.schedule_mode}"
    return f"ok {scalars} {_pad_to_int64(struct_bytes).hex()}"


def _encode_bytes(content):
    integers = array("q", _pad_to_int64(content))
    return [len(integers), *integers]


def _encode_tensor(tensor):
    if tensor is None:
        return [0]
    value = array("i" if tensor["dtype"] == "int32" else "q", tensor.get("value") or [])
    dtype_index, format_index = DTYPES.index(tensor["dtype"]), TENSOR_FORMATS.index(tensor.get("format", "ND"))
    shape, is_on_host = tensor["shape"], not tensor.get("on_device")
    return [1, dtype_index, format_index, len(shape), *shape, is_on_host, *_encode_bytes(value.tobytes())]


def _encode_attribute(value_type, value):
    match value_type:
        case "float":
            return _encode_bytes(bytes(ctypes.c_float(value)))
        case "integer":
            return _encode_bytes(struct.pack("q", value))
        case "boolean":
            return _encode_bytes(struct.pack("?", value) + b"\xab" * 7)
        case _:
            return _encode_bytes(value.encode() + b"\0")


class TilingProgram:
    """An executable, built in `build_directory`, that calls the exported tiling functions of `packs`.

    If the compiler `flags` are None, the executable that is already there is used.
    """

    def __init__(
        self, rules, packs, build_directory, flags, *, runtime_params=False, driver=STUB_DIRECTORY / "driver.h"
    ):
        self._rules, self._path = rules, build_directory / "tiling"
        self._packs_by_op = {op: rules.get_pack(pack) for pack in packs for op in rules.get_pack(pack).interface.ops}
        if flags is None:
            return
        for pack in packs:
            export_pack(rules, pack, build_directory, runtime_params=runtime_params)
        functions = ", ".join(f"{get_namespace(pack)}::cann::{op}Tiling" for op, pack in self._packs_by_op.items())
        dtypes = ", ".join(f"ge::DT_{CANN_DTYPE_NAMES.get(name, name.upper())}" for name in DTYPES)
        formats = ", ".join(f"ge::FORMAT_{name}" for name in TENSOR_FORMATS)
        lines = [
            "static const char* failed_check;",
            "#define TILERULES_ON_REFUSAL(context, check) failed_check = check",
            *(f'#include "{pack}_tiling.cpp"' for pack in packs),
            f"ge::graphStatus (*const ops[])(gert::TilingContext*) = {{{functions}}};",
            f"const ge::DataType dtypes[] = {{{dtypes}}};",
            f"const int formats[] = {{{formats}}};",
            f'#include "{driver}"',
        ]
        source_path = build_directory / "main.cpp"
        source_path.write_text("\n".join(lines) + "\n")
        subprocess.run([*find_compiler(), source_path, *flags, f"-I{driver.parent}", "-o", self._path], check=True)

    def run_cases(self, cases, capacity=4096):
        """Return the driver's output line for each of `cases`. The tiling data buffer has `capacity` bytes."""
        integers = array("q", (integer for case in cases for integer in self._encode_call(case, capacity)))
        process = subprocess.run([self._path], input=integers.tobytes(), stdout=subprocess.PIPE, check=True)
        return process.stdout.decode().splitlines()

    def _encode_call(self, case, capacity):
        interface, platform = self._packs_by_op[case["op"]].interface, case["platform"]
        signature, attrs = interface.ops[case["op"]], case.get("attrs", {})
        if isinstance(platform, str):
            platform = msgspec.to_builtins(self._rules.platforms[platform])
        yield list(self._packs_by_op).index(case["op"])
        yield from (platform[name] for name in _PLATFORM_FIELDS)
        yield capacity
        for direction, tensors in (("inputs", signature.inputs), ("outputs", signature.outputs)):
            yield len(tensors)
            for tensor in tensors:
                yield from _encode_tensor(case.get(direction, {}).get(tensor.key))
        # An older graph has fewer attributes, so omit those after the last one that the case sets.
        attr_count = max((index + 1 for index, name in enumerate(signature.attrs) if name in attrs), default=0)
        yield attr_count
        for name, default in list(signature.attrs.items())[:attr_count]:
            yield from _encode_attribute(interface.attrs[name].type, attrs.get(name, default))
