"""Executes a pack on a symbolic call, and records the assumptions that hold at each step."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple, Protocol

from ...core.dtypes import C_INTEGER_RANGES
from ...core.ir.expressions import Var, make_zero
from ...core.ir.failure_conditions import find_failure_conditions
from ...core.ir.pack import TENSOR_FACTS, Pack
from ...core.ir.platform import PLATFORM_FIELD_LIMITS, Platform
from ...core.ir.steps import NO_WAIVERS, Check, Filter, Group, Let, RangeCheck, Search, Step, Table, conjoin_cells
from ...core.ir.types import EnumType
from ...core.limits import INT64_MAX, INT64_MIN
from .encoder import ExpressionEncoder, Symbol, TermFactory
from .terms import Term


class Assumption(NamedTuple):
    """`term` holds for every call that `step` does not reject. `claim` is `term` without the guards of `step`."""

    term: Term
    claim: Term
    step: Step | None


class SymbolicState(NamedTuple):
    """The state before a step. `encode` converts an expression to a term, and `guards` are the path condition."""

    encode: ExpressionEncoder
    guards: tuple[tuple[Term, Step], ...]
    assumptions: list[Assumption]
    assumption_count: int

    def get_assumptions(self) -> list[Assumption]:
        """Return the assumptions that were added before this state."""
        return self.assumptions[: self.assumption_count]


class ExecutionHooks(Protocol):
    """Callbacks of a `SymbolicExecutor`. They may replace its values through `set_values`."""

    def wrap_step(self, executor: SymbolicExecutor, step: Step) -> AbstractContextManager[None]:
        """Return a context manager inside which `step` and its nested steps are executed."""

    def enter_keep_steps(self, executor: SymbolicExecutor, search_key: object) -> None:
        """Run before a search's `keep` steps. In the last call, `search_key` identifies the selected candidate."""


class SymbolicExecutor:
    """Executes `pack` with concrete `params` and unknown feature flags.

    `inputs` has the symbols of the call's facts and of the platform fields.
    """

    def __init__(
        self,
        pack: Pack,
        params: Mapping[str, int],
        factory: TermFactory | None = None,
        hooks: ExecutionHooks | None = None,
    ) -> None:
        self.factory = factory or TermFactory()
        self.pack = pack
        self._assumptions: list[Assumption] = []
        self.inputs: dict[Var, Symbol] = {}
        self._params = params
        self._hooks = hooks
        self._states: dict[int, list[SymbolicState]] = defaultdict(list)
        self._guards: tuple[tuple[Term, Step], ...] = ()
        self._is_recording = True
        self._declare_inputs()
        self.values = {var.name: symbol for var, symbol in self.inputs.items()}
        self._execute_steps(pack.steps)
        self.final_state = self.get_current_state()

    def get_states(self, step: Step) -> list[SymbolicState]:
        """Return the state before each occurrence of `step`. A candidate field occurs in every search over its set."""
        return self._states[step.node_id]

    def encode_flags(self, enabled_flags: int) -> Term:
        """Return the condition that exactly the flags in the bit mask `enabled_flags` are enabled."""
        terms = self.factory
        bits = [NO_WAIVERS.bit, *(bugfix.flag.bit for bugfix in self.pack.bugfixes.values())]
        return terms.make_and(
            *(
                terms.make_flag(bit) if enabled_flags >> bit & 1 else terms.make_not(terms.make_flag(bit))
                for bit in bits
            )
        )

    def encode_platforms(self, platforms: Iterable[Platform]) -> Term:
        """Return the condition that the platform fields equal those of one of `platforms`."""
        terms = self.factory
        fields = {name: self.inputs[Var("integer", f"platform.{name}")] for name in PLATFORM_FIELD_LIMITS}

        def encode_platform(platform: Platform) -> Term:
            values = (terms.make_integer(getattr(platform, name)) for name in fields)
            return terms.make_and(*map(terms.make_symbol_equality, fields.values(), values, strict=True))

        return terms.make_or(*map(encode_platform, platforms))

    def _declare_inputs(self) -> None:
        terms, interface = self.factory, self.pack.interface
        for field_name, limit in PLATFORM_FIELD_LIMITS.items():
            self._declare_input(Var("integer", f"platform.{field_name}"), 0, limit)
        op = self._declare_input(interface.op)

        def encode_op_in(ops: Iterable[str]) -> Term:
            return terms.make_or(*(terms.make_equal(op, terms.make_constant(interface.op.type, name)) for name in ops))

        for name, attr in interface.attrs.items():
            value = self._declare_input(attr)
            for unsupported_op in (op for op, signature in interface.ops.items() if name not in signature.attrs):
                is_default = terms.make_equal(
                    value, terms.make_constant(attr.type, interface.get_attr_default(unsupported_op, name))
                )
                self._assumptions.append(
                    Assumption(terms.make_implication(encode_op_in([unsupported_op]), is_default), is_default, None)
                )
        encode_constant = ExpressionEncoder(terms, {}, {})
        for tensor in interface.tensors.values():
            facts = {fact: self._declare_input(tensor.get_fact(fact)) for fact in TENSOR_FACTS}
            is_absent = {
                fact: terms.make_symbol_equality(facts[fact], encode_constant(make_zero(fact_type)))
                for fact, fact_type in TENSOR_FACTS.items()
            }
            op_has_tensor = encode_op_in(
                op for op, signature in interface.ops.items() if tensor in (*signature.inputs, *signature.outputs)
            )
            is_consistent = terms.make_choice(
                facts["given"],
                terms.make_and(terms.make_not(is_absent["dtype"]), op_has_tensor),
                terms.make_and(*is_absent.values()),
            )
            for term in (is_consistent, terms.make_or(facts["has_value"], is_absent["value"])):
                self._assumptions.append(Assumption(term, term, None))

    def _declare_input(self, var: Var, low: int = INT64_MIN, high: int = INT64_MAX) -> Any:
        terms = self.factory
        if isinstance(var.type, EnumType):
            # Each index beyond the enum values stands for another string.
            low, high = 0, high if var.type.is_open else len(var.type.values) - 1
        if var.type == "shape":
            self.inputs[var] = terms.shapes.make_input(var.name, signed=var.field == "value")
        elif var.type in ("boolean", "float"):
            self.inputs[var] = terms.make_unknown_symbol(var.type, var)
        else:
            self.inputs[var] = terms.make_unknown("Int", var, lambda term: [terms.make_range_test(term, low, high)])
        return self.inputs[var]

    def get_current_state(self) -> SymbolicState:
        """Return the state before the next step."""
        return SymbolicState(
            ExpressionEncoder(self.factory, self._params, self.values),
            self._guards,
            self._assumptions,
            len(self._assumptions),
        )

    def _add_assumption(self, claim: Term, step: Step) -> None:
        term = self.factory.make_implication(*(guard for guard, _ in self._guards), claim)
        if term is not self.factory.true:
            self._assumptions.append(Assumption(term, claim, step))

    def set_values(self, values: Mapping[str, Symbol]) -> None:
        """Assign `values` to their variables. Earlier states keep their previous values."""
        for value in values.values():
            if isinstance(value, Term) and (value.definition or value.axioms) and value not in self.inputs.values():
                value.is_named = True
        self.values = {**self.values, **values}

    def _execute_steps(self, steps: Iterable[Step]) -> None:
        for step in steps:
            with self._hooks.wrap_step(self, step) if self._hooks else nullcontext():
                self._execute_step(step)

    def _execute_step(self, step: Step) -> None:
        terms = self.factory
        state = self.get_current_state()
        encode = state.encode
        if self._is_recording:
            self._states[step.node_id].append(state)
        self._add_assumption(
            terms.make_not(terms.make_or(*(encode(failure.condition) for failure in find_failure_conditions(step)))),
            step,
        )
        match step:
            case Let():
                value = encode(step.formula.expr)
                parts = value if isinstance(value, tuple) else (value,)
                self.set_values({var.name: part for var, part in zip(step.targets, parts, strict=True)})
            case Check():
                for cell in step.cells:
                    self._add_assumption(terms.make_not(encode(step.build_failure_condition(cell))), step)
            case RangeCheck() if step.formula.expr.type == "integer":
                self._add_assumption(
                    terms.make_range_test(encode(step.formula.expr), *C_INTEGER_RANGES[step.ctype]), step
                )
            case Filter():
                self._guards += ((encode(step.cell.get_condition()), step),)
            case Group():
                condition = encode(conjoin_cells(step.cells))
                otherwise = self._execute_branch(terms.make_not(condition), step, step.otherwise)
                self._merge_branches([(condition, self._execute_branch(condition, step, step.steps))], otherwise)
            case Table():
                self._execute_table(step, encode)
            case Search():
                self._execute_search(step, encode)

    def _execute_branch(self, guard: Term, parent: Step, steps: Iterable[Step]) -> dict[str, Symbol]:
        """Execute `steps` under the additional `guard`, and return the values that they assign."""
        outer_values, outer_guards = self.values, self._guards
        self._guards += ((guard, parent),)
        self._execute_steps(steps)
        branch_values, self.values, self._guards = self.values, outer_values, outer_guards
        return (
            {}
            if branch_values is outer_values
            else {name: value for name, value in branch_values.items() if outer_values.get(name) is not value}
        )

    def _merge_branches(self, branches: list[tuple[Term, dict[str, Symbol]]], otherwise: dict[str, Symbol]) -> None:
        """Assign the values of the first of `branches` whose condition holds, or else those of `otherwise`.

        A variable is never read on a path that does not assign it, so it can have any value there.
        """
        merged = {}
        for name in dict.fromkeys(name for _, values in (*branches, (None, otherwise)) for name in values):
            previous_value = self.values.get(name)
            value = otherwise.get(name, previous_value)
            for condition, values in reversed(branches):
                if branch_value := values.get(name, previous_value):
                    value = self.factory.make_symbol_choice(condition, branch_value, value) if value else branch_value
            if value:
                merged[name] = value
        self.set_values(merged)

    def _execute_table(self, table: Table, encode: ExpressionEncoder) -> None:
        terms = self.factory
        branches, overlaps, earlier_matches = [], [], terms.false
        for row in table.rows:
            matches = encode(row.build_condition())
            branches.append(
                (
                    matches,
                    self._execute_branch(terms.make_and(matches, terms.make_not(earlier_matches)), table, row.then),
                )
            )
            overlaps += [terms.make_and(matches, earlier_matches)] if table.hit == "unique" else []
            earlier_matches = terms.make_or(earlier_matches, matches)
        self._add_assumption(
            terms.make_and(
                earlier_matches if table.no_match_check else terms.true, terms.make_not(terms.make_or(*overlaps))
            ),
            table,
        )
        self._merge_branches(branches, {})

    def _execute_search(self, search: Search, encode: ExpressionEncoder) -> None:
        """Execute the body for an arbitrary candidate, then for the selected one, which only the filters constrain."""
        terms = self.factory
        domain = tuple(encode(bound.expr) for bound in search.over)
        results = {
            var.name: terms.make_unknown_symbol(var.type, ("best", index)) for index, var in enumerate(search.results)
        }
        _, filters, is_better = self._execute_candidate(search, domain, "any", results)
        stop_flags = tuple(step.ends_search for step in search.body if isinstance(step, Filter))
        key = (domain, filters, stop_flags, is_better, search.first_only)
        was_recording, self._is_recording = self._is_recording, False
        values, filters, _ = self._execute_candidate(search, domain, key, {})
        self._is_recording = was_recording
        is_found = terms.make_unknown("Bool", ("found", key))
        self._add_assumption(terms.make_implication(is_found, terms.make_and(*filters)), search)
        self._merge_branches([(is_found, {var.name: values[var.name] for var in search.results})], {})

    def _execute_candidate(
        self, search: Search, domain: tuple[Any, ...], key: object, results: dict[str, Symbol]
    ) -> tuple[dict[str, Symbol], tuple[Term, ...], Term]:
        """Execute `search` for the unknown candidate `key`. Return its values, its filters and `is_better`."""
        terms = self.factory
        outer_values, outer_guards, outer_assumptions = self.values, self._guards, self._assumptions
        # The assumptions about one candidate do not hold for the others.
        self._assumptions = list(outer_assumptions)
        value = index = terms.make_unknown("Int", ("candidate", key))
        if len(domain) == 1:
            (shape,) = domain
            value = shape.get_entry(index)
            is_in_domain = terms.make_and(
                terms.make_less_equal(terms.zero, index), terms.make_less(index, shape.length)
            )
        else:
            start, stop, stride = domain
            is_in_ascending_range = terms.make_and(terms.make_less_equal(start, value), terms.make_less(value, stop))
            is_in_domain = terms.make_choice(
                terms.make_less(terms.zero, stride),
                is_in_ascending_range,
                terms.make_and(terms.make_less_equal(value, start), terms.make_less(stop, value)),
            )
        self.set_values({search.index.name: value, **results})
        self._guards += ((is_in_domain, search),)
        self._execute_steps(search.body)
        is_better = self.get_current_state().encode(search.is_better)
        if self._hooks:
            self._hooks.enter_keep_steps(self, key)
        self._execute_steps(search.keep)
        values, filters = self.values, tuple(guard for guard, _ in self._guards[len(outer_guards) :])
        self.values, self._guards, self._assumptions = outer_values, outer_guards, outer_assumptions
        return values, filters, is_better
