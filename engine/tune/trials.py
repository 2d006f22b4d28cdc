"""Evaluate calls under many values of params, without compiling for each value."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ..core.backends.python.functions import compile_instrumented_pack
from ..core.backends.python.statements import Instrumentation
from ..core.ir.expressions import ParamRef, Var
from ..core.ir.pack import Pack
from ..core.ir.platform import Platform
from ..core.ir.result import Result
from ..core.ir.types import EnumType
from ..core.runtime.rules import Rules
from .measurements import MeasuredCall, PlanMatch

# This many Python trials take about as long as a native build.
_PYTHON_TRIAL_LIMIT = 60_000
_NO_INSTRUMENTATION = Instrumentation("unused=None", lambda _: "", lambda _: "", "pass")


class TrialRunner:
    """Runs calls of one pack under mutable param values. The native engine takes over once a build is worth it."""

    def __init__(self, rules: Rules, op: str) -> None:
        self.configured_pack = rules.get_configured_pack(op)
        self._rules = rules
        params = self.configured_pack.params
        self._param_indices = {name: index for index, name in enumerate(params)}
        self._param_facts = {_get_fact_name(name): value for name, value in params.items()}
        self._param_array = (ctypes.c_int64 * len(params))(*params.values())
        self._modified_names: set[str] = set()
        self._inputs: dict[int, tuple[Any, Platform, dict[str, Any]]] = {}
        self._native_calls: dict[MeasuredCall, tuple[Any, dict[bytes, PlanMatch]]] = {}
        self._trial_count = _PYTHON_TRIAL_LIMIT if rules.engine == "native" else 0

    def set_param(self, name: str, value: int) -> None:
        self._param_facts[_get_fact_name(name)] = self._param_array[self._param_indices[name]] = value
        self._modified_names.add(name)

    def set_params(self, values: Mapping[str, int]) -> None:
        """Set the params in `values`, and restore all others."""
        for name in self._modified_names - values.keys():
            self.set_param(name, self.configured_pack.params[name])
        self._modified_names.clear()
        for name, value in values.items():
            self.set_param(name, value)

    def evaluate_case(self, case: dict[str, Any]) -> Result:
        """Return the result of `case` under the params that are set. Its `faults` are not computed."""
        _, platform, facts = self._get_inputs(case)
        result: Result = self._run(facts | self._param_facts, platform, self.configured_pack.enabled_flags, None)[0]
        return result

    def match_call(self, call: MeasuredCall) -> PlanMatch:
        """Return the plan of `call` under the params that are set, and its measurement."""
        self._trial_count += 1
        if self._trial_count <= _PYTHON_TRIAL_LIMIT or self._compute_native_key is None:
            return call.match_result(self.evaluate_case(call.case))
        if call not in self._native_calls:
            assert self.configured_pack.library is not None
            self._native_calls[call] = (
                self.configured_pack.library.encode_calls([self._get_inputs(call.case)[:2]])[0],
                {},
            )
        encoded_call, matches = self._native_calls[call]
        key = self._compute_native_key(encoded_call)
        if key is None:
            return call.match_result(self.evaluate_case(call.case))
        if key not in matches:
            matches[key] = call.match_result(self.evaluate_case(call.case))
        return matches[key]

    def match_calls(self, calls: Sequence[MeasuredCall], values: Mapping[str, int]) -> list[PlanMatch]:
        """Return the match of each of `calls` under the param `values`."""
        self.set_params(values)
        return [self.match_call(call) for call in calls]

    def _get_inputs(self, case: dict[str, Any]) -> tuple[Any, Platform, dict[str, Any]]:
        if id(case) not in self._inputs:
            _, typed_case, platform = self._rules.convert_case(case, None)
            self._inputs[id(case)] = typed_case, platform, self.configured_pack.fact_extractor.extract_facts(typed_case)
        return self._inputs[id(case)]

    @cached_property
    def _run(self) -> Any:
        return compile_instrumented_pack(_convert_params_to_facts(self.configured_pack.pack), {}, _NO_INSTRUMENTATION)[
            0
        ]

    @cached_property
    def _compute_native_key(self) -> Callable[[Any], bytes | None] | None:
        library = self.configured_pack.library if self._rules.engine in (None, "native") else None
        return library.build_key_function(self._param_array, self.configured_pack.enabled_flags) if library else None


def _get_fact_name(param_name: str) -> str:
    # `platform` cannot name a record of the pack, and no platform field has two dots.
    return f"platform.params.{param_name}"


def _convert_params_to_facts(pack: Pack) -> Pack:
    """Return `pack` with each param replaced by an attribute, so that generated code reads it at run time."""
    variables = {name: Var("integer", _get_fact_name(name)) for name in pack.params}

    def convert_node(node: Any) -> Any:
        if isinstance(node, ParamRef):
            return variables[node.name]
        if type(node) is tuple:
            return tuple(map(convert_node, node))
        if isinstance(node, Struct) and not isinstance(node, Var | EnumType):
            return replace(node, **{name: convert_node(getattr(node, name)) for name in node.__struct_fields__})
        return node

    attrs = frozendict({**pack.interface.attrs, **{variable.name: variable for variable in variables.values()}})
    return replace(pack, steps=convert_node(pack.steps), interface=replace(pack.interface, attrs=attrs))
