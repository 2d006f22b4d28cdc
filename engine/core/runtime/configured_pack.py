"""A pack that is bound to its overrides and an engine."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Literal

from ..backends.python import rete
from ..backends.python.functions import MeasureFunction, PlanFunction, compile_measures, compile_plan_function
from ..backends.python.trace import Trace
from ..errors import InputError
from ..ir.pack import Pack
from ..ir.platform import Platform
from ..ir.result import Result
from ..ir.traversal import collect_read_names
from .case import CaseType, FactExtractor
from .faults import attribute_faults
lazy from ..backends.native.library import NativeLibrary, try_load_library

Engine = Literal["python", "rete", "native"]


class ConfiguredPack:
    """A pack that compiles its functions on first use.

    `settings` maps params to values and bugfixes to booleans. With `vendor`, bugfixes are disabled by default.
    Each `case` argument is a typed case, as `CaseType` returns it.
    """

    def __init__(self, pack: Pack, settings: Mapping[str, int], *, vendor: bool, engine: Engine | None) -> None:
        self.pack = pack
        self.params = {name: settings.get(name, param.value) for name, param in pack.params.items()}
        self.bugfixes = {name: bool(settings.get(name, not vendor)) for name in pack.bugfixes}
        self.enabled_flags = sum(1 << bugfix.flag.bit for name, bugfix in pack.bugfixes.items() if self.bugfixes[name])
        self._engine = engine

    @cached_property
    def case_types(self) -> dict[str, CaseType]:
        """The case type of each op, by op name."""
        read_names = collect_read_names((*self.pack.steps, *self.pack.measures.steps))
        return {op: CaseType(self.pack.interface, op, read_names) for op in self.pack.interface.ops}

    @cached_property
    def fact_extractor(self) -> FactExtractor:
        """The converter from a typed case to its facts."""
        return FactExtractor(self.pack.interface)

    @cached_property
    def run(self) -> PlanFunction:
        """The plan function of the selected engine. Without a compiler, `native` falls back to `python`."""
        python_function = self._compile_plan_function(trace=False)
        library = self.library if self._engine == "native" else None
        return library.build_plan_function(self.params, python_function) if library else python_function

    @cached_property
    def library(self) -> NativeLibrary | None:
        """The native library of the pack, or None if it cannot be built."""
        return try_load_library(self.pack)

    @cached_property
    def _run_traced(self) -> PlanFunction:
        return self._compile_plan_function(trace=True)

    @cached_property
    def _measure_function(self) -> MeasureFunction:
        return compile_measures(self.pack, self.params)

    def compute_measures(self, case: Any, platform: Platform) -> dict[str, int]:
        """Return the measures of the plan for `case` on `platform`, or an empty dict if there is no plan."""
        values, _ = self._measure_function(case, platform, self.enabled_flags)
        return {} if isinstance(values, Result) else values

    def _compile_plan_function(self, *, trace: bool) -> PlanFunction:
        if self._engine == "rete" and (cause := rete.find_import_error()):
            raise InputError(f"the `rete` engine cannot run: {cause}", hint="install the `rete` extra, or use `python`")
        return compile_plan_function(
            self.pack, self.params, rete.CellMatcher if self._engine == "rete" else None, trace=trace
        )

    def find_faults(
        self, case: Any, platform: Platform, result: Result, read_flags: int, run: PlanFunction | None = None
    ) -> list[str]:
        """Return the vendor faults that affect `case`, given the `result` and the `read_flags` of one `run`."""
        run_plan = run or self.run
        return attribute_faults(
            self.pack.bugfixes.values(),
            lambda flags: run_plan(case, platform, flags, Trace()),
            (self.enabled_flags, result, read_flags),
        )

    def find_struct_name(self, case: Any, platform: Platform) -> str | None:
        """Return the name of the struct that holds the tiling data of `case`, which must have a plan."""
        if len(self.pack.structs) <= 1:
            return next(iter(self.pack.structs), None)
        trace = Trace()
        self._run_traced(case, platform, self.enabled_flags, trace)
        return trace.struct_name

    def trace_call(self, case: Any, platform: Platform) -> tuple[Result, Trace]:
        """Return the result of `case` on `platform`, and the trace of its steps."""
        trace = Trace()
        result, read_flags = self._run_traced(case, platform, self.enabled_flags, trace)
        result.faults = self.find_faults(case, platform, result, read_flags, self._run_traced)
        return result, trace
