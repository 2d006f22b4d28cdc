"""Proves that two programs give the same result for every call, with any combination of bugfixes.

Each program is encoded as an ordered list of rejections and a plan, over shared terms. A value that both programs
compute in the same way is the same term. Where a step differs, z3 checks whether its values are equal. If they are, the
new program continues with the old terms, so the later steps are again identical and need no solver.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from difflib import SequenceMatcher
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from ..core.diagnostics import Span
from ..core.dtypes import C_INTEGER_RANGES
from ..core.ir.builtins import get_properties
from ..core.ir.expressions import CallExpr, Expr, Lookup, Op, Opcode, make_zero
from ..core.ir.failure_conditions import find_failure_conditions
from ..core.ir.steps import Check, Formula, Let, RangeCheck, Search, Step, StoreFields, Table
from ..core.ir.traversal import (
    collect_expressions,
    collect_read_names,
    iter_expressions,
    iter_nodes,
)
from ..core.passes.bit_widths import find_unbounded_expressions
from ..core.runtime.configured_pack import ConfiguredPack
from .smt.encoder import ExpressionEncoder, Symbol, TermFactory, format_trigger_name
from .smt.prover import Prover
from .smt.symbolic_execution import SymbolicExecutor, SymbolicState
from .smt.terms import Term

# After a real change all later values differ too, so further solver calls would only waste time.
_MAX_FAILED_PROOFS = 3


class _SymbolicRejection(NamedTuple):
    """`code` identifies the check that rejects the call at `state`, and is 0 if no check does."""

    code: Term
    state: SymbolicState


class _ProofAbortedError(Exception):
    """More than `_MAX_FAILED_PROOFS` steps have values that could not be proved equal."""


def prove_equivalence(old: ConfiguredPack, new: ConfiguredPack) -> str | None:
    """Return a description of the proof that `old` and `new` are equivalent, or None if no proof is found."""
    if _build_interface_key(old) != _build_interface_key(new):
        return None
    try:
        old_summary = _ProgramSummary(old, None)
        new_summary = _ProgramSummary(new, old_summary)
        if not (_prove_equal_rejections(old_summary, new_summary) and _prove_equal_plans(old_summary, new_summary)):
            return None
    except _ProofAbortedError:
        return None
    return "proved by the solver" if new_summary.used_solver else "proved: both lower to the same program"


def _build_interface_key(configured_pack: ConfiguredPack) -> object:
    """Return what determines a result besides the steps: the set of valid cases, the structs and the bugfixes."""
    pack = configured_pack.pack
    # A float attribute or a constant tensor is validated only if the pack reads it.
    float_attrs = {name for name, attr in pack.interface.attrs.items() if attr.type == "float"}
    validated_names = float_attrs & collect_read_names(pack.steps)
    read_names = collect_read_names((*pack.steps, *pack.measures.steps))
    validated_names |= {name for name in read_names if name.endswith(".value")}
    structs = {layout.fields for layout in pack.structs.values()}
    interface_key = pack.interface.build_comparison_key()
    return interface_key, validated_names, structs, list(pack.bugfixes), configured_pack.enabled_flags


def _encode_difference(terms: TermFactory, left: Symbol, right: Symbol) -> Term:
    """Return the condition that `left` and `right` differ. A real has no signed zero, so that is encoded separately."""
    differs = terms.make_not(terms.make_symbol_equality(left, right))
    if not (isinstance(left, Term) and isinstance(right, Term) and left.sort == "Real"):
        return differs

    @cache
    def encode_sign_bit(term: Term) -> Term:
        if term.definition.startswith("(ite "):
            return terms.make_choice(term.args[0], *map(encode_sign_bit, term.args[1:]))
        # `-0.0` is not encoded as a literal, so a literal zero is positive.
        return terms.false if term.value is not None else terms.make_unknown("Bool", ("sign bit", term))

    signs_differ = terms.make_not(terms.make_equal(encode_sign_bit(left), encode_sign_bit(right)))
    return terms.make_or(differs, terms.make_and(terms.make_equal(left, terms.make_real(Fraction(0))), signs_differ))


class _ProgramSummary:
    """The `ExecutionHooks` that collect a program's rejections and plan, reusing the equal terms of `baseline`."""

    def __init__(self, configured_pack: ConfiguredPack, baseline: _ProgramSummary | None) -> None:
        self.rejections: list[_SymbolicRejection] = []
        self.used_solver = False
        self.factory: TermFactory = baseline.factory if baseline else TermFactory()
        self._baseline = baseline
        self._codes: dict[Hashable, int] = baseline._codes if baseline else {}
        self._history: dict[tuple[str, tuple[Term, ...]], list[Symbol]] = defaultdict(list)
        self._seen_symbols: set[Symbol] = set()
        self._unbounded_expressions = find_unbounded_expressions(configured_pack.pack.steps)
        self._failed_proof_count = 0
        self._depth = 0
        self._search_key: object = None
        self._disabled_flags = [
            bugfix.flag for name, bugfix in configured_pack.pack.bugfixes.items() if not configured_pack.bugfixes[name]
        ]
        self.executor = SymbolicExecutor(configured_pack.pack, configured_pack.params, self.factory, hooks=self)

    def encode_plan(self) -> dict[str, Symbol]:
        """Return the symbols of the plan fields. The names of the tiling data fields start with `#`."""
        pack, encode = self.executor.pack, self.executor.final_state.encode
        plan = {var.name: encode(var) for var in pack.get_plan_variables()}
        # The two packs can list different templates, so a template is identified by its name.
        codes = tuple((name, self._encode_name(name).value) for name in pack.template.values)
        plan["template"] = encode(Lookup("integer", (pack.get_plan_variables()[0],), codes))  # type: ignore[arg-type]
        return plan | {name: value for name, value in self.executor.values.items() if name.startswith("#")}

    def prove_unsatisfiable(
        self, executor: SymbolicExecutor, state: SymbolicState, claims: Sequence[Term]
    ) -> list[bool]:
        """Return, for each of `claims`, whether it is proved false at `state`."""
        self.used_solver |= any(claim is not self.factory.false for claim in claims)
        return [result.is_unsat for result in Prover(executor).decide_claims(state, claims)]

    def _encode_name(self, name: Hashable) -> Term:
        """Return a positive integer that identifies `name` in both programs."""
        return self.factory.make_integer(self._codes.setdefault(name, len(self._codes) + 1))

    @contextmanager
    def wrap_step(self, executor: SymbolicExecutor, step: Step) -> Iterator[None]:
        """Record the rejections of `step`, and afterwards match its new values with those of the baseline."""
        values_before, state = executor.values, executor.get_current_state()
        self._record_rejections(step, state)
        is_atomic, outer_rejections = isinstance(step, Table | Search), self.rejections
        if isinstance(step, Search):
            self.rejections = []
        self._depth += is_atomic
        yield
        self._depth -= is_atomic
        if isinstance(step, Search):
            # A failure of a candidate depends on the set of candidates, and on the values computed for each.
            codes, self.rejections = tuple(rejection.code for rejection in self.rejections), outer_rejections
            self._add_rejection(state, self.factory.make_unknown("Int", ("search", self._search_key, codes)))
        elif isinstance(step, StoreFields):
            executor.set_values(self._encode_fields(step, state.encode))
        if not self._depth and isinstance(step, Check | Table | Search):
            self._track_triggers(executor, step, state)
        if not self._depth and values_before is not executor.values:
            changed = {name: value for name, value in executor.values.items() if values_before.get(name) is not value}
            self._merge_equivalent_values(executor, changed)

    def enter_keep_steps(self, executor: SymbolicExecutor, search_key: object) -> None:
        """Add a separator to the rejections, since the `keep` steps run for fewer candidates than the body."""
        self._search_key = search_key
        self.rejections.append(_SymbolicRejection(self.factory.zero, executor.get_current_state()))

    def _track_triggers(self, executor: SymbolicExecutor, step: Check | Table | Search, state: SymbolicState) -> None:
        """Record where disabled bugfixes are triggered. That waives invariants, so both programs must agree on it."""
        for flag in self._disabled_flags:
            if flag in iter_nodes(*iter_expressions([step])):
                name = format_trigger_name(flag.bit)
                conditions = (
                    self._search_key
                    if isinstance(step, Search)
                    else tuple(map(state.encode, collect_expressions(step)))
                )
                key = (name, executor.values.get(name), conditions, tuple(guard for guard, _ in state.guards))
                executor.set_values({name: self.factory.make_unknown("Bool", key)})

    def _encode_fields(self, store: StoreFields, encode: ExpressionEncoder) -> dict[str, Symbol]:
        values: dict[str, Symbol] = {}
        if store.initializes:
            values["#struct"] = self._encode_name(store.struct.fields)
            for field in store.struct.fields:
                values[f"#{field}"] = encode(make_zero(field.get_value_type()))
        return values | {f"#{field}": encode(formula.expr) for field, formula in store.values}

    def _merge_equivalent_values(self, executor: SymbolicExecutor, values: dict[str, Symbol]) -> None:
        """Replace each of `values` by the baseline's symbol for the same name, if the two are proved equal."""
        terms, guards = self.factory, tuple(guard for guard, _ in executor.get_current_state().guards)
        if self._baseline is None:
            self._seen_symbols.update(values.values())
            for name, value in values.items():
                self._history[name, guards].append(value)
            return
        pairs = [
            (name, old_value)
            for name, value in values.items()
            if value not in self._baseline._seen_symbols
            for old_value in self._baseline._history[name, guards][-4:]
            if getattr(old_value, "sort", None) == getattr(value, "sort", None)
        ]
        if pairs:
            proofs = self.prove_unsatisfiable(
                executor,
                executor.get_current_state(),
                [_encode_difference(terms, values[name], old_value) for name, old_value in pairs],
            )
            equivalent_values = dict(pair for pair, is_proved in zip(pairs, proofs, strict=True) if is_proved)
            executor.set_values(equivalent_values)
            self._failed_proof_count += len(equivalent_values) < len(dict(pairs))
            if self._failed_proof_count > _MAX_FAILED_PROOFS:
                raise _ProofAbortedError

    def _add_rejection(self, state: SymbolicState, code: Term) -> None:
        terms = self.factory
        code = terms.make_choice(terms.make_and(*(guard for guard, _ in state.guards)), code, terms.zero)
        if code is not terms.zero:
            self.rejections.append(_SymbolicRejection(code, state._replace(guards=())))

    def _record_rejections(self, step: Step, state: SymbolicState) -> None:
        terms, encode, exprs = self.factory, state.encode, collect_expressions(step)

        def reject_if(check: str, condition: Term) -> None:
            self._add_rejection(state, terms.make_choice(condition, self._encode_name(check), terms.zero))

        def record_failures(*parts: Expr) -> None:
            failures = [
                failure for part in parts for failure in find_failure_conditions(Let((), Formula(part, "", Span(""))))
            ]
            if len(failures) > 1 or any(self._is_opaque(node) for part in parts for node in iter_nodes(part)):
                structures = tuple(tuple(self._iter_structure(part, encode)) for part in parts)
                self._add_rejection(state, terms.make_unknown("Int", ("failure", structures)))
            elif failures:
                reject_if(failures[0].check, encode(failures[0].condition))

        def record_range_check(expr: Expr, ctype: str, length: int = 0) -> None:
            record_failures(expr)
            if expr.type == "shape":
                self._add_rejection(state, terms.make_unknown("Int", ("fit", encode(expr), ctype, length)))
            elif ctype != "float32":
                reject_if("overflow", terms.make_not(terms.make_range_test(encode(expr), *C_INTEGER_RANGES[ctype])))

        match step:
            case Check():
                for expr in exprs:
                    record_failures(expr)
                    reject_if(step.name, encode(expr))
            case RangeCheck():
                record_range_check(step.formula.expr, step.ctype)
            case StoreFields():
                for field, formula in step.values:
                    record_range_check(formula.expr, field.ctype, field.length)
            case _:
                record_failures(*exprs)
        if isinstance(step, Table):
            any_match = has_overlap = terms.false
            for matches in map(encode, exprs):
                has_overlap = (
                    terms.make_or(has_overlap, terms.make_and(matches, any_match))
                    if step.hit == "unique"
                    else has_overlap
                )
                any_match = terms.make_or(any_match, matches)
            reject_if("overlap", has_overlap)
            if step.no_match_check:
                reject_if(step.no_match_check, terms.make_not(any_match))

    def _is_opaque(self, node: Expr) -> bool:
        """Return whether `node` has a failure that terms cannot express, so only an identical formula is equivalent."""
        if isinstance(node, Lookup) or node in self._unbounded_expressions:
            return True
        if isinstance(node, CallExpr):
            body = node.builtin.body
            return any(map(self._is_opaque, iter_nodes(body))) if body else get_properties(node.builtin).can_fail
        return isinstance(node, Op) and (node.op == Opcode.CONCAT or node.type == "float")

    def _iter_structure(self, expr: Expr, encode: ExpressionEncoder) -> Iterator[Hashable]:
        """Yield the nodes of `expr` in a comparable form, with each variable replaced by its symbol."""
        for node in iter_nodes(expr):
            if isinstance(node, Op | CallExpr | Lookup):
                operation: object
                if isinstance(node, Op):
                    operation = node.op
                else:
                    operation = node.builtin if isinstance(node, CallExpr) else node.codes
                yield operation, len(node.args), node.args and node.args[0].type, node in self._unbounded_expressions
            else:
                yield encode(node)


def _prove_equal_rejections(old: _ProgramSummary, new: _ProgramSummary) -> bool:
    """Return whether each differing hunk of the rejection lists is equivalent for the calls that reach it."""
    terms = old.factory
    old_codes, new_codes = ([rejection.code for rejection in summary.rejections] for summary in (old, new))
    opcodes = SequenceMatcher(None, old_codes, new_codes, autojunk=False).get_opcodes()
    hunks = [opcode[1:] for opcode in opcodes if opcode[0] != "equal"]

    def encode_first_rejection(codes: list[Term]) -> Term:
        first_code = terms.zero
        for code in reversed(codes):
            first_code = terms.make_choice(terms.make_equal(code, terms.zero), first_code, code)
        return first_code

    def prove_hunk(old_start: int, old_stop: int, new_start: int, new_stop: int) -> bool:
        state = old.rejections[old_start].state if old_start < len(old_codes) else old.executor.final_state
        old_code = encode_first_rejection(old_codes[old_start:old_stop])
        new_code = encode_first_rejection(new_codes[new_start:new_stop])
        return new.prove_unsatisfiable(new.executor, state, [terms.make_not(terms.make_equal(old_code, new_code))])[0]

    if all(prove_hunk(*hunk) for hunk in hunks):
        return True
    # A reordered step is deleted in one hunk and inserted in another, so all hunks are also tried as one.
    return len(hunks) > 1 and prove_hunk(hunks[0][0], hunks[-1][1], hunks[0][2], hunks[-1][3])


def _prove_equal_plans(old: _ProgramSummary, new: _ProgramSummary) -> bool:
    terms, old_plan, new_plan = old.factory, old.encode_plan(), new.encode_plan()
    if old_plan.keys() != new_plan.keys():
        return False
    claims = [
        _encode_difference(terms, old_plan[name], new_plan[name])
        for name in old_plan
        if old_plan[name] is not new_plan[name]
    ]
    return not claims or all(new.prove_unsatisfiable(new.executor, old.executor.final_state, claims))
