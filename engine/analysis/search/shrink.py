"""Shrinks a call to a minimal example that still satisfies a predicate."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from operator import attrgetter

from .candidates import Candidate, CandidateFactory, Values
from .mutations import IntegerEntry, SearchSpace, SearchVariable, collect_integers, set_variable

_get_identity = attrgetter("platform_name", "platform_overrides", "knobs", "facts")


class _BudgetExhaustedError(Exception):
    """The shrinker has used all its trials."""


class Shrinker:
    """Simplifies `candidate` while it satisfies `predicate`, which is evaluated at most `max_trials` times."""

    def __init__(
        self,
        candidate: Candidate,
        factory: CandidateFactory,
        space: SearchSpace,
        predicate: Callable[[Candidate], bool],
        max_trials: int,
    ) -> None:
        self._candidate = candidate
        self._factory = factory
        self._variables = space.facts if candidate.knobs is None else space.knobs
        self._predicate = predicate
        self._remaining_trials = max_trials

    def find_minimal_candidate(self) -> Candidate:
        """Return the candidate after no simplification applies, or after the trials are exhausted."""
        with suppress(_BudgetExhaustedError):
            if self._candidate.knobs is None:
                self._try_values(
                    {name: value for name, value in self._candidate.facts.items() if self._is_relevant(name)}
                )
            previous = None
            while self._candidate is not previous:
                previous = self._candidate
                self._simplify_platform()
                for variable in self._variables:
                    any(
                        self._try_values({**self._get_values(), **change})
                        for change in self._iter_simpler_values(variable)
                    )
                for position in range(len(collect_integers(self._get_values(), self._variables))):
                    self._minimize_integer(position)
        return self._candidate

    def _is_relevant(self, fact: str) -> bool:
        return not fact.endswith((".has_value", ".format")) or any(
            variable.name == fact for variable in self._variables
        )

    def _get_values(self) -> Values:
        return self._candidate.facts if self._candidate.knobs is None else self._candidate.knobs

    def _try_values(self, values: Values, platform: tuple[str, dict[str, int]] | None = None) -> bool:
        """Return whether `values` on `platform` is a new candidate that satisfies the predicate. If so, adopt it."""
        current, factory = self._candidate, self._factory
        platform_name, overrides = platform or (current.platform_name, current.platform_overrides)
        if current.knobs is None:
            simpler = factory.create_candidate(platform_name, overrides, None, factory.normalize_facts(values))
        else:
            simpler = factory.create_candidate(platform_name, overrides, values, {})
        if simpler is None or _get_identity(simpler) == _get_identity(current):
            return False
        self._remaining_trials -= 1
        if self._remaining_trials < 0:
            raise _BudgetExhaustedError
        if is_accepted := self._predicate(simpler):
            self._candidate = simpler
        return is_accepted

    def _simplify_platform(self) -> None:
        if self._candidate.platform_overrides:
            any(self._try_values(self._get_values(), (name, {})) for name in self._factory.platform_names)
        self._try_values(self._get_values(), (self._factory.default_platform_name, self._candidate.platform_overrides))
        for removed_field in self._candidate.platform_overrides:
            overrides = dict(self._candidate.platform_overrides)
            overrides.pop(removed_field, None)
            self._try_values(self._get_values(), (self._candidate.platform_name, overrides))

    def _iter_simpler_values(self, variable: SearchVariable) -> Iterator[Values]:
        """Yield simplifications of `variable`: its default value or, for a shape, each removal of one axis."""
        pack, values = self._factory.pack, self._get_values()
        value = values[variable.name]
        if isinstance(value, list):
            shape_names = (other.name for other in self._variables if isinstance(values[other.name], list))
            same_rank_names = [name for name in shape_names if len(values[name]) == len(value)]
            for axis in range(len(value)):
                for names in (same_rank_names, [variable.name]):
                    yield {name: values[name][:axis] + values[name][axis + 1 :] for name in names}
        elif self._candidate.knobs is not None and pack.knob_program:
            default = pack.knob_program.knobs[variable.name].default
            if variable.choices or (
                isinstance(default, int) and (abs(default) < abs(value) or (value, default) == (0, 1))
            ):
                yield {variable.name: default}
        elif variable.name in pack.interface.attrs:
            yield {variable.name: pack.interface.get_attr_default(values["op"], variable.name)}
        else:
            yield {variable.name: variable.choices[0]}

    def _minimize_integer(self, position: int) -> None:
        """Reduce the integer at `position` by decreasing steps. Stop at 1, since an empty tensor is a special case."""
        integers = collect_integers(self._get_values(), self._variables)
        variable, _, size = integers[position]
        is_attr = self._candidate.knobs is None and variable.name in self._factory.pack.interface.attrs
        if is_attr and size == self._factory.pack.interface.get_attr_default(self._get_values()["op"], variable.name):
            return
        equal_entries = [entry for entry in integers if entry[2] == size and self._candidate.knobs is None]
        sign, minimum = (1, max(variable.low, 1)) if size > 0 else (-1, max(-variable.high, 1))

        def try_magnitude(magnitude: int, group: list[IntegerEntry]) -> bool:
            values = dict(self._get_values())
            for entry_variable, entry_index, _ in group:
                set_variable(values, entry_variable, entry_index, sign * magnitude)
            return self._try_values(values)

        magnitude = abs(size)
        single_entry = [integers[position]]
        for group in [equal_entries, single_entry] if len(equal_entries) > 1 else [single_entry]:
            powers = (1 << bit for bit in range(magnitude.bit_length()))
            smaller_values = [value for value in (minimum, 2, 3, *powers) if minimum <= value < magnitude]
            magnitude = next(
                (value for value in dict.fromkeys(smaller_values) if try_magnitude(value, group)), magnitude
            )
            for bit in reversed(range(magnitude.bit_length())):
                if magnitude - (1 << bit) >= minimum and try_magnitude(magnitude - (1 << bit), group):
                    magnitude -= 1 << bit
