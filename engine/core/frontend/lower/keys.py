"""Lower the tiling key, and keep its layout so that a key can be decoded."""

from itertools import pairwise

from ...ir.expressions import Const, Expr, Lookup, Op, Opcode, make_integer
from ...ir.pack import KeyField, KeyLayout
from ...ir.steps import Check, Formula, Let, Origin, Step
from ...ir.types import EnumType, Value
from ..scalars import check_limit, parse_integer, raise_diagnostic, raise_unknown_name
from ..syntax import KeyFieldSyntax, KeySyntax, TableSyntax
from ..yaml_tree import ScalarNode, make_scalar
from .cells import lower_cell
from .formulas import lower_formula
from .scope import Scope, parse_label
from .tables import lower_table

MAX_KEY_FIELDS = 64


def lower_key(scope: Scope, source: KeySyntax) -> tuple[KeyLayout, list[Step]]:
    """Return the layout of the key `source`, and the steps that set `tiling_key`."""
    key_node, name = source.key, parse_label(source.key)
    arch = parse_integer(source.arch) if source.arch else None
    if source.rows:
        if source.fields or source.base:
            raise_diagnostic(
                key_node,
                "key",
                "a key cannot have `rows` together with `base` or `fields`",
                "remove one of the two forms",
            )
        table = lower_table(scope, TableSyntax(table=key_node, rows=source.rows, doc=source.doc))
        for row in source.rows:
            key = row.then.get(ScalarNode("tiling_key"))
            if len(row.then) != 1 or not isinstance(key, ScalarNode):
                raise_diagnostic(row.id, "key", f"the key row `{row.id}` must set only `tiling_key`, to an integer")
            parse_integer(key, 0)
        return KeyLayout(name, arch, scope.path.guards, 0, (), table), [table]

    base = parse_integer(source.base, 0) if source.base else 0
    steps: list[Step] = []
    fields: list[KeyField] = []
    key_expr: Expr = make_integer(base)
    check_limit(key_node, "the key", len(source.fields), MAX_KEY_FIELDS, "fields")
    for column, syntax in source.fields.items():
        spec = KeyFieldSyntax(weight=syntax) if isinstance(syntax, ScalarNode) else syntax
        code_expr, field = _lower_key_field(scope, column, spec)
        if spec.max:
            range_cell = lower_cell(scope, column, make_scalar(spec.max.span, f"0..{spec.max}"), allow_formulas=True)
            steps.append(Check("no_key", (range_cell,), column.span, origin=Origin.IMPLICIT))
        key_expr = Op(
            "integer", Opcode.ADD, (key_expr, Op("integer", Opcode.MULTIPLY, (make_integer(field.weight), code_expr)))
        )
        fields.append(field)
    fields.sort(key=lambda field: field.weight)
    max_lower_sum = 0
    for lower, upper in pairwise(fields):
        codes = lower.values_by_code
        max_lower_sum += lower.weight * (codes[-1] if isinstance(codes, range) else max(codes))
        if max_lower_sum >= upper.weight:
            message = f"the key fields `{lower.name}` and `{upper.name}` overlap, so the key cannot be decoded"
            raise_diagnostic(key_node, "key", message, f"specify a weight for `{upper.name}` above {max_lower_sum}")
    text = " + ".join([str(base), *(f"{field.weight} * {field.name}" for field in fields)])
    steps.append(Let((scope.define_name("tiling_key", "integer", key_node),), Formula(key_expr, text, key_node.span)))
    return KeyLayout(name, arch, scope.path.guards, base, tuple(fields), None), steps


def _lower_key_field(scope: Scope, column: ScalarNode, spec: KeyFieldSyntax) -> tuple[Expr, KeyField]:
    """Return the expression that computes the integer code of `column`, and the field's layout."""
    weight = parse_integer(spec.weight, 1)
    formula = lower_formula(scope, column)
    value, name = formula.expr, formula.text
    values_by_code: dict[int, list[Value]] = {}
    if isinstance(value.type, EnumType) and not spec.max:
        codes = {enum_value: code for code, enum_value in enumerate(value.type.values) if not spec.codes}
        for enum_value, syntax in spec.codes.items():
            if enum_value not in value.type.values:
                raise_unknown_name("value", enum_value, value.type.values)
            codes[str(enum_value)] = parse_integer(syntax, 0)
        for value_name, code in codes.items():
            values_by_code.setdefault(code, []).append(value_name)
        return Lookup("integer", (value,), tuple(codes.items())), KeyField(name, weight, frozendict(values_by_code))
    if value.type == "boolean" and not (spec.max or spec.codes or isinstance(value, Const)):
        return Op("integer", Opcode.TO_INTEGER, (value,)), KeyField(name, weight, frozendict({0: [False], 1: [True]}))
    if value.type != "integer" or not spec.max or spec.codes:
        raise_diagnostic(
            column,
            "key",
            f"invalid key field `{name}`",
            "use a boolean, an enum with optional `codes`, or an integer with `max`",
        )
    return value, KeyField(name, weight, range(parse_integer(spec.max, 0, 2**32) + 1))
