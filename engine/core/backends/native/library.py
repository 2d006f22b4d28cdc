"""Loads the native code of a pack and calls it."""

import ctypes
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from ...ir.pack import Pack
from ...ir.plan import PLAN_SCALAR_FIELDS
from ...ir.platform import Platform
from ...ir.result import Result
from ..python.functions import PlanFunction
from ..python.trace import Trace
from .abi import CallEncoder, ResultLayout
from .build import NativeBuildError, load_library
from .entry_points import emit_native_source


def _make_int64_array(integers: Sequence[int]) -> Any:
    return (ctypes.c_int64 * len(integers))(*integers)


class NativeLibrary:
    """The compiled code of one pack. Params and feature flags are arguments, so all variants share it."""

    def __init__(self, pack: Pack) -> None:
        self.slots = ResultLayout(pack)
        self._encoder = CallEncoder(pack)
        self._shared_library = load_library(emit_native_source(pack))

    def build_plan_function(self, params: Mapping[str, int], python_function: PlanFunction) -> PlanFunction:
        """Return a function that evaluates one case with `params`.

        `python_function` provides the message of a rejection, and evaluates a case that overflows int64.
        """
        encode_call, slots, param_values = (
            self._encoder.encode_call,
            self.slots,
            _make_int64_array(list(params.values())),
        )

        def evaluate_case(case: Any, platform: Platform, enabled_flags: int, trace: Trace | None) -> tuple[Result, int]:
            integers = (ctypes.c_int64 * len(slots.index))()
            start = ctypes.addressof(integers)
            output_addresses = _make_int64_array(range(start, start + ctypes.sizeof(integers), 8))
            self._shared_library.evaluate_encoded_call(
                _make_int64_array(encode_call(case, platform)),
                param_values,
                ctypes.c_uint64(enabled_flags),
                output_addresses,
            )
            if integers[slots.index["check"]] == slots.past_int64:
                return python_function(case, platform, enabled_flags, trace)
            result = slots.decode_result(case.id, integers[:])
            if result.check:
                result.message = python_function(case, platform, enabled_flags, trace)[0].message
            return result, 0

        return evaluate_case

    def encode_calls(self, calls: Iterable[tuple[Any, Platform]]) -> list[Any]:
        """Return each typed case and its platform in the form that `evaluate_checks` takes."""
        return [_make_int64_array(self._encoder.encode_call(case, platform)) for case, platform in calls]

    def evaluate_checks(self, calls: Iterable[Any], params: Mapping[str, int], enabled_flags: int) -> list[str]:
        """Return the name of the check that rejects each of the encoded `calls`, or `ok`."""
        check, param_values, mask = (
            ctypes.c_int64(),
            _make_int64_array(list(params.values())),
            ctypes.c_uint64(enabled_flags),
        )
        output_addresses = _make_int64_array(
            [ctypes.addressof(check) if name == "check" else 0 for name in self.slots.index]
        )
        check_names = []
        for call in calls:
            self._shared_library.evaluate_encoded_call(call, param_values, mask, output_addresses)
            check_names.append(self.slots.checks[check.value])
        return check_names

    def build_key_function(self, params: ctypes.Array[ctypes.c_int64], flags: int) -> Callable[[Any], bytes | None]:
        """Return a function from an encoded call to a key of its plan or rejecting check, or None on 64-bit overflow.

        The function reads `params` on each call, so the caller may modify the array between calls.
        """
        check_names = ("check", "layout", "fingerprint", *PLAN_SCALAR_FIELDS)
        param_values, mask = (ctypes.c_int64 * len(check_names))(), ctypes.c_uint64(flags)
        addresses = {name: ctypes.addressof(param_values) + 8 * index for index, name in enumerate(check_names)}
        output_addresses = _make_int64_array([addresses.get(name, 0) for name in self.slots.index])

        def compute_key(call: Any) -> bytes | None:
            self._shared_library.evaluate_encoded_call(call, params, mask, output_addresses)
            if param_values[0] == self.slots.past_int64:
                return None
            return bytes(param_values)[:8] if param_values[0] else bytes(param_values)

        return compute_key

    def evaluate_rows(
        self,
        rows: range,
        inputs: Sequence[tuple[int, int]],
        params: Mapping[str, int],
        enabled_flags: int,
        output_addresses: Mapping[str, int],
    ) -> None:
        """Evaluate `rows` of a batch, and store the results at `output_addresses`, which has each requested slot.

        `inputs` has the address and the stride of each input column.
        """
        slots = self.slots
        self._shared_library.evaluate_rows(
            ctypes.c_int64(rows.start),
            ctypes.c_int64(rows.stop),
            _make_int64_array([address for address, _ in inputs]),
            _make_int64_array([stride for _, stride in inputs]),
            _make_int64_array(list(params.values())),
            ctypes.c_uint64(enabled_flags),
            _make_int64_array([output_addresses.get(name, 0) for name in slots.index]),
            ctypes.c_bool(any(name in output_addresses for name in slots.data)),
            ctypes.c_bool(any(name in output_addresses for name in slots.measures)),
        )


def try_load_library(pack: Pack) -> NativeLibrary | None:
    """Return the native library of `pack`. If it cannot be built, log a note and return None."""
    try:
        return NativeLibrary(pack)
    except NativeBuildError as error:
        log_note_once(f"{error}, so the python engine is used; it computes the same results, but is slower")
        return None


@cache
def log_note_once(message: str) -> None:
    """Log `message` as a note, at most once per process."""
    logging.getLogger("tilerules").warning("note: %s", message)
