"""Lower the tiling data: the structs that a pack declares, and the steps that fill them."""

import re

from ...dtypes import C_INTEGER_RANGES
from ...errors import AlreadyReportedError
from ...ir.steps import StoreFields, StructField, StructLayout
from ...limits import MAX_RANK
from ..scalars import check_limit, raise_diagnostic, raise_unknown_name
from ..syntax import TilingDataSyntax
from ..yaml_tree import ScalarNode
from .formulas import lower_formula
from .scope import Scope, parse_name

_FIELD_TYPE_PATTERN = re.compile(r"(\w+)(?:\[([1-9][0-9]?)\])?")

# A scope name that is set on each path that fills a struct. It is not an identifier, so no formula can read it.
TILING_DATA_MARKER = "the tiling data"


def lower_struct(
    scope: Scope, name: ScalarNode, field_groups: list[dict[ScalarNode, list[ScalarNode]]]
) -> StructLayout:
    """Return the layout of the struct `name`. Each of `field_groups` maps a C type to consecutive field names."""
    fields: dict[str, StructField] = {}
    for ctype, names in (item for group in field_groups for item in group.items()):
        with scope.collect_errors(ctype, name):
            type_match = _FIELD_TYPE_PATTERN.fullmatch(ctype)
            if not type_match or not (type_match[1] in C_INTEGER_RANGES or ctype == "float32"):
                raise_unknown_name("C type", ctype, [*C_INTEGER_RANGES, "float32", "int32[8]"])
            length = int(type_match[2] or 0)
            check_limit(ctype, "the array", length, MAX_RANK, "entries")
            for field in names:
                if field in fields:
                    raise_diagnostic(field, "repeated", f"`{name}` lists the field `{field}` more than once")
                fields[field] = StructField(parse_name(field), type_match[1], length)
    return StructLayout(parse_name(name), tuple(fields.values()))


def lower_tiling_data(scope: Scope, source: TilingDataSyntax, layouts: dict[str, StructLayout]) -> StoreFields:
    """Return the step that stores the fields of `source` in its struct, which is one of `layouts`."""
    struct_name = source.tiling_data
    if struct_name in scope.poisoned_names:
        raise AlreadyReportedError
    if struct_name not in layouts:
        scope.raise_unknown_name("struct", struct_name, layouts)
    is_first_store = not scope.is_always_set(f"the struct {struct_name}")
    if is_first_store:
        if scope.may_be_set(TILING_DATA_MARKER):
            hint = "fill one struct per call, and set its shared fields in an earlier step that all these calls reach"
            raise_diagnostic(
                struct_name,
                "set-twice",
                f"some calls on this path already have tiling data, but not all of them in `{struct_name}`",
                hint,
            )
        scope.define_name(TILING_DATA_MARKER, "boolean", struct_name)
        scope.define_name(f"the struct {struct_name}", "boolean", struct_name)
    fields = {field.name: field for field in layouts[struct_name].fields}
    values = []
    for name, formula in source.fields.items():
        with scope.collect_errors(name):
            if name not in fields:
                scope.raise_unknown_name("field", name, fields)
            field = fields[name]
            expected_type = field.get_value_type()
            values.append((field, lower_formula(scope, formula, expected_type)))
            scope.define_name(f"{struct_name}:{name}", expected_type, name)
    return StoreFields(layouts[struct_name], tuple(values), is_first_store)
