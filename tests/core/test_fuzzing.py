"""Random input gives a `RuleError` or a result, and never a traceback. Fixed seeds make a failure reproducible."""

import copy
import gzip
import io
import json
import random
import re
from collections import Counter

import polars as pl
import pytest
import yaml

import tilerules
from tests.support.cli import invoke_cli
from tests.support.marks import mark_slow_except
from tests.support.reference import PACKS, read_sample_cases
from tests.support.toy import build_toy_case, load_toy
from tests.support.workload_files import ATK, KNOBS, PROFILE, SWIGLU_ROW, TTK, format_csv
from tilerules import RuleError, TileRulesError
from tilerules.core.frontend.validate import find_bundled_directory
from tilerules.report.explain import build_brief_report, build_full_report
from tilerules.workloads.csv_batches import read_column_batches
from tilerules.workloads.csv_reader import CsvHeader, iter_data_rows

SEEDS = range(1)
FORMULA_LEAVES = {
    "I": ["n", "m", "0", "1", "-3", "64", "2**62", "x.rank", "x.size", "bits(x.dtype)", "code(mode)"],
    "B": ["flag", "true", "bias.given", "mode == fast"],
    "F": ["ratio", "0.5", "3e38", "1e39"],
    "S": ["x.shape", "[]", "bias.value"],
}
FORMULA_TEMPLATES = {
    "I": "I + I;I * I;I // I;I % I;-I;min(I, I, I);max(I, B);abs(I);S[I];len(S);prod(S);I if B else I;ceil_div(I, I);"
    "trunc_div(I, I);align_up(I, I);udiv64(I, I);gcd(I, I);dim(S, I, I);lowest(S, I);source_index(I, S, S)",
    "B": "I < I;I <= F;I < I < I;not B;B and B;B or B;S == S;I in [0, 1];B != B",
    "F": "I / I;F * F;F - F;F / I;-F;min(F, I);float(I);F if B else I",
    "S": "[I, I];S + S;S[I:I];pad_left(S, I);times(S, S);strides(S)",
}
TOKENS = [
    *("n", "m", "flag", "ratio", "mode", "fast", "x.shape", "x", "0", "1", "-1", "1.5", "007", "1e", "true", "None"),
    *("(", ")", "[", "]", ",", ":", ".", "..", "+", "-", "*", "**", "//", "<", ">=", "==", "!=", "=", "%", " "),
    *("not ", " and ", " or ", " in ", " if ", " else ", " is ", "lambda", " for ", "multiple of ", "min", "é", "\\0"),
]
CALLS = [
    build_toy_case(),
    build_toy_case([], n=7, m=-2, flag=True, ratio=-1e39),
    build_toy_case([0, 2], n=2**63 - 1, m=1, mode="?"),
]
INVALID_VALUES = [
    None,
    True,
    -1,
    0,
    2**63,
    10**5000,
    64.5,
    float("nan"),
    "",
    "\x00",
    "\ud800",
    b"x",
    [],
    [[1]],
    {},
    {1: 2},
]


def generate_formula(rng, type_code, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(FORMULA_LEAVES[type_code])
    return re.sub(
        "[IBFS]",
        lambda part: f"({generate_formula(rng, part[0], depth - 1)})",
        rng.choice(FORMULA_TEMPLATES[type_code].split(";")),
    )


def generate_token_string(rng):
    return "".join(rng.choices(TOKENS, k=rng.choice([1, 1, 2, 3, 3, 6])))


def assert_engines_agree(rules, cases):
    """Assert that the untraced default engine and the traced rete engine give equal results for `cases`."""
    rete = rules.variant(engine="rete")
    for case in cases:
        result = rules.evaluate(case)
        if result.status != "invalid":
            explanation = rete.explain(case)
            assert explanation.result == result
            assert build_brief_report(explanation) and build_full_report(explanation)


def run_steps(directory, steps):
    try:
        rules = load_toy(directory, steps)
    except RuleError as error:
        assert error.diagnostics, steps
        return "rejected"
    assert_engines_agree(rules, CALLS)
    return "ran"


@pytest.mark.parametrize("seed", SEEDS)
def test_well_typed_formulas_run(tmp_path, seed):
    rng = random.Random(seed)
    steps = (f'- let: {{a: "{generate_formula(rng, rng.choice("IBFS"), 3)}"}}' for _ in range(100))
    assert Counter(run_steps(tmp_path, step) for step in steps)["ran"] > 80


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    "step",
    [
        '- let: {{a: "{text}"}}',
        '- {{table: t, rows: [{{id: r, when: {{{column}: "{text}"}}}}]}}',
        '- {{ensure: e, require: {{{column}: "{text}"}}}}',
    ],
    ids=["formula", "cell", "requirement"],
)
@pytest.mark.slow
def test_random_text_is_rejected_or_runs(tmp_path, seed, step):
    rng = random.Random(seed)
    columns = ["n", "n", "ratio", "flag", "mode", "x.shape"]
    steps = (step.format(column=rng.choice(columns), text=generate_token_string(rng)) for _ in range(200))
    assert {run_steps(tmp_path, text) for text in steps} == {"rejected", "ran"}


def mutate_yaml(rng, text):
    lines = text.split("\n")
    line_indexes = [line_index for line_index, line in enumerate(lines) if ":" in line and "doc:" not in line]
    line_index, other_index = rng.choice(line_indexes), rng.choice(line_indexes)
    match rng.randrange(8):
        case 0:
            del lines[line_index]
        case 1:
            lines.insert(line_index, lines[other_index])
        case 2:
            lines[line_index] = lines[line_index].partition(":")[0] + rng.choice(
                [":", ": []", ": {}", ": [[1]]", ": *a", "{"]
            )
        case _:
            token = rng.choice(list(re.finditer(r"[\w.]+", lines[line_index])))
            replacement = rng.choice(
                [
                    *re.findall(r"[\w.]+", lines[line_index] + " " + lines[other_index]),
                    "0",
                    "-1",
                    generate_token_string(rng),
                ]
            )
            lines[line_index] = lines[line_index][: token.start()] + replacement + lines[line_index][token.end() :]
    return "\n".join(lines)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("pack", PACKS)
@pytest.mark.slow
def test_mutated_pack_is_rejected_or_runs(tmp_path, pack, seed):
    rng = random.Random(seed)
    pack_directory = find_bundled_directory("rules") / pack
    texts = {
        tmp_path / pack / file.relative_to(pack_directory): file.read_text("utf-8")
        for file in sorted(pack_directory.rglob("*.yaml"))
    }
    for file, text in texts.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    cases, error_count = read_sample_cases(pack), 0
    for file in rng.choices([file for file in texts if file.name != "examples.yaml"], k=12):
        file.write_text(mutate_yaml(rng, texts[file]), "utf-8")
        try:
            rules = tilerules.load(tmp_path)
        except RuleError as error:
            assert error.diagnostics
            error_count += 1
        else:
            assert_engines_agree(rules, [*rng.sample(cases, 10), *build_default_cases(rules, pack)])
        file.write_text(texts[file], "utf-8")
    assert error_count


def build_default_cases(rules, pack):
    try:
        return [rules.case(pack)]
    except TileRulesError:
        return []


def iter_container_keys(value):
    if not isinstance(value, dict | list):
        return
    for key in value if isinstance(value, dict) else range(len(value)):
        if key != "expect":
            yield value, key
            yield from iter_container_keys(value[key])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("pack", PACKS)
def test_evaluate_mutated_case_returns_result(rules, pack, seed):
    rng = random.Random(seed)
    statuses = set()
    for case in map(copy.deepcopy, rng.choices(read_sample_cases(pack), k=150)):
        container, key = rng.choice(list(iter_container_keys(case)))
        if isinstance(container, dict) and rng.random() < 0.2:
            key = rng.choice([5, None, "", "other"])
        container[key] = rng.choice(INVALID_VALUES)
        result = rules.evaluate(case)
        assert result.status == "ok" or result.message
        statuses.add(result.status)
    assert statuses >= {"invalid", "rejected"}


def encode_parquet(rows):
    content = io.BytesIO()
    pl.DataFrame(rows[1:], rows[0], orient="row").write_parquet(content)
    return content.getvalue()


CASE = {
    "id": "a",
    "op": "DynamicQuantV2",
    "inputs": {"x": {"dtype": "float16", "shape": [8, 64]}},
    "attrs": {"dst_type": 2, "dst_type_max": 0.0},
}
WORKLOADS = {
    "profile": format_csv([*PROFILE, SWIGLU_ROW]).encode(),
    "ttk": format_csv(TTK).encode(),
    "knobs": format_csv(KNOBS).encode(),
    "atk": json.dumps(ATK).encode(),
    "jsonl": f"{json.dumps(CASE)}\n".encode() * 2,
    "json": json.dumps([CASE] * 2, indent=1).encode(),
    "yaml": yaml.safe_dump_all([CASE] * 2).encode(),
    "grid": b"model: {w: 64}\nover: {tp: [4, 8]}\ncalls:\n- {id: t, op: tile, knobs: {shape: [3, w // tp]}}",
    "gzip": gzip.compress(format_csv(PROFILE).encode(), mtime=0),
    "parquet": encode_parquet(KNOBS),
}
BYTE_FRAGMENTS = [
    *(bytes([byte]) for byte in b"\"',;|\t\r\n\0\xff()[]{}:#*&! "),
    *(b"", b"0", b"-1", b"1.5", b"1e999", b"nan", b"NaN", b"None", b"null", b"true", b"N/A", b"[]", b"{}", b"()"),
    *(
        b"9" * 19,
        b"9" * 30,
        b"9" * 5000,
        b"0x" + b"f" * 5000,
        b"\\ud800",
        b"'\\ud800'",
        b"1j",
        b"...",
        b"{1}",
        b"[[1]]",
    ),
    *(text.encode() for text in ("\ufeff", "\u2028", "\xb2", "\uff18")),
]


def corrupt_content(rng, content):
    for _ in range(rng.choice([1, 1, 2, 4])):
        tokens = list(
            re.finditer(rng.choice([rb"\w+", rb"\d+", rb"\W", rb'"[^"]*"', rb"[(\[][^])]*.", rb"\b"]), content)
        )
        if tokens:
            token, replacement = (
                rng.choice(tokens),
                rng.choice([*BYTE_FRAGMENTS, *(match[0] for match in rng.choices(tokens, k=20))]),
            )
            content = content[: token.start()] + replacement + content[token.end() :]
    return content[: rng.randrange(len(content))] if rng.random() < 0.05 else content


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", mark_slow_except(WORKLOADS, "jsonl"))
def test_run_corrupted_workload_succeeds_or_reports_error(rules, monkeypatch, kind, seed):
    monkeypatch.setattr("tilerules.cli.run.open_rules", lambda *_: rules)
    rng, statuses = random.Random(seed), set()
    for content in [WORKLOADS[kind], *(corrupt_content(rng, WORKLOADS[kind]) for _ in range(40))]:
        cli_result = invoke_cli(
            "run", "--platform", "910b1", "--format", rng.choice(["text", "jsonl", "csv", "ttk"]), stdin=content
        )
        assert cli_result.stderr.startswith("error: ") == (cli_result.exit_code == 2), content
        statuses.add(cli_result.exit_code)
    assert 0 in statuses and statuses <= {0, 2}


@pytest.mark.parametrize("seed", SEEDS)
def test_csv_column_reader_matches_row_reader(seed):
    def read_by_columns(content):
        for cells, lines in read_column_batches(io.BytesIO(content), header):
            yield from zip(lines, ([cell or "" for cell in row] for row in cells.rows()), strict=True)

    def read_by_rows(content):
        for line, row in iter_data_rows(io.BytesIO(content), header):
            yield line, [*[*row, ""][:2], header.find_column_mismatch(row) if len(row) != 2 else ""]

    def normalize_rows(rows):
        try:
            joined = [(line, "|".join(map(str.strip, [*row[:2], "".join(row[2:])]))) for line, row in rows]
        except TileRulesError as error:
            return str(error)
        return [(line, text.rstrip("|")) for line, text in joined if text.strip("|")]

    rng, header = random.Random(seed), CsvHeader("sheet", 1, ",", ["a", "b"], ["a", "b"])
    fragments = ["x,1\n", "x,1\n", '"4,3"', "a", "b", "1", ",", ",", '"', '""', " ", "\n", "\n", "\r\n", "\ufeff", "#"]
    for _ in range(400):
        content = ("a,b\n" + "".join(rng.choices(fragments, k=rng.randrange(10)))).encode()
        assert normalize_rows(read_by_columns(content)) == normalize_rows(read_by_rows(content)), content
