"""Syntax records of a pack's `sources.yaml` and of workload definitions. Their schemas are generated from these."""

# ruff: noqa: RUF012 (a record copies its defaults)

from typing import TYPE_CHECKING

from msgspec import field

from ..core.frontend.syntax import StepSyntax, SyntaxRecord, TensorFormulasSyntax, ValueSyntax

if TYPE_CHECKING:
    from ..core.frontend.yaml_tree import ScalarNode
else:
    from ..core.frontend.syntax import ScalarNode


class ImportRulesSyntax(SyntaxRecord, kw_only=True):
    """Completes a call from the data in one file format. Its formulas read the recorded tensors and attributes.

    `infer` computes attributes and the values of constants. `assume` sets attributes that cannot be inferred. `omit`
    removes an input if a condition is true.
    """

    steps: list[StepSyntax] = []
    infer: dict[ScalarNode, ValueSyntax] = {}
    assume: dict[ScalarNode, ScalarNode] = {}
    omit: dict[ScalarNode, ScalarNode] = {}


class OutputFormulas(SyntaxRecord, kw_only=True):
    """The dtype and shape of an output as the op receives it."""

    dtype: ScalarNode
    shape: ValueSyntax


class Launch(ImportRulesSyntax, kw_only=True):
    """Converts a call of one of `apis` to the call of the op that it launches. Its formulas may read the platform.

    The APIs exist only on `archs`, if given, and launch no kernel if `skip` is true. `op` selects the op, and
    `outputs` replaces the outputs that the call lists. `from_outputs` names the attributes that the API derives from
    its outputs, which are assumptions for a list that has none.
    """

    apis: list[ScalarNode]
    archs: list[ScalarNode] = []
    skip: ScalarNode | None = None
    op: ScalarNode | None = None
    outputs: dict[ScalarNode, OutputFormulas] = {}
    from_outputs: list[ScalarNode] = []


class InputChecks(SyntaxRecord, kw_only=True):
    """Necessary conditions on the inputs of a call, which narrow the assignments of a profile's unnamed tensors.

    `dtypes` is cached by the dtypes of a row, and sees every shape as `[]`. `shapes` runs for each distinct row.
    """

    dtypes: list[StepSyntax] = []
    shapes: list[StepSyntax] = []


class InputValuesSyntax(SyntaxRecord, kw_only=True):
    """The values that a TTK list gives an integer input, so that the kernel does the work of a real call.

    The integers of `let` are computed from the call. `element` reads them and the row-major `index`. If the elements
    do not fit in a cell, TTK draws random values from `random_min` to `random_max`, which read the call and `let`.
    """

    let: dict[ScalarNode, ScalarNode] = {}
    element: ScalarNode
    random_min: ScalarNode
    random_max: ScalarNode


class SourcesFile(SyntaxRecord, kw_only=True):
    """The rules for importing the operators of one pack from profiles and from the vendor's test lists."""

    apis: dict[ScalarNode, ScalarNode] = {}
    aliases: dict[ScalarNode, ScalarNode] = {}
    ignore: list[ScalarNode] = []
    constants: dict[ScalarNode, ScalarNode] = {}
    formats: dict[ScalarNode, ScalarNode] = {}
    blank_shape: list[ScalarNode] = []
    outputs: dict[ScalarNode, TensorFormulasSyntax] = {}
    values: dict[ScalarNode, InputValuesSyntax] = {}
    launches: list[Launch] = []
    input_checks: InputChecks = field(default_factory=InputChecks)
    atk: ImportRulesSyntax | None = None
    profile: ImportRulesSyntax | None = None


class WorkloadCallSyntax(SyntaxRecord, kw_only=True):
    """A call whose knobs are formulas. One call is generated for each combination of the axes that they read."""

    id: ScalarNode
    op: ScalarNode
    knobs: dict[ScalarNode, ValueSyntax] = {}


class WorkloadFile(SyntaxRecord, kw_only=True):
    """A workload definition: the fixed dimensions of a `model`, the axes to iterate `over`, and the `calls`."""

    model: dict[ScalarNode, ScalarNode] = {}
    over: dict[ScalarNode, list[ScalarNode]] = {}
    calls: list[WorkloadCallSyntax]
