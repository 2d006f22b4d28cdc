"""Small random mutations of a call."""

from collections.abc import Sequence
from random import Random
from typing import Any, NamedTuple

from ...core.ir.expressions import Const, Var
from ...core.ir.floats import round_to_float32
from ...core.ir.pack import TENSOR_FACTS
from ...core.ir.platform import PLATFORM_FIELD_LIMITS
from ...core.ir.traversal import (
    collect_read_names,
    iter_expressions,
    iter_nodes,
)
from ...core.ir.types import EnumType, Value
from ...core.limits import INT64_MAX, INT64_MIN, MAX_RANK
from ...core.runtime.configured_pack import ConfiguredPack
from .candidates import Candidate, CandidateFactory, Values
from .distance import FailedComparison

_SMALL_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31)


class SearchVariable(NamedTuple):
    """A knob, a platform field or a fact: one of `choices`, or else an integer or a shape within `low..high`."""

    name: str
    choices: Sequence[Value] = ()
    low: int = 0
    high: int = 0


# An integer of a call: its variable, its index if the variable is a shape, and its value.
IntegerEntry = tuple[SearchVariable, int | None, int]


class SearchSpace(NamedTuple):
    """The variables that a search can mutate."""

    knobs: list[SearchVariable]
    platform_fields: list[SearchVariable]
    facts: list[SearchVariable]


def build_search_space(configured_pack: ConfiguredPack, constants: Sequence[Const]) -> SearchSpace:
    """Return the knobs, and the platform fields and facts that the pack reads. `constants` add to their choices."""
    pack = configured_pack.pack
    read_names = collect_read_names(pack.steps) | collect_read_names(
        pack.knob_program.steps if pack.knob_program else ()
    )
    floats = [
        float(constant.value)
        for constant in constants
        if constant.type == "float" and abs(float(constant.value)) < 1e38
    ]

    def build_fact_variable(var: Var) -> SearchVariable:
        if isinstance(var.type, EnumType):
            unknown_values = (
                ["unknown_text", *(value.swapcase() for value in var.type.values[:2])] if var.type.is_open else []
            )
            literal_values = [constant.value for constant in constants if constant.type == var.type]
            choices = [*var.type.values, *unknown_values, *literal_values]
            return SearchVariable(var.name, [value for value in choices if (var.type.name, value) != ("dtype", "none")])
        if var.type == "float":
            nearby = (
                round_to_float32(value * scale)
                for value in (1.0, -1.0, *floats)
                for scale in (1, 1 - 2**-23, 1 + 2**-23)
            )
            return SearchVariable(var.name, [0.0, *nearby])
        if var.type == "boolean":
            return SearchVariable(var.name, (False, True))
        return SearchVariable(var.name, (), 0 if var.field == "shape" else INT64_MIN, INT64_MAX)

    tensor_facts = [tensor.get_fact(name) for tensor in pack.interface.tensors.values() for name in TENSOR_FACTS]
    knobs = pack.knob_program.knobs if pack.knob_program else {}
    # A tensor's facts have an effect only if the tensor, or its value, is present.
    presence_flags = {f"{name.partition('.')[0]}.given" for name in read_names}
    presence_flags |= {f"{name.partition('.')[0]}.has_value" for name in read_names if "value" in name}
    relevant_names = read_names | presence_flags
    facts = [var for var in (*pack.interface.attrs.values(), *tensor_facts) if var.name in relevant_names]
    return SearchSpace(
        [SearchVariable(name, knob.choices, *(knob.range or (0, 0))) for name, knob in knobs.items()],
        [
            SearchVariable(name, (), 0, limit)
            for name, limit in PLATFORM_FIELD_LIMITS.items()
            if f"platform.{name}" in read_names
        ],
        [build_fact_variable(var) for var in (pack.interface.op, *facts)],
    )


class Mutator:
    """Applies random mutations to the candidates of one pack."""

    def __init__(self, configured_pack: ConfiguredPack, factory: CandidateFactory, random: Random) -> None:
        nodes = iter_nodes(*iter_expressions(configured_pack.pack.steps))
        constants = list(dict.fromkeys(node for node in nodes if isinstance(node, Const)))
        self.space = build_search_space(configured_pack, constants)
        self._pack_constants = sorted(
            {
                1,
                *configured_pack.params.values(),
                *(int(constant.value) for constant in constants if constant.type == "integer"),
            }
        )
        self._factory = factory
        self._random = random.random
        self._get_random_bits = random.getrandbits

    def pick_item(self, items: Sequence[Any]) -> Any:
        """Return a random element of `items`."""
        return items[int(self._random() * len(items))]

    def mutate_candidate(
        self,
        candidate: Candidate,
        failed_comparisons: Sequence[FailedComparison],
        *,
        raw: bool,
        synthetic_platforms: bool,
    ) -> Candidate | None:
        """Return a mutant of `candidate`, guided by `failed_comparisons`, or None if its knobs are rejected.

        If `raw` is true, the facts are mutated instead of the knobs. `synthetic_platforms` allows platform overrides.
        """
        platform_name, platform_overrides = candidate.platform_name, candidate.platform_overrides
        knobs = None if raw else candidate.knobs
        values = dict(candidate.facts if knobs is None else knobs)
        variables = self.space.facts if knobs is None else self.space.knobs
        while True:
            draw = self._random()
            if draw < 0.04 or not variables:
                platform_name = self.pick_item(self._factory.platform_names)
                platform_overrides = platform_overrides if self._random() < 0.5 else {}
            elif draw < 0.25 and synthetic_platforms and self.space.platform_fields:
                variable = self.pick_item(self.space.platform_fields)
                value = self._mutate_integer(getattr(candidate.platform, variable.name), variable, failed_comparisons)
                platform_overrides = {**platform_overrides, variable.name: value}
            else:
                self._mutate_variable(values, variables, failed_comparisons)
            if self._random() < 0.65:
                break
        if knobs is None:
            facts = self._factory.normalize_facts(values)
            return self._factory.create_candidate(platform_name, platform_overrides, None, facts)
        return self._factory.create_candidate(platform_name, platform_overrides, values, {})

    def _mutate_variable(
        self, values: Values, variables: list[SearchVariable], failed_comparisons: Sequence[FailedComparison]
    ) -> None:
        variable = self.pick_item(variables)
        for _ in range(3):
            # Resample, since integers need more trials than enum values, and an absent tensor has nothing to mutate.
            is_present = values.get(f"{variable.name.partition('.')[0]}.given", True)
            if (variable.choices and self._random() < 0.4) or not is_present:
                variable = variable if variable.name.endswith(".given") else self.pick_item(variables)
        value, draw = values[variable.name], self._random()
        if variable.choices:
            values[variable.name] = not value if isinstance(value, bool) else self.pick_item(variable.choices)
        elif isinstance(value, list) and (draw < 0.15 or not value):
            self._mutate_rank(values, variable, variables)
        elif draw > (0.5 if any(map(_is_near, failed_comparisons)) else 0.85):
            self._distribute_factors(values, collect_integers(values, variables), failed_comparisons)
        else:
            index = int(self._random() * len(value)) if isinstance(value, list) else None
            old_value = value if index is None else value[index]
            new_value = self._mutate_integer(old_value, variable, failed_comparisons)
            # Tensors must often agree on a size.
            is_linked = variables is self.space.facts and draw > 0.4
            integers = collect_integers(values, variables) if is_linked else [(variable, index, old_value)]
            for other_variable, other_index, size in integers:
                if size == old_value and (old_value > 1 or (other_variable, other_index) == (variable, index)):
                    set_variable(values, other_variable, other_index, new_value)

    def _mutate_rank(self, values: Values, variable: SearchVariable, variables: list[SearchVariable]) -> None:
        """Insert or remove an axis in the shape `variable`, or in all shapes of the same rank."""
        rank = len(values[variable.name])
        inserts_axis = rank == 0 or (rank < MAX_RANK and self._random() < (0.55 if rank < 6 else 0.3))
        axis = int(self._random() * (rank + 1 if inserts_axis else rank))
        for other_variable in variables if self._random() < 0.6 and rank else [variable]:
            if isinstance(shape := values[other_variable.name], list) and len(shape) == rank:
                size = min(max(self.pick_item((1, 1, 2, 2, 3, 8)), other_variable.low), other_variable.high)
                tail = [size, *shape[axis:]] if inserts_axis else shape[axis + 1 :]
                values[other_variable.name] = shape[:axis] + tail

    def _distribute_factors(
        self, values: Values, integers: list[IntegerEntry], failed_comparisons: Sequence[FailedComparison]
    ) -> None:
        """Move a factor between two `integers`, or distribute the factors of an expected value over several."""
        if failed_comparisons and self._random() < 0.5:
            selected = [integer for integer in integers if self._random() < 0.7] or integers
            sizes = [1] * len(selected)
            # Sizes near their old values are more likely to keep the call on its path.
            stays_near = self._random() < 0.5
            _, expected = self.pick_item(failed_comparisons)
            product = abs(expected) // self.pick_item((1, 1, 2, 4)) or 1
            for factor in reversed(_factorize_integer(product)):
                priorities = [
                    self._random() * (old_value / size if stays_near else 1)
                    for (*_, old_value), size in zip(selected, sizes, strict=True)
                ]
                sizes[priorities.index(max(priorities))] *= factor
            for (variable, index, _), size in zip(selected, sizes, strict=True):
                set_variable(values, variable, index, size)
        else:
            source, source_index, source_value = self.pick_item(integers)
            destination, destination_index, destination_value = self.pick_item(integers)
            factor = self.pick_item(_factorize_integer(abs(source_value)) or [2])
            set_variable(values, source, source_index, source_value // factor)
            set_variable(values, destination, destination_index, destination_value * factor)

    def _mutate_integer(
        self, old_value: int, variable: SearchVariable, failed_comparisons: Sequence[FailedComparison]
    ) -> int:
        draw, sign = self._random(), 1 if self._random() < 0.5 else -1
        if failed_comparisons and self._random() < 0.35:
            actual, expected = self.pick_item(failed_comparisons)
            if draw < 0.35:
                new_value = old_value + sign * (expected - actual)
            elif draw < 0.85 and actual and expected:
                new_value = old_value * expected // actual if draw < 0.7 else old_value * actual // expected
                if sign > 0:
                    new_value += 1
            else:
                new_value = expected
        elif draw < 0.15:
            new_value = old_value + sign
        elif draw < 0.4:
            new_value = old_value + sign * (
                1 + self._get_random_bits(int(self._random() * (old_value.bit_length() + 1)))
            )
        elif draw < 0.55:
            new_value = old_value * 2 if sign > 0 else old_value // 2
        elif draw < 0.67:
            new_value = self.pick_item((0, 1, 1, 2, 2, 3, 4, 8, -1))
        elif draw < 0.8:
            new_value = self.pick_item(self._pack_constants) + self.pick_item((-1, 0, 0, 1))
        else:
            bits = int(self._random() ** 2 * (min(variable.high.bit_length(), 40) + 1))
            new_value = self._get_random_bits(bits) + 1 if draw < 0.94 else (1 << bits) - (1 if sign > 0 else 0)
        return min(max(new_value, variable.low), variable.high)


def collect_integers(values: Values, variables: list[SearchVariable]) -> list[IntegerEntry]:
    """Return the integers that `variables` have in `values`, including each entry of a shape."""
    integers: list[IntegerEntry] = []
    for variable in variables:
        if not variable.choices:
            value = values[variable.name]
            integers += (
                [(variable, *entry) for entry in enumerate(value)] if type(value) is list else [(variable, None, value)]
            )
    return integers


def set_variable(values: Values, variable: SearchVariable, index: int | None, number: int) -> None:
    """Set `variable`, or its entry `index`, in `values` to `number`, clamped to the variable's bounds."""
    number, old_value = min(max(number, variable.low), variable.high), values[variable.name]
    values[variable.name] = number if index is None else [*old_value[:index], number, *old_value[index + 1 :]]


def _is_near(comparison: FailedComparison) -> bool:
    """Return whether the operands are so close that changing one factor of a product cannot bring them closer."""
    return abs(comparison[0] - comparison[1]) * 64 < abs(comparison[1])


def _factorize_integer(number: int) -> list[int]:
    """Return the small prime factors of `number`, followed by the remaining cofactor if it exceeds 1."""
    factors = []
    for prime in _SMALL_PRIMES:
        while number > 1 and number % prime == 0:
            factors.append(prime)
            number //= prime
    return [*factors, number] if number > 1 else factors
