"""Compares `check` with an exhaustive evaluation, on random tables over a small input domain."""

import itertools
import json
from collections import defaultdict
from random import Random

import pytest

import tilerules
from tests.support.cli import run_command
from tests.support.marks import mark_slow_except
from tests.support.toy import load_small_rules

SHAPES = [[], [0], [1], [2], *map(list, itertools.product(range(3), repeat=2))]
MODES = ["fast", "exact", "safe"]
DOMAIN = {"a": "-2..4", "b": "0..4", "x.rank": "0..2", "dim(x.shape, 0, 0)": "0..2", "dim(x.shape, 1, 0)": "0..2"}
CALLS = [
    {"a": a, "b": b, "flag": flag, "mode": mode, "shape": shape}
    for a, b, flag, mode, shape in itertools.product(range(-2, 5), range(5), (False, True), [*MODES, "other"], SHAPES)
]
FORMULAS = [
    "a + b",
    "a * b",
    "a % 3",
    "a // -2",
    "max(a, b) - 2",
    "abs(a) if flag else b",
    "a // (b + 1)",
    "b // a",
    "7 % (a - b)",
    "b // a if a > 0 else 0",
    "ceil_div(a, b + 2)",
    "ceil_div(a, b * b - 4)",
    "x.shape[-1]",
    "x.shape[b]",
    "x.shape[a] if 0 <= a < len(x.shape) else 1",
    "len(x.shape[1:] + [a])",
    "prod(x.shape)",
]
BUILTINS = {"ceil_div": lambda a, b: -(-a // b), "prod": lambda shape: (*shape, 1)[0] * (*shape, 1, 1)[1]}


def generate_cell(random, column):
    """Return a random cell for `column`, as YAML text and as a Python expression."""
    if column == "flag":
        return random.choice([("true", "flag"), ("false", "not flag")])
    if column == "mode":
        enum_values = random.sample(MODES, random.randint(1, 2))
        negated = random.choice(["", "not "])
        return f"{negated}[{', '.join(enum_values)}]", f"mode {negated}in {enum_values}"
    low, op = random.randint(-1, 4), random.choice(["<", "<=", ">", ">=", "!="])
    high, other = low + random.randint(0, 3), random.choice(["a", "b"])
    return random.choice(
        [
            (f"{op} {low}", f"{column} {op} {low}"),
            (f"{op} {other}", f"{column} {op} {other}"),
            (f"{low}..{high}", f"{low} <= {column} <= {high}"),
            (f"not {low}..{high}", f"not {low} <= {column} <= {high}"),
            (f"[{low}, {high + 1}]", f"{column} in ({low}, {high + 1})"),
        ]
    )


def generate_cells(random, count, columns=("a", "b", "d", "flag", "mode")):
    cells = {column: generate_cell(random, column) for column in random.sample(columns, count)}
    condition = " and ".join(f"({python_text})" for _, python_text in cells.values()) or "True"
    return {column: yaml_text for column, (yaml_text, _) in cells.items()}, compile(condition, "cells", "eval")


class RandomStageModel:
    def __init__(self, seed):
        random = Random(seed)
        self.formula = random.choice(FORMULAS)
        self.hit = random.choice(["first", "unique"])
        self.limit = generate_cells(random, 1, ("a", "b", "flag", "mode"))
        self.guard = generate_cells(random, random.randint(0, 1))
        self.rows = [generate_cells(random, random.choice([1, 1, 2, 2, 3])) for _ in range(random.randint(2, 7))]
        if self.hit == "first" and random.random() < 0.3:
            self.rows.append(generate_cells(random, 0))
        self.bound = random.randint(3, 9)

    def build_stage(self):
        rows = [
            {"id": f"r{index}", "when": cells, "then": {"out": index}} for index, (cells, _) in enumerate(self.rows)
        ]
        table = {"table": "t", "hit": self.hit, "rows": rows}
        steps = [
            {"check": "domain", "require": DOMAIN},
            {"check": "limit", "require": self.limit[0]},
            {"let": {"d": self.formula}},
            {"when": self.guard[0], "steps": [table], "otherwise": {"out": 0}} if self.guard[0] else table,
            {"ensure": "small", "require": {"out + d": f"<= {self.bound}"}},
        ]
        return json.dumps({"steps": steps}, indent=1)

    def evaluate_call(self, call):
        """Return the code of the finding that `call` triggers, or None, and the indices of the matching rows."""
        names = {**call, **BUILTINS}
        if not eval(self.limit[1], names):
            return None, []
        try:
            names["d"] = eval(self.formula.replace("x.shape", "shape"), names)
        except (ZeroDivisionError, IndexError) as error:
            return "index-out-of-range" if isinstance(error, IndexError) else "division-by-zero", []
        matching_rows = []
        if eval(self.guard[1], names):
            matching_rows = [index for index, (_, condition) in enumerate(self.rows) if eval(condition, names)]
            if not matching_rows or (self.hit == "unique" and matching_rows[1:]):
                return "overlap" if matching_rows else "gap", matching_rows
        return "broken-invariant" if (*matching_rows, 0)[0] + names["d"] > self.bound else None, matching_rows


@pytest.mark.parametrize("seed", mark_slow_except(range(60), *range(12)))
def test_check_of_random_stage_matches_exhaustive_evaluation(seed, tmp_path):
    model = RandomStageModel(seed)
    subjects = {"gap": "t", "broken-invariant": "small"}
    expected, matches_by_row = set(), defaultdict(list)
    for finding_code, matching_rows in map(model.evaluate_call, CALLS):
        if finding_code == "overlap":
            expected |= {(finding_code, f"t.r{row}") for row in matching_rows[1:]}
        elif finding_code:
            expected.add((finding_code, subjects.get(finding_code, "d")))
        for row in matching_rows:
            matches_by_row[row].append(matching_rows)
    for row in range(len(model.rows)):
        if not any(matching_rows[0] == row or model.hit == "unique" for matching_rows in matches_by_row[row]):
            expected.add(("dead-row", f"t.r{row}"))

    # With this low effort, the solver must find most counterexamples.
    result = tilerules.check(load_small_rules(tmp_path, model.build_stage()), effort=0.02)

    assert sorted((finding.code, finding.subject) for finding in result.findings) == sorted(expected)
    assert result.undecided == []
    for finding in result.findings:
        if finding.code == "dead-row":
            shadowing_rows = {int(cause.removeprefix("t.r")) for cause in finding.causes if cause.startswith("t.r")}
            assert all(
                shadowing_rows & set(matching_rows)
                for matching_rows in matches_by_row[int(finding.subject.removeprefix("t.r"))]
            )
        else:
            expected_check = {"gap": "no_row", "broken-invariant": "small"}.get(
                finding.code, finding.code.replace("-", "_")
            )
            assert run_command(finding.command)["result"]["check"] == expected_check
            call = {
                "a": 0,
                "b": 0,
                "flag": False,
                "mode": "fast",
                **finding.case["attrs"],
                **finding.case["inputs"]["x"],
            }
            assert model.evaluate_call(call)[0] == finding.code
