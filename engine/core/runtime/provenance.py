"""Compute the digest that identifies the rules of a result."""

import hashlib
from collections.abc import Mapping
from typing import cast

import msgspec

from ..ir.pack import Pack
from ..ir.platform import Platform
from ..ir.result import Overrides
from ..passes.pin import PinnedPack

_DIGEST_LENGTH = 16


def add_provenance(pack: Pack, settings: Mapping[str, int], platforms: Mapping[str, Platform], *, vendor: bool) -> Pack:
    """Return `pack` with its effective overrides, and a digest of its files, `platforms` and those overrides.

    An override that repeats a value of the files changes nothing, and `vendor` equals disabling each bugfix.
    """
    params = {
        name: settings[name] for name, param in pack.params.items() if settings.get(name, param.value) != param.value
    }
    bugfixes = {name: False for name in pack.bugfixes if not settings.get(name, not vendor)}
    # `pinnable` admits only integers, booleans and enums.
    pins = cast("dict[str, int | str]", pack.pins if isinstance(pack, PinnedPack) else {})
    overrides = (
        Overrides(frozendict(params), frozendict(bugfixes), frozendict(pins)) if params or bugfixes or pins else None
    )
    content = msgspec.json.encode([pack.digest, dict(platforms), params, bugfixes, pins], order="deterministic")
    digest = hashlib.sha256(content).hexdigest()[:_DIGEST_LENGTH]
    return msgspec.structs.replace(pack, digest=digest, overrides=overrides)
