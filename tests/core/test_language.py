"""The semantics of formulas, cells and steps, on every engine."""

import math

import pytest

from tests.support.reference import ENGINES
from tests.support.toy import build_toy_case, load_toy

# With n = 7, m = -2, ratio = 0.1, flag = true, mode = "FAST", and x a float16 tensor of [4, 3, 5].
FORMULAS = {
    "n // m": -4,
    "n % m": -1,
    "-n // 2": -4,
    "n - -1": 8,
    "2**62 * 2**62 + 1": 2**124 + 1,
    "min(n, 3, m)": -2,
    "max(n + 1, n * 2)": 14,
    "abs(m)": 2,
    "flag + flag": 2,
    "int(n < 0)": 0,
    "n / 2": 3.5,
    "1 / 3": 0.3333333432674408,
    "ratio": 0.10000000149011612,
    "ratio * 3": 0.30000001192092896,
    "float(16777217)": 16777216.0,
    "3e38 * n": math.inf,
    "max(n, 0.5)": 7.0,
    "m < 0 < n": True,
    "0 < n < 7": False,
    "n in [1, 7]": True,
    "x.dtype not in [float16, int8]": False,
    "not flag or n == 7": True,
    "flag or n // 0 > 0": True,
    "not flag and x.shape[9] > 0": False,
    "1 if flag else n // 0": 1,
    "x.shape[-1]": 5,
    "x.shape[1:] + [n]": [3, 5, 7],
    "x.shape[:-9]": [],
    "x.shape == [4, 3, 5]": True,
    "[x.rank, x.size, bias.rank, bias.size]": [3, 60, 0, 1],
    "[bits(x.dtype), bits(bias.dtype), bits(int4)]": [16, 0, 4],
    "bias.given or bias.has_value or bias.format != ND": False,
    "mode == fast or mode == exact": False,
    "ignoring_case(mode) == fast": True,
    "code(ignoring_case(mode))": 0,
    "platform.aiv_cores": 48,
    "[ceil_div(n, 2), ceil_div(-n, 2), trunc_div(n, m), trunc_div(-n, m)]": [4, -3, -3, 3],
    "[align_up(n, 4), align_up(8, 4), align_down(n, 4), last_piece(n, 4), last_piece(8, 4)]": [8, 8, 4, 3, 4],
    "[wrap32(m), udiv64(m, 2), gcd(12, -18)]": [2**32 - 2, 2**63 - 1, 6],
    "[prod([]), lowest(x.shape, n), lowest([], n), dim(x.shape, -3, 9), dim(x.shape, 3, 9)]": [1, 3, 7, 4, 9],
    "pad_left(x.shape, 4) + times(x.shape, [1, 2, 3]) + strides(x.shape)": [1, 4, 3, 5, 4, 6, 15, 15, 5, 1],
    "source_index(7, [2, 2], [2, 4])": 3,
}

# A column, a cell in YAML syntax, values that match, and values that do not. `m` is 5.
CELLS = [
    ("n", "4", [4], [3, 5]),
    ("n", "-4", [-4], [4]),
    ("n", "m", [5], [4]),
    ("n", "[2, 4, 8..16]", [2, 4, 8, 16], [3, 7, 17]),
    ("n", '">= 2"', [2, 2**63 - 1], [1, -(2**63)]),
    ("n", '">2"', [3], [2]),
    ("n", '"!= m"', [4], [5]),
    ("n", "-2..m", [-2, 5], [-3, 6]),
    ("n", '">= 2 and < m"', [2, 4], [1, 5]),
    ("n", "not 0", [1], [0]),
    ("n", "not 2..4", [1, 5], [2, 4]),
    ("n", '"not [1, m]"', [2], [1, 5]),
    ("n", "9223372036854775807", [2**63 - 1], [2**63 - 2]),
    ("huge", '"> 9223372036854775807"', [2, 3], [0, 1]),
    ("huge", '"< huge_m"', [4], [5, 6]),
    ("flag", "true", [True], [False]),
    ("flag", "not true", [False], [True]),
    ("ratio", "0.1", [0.1, 0.10000000149011612], [0.1000001]),
    ("ratio", "0", [0.0, -0.0], [1e-30]),
    ("ratio", "0.5..2", [0.5, 2.0], [0.4999, 1e39]),
    ("mode", "fast", ["fast"], ["exact", "FAST", " fast", ""]),
    ("mode", '"not [fast, exact]"', ["other", '"'], ["fast", "exact"]),
    ("x.dtype", "[float16, int8]", ["fp16", "int8"], ["bf16"]),
    ("x.shape", "[m, 64]", [[5, 64]], [[5], [64, 5], [5, 64, 1]]),
    ("x.shape", "[[m], [1, m]]", [[5], [1, 5]], [[], [5, 1]]),
    ("x.shape", "[]", [[]], [[0]]),
    ("x.shape", '"not [m, 64]"', [[5]], [[5, 64]]),
    ("x.shape", '"not [[m], [1, m]]"', [[2]], [[5], [1, 5]]),
]
ARGUMENT_BY_COLUMN = {"x.dtype": "dtype", "x.shape": "shape", "huge": "n"}

CANDIDATES = "- {candidates: c, for: {i: range(6)}, let: {left: n % 4 * i % 4, share: 12 // i}, where: {i: not 0}}\n"
# With n = 2: for i from 1 to 5, `left` is 2, 0, 2, 0, 2.
SEARCHES = {
    "pick: first": 1,
    "pick: last": 5,
    "pick: {min: left}": 2,
    "pick: {min: left, ties: last}": 4,
    "pick: {max: share}": 1,
    "where: {left: 0}, pick: last": 4,
    "while: {left: 2}, pick: last": 1,
    "where: {left: 9}, pick: first": 0,
    "when: {flag: true}, pick: first": 0,
}

SQUARES = "- let: {a0: n, " + ", ".join(f"a{n + 1}: a{n} * a{n}" for n in range(40)) + "}"
# With n = 7 and m = 0. The steps start on line 2.
REJECTIONS = {
    "- let: {a: n // m}": "division_by_zero: `n // m` divides by zero, with `n` = 7, `m` = 0. (main.yaml:2)",
    "- let:\n    a: 1\n    b: ceil_div(n, m)": (
        "division_by_zero: `ceil_div(n, m)` divides by zero, with `n` = 7, `m` = 0. (main.yaml:4)"
    ),
    "- let: {a: 'x.shape[n]'}": (
        "index_out_of_range: `x.shape[n]` has an index out of range, with `x.shape` = [4, 3, 5], `n` = 7. (main.yaml:2)"
    ),
    "- let: {a: 1e39 * m}": "not_a_number: `1e39 * m` is not a number, with `m` = 0. (main.yaml:2)",
    "- let: {a: 'pad_left([], 17)'}": (
        "overflow: `pad_left([], 17)` exceeds the limit of rank 16 or of 2048 bits. (main.yaml:2)"
    ),
    SQUARES: (
        "overflow: `a9 * a9` exceeds the limit of rank 16 or of 2048 bits, with `a9` = about 2**1437. (main.yaml:2)"
    ),
    "- {check: rows, doc: Why., require: {n: 1..m + 4}}": (
        "rows: `n` is 7; allowed: 1 to 4 (`m + 4`). Why. (main.yaml:2)"
    ),
    "- {check: rows, require: {n: multiple of 2}}": "rows: `n` is 7; allowed: multiple of 2. (main.yaml:2)",
    "- {check: rows, require: {n: multiple of m}}": (
        "division_by_zero: `n: multiple of m` divides by zero, with `n` = 7, `m` = 0. (main.yaml:2)"
    ),
    "- {ensure: fits, require: {n: not 7}}": "fits: `n` is 7; allowed: any value except 7. (main.yaml:2)",
    "- tensors: [{tensor: x, dtype: [int8, int4]}]": (
        "x_dtype: `x.dtype` is float16; allowed: int8 or int4. (main.yaml:2)"
    ),
    "- tensors: [{tensor: bias, given: n > 0}]": "bias_missing: `bias` is omitted, but must be given. (main.yaml:2)",
    "- {fit: uint8, values: [n * 40]}": (
        "overflow: `n * 40` is 280, which does not fit uint8; allowed: 0 to 255. (main.yaml:2)"
    ),
    "- {table: t, rows: [{id: r, when: {n: 1}}]}": (
        "no_row: no row of `t` matches `n` = 7; allowed: {n: 1}. (main.yaml:2)"
    ),
    "- {table: t, hit: unique, rows: [{id: r, when: {n: 7}}, {id: s}]}": (
        "overlap: `t` is unique, but `r` and `s` match `n` = 7. (main.yaml:2)"
    ),
    "- {candidates: c, for: {i: range(4090 + n)}}\n- {search: s, in: c, pick: first}": (
        "too_many_candidates: `s` has 4097 candidates; the limit is 4096. (main.yaml:3)"
    ),
    "- {candidates: c, for: {i: range(2**62 * 4)}}\n- {search: s, in: c, pick: first}": (
        "too_many_candidates: `s` has 18446744073709551616 candidates; the limit is 4096. (main.yaml:3)"
    ),
    "- {candidates: c, for: {i: 'range(n // m, 9)'}}\n- {search: s, in: c, pick: first}": (
        "division_by_zero: `range(n // m, 9, 1)` divides by zero, with `n` = 7, `m` = 0. (main.yaml:2)"
    ),
}

every_engine = pytest.mark.parametrize("engine", ENGINES)


def trace_values(rules, **call):
    explanation = rules.explain(build_toy_case(**call))
    assert explanation.result == rules.evaluate(build_toy_case(**call))
    return explanation.values()


@pytest.mark.parametrize("formula", FORMULAS)
def test_formula_returns_expected_value(tmp_path, formula):
    rules = load_toy(tmp_path, f'- let: {{a: "{formula}"}}')
    assert repr(trace_values(rules, n=7, m=-2, ratio=0.1, flag=True, mode="FAST")["a"]) == repr(FORMULAS[formula])


@pytest.fixture(scope="module")
def cell_rules(tmp_path_factory):
    """Each cell is a table that sets one bit of the workspace. One pack holds them all, so that it is built once."""
    tables = "".join(
        f"- {{table: hit{bit}, hit: any, rows: [{{id: r, when: {{{column}: {cell}}}}}]}}\n"
        for bit, (column, cell, _, _) in enumerate(CELLS)
    )
    bits = " + ".join(f"hit{bit} * 2**{bit}" for bit in range(len(CELLS)))
    result = f"steps:\n- let: {{template: plain, tiling_key: 0, block_dim: 1, workspace: {bits}}}"
    steps = "- let: {huge: n * 2**62, huge_m: m * 2**62}\n" + tables
    rules = load_toy(tmp_path_factory.mktemp("cells"), steps, result=result)
    return {engine: rules.variant(engine=engine) for engine in ENGINES}


@every_engine
@pytest.mark.parametrize("bit", range(len(CELLS)), ids=[f"{column}: {cell}" for column, cell, _, _ in CELLS])
def test_cell_matches_only_expected_values(cell_rules, engine, bit):
    column, _, matching_values, other_values = CELLS[bit]
    cases = [
        build_toy_case(m=5, **{ARGUMENT_BY_COLUMN.get(column, column): value})
        for value in matching_values + other_values
    ]
    matched = [cell_rules[engine].evaluate(case).workspace >> bit & 1 for case in cases]
    assert matched == [1] * len(matching_values) + [0] * len(other_values)


@pytest.mark.parametrize("search", SEARCHES)
def test_search_picks_expected_candidate(tmp_path, search):
    values = trace_values(load_toy(tmp_path, f"{CANDIDATES}- {{search: s, in: c, {search}}}"), n=2)
    assert (values["s.found"], values["s.i"]) == (SEARCHES[search] > 0, SEARCHES[search])


@pytest.mark.parametrize("engine", ["python", "rete"])
@pytest.mark.parametrize("steps", REJECTIONS, ids=lambda steps: steps[:60])
def test_rejection_message_has_location_and_values(tmp_path, engine, steps):
    result = load_toy(tmp_path, steps).variant(engine=engine).evaluate(build_toy_case(n=7))
    assert f"{result.check}: {result.message}".replace(f"{tmp_path}/toy/", "") == REJECTIONS[steps]


def test_oversized_shape_in_cell_is_rejected(tmp_path):
    steps = """
    - let: {a: n * n * n * n * n * n * n * n, b: a * a * a * a * a * a * a * a}
    - infer: {y: {dtype: int8, shape: [b]}}
    - {table: t, hit: any, rows: [{id: r, when: {y.size: 0}}]}
    """
    assert load_toy(tmp_path, steps).evaluate(build_toy_case(n=2**62)).check == "overflow"


@pytest.mark.parametrize("engine", ["python", "rete"])
@pytest.mark.slow
def test_table_with_5000_matching_rows_selects_first(tmp_path, engine):
    rows = "".join(f'  - {{id: r{n}, when: {{n: "> {-n}"}}, then: {{a: {n}}}}}\n' for n in range(5_000))
    rules = load_toy(tmp_path, f"- table: t\n  rows:\n{rows}").variant(engine=engine)
    (decision,) = rules.explain(build_toy_case(n=1)).decisions()
    assert [row.outcome for row in decision.rows] == ["won"] + ["hidden"] * 4_999
    assert trace_values(rules, n=-4_998)["a"] == 4_999


def test_table_computes_only_selected_row_and_refines_only_its_outputs(tmp_path):
    steps = """
    - let: {a: 1, b: 2}
    - table: t
      refines: [a, b]
      rows:
        - {id: one, when: {n: 1}, then: {a: a + 10}}
        - {id: two, when: {n: 2}, then: {a: 8 // (n - 1), b: a + 1}}
    """
    rules = load_toy(tmp_path, steps)
    assert [[trace_values(rules, n=n)[name] for name in "ab"] for n in range(3)] == [[1, 2], [11, 2], [8, 9]]


def test_exhaustive_guards_can_assign_same_name(tmp_path):
    steps = """
    - {when: {n: "< 0"}, let: {a: 1}}
    - {when: {n: [0, 2..9]}, let: {a: 2}}
    - {when: {n: [1, ">= 10"]}, let: {a: 3}}
    - {when: {flag: true}, steps: [{let: {b: a}}], otherwise: {b: -a}}
    - let: {c: b}
    """
    rules = load_toy(tmp_path, steps)
    assert [trace_values(rules, n=n, flag=n > 1)["c"] for n in (-1, 0, 1, 9, 10)] == [-1, -2, -3, 2, 3]


@pytest.mark.parametrize(
    "name", ["ceil_div", "min", "x", "value", "data", "case", "read_flags", "cells", "Result", "t1"]
)
def test_name_can_equal_builtin_tensor_or_generated_identifier(tmp_path, name):
    rules = load_toy(tmp_path, f'- let: {{{name}: 5, a: "min(ceil_div({name}, 2) + x.rank, 9)"}}')
    assert trace_values(rules)["a"] == 6


def test_bugfix_reports_same_faults_in_fixed_and_vendor_modes(tmp_path):
    result = "steps:\n- let: {template: plain, tiling_key: 0, block_dim: 1, workspace: a // 10}"
    rules = load_toy(tmp_path, "- let: {a: {bugfix: lost_tail, fixed: n, vendor: n // 4 * 4}}", result=result)
    for variant, workspace in ((rules, 1), (rules.variant(vendor=True), 0)):
        faulty, unaffected = variant.evaluate(build_toy_case(n=11)), variant.evaluate(build_toy_case(n=13))
        assert (faulty.workspace, faulty.faults, unaffected.faults) == (workspace, ["lost_tail"], [])


def test_explaining_an_invariant_does_not_change_the_result(tmp_path):
    rules = load_toy(tmp_path, "- {ensure: fits, require: {n: [0, 8 // m]}}")
    assert rules.explain(build_toy_case()).result.status == "ok"


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ({"shape": [1, 2], "n": 255}, {"rows": 255, "spare": 0, "sizes": [1, 2], "unused": [], "factor": 0.0}),
        ({"shape": [1, 2], "n": 256}, "overflow"),
        ({"shape": [1, 128]}, "overflow"),
        ({"shape": [1, 2, 3]}, "array_overrun"),
    ],
)
def test_tiling_data_must_fit_its_struct(tmp_path, call, expected):
    manifest = {"structs": "{Data: [{uint8: [rows, spare]}, {'int8[2]': [sizes, unused]}, {float32: [factor]}]}"}
    rules = load_toy(tmp_path, "- {tiling_data: Data, fields: {rows: n, sizes: x.shape}}", manifest=manifest)
    result = rules.evaluate(build_toy_case(**call))
    assert (result.check or result.tiling_data) == expected


def test_decode_key_returns_fields(tmp_path):
    steps = "- {key: k, base: 1000, fields: {flag: 1, n: {weight: 10, max: 9}, mode: {weight: 100, codes: {exact: 3}}}}"
    rules = load_toy(tmp_path, steps, result="steps:\n- let: {template: plain, block_dim: 1, workspace: 0}")
    assert rules.evaluate(build_toy_case(flag=True, n=4, mode="exact")).tiling_key == 1341
    assert [decoded_key.fields for decoded_key in rules.decode_key("toy", 1341)] == [
        {"flag": True, "n": 4, "mode": "exact"}
    ]
    assert [rules.decode_key("toy", key) for key in (1342, 1241, 341, -1)] == [[]] * 4
    assert [rules.evaluate(case).check for case in (build_toy_case(), build_toy_case(n=10, mode="exact"))] == [
        "no_key"
    ] * 2
