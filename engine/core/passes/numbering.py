"""Assigns a `node_id` to each step and row of a pack."""

from collections.abc import Iterable
from itertools import count
from typing import Any

from msgspec.structs import replace

from ..ir.pack import Pack
from ..ir.steps import Group, Node, Row, Search, Table

_CHILD_FIELDS: frozendict[type[Node], tuple[str, ...]] = frozendict(
    {
        Group: ("steps", "otherwise"),
        Search: ("body", "keep"),
        Table: ("rows",),
        Row: ("then",),
    }
)


def assign_node_ids[P: Pack](pack: P) -> P:
    """Return `pack` with its steps and rows numbered from 0 in pre-order, followed by those of its measures.

    A node that occurs twice keeps one id: searches over the same candidates share the steps that compute the fields.
    """
    node_ids = count()
    numbered_by_identity: dict[int, Any] = {}

    def assign_ids[N: Node](nodes: Iterable[N]) -> tuple[N, ...]:
        numbered_nodes = []
        for node in nodes:
            if id(node) not in numbered_by_identity:
                node_id = next(node_ids)
                children = {name: assign_ids(getattr(node, name)) for name in _CHILD_FIELDS.get(type(node), ())}
                numbered_by_identity[id(node)] = replace(node, node_id=node_id, **children)
            numbered_nodes.append(numbered_by_identity[id(node)])
        return tuple(numbered_nodes)

    steps = assign_ids(pack.steps)
    return replace(pack, steps=steps, measures=replace(pack.measures, steps=assign_ids(pack.measures.steps)))
