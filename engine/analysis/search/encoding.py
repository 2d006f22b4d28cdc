"""Encodes calls as integer matrices, so that a sweep can vary and evaluate many at once."""

import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...core.backends.native.abi import encode_scalar
from ...core.ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ...core.runtime.batch import Batch, BatchEvaluator, Int64Array, ShapeColumn, convert_to_int64
from ...core.runtime.rules import Rules
from .candidates import Candidate, CandidateFactory, Values
from .mutations import SearchVariable, collect_integers, set_variable

# A matrix has one column per call. These rows precede the rows of the search variables.
SEED_ROW, PLATFORM_ROW, LINKED_ROW = range(3)
# The code of a value that is not among a variable's choices; decoding keeps the seed's value.
_SEED_VALUE = -1
_HASH_FACTOR = 0x2545F4914F6CDD1D


class MatrixAxis(NamedTuple):
    """A matrix row and its bounds. For entry `entry_index` of a shape, `rank_row` holds the shape's rank."""

    row: int
    low: int
    high: int
    rank_row: int = SEED_ROW
    entry_index: int = -1


class Outcomes(NamedTuple):
    """Per call: `checks` indexes the evaluator's `check_names`, 0 for a plan; `kernels` hashes the template and key."""

    checks: Int64Array
    kernels: Int64Array


def combine_hashes(*arrays: Int64Array) -> Int64Array:
    """Return an elementwise hash of `arrays`."""
    combined = arrays[0]
    for array in arrays[1:]:
        combined = (combined ^ combined >> 29) * _HASH_FACTOR + array
    return combined


class CallEncoding:
    """The matrix layout for `seeds`: their knobs, or their facts if the pack has no knobs."""

    def __init__(
        self,
        factory: CandidateFactory,
        variables: list[SearchVariable],
        seeds: Sequence[Candidate],
        platform_names: Sequence[str],
    ) -> None:
        self.variables, self.platform_names = variables, platform_names
        self.integer_axes: list[MatrixAxis] = []
        self.choice_axes = [MatrixAxis(PLATFORM_ROW, 0, len(platform_names) - 1)]
        self.variable_rows: dict[str, slice] = {}
        self._factory = factory
        self._has_knobs = factory.pack.knob_program is not None
        self._seed_values = [seed.facts if seed.knobs is None else seed.knobs for seed in seeds]
        if not self._has_knobs:
            self.choice_axes.append(MatrixAxis(LINKED_ROW, 0, 1))
        seed_indices = range(len(seeds))
        rows = [list(seed_indices), [0] * len(seeds), [1] * len(seeds)]
        for variable in variables:
            first_row = len(rows)
            rows += self._encode_variable(variable, first_row)
            self.variable_rows[variable.name] = slice(first_row, len(rows))
        self.seed_matrix = np.array(rows, np.int64)

    def _encode_variable(self, variable: SearchVariable, row: int) -> list[list[int]]:
        """Register the axes of `variable`, which start at `row`, and return their values for each seed."""
        values = [seed[variable.name] for seed in self._seed_values]
        if variable.choices:
            self.choice_axes.append(MatrixAxis(row, 0, len(variable.choices) - 1))
            return [[variable.choices.index(value) if value in variable.choices else _SEED_VALUE for value in values]]
        if not isinstance(values[0], list):
            self.integer_axes.append(MatrixAxis(row, variable.low, variable.high))
            return [values]
        ranks = [len(shape) for shape in values]
        indices = range(max(*ranks, 1))
        self.integer_axes += [MatrixAxis(row + 1 + index, variable.low, variable.high, row, index) for index in indices]
        return [
            ranks,
            *([shape[index] if index < len(shape) else variable.low for shape in values] for index in indices),
        ]

    def decode_call(self, column: list[int]) -> Candidate | None:
        """Return the call of one matrix column, or None if its knobs build no call."""
        seed = self._seed_values[column[SEED_ROW]]
        values = dict(seed)
        for variable in self.variables:
            code, *entries = column[self.variable_rows[variable.name]]
            if not variable.choices:
                values[variable.name] = entries[:code] if entries else code
            elif code != _SEED_VALUE:
                values[variable.name] = variable.choices[code]
        platform_name = self.platform_names[column[PLATFORM_ROW]]
        if self._has_knobs:
            return self._factory.create_candidate(platform_name, {}, values, {})
        if column[LINKED_ROW]:
            self._propagate_sizes(seed, values)
        return self._factory.create_candidate(platform_name, {}, None, self._factory.normalize_facts(values))

    def _propagate_sizes(self, seed: Values, values: Values) -> None:
        """Keep the sizes that are equal in `seed` equal in `values`, since tensors must often agree on a size."""
        pairs = list(zip(collect_integers(seed, self.variables), collect_integers(values, self.variables), strict=True))
        replacements = {old: new for (*_, old), (*_, new) in pairs if old > 1 and old != new}
        for (variable, index, old), _ in pairs:
            if old in replacements:
                set_variable(values, variable, index, replacements[old])


class PythonEvaluator:
    """Evaluates a matrix call by call. `platforms` has an entry for each platform name of `encoding`."""

    def __init__(self, rules: Rules, encoding: CallEncoding, platforms: Mapping[str, Platform]) -> None:
        self.check_names = ["ok", "invalid_call"]
        self._rules, self._encoding = rules, encoding
        self._platform_fields = {
            platform_name: {name: getattr(platform, name) for name in PLATFORM_FIELD_LIMITS}
            for platform_name, platform in platforms.items()
        }

    def evaluate_matrix(self, matrix: Int64Array) -> Outcomes:
        """Return the outcome of the call in each column of `matrix`."""
        checks, kernels = [], []
        for candidate in map(self._encoding.decode_call, matrix.T.tolist()):
            check, kernel = "invalid_call", ""
            if candidate:
                result = self._rules.evaluate(
                    candidate.build_case() | {"platform": self._platform_fields[candidate.platform_name]}
                )
                check = "ok" if result.status == "ok" else result.check or "invalid_call"
                kernel = f"{result.template} {result.tiling_key}"
            if check not in self.check_names:
                self.check_names.append(check)
            checks.append(self.check_names.index(check))
            kernels.append(zlib.crc32(kernel.encode()))
        return Outcomes(convert_to_int64(checks), convert_to_int64(kernels))


class NativeEvaluator:
    """Evaluates a matrix in native code. The pack must accept every knob value of `encoding`."""

    def __init__(self, evaluator: BatchEvaluator, encoding: CallEncoding, platforms: Mapping[str, Platform]) -> None:
        self.check_names = evaluator.layout.checks
        self._evaluator, self._encoding = evaluator, encoding
        self._choice_codes = {
            variable.name: convert_to_int64(
                [
                    encode_scalar(evaluator.knob_program.knobs[variable.name].var.type, choice)
                    for choice in variable.choices
                ]
            )
            for variable in encoding.variables
        }
        self._platform_fields = {
            name: convert_to_int64(
                [getattr(platforms[platform_name], name) for platform_name in encoding.platform_names]
            )
            for name in PLATFORM_FIELD_LIMITS
        }

    def evaluate_matrix(self, matrix: Int64Array) -> Outcomes:
        """Return the outcome of the call in each column of `matrix`."""
        call_count = matrix.shape[1]
        columns: dict[str, Int64Array | ShapeColumn] = {
            name: values[matrix[PLATFORM_ROW]] for name, values in self._platform_fields.items()
        }
        for variable in self._encoding.variables:
            knob, rows = (
                self._evaluator.knob_program.knobs[variable.name],
                matrix[self._encoding.variable_rows[variable.name]],
            )
            if variable.choices:
                columns[variable.name] = self._choice_codes[variable.name][rows[0]]
            elif knob.var.type == "shape":
                columns[variable.name] = ShapeColumn(
                    np.arange(call_count) * (len(rows) - 1), convert_to_int64(rows[0]), convert_to_int64(rows[1:].T)
                )
            else:
                columns[variable.name] = convert_to_int64(rows[0])
        slots = self._evaluator.evaluate_batch(
            Batch(call_count, columns), ("template", "tiling_key"), retry_overflows=False
        )
        return Outcomes(slots["check"], combine_hashes(slots["template"], slots["tiling_key"]))
