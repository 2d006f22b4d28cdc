"""Generates benchmark inputs of any size: long tables, long packs, profiles, knob files and edits."""

import csv
import re
from pathlib import Path
from random import Random

import baselines

_PROFILE_COLUMNS = ["Name", "Type", "Duration(us)", "Block Dim"] + [
    f"{side} {fact}" for side in ("Input", "Output") for fact in ("Shapes", "Data Types", "Formats")
]
# A real export has about this many more columns, which are parsed and ignored.
_COUNTERS = [f"counter_{index}" for index in range(35)]


def write_long_table(row_count: int, rules_directory: Path) -> Path:
    """Write a pack with one table of `row_count` rows, and return `rules_directory`."""
    return baselines.write_pack(baselines.build_single_table_model(row_count), rules_directory)


def write_long_pack(step_count: int, rules_directory: Path) -> Path:
    """Write a pack of `step_count` alternating formulas and four-row tables. Each reads the previous step."""
    random, model, previous_name = Random(step_count), baselines.Model(), "a"
    for index in range(step_count // 2):
        formula_name = f"f{index}"
        table_name = baselines.OUTPUT if index == step_count // 2 - 1 else f"t{index}"
        formula = (
            f"({previous_name} * {random.randrange(2, 99)} + {random.choice(baselines.INPUTS)}) % {baselines.LIMIT}"
        )
        bounds = [0, *sorted(random.sample(range(1, baselines.LIMIT), 3))]
        rows = [
            ({formula_name: (bounds[n], bounds[n + 1] - 1)}, random.randrange(1, baselines.LIMIT)) for n in range(3)
        ]
        model += [baselines.Formulas({formula_name: formula}, {}), baselines.Table(table_name, rows)]
        previous_name = table_name
    return baselines.write_pack(model, rules_directory)


def edit_tables(rules_directory: Path) -> None:
    """Increment the first row's result in each table of the generated pack in `rules_directory`."""
    file = rules_directory / "model" / "main.yaml"
    first_result = re.compile(r'("id": "r0",.*?"then": \{"\w+": )(\d+)')
    file.write_text(first_result.sub(lambda match: f"{match[1]}{int(match[2]) + 1}", file.read_text()))


def write_profile(row_count: int, file: Path, distinct_call_count: int) -> Path:
    """Write a profile that cycles through `distinct_call_count` calls of three operators, and return `file`."""
    with file.open("w", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow(_PROFILE_COLUMNS + _COUNTERS)
        for row in range(row_count):
            call_index = row % distinct_call_count
            m, n = 2 + call_index // 300, 64 * (1 + call_index // 3 % 100)
            op, *tensor_fields = [
                ("Tile", f"{m},{n};2", "FLOAT16;INT64", f"{2 * m},{3 * n}", "FLOAT16"),
                ("DynamicQuant", f"{m},{n}", "DT_BF16", f"{m},{n};{m}", "INT8;FLOAT"),
                ("DequantSwigluQuant", f"{m},{2 * n};{2 * n};{m}", "INT32;FLOAT;FLOAT", f"{m},{n};{m}", "INT8;FLOAT"),
            ][call_index % 3]
            cells = [
                cell
                for shapes, dtypes in (tensor_fields[:2], tensor_fields[2:])
                for cell in (f'"{shapes}"', dtypes, re.sub(r"\w+", "ND", dtypes))
            ]
            writer.writerow([f"aclnn{op}", op, 1 + row % 997 / 8, 48, *cells, *["1234.567"] * len(_COUNTERS)])
    return file


def write_knob_file(row_count: int, file: Path) -> Path:
    """Write `row_count` random DynamicQuant calls as CSV, and return `file`."""
    random = Random(row_count)
    lines = (
        f"dynamic_quant,{random.randrange(1, 65536)},{random.randrange(1, 32768)},bf16\n" for _ in range(row_count)
    )
    file.write_text("op,tokens,hidden,dtype\n" + "".join(lines))
    return file
