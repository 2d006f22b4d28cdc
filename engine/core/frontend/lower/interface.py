"""Lower the op signatures of `pack.yaml`, and bind the facts of a call to names."""

from ...errors import AlreadyReportedError
from ...ir.expressions import Const, Op, Opcode, Var
from ...ir.pack import TENSOR_FACTS, Interface, Signature, Tensor
from ...ir.platform import PLATFORM_FIELD_LIMITS
from ...ir.types import DTYPE, FORMAT, EnumType, describe_type
from ..scalars import BOOLEANS, DECIMAL, INTEGER, raise_diagnostic
from ..syntax import PackFile
from ..yaml_tree import ScalarNode, make_scalar
from .formulas import lower_formula
from .scope import Scope, build_enum, parse_name


def declare_enums(scope: Scope, manifest: PackFile) -> None:
    """Add the built-in enums and the enums of `manifest` to `scope`."""
    scope.enums |= {"dtype": DTYPE, "format": FORMAT}
    scope.enums["op"] = build_enum("op", list(manifest.ops), make_scalar(manifest.name.span, "ops"))
    scope.enums["template"] = build_enum(
        "template", list(manifest.templates), make_scalar(manifest.name.span, "templates")
    )
    attrs = {attr for op in manifest.ops.values() for attr in op.attrs}
    for name, values in manifest.enums.items():
        with scope.collect_errors(name, name):
            if name in scope.enums:
                raise_diagnostic(name, "set-twice", f"`{name}` is a built-in enum", "use a different name")
            scope.enums[str(name)] = build_enum(parse_name(name), values, name, is_open=name in attrs)


def lower_interface(scope: Scope, manifest: PackFile) -> Interface:
    """Return the signatures, tensors and attributes of the ops in `manifest`."""
    signatures: dict[str, Signature] = {}
    tensors: dict[str, Tensor] = {}
    attr_variables: dict[str, Var] = {}
    input_names = {name for op in manifest.ops.values() for name in (*op.inputs, *op.optional_inputs)}

    def declare_tensor(key: ScalarNode, is_output: bool) -> Tensor:
        name = f"{parse_name(key)}_out" if is_output and key in input_names else parse_name(key)
        declared = Tensor(name, str(key), is_output)
        if name == "platform" or tensors.setdefault(name, declared) != declared:
            raise_diagnostic(key, "set-twice", f"the name `{name}` is already in use", "rename the tensor")
        return declared

    for op, source in manifest.ops.items():
        for names in ([*source.inputs, *source.optional_inputs], source.outputs):
            if len(set(names)) < len(names):
                raise_diagnostic(op, "repeated", f"`{op}` lists a tensor more than once")
        required = tuple(declare_tensor(key, is_output=False) for key in source.inputs)
        inputs = (*required, *(declare_tensor(key, is_output=False) for key in source.optional_inputs))
        outputs = tuple(declare_tensor(key, is_output=True) for key in source.outputs)
        attrs = {}
        for name, default_text in source.attrs.items():
            with scope.collect_errors(name, name):
                default = _lower_attribute_default(scope, name, default_text)
                if name == "op":
                    raise_diagnostic(name, "type", "`op` is a built-in name", "rename the attribute")
                variable = attr_variables.setdefault(parse_name(name), Var(default.type, str(name)))
                if variable.type != default.type:
                    actual, expected = describe_type(default.type), describe_type(variable.type)
                    raise_diagnostic(name, "type", f"`{name}` is {actual} here, but {expected} in an earlier op")
                attrs[str(name)] = default.value
        signatures[str(op)] = Signature(inputs, required, outputs, frozendict(attrs))
    op_variable = Var(scope.enums["op"], "op")
    return Interface(op_variable, frozendict(signatures), frozendict(tensors), frozendict(attr_variables))


def _lower_attribute_default(scope: Scope, name: ScalarNode, default_text: ScalarNode) -> Const:
    if isinstance(enum := scope.enums.get(name), EnumType) and enum.is_open:
        # The vendor's default need not be a value that the vendor accepts.
        return Const(enum, str(default_text))
    if default_text in BOOLEANS or INTEGER.fullmatch(default_text) or DECIMAL.fullmatch(default_text):
        default = lower_formula(scope, make_scalar(default_text.span, default_text.removeprefix("+"))).expr
        assert isinstance(default, Const)
        return default
    if name in scope.poisoned_names:
        # Its enum is declared, and has already been reported as invalid.
        raise AlreadyReportedError
    raise_diagnostic(
        default_text, "type", f"the string attribute `{name}` has no enum", f"list its values under `enums` as `{name}`"
    )


def bind_platform_fields(scope: Scope) -> None:
    """Bind `platform.FIELD` in `scope` for each platform field."""
    for field in PLATFORM_FIELD_LIMITS:
        scope.bind_input(f"platform.{field}", Var("integer", f"platform.{field}"))


def bind_call_facts(scope: Scope, interface: Interface, node: ScalarNode) -> None:
    """Bind the op, the attributes and the tensor facts of `interface` in `scope`. Derived facts point at `node`."""
    for var in (interface.op, *interface.attrs.values()):
        scope.bind_input(var.name, var)
    for tensor in interface.tensors.values():
        for fact in map(tensor.get_fact, TENSOR_FACTS):
            scope.bind_input(fact.name, fact)
        scope.bind_input(f"{tensor.name}.rank", Op("integer", Opcode.LENGTH, (tensor.get_fact("shape"),)))
        size = lower_formula(scope, make_scalar(node.span, f"prod({tensor.name}.shape)"))
        scope.bind_input(f"{tensor.name}.size", size.expr)
