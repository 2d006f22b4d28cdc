"""Soundness of the SMT encoding: on concrete values every axiom holds, and each term equals its formula."""

import operator
from fractions import Fraction
from functools import cache

from hypothesis import given, settings

from tests.support.formula_samples import (
    ASSIGNMENTS,
    BUILTINS,
    COMPARISONS,
    FORMULAS,
    PROPERTY_SETTINGS,
    SHAPE_NAMES,
    VARIABLES,
    evaluate_text,
    lower_text,
)
from tilerules.analysis.smt.encoder import ExpressionEncoder, TermFactory
from tilerules.analysis.smt.shapes import SymbolicShape
from tilerules.analysis.smt.terms import Term
from tilerules.core.ir.floats import round_to_float32

SMT_FUNCTIONS = {
    "=": operator.eq,
    "<": operator.lt,
    "<=": operator.le,
    "not": operator.not_,
    "and": lambda *terms: all(terms),
    "or": lambda *terms: any(terms),
    "ite": lambda condition, if_true, if_false: if_true if condition else if_false,
    "div": lambda value, divisor: (value - value % abs(divisor)) // divisor,
    "select": lambda index, entries: entries[index] if 0 <= index < len(entries) else 0,
}
# The encoding is total, so these return some value where the built-in function fails.
UNINTERPRETED_FUNCTIONS = BUILTINS | {
    "*": operator.mul,
    "//": lambda value, divisor: value // divisor if divisor else 0,
    "float": lambda value: Fraction(round_to_float32(value)),
    "huge": int,
    "source_index": lambda *arguments: call_or_default(BUILTINS["source_index"], arguments),
    **{
        name: lambda shape, multiples, name=name: BUILTINS[name](shape, multiples + [1] * len(shape))
        for name in ("fold_unrepeated", "fold_unit_axes")
    },
}
# `float(a) < 0` is encoded by the sign axioms of the conversion.
ENCODED_FORMULAS = [*FORMULAS, *(f"float(a) {op} 0" for op in COMPARISONS)]


def call_or_default(function, arguments):
    try:
        return function(*arguments)
    except ZeroDivisionError, IndexError:
        return 0


@cache
def encode_formulas():
    """Return a factory, and the symbol that it has for each of `ENCODED_FORMULAS`."""
    factory = TermFactory()
    inputs = {
        name: factory.shapes.make_input(name, signed=True) if name in SHAPE_NAMES else factory.make_unknown("Int", name)
        for name in VARIABLES
    }
    encode = ExpressionEncoder(factory, {}, inputs)
    return factory, {text: encode(lower_text(text)) for text in ENCODED_FORMULAS}


class ConcreteModel:
    """Interprets each unknown of `factory` as the value that its key denotes when the inputs are `values`."""

    def __init__(self, factory, values):
        self.factory, self.values = factory, values
        self._keys = {}
        self.evaluate_symbol = cache(self._compute_symbol)

    def find_key(self, term):
        """Return the key of the unknown `term`, or None. Reading an entry of a shape can create new unknowns."""
        if term not in self._keys:
            self._keys = {term: key[1] for key, term in self.factory._cache.items() if isinstance(key, tuple)}
        return self._keys.get(term)

    def _compute_symbol(self, symbol):
        match symbol:
            case int():
                return symbol
            case tuple():
                return tuple(map(self.evaluate_symbol, symbol))
            case SymbolicShape():
                indices = map(self.factory.make_integer, range(self.evaluate_symbol(symbol.length)))
                return [self.evaluate_symbol(symbol.get_entry(index)) for index in indices]
            case Term(value=None, definition=""):
                return self.evaluate_key(self.find_key(symbol))
            case Term(value=None):
                function = symbol.definition[1:].split()[0]
                if function == "+":
                    return sum(weight * self.evaluate_symbol(term) for term, weight in symbol.summands.items())
                return SMT_FUNCTIONS[function](*map(self.evaluate_symbol, symbol.args))
        return symbol.value

    def evaluate_key(self, key):
        match key:
            case str():
                return self.values[key]
            case "lower_bound", shape_key:
                return min([1, *self.evaluate_symbol(self.factory.shapes._cache[shape_key])])
            case "length", shape_key:
                value = self.evaluate_key(shape_key)
                return len(value[0] if isinstance(value, tuple) else value)
            case tuple() as record_key, field_index:
                return self.evaluate_key(record_key)[field_index]
        name, *arguments = key
        return UNINTERPRETED_FUNCTIONS[name](*map(self.evaluate_symbol, arguments))


@settings(PROPERTY_SETTINGS, max_examples=120)
@given(ASSIGNMENTS)
def test_encoding_on_concrete_values_satisfies_axioms_and_equals_formulas(values):
    factory, symbols = encode_formulas()
    model = ConcreteModel(factory, values)
    for text, symbol in symbols.items():
        if not isinstance(expected := evaluate_text(text, values), Exception):
            assert model.evaluate_symbol(symbol) == expected, text
    terms = [term for term in factory._cache.values() if term.axioms]
    assert terms
    for term in terms:
        for index, axiom in enumerate(term.axioms):
            assert model.evaluate_symbol(axiom), (term.definition or model.find_key(term), index)
