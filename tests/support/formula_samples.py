"""Formulas that cover every operation and built-in function, with a reference evaluator, for the property tests."""

import inspect
from functools import cache
from itertools import product

from hypothesis import Phase, settings
from hypothesis import strategies as st

from tilerules.core.diagnostics import Span
from tilerules.core.frontend.lower.formulas import lower_formula
from tilerules.core.frontend.lower.scope import Scope
from tilerules.core.frontend.yaml_tree import make_scalar
from tilerules.core.ir import builtin_functions
from tilerules.core.ir.expressions import Var
from tilerules.core.limits import INT64_MAX, INT64_MIN

INTEGER_NAMES, SHAPE_NAMES = ("a", "b", "c"), ("s", "t")
VARIABLES = {name: Var("integer" if name in INTEGER_NAMES else "shape", name) for name in INTEGER_NAMES + SHAPE_NAMES}
COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
BUILTINS = {
    name: function
    for name, function in inspect.getmembers(builtin_functions, inspect.isfunction)
    if function.__module__ == builtin_functions.__name__
}

PROPERTY_SETTINGS = settings(derandomize=True, database=None, deadline=None, phases=[Phase.explicit, Phase.generate])
# Most values are small, so that operands are often equal or adjacent.
INTEGERS = st.sampled_from([*range(-4, 5)] * 4 + [7, 12, -12, 2**32, INT64_MIN, INT64_MAX])
SHAPES = st.one_of(st.lists(st.sampled_from(entries), max_size=4) for entries in ([1, 2, 3], [0, 1, 2], range(-2, 4)))
ASSIGNMENTS = st.fixed_dictionaries(dict.fromkeys(INTEGER_NAMES, INTEGERS) | dict.fromkeys(SHAPE_NAMES, SHAPES))


def format_call(name):
    """Return a call of the built-in function `name` with a distinct variable for each parameter."""
    integers, shapes = iter(INTEGER_NAMES), iter(SHAPE_NAMES)
    parameters = inspect.signature(BUILTINS[name]).parameters.values()
    return f"{name}({', '.join(next(integers if p.annotation is int else shapes) for p in parameters)})"


BUILTIN_CALLS = [format_call(name) for name in BUILTINS]
FORMULAS = [
    *BUILTIN_CALLS,
    *(f"a {op} {right}" for op, right in product(("+", "-", "*", "//", "%"), ("b", "3", "-3"))),
    *(f"a if a {op} b else b" for op in COMPARISONS),
    *("-a", "abs(a)", "min(a, b)", "max(a, b)", "int(a < b)", "(a + 1) * (b - 2)", "a if a in [-1, 2] else 0"),
    *("len(s)", "s[a]", "s[a:b]", "s + t", "[a, b]", "len([a, b])", "s if a < b else t", "int(s == t)"),
    *("prod([a, b, c])", "prod(s[1:])", "prod(s + t)", "prod(times(s, t))", "lowest(pad_left(s, 3), a)"),
]


@cache
def lower_text(text):
    """Return the expression of the formula `text` over `VARIABLES`."""
    scope = Scope({}, {}, [])
    for name, variable in VARIABLES.items():
        scope.bind_input(name, variable)
    return lower_formula(scope, make_scalar(Span("test"), text), allow_record=True).expr


@cache
def _compile_text(text):
    return compile(text, "<formula>", "eval")


def evaluate_text(text, values):
    """Return the value of the formula `text` as Python computes it, or the exception that it raises."""
    try:
        return eval(_compile_text(text), vars(builtin_functions), values)
    except (ArithmeticError, IndexError) as error:
        return error
