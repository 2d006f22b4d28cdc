"""Text functions for messages: lists, truncation, spelling suggestions and escapes."""

import os
import re
from collections.abc import Iterable
lazy from difflib import get_close_matches

_MAX_LISTED_CHOICES = 32
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def escape_control_characters(text: str) -> str:
    """Return `text` with escapes for the characters that control a terminal or change the text direction."""
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text)


def append_hint(message: str, hint: str) -> str:
    """Return `message`, followed by `hint` if that is not empty."""
    return f"{message}; {hint}" if hint else message


def join_with_conjunction(items: Iterable[object], conjunction: str = "or") -> str:
    """Return `items` as `a, b or c`, with `conjunction` before the last item."""
    *leading, last = [str(item) for item in items] or ["nothing"]
    return f"{', '.join(leading)} {conjunction} {last}" if leading else last


def truncate_text(text: str, limit: int = 80) -> str:
    """Return `text` shortened to at most `limit` characters, ending in `...` if it was longer."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


def format_path(path: str) -> str:
    """Return `path` with its undecodable bytes replaced, because no output format can represent them."""
    return os.fsencode(path).decode(errors="replace")


def find_closest_name(name: str, choices: Iterable[str]) -> str | None:
    """Return the entry of `choices` that `name` most likely misspells, ignoring case, or None if none is similar."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(name[:80].lower(), by_lower_case, n=1)
    return by_lower_case[matches[0]] if matches else None


def suggest_name(name: str, choices: Iterable[str]) -> str:
    """Return a hint with the entry of `choices` closest to `name`, else with all choices if they are few."""
    unique_choices = {choice.lower(): choice for choice in choices}.values()
    if closest_name := find_closest_name(name, unique_choices):
        return f"did you mean `{closest_name}`?"
    if 0 < len(unique_choices) <= _MAX_LISTED_CHOICES:
        return "choose from " + join_with_conjunction(f"`{choice}`" for choice in unique_choices)
    return ""


def describe_unknown_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return the error message for an unknown `name` of `kind`, with a suggestion from `choices`."""
    return append_hint(f"unknown {kind} `{truncate_text(name)}`", suggest_name(name, choices))
