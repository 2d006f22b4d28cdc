"""The ids and origins of IR nodes, and the parts of a variable name."""

import pytest

from tests.support.toy import load_toy
from tilerules.core.ir.expressions import Var
from tilerules.core.ir.steps import Origin, Table
from tilerules.core.ir.traversal import collect_tables, iter_lets, iter_steps
from tilerules.core.passes.pin import apply_pins

STEPS = """
- let: {zero: 0, size: {bugfix: lost_tail, fixed: n + 1, vendor: n}}
- candidates: tiles
  for: {i: range(4)}
  let: {double: i * 2}
- {search: low, in: tiles, pick: first}
- {search: high, in: tiles, pick: last}
"""


@pytest.mark.parametrize("pins", [{}, {"block_dim": 1, "zero": 0}])
def test_node_ids_are_consecutive_and_identify_nodes(tmp_path, pins):
    pack = load_toy(tmp_path, STEPS).get_pack("toy")
    steps = list(iter_steps((apply_pins(pack, pins) if pins else pack).steps))
    nodes = steps + [row for step in steps if isinstance(step, Table) for row in step.rows]
    distinct_nodes = {id(node): node for node in nodes}.values()
    assert sorted(node.node_id for node in distinct_nodes) == list(range(len(distinct_nodes)))
    assert len(distinct_nodes) == len(nodes) - 1, "both searches share the step that computes `double`"


def test_origin_distinguishes_synthetic_nodes(tmp_path):
    steps = load_toy(tmp_path, STEPS).get_pack("toy").steps
    origins = {}
    for let in iter_lets(steps):
        origins.setdefault(let.targets[0].name, []).append(let.origin)
    assert origins["zero"] == [Origin.AUTHOR]
    assert origins["size.vendor"] == [Origin.BUGFIX_BRANCH]
    assert origins["low.i"] == [Origin.INITIALIZER, Origin.FIELD_COPY]
    assert origins["schedule_mode"] == [Origin.IMPLICIT]
    assert collect_tables(steps)["size"].origin is Origin.BUGFIX_SELECTOR


@pytest.mark.parametrize(
    ("name", "record", "field"), [("n", "", ""), ("x.shape", "x", "shape"), ("call.x.shape", "call.x", "shape")]
)
def test_var_splits_qualified_name(name, record, field):
    var = Var("integer", name)
    assert (var.record, var.field) == (record, field)
