"""Lower the assignments of formulas to names."""

from ...ir.expressions import CallExpr, Var, make_zero
from ...ir.steps import Cell, CellComparison, Formula, Let, Origin, Row, Step, Table, make_equality_cell
from ...ir.types import EnumType, Type
from ..syntax import BugfixFormulaSyntax, FormulasSyntax, ValueSyntax
from ..yaml_tree import ScalarNode, convert_to_scalar, make_scalar
from .formulas import lower_formula
from .scope import Scope, normalize_doc, parse_name


def make_variable_formula(var: Var, node: ScalarNode, label: str = "") -> Formula:
    """Return a formula at `node` that reads `var`. Its text is `label`, or else the variable name."""
    return Formula(var, label or var.name, node.span)


def lower_lets(scope: Scope, formulas: FormulasSyntax | dict[ScalarNode, ValueSyntax]) -> list[Step]:
    """Return the steps that compute `formulas` in order, and define their names in `scope`."""
    steps: list[Step] = []
    for name, source in formulas.items():
        with scope.collect_errors(name, name):
            if isinstance(source, BugfixFormulaSyntax):
                result, bugfix_steps = lower_bugfix_formula(scope, parse_name(name), source)
                scope.define_name(result.name, result.type, name)
                steps += bugfix_steps
            else:
                lets = lower_assignment(scope, parse_name(name), source, scope.get_type_hint(name))
                steps += lets
                define_targets(scope, name, [target for let in lets for target in let.targets])
    return steps


def lower_assignment(scope: Scope, name: str, source: ValueSyntax, expected_type: Type | None) -> list[Let]:
    """Return the steps that assign `source` to `name`: one for a value, or one per field for a copied record."""
    text = convert_to_scalar(source)
    if text in scope.records and not (isinstance(expected_type, EnumType) and text in expected_type.values):
        fields = [
            (field, lower_formula(scope, make_scalar(text.span, f"{text}.{field}"))) for field in scope.records[text]
        ]
        return [
            Let((Var(value.expr.type, f"{name}.{field}"),), value, origin=Origin.FIELD_COPY) for field, value in fields
        ]
    formula = lower_formula(scope, source, expected_type, allow_record=True)
    if isinstance(formula.expr, CallExpr) and formula.expr.builtin.fields:
        return [Let(tuple(Var("shape", f"{name}.{field}") for field in formula.expr.builtin.fields), formula)]
    return [Let((Var(formula.expr.type, name),), formula)]


def define_targets(scope: Scope, name: ScalarNode, targets: list[Var]) -> None:
    """Define `targets` in `scope`. If they are fields, register `name` as their record."""
    for target in targets:
        scope.define_name(target.name, target.type, name)
    if targets[0].name != name:
        scope.records[name] = tuple(target.field for target in targets)


def lower_bugfix_formula(scope: Scope, name: str, source: BugfixFormulaSyntax) -> tuple[Var, list[Step]]:
    """Return the variable `name` and its steps: both formulas of `source`, then a table that selects one.

    The bugfix row matches only if the two values differ.
    """
    bugfix, node = scope.resolve_bugfix(source.bugfix), source.bugfix
    fixed_formula = lower_formula(scope, source.fixed)
    vendor_formula = lower_formula(scope, source.vendor, fixed_formula.expr.type)
    result, fixed_var, vendor_var = (
        Var(fixed_formula.expr.type, name + suffix) for suffix in ("", ".fixed", ".vendor")
    )
    origin = Origin.BUGFIX_SELECTOR

    def assign_result(var: Var) -> tuple[Let]:
        return (Let((result,), make_variable_formula(var, node), origin=origin),)

    differs_cell = make_equality_cell(
        make_variable_formula(fixed_var, node), make_variable_formula(vendor_var, node), negated=True, origin=origin
    )
    if result.type == "float":
        # `0.0 == -0.0`, so a zero may differ from the vendor's value although the two compare equal.
        comparisons = (*differs_cell.options[0], CellComparison("!=", Formula(make_zero("float"), "0.0", node.span)))
        differs_cell = Cell(
            differs_cell.column, (comparisons,), negated=True, text=f"{differs_cell.text}, or 0.0", origin=origin
        )
    rows = (
        Row(
            "fixed",
            (differs_cell,),
            assign_result(fixed_var),
            node.span,
            bugfix,
            output_texts=((name, fixed_formula.text),),
            origin=origin,
        ),
        Row(
            "vendor",
            (),
            assign_result(vendor_var),
            vendor_formula.span,
            output_texts=((name, vendor_formula.text),),
            origin=origin,
        ),
    )
    table = Table(name, "first", rows, (result,), "no_row", node.span, normalize_doc(source.doc), origin=origin)
    branches = (
        Let((fixed_var,), fixed_formula, origin=Origin.BUGFIX_BRANCH),
        Let((vendor_var,), vendor_formula, origin=Origin.BUGFIX_BRANCH),
    )
    return result, [*branches, table]
