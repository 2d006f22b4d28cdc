"""A lowered pack: its interface, steps, params and knobs."""

from msgspec import Struct

from ..diagnostics import Span
from .expressions import Var
from .plan import build_plan_variables
from .result import Overrides, Provenance
from .steps import Bugfix, Cell, Step, StructLayout, Table
from .types import DTYPE, FORMAT, EnumType, Type, Value

# The name of the check that rejects a call on an architecture outside `Pack.archs`.
UNSUPPORTED_ARCH = "unsupported_arch"

TENSOR_FACTS: frozendict[str, Type] = frozendict(
    {
        "given": "boolean",
        "dtype": DTYPE,
        "format": FORMAT,
        "shape": "shape",
        "has_value": "boolean",
        "value": "shape",
    }
)
# The facts of a tensor that a call omits. The lists are shared, and must not be modified.
ABSENT_TENSOR_FACTS: frozendict[str, Value] = frozendict(
    given=False, dtype="none", format="ND", shape=[], has_value=False, value=[]
)


class Tensor(Struct, frozen=True):
    """`name` is used in rules and `key` in cases. They differ for an output that has the name of an input."""

    name: str
    key: str
    is_output: bool

    def get_fact(self, fact: str) -> Var:
        """Return the variable for `fact`, a key of `TENSOR_FACTS`."""
        return Var(TENSOR_FACTS[fact], f"{self.name}.{fact}")


class Signature(Struct, frozen=True):
    """The tensors and attribute defaults of one op, in the vendor's order."""

    inputs: tuple[Tensor, ...]
    required: tuple[Tensor, ...]
    outputs: tuple[Tensor, ...]
    attrs: frozendict[str, int | float | str]


class Param(Struct, frozen=True):
    """A tunable integer with its default `value` and inclusive `range`."""

    value: int
    range: tuple[int, int]
    doc: str
    vendor: str
    span: Span


class KeyField(Struct, frozen=True):
    """One field of a tiling key. It adds its code times `weight` to the key."""

    name: str
    weight: int
    values_by_code: frozendict[int, list[Value]] | range


class KeyLayout(Struct, frozen=True):
    """The encoding of one family of tiling keys: `base` plus weighted `fields`, or a `table` of integers."""

    name: str
    arch: int | None
    guards: tuple[Cell, ...]
    base: int
    fields: tuple[KeyField, ...]
    table: Table | None


class Knob(Struct, frozen=True):
    """An input of the knob program, which describes a call."""

    var: Var
    default: Value
    range: tuple[int, int] | None
    choices: tuple[Value, ...]
    doc: str


class KnobProgram(Struct, frozen=True):
    """Builds a call from knobs. For each fact `f` in `facts`, the steps assign `call.f`."""

    platform: str
    knobs: frozendict[str, Knob]
    steps: tuple[Step, ...]
    facts: tuple[Var, ...]


class Measures(Struct, frozen=True):
    """The steps that run after planning. They assign `measure.NAME` for each name in `docs`."""

    steps: tuple[Step, ...] = ()
    docs: frozendict[str, str] = frozendict()


class Interface(Struct, frozen=True):
    """The ops, tensors and attributes that the rules of a pack can read."""

    op: Var
    ops: frozendict[str, Signature]
    tensors: frozendict[str, Tensor]
    attrs: frozendict[str, Var]

    def list_facts(self) -> list[Var]:
        """Return the variables that describe a call: `op`, the attributes, then the `TENSOR_FACTS` of each tensor."""
        tensor_facts = (tensor.get_fact(fact) for tensor in self.tensors.values() for fact in TENSOR_FACTS)
        return [self.op, *self.attrs.values(), *tensor_facts]

    def get_attr_default(self, op: str, attr: str) -> int | float | str:
        """Return the default of `attr` in `op`, or in the first op that has it if `op` does not."""
        return next(
            signature.attrs[attr] for signature in (self.ops[op], *self.ops.values()) if attr in signature.attrs
        )

    def build_comparison_key(self) -> object:
        """Return a key that is stricter than `==`: it includes the op order, and distinguishes `0.0` from `-0.0`."""
        return self, [
            (op, {name: repr(value) for name, value in signature.attrs.items()}) for op, signature in self.ops.items()
        ]


class Pack(Struct, frozen=True):
    """A lowered pack. `digest` covers only its files until `add_provenance` extends it and sets `overrides`."""

    name: str
    version: str
    digest: str
    doc: str
    vendor_revision: str
    archs: tuple[int, ...]
    interface: Interface
    template: EnumType
    template_docs: frozendict[str, str]
    params: frozendict[str, Param]
    bugfixes: frozendict[str, Bugfix]
    structs: frozendict[str, StructLayout]
    keys: tuple[KeyLayout, ...]
    steps: tuple[Step, ...]
    knob_program: KnobProgram | None
    measures: Measures
    span: Span
    overrides: Overrides | None = None

    def build_provenance(self) -> Provenance:
        """Return the `Provenance` for the results of this pack."""
        return Provenance(self.name, self.version, self.digest, self.overrides)

    def get_plan_variables(self) -> list[Var]:
        """Return the variables that every path through the pack must assign."""
        return build_plan_variables(self.template)

    def supports_arch(self, arch: int) -> bool:
        """Return whether the pack supports `arch`. A pack that declares no `archs` supports every architecture."""
        return not self.archs or arch in self.archs


def parse_version(version: str) -> list[int]:
    """Return the components of the dotted `version` as integers, for comparison."""
    return [int(part) for part in version.split(".")]
