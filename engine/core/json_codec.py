"""Encode and decode JSON with infinities kept and repeated keys rejected."""

import json
import math
from collections import Counter
from typing import Any

import msgspec

from .text import truncate_text

# JSON has no literal for infinity. These are valid numbers that overflow a double, so parsers read them as infinite.
_INFINITIES = frozendict({math.inf: msgspec.Raw(b"1e999"), -math.inf: msgspec.Raw(b"-1e999")})
_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(float_hook=float).decode


class RepeatedKeyError(ValueError):
    """A JSON object has the same key twice."""


def encode_json(value: object) -> bytes:
    """Return `value` as compact JSON, with an infinity written as `1e999` or `-1e999`."""
    encoded = _encode(value)
    # msgspec writes an infinity as null.
    if b"null" not in encoded:
        return encoded
    return _encode(_replace_infinities(msgspec.to_builtins(value)))


def _replace_infinities(value: object) -> object:
    if isinstance(value, dict):
        return {key: _replace_infinities(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_infinities(item) for item in value]
    return _INFINITIES.get(value, value) if isinstance(value, float) else value


def decode_json(text: bytes) -> Any:
    """Return the value of `text`. Raise `ValueError` if it is malformed, or `RepeatedKeyError`."""
    value = _decode(text)
    # msgspec keeps the last of two equal keys, so the value then has fewer colons than `text`, escaped ones aside.
    if _encode(value).count(b":") != text.count(b":") or b"\\u003" in text:
        json.loads(text, object_pairs_hook=build_unique_object)
    return value


def build_unique_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return `pairs` as a dict, or raise `RepeatedKeyError`. This is an `object_pairs_hook` for the `json` module."""
    members = dict(pairs)
    if len(members) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise RepeatedKeyError(f"the key `{truncate_text(key).encode(errors='replace').decode()}` is repeated")
    return members
