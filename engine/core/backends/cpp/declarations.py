"""Emits the types of a header: the enums, the call, the tiling data and the plan."""

from collections.abc import Iterable, Mapping

from ...ir.expressions import Const, Var
from ...ir.pack import Pack
from ...ir.plan import PLAN_INTEGER_CTYPES
from ...ir.platform import PLATFORM_FIELD_LIMITS
from ...ir.steps import Check, StructField, StructLayout, Table
from ...ir.traversal import iter_steps
from ...ir.types import DTYPE, FORMAT, EnumType
from ...limits import INT64_MAX
from . import preamble
from .expressions import emit_constant
from .names import HeaderNames

PLAN_TYPES = frozendict({name: ctype.replace("uint", "u") for name, ctype in PLAN_INTEGER_CTYPES.items()})


def format_block(head: str, lines: Iterable[str], end: str = "") -> str:
    """Return `head`, then the indented `lines` in braces, then `end`."""
    return "".join([f"{head} {{\n", *(f"  {line}\n" for line in lines), f"}}{end}\n"])


def format_struct(name: str, members: Iterable[str]) -> str:
    """Return the definition of the C++ struct `name` with the declarations `members`."""
    return format_block(f"struct {name}", members, ";")


def format_c_type(name: str) -> str:
    """Return the C++ type for the tiling data type `name`."""
    return "float" if name == "float32" else f"std::{name}_t"


def collect_array_fields(layout: StructLayout) -> list[StructField]:
    """Return the array fields of `layout`, in declaration order."""
    return [field for field in layout.fields if field.length]


def format_data_member(names: HeaderNames, layout: StructLayout, field: StructField | None = None) -> str:
    """Return the C++ expression for the struct `layout` in `plan.tiling_data`, or for its `field`."""
    data = f"plan.tiling_data.{names.get_member('TilingData', layout.name)}"
    return f"{data}.{names.get_member(layout, field.name)}" if field else data


def get_parser_name(names: HeaderNames, enum: EnumType) -> str:
    """Return the name of the C++ function that converts a string to a value of `enum`."""
    return names.outer.get_name(f"parse_{enum.name}", ("parser", enum))


def collect_check_names(pack: Pack) -> list[str]:
    """Return the check names of `pack`, indexed by their C++ code. Code 0 means a plan, and has an empty name."""
    steps = iter_steps((*(pack.knob_program.steps if pack.knob_program else ()), *pack.steps, *pack.measures.steps))
    declared_checks = (
        step.name if isinstance(step, Check) else step.no_match_check
        for step in steps
        if isinstance(step, Check | Table)
    )
    return ["", *dict.fromkeys([*preamble.BUILT_IN_CHECKS, *filter(None, declared_checks)])]


class Declarations:
    """The public types of a header. Create it before any function is emitted, so public names are allocated first."""

    def __init__(self, pack: Pack, names: HeaderNames) -> None:
        self._pack = pack
        self._names = names
        self._checks = {
            names.get_member("Check", name or "ok", name): name or "ok" for name in collect_check_names(pack)
        }
        self._checks["past_int64"] = "overflow"
        self._structs = [*self._emit_call_types(), *self._emit_plan_types()]

    def render_text(self) -> str:
        """Return the C++ definitions of all enums and structs."""
        checks = "// The check that rejects a call, or `ok`.\n" + _format_enum("Check", self._checks)
        return "\n".join(
            [checks, *(self._emit_enum(enum, name) for enum, name in self._names.enums.items()), *self._structs]
        )

    def _emit_enum(self, enum: EnumType, name: str) -> str:
        members = {self._names.get_member(enum, value): value for value in enum.values}
        if not enum.is_open:
            return _format_enum(name, members)
        other_code = len(members)
        comparisons = [f'if (equals(text, "{value}", 0)) return {name}::{member};' for member, value in members.items()]
        comparisons += [
            f'if (equals(text, "{value}", 32)) return {name}({other_code + 1 + index});'
            for index, value in enumerate(enum.values)
        ]
        parser_lines = [*preamble.STRING_COMPARISON, *comparisons, f"return {name}({other_code});"]
        fold = f"return int(value) > {other_code} ? {name}(int(value) - {other_code + 1}) : value;"
        return (
            "// The codes after `other` represent the same values in a different letter case.\n"
            + _format_enum(name, members | {self._names.get_other_value(enum): "?"})
            + format_block(f"inline {name} {get_parser_name(self._names, enum)}(const char* text)", parser_lines)
            + format_block(f"constexpr {name} ignoring_case({name} value)", [fold])
        )

    def _emit_call_types(self) -> list[str]:
        names, interface = self._names, self._pack.interface
        op_type, first_op = names.get_type_name(interface.op.type), next(iter(interface.ops))

        def format_op(op: str) -> str:
            return emit_constant(names, Const(interface.op.type, op)).text

        def format_default(op: str, attr: Var) -> str:
            value = emit_constant(names, Const(attr.type, interface.get_attr_default(op, attr.name)))
            return f"{names.get_call_member(attr)} = {value};"

        tensor = [
            f"{names.get_type_name(DTYPE)} dtype = {names.get_enum_value(DTYPE, 'none')};",
            f"{names.get_type_name(FORMAT)} format = {names.get_enum_value(FORMAT, 'ND')};",
            "bool has_value = false;",
            "Shape shape;",
            "Shape value;",
        ]
        call = [
            f"{op_type} op = {format_op(first_op)};",
            *(
                f"{names.get_type_name(attr.type)} {format_default(first_op, attr)}"
                for attr in interface.attrs.values()
            ),
            *(f"Tensor {names.get_call_member(tensor)};" for tensor in interface.tensors.values()),
        ]
        defaults = [
            f"if (op == {format_op(op)}) call.{format_default(op, attr)}"
            for op in interface.ops
            for attr in interface.attrs.values()
            if format_default(op, attr) != format_default(first_op, attr)
        ]
        platform_fields = (
            f"{'u64' if limit == INT64_MAX else 'u32'} {field} = 0;" for field, limit in PLATFORM_FIELD_LIMITS.items()
        )
        return [
            "// An absent tensor has the dtype `none`. So does an output whose dtype and shape are to be inferred.\n"
            + format_struct("Tensor", tensor),
            format_struct("Call", call),
            "// Returns a call with the default attributes of `op`.\n"
            + format_block(
                f"inline Call make_call({op_type} op)", ["Call call;", "call.op = op;", *defaults, "return call;"]
            ),
            format_struct("Platform", platform_fields),
        ]

    def _emit_plan_types(self) -> list[str]:
        names, layouts = self._names, self._pack.structs.values()
        types = {layout: names.outer.get_name(layout.name, layout) for layout in layouts}
        members = [f"  struct {name} {names.get_member('TilingData', layout.name)};" for layout, name in types.items()]
        array_count = max((len(collect_array_fields(layout)) for layout in layouts), default=0)
        plan = [
            f"{names.get_type_name(self._pack.template)} template_;",
            *(f"{ctype} {name};" for name, ctype in PLAN_TYPES.items()),
            "Layout layout;  // which member of tiling_data is set",
            "std::size_t tiling_data_size;",
            "union {",
            *(members or ["  char none;"]),
            "} tiling_data;",
        ]
        if array_count:
            plan.append(f"std::uint8_t array_lengths[{array_count}];  // the number of used entries of each array")
        return [
            *(
                format_struct(name, (self._format_field(layout, field) for field in layout.fields))
                for layout, name in types.items()
            ),
            _format_enum(
                "Layout",
                {names.get_member("Layout", layout.name): layout.name for layout in layouts} or {"none": "none"},
            ),
            format_struct("Plan", plan),
        ]

    def _format_field(self, layout: StructLayout, field: StructField) -> str:
        array_suffix = f"[{field.length}]" if field.length else ""
        return f"{format_c_type(field.ctype)} {self._names.get_member(layout, field.name)}{array_suffix};"


def _format_enum(name: str, members: Mapping[str, str]) -> str:
    """Return the C++ enum `name` and its `name()` function. `members` maps each identifier to its string."""
    literals = ", ".join(f'"{value}"' for value in members.values())
    lookup = [
        f"constexpr const char* names[] = {{{literals}}};",
        f'return u32(value) < {len(members)} ? names[u32(value)] : "?";',
    ]
    storage = "std::uint8_t" if len(members) < 128 else "u32"
    declaration = format_block(f"enum class {name} : {storage}", (f"{member}," for member in members), ";")
    return declaration + format_block(f"constexpr const char* name({name} value)", lookup)
