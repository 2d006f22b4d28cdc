"""Compiles a pack, its measures or its knob program to one Python function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ...ir import builtin_functions
from ...ir.expressions import Var
from ...ir.floats import round_to_float32
from ...ir.pack import ABSENT_TENSOR_FACTS, Interface, KnobProgram, Pack
from ...ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ...ir.rejection import Rejection
from ...ir.result import Result
from ...ir.steps import Formula, Step
from ...ir.traversal import collect_read_names
from ...limits import MAX_INTEGER_BITS, MAX_RANK
from .expressions import PythonExpressionEmitter
from .rejections import FORMULA_ERRORS, reject_failed_formula
from .statements import Instrumentation, MatcherFactory, PythonStatementEmitter
from .trace import Trace

# (case, platform, enabled flags, trace) -> (result, flags that were read)
PlanFunction = Callable[[Any, Platform, int, Trace | None], tuple[Result, int]]
# (knobs, platform) -> the facts of the call, or a rejection
BuildFunction = Callable[[Mapping[str, object], Platform], tuple[dict[str, Any] | Result, int]]
# (case, platform, enabled flags) -> the measures of the plan, or a rejection
MeasureFunction = Callable[[Any, Platform, int], tuple[dict[str, int] | Result, int]]
# typed case -> the value of each of `Interface.list_facts()`
FactReader = Callable[[Any], tuple[Any, ...]]

# The source of each fact of `tensor`, a tensor of a typed case.
_TENSOR_FACT_SOURCES = frozendict(
    given="True",
    dtype="tensor.dtype",
    format="tensor.format",
    shape="tensor.shape",
    has_value="tensor.value is not None",
    value="tensor.value or []",
)


def get_slot_name(name: str) -> str:
    """Return the attribute of a typed case that holds the tensor or op attribute `name`."""
    return f"slot_{name}"


def compile_plan_function(
    pack: Pack, params: Mapping[str, int], matcher_factory: MatcherFactory | None, *, trace: bool
) -> PlanFunction:
    """Return the function that plans a case of `pack` with `params`. With `trace`, it records each step.

    If `matcher_factory` is None, the cells of tables are matched inline.
    """
    compiler = _FunctionCompiler(pack, pack.steps, params, matcher_factory, trace=trace)
    with compiler.define_body("case, platform, enabled_flags, trace"):
        compiler.emit_call_inputs()
        compiler.emit_plan("case.id")
    run: PlanFunction = compiler.compile_function()
    return run


def compile_instrumented_pack(
    pack: Pack, params: Mapping[str, int], instrumentation: Instrumentation
) -> tuple[Any, PythonExpressionEmitter]:
    """Return a function `(facts, platform, enabled_flags, trace, *instrumentation.parameters)` and its emitter.

    The function returns what a `PlanFunction` does, but takes a dict of facts instead of a typed case.
    """
    compiler = _FunctionCompiler(pack, pack.steps, params, instrumentation=instrumentation)
    with compiler.define_body(
        f"facts, platform, enabled_flags, trace, {instrumentation.parameters}, case=None"
    ) as emitter:
        compiler.emit_call_inputs(from_facts=True)
        compiler.emit_plan("None")
    return compiler.compile_function(), emitter.expressions


def compile_fact_reader(interface: Interface) -> FactReader:
    """Return a function that reads every fact of a typed case. Floats are not rounded to float32."""
    emitter, facts = PythonStatementEmitter((), {}, None, trace=False), interface.list_facts()
    with emitter.emit_block("def read_facts(case)"):
        _emit_case_reads(emitter, interface, facts)
        emitter.emit_line(f"return {', '.join(map(emitter.expressions.emit_expression, facts))},")
    namespace: dict[str, FactReader] = {}
    exec("\n".join(emitter.lines), namespace)
    return namespace["read_facts"]


def compile_measures(pack: Pack, params: Mapping[str, int]) -> MeasureFunction:
    """Return the function that plans a case of `pack` with `params` and computes the measures of the plan."""
    steps = (*pack.steps, *pack.measures.steps)
    compiler = _FunctionCompiler(pack, steps, params)
    with compiler.define_body("case, platform, enabled_flags, trace=None") as emitter:
        compiler.emit_call_inputs()
        emitter.emit_steps(steps)
        values = ", ".join(
            f"{name!r}: {emitter.expressions.get_variable_name(f'measure.{name}')}" for name in pack.measures.docs
        )
        emitter.emit_line(f"return {{{values}}}, read_flags")
    measure: MeasureFunction = compiler.compile_function()
    return measure


def compile_knob_program(pack: Pack, knob_program: KnobProgram) -> BuildFunction:
    """Return the function that runs `knob_program` to compute the facts of a call of `pack`."""
    compiler = _FunctionCompiler(pack, knob_program.steps, {})
    with compiler.define_body("knobs, platform, case=None, enabled_flags=0, trace=None") as emitter:
        get_variable_name = emitter.expressions.get_variable_name
        for name in knob_program.knobs:
            emitter.emit_line(f"{get_variable_name(name)} = knobs[{name!r}]")
        emitter.emit_steps(knob_program.steps)
        facts = ", ".join(f"{fact.name!r}: {get_variable_name(f'call.{fact.name}')}" for fact in knob_program.facts)
        emitter.emit_line(f"return {{{facts}}}, read_flags")
    build: BuildFunction = compiler.compile_function()
    return build


def _emit_case_reads(emitter: PythonStatementEmitter, interface: Interface, facts: Sequence[Var]) -> None:
    """Emit the assignments that read `facts` from the typed case `case`."""
    variables = {fact.name: emitter.expressions.emit_expression(fact) for fact in facts}
    if "op" in variables:
        emitter.emit_line(f"{variables['op']} = case.op")
    for name in interface.attrs:
        if name in variables:
            emitter.emit_line(f"{variables[name]} = case.attrs.{get_slot_name(name)}")
    for name, tensor in interface.tensors.items():
        targets = {fact: variables[key] for fact in ABSENT_TENSOR_FACTS if (key := f"{name}.{fact}") in variables}
        if targets:
            emitter.emit_line(f"tensor = case.{'outputs' if tensor.is_output else 'inputs'}.{get_slot_name(name)}")
            with emitter.emit_block("if tensor is None"):
                for fact, target in targets.items():
                    emitter.emit_line(f"{target} = {ABSENT_TENSOR_FACTS[fact]!r}")
            with emitter.emit_block("else"):
                for fact, target in targets.items():
                    emitter.emit_line(f"{target} = {_TENSOR_FACT_SOURCES[fact]}")


class _FunctionCompiler:
    """Emit the statements inside `define_body`, then call `compile_function`."""

    def __init__(
        self,
        pack: Pack,
        steps: Sequence[Step],
        params: Mapping[str, int],
        matcher_factory: MatcherFactory | None = None,
        *,
        trace: bool = False,
        instrumentation: Instrumentation | None = None,
    ) -> None:
        self._pack = pack
        self._read_names = collect_read_names(steps)
        self._instrumentation = instrumentation
        self._emitter = PythonStatementEmitter(
            steps, params, matcher_factory, trace=trace, instrumentation=instrumentation
        )
        self._params = params
        self._provenance = pack.build_provenance()

    @contextmanager
    def define_body(self, arguments: str) -> Iterator[PythonStatementEmitter]:
        """Emit a function with `arguments` around the body emitted in the context. Formula errors become rejections."""
        emitter = self._emitter
        with emitter.emit_block(f"def run_steps({arguments})"):
            emitter.emit_line("read_flags = 0")
            for field in PLATFORM_FIELD_LIMITS:
                if f"platform.{field}" in self._read_names:
                    variable = emitter.expressions.get_variable_name(f"platform.{field}")
                    emitter.emit_line(f"{variable} = platform.{field}")
            with emitter.emit_block("try"):
                yield emitter
            with emitter.emit_block("except FORMULA_ERRORS as error"):
                rejection = "reject_formula_error(error, locals())"
                emitter.emit_line(f"return build_rejected_result(case, {rejection}, trace), read_flags")
            if self._instrumentation:
                with emitter.emit_block("finally"):
                    emitter.emit_line(self._instrumentation.on_exit)

    def emit_call_inputs(self, *, from_facts: bool = False) -> None:
        """Bind the facts that the steps read, from the typed case `case` or, with `from_facts`, the dict `facts`."""
        emitter, interface = self._emitter, self._pack.interface
        facts = [fact for fact in interface.list_facts() if fact == interface.op or fact.name in self._read_names]
        if from_facts:
            for fact in facts:
                emitter.emit_line(f"{emitter.expressions.emit_expression(fact)} = facts[{fact.name!r}]")
        else:
            _emit_case_reads(emitter, interface, facts)
        for fact in facts:
            if fact.type == "float":
                variable = emitter.expressions.emit_expression(fact)
                emitter.emit_line(f"{variable} = float32({variable})", Formula(fact, fact.name, self._pack.span))

    def emit_plan(self, case_id_source: str) -> None:
        """Emit the pack's steps, and return a `Result` whose id is the expression `case_id_source`."""
        emitter, pack = self._emitter, self._pack
        if not pack.structs:
            emitter.emit_line("data = {}")
        emitter.emit_steps(pack.steps)
        plan = ", ".join(map(emitter.expressions.emit_expression, pack.get_plan_variables()))
        emitter.emit_line(f"return Result({case_id_source}, 'ok', [], {plan}, data, provenance), read_flags")

    def compile_function(self) -> Any:
        """Compile the emitted source, and return the function."""
        namespace: dict[str, Any] = {
            **vars(builtin_functions),
            **self._emitter.expressions.constants,
            "Result": Result,
            "FORMULA_ERRORS": FORMULA_ERRORS,
            "provenance": self._provenance,
            "build_rejected_result": self._build_rejected_result,
            "reject_formula_error": self._reject_formula_error,
            "float32": round_to_float32,
            "concat": _concat_shapes,
            "check_bit_width": _check_bit_width,
            "suppress": suppress,
            "normalize_case": _normalize_case,
        }
        exec(compile("\n".join(self._emitter.lines), f"<{self._provenance.pack}>", "exec"), namespace)
        return namespace["run_steps"]

    def _build_rejected_result(self, case: Any, rejection: Rejection, trace: Trace | None) -> Result:
        if trace is not None:
            trace.rejection = rejection
        return Result(
            case and case.id,
            "rejected",
            [],
            rules=self._provenance,
            check=rejection.check,
            message=rejection.format_message(),
        )

    def _reject_formula_error(self, error: Exception, variables: dict[str, object]) -> Rejection:
        assert error.__traceback__
        formula = self._emitter.origins[error.__traceback__.tb_lineno - 1]
        if formula is None:
            raise error
        values = {
            name: variables[local] for name, local in self._emitter.expressions.variables.items() if local in variables
        }
        return reject_failed_formula(formula, error, {**self._params, **values})


def _concat_shapes(first: list[int], second: list[int]) -> list[int]:
    if len(first) + len(second) > MAX_RANK:
        raise OverflowError
    return first + second


def _check_bit_width(value: Any) -> Any:
    if not isinstance(value, int):
        for part in value:
            _check_bit_width(part)
    elif value.bit_length() > MAX_INTEGER_BITS:
        raise OverflowError
    return value


def _normalize_case(text: str, canonical_values: dict[bytes, str]) -> str:
    # Lowercase only ASCII letters, as the C++ header does.
    return canonical_values.get(text.encode(errors="replace").lower(), text)
