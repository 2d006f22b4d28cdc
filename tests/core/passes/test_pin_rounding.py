"""A pin applies to every equivalent form of rounding down."""

import pytest

from tests.support.toy import RESULT, build_toy_case, load_toy


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("align_down(limit, 32)", (64, None)),
        ("limit // 32 * 32", (64, None)),
        ("32 * (limit // 32)", (64, None)),
        ("limit - limit % 32", (64, None)),
        ("limit // 32 * 16", (None, "pin_unreachable")),
        ("align_down(n, 32)", (None, "pin_unreachable")),
        ("n // 32 * 32", (None, "pin_unreachable")),
    ],
)
def test_pin_applies_to_each_form_of_align_down(tmp_path, formula, expected):
    main = f"""\
params: {{limit: {{value: 100, range: [1, 1000], doc: The longest piece.}}}}
steps:
- let: {{piece: "{formula}"}}
"""
    rules = load_toy(tmp_path, main=main, result=RESULT.replace("block_dim: 1", "block_dim: piece"))
    result = rules.variant(pins={"toy.piece": 64}).evaluate(build_toy_case(n=100))
    assert (result.block_dim, result.check) == expected
