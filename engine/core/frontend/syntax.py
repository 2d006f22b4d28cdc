"""The syntax records of rule files. The schemas in `schemas/` are generated from them."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from msgspec import Meta, Raw, Struct, field

if TYPE_CHECKING:
    from .yaml_tree import ScalarNode
else:
    # An editor's YAML parser types its scalars; ours keeps them as strings.
    # On `str`, msgspec would overwrite this `type` with "string".
    ScalarNode = Annotated[Raw, Meta(extra_json_schema={"type": ["string", "number", "boolean"]})]

ValueSyntax = ScalarNode | list[ScalarNode]
CellSyntax = ScalarNode | list[ValueSyntax]
CellsSyntax = dict[ScalarNode, CellSyntax]


class SyntaxRecord(Struct, kw_only=True, forbid_unknown_fields=True):
    """A mapping with fixed keys in a rule file."""

    doc: ScalarNode | None = None


class StepSyntax:
    """The base class of steps. A key from `STEP_KINDS` identifies the kind of a step."""

    __slots__ = ()


class SuppressibleSyntax(SyntaxRecord, kw_only=True):
    """A record whose `accept` maps a finding code of `tilerules check` to the reason for suppressing it."""

    accept: dict[ScalarNode, ScalarNode] = {}


class GuardedSyntax(SuppressibleSyntax, StepSyntax, kw_only=True):
    """A step that runs only if every cell of `when` matches."""

    when: CellsSyntax = {}


class BugfixFormulaSyntax(SyntaxRecord, kw_only=True):
    """A formula that a bugfix replaces. Both `fixed` and `vendor` are computed."""

    bugfix: ScalarNode
    fixed: ValueSyntax
    vendor: ValueSyntax


FormulasSyntax = dict[ScalarNode, ValueSyntax | BugfixFormulaSyntax]


class LetSyntax(GuardedSyntax, kw_only=True):
    """Assignments of formulas to names, computed in order."""

    let: FormulasSyntax


class UnlessSyntax(SyntaxRecord, kw_only=True):
    """Skips the row if `bugfix` is enabled and the cells of `when` match."""

    bugfix: ScalarNode
    when: CellsSyntax


class RowSyntax(SuppressibleSyntax, kw_only=True):
    """A table row. It matches if every cell of `when` matches, and sets the outputs in `then`."""

    id: ScalarNode
    bugfix: ScalarNode | None = None
    when: CellsSyntax = {}
    unless: list[UnlessSyntax] = []
    then: dict[ScalarNode, ValueSyntax] = {}


class TableSyntax(GuardedSyntax, kw_only=True):
    """A decision table."""

    table: ScalarNode
    hit: Literal["first", "unique", "any"] = "first"
    outputs: dict[ScalarNode, ValueSyntax] = {}
    refines: list[ScalarNode] = []
    refuse: ScalarNode | None = None
    rows: list[RowSyntax]


class CandidatesSyntax(SuppressibleSyntax, StepSyntax, kw_only=True):
    """A named, bounded set that searches select from."""

    candidates: ScalarNode
    indexes: dict[ScalarNode, ValueSyntax] = field(name="for")
    let: FormulasSyntax = {}
    where: CellsSyntax = {}


class OrderSyntax(SyntaxRecord, kw_only=True):
    """Selects the candidate with the minimum or maximum value of one field."""

    min: ScalarNode | None = None
    max: ScalarNode | None = None
    ties: Literal["first", "last"] = "first"


class SearchSyntax(GuardedSyntax, kw_only=True):
    """Selects one candidate. The result is a record with the candidate's fields and `found`."""

    search: ScalarNode
    candidates: ScalarNode = field(name="in")
    while_cells: CellsSyntax = field(name="while", default={})
    where: CellsSyntax = {}
    pick: Literal["first", "last"] | OrderSyntax


class CheckSyntax(GuardedSyntax, kw_only=True):
    """Rejects the call with this check name unless every cell of `require` matches."""

    check: ScalarNode
    bugfix: ScalarNode | None = None
    require: CellsSyntax


class WaiverSyntax(SyntaxRecord, kw_only=True):
    """The fault of this bugfix explains a violation only when these cells match."""

    bugfix: ScalarNode
    when: CellsSyntax


class EnsureSyntax(GuardedSyntax, kw_only=True):
    """An invariant of a valid plan. It is waived only for a fault in `waived_by` whose bugfix is disabled."""

    ensure: ScalarNode
    require: CellsSyntax
    waived_by: list[ScalarNode | WaiverSyntax] | None = None


class TensorRowSyntax(SyntaxRecord, kw_only=True):
    """The requirements on one tensor. If the tensor is absent, only `given` is checked."""

    tensor: ScalarNode
    when: CellsSyntax = {}
    given: ScalarNode | None = None
    dtype: CellSyntax | None = None
    format: CellSyntax | None = None
    rank: CellSyntax | None = None
    shape: CellSyntax | None = None
    size: CellSyntax | None = None


class TensorsSyntax(GuardedSyntax, kw_only=True):
    """Checks on tensors, one row per tensor."""

    tensors: list[TensorRowSyntax]
    suffix: ScalarNode | None = None
    format: CellSyntax | None = None


class FitSyntax(GuardedSyntax, kw_only=True):
    """Rejects the call unless each value fits this C type."""

    fit: ScalarNode
    values: list[ScalarNode]


class TensorFormulasSyntax(SyntaxRecord, kw_only=True):
    """The formulas that define a tensor."""

    when: CellsSyntax = {}
    dtype: ScalarNode
    shape: ValueSyntax
    format: ScalarNode | None = None
    value: ValueSyntax | None = None


class InferSyntax(GuardedSyntax, kw_only=True):
    """The dtype and shape of each output that the call omits."""

    infer: dict[ScalarNode, TensorFormulasSyntax]


class KeyFieldSyntax(SyntaxRecord, kw_only=True):
    """A field of a tiling key. An integer requires `max`; an enum is numbered from 0 unless it has `codes`."""

    weight: ScalarNode
    max: ScalarNode | None = None
    codes: dict[ScalarNode, ScalarNode] = {}


class KeySyntax(GuardedSyntax, kw_only=True):
    """The tiling key: `base` plus weighted `fields`, or a table of `rows` that each set an integer."""

    key: ScalarNode
    arch: ScalarNode | None = None
    base: ScalarNode | None = None
    fields: dict[ScalarNode, ScalarNode | KeyFieldSyntax] = {}
    rows: list[RowSyntax] = []


class TilingDataSyntax(GuardedSyntax, kw_only=True):
    """Sets fields of a struct from `pack.yaml`. A field that no step sets is 0."""

    tiling_data: ScalarNode
    fields: dict[ScalarNode, ValueSyntax] = {}


class GroupSyntax(GuardedSyntax, kw_only=True):
    """Steps that share a guard. `otherwise` sets default values if the guard does not match."""

    steps: list[StepSyntax]
    otherwise: dict[ScalarNode, ValueSyntax] = {}


class ErrorNode(Struct, StepSyntax):
    """A placeholder for a malformed step. It may set any of `names`, so reading them causes no further errors."""

    names: frozenset[str]


STEP_KINDS: frozendict[str, type[SyntaxRecord]] = frozendict(
    {
        "candidates": CandidatesSyntax,
        "table": TableSyntax,
        "search": SearchSyntax,
        "check": CheckSyntax,
        "ensure": EnsureSyntax,
        "tensors": TensorsSyntax,
        "fit": FitSyntax,
        "infer": InferSyntax,
        "key": KeySyntax,
        "tiling_data": TilingDataSyntax,
        "steps": GroupSyntax,
        "let": LetSyntax,
    }
)


class ParamSyntax(SuppressibleSyntax, kw_only=True):
    """A threshold that a tuner may change. `vendor` is the name of the vendor's constant for it."""

    value: ScalarNode
    range: list[ScalarNode]
    vendor: ScalarNode | None = None


class StageFile(GroupSyntax, kw_only=True):
    """One stage of a pack: its params and its steps, with an optional guard."""

    params: dict[ScalarNode, ParamSyntax] = {}


class OpSyntax(SyntaxRecord, kw_only=True):
    """The signature of one op name, in the vendor's order. An attribute has the type of its default."""

    inputs: list[ScalarNode] = []
    optional_inputs: list[ScalarNode] = []
    outputs: list[ScalarNode] = []
    attrs: dict[ScalarNode, ScalarNode] = {}


class PackFile(SyntaxRecord, kw_only=True):
    """The manifest of a pack. A call on an architecture that is not in `archs` is rejected, if `archs` is given."""

    format: Literal["1", "2"]
    name: ScalarNode
    version: ScalarNode
    vendor_revision: ScalarNode | None = None
    archs: list[ScalarNode] | None = None
    ops: dict[ScalarNode, OpSyntax]
    templates: dict[ScalarNode, ScalarNode]
    enums: dict[ScalarNode, list[ScalarNode]] = {}
    bugfixes: dict[ScalarNode, ScalarNode] = {}
    structs: dict[ScalarNode, list[dict[ScalarNode, list[ScalarNode]]]] = {}
    stages: list[ScalarNode]


class KnobSyntax(SyntaxRecord, kw_only=True):
    """A value that describes a call: an integer or a shape within `range`, a boolean, or one of `values`."""

    default: ValueSyntax
    range: list[ScalarNode] = []
    values: ValueSyntax = []


class CallSyntax(SyntaxRecord, kw_only=True):
    """A complete call, as formulas of the knobs."""

    op: ScalarNode | None = None
    inputs: dict[ScalarNode, TensorFormulasSyntax] = {}
    outputs: dict[ScalarNode, TensorFormulasSyntax] = {}
    attrs: dict[ScalarNode, ScalarNode] = {}


class KnobsFile(SyntaxRecord, kw_only=True):
    """The knobs of a pack: a few named values from which a complete call is built."""

    platform: ScalarNode
    knobs: dict[ScalarNode, KnobSyntax]
    steps: list[StepSyntax] = []
    call: CallSyntax


class MeasureSyntax(SyntaxRecord, kw_only=True):
    """An integer metric of the quality of a plan."""

    formula: ScalarNode


class MeasuresFile(SyntaxRecord, kw_only=True):
    """Measures of a complete plan. They can read every name of the stages, and never change a result."""

    steps: list[StepSyntax] = []
    measures: dict[ScalarNode, MeasureSyntax]


class ExampleSyntax(SyntaxRecord, kw_only=True):
    """A call, as `knobs` or a `case`, with expected result fields and the `rows` (`table.id`) that must be selected."""

    id: ScalarNode
    knobs: dict[ScalarNode, ValueSyntax] = {}
    case: dict[ScalarNode, Any] = {}
    platform: ScalarNode | None = None
    vendor: ScalarNode | None = None
    set: dict[ScalarNode, ScalarNode] = {}
    expect: dict[ScalarNode, Any] = {}
    rows: list[ScalarNode] = []


class ExamplesFile(SyntaxRecord, kw_only=True):
    """Calls that document the behaviour of a pack and detect unintended changes."""

    examples: list[ExampleSyntax]


class PlatformSyntax(SyntaxRecord, kw_only=True):
    """The platform fields of one SoC that tiling code can read."""

    arch: ScalarNode
    aic_cores: ScalarNode
    aiv_cores: ScalarNode
    ub_bytes: ScalarNode
    lib_workspace_bytes: ScalarNode


class PlatformsFile(SyntaxRecord, kw_only=True):
    """The platforms, by name."""

    platforms: dict[ScalarNode, PlatformSyntax]
