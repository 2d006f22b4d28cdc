"""Builds the same decision tables for tilerules and for two baselines: zen-engine and durable-rules."""

import json
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

lazy import zen
lazy from durable.engine import MessageNotHandledException, Ruleset

Facts = dict[str, int]
Evaluator = Callable[[Facts], int]

INPUTS = ("a", "b", "c", "d")
OUTPUT = "answer"
LIMIT = 1000
# Each formula in tilerules syntax and in zen syntax. Every value is in 0..LIMIT.
_FORMULA_PATTERNS = [
    ("({0} * {1} + {2}) % 1000", "({0} * {1} + {2}) % 1000"),
    ("({0} + {1}) // 2", "floor(({0} + {1}) / 2)"),
    ("min({0}, {1} + 100)", "min([{0}, {1} + 100])"),
    ("{0} if {0} > {1} else {2}", "{0} > {1} ? {0} : {2}"),
]


class Table(NamedTuple):
    """A first-hit table. A row has a range for each column and one result. If no row matches, the result is 0."""

    output: str
    rows: list[tuple[dict[str, tuple[int, int]], int]]


class Formulas(NamedTuple):
    """The same formulas by name, in the syntax of each engine."""

    tilerules_texts: dict[str, str]
    zen_texts: dict[str, str]


Model = list[Table | Formulas]


def _generate_table(random: Random, output: str, columns: list[str], row_count: int) -> Table:
    """Return a random table whose ranges are sized so that about 90% of calls match a row."""
    width = int(LIMIT * (2.3 / row_count) ** (1 / len(columns)))
    starts = ({column: random.randrange(LIMIT - width) for column in columns} for _ in range(row_count - 1))
    return Table(
        output,
        [({column: (low, low + width) for column, low in row.items()}, random.randrange(LIMIT)) for row in starts],
    )


def build_single_table_model(row_count: int) -> Model:
    """Return one table of three columns and `row_count` rows, including the default row."""
    return [_generate_table(Random(row_count), OUTPUT, list(INPUTS[:3]), row_count)]


def build_graph_model() -> Model:
    """Return 8 tables of 8 rows and 30 formulas, in four layers. The output depends on every table."""
    random, model, names = Random(8), Model(), list(INPUTS)
    for layer, count in enumerate((8, 8, 7, 7)):
        formulas = Formulas({}, {})
        for index in range(count):
            first_operand = names[-1 - index % len(names)]
            operands = [first_operand, *random.sample([other for other in names if other != first_operand], 2)]
            name = f"f{layer}_{index}"
            formulas.tilerules_texts[name], formulas.zen_texts[name] = (
                pattern.format(*operands) for pattern in _FORMULA_PATTERNS[index % 4]
            )
        formula_names = list(formulas.tilerules_texts)
        first = _generate_table(random, f"t{layer}", formula_names[:3], 8)
        second = _generate_table(random, OUTPUT if layer == 3 else f"u{layer}", [first.output, *formula_names[3:5]], 8)
        model += [formulas, first, second]
        names = [*formula_names, first.output, second.output]
    return model


def write_pack(model: Model, rules_directory: Path) -> Path:
    """Write `model` as the pack `model`, and return `rules_directory`."""
    steps: list[object] = []
    for part in model:
        if isinstance(part, Formulas):
            steps.append({"let": part.tilerules_texts})
        else:
            rows = [
                {
                    "id": f"r{index}",
                    "when": {column: f"{low}..{high}" for column, (low, high) in cells.items()},
                    "then": {part.output: value},
                }
                for index, (cells, value) in enumerate([*part.rows, ({}, 0)])
            ]
            steps.append({"table": part.output, "rows": rows})
    steps.append({"let": {"template": "only", "tiling_key": OUTPUT, "block_dim": 1, "workspace": 0}})
    manifest = {
        "format": 2,
        "name": "model",
        "version": "1.0.0",
        "templates": {"only": "The only template."},
        "stages": ["main"],
    }
    knobs = {name: {"default": 0, "range": [0, LIMIT]} for name in INPUTS}
    files = {
        "pack": manifest | {"ops": {"Model": {"attrs": dict.fromkeys(INPUTS, 0)}}},
        "main": {"steps": steps},
        "knobs": {"platform": "Ascend910B1", "knobs": knobs, "call": {"attrs": {name: name for name in INPUTS}}},
    }
    (rules_directory / "model").mkdir(parents=True)
    for name, content in files.items():
        (rules_directory / "model" / f"{name}.yaml").write_text(json.dumps(content))
    return rules_directory


def build_zen_evaluator(model: Model) -> Evaluator:
    """Return a zen-engine evaluator of `model`. It uses the static loader, which compiles once and is the fastest."""
    nodes: list[dict[str, Any]] = [{"type": "inputNode"}]
    for part in model:
        content: dict[str, Any] = {"passThrough": part is not model[-1]}
        if isinstance(part, Formulas):
            content["expressions"] = [{"id": name, "key": name, "value": text} for name, text in part.zen_texts.items()]
        else:
            columns = list(part.rows[0][0])
            rules = [
                {column: f"[{low}..{high}]" for column, (low, high) in cells.items()} | {"out": str(value)}
                for cells, value in part.rows
            ]
            rules.append(dict.fromkeys(columns, "") | {"out": "0"})
            content |= {
                "hitPolicy": "first",
                "inputs": [{"id": column, "name": column, "field": column} for column in columns],
                "outputs": [{"id": "out", "name": "out", "field": part.output}],
                "rules": [rule | {"_id": str(index)} for index, rule in enumerate(rules)],
            }
        nodes.append(
            {"type": "expressionNode" if isinstance(part, Formulas) else "decisionTableNode", "content": content}
        )
    nodes = [
        node | {"id": str(index), "name": str(index)} for index, node in enumerate([*nodes, {"type": "outputNode"}])
    ]
    edges = [{"id": f"e{a['id']}", "sourceId": a["id"], "targetId": b["id"]} for a, b in pairwise(nodes)]
    engine = zen.ZenEngine({"loader": {"type": "static", "content": {"model": {"nodes": nodes, "edges": edges}}}})
    return lambda facts: int(engine.evaluate("model", facts)["result"][OUTPUT])


def build_durable_evaluator(model: Model) -> Evaluator:
    """Return a durable-rules evaluator of `model`. That engine has no arithmetic, so Python computes the formulas."""
    parts = [_build_durable_table(part) if isinstance(part, Table) else _compile_formulas(part) for part in model]

    def evaluate_model(facts: Facts) -> int:
        values = dict(facts)
        for part in parts:
            part(values)
        return values[OUTPUT]

    return evaluate_model


def _compile_formulas(formulas: Formulas) -> Callable[[Facts], None]:
    code = compile("\n".join(f"{name} = {text}" for name, text in formulas.tilerules_texts.items()), "formulas", "exec")
    return lambda facts: exec(code, {}, facts)


def _build_durable_table(table: Table) -> Callable[[Facts], None]:
    matched_indices: list[int] = []

    def build_rule(index: int) -> dict[str, Any]:
        cells = table.rows[index][0].items()
        comparisons = [
            bound for column, (low, high) in cells for bound in ({"$gte": {column: low}}, {"$lte": {column: high}})
        ]
        return {"all": [{"m": {"$and": comparisons}}], "run": lambda _: matched_indices.append(index)}

    # One ruleset fails when more than 64 comparisons are true at once.
    indices = range(len(table.rows))
    shards = [
        Ruleset("rows", None, {f"r{index}": build_rule(index) for index in indices[start : start + 48]})
        for start in indices[::48]
    ]

    def evaluate_table(facts: Facts) -> None:
        fact = {column: facts[column] for column in table.rows[0][0]}
        matched_indices.clear()
        for shard in shards:
            try:
                shard.do_actions(shard.assert_fact(fact), lambda *_: None)
            except MessageNotHandledException:
                continue
            shard.retract_fact(fact)
            if matched_indices:
                break
        facts[table.output] = table.rows[min(matched_indices)][1] if matched_indices else 0

    return evaluate_table
