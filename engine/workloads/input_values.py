"""Generates the values of the inputs that decide how much work a kernel does, from `values` of `sources.yaml`."""

from collections.abc import Mapping
from functools import lru_cache

from ..core.backends.python.functions import compile_knob_program
from ..core.errors import DiagnosticCollector, InputError
from ..core.frontend import FormulaContext, FormulaSource, compile_formulas
from ..core.ir.expressions import Var
from ..core.ir.pack import Knob, KnobProgram, Pack
from ..core.ir.platform import Platform
from ..core.ir.result import Result
from ..core.ir.steps import Let
from .syntax import InputValuesSyntax

_CACHED_SEQUENCE_COUNT = 64


class ElementGenerator:
    """The compiled `element` formula of one input. It reads `index` and the names of `let`."""

    def __init__(self, pack: Pack, syntax: InputValuesSyntax, diagnostics: DiagnosticCollector) -> None:
        self._names = list(map(str, syntax.let))
        index = Var("integer", "index")
        context = FormulaContext(inputs={index.name: index}, variables=list(syntax.let))
        formulas = compile_formulas(
            {"element": FormulaSource(syntax.element, "integer")}, context, diagnostics
        ).formulas
        if diagnostics:
            return
        knobs = frozendict({name: Knob(Var("integer", name), 0, None, (), "") for name in (index.name, *self._names)})
        step = Let((Var("integer", "call.element"),), formulas["element"])
        self._compute_element = compile_knob_program(
            pack, KnobProgram("", knobs, (step,), (Var("integer", "element"),))
        )
        # Calls with the same `let` values share a prefix, which is computed once.
        self._get_prefix = lru_cache(_CACHED_SEQUENCE_COUNT)(lambda _let_values: list[int]())

    def generate_elements(self, let_values: Mapping[str, int], element_count: int) -> list[int]:
        """Return the first `element_count` elements, in row-major order."""
        variables = {name: let_values[name] for name in self._names}
        prefix, platform = self._get_prefix(tuple(variables.values())), Platform(0, 0, 0, 0, 0)
        for index in range(len(prefix), element_count):
            variables["index"] = index
            values, _ = self._compute_element(variables, platform)
            if isinstance(values, Result):
                raise InputError(f"cannot compute element {index} of an input: {values.message}")
            prefix.append(values["element"])
        return prefix[:element_count]
