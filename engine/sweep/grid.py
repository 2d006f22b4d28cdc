"""A sweep grid, built from knob ranges. Its calls are generated in chunks, so it is never fully in memory."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..core.backends.native.abi import encode_scalar
from ..core.errors import InputError
from ..core.ir.pack import Knob
from ..core.ir.platform import PLATFORM_FIELD_LIMITS
from ..core.ir.types import Type, Value
from ..core.runtime.batch import Batch, Int64Array, ShapeColumn, build_shape_column, convert_to_int64
from ..core.runtime.knobs import PLATFORM_KNOBS, require_knob_program, resolve_knob_name
from ..core.runtime.overrides import parse_bounded_integer, parse_knob_value, split_shape
from ..core.runtime.rules import Rules
from ..core.text import truncate_text

MAX_CALLS = 10**12
_RANGE = re.compile(r"([^.:]+)\.\.([^.:]+)(?::\s*([x*])?([^:]+))?")
# A shape entry can be a range, which can contain spaces and the `x` of a factor.
_ENTRY_SEPARATOR = r",|(?<=[0-9])x"
_MAX_GEOMETRIC_STEPS = 100_000


class Axis:
    """The values of one knob or one shape entry: integer ranges (`runs`), or enumerated values (`labels`)."""

    def __init__(self, name: str, runs: Sequence[range], labels: Sequence[Value] = ()) -> None:
        self.name = name
        self.labels = labels
        self._parse_ranges = runs
        lengths = [(run.stop - run.start + run.step - 1) // run.step for run in runs]
        self.size = sum(lengths)
        if self.size > MAX_CALLS:
            raise InputError(f"`{name}` has {self.size:,} values", hint=f"the limit of a sweep is {MAX_CALLS:,} calls")
        self._run_offsets = np.cumsum(convert_to_int64([0, *lengths[:-1]]))
        self._starts = convert_to_int64([run.start for run in runs])
        self._steps = convert_to_int64([run.step for run in runs])

    def take_values(self, indexes: Int64Array) -> Int64Array:
        """Return the integers at `indexes`. An axis with labels returns the indexes unchanged."""
        if len(self._parse_ranges) == 1:
            return indexes * self._parse_ranges[0].step + self._parse_ranges[0].start
        run_indexes = np.searchsorted(self._run_offsets, indexes, "right") - 1
        return convert_to_int64(
            (indexes - self._run_offsets[run_indexes]) * self._steps[run_indexes] + self._starts[run_indexes]
        )

    def get_value(self, index: int) -> Value:
        """Return the label or the integer at `index`."""
        return self.labels[index] if self.labels else int(self.take_values(convert_to_int64(index))[0])


def _build_enum_axis(name: str, labels: Sequence[Value]) -> Axis:
    return Axis(name, [range(len(labels))], labels)


def parse_integer_axis(name: str, raw_value: object, bounds: tuple[int, int], separator: str = ",") -> Axis:
    """Parse `raw_value` as an axis of integers within `bounds`.

    It is a string such as `8`, `1,2,4`, `1..9000`, `0..9000:64` or `1..65536:x2`, or a Python range or list.
    """
    if isinstance(raw_value, range) and raw_value and raw_value.step > 0:
        raw_value = f"{raw_value.start}..{raw_value[-1]}:{raw_value.step}"
    parts = _split_values(name, raw_value, separator)
    return Axis(name, [run for part in parts for run in _parse_ranges(name, str(part).strip(), bounds)])


def _split_values(name: str, raw_value: object, separator: str) -> Sequence[object]:
    parts: Sequence[object]
    if isinstance(raw_value, str):
        parts = raw_value.split(separator)
    else:
        parts = list(raw_value) if isinstance(raw_value, Iterable) else [raw_value]
    if not parts:
        raise InputError(f"`{name}` has no values")
    return parts


def _parse_ranges(name: str, text: str, bounds: tuple[int, int]) -> list[range]:
    if not (match := _RANGE.fullmatch(text)):
        value = parse_bounded_integer(name, text, bounds)
        return [range(value, value + 1)]
    first, last = (parse_bounded_integer(name, end, bounds) for end in match.group(1, 2))
    if first > last:
        raise InputError(f"the range `{name}={text}` is empty", hint="write the lower bound first")
    if not match[3]:
        return [range(first, last + 1, parse_bounded_integer(f"the step of {name}", match[4] or 1, (1, 2**62)))]
    factor = float(match[4]) if re.fullmatch(r"[0-9]{1,18}(\.[0-9]+)?", match[4]) else 0.0
    if first < 1 or factor <= 1 or math.log(last / first) > _MAX_GEOMETRIC_STEPS * math.log(factor):
        raise InputError(
            f"`{name}={truncate_text(text)}` must start above 0, "
            f"and have a factor above 1 and at most {_MAX_GEOMETRIC_STEPS:,} steps"
        )
    values, power = [first], 1
    while (value := first * int(factor) ** power if factor.is_integer() else round(first * factor**power)) <= last:
        if value > values[-1]:
            values.append(value)
        power += 1
    return [range(value, value + 1) for value in values]


class Grid:
    """The Cartesian product of the axes. The platform varies slowest, and the last knob fastest."""

    def __init__(self, rules: Rules, op: str, ranges: Mapping[str, object], platforms: Sequence[str] = ()) -> None:
        self.pack = rules.get_pack(op)
        knob_program = require_knob_program(self.pack)
        self._knobs = knob_program.knobs
        platform_names = list(dict.fromkeys(map(rules.platforms.resolve_name, platforms or [knob_program.platform])))
        self._platform_columns = {
            field: convert_to_int64([getattr(rules.platforms[name], field) for name in platform_names])
            for field in PLATFORM_FIELD_LIMITS
        }
        self.axes = [_build_enum_axis("platform", platform_names)]
        self._axes_by_knob: dict[str, list[Axis]] = {}
        ranges_by_knob = {resolve_knob_name(knob_program, name): raw_value for name, raw_value in ranges.items()}
        if len(ranges_by_knob) < len(ranges):
            raise InputError("each knob must appear once")
        for name, raw_value in {**rules.get_op_knob(op), **ranges_by_knob}.items():
            self._axes_by_knob[name] = self._parse_knob_axes(self._knobs.get(name) or PLATFORM_KNOBS[name], raw_value)
            self.axes += self._axes_by_knob[name]
        self.size = math.prod(axis.size for axis in self.axes)
        if self.size > MAX_CALLS:
            raise InputError(f"this sweep has {self.size:,} calls", hint=f"the limit is {MAX_CALLS:,}")

    def _parse_knob_axes(self, knob: Knob, raw_value: object) -> list[Axis]:
        name = knob.var.name
        raw_value = raw_value.tolist() if hasattr(raw_value, "tolist") else raw_value
        if knob.range is None:
            labels = (
                knob.choices
                if raw_value == "all" and "all" not in knob.choices
                else _split_values(name, raw_value, ",")
            )
            return [_build_enum_axis(name, [parse_knob_value(knob, label) for label in labels])]
        if knob.var.type == "integer":
            return [parse_integer_axis(name, raw_value, knob.range)]
        entries = split_shape(name, raw_value, _ENTRY_SEPARATOR)
        return [parse_integer_axis(f"{name}[{index}]", entry, knob.range, "/") for index, entry in enumerate(entries)]

    def get_swept_axes(self) -> list[Axis]:
        """Return the knob axes that have more than one value."""
        return [axis for axis in self.axes[1:] if axis.size > 1]

    def iter_chunks(self, chunk_size: int) -> Iterator[range]:
        """Yield the call indexes of the grid in ranges of at most `chunk_size`."""
        return (range(start, min(start + chunk_size, self.size)) for start in range(0, self.size, chunk_size))

    def compute_indexes(self, calls: range | Int64Array) -> dict[Axis, Int64Array]:
        """Return the indexes of `calls` on each axis. An axis of size 1 has a single index for all calls."""
        remaining = np.arange(calls.start, calls.stop) if isinstance(calls, range) else calls
        indexes = {}
        for axis in reversed(self.axes):
            if axis.size == 1:
                indexes[axis] = convert_to_int64(0)
            else:
                quotient = remaining // axis.size
                indexes[axis], remaining = remaining - quotient * axis.size, quotient
        return {axis: indexes[axis] for axis in self.axes}

    def build_batch(self, calls: range | Int64Array) -> Batch:
        """Return the knob and platform columns of the calls with the indexes `calls`."""
        indexes = self.compute_indexes(calls)
        columns: dict[str, Int64Array | ShapeColumn] = {
            field: column[indexes[self.axes[0]]] for field, column in self._platform_columns.items()
        }
        columns |= {name: encode_default(knob) for name, knob in self._knobs.items()}
        for name, axes in self._axes_by_knob.items():
            knob_type: Type = self._knobs[name].var.type if name in self._knobs else "integer"
            if knob_type == "shape":
                entries = (
                    np.stack(np.broadcast_arrays(*(axis.take_values(indexes[axis]) for axis in axes)), 1)
                    if axes
                    else np.zeros((1, 0))
                )
                columns[name] = ShapeColumn(
                    np.arange(len(entries)) * len(axes), convert_to_int64(len(axes)), convert_to_int64(entries)
                )
            elif axes[0].labels:
                columns[name] = convert_to_int64([encode_scalar(knob_type, label) for label in axes[0].labels])[
                    indexes[axes[0]]
                ]
            else:
                columns[name] = axes[0].take_values(indexes[axes[0]])
        return Batch(len(calls), columns)

    def get_call(self, index: int) -> tuple[str, dict[str, Value]]:
        """Return the platform name and the specified knobs of the call at `index`."""
        values: dict[Axis, Any] = {
            axis: axis.get_value(int(axis_index[0]))
            for axis, axis_index in self.compute_indexes(convert_to_int64(index)).items()
        }
        shape_knob_names = {name for name, knob in self._knobs.items() if knob.var.type == "shape"}
        knobs = {
            name: [values[axis] for axis in axes] if name in shape_knob_names else values[axes[0]]
            for name, axes in self._axes_by_knob.items()
        }
        return values[self.axes[0]], knobs


def encode_default(knob: Knob) -> Int64Array | ShapeColumn:
    """Return the one-row `Batch` column that holds the default of `knob`."""
    if isinstance(knob.default, list):
        return build_shape_column([knob.default])
    return convert_to_int64(encode_scalar(knob.var.type, knob.default))
