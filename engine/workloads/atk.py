"""Reads the JSON test lists of ATK, the vendor's tool that tests an operator through its API."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ..core.errors import InputError
from ..core.text import truncate_text
from .calls import ImportWarnings, SkippedCallError, WorkloadEntry, capture_input_error
from .import_rules import Case, ImportRules, ImportRuleSet, Tensors, build_tensor


def is_atk(case: object) -> bool:
    """Return whether `case` is an entry of an ATK list."""
    return isinstance(case, dict) and "op" not in case and ("aclnn_name" in case or type(case.get("inputs")) is list)


def read_atk_calls(
    entries: Iterable[WorkloadEntry], import_rule_set: ImportRuleSet, notes: ImportWarnings
) -> Iterator[WorkloadEntry]:
    """Convert the ATK `entries` to calls. Skipped entries are counted in `notes`."""
    for call_number, entry in enumerate(entries, 1):
        call = WorkloadEntry(f"{entry.file}:{call_number}", entry.file, entry.line, None, entry.problem)
        api = entry.case.get("aclnn_name") if isinstance(entry.case, dict) else None
        if not isinstance(api, str):
            call.problem = entry.problem or "a case of an ATK list must name its API in `aclnn_name`"
        elif op := import_rule_set.find_api_op(api):
            try:
                call.case, call.problem = capture_input_error(
                    _build_case, import_rule_set[op], op, api, entry.case.get("inputs"), notes
                )
            except SkippedCallError as reason:
                notes.skip_calls(entry.file, str(reason))
                continue
        else:
            notes.get_skipped_operators(entry.file)[api] += 1
            continue
        yield call


def _build_case(import_rules: ImportRules, op: str, api: str, arguments: object, notes: ImportWarnings) -> Case:
    import_rules.check_platform(api)
    if not isinstance(arguments, list):
        raise InputError("`inputs` must be a list of tensors and attributes")
    inputs: Tensors = {}
    attrs: dict[str, Any] = {}
    for argument in arguments:
        # A list attribute has one entry per element.
        parts = argument if isinstance(argument, list) else [argument]
        if not parts or not all(isinstance(part, dict) and isinstance(part.get("name"), str) for part in parts):
            raise InputError("each entry of `inputs` needs a `name`")
        first_part, name = parts[0], import_rules.resolve_name(parts[0]["name"])
        if name in inputs or name in attrs:
            raise InputError(f"`inputs` has `{truncate_text(name)}` twice")
        if isinstance(argument, list):
            attrs[name] = [part.get("range_values") for part in parts]
        elif first_part.get("type") != "tensor":
            attrs[name] = _decode_value(first_part.get("range_values"), is_constant=name in import_rules.constants)
        elif first_part.get("required") or (first_part.get("dtype"), first_part.get("shape")) != ("bool", []):
            # ATK represents an absent tensor as an optional boolean scalar.
            inputs[name] = build_tensor(first_part.get("dtype"), first_part.get("shape"))
    return import_rules.apply_launch(api, import_rules.build_case(op, inputs, {}, attrs, "atk"), notes)


def _decode_value(raw_value: object, *, is_constant: bool) -> object:
    """Return `raw_value`, decoded if it is a constant that is stored as a JSON string."""
    try:
        return msgspec.json.decode(raw_value) if is_constant and isinstance(raw_value, str) else raw_value
    except ValueError, RecursionError:
        return raw_value
