"""The typed expressions of the IR."""

from enum import StrEnum

from msgspec import Struct
from msgspec.structs import force_setattr

from .types import EnumType, Type


class Const(Struct, frozen=True):
    """`0.0 == -0.0` in Python, so `is_negative_zero` keeps them distinct wherever nodes are compared or hashed."""

    type: Type
    value: int | float | str
    is_negative_zero: bool = False

    def __post_init__(self) -> None:
        if self.type == "float":
            force_setattr(self, "is_negative_zero", repr(self.value) == "-0.0")


class Var(Struct, frozen=True):
    """A variable that a step assigns, or a fact of the call. A qualified name is `record.field`."""

    type: Type
    name: str

    @property
    def record(self) -> str:
        """`x` for `x.shape`, `call.x` for `call.x.shape`, and empty for an unqualified name."""
        return self.name.rpartition(".")[0]

    @property
    def field(self) -> str:
        """`shape` for `x.shape`, and empty for an unqualified name."""
        return self.name.rpartition(".")[2] if "." in self.name else ""


class ParamRef(Struct, frozen=True):
    """A reference to the param `name`."""

    type: Type
    name: str


class FeatureFlag(Struct, frozen=True):
    """True if the bugfix with the flag `bit` is enabled. Each read is recorded: the bugfix may affect the result."""

    type: Type
    bit: int


class Fault(Struct, frozen=True):
    """True if the evaluation has reached a vendor fault: the flag `bit` is disabled and has been read."""

    type: Type
    bit: int


class Opcode(StrEnum):
    """The operation of an `Op`."""

    # Arithmetic on integers and floats. `/` is only for floats; `//` and `%` are only for integers.
    ADD = "+"
    SUBTRACT = "-"
    MULTIPLY = "*"
    DIVIDE = "/"
    FLOOR_DIVIDE = "//"
    MODULO = "%"
    NEGATE = "neg"
    ABS = "abs"
    MIN = "min"
    MAX = "max"
    # Comparisons. `in` takes the value, then constants.
    EQUAL = "=="
    NOT_EQUAL = "!="
    LESS = "<"
    LESS_EQUAL = "<="
    GREATER = ">"
    GREATER_EQUAL = ">="
    IN = "in"
    # These evaluate their arguments lazily. `if` takes the condition first.
    AND = "and"
    OR = "or"
    NOT = "not"
    IF = "if"
    # Conversions from a boolean and from an integer.
    TO_INTEGER = "integer"
    TO_FLOAT = "float"
    # Operations on shapes. `slice` always has both bounds.
    SHAPE = "shape"
    CONCAT = "concat"
    LENGTH = "len"
    INDEX = "index"
    SLICE = "slice"
    # A string attribute, matched case-insensitively.
    IGNORING_CASE = "ignoring_case"


class Op(Struct, frozen=True, cache_hash=True):
    """A primitive operation on `args`."""

    type: Type
    op: Opcode
    args: tuple[Expr, ...]


class Lookup(Struct, frozen=True, cache_hash=True):
    """Maps the enum value `args[0]` to its integer in `codes`. A value without a code rejects the call."""

    type: Type
    args: tuple[Expr]
    codes: tuple[tuple[str, int], ...]


class Builtin(Struct, frozen=True, cache_hash=True):
    """A function of `builtin_functions`. `body` is set if it is a single formula, `fields` if it returns a record."""

    name: str
    params: tuple[Var, ...]
    body: Expr | None
    fields: tuple[str, ...]


class CallExpr(Struct, frozen=True, cache_hash=True):
    """A call of `builtin` with `args`."""

    type: Type
    builtin: Builtin
    args: tuple[Expr, ...]


Expr = Const | Var | ParamRef | FeatureFlag | Fault | Op | Lookup | CallExpr

TRUE = Const("boolean", True)
FALSE = Const("boolean", False)


def make_integer(value: int) -> Const:
    """Return the integer constant `value`."""
    return Const("integer", value)


def make_zero(value_type: Type) -> Expr:
    """Return the default value of `value_type`: zero, false, the empty shape or the first enum value."""
    if isinstance(value_type, EnumType):
        return Const(value_type, value_type.values[0])
    if value_type == "shape":
        return Op("shape", Opcode.SHAPE, ())
    return Const(value_type, {"integer": 0, "float": 0.0, "boolean": False}[value_type])


def make_zero_test(value: Expr) -> Expr:
    """Return the condition that `value` equals the zero of its type."""
    return Op("boolean", Opcode.EQUAL, (value, make_zero(value.type)))


def make_length(shape: Expr) -> Expr:
    """Return the expression for the rank of `shape`."""
    return Op("integer", Opcode.LENGTH, (shape,))


def make_and(*terms: Expr) -> Expr:
    """Return the conjunction of `terms`, or `TRUE` if there are none."""
    if len(terms) > 1:
        return Op("boolean", Opcode.AND, terms)
    return terms[0] if terms else TRUE


def make_or(*terms: Expr) -> Expr:
    """Return the disjunction of `terms`, or `FALSE` if there are none."""
    if len(terms) > 1:
        return Op("boolean", Opcode.OR, terms)
    return terms[0] if terms else FALSE


def make_not(term: Expr) -> Expr:
    """Return the negation of `term`, without a double negation."""
    return term.args[0] if isinstance(term, Op) and term.op == Opcode.NOT else Op("boolean", Opcode.NOT, (term,))
