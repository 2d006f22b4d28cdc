"""Reads and writes the CSV lists of TTK, the vendor's tool that runs and times kernels on a device."""

import ast
import csv
import re
import warnings
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from math import prod
from typing import IO, Any, NamedTuple

import msgspec

from ..core.backends.python.functions import get_slot_name
from ..core.errors import InputError
from ..core.ir.traversal import collect_read_names
from ..core.limits import MAX_INTEGER_BITS
from ..core.runtime.overrides import parse_boolean
from ..core.runtime.rules import Rules
from ..core.text import truncate_text
from .calls import ImportWarnings, SkippedCallError, WorkloadEntry, capture_input_error
from .csv_reader import CsvHeader, iter_data_rows
from .import_rules import Case, ImportRules, ImportRuleSet, assign_by_position, build_tensor, normalize_name


class _Dialect(NamedTuple):
    """The columns of one variant of the TTK format. Tensors have three columns: shapes, dtypes and formats."""

    op: str
    inputs: tuple[str, str, str]
    outputs: tuple[str, str, str] | None
    attrs: tuple[str, ...]


_KERNEL_DIALECT = _Dialect(
    "op_name",
    ("input_shapes", "input_dtypes", "input_formats"),
    ("output_shapes", "output_dtypes", "output_formats"),
    ("attributes",),
)
_LEGACY_DIALECT = _Dialect(
    "op_name",
    ("stc_inputs", "stc_input_dtypes", "stc_input_formats"),
    ("stc_outputs", "output_dtypes", "output_formats"),
    ("other_compilation_params", "other_runtime_params"),
)
_API_DIALECT = _Dialect("api_name", ("tensor_view_shapes", "tensor_dtypes", "tensor_formats"), None, ("attributes",))
_OUTPUT_INDEXES_COLUMN = "output_tensor_indexes"
_DATA_RANGES_COLUMN = "input_data_ranges"
# TTK reads a list with the default field size limit of the `csv` module.
_MAX_CELL_LENGTH = 131_072
_NAMED_CONSTANTS = {"none": None, "true": True, "false": False, "inf": float("inf"), "nan": float("nan")}


def is_ttk(names: Collection[str]) -> bool:
    """Return whether the normalized column `names` are those of a TTK list."""
    return "testcasename" in names or any(
        {normalize_name(candidate.op), normalize_name(candidate.inputs[0])} <= set(names)
        for candidate in (_KERNEL_DIALECT, _LEGACY_DIALECT, _API_DIALECT)
    )


def read_ttk_calls(
    stream: IO[bytes],
    header: CsvHeader,
    import_rule_set: ImportRuleSet,
    notes: ImportWarnings,
    extra_columns: Collection[str],
) -> Iterator[WorkloadEntry]:
    """Yield the calls of the TTK list `stream`, with their cells in `extra_columns`. `notes` counts skipped rows."""
    file = header.file
    dialect = next(
        (
            candidate
            for candidate in (_KERNEL_DIALECT, _LEGACY_DIALECT, _API_DIALECT)
            if header.find_column(candidate.inputs[0]) is not None
        ),
        None,
    )
    if dialect is None:
        raise InputError(f"{file} is a test list with no shapes: it has no column `{_KERNEL_DIALECT.inputs[0]}`")
    columns = {name: header.require_column(name) for name in (dialect.op, *dialect.inputs[:2])}
    for name in (
        "testcase_name",
        "is_enabled",
        _OUTPUT_INDEXES_COLUMN,
        *dialect.inputs,
        *(dialect.outputs or ()),
        *dialect.attrs,
    ):
        if (index := header.find_column(name)) is not None:
            columns[name] = index
    if not columns.keys() & dialect.attrs:
        notes.add_note(f"{file} has no column `{dialect.attrs[-1]}`, so every attribute has its default")
    extra_indexes = header.find_columns(extra_columns)
    disabled_count = 0
    for number, (line, cells) in enumerate(iter_data_rows(stream, header), 1):
        call = WorkloadEntry(f"{file}:{number}", file, line, None, header.find_column_mismatch(cells))
        if not call.problem:
            row = {name: cells[index].strip() for name, index in columns.items()}
            op = (
                import_rule_set.find_api_op(row[dialect.op])
                if dialect is _API_DIALECT
                else import_rule_set.ops.get(normalize_name(row[dialect.op]))
            )
            if op is None:
                notes.get_skipped_operators(file)[row[dialect.op]] += 1
                continue
            call.name = row.get("testcase_name", "")
            if extra_columns:
                call.extra_cells = {name: cells[index].strip() for name, index in extra_indexes.items()}
                call.delimiter = header.delimiter
            try:
                call.case, call.problem = capture_input_error(_build_case, import_rule_set[op], op, dialect, row, notes)
            except SkippedCallError as reason:
                notes.skip_calls(file, str(reason))
                continue
            if call.case == {}:
                disabled_count += 1
                continue
        yield call
    if disabled_count:
        notes.add_note(f"{file}: skipped {disabled_count:,} of its cases, which `is_enabled` disables")


def _build_case(
    import_rules: ImportRules, op: str, dialect: _Dialect, row: dict[str, str], notes: ImportWarnings
) -> Case:
    """Return the case of `row`, or an empty case if the row is disabled."""
    if row.get("is_enabled") and not parse_boolean("is_enabled", row["is_enabled"].removesuffix(".0")):
        return {}
    api = row[dialect.op] if dialect is _API_DIALECT else ""
    import_rules.check_platform(api)
    signature = import_rules.interface.ops[op]
    inputs, declared = _parse_tensors(row, dialect.inputs), list(signature.outputs)
    if dialect.outputs:
        outputs = _parse_tensors(row, dialect.outputs)
    else:
        declared = [tensor for tensor in declared if tensor.name == tensor.key]
        start = _find_first_output(inputs, _parse_list(row, _OUTPUT_INDEXES_COLUMN), len(signature.required))
        inputs, outputs = inputs[:start], inputs[start:]
    named_tensors = (
        assign_by_position(op, signature.inputs, inputs, "inputs"),
        assign_by_position(op, declared, outputs, "outputs"),
    )
    listed_inputs = [name for name in import_rules.generated_inputs if name in named_tensors[0]]
    input_values = _extract_input_values(row, listed_inputs) if dialect is _KERNEL_DIALECT else {}
    attrs: dict[str, Any] = {}
    for column in dialect.attrs:
        if not isinstance(column_attrs := _parse_literal(row, column) or {}, dict):
            raise InputError(f"`{column}` must be a mapping, such as {{'axis': 1}}, not `{truncate_text(row[column])}`")
        attrs |= {str(name): value for name, value in column_attrs.items()}
    if dialect is _KERNEL_DIALECT:
        input_values |= {name: attrs.pop(name) for name in listed_inputs if isinstance(attrs.get(name), list | tuple)}
    case = import_rules.build_case(op, *named_tensors, attrs)
    for name, values in input_values.items():
        if name in case["inputs"] and not _are_generated_values(import_rules, case, name, list(values)):
            case["inputs"][name]["value"] = list(values)
    return import_rules.apply_launch(api, case, notes)


def _extract_input_values(row: dict[str, str], input_names: Iterable[str]) -> dict[str, Any]:
    """Remove the flat lists of `input_names` from the attributes in `row`, and return them.

    They can have thousands of elements, which JSON decodes far faster than `ast` does.
    """
    (column,), input_values = _KERNEL_DIALECT.attrs, {}
    for name in input_names:
        if match := re.search(rf"[{{,] ?'{name}': (\[[\d,]*\])", text := row.get(column, "")):
            with suppress(msgspec.DecodeError):
                input_values[name] = msgspec.json.decode(match[1])
                row[column] = f"{text[: match.start(1)]}None{text[match.end(1) :]}"
    return input_values


def _are_generated_values(import_rules: ImportRules, case: Case, name: str, values: list[Any]) -> bool:
    """Return whether `write_ttk` generates `values` for the input `name`. Such values are not part of the call."""
    return values == capture_input_error(import_rules.generate_values, case, name, len(values))[0]


def _find_first_output(tensors: list[dict[str, Any] | None], output_indexes: list[Any], required_count: int) -> int:
    """Return the index in an API's `tensors` at which the outputs start.

    Outputs come last, except for the required inputs that are written in place. `output_indexes` may leave out an
    absent output.
    """
    if not output_indexes:
        raise InputError(f"`{_OUTPUT_INDEXES_COLUMN}` does not list the output tensors")
    start = len(tensors)
    for index in reversed(range(len(tensors))):
        if index in output_indexes and (index >= required_count or index == start - 1):
            start = index
        elif tensors[index] is not None:
            break
    return start


def _parse_tensors(row: dict[str, str], columns: tuple[str, str, str]) -> list[dict[str, Any] | None]:
    shapes, dtypes, formats = (_parse_list(row, column) for column in columns)
    # A single entry applies to all tensors.
    dtypes, formats = (facts * len(shapes) if len(facts) == 1 else facts for facts in (dtypes, formats))
    tensors: list[dict[str, Any] | None] = []
    for index, shape in enumerate(shapes):
        if shape is None:
            tensors.append(None)
        elif not isinstance(shape, list | tuple):
            raise InputError(f"`{columns[0]}` must have a shape for each tensor, as in ((8, 64), (64,), None)")
        elif index >= len(dtypes):
            raise InputError(f"`{columns[0]}` has {len(shapes)} entries, but `{columns[1]}` has {len(dtypes)}")
        else:
            tensors.append(build_tensor(dtypes[index], list(shape), formats[index] if index < len(formats) else None))
    return tensors


def _parse_list(row: dict[str, str], column: str) -> list[Any]:
    value = _parse_literal(row, column)
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple) else [value]


class _ConstantResolver(ast.NodeTransformer):
    """Replaces names such as `inf` by constants, and rejects integers over `MAX_INTEGER_BITS`."""

    def visit_Constant(self, node: ast.Constant) -> ast.AST:
        if isinstance(node.value, int) and node.value.bit_length() > MAX_INTEGER_BITS:
            raise InputError(f"a number is over the limit of {MAX_INTEGER_BITS} bits")
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_NAMED_CONSTANTS[node.id.lower()]) if node.id.lower() in _NAMED_CONSTANTS else node


def _parse_literal(row: dict[str, str], column: str) -> Any:
    if not (text := row.get(column)):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(_ConstantResolver().visit(ast.parse(text, mode="eval")))
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        raise InputError(f"`{column}` is not a Python literal: `{truncate_text(text)}`") from None


def write_ttk(rules: Rules, calls: Iterable[WorkloadEntry], stream: IO[str], platform: str | None = None) -> int:
    """Write `calls` to `stream` as a TTK list, with the outputs that their packs infer, and return the row count.

    The inputs under `values` in `sources.yaml` get values, unless the call has its own. Malformed calls are omitted.
    `platform` applies to the calls that name no platform.
    """
    assert _KERNEL_DIALECT.outputs
    writer, import_rule_set, row_count = csv.writer(stream, lineterminator="\n"), ImportRuleSet(rules), 0
    get_read_names = cache(lambda op: collect_read_names(rules.get_pack(op).steps))
    original_columns = [
        column.replace("put_", "put_ori_")
        for side in (_KERNEL_DIALECT.inputs, _KERNEL_DIALECT.outputs)
        for column in side[::2]
    ]
    writer.writerow(
        [
            "testcase_name",
            _KERNEL_DIALECT.op,
            *_KERNEL_DIALECT.inputs,
            *_KERNEL_DIALECT.outputs,
            *original_columns,
            *_KERNEL_DIALECT.attrs,
            _DATA_RANGES_COLUMN,
        ]
    )
    for call in calls:
        if call.problem:
            continue
        status = rules.evaluate(call.case, platform).status
        if status == "invalid":
            continue
        _, typed_case, call_platform = rules.convert_case(call.case, platform)
        op, import_rules = typed_case.op, import_rule_set[typed_case.op]
        signature = import_rules.interface.ops[op]
        case = {**call.case, "op": op}
        inferred = import_rules.infer_outputs(case, call_platform) if status == "ok" else {}
        attrs = {name: getattr(typed_case.attrs, get_slot_name(name)) for name in call.case.get("attrs") or {}}
        inputs = [
            _get_tensor_fields(getattr(typed_case.inputs, get_slot_name(tensor.name))) for tensor in signature.inputs
        ]
        outputs = [
            _get_tensor_fields(getattr(typed_case.outputs, get_slot_name(tensor.name))) or inferred.get(tensor.key)
            for tensor in signature.outputs
        ]
        element_counts = {}
        for tensor, fields in zip(signature.inputs, inputs, strict=True):
            is_generated = tensor.key in import_rules.generated_inputs
            if fields and fields["value"] is not None:
                if is_generated or f"{tensor.name}.value" in get_read_names(op):
                    attrs[tensor.key] = fields["value"]
            elif fields and is_generated and status == "ok":
                element_counts[tensor.key] = prod(fields["shape"])
        value_cells = _build_value_cells(import_rules, case, attrs, element_counts)
        op_name = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", op).lower()
        row_count += 1
        # This name is unique, is a safe file name, and is never a spreadsheet formula.
        name = re.sub(r"[^A-Za-z0-9]+", "_", f"{op_name}_{row_count}_{str(call.name or call.id).rpartition('/')[2]}")
        input_cells, output_cells = _build_tensor_cells(inputs), _build_tensor_cells(outputs)
        tensor_cells = [*input_cells, *output_cells, *input_cells[::2], *output_cells[::2]]
        writer.writerow([name, op_name, *tensor_cells, *value_cells])
    return row_count


def _build_value_cells(
    import_rules: ImportRules, case: Case, attrs: dict[str, Any], element_counts: dict[str, int]
) -> tuple[str, str]:
    """Return the cells of the attributes and the data ranges, with values for each input of `element_counts`."""
    entries, random_ranges = [f"{name!r}: {value!r}" for name, value in attrs.items()], {}
    for name, element_count in element_counts.items():
        # Each element takes at least two characters.
        if 2 * element_count < _MAX_CELL_LENGTH:
            values = msgspec.json.encode(import_rules.generate_values(case, name, element_count)).decode()
            if sum(len(entry) + 2 for entry in (*entries, f"{name!r}: {values}")) <= _MAX_CELL_LENGTH:
                entries.append(f"{name!r}: {values}")
                continue
        random_ranges[name] = import_rules.compute_random_range(case, name)
    data_ranges = tuple(
        random_ranges.get(tensor.key, (None, None)) for tensor in import_rules.interface.ops[case["op"]].inputs
    )
    return f"{{{', '.join(entries)}}}", str(data_ranges) if random_ranges else ""


def _get_tensor_fields(typed_tensor: Any) -> dict[str, Any] | None:
    return typed_tensor and {fact: getattr(typed_tensor, fact) for fact in ("dtype", "shape", "format", "value")}


def _build_tensor_cells(tensors: list[dict[str, Any] | None]) -> list[tuple[object, ...]]:
    shapes = tuple(fields and tuple(fields["shape"]) for fields in tensors)
    return [shapes, *(tuple(fields and fields[fact] for fields in tensors) for fact in ("dtype", "format"))]
