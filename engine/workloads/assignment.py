"""Assigns the tensors of a profile row to the inputs of its op, if the row has no placeholders for absent inputs."""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..core.ir.result import Result
from ..core.runtime.rules import Rules
from ..core.text import join_with_conjunction
from .calls import ImportWarnings, capture_input_error
from .import_rules import Case, ImportRules, ImportRuleSet, Tensors

InputNames = tuple[str, ...]

_CANDIDATE_CACHE_SIZE = 1_024
_MAX_LISTED_ASSIGNMENTS = 4
# No operator accepts this tensor as an input that it validates.
_INVALID_TENSOR = {"dtype": "bool", "shape": [3, 1, 1, 1, 1, 1, 7]}


class _Assignment(NamedTuple):
    optional_names: InputNames
    case: Case
    result: Result


class InputAssigner:
    """Finds the order-preserving assignments that the pack accepts, ignoring `--set`, `--pin` and `--vendor`."""

    def __init__(self, import_rule_set: ImportRuleSet, notes: ImportWarnings, file: str) -> None:
        self._import_rule_set, self._notes, self._file = import_rule_set, notes, file
        self._find_candidates = lru_cache(_CANDIDATE_CACHE_SIZE)(self._filter_candidates)

    def build_case(
        self,
        import_rules: ImportRules,
        op: str,
        tensors: Sequence[dict[str, Any]],
        outputs: Tensors,
        attrs: Mapping[str, object],
    ) -> Case:
        """Return the case of a row whose input `tensors` are unnamed. Raise `InputError` if it is ambiguous."""
        required_count = len(import_rules.interface.ops[op].required)
        dtypes = tuple([tensor["dtype"] for tensor in tensors])
        candidates = self._find_candidates(import_rules, op, dtypes)
        if len(candidates) > 1:
            candidates = [
                names for names in candidates if import_rules.accepts_shapes(op, dict(zip(names, tensors, strict=True)))
            ] or candidates

        def build_assigned_case(names: InputNames) -> Case:
            inputs = {name: tensor.copy() for name, tensor in zip(names, tensors, strict=True)}
            case = import_rules.build_case(op, inputs, outputs, {}, "profile")
            case["attrs"] |= attrs
            return case

        if len(candidates) == 1:
            return build_assigned_case(candidates[0])
        assignments = []
        error_message = f"no assignment of the dtypes {', '.join(dtypes)} to the inputs of {op} is valid"
        for names in candidates:
            case, error_message = capture_input_error(build_assigned_case, names)
            if case:
                assignments.append(
                    _Assignment(names[required_count:], case, self._evaluate_case(self._vendor_rules, case))
                )
        if not assignments:
            raise InputError(error_message)
        return self._select_assignment(import_rules, op, assignments).case

    def _select_assignment(self, import_rules: ImportRules, op: str, assignments: list[_Assignment]) -> _Assignment:
        accepted = [assignment for assignment in assignments if assignment.result.status == "ok"]
        if not accepted:
            self._notes.add_note(
                f"{self._file}: some {op} rows do not name their inputs, and every assignment is rejected; "
                "the reported check is that of the first assignment"
            )
            return assignments[0]
        if self._have_different_results(accepted):
            # An input that the pack ignores accepts any tensor, so acceptance does not support that assignment.
            accepted = [assignment for assignment in accepted if not self._has_ignored_input(assignment)] or accepted
            # Other rows of the profile may pass an input that `--omit` names, so the option only resolves ambiguity.
            accepted = [
                assignment
                for assignment in accepted
                if not any(map(import_rules.is_omitted, assignment.optional_names))
            ] or accepted
            if self._have_different_results(accepted):
                self._notes.add_note(
                    f"{self._file}: some {op} rows are ambiguous and have no plan; "
                    f"use --omit {op}.INPUT to name an input that those calls do not pass"
                )
                raise InputError(_describe_ambiguity(op, accepted))
        return accepted[0]

    def _filter_candidates(self, import_rules: ImportRules, op: str, dtypes: tuple[str, ...]) -> list[InputNames]:
        """Return the input names of each assignment of `dtypes` that `input_checks.dtypes` accepts."""
        signature = import_rules.interface.ops[op]
        required = tuple(tensor.key for tensor in signature.required)
        optional = [tensor.key for tensor in signature.inputs[len(required) :]]
        candidates = [required + names for names in combinations(optional, len(dtypes) - len(required))]
        return [names for names in candidates if import_rules.accepts_dtypes(op, dict(zip(names, dtypes, strict=True)))]

    def _have_different_results(self, assignments: list[_Assignment]) -> bool:
        first, *others = assignments
        return any(
            other.result.get_comparison_key() != first.result.get_comparison_key()
            or self._evaluate_case(self._fixed_rules, other.case).get_comparison_key()
            != self._evaluate_case(self._fixed_rules, first.case).get_comparison_key()
            for other in others
        )

    def _has_ignored_input(self, assignment: _Assignment) -> bool:
        case = assignment.case
        probes = (case | {"inputs": case["inputs"] | {name: _INVALID_TENSOR}} for name in assignment.optional_names)
        return any(self._evaluate_case(self._vendor_rules, probe).status == "ok" for probe in probes)

    def _evaluate_case(self, rules: Rules, case: Case) -> Result:
        return rules.evaluate(case, self._import_rule_set.platform_name)

    @cached_property
    def _vendor_rules(self) -> Rules:
        """The rules without bugfixes: the vendor's code accepted each recorded call, even if a bugfix rejects it."""
        return _remove_overrides(self._import_rule_set.rules, vendor=True)

    @cached_property
    def _fixed_rules(self) -> Rules:
        return _remove_overrides(self._import_rule_set.rules, vendor=False)


def _remove_overrides(rules: Rules, *, vendor: bool) -> Rules:
    untuned_rules = copy(rules)
    untuned_rules.params, untuned_rules.pins = {}, {}
    return untuned_rules.variant(vendor=vendor, engine="python")


def _describe_ambiguity(op: str, assignments: list[_Assignment]) -> str:
    labels = [
        f"({', '.join(names)}: {result.template}, key {result.tiling_key})"
        for names, _, result in assignments[:_MAX_LISTED_ASSIGNMENTS]
    ]
    if len(assignments) > len(labels):
        labels.append(f"{len(assignments) - len(labels)} more")
    return f"ambiguous {op} row: its optional inputs can be {join_with_conjunction(labels)}, and the plans differ"
