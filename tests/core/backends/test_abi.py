"""Encoding of the Python engine's results in the slots of the native ABI."""

from tests.support.toy import load_toy
from tilerules.core.backends.native.abi import encode_float
from tilerules.core.ir.platform import PLATFORM_FIELD_LIMITS
from tilerules.core.runtime.batch import Batch, BatchEvaluator, convert_to_int64

STEPS = """
- when: {n: 0}
  steps:
  - {tiling_data: Counts, fields: {amount: 7}}
- when: {n: not 0}
  steps:
  - {tiling_data: Ratios, fields: {amount: 0.5}}
"""
KNOBS = """\
platform: Ascend910B1
knobs: {n: {default: 0, range: [0, 1]}}
call: {inputs: {x: {dtype: float16, shape: [4]}}, attrs: {n: n}}
"""


def test_encode_result_distinguishes_structs_with_equal_field_names(tmp_path):
    structs = "{Counts: [{uint32: [amount]}], Ratios: [{float32: [amount]}]}"
    rules = load_toy(tmp_path, STEPS, manifest={"structs": structs}, knobs=KNOBS).variant(engine="python")
    platform = rules.platforms["Ascend910B1"]
    columns = {name: getattr(platform, name) for name in PLATFORM_FIELD_LIMITS} | {"n": [0, 1]}
    batch = Batch(2, {name: convert_to_int64(values) for name, values in columns.items()})
    expected = {"layout": [0, 1], "data.amount": [7, 0], "float.amount": [0, encode_float(0.5)]}
    slots = BatchEvaluator(rules, "toy").evaluate_batch(batch, expected)
    assert {name: slots[name].tolist() for name in expected} == expected
