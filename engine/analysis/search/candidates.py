"""The candidate calls of a search."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Struct

from ...core.backends.python.functions import compile_knob_program
from ...core.errors import TileRulesError
from ...core.frontend.scalars import convert_to_json
from ...core.frontend.syntax import ExampleSyntax
from ...core.ir.pack import ABSENT_TENSOR_FACTS, Pack
from ...core.ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ...core.ir.result import Result
from ...core.runtime.case import build_case
from ...core.runtime.knobs import parse_knobs
from ...core.runtime.rules import Rules
from ..examples import read_examples

Values = dict[str, Any]


class Candidate(Struct, frozen=True, gc=False):
    """A call. `facts` are the values that rules can read, and `knobs` are the knob values that built it, if any.

    `platform` is the platform `platform_name` with `platform_overrides` applied.
    """

    pack: Pack
    platform_name: str
    platform_overrides: dict[str, int]
    platform: Platform
    knobs: Values | None
    facts: Values

    def build_case(self) -> dict[str, Any]:
        """Return this call as a case, without the attributes that have their default values."""
        platform = self.platform if self.platform_overrides else self.platform_name
        return build_case(self.pack.interface, self.facts, platform, omit_default_attrs=True)


class CandidateFactory:
    """Creates the candidates of one pack from knobs, facts or cases."""

    def __init__(self, rules: Rules, pack: Pack) -> None:
        self.rules = rules
        self.pack = pack
        supported_names = [name for name, platform in rules.platforms.items() if pack.supports_arch(platform.arch)]
        self.default_platform_name = rules.platforms.resolve_name(
            pack.knob_program.platform if pack.knob_program else next(iter(supported_names or rules.platforms))
        )
        # One name for each distinct platform.
        names_by_platform = {
            rules.platforms[name]: name for name in (*reversed(supported_names), self.default_platform_name)
        }
        self.platform_names = sorted(names_by_platform.values())
        self._run_knob_program = compile_knob_program(pack, pack.knob_program) if pack.knob_program else None

    def create_candidate(
        self, platform_name: str, platform_overrides: dict[str, int], knobs: Values | None, facts: Values
    ) -> Candidate | None:
        """Return the candidate for `knobs`, or for `facts` if `knobs` is None. Return None for rejected knobs."""
        platform = self.rules.platforms[platform_name]
        if platform_overrides:
            platform_overrides = {
                name: value for name, value in platform_overrides.items() if value != getattr(platform, name)
            }
            platform = msgspec.structs.replace(platform, **platform_overrides)
        if knobs is not None and self._run_knob_program:
            facts_or_rejection, _ = self._run_knob_program(knobs, platform)
            if isinstance(facts_or_rejection, Result):
                return None
            facts = facts_or_rejection
        return Candidate(self.pack, platform_name, platform_overrides, platform, knobs, facts)

    def normalize_facts(self, facts: Mapping[str, Any]) -> Values:
        """Return `facts` as a case would give them: unsupported tensors are absent, and absent ones have no shape."""
        interface, op = self.pack.interface, facts["op"]
        signature = interface.ops[op]
        normalized = {"op": op} | {
            name: facts[name] if name in signature.attrs and name in facts else interface.get_attr_default(op, name)
            for name in interface.attrs
        }
        tensor_names = {tensor.name for tensor in (*signature.inputs, *signature.outputs)}
        for name in interface.tensors:
            is_given = name in tensor_names and facts.get(f"{name}.given")
            for fact, absent_value in ABSENT_TENSOR_FACTS.items():
                normalized[f"{name}.{fact}"] = facts.get(f"{name}.{fact}", absent_value) if is_given else absent_value
            if is_given and normalized[f"{name}.dtype"] == "none":
                normalized[f"{name}.dtype"] = "float16"
            if not normalized[f"{name}.has_value"]:
                normalized[f"{name}.value"] = []
        return normalized

    def create_from_case(self, case: Mapping[str, Any], platform_name: str | None = None) -> Candidate | None:
        """Return the candidate for `case`, or None if its op belongs to another pack."""
        configured_pack, typed_case, platform = self.rules.convert_case(
            case, platform_name or self.default_platform_name
        )
        if configured_pack.pack.name != self.pack.name:
            return None
        facts = configured_pack.fact_extractor.extract_facts(typed_case)
        return self.create_on_platform(platform, facts)

    def create_on_platform(self, platform: Platform, facts: Values) -> Candidate | None:
        """Return the candidate for `facts`, with `platform` expressed as overrides of the nearest listed platform."""
        fields = {name: getattr(platform, name) for name in PLATFORM_FIELD_LIMITS}

        def count_differences(platform_name: str) -> int:
            return sum(getattr(self.rules.platforms[platform_name], name) != value for name, value in fields.items())

        return self.create_candidate(min(self.platform_names, key=count_differences), fields, None, facts)

    def iter_seeds(self) -> Iterator[Candidate | None]:
        """Yield the default knobs on each platform, two simple calls of each op, and the examples of the pack."""
        if self.pack.knob_program:
            default_knobs, _ = parse_knobs(self.pack.knob_program, {})
            yield from (
                self.create_candidate(platform_name, {}, default_knobs, {})
                for platform_name in (self.default_platform_name, *self.platform_names)
            )
        for op, signature in self.pack.interface.ops.items():
            for shape in ([64], [64, 64]):
                facts: Values = {"op": op}
                for tensor in signature.required:
                    facts |= {f"{tensor.name}.given": True, f"{tensor.name}.shape": shape}
                yield self.create_candidate(self.default_platform_name, {}, None, self.normalize_facts(facts))
        for example in read_examples(self.rules, self.pack.name):
            # `tilerules test` reports an invalid example.
            with suppress(TileRulesError):
                yield self._create_from_example(example)

    def _create_from_example(self, example: ExampleSyntax) -> Candidate | None:
        platform_name = self.rules.platforms.resolve_name(str(example.platform or self.default_platform_name))
        if example.case:
            return self.create_from_case(
                {str(key): convert_to_json(value) for key, value in example.case.items()}, platform_name
            )
        if self.pack.knob_program is None:
            return None
        raw_values = {str(name): value for name, value in example.knobs.items()}
        knobs, platform_overrides = parse_knobs(self.pack.knob_program, raw_values)
        return self.create_candidate(platform_name, platform_overrides, knobs, {})
