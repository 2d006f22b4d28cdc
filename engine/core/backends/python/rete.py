"""Matches the cells of a table with durable-rules.

The C module is used directly, because a `Host` would start timers that cannot be stopped.
"""

import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import msgspec
lazy import durable_rules_engine

from ...ir.expressions import Const, Expr
from ...ir.steps import Cell, CellComparison
from ...ir.types import Type

# durable-rules fails if more than 64 sibling conditions are true, and a fact can have at most 255 fields.
_MAX_TESTS_PER_SHARD = 48
_OPERATORS = frozendict({"==": "$eq", "!=": "$neq", "<": "$lt", "<=": "$lte", ">": "$gt", ">=": "$gte"})
_NO_RULE_MATCHED = 1

# The handles and rulesets of durable-rules are global and not thread-safe.
_LOCK = threading.Lock()


@cache
def find_import_error() -> str | None:
    """Return why durable-rules cannot be imported, or None if it can."""
    try:
        import_module("durable_rules_engine")
    except ModuleNotFoundError:
        return "durable-rules is not installed"
    except ImportError as error:
        # A build without the flag succeeds on some compilers, and pip then caches the broken wheel.
        command = "CPPFLAGS=-DPyEval_CallObject=PyObject_CallObject pip install --force-reinstall --no-cache-dir"
        return f"durable-rules fails at import ({error}); rebuild it with `{command} durable-rules`"
    return None


class _RankEncoder:
    """Maps the values of one type to small integers in the same order.

    durable-rules saturates at 64 bits, treats `true` as 1 and compares strings with numbers. Ranks avoid this.
    """

    def __init__(self) -> None:
        self.constants: list[Any] = []
        self.terms: list[int] = []

    def compute_constant_rank(self, constant: Any) -> int:
        """Return the rank of `constant`. The gap between adjacent constants has one rank for each term."""
        return bisect_left(self.constants, constant) * (len(self.terms) + 1)

    def iter_term_ranks(self, values: Sequence[Any]) -> Iterator[tuple[int, int]]:
        """Yield each term index and its rank. A value that equals no constant is ranked below the next constant."""
        sorted_values = sorted(values[term] for term in self.terms)
        for term in self.terms:
            value = values[term]
            index = bisect_left(self.constants, value)
            offset = (
                0
                if self.constants[index : index + 1] == [value]
                else len(sorted_values) - bisect_left(sorted_values, value)
            )
            yield term, self.compute_constant_rank(value) - offset


class CellMatcher:
    """Matches `cells` with one rule per option, so the result of every cell is known, also in unmatched rows."""

    def __init__(self, cells: list[Cell], terms: list[Expr]) -> None:
        self._negated = [cell.negated for cell in cells]
        self._term_indices = {term: index for index, term in enumerate(terms)}
        self._encoders: defaultdict[Type, _RankEncoder] = defaultdict(_RankEncoder)
        for index, term in enumerate(terms):
            self._encoders[term.type].terms.append(index)
        options = [
            (index, cell.column.expr, comparisons) for index, cell in enumerate(cells) for comparisons in cell.options
        ]
        operands = {comparison.operand.expr for _, _, comparisons in options for comparison in comparisons}
        for value_type, encoder in self._encoders.items():
            encoder.constants = sorted(
                {expr.value for expr in operands if isinstance(expr, Const) and expr.type == value_type}
            )

        self._cells_by_rule: defaultdict[str, list[int]] = defaultdict(list)
        self._shards: list[tuple[dict[str, object], set[int]]] = []
        rule_names: dict[bytes, str] = {}
        free_capacity = 0
        for index, column, comparisons in options:
            conditions = [self._build_condition(column, comparison) for comparison in comparisons]
            encoded_conditions = msgspec.json.encode(conditions)
            if encoded_conditions not in rule_names:
                if free_capacity < len(comparisons):
                    self._shards.append(({}, set()))
                    free_capacity = _MAX_TESTS_PER_SHARD
                free_capacity -= len(comparisons)
                rules, fields = self._shards[-1]
                rule_names[encoded_conditions] = name = f"r{len(rule_names)}"
                rules[name] = {"all": [{"m": {"$and": conditions} if len(comparisons) > 1 else conditions[0]}]}
                fields.update(
                    self._term_indices[expr]
                    for expr in (column, *(comparison.operand.expr for comparison in comparisons))
                    if expr in self._term_indices
                )
            self._cells_by_rule[rule_names[encoded_conditions]].append(index)
        self._definitions = [msgspec.json.encode(rules).decode() for rules, _ in self._shards]

    def _build_condition(self, column: Expr, comparison: CellComparison) -> dict[str, object]:
        operand = comparison.operand.expr
        if isinstance(operand, Const):
            right_side: object = self._encoders[operand.type].compute_constant_rank(operand.value)
        else:
            right_side = {"$m": f"f{self._term_indices[operand]}"}
        return {_OPERATORS[comparison.op]: {f"f{self._term_indices[column]}": right_side}}

    def __call__(self, values: tuple[object, ...]) -> list[bool]:
        """Return whether each cell matches, given the `values` of the terms."""
        ranks = dict(pair for encoder in self._encoders.values() for pair in encoder.iter_term_ranks(values))
        matched = self._negated.copy()
        for definition, (_, fields) in zip(self._definitions, self._shards, strict=True):
            fact = msgspec.json.encode({f"f{field}": ranks[field] for field in fields}).decode()
            for rule in _find_matching_rules(definition, fact):
                for cell in self._cells_by_rule[rule]:
                    matched[cell] = not self._negated[cell]
        return matched


@cache
def _get_ruleset(definition: str) -> int:
    """Return the cached handle for the ruleset `definition`. Deleting a ruleset leaks memory, so none is deleted."""
    handle: int = durable_rules_engine.create_ruleset("cells", definition)
    return handle


def _find_matching_rules(definition: str, fact: str) -> list[str]:
    rules: list[str] = []
    with _LOCK:
        handle = _get_ruleset(definition)
        status, state = durable_rules_engine.assert_fact(handle, fact)
        try:
            if status != _NO_RULE_MATCHED:
                action = durable_rules_engine.start_action_for_state(handle, state)[1]
                while action:
                    rules += msgspec.json.decode(action)
                    action = durable_rules_engine.complete_and_start_action(handle, state)
        finally:
            durable_rules_engine.retract_fact(handle, fact)
    return rules
