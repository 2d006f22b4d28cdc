"""Compares a result with the expected fields of an example or a case."""

from collections.abc import Iterator, Mapping
from math import isnan
from typing import Any, NamedTuple

from ..core.ir.floats import round_to_float32
from ..core.ir.plan import PLAN_FIELDS
from ..core.ir.result import Result
from ..core.text import describe_unknown_name, truncate_text

EXPECTED_FIELDS = ("status", *PLAN_FIELDS, "check", "message", "faults")
_VENDOR_FIELDS = ("fault", "fixed", "cause")


class FieldDifference(NamedTuple):
    """A field with an unexpected value. `actual` is None if the result does not have the field."""

    path: tuple[str, ...]
    expected: Any
    actual: Any

    def __str__(self) -> str:
        actual, expected = format_field_value(self.actual), format_field_value(self.expected)
        return f"`{'.'.join(self.path)}` is {actual}; expected {expected}"


def format_field_value(value: object) -> str:
    """Return `value` as it appears in a failure message. None is a missing field."""
    if isinstance(value, list):
        return f"[{', '.join(map(format_field_value, value))}]"
    if value is None:
        return "missing"
    return str(value).lower() if isinstance(value, bool) else truncate_text(str(value), 200)


def iter_differences(
    expected: Mapping[str, Any], actual: Mapping[str, Any], path: tuple[str, ...] = ()
) -> Iterator[FieldDifference]:
    """Yield each field of `expected` that differs in `actual`, prefixed by `path`. 1, 1.0 and true all differ."""
    for field, expected_value in expected.items():
        actual_value = actual.get(field)
        if isinstance(expected_value, Mapping) and isinstance(actual_value, Mapping):
            yield from iter_differences(expected_value, actual_value, (*path, field))
            continue
        needs_rounding = isinstance(expected_value, float) and not isnan(expected_value)
        if repr(actual_value) != repr(round_to_float32(expected_value) if needs_rounding else expected_value):
            yield FieldDifference((*path, field), expected_value, actual_value)


def is_rejected_unexpectedly(expected: Mapping[str, Any], result: Result) -> bool:
    """Return whether `expected` describes a plan and `result` has none."""
    expects_plan = expected.get("status") == "ok" or any(field in expected for field in PLAN_FIELDS)
    return expects_plan and result.status != "ok"


def find_result_failures(expected: Mapping[str, Any], result: Result) -> list[str]:
    """Return a message for each difference of `result` from `expected`. A missing or unexpected plan counts once."""
    if result.status == "invalid" and expected.get("status") != "invalid":
        return [f"the case is malformed: {result.message}"]
    if is_rejected_unexpectedly(expected, result):
        return [f"expected a plan, but `{result.check}` rejects the call: {result.message}"]
    if result.status == "ok" and expected.get("check"):
        return [f"expected a rejection by `{format_field_value(expected['check'])}`, but the call gets a plan"]
    return list(map(str, iter_differences(expected, result.to_dict())))


def find_case_failures(expect: object, result: Result, *, vendor: bool) -> list[str]:
    """Return a message for each difference of `result` from a case's `expect`, which describes the vendor's result.

    `vendor` is true if `result` was computed with the bugfixes disabled.
    """
    if error_message := _find_expectation_error(expect):
        return [error_message]
    assert isinstance(expect, Mapping)
    if expect.get("status") == "undefined":
        is_fixed = not vendor and result.status == "ok" and result.faults
        if is_fixed or (result.status == "rejected" and result.message):
            return []
        return [f"`status` is {result.status}; expected a rejection or a fixed plan for an undefined vendor result"]
    expected = expect if vendor else expect.get("fixed", expect)
    failures = find_result_failures({field: expected[field] for field in expected if field in EXPECTED_FIELDS}, result)
    if result.status == "invalid":
        return failures
    if "fault" in expect and result.faults[:1] != [expect["fault"]]:
        failures.append(
            f"`faults` is {format_field_value(result.faults)}; expected {format_field_value(expect['fault'])} first"
        )
    elif expect.get("status") == "ok" and result.faults and not {"fault", "faults"} & expect.keys():
        failures.append(f"`faults` is {format_field_value(result.faults)}; expected none")
    if result.tiling_data and all(field in expected for field in PLAN_FIELDS):
        unexpected_fields = (field for field in result.tiling_data if field not in expected["tiling_data"])
        failures += [f"`tiling_data.{field}` is not in the expected plan" for field in unexpected_fields]
    return failures


def _find_expectation_error(expect: object, name: str = "expect") -> str:
    """Return the error message for an invalid `expect` under the key `name`, or an empty string."""
    if not isinstance(expect, Mapping) or not isinstance(expect.get("tiling_data", {}), Mapping):
        return f"`{name}` and its `tiling_data` must be mappings of fields to values"
    valid_fields = (*EXPECTED_FIELDS, *_VENDOR_FIELDS) if name == "expect" else EXPECTED_FIELDS
    for field in expect:
        if field not in valid_fields:
            return f"in `{name}`: {describe_unknown_name('field', field, valid_fields)}"
    if not any(expect.get(field) not in (None, {}) for field in (*EXPECTED_FIELDS, "fault", "fixed")):
        return f"`{name}` has no expected values"
    return _find_expectation_error(expect["fixed"], "fixed") if "fixed" in expect else ""
