"""Lower decision tables."""

from ...errors import AlreadyReportedError
from ...ir.expressions import FALSE, TRUE, Expr, Var
from ...ir.steps import Formula, Let, Origin, Row, Step, Table, Unless
from ...ir.types import Type, describe_type
from ...limits import MAX_COLUMNS, MAX_ROWS
from ...text import join_with_conjunction
from ..scalars import check_limit, raise_diagnostic
from ..syntax import RowSyntax, TableSyntax, ValueSyntax
from ..yaml_tree import ScalarNode, convert_to_scalar
from .assignments import define_targets, lower_assignment
from .cells import lower_cells
from .scope import Scope, build_enum, normalize_doc, parse_label, parse_name

_BUILTIN_TYPES: frozendict[str, Type] = frozendict(
    {"integer": "integer", "boolean": "boolean", "float": "float", "shape": "shape"}
)


def initialize_any_table(scope: Scope, source: TableSyntax) -> list[Step]:
    """Return the step that sets the `any` table `source` to false, which it stays if its guard does not match."""
    result = scope.define_name(parse_name(source.table), "boolean", source.table)
    return [Let((result,), Formula(FALSE, "false", source.table.span), origin=Origin.INITIALIZER)]


def lower_table(scope: Scope, source: TableSyntax) -> Table:
    """Return the IR of the table `source`, and define its outputs in `scope`."""
    return _TableLowering(scope, source).lower_table()


class _TableLowering:
    """Lowers one table, and tracks the types and variables of its outputs across the rows."""

    def __init__(self, scope: Scope, source: TableSyntax) -> None:
        self._scope = scope
        self._source = source
        self._targets: dict[ScalarNode, list[Var]] = {}
        self._types: dict[ScalarNode, Type | None] = {}

    def lower_table(self) -> Table:
        """Return the IR of the table."""
        scope, source = self._scope, self._source
        name = parse_label(source.table)
        if not 0 < len(source.rows) <= MAX_ROWS:
            raise_diagnostic(source.table, "limit", f"expected 1 to {MAX_ROWS} rows, found {len(source.rows)}")
        output_count = max(len(source.outputs) + len(source.refines), len(source.rows[0].then))
        check_limit(source.table, "the table", output_count, MAX_COLUMNS, "outputs")
        self._declare_outputs()
        rows: dict[str, Row] = {}
        for row in source.rows:
            with scope.collect_errors(row.id):
                if row.id in rows:
                    raise_diagnostic(
                        row.id, "repeated", f"the row id `{row.id}` is already used at {rows[row.id].span}"
                    )
                rows[row.id] = self._lower_row(row)
        for output in self._types:
            with scope.collect_errors(output, output):
                self._define_output(output)
        outputs = tuple(var for targets in self._targets.values() for var in targets)
        if source.hit == "any":
            outputs = (Var("boolean", name),)
        only_refines = source.refines and all(output in source.refines for output in self._types)
        allows_no_match = source.hit == "any" or only_refines
        rejection_name = None if allows_no_match else "no_row"
        if source.refuse is not None:
            rejection_name = parse_name(source.refuse)
        return Table(
            name,
            source.hit,
            tuple(rows.values()),
            outputs,
            rejection_name,
            source.table.span,
            normalize_doc(source.doc),
        )

    def _declare_outputs(self) -> None:
        scope, source = self._scope, self._source
        for output in source.refines:
            names = [f"{output}.{field}" for field in scope.records[output]] if output in scope.records else [output]
            self._targets[output] = [scope.resolve_refinable(name, output) for name in names]
            self._types[output] = scope.get_type_hint(output)
        for output, declared in source.outputs.items():
            self._types[output] = self._resolve_output_type(output, declared)
        # In a table with `refines`, an undeclared name in a row is probably a typo, so rows declare no outputs.
        for row in [] if source.refines else source.rows[:1]:
            for output in row.then:
                self._types.setdefault(output, scope.get_type_hint(output))
        if source.hit == "any" and self._types:
            raise_diagnostic(
                source.table, "table", "an `any` table cannot have outputs", "read its boolean result by the table name"
            )

    def _resolve_output_type(self, output: ScalarNode, declared: ValueSyntax) -> Type:
        if isinstance(declared, list):
            enum = build_enum(parse_name(output), declared, output)
            self._scope.enums.setdefault(enum.name, enum)
            return enum
        types = _BUILTIN_TYPES | self._scope.enums
        if declared not in types:
            self._scope.raise_unknown_name("type", declared, types)
        return types[declared]

    def _lower_row(self, row: RowSyntax) -> Row:
        scope, source = self._scope, self._source
        cells = lower_cells(scope, row.when)
        unless = tuple(Unless(scope.resolve_bugfix(part.bugfix), lower_cells(scope, part.when)) for part in row.unless)
        assignments: list[Let] = []
        if source.hit == "any":
            assignments.append(
                Let((Var("boolean", str(source.table)),), Formula(TRUE, "true", row.id.span), origin=Origin.IMPLICIT)
            )
        earlier_outputs: dict[str, Expr] = {}
        with scope.enter_path(scope.build_path(cells), earlier_outputs):
            for output, value in row.then.items():
                with scope.collect_errors(output, output):
                    lets = self._lower_output(output, value)
                    earlier_outputs |= {target.name: target for let in lets for target in let.targets}
                    assignments += lets
        missing_outputs = [f"`{name}`" for name in self._types if name not in row.then and name not in source.refines]
        if missing_outputs and row.then.keys() <= self._types.keys():
            raise_diagnostic(
                row.id,
                "table",
                f"the row `{row.id}` does not set {join_with_conjunction(missing_outputs)}",
                "set the same outputs in every row",
            )
        output_texts = tuple(
            (str(output), " ".join(convert_to_scalar(value).split())) for output, value in row.then.items()
        )
        bugfix = scope.resolve_bugfix(row.bugfix) if row.bugfix is not None else None
        return Row(
            parse_label(row.id),
            cells,
            tuple(assignments),
            row.id.span,
            bugfix,
            unless,
            normalize_doc(row.doc),
            output_texts,
        )

    def _lower_output(self, output: ScalarNode, value: ValueSyntax) -> list[Let]:
        if output not in self._types:
            self._scope.raise_unknown_name("output", output, self._types)
        lets = lower_assignment(self._scope, parse_name(output), value, self._types[output])
        targets = [target for let in lets for target in let.targets]
        if set(self._targets.setdefault(output, targets)) != set(targets):
            first_target = self._targets[output][0]
            expected = (
                describe_type(first_target.type) if first_target.name == output else "a record with the same fields"
            )
            raise_diagnostic(convert_to_scalar(value), "type", f"`{output}` must be {expected} in every row")
        if targets[0].name == output:
            self._types[output] = targets[0].type
        return lets

    def _define_output(self, output: ScalarNode) -> None:
        if output not in self._targets:
            raise AlreadyReportedError
        if output in self._source.refines:
            for target in self._targets[output]:
                self._scope.mark_refined(target.name)
        else:
            define_targets(self._scope, output, self._targets[output])
