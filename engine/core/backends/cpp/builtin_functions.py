"""Translates the built-in functions that contain loops from their Python source to C++."""

import ast
import inspect
from functools import cache

from ...diagnostics import Span
from ...errors import DiagnosticCollector
from ...frontend import FormulaContext, FormulaSource, compile_formulas
from ...frontend.yaml_tree import make_scalar
from ...ir import builtin_functions
from ...ir.expressions import Builtin, Expr, Var, make_integer, make_length
from ...limits import MAX_RANK
from ...passes.intervals import Interval, IntervalState
from .expressions import CppExpressionEmitter, TranslationUnit
from .function_builder import FunctionBuilder


@cache
def _parse_builtin(name: str) -> ast.FunctionDef:
    function = ast.parse(inspect.getsource(getattr(builtin_functions, name))).body[0]
    assert isinstance(function, ast.FunctionDef)
    return function


def _match_list_creation(node: ast.AST) -> tuple[str, ast.expr | None] | None:
    """Return the name and the source list if `node` is `name = []` or `name = source.copy()`, otherwise None."""
    match node:
        case ast.Assign([ast.Name(name)], ast.List([])) | ast.AnnAssign(ast.Name(name), _, ast.List([])):
            return name, None
        case ast.Assign([ast.Name(name)], ast.Call(ast.Attribute(source, "copy"))):
            return name, source
    return None


def count_shape_buffers(name: str) -> int:
    """Return the number of lists that the built-in function `name` creates. Its caller provides their storage."""
    return sum(_match_list_creation(node) is not None for node in ast.walk(_parse_builtin(name)))


def emit_builtin_definitions(unit: TranslationUnit) -> str:
    """Return the C++ definitions of the built-in functions that `unit` calls, and of their result structs."""
    return_types = {name: getattr(builtin_functions, name).__annotations__["return"] for name in sorted(unit.builtins)}
    records = {record.__name__: record._fields for record in return_types.values() if hasattr(record, "_fields")}
    parts = [f"struct {name} {{ View {', '.join(fields)}; }};\n" for name, fields in records.items()]
    for name, return_type in return_types.items():
        non_record_ctype = "i64" if return_type is int else "View"
        ctype = return_type.__name__ if return_type.__name__ in records else non_record_ctype
        parts.append(_BuiltinTranslator(unit, unit.builtins[name]).emit_function(ctype))
    return "\n".join(parts)


class _BuiltinTranslator:
    """Translates one built-in function, statement by statement."""

    def __init__(self, unit: TranslationUnit, builtin: Builtin) -> None:
        self._builtin = builtin
        self._body = FunctionBuilder()
        self._inputs: dict[str, Expr] = {"MAX_RANK": make_integer(MAX_RANK)}
        self._unit = TranslationUnit(unit.format_param, unit.format_flag, count_shape_buffers)
        self._expressions = CppExpressionEmitter(self._unit, self._body, IntervalState({}))
        self._buffer_names: list[str] = []

    def emit_function(self, result_type: str) -> str:
        """Return the C++ function. It stores its value in a `result_type` reference and returns a `Check`."""
        params = [
            f"{self._unit.names.get_type_name(param.type)} {self._declare_variable(param)}"
            for param in self._builtin.params
        ]
        syntax = _parse_builtin(self._builtin.name)
        self._emit_statements(syntax.body[1:])
        signature = ", ".join(
            [f"{result_type}& result_", *params, *(f"i64* {buffer_name}" for buffer_name in self._buffer_names)]
        )
        head = f"// {ast.get_docstring(syntax)}\nTR_INLINE Check {self._builtin.name}({signature})"
        return f"{head} {{\n{self._body.render_text()}}}\n"

    def _declare_variable(self, var: Var) -> str:
        self._inputs[var.name] = var
        return self._expressions.get_variable_name(var.name)

    def _compile_expression(self, node: ast.expr) -> Expr:
        source = FormulaSource(make_scalar(Span(builtin_functions.__file__), ast.unparse(node)))
        diagnostics = DiagnosticCollector()
        compiled = compile_formulas({"value": source}, FormulaContext(inputs=self._inputs), diagnostics)
        diagnostics.raise_errors()
        return compiled.formulas["value"].expr

    def _emit_expression(self, node: ast.expr) -> str:
        return self._expressions.emit_expression(self._compile_expression(node)).text

    def _emit_statements(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            self._emit_statement(statement)

    def _emit_statement(self, node: ast.stmt) -> None:
        emit_line, get_variable_name = self._body.emit_line, self._expressions.get_variable_name
        if creation := _match_list_creation(node):
            name = self._declare_variable(Var("shape", creation[0]))
            self._buffer_names.append(f"{name}_buffer")
            emit_line(f"List {name}{{{name}_buffer, 0, 0}};")
            if creation[1]:
                source, end = self._emit_expression(creation[1]), f"{name}.rank"
                emit_line(f"for (; {end} < {source}.rank; ++{end}) {name}.set({end}, {source}.dims[{end}]);")
            return
        match node:
            case ast.AugAssign(target, op, value):
                self._emit_statement(ast.Assign([target], ast.BinOp(target, op, value)))
            case ast.Assign([ast.Name(name)], value):
                code = self._emit_expression(value)
                type_prefix = "" if name in self._inputs else "i64 "
                emit_line(f"{type_prefix}{self._declare_variable(Var('integer', name))} = {code};")
            case ast.Assign([ast.Subscript(ast.Name(name), index)], value):
                checked_index = f"TR_INDEX({get_variable_name(name)}.rank, {self._emit_expression(index)})"
                emit_line(f"{get_variable_name(name)}.set({checked_index}, {self._emit_expression(value)});")
            case ast.Expr(ast.Call(ast.Attribute(ast.Name(name), "append"), [value])):
                list_name = get_variable_name(name)
                emit_line(f"TR_REJECT_IF({list_name}.rank >= {MAX_RANK}, overflow);")
                emit_line(f"{list_name}.set({list_name}.rank, {self._emit_expression(value)});")
                emit_line(f"++{list_name}.rank;")
            case ast.For(ast.Name(name), iterable, statements):
                self._emit_loop(Var("integer", name), iterable, statements)
            case ast.While(test, statements):
                with self._body.emit_block(f"while ({self._emit_expression(test)})"):
                    self._emit_statements(statements)
            case ast.If(test, statements, otherwise):
                with self._body.emit_block(f"if ({self._emit_expression(test)})"):
                    self._emit_statements(statements)
                if otherwise:
                    with self._body.emit_block("else"):
                        self._emit_statements(otherwise)
            case ast.Return(ast.Call(ast.Name(function), fields)) if function[0].isupper():
                emit_line(f"result_ = {{{', '.join(map(self._emit_expression, fields))}}};")
                emit_line("return Check::ok;")
            case ast.Return(ast.expr() as value):
                emit_line(f"result_ = {self._emit_expression(value)};")
                emit_line("return Check::ok;")
            case ast.Raise():
                emit_line("return Check::overflow;")
            case _:
                raise NotImplementedError(ast.unparse(node))

    def _emit_loop(self, index: Var, iterable: ast.expr, statements: list[ast.stmt]) -> None:
        name = self._declare_variable(index)
        if isinstance(iterable, ast.Call):
            range_args = [ast.Constant(0), *iterable.args] if len(iterable.args) == 1 else iterable.args
            start, stop, step = (*range_args, ast.Constant(1))[:3]
            is_ascending = ast.literal_eval(step) > 0
            comparison = "<" if is_ascending else ">"
            head = f"i64 {name} = {self._emit_expression(start)}; {name} {comparison} {self._emit_expression(stop)}; "
            limits = [
                self._expressions.intervals.compute_interval(self._compile_expression(end)) for end in (start, stop)
            ]
            bounds = (
                Interval(limits[0].low, limits[1].high - 1)
                if is_ascending
                else Interval(limits[1].low + 1, limits[0].high)
            )
            with (
                self._body.emit_block(f"for ({head}{name} += {self._emit_expression(step)})"),
                self._expressions.use_intervals(IntervalState({index: bounds})),
            ):
                self._emit_statements(statements)
        else:
            shape = self._compile_expression(iterable)
            with self._body.emit_block(
                f"for (i64 k_ = 0; k_ < {self._expressions.emit_expression(make_length(shape))}; ++k_)"
            ):
                self._body.emit_line(f"const i64 {name} = {self._expressions.emit_expression(shape)}.dims[k_];")
                self._emit_statements(statements)
