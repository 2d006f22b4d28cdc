"""Reads the Ascend profiler's `kernel_details.csv` and `op_summary.csv`, and the rows of its database."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from ..core.errors import InputError
from ..core.ir.types import format_value
from ..core.text import truncate_text
from .assignment import InputAssigner
from .attr_info import parse_attr_info
from .calls import ImportWarnings, WorkloadEntry, capture_input_error
from .csv_reader import CsvHeader
from .decimals import parse_decimal
from .import_rules import Case, ImportRules, ImportRuleSet, assign_by_position, build_tensor

# op name -> attribute -> value
Overrides = Mapping[str, Mapping[str, object]]
# (line, cells)
ProfileRows = Iterable[tuple[int, list[str]]]

# Only the rows of a database have this column.
ATTR_INFO_COLUMN = "attrInfo"

_TYPE_COLUMNS = ("Type", "OP Type")
_TIME_COLUMNS = ("Duration(us)", "Task Duration(us)")
_BLOCK_DIM_COLUMNS = ("Block Dim", "Block Num")
_CORE_TYPE_COLUMNS = ("Accelerator Core", "Task Type")
_AI_CPU = ("AI_CPU", "AICPU")
_TENSOR_COLUMNS = [f"{side} {fact}" for side in ("Input", "Output") for fact in ("Shapes", "Data Types", "Formats")]
_NOT_RECORDED = ("", "N/A")
_ABSENT_DTYPES = ("", "DT_UNDEFINED", "UNDEFINED")
_SHAPE = re.compile(r"[0-9]{1,19}(?:\s*,\s*[0-9]{1,19})*")
_CALL_CACHE_SIZE = 60_000
_CELL_CACHE_SIZE = 1_024


class _RecordedCall(NamedTuple):
    case: Case | None
    error_message: str
    block_dim: int | None
    assumed: tuple[str, ...]


def is_profile(names: Collection[str]) -> bool:
    """Return whether the normalized column `names` are those of a profile."""
    marker_columns = ("inputshapes", "blockdim", "blocknum", "duration(us)", "taskduration(us)")
    # A timing file may have `block_dim` and a knob `type`.
    return (
        ("type" in names or "optype" in names)
        and "durationus" not in names
        and any(marker in names for marker in marker_columns)
    )


class ProfileReader:
    """Converts the rows of one profile to calls. `overrides` has the attribute values of `--assume`."""

    def __init__(
        self, header: CsvHeader, import_rule_set: ImportRuleSet, overrides: Overrides, notes: ImportWarnings
    ) -> None:
        if header.find_column(_TENSOR_COLUMNS[0]) is None:
            raise InputError(
                f"{header.file} is a profile with no shapes",
                hint="record it at level 1 or above, with shapes enabled",
            )
        self._header, self._overrides, self._notes = header, overrides, notes
        self._get_import_rules = cache(import_rule_set.__getitem__)
        # Unlike a test list, a profile has exact op names: a snake-case name is a custom kernel.
        self._ops = {op.lower(): op for op in import_rule_set.ops.values()}
        self._noted_assumptions: set[tuple[object, ...]] = set()
        self._type_index, self._time_index = header.require_column(*_TYPE_COLUMNS), header.find_column(*_TIME_COLUMNS)
        self._core_type_index = header.find_column(*_CORE_TYPE_COLUMNS)
        self._assigner = InputAssigner(import_rule_set, notes, header.file)
        block_dim, attr_info = header.find_column(*_BLOCK_DIM_COLUMNS), header.find_column(ATTR_INFO_COLUMN)
        self._has_attr_info = attr_info is not None
        self._key_indexes = [
            self._type_index,
            *map(header.require_column, _TENSOR_COLUMNS),
            *(index for index in (block_dim, attr_info) if index is not None),
        ]
        if self._time_index is None:
            notes.add_note(f"{header.file} has no column `{_TIME_COLUMNS[0]}`, so its calls are not ranked by time")

    def iter_rows(self, rows: ProfileRows) -> Iterator[WorkloadEntry]:
        """Yield one call for each of `rows` that a pack models, in order."""
        file, parse_call = self._header.file, lru_cache(_CALL_CACHE_SIZE)(self._parse_call)
        for number, line, cells, time in self._iter_modelled_rows(rows):
            case, error_message, block_dim, assumed = parse_call(cells)
            yield WorkloadEntry(f"{file}:{number}", file, line, case, error_message, "", 1, time, block_dim, assumed)

    def iter_distinct_calls(self, rows: ProfileRows) -> Iterator[WorkloadEntry]:
        """Yield each distinct call of `rows` with the id of its first row, in descending order of total time."""
        groups: dict[str, list[Any]] = {}
        for number, line, cells, time in self._iter_modelled_rows(rows):
            # A joined string needs a third of the memory of separate cells, which matters if few calls repeat.
            if group := groups.get(key := "\0".join(cells)):
                group[2] += 1
                group[3] = group[3] if time is None else time + (group[3] or 0)
            else:
                groups[key] = [number, line, 1, time]
        file = self._header.file
        for key in sorted(groups, key=lambda key: -(groups[key][3] or 0)):
            number, line, count, time = groups[key]
            case, error_message, block_dim, assumed = self._parse_call(tuple(key.split("\0")))
            yield WorkloadEntry(
                f"{file}:{number}", file, line, case, error_message, "", count, time, block_dim, assumed
            )

    def _iter_modelled_rows(self, rows: ProfileRows) -> Iterator[tuple[int, int, tuple[str, ...], float | None]]:
        """Yield the number, line, key cells and time of each row that a pack models.

        The only key cell of a row with a column mismatch is its error message.
        """
        header, ops, type_index, time_index = self._header, self._ops, self._type_index, self._time_index
        get_key_cells, width = itemgetter(*self._key_indexes), len(header.names)
        core_type_index, find_skip_reason = self._core_type_index, cache(self._find_skip_reason)
        other_operators, other_time = self._notes.get_skipped_operators(header.file), 0.0
        last_read_index = max(*self._key_indexes, time_index or 0, core_type_index or 0)
        pending_row: tuple[int, int, str, str] | None = None
        for number, (line, cells) in enumerate(rows, 1):
            if pending_row:
                other_operators[pending_row[-1]] += 1
                pending_row = None
            # The profiler pads the rows of communication tasks with N/A, and some versions write too few.
            is_padded = last_read_index < len(cells) < width and cells[-1].strip() == "N/A"
            if len(cells) != width and not is_padded and (error_message := header.find_column_mismatch(cells)):
                # Real profiles have short rows of other operators. As the last row, one means a truncated file.
                if type_index + 1 < len(cells) < width and not any(cell.strip().lower() in ops for cell in cells):
                    pending_row = number, line, error_message, cells[type_index].strip()
                else:
                    yield number, line, (error_message,), None
                continue
            op_type = cells[type_index].strip()
            # A row without a type has totals or units, and is not a kernel.
            time = self._parse_microseconds(cells[time_index], line) if op_type and time_index is not None else None
            if (op := ops.get(op_type.lower())) is None:
                other_operators[op_type] += 1
            elif reason := find_skip_reason(op, "" if core_type_index is None else cells[core_type_index]):
                self._notes.skip_calls(header.file, reason)
            else:
                yield number, line, get_key_cells(cells), time
                continue
            other_time += time or 0
        if pending_row:
            number, line, error_message, _ = pending_row
            yield number, line, (error_message,), None
        self._notes.other_time_us[header.file] = other_time

    def _find_skip_reason(self, op: str, core_type: str) -> str | None:
        if core_type.strip().upper() in _AI_CPU:
            return f"{op} ran on the AI CPU, which uses no tiling"
        return self._get_import_rules(op).skip_reason

    def _build_case(
        self, import_rules: ImportRules, op: str, facts: list[str], overrides: Mapping[str, object]
    ) -> Case:
        signature = import_rules.interface.ops[op]
        tensors = _parse_tensors(import_rules, "input", *facts[:3])
        outputs = assign_by_position(
            op, signature.outputs, _parse_tensors(import_rules, "output", *facts[3:6]), "outputs"
        )
        # Graph mode writes no placeholder for an absent input, so without one an index does not identify an input.
        if len(signature.required) < len(tensors) < len(signature.inputs) and None not in tensors:
            return self._assigner.build_case(
                import_rules, op, [tensor for tensor in tensors if tensor], outputs, overrides
            )
        case = import_rules.build_case(
            op, assign_by_position(op, signature.inputs, tensors, "inputs"), outputs, {}, "profile"
        )
        case["attrs"] |= overrides
        return case

    def _parse_microseconds(self, cell: str, line: int) -> float | None:
        if (time := parse_decimal(cell, self._header.delimiter)) is not None and 0 <= time < 1e18:
            return time
        if cell.strip().upper() in _NOT_RECORDED:
            return None
        raise InputError(
            f"{self._header.file}, line {line}: the duration `{truncate_text(cell)}` is not a valid number",
            hint="use a format such as 1241.835",
        )

    def _parse_call(self, cells: tuple[str, ...]) -> _RecordedCall:
        if len(cells) == 1:
            return _RecordedCall(None, cells[0], None, ())
        op = self._ops[cells[0].strip().lower()]
        import_rules, overrides = self._get_import_rules(op), self._overrides.get(op, {})
        facts = [cell.strip().strip('"').strip() for cell in cells[1:]]
        recorded, error_message = capture_input_error(
            parse_attr_info, import_rules, op, facts.pop() if self._has_attr_info else ""
        )
        if recorded is None:
            return _RecordedCall(None, error_message, None, ())
        overrides = {**overrides, **recorded.attrs}
        case, error_message = capture_input_error(self._build_case, import_rules, op, facts, overrides)
        block_dim, block_dim_error = capture_input_error(_parse_block_dim, "".join(facts[len(_TENSOR_COLUMNS) :]))
        if block_dim_error:
            return _RecordedCall(None, block_dim_error, None, ())
        if case is None:
            return _RecordedCall(None, error_message, block_dim, ())
        recorded.set_input_values(import_rules, case)
        assumed = tuple([name for name in import_rules.unrecorded[op] if name not in overrides])
        assumption = (op, *map(case["attrs"].get, assumed))
        if assumption not in self._noted_assumptions:
            self._noted_assumptions.add(assumption)
            for name in assumed:
                value = case["attrs"].get(name, import_rules.interface.ops[op].attrs[name])
                formatted_value = f"{value:g}" if isinstance(value, float) else format_value(value)
                self._notes.assumed.setdefault(op, {}).setdefault(name, set()).add(formatted_value)
        return _RecordedCall(case, error_message, block_dim, assumed)


@lru_cache(_CELL_CACHE_SIZE)
def _parse_block_dim(cell: str) -> int | None:
    if number := re.fullmatch(r"([0-9]{1,10})([.,]0+)?", cell):
        return int(number[1]) or None
    if cell.upper() in _NOT_RECORDED:
        return None
    raise InputError(f"the block dim `{truncate_text(cell)}` is not an integer")


def _parse_tensors(
    import_rules: ImportRules, side: str, shapes: str, dtypes: str, formats: str
) -> list[dict[str, Any] | None]:
    if shapes.upper() == "N/A" or dtypes.upper() in _NOT_RECORDED:
        raise InputError(f"this row has no {side} shapes", hint="record the profile with shapes enabled")
    texts = shapes.split(";")
    tensor_types = _parse_tensor_types(side, len(texts), dtypes, formats)
    return [
        {**fields, "shape": _parse_shape(text) if text else [*import_rules.blank_shape]}
        if text or not is_absent
        else None
        for text, (is_absent, fields) in zip(map(str.strip, texts), tensor_types, strict=True)
    ]


@lru_cache(_CELL_CACHE_SIZE)
def _parse_tensor_types(side: str, count: int, dtype_cell: str, format_cell: str) -> list[tuple[bool, dict[str, Any]]]:
    """Return whether each tensor is absent, and its fields without the shape. These cells repeat in many rows."""
    dtypes, formats = ([part.strip() for part in cell.split(";")] for cell in (dtype_cell, format_cell))
    if format_cell.upper() in _NOT_RECORDED:
        formats = [""] * count
    if not count == len(dtypes) == len(formats):
        raise InputError(f"this row has {count} {side} shapes, {len(dtypes)} dtypes and {len(formats)} formats")
    return [
        (dtype.upper() in _ABSENT_DTYPES, build_tensor(dtype, [], tensor_format))
        for dtype, tensor_format in zip(dtypes, formats, strict=True)
    ]


def _parse_shape(text: str) -> list[int]:
    if not _SHAPE.fullmatch(text):
        raise InputError(f"`{truncate_text(text)}` is not a shape, such as 4096,512")
    return list(map(int, text.split(",")))
