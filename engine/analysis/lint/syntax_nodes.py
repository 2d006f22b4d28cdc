"""Traverses the syntax records of a rule file."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import astuple


def iter_syntax_nodes(node: object) -> Iterator[object]:
    """Yield `node` and its descendants, including the keys of mappings, in post-order."""
    children = node
    if isinstance(node, Struct):
        children = astuple(node)
    elif isinstance(node, dict):
        children = [*node, *node.values()]
    if isinstance(children, list | tuple):
        for child in children:
            yield from iter_syntax_nodes(child)
    yield node
