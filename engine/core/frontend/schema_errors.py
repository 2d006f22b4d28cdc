"""Validate data against a JSON Schema, and translate the errors into messages for users."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

lazy from jsonschema import Draft202012Validator, validators
lazy from referencing import Registry, Resource

from ..text import join_with_conjunction, suggest_name, truncate_text

_TYPE_DESCRIPTIONS = frozendict(
    {
        "object": "a mapping",
        "array": "a list",
        "string": "a string",
        "integer": "an integer",
        "number": "a number",
        "boolean": "true or false",
    }
)


class SchemaError(NamedTuple):
    """A schema violation by `value`, which is at the JSON path `path`."""

    path: str
    value: object
    message: str
    hint: str = ""
    is_missing_key: bool = False


def iter_schema_errors(
    data: object, schema: dict[str, Any], referenced_schemas: Mapping[str, dict[str, Any]] = frozendict()
) -> Iterator[SchemaError]:
    """Yield the errors of `data` under `schema`. `referenced_schemas` maps each external `$ref` to its schema."""
    # Unlike the default registry, this one never retrieves a schema from the network.
    registry: Registry[Any] = Registry().with_resources(
        (uri, Resource.from_contents(contents)) for uri, contents in referenced_schemas.items()
    )
    # JSON Schema accepts 64.0 as an integer, but a dimension must be an `int`.
    type_checker = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
    # The default checker accepts a complex number, and then fails to compare it with a bound.
    type_checker = type_checker.redefine(
        "number", lambda _, value: isinstance(value, int | float) and type(value) is not bool
    )
    validator = validators.extend(Draft202012Validator, type_checker=type_checker)  # type: ignore[no-untyped-call]
    for error in validator(schema, registry=registry).iter_errors(data):
        yield from _translate_error(error)


def _translate_error(error: Any) -> Iterator[SchemaError]:
    value, constraint, path = error.instance, error.validator_value, error.json_path.removeprefix("$").removeprefix(".")
    match error.validator:
        case "anyOf" if all(list(branch) == ["required"] for branch in constraint):
            keys = [branch["required"][0] for branch in constraint]
            first_key = next(iter(value), "")
            yield SchemaError(
                path,
                first_key or value,
                f"unknown step kind `{truncate_text(first_key)}`",
                suggest_name(first_key, keys),
            )
        case "anyOf":
            yield from _translate_any_of_error(error, path)
        case "additionalProperties":
            known_keys = error.schema.get("properties", {})
            for key in value:
                if key not in known_keys:
                    hint = error.schema.get("keyHints", {}).get(key) or suggest_name(str(key), known_keys)
                    yield SchemaError(path, key, f"unknown key `{truncate_text(str(key))}`", hint)
        case "required":
            missing = join_with_conjunction((f"`{key}`" for key in constraint if key not in value), "and")
            yield SchemaError(path, value, f"missing {missing}", is_missing_key=True)
        case "type":
            yield SchemaError(path, value, f"expected {_describe_expected(error)}, found {_describe_value(value)}")
        case "enum":
            choices = [str(choice) for choice in constraint]
            yield SchemaError(path, value, f"invalid value {_describe_value(value)}", suggest_name(str(value), choices))
        case "minimum":
            yield SchemaError(path, value, f"{_describe_value(value)} is below the minimum of {constraint}")
        case "maximum":
            yield SchemaError(path, value, f"{_describe_value(value)} is above the maximum of {constraint}")
        case "maxItems":
            yield SchemaError(path, value, f"the list has {len(value)} entries, the limit is {constraint}")
        case _:
            yield SchemaError(path, value, truncate_text(error.message, 200))


def _translate_any_of_error(error: Any, path: str) -> Iterator[SchemaError]:
    """Yield the errors of the `anyOf` branches whose type matches the value, or else one type error."""
    mismatched_branches = {
        branch_error.relative_schema_path[0]: _describe_expected(branch_error)
        for branch_error in error.context
        if not branch_error.relative_path
        and (
            branch_error.validator == "type"
            or (branch_error.validator == "enum" and isinstance(error.instance, dict | list))
        )
    }
    matching_errors = [
        branch_error
        for branch_error in error.context
        if branch_error.relative_schema_path[0] not in mismatched_branches
    ]
    for branch_error in matching_errors:
        yield from _translate_error(branch_error)
    if not matching_errors:
        expected = join_with_conjunction(
            dict.fromkeys(description for description in mismatched_branches.values() if description)
        )
        yield SchemaError(path, error.instance, f"expected {expected}, found {_describe_value(error.instance)}")


def _describe_expected(error: Any) -> str:
    if error.validator == "enum":
        return join_with_conjunction(f"`{choice}`" for choice in error.validator_value)
    return "a scalar" if isinstance(error.validator_value, list) else _TYPE_DESCRIPTIONS.get(error.validator_value, "")


def _describe_value(value: object) -> str:
    match value:
        case dict():
            return "a mapping"
        case list():
            return "a list"
        case None | "":
            return "an empty value"
        case bool():
            return f"`{str(value).lower()}`"
        case int() if value.bit_length() > 256:
            return "an integer of more than 256 bits"
        case str() | int() | float():
            return f'"{truncate_text(value)}"' if type(value) is str else f"`{truncate_text(str(value))}`"
    return f"a Python `{type(value).__name__}`"
