"""Convert YAML scalars to the types that their context requires."""

import re
from collections.abc import Iterable
from typing import Any, NoReturn

from ..diagnostics import Diagnostic
from ..errors import RuleError
from ..limits import INT64_MAX, INT64_MIN
from ..text import suggest_name, truncate_text
from .yaml_tree import Node, ScalarNode

INTEGER = re.compile(r"[-+]?[0-9]+(_[0-9]+)*")
DECIMAL = re.compile(r"[-+]?([0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=[eE]))([eE][-+]?[0-9]+)?")
LEADING_ZERO = re.compile(r"(?<![\w.])(?<![eE][-+])0+[0-9]+(?![\w.])")
BOOLEANS = frozendict({"true": True, "false": False, "True": True, "False": False, "TRUE": True, "FALSE": False})


def raise_diagnostic(node: ScalarNode, code: str, message: str, hint: str = "") -> NoReturn:
    """Raise a `RuleError` with one diagnostic, located at `node`."""
    raise RuleError(Diagnostic(node.span, code, message, hint))


def raise_unknown_name(kind: str, name: ScalarNode, choices: Iterable[str]) -> NoReturn:
    """Raise the error that `name` is not a known `kind`, with a suggestion from `choices`."""
    raise_diagnostic(name, "unknown-name", f"unknown {kind} `{truncate_text(name)}`", suggest_name(name, choices))


def check_limit(node: ScalarNode, subject: str, count: int, limit: int, unit: str, hint: str = "") -> None:
    """Raise at `node` if `subject` has a `count` of `unit` that exceeds `limit`."""
    if count > limit:
        raise_diagnostic(node, "limit", f"{subject} has {count} {unit}, the limit is {limit}", hint)


def reject_leading_zero(text: ScalarNode) -> None:
    """Raise if a number in `text` has a leading zero, which YAML 1.1 would read as octal."""
    if match := LEADING_ZERO.search(text):
        hint = "write numbers without leading zeros or thousands separators"
        raise_diagnostic(text, "number", f"the number `{truncate_text(match[0])}` has a leading zero", hint)


def parse_integer(text: ScalarNode, low: int = INT64_MIN, high: int = INT64_MAX) -> int:
    """Return the integer `text`, which must be in the inclusive range `low..high`."""
    if not INTEGER.fullmatch(text):
        raise_diagnostic(text, "number", f"expected an integer, found `{truncate_text(text)}`")
    reject_leading_zero(text)
    if len(text) > 40 or not low <= int(text) <= high:
        raise_diagnostic(text, "range", f"{truncate_text(text)} is outside the range {low}..{high}")
    return int(text)


def parse_integer_range(bounds: list[ScalarNode], owner_name: ScalarNode) -> tuple[int, int]:
    """Return the minimum and maximum in `bounds`, which is the `range` of `owner_name`."""
    numbers = [parse_integer(bound) for bound in bounds]
    if len(numbers) != 2 or numbers[0] > numbers[1]:
        message = f"`{owner_name}` requires a `range` of two integers in ascending order"
        raise_diagnostic(bounds[0] if bounds else owner_name, "range", message, "write `range: [MIN, MAX]`")
    return numbers[0], numbers[1]


def convert_to_json(node: Node) -> Any:
    """Return `node` as JSON data. A scalar stays a string unless it is clearly a number, a boolean or null."""
    if isinstance(node, list):
        return [convert_to_json(item) for item in node]
    if isinstance(node, dict):
        return {str(key): convert_to_json(value) for key, value in node.items()}
    if node.quoted or LEADING_ZERO.fullmatch(node) or len(node) > 400:
        return str(node)
    if INTEGER.fullmatch(node):
        return int(node)
    if DECIMAL.fullmatch(node):
        return float(node)
    return None if node in ("", "~", "null") else BOOLEANS.get(node, str(node))
