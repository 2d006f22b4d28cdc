"""Small workload files."""

import csv
import io
import json

PROFILE_HEADER = [
    *("Task ID", "Name", "Type", "Duration(us)", "Block Dim"),
    *(f"{side} {fact}" for side in ("Input", "Output") for fact in ("Shapes", "Data Types", "Formats")),
    "aiv_time(us)",
]


def build_kernel_row(op, time, block_dim, inputs, outputs):
    """Return a profile row. `inputs` and `outputs` are each a pair of strings: the shapes and the dtypes."""
    cells = ["7", f"aclnn{op}_{op}", op, time, block_dim]
    for shapes, dtypes in (inputs, outputs):
        formats = ";".join("NULL" if dtype == "DT_UNDEFINED" else "ND" for dtype in dtypes.split(";"))
        cells += [f'"{shapes}"', dtypes, formats]
    return [*cells, "0.5"]


def build_tile_row(time="5.5", block_dim="8"):
    """Return a profile row of a Tile call."""
    return build_kernel_row("Tile", time, block_dim, ("4,3,5;3", "FLOAT16;INT64"), ("8,24,150", "FLOAT16"))


QUANT_ROW = build_kernel_row("DynamicQuant", "20.25", "48", ("512,1024", "DT_BF16"), ("512,1024;512", "INT8;FLOAT"))
SWIGLU_ROW = build_kernel_row(
    "DequantSwigluQuant",
    "3.0",
    "8",
    ("8,256;256;8;;", "INT32;FLOAT;FLOAT;DT_UNDEFINED;DT_UNDEFINED"),
    ("8,128;8", "INT8;FLOAT"),
)
OTHER_ROW = build_kernel_row("RmsNormDynamicQuant", "65.75", "4", ("2,8", "DT_BF16"), ("2,8", "INT8"))
PROFILE = [PROFILE_HEADER, build_tile_row(), OTHER_ROW, QUANT_ROW, build_tile_row()]

TTK = [
    ["testcase_name", "op_name", "input_shapes", "input_dtypes", "input_formats", "attributes", "is_enabled"],
    ["a", "tile", "((4, 3, 5), (3,))", "('float16', 'float16')", "('ND',)", "{'multiples': [2, 8, 30]}", "TRUE"],
    ["b", "add", "((1,), (1,))", "('int8', 'int8')", "('ND',)", "{}", ""],
    ["c", "dynamic_quant", "((64, 128), None, None)", "('bfloat16', 'int8', None)", "('ND',)", "{'dst_type': 29}", ""],
    ["d", "tile", "((1,), (1,))", "('int8', 'int8')", "('ND',)", "{'multiples': [2]}", "0"],
]

KNOBS = [
    ["op", "tokens", "hidden", "shape", "multiples", "dtype"],
    ["dynamic_quant", "4096", "1024", "", "", "bf16"],
    ["tile", "", "", "4,3,5", "2,8,30", "fp16"],
    ["dynamic_quant", "3", "70000", "", "", "float16"],
]


def build_atk_tensor(name, dtype, shape, required=True):
    """Return a tensor input of an ATK case."""
    return {"name": name, "type": "tensor", "required": required, "dtype": dtype, "shape": shape}


def build_atk_attr(name, value):
    """Return an attribute input of an ATK case."""
    return {"name": name, "type": "attr", "range_values": value}


ATK = [
    {"aclnn_name": "Abs", "inputs": []},
    {
        "aclnn_name": "Repeat",
        "inputs": [build_atk_tensor("input", "fp16", [4, 3, 5]), [build_atk_attr("repeats", n) for n in (2, 8, 30)]],
    },
]


def format_csv(rows, **dialect):
    """Return `rows` as CSV text. `dialect` holds options of `csv.writer`."""
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


def format_json_lines(cases, end="\n"):
    """Return `cases` as JSON Lines text with the line ending `end`."""
    return "".join(json.dumps(case) + end for case in cases)


def parse_output_lines(cli_result):
    """Return the JSON value of each stdout line of `cli_result`."""
    return [json.loads(line) for line in cli_result.stdout.splitlines()]
