"""Converts a call of a profile or a test list to a case, using the `sources.yaml` of its pack."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

from msgspec.structs import replace

from ..core.backends.python.functions import compile_measures
from ..core.dtypes import DTYPE_BITS, FORMATS, normalize_dtype, normalize_format
from ..core.errors import DiagnosticCollector, InputError
from ..core.frontend import FormulaContext, FormulaSource, compile_formulas, resolve_tensor
from ..core.frontend.scalars import DECIMAL, INTEGER, parse_integer, raise_diagnostic, raise_unknown_name
from ..core.frontend.syntax import InferSyntax, LetSyntax, PackFile, StepSyntax
from ..core.frontend.yaml_tree import ScalarNode
from ..core.ir.expressions import Var
from ..core.ir.pack import Measures, Tensor
from ..core.ir.platform import Platform
from ..core.ir.result import Result
from ..core.ir.steps import Formula, Let, Step
from ..core.ir.types import EnumType, Type, format_value
from ..core.limits import INT64_MAX, INT64_MIN
from ..core.runtime.overrides import parse_boolean, parse_bounded_integer
from ..core.runtime.rules import Rules
from ..core.text import describe_unknown_name, join_with_conjunction, truncate_text
from .calls import ImportWarnings, SkippedCallError
from .input_values import ElementGenerator
from .syntax import ImportRulesSyntax, InputValuesSyntax, Launch, SourcesFile

Case = dict[str, Any]
Tensors = dict[str, dict[str, Any]]
# (case, platform) -> formula values by name, or a rejection
_Formulas = Callable[[Case, Platform], dict[str, Any] | Result]

# For formulas that cannot read the platform.
_ANY_PLATFORM = Platform(0, 0, 0, 0, 0)


class _CompiledLaunch(NamedTuple):
    api: str
    archs: list[int]
    formulas: _Formulas | None
    from_outputs: list[str]


@lru_cache(4096)
def normalize_name(name: str) -> str:
    """Return `name` in lower case, without full-width characters and separators. Files differ in these."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name)).lower().replace("\N{GREEK SMALL LETTER MU}", "u")


def _normalize_api(api: str) -> str:
    return normalize_name(api).removeprefix("aclnn")


def find_arch_skip_reason(rules: Rules, op: str, platform_name: str | None) -> str | None:
    """Return why calls of `op` are skipped on `platform_name`, or None if its pack models that architecture."""
    pack = rules.get_pack(op)
    if platform_name is None or pack.supports_arch(arch := rules.platforms[platform_name].arch):
        return None
    archs = join_with_conjunction(pack.archs, "and")
    return f"the pack `{pack.name}` models arch {archs}, and {platform_name} is arch {arch}"


def build_tensor(dtype: Any, shape: Any, tensor_format: Any = None) -> dict[str, Any]:
    """Return the fields of a tensor. Values that are not strings are unchanged, for case validation to report."""
    fields = {"dtype": normalize_dtype(dtype) if isinstance(dtype, str) else dtype, "shape": shape}
    return fields | (
        {"format": normalize_format(tensor_format) if isinstance(tensor_format, str) else tensor_format}
        if tensor_format
        else {}
    )


def assign_by_position(
    op: str, declared: Sequence[Tensor], listed: Sequence[dict[str, Any] | None], kind: str
) -> Tensors:
    """Map the `declared` tensors of `op` to the `listed` ones by index. `kind` is `inputs` or `outputs`."""
    if any(listed[len(declared) :]):
        raise InputError(f"the call lists {len(listed)} {kind}, but {op} has {len(declared)}")
    return {tensor.key: fields for tensor, fields in zip(declared, listed, strict=False) if fields}


def _satisfies_checks(checks: _Formulas | None, op: str, inputs: Tensors) -> bool:
    return checks is None or not isinstance(checks({"op": op, "inputs": inputs}, _ANY_PLATFORM), Result)


class ImportRules:
    """The validated and compiled `sources.yaml` of one pack."""

    def __init__(self, rules: Rules, name: str, syntax: SourcesFile, platform_name: str | None) -> None:
        self.configured_pack = rules.get_configured_pack(name)
        self.skip_reason = find_arch_skip_reason(rules, name, platform_name)
        self._platform = None if platform_name is None else rules.platforms[platform_name]
        # input name -> whether `--omit` applied to a call
        self.omitted_inputs: dict[str, bool] = {}
        self.interface = self.configured_pack.pack.interface
        self._manifest = rules.source.read_record(rules.source.pack_directories[name] / "pack.yaml", PackFile)
        self._syntax = syntax
        self._diagnostics = DiagnosticCollector()
        inputs = [tensor.key for tensor in self.interface.tensors.values() if not tensor.is_output]
        self._canonical_names = {normalize_name(name): name for name in (*inputs, *self.interface.attrs)}
        self._context = FormulaContext(pack=(self._manifest, self.interface))
        for kind, names, choices in (
            ("op", syntax.apis.values(), self.interface.ops),
            ("input or attribute", syntax.aliases.values(), self._canonical_names.values()),
            ("input", [*syntax.constants, *syntax.formats, *syntax.values], inputs),
            ("dtype", syntax.constants.values(), DTYPE_BITS),
            ("attribute", [name for launch in syntax.launches for name in launch.from_outputs], self.interface.attrs),
            ("format", syntax.formats.values(), FORMATS),
        ):
            for raw_name in names:
                with self._diagnostics.catch_errors():
                    if raw_name not in choices:
                        raise_unknown_name(kind, raw_name, list(choices))
        with self._diagnostics.catch_errors():
            self.blank_shape = [parse_integer(size, 0) for size in syntax.blank_shape]
        self._canonical_names |= {normalize_name(alias): str(name) for alias, name in syntax.aliases.items()}
        self._ignored_names = set(map(normalize_name, syntax.ignore))
        self.constants = {str(name): str(dtype) for name, dtype in syntax.constants.items()}
        self._formulas_by_kind = {
            "atk": self._lower_section(syntax.atk),
            "profile": self._lower_section(syntax.profile),
        }
        self._launches = self._lower_launches(syntax.launches)
        self._dtype_checks = self._lower_input_checks(syntax.input_checks.dtypes)
        self._shape_checks = self._lower_input_checks(syntax.input_checks.shapes)
        self._value_rules = {str(name): self._lower_values(values) for name, values in syntax.values.items()}
        self.generated_inputs = tuple(self._value_rules)
        output_syntax = [InferSyntax(infer=syntax.outputs)]
        self._output_steps = compile_formulas({}, self._context, self._diagnostics, output_syntax).steps
        self._diagnostics.raise_errors()

    def resolve_name(self, raw_name: str) -> str:
        """Return the pack's name of the input or attribute `raw_name`. Case validation reports an unknown name."""
        normalized_name = normalize_name(raw_name)
        return self._canonical_names.get(normalized_name) or self._canonical_names.get(
            re.sub("(optional|ref)$", "", normalized_name), raw_name
        )

    def build_case(self, op: str, inputs: Tensors, outputs: Tensors, attrs: Mapping[str, Any], kind: str = "") -> Case:
        """Return a case of `op`, completed by the section `kind` of `sources.yaml`. `attrs` can include constants."""
        case: Case = {"op": op, "inputs": inputs, "outputs": outputs, "attrs": {}}
        for key, tensor_format in self._syntax.formats.items():
            if key in inputs:
                inputs[key].setdefault("format", str(tensor_format))
        for fields in (*inputs.values(), *outputs.values()):
            if fields.get("format") == "ND":
                del fields["format"]
        for raw_name, value in attrs.items():
            if value is not None and normalize_name(raw_name) not in self._ignored_names:
                self.set_value(case, self.resolve_name(raw_name), value)
        if self.omitted_inputs and kind != "profile":
            for name in filter(self.is_omitted, list(inputs)):
                del inputs[name]
        if formulas := self._formulas_by_kind.get(kind):
            self._apply_formulas(formulas, case, _ANY_PLATFORM)
        return case

    def check_platform(self, api: str = "") -> None:
        """Raise `SkippedCallError` if the pack does not model the platform, or if `api` does not exist on it."""
        if self.skip_reason:
            raise SkippedCallError(self.skip_reason)
        launch = self._launches.get(_normalize_api(api))
        if launch and launch.archs and self._platform and self._platform.arch not in launch.archs:
            raise SkippedCallError(
                f"the API {launch.api} exists only on arch {join_with_conjunction(launch.archs, 'and')}"
            )

    def apply_launch(self, api: str, case: Case, notes: ImportWarnings) -> Case:
        """Convert `case`, a call of `api`, in place to the call of the op that it launches, and return it."""
        launch = self._launches.get(_normalize_api(api))
        if launch and launch.formulas and self._platform:
            assumed = [] if case["outputs"] else [name for name in launch.from_outputs if name not in case["attrs"]]
            self._apply_formulas(launch.formulas, case, self._platform, launch.api)
            for name in filter(case["attrs"].__contains__, assumed):
                value = format_value(case["attrs"][name])
                notes.add_note(
                    f"a call of the API {launch.api} that lists no outputs is assumed to have {name}={value}"
                )
        return case

    def accepts_dtypes(self, op: str, input_dtypes: Mapping[str, str]) -> bool:
        """Return whether `input_checks.dtypes` accepts a call of `op` with exactly the inputs in `input_dtypes`."""
        inputs = {name: {"dtype": dtype, "shape": []} for name, dtype in input_dtypes.items()}
        return _satisfies_checks(self._dtype_checks, op, inputs)

    def accepts_shapes(self, op: str, inputs: Tensors) -> bool:
        """Return whether `input_checks.shapes` accepts a call of `op` with exactly these `inputs`."""
        return _satisfies_checks(self._shape_checks, op, inputs)

    def declare_omitted_input(self, raw_name: str) -> None:
        """Declare the optional input `raw_name` absent from the calls of this pack."""
        signatures = self.interface.ops.values()
        optional = [tensor.key for signature in signatures for tensor in signature.inputs[len(signature.required) :]]
        if (name := self.resolve_name(raw_name)) not in optional:
            raise InputError(
                describe_unknown_name(f"optional input of `{self.configured_pack.pack.name}`:", raw_name, optional)
            )
        self.omitted_inputs[name] = False

    def is_omitted(self, name: str) -> bool:
        """Return whether `--omit` names the input `name`, and record that the option had an effect."""
        if name in self.omitted_inputs:
            self.omitted_inputs[name] = True
        return name in self.omitted_inputs

    def _apply_formulas(self, formulas: _Formulas, case: Case, platform: Platform, api: str = "") -> None:
        values = formulas(case, platform)
        if isinstance(values, Result):
            raise InputError(f"cannot reconstruct the call: {values.message}")
        if values.pop("skip", False):
            raise SkippedCallError(f"the API {api} launches no AI Core kernel for these arguments")
        if op := values.pop("op", None):
            signature = self.interface.ops[op]
            case["op"] = op
            case["attrs"] = {name: value for name, value in case["attrs"].items() if name in signature.attrs}
        for label, value in values.items():
            action, _, name = label.partition(".")
            if action == "omit":
                if value:
                    case["inputs"].pop(name, None)
            elif action in ("dtype", "shape"):
                if name in case["outputs"]:
                    case["outputs"][name][action] = value
            elif name in self.constants or name in self.interface.ops[case["op"]].attrs:
                self.set_value(case, name, value)

    @cached_property
    def unrecorded(self) -> dict[str, list[str]]:
        """The attributes of each op that cannot be inferred from a profile."""
        inferred = self._syntax.profile.infer if self._syntax.profile else {}
        return {
            op: [name for name in signature.attrs if name not in inferred]
            for op, signature in self.interface.ops.items()
        }

    def parse_attribute(self, raw_name: str, raw_value: object) -> tuple[str, object]:
        """Return the canonical name and the typed value of the attribute `raw_name` with the value `raw_value`."""
        name, text = self.resolve_name(raw_name), str(raw_value).strip()
        if name not in self.interface.attrs:
            raise InputError(
                describe_unknown_name(
                    f"attribute of `{self.configured_pack.pack.name}`:", raw_name, self.interface.attrs
                )
            )
        match self.interface.attrs[name].type:
            case EnumType(values=values) if text not in values:
                raise InputError(describe_unknown_name(f"`{name}`", text, values))
            case "boolean":
                return name, parse_boolean(name, text)
            case "integer":
                return name, parse_bounded_integer(name, text, (INT64_MIN, INT64_MAX))
            case "float" if DECIMAL.fullmatch(text) or INTEGER.fullmatch(text):
                return name, float(text)
            case "float":
                raise InputError(f"`{name}` takes a number, such as 1.5, not `{truncate_text(text)}`")
        return name, text

    def infer_outputs(self, case: Case, platform: Platform) -> Tensors:
        """Return the outputs that the accepted `case` specifies, or that the pack infers for it on `platform`."""
        facts = self._output_facts(case, platform)
        if isinstance(facts, Result):
            raise InputError(f"cannot infer the outputs of a call: {facts.message}")
        return {
            tensor.key: build_tensor(
                facts[f"{tensor.name}.dtype"], facts[f"{tensor.name}.shape"], facts[f"{tensor.name}.format"]
            )
            for tensor in self.interface.ops[case["op"]].outputs
            if facts[f"{tensor.name}.dtype"] != "none"
        }

    def generate_values(self, case: Case, name: str, element_count: int) -> list[int]:
        """Return the `element_count` values of the input `name` of `case`, which is one of `generated_inputs`."""
        return self._value_rules[name][1].generate_elements(self._compute_value_formulas(case, name), element_count)

    def compute_random_range(self, case: Case, name: str) -> tuple[int, int]:
        """Return the bounds of random values for the input `name` of `case`, which is one of `generated_inputs`."""
        values = self._compute_value_formulas(case, name)
        return values["random.min"], values["random.max"]

    def _compute_value_formulas(self, case: Case, name: str) -> dict[str, Any]:
        formulas = self._value_rules[name][0]
        assert formulas
        if isinstance(values := formulas(case, _ANY_PLATFORM), Result):
            raise InputError(f"cannot compute the values of `{name}`: {values.message}")
        return values

    def _lower_values(self, syntax: InputValuesSyntax) -> tuple[_Formulas | None, ElementGenerator]:
        nodes = {str(name): name for name in syntax.let}
        nodes |= {"random.min": syntax.random_min, "random.max": syntax.random_max}
        sources = {key: FormulaSource(node, "integer") for key, node in nodes.items()}
        let_steps = [LetSyntax(let=dict(syntax.let))] if syntax.let else []
        steps, formulas = compile_formulas(sources, self._context, self._diagnostics, let_steps)
        generator = ElementGenerator(self.configured_pack.pack, syntax, self._diagnostics)
        return None if self._diagnostics else self._compile_steps(steps, formulas), generator

    def set_value(self, case: Case, name: str, value: Any) -> None:
        """Set the attribute or the constant input `name` of `case`."""
        if name not in self.constants:
            case["attrs"][name] = value
        elif isinstance(value, list | tuple):
            # A test list can also record the tensor. Its shape is kept, but its dtype is unreliable.
            tensor = case["inputs"].get(name, {"shape": [len(value)]})
            case["inputs"][name] = tensor | {"dtype": self.constants[name], "value": list(value)}
        else:
            raise InputError(f"`{name}` must be a list of integers, not `{truncate_text(str(value))}`")

    @cached_property
    def _output_facts(self) -> _Formulas:
        outputs = [tensor for tensor in self.interface.tensors.values() if tensor.is_output]
        facts = [tensor.get_fact(fact) for tensor in outputs for fact in ("dtype", "shape", "format")]
        formulas = {fact.name: Formula(fact, fact.name, self._manifest.name.span) for fact in facts}
        return self._compile_steps([*self.configured_pack.pack.steps, *self._output_steps], formulas)

    def _lower_section(self, section: ImportRulesSyntax | None) -> _Formulas | None:
        if section is None:
            return None
        sources = self._collect_launch_formulas(section) if isinstance(section, Launch) else {}
        for action in ("infer", "assume", "omit"):
            for name, formula in getattr(section, action).items():
                with self._diagnostics.catch_errors():
                    sources[f"{action}.{name}"] = FormulaSource(formula, self._resolve_target_type(action, name))
        context = self._context._replace(has_platform=isinstance(section, Launch))
        steps, formulas = compile_formulas(sources, context, self._diagnostics, section.steps)
        return None if self._diagnostics else self._compile_steps(steps, formulas)

    def _collect_launch_formulas(self, launch: Launch) -> dict[str, FormulaSource]:
        sources = {}
        if launch.skip is not None:
            sources["skip"] = FormulaSource(launch.skip, "boolean")
        if launch.op is not None:
            sources["op"] = FormulaSource(launch.op, self.interface.op.type)
        for name, syntax in launch.outputs.items():
            with self._diagnostics.catch_errors():
                output = resolve_tensor(self.interface, name, is_output=True)
                for fact in ("dtype", "shape"):
                    sources[f"{fact}.{output.key}"] = FormulaSource(getattr(syntax, fact), output.get_fact(fact).type)
        return sources

    def _lower_launches(self, launches: Iterable[Launch]) -> dict[str, _CompiledLaunch]:
        known_apis = [*self._syntax.apis, *self.interface.ops]
        compiled: dict[str, _CompiledLaunch] = {}
        for launch in launches:
            formulas = self._lower_section(launch)
            for api in launch.apis:
                with self._diagnostics.catch_errors():
                    key = _normalize_api(api)
                    if key not in map(_normalize_api, known_apis):
                        raise_unknown_name("API", api, known_apis)
                    if key in compiled:
                        raise_diagnostic(api, "repeated", f"the API `{api}` is in two entries of `launches`")
                    archs = [parse_integer(arch, 0) for arch in launch.archs]
                    compiled[key] = _CompiledLaunch(str(api), archs, formulas, list(map(str, launch.from_outputs)))
        return compiled

    def _lower_input_checks(self, syntax: list[StepSyntax]) -> _Formulas | None:
        if not syntax:
            return None
        steps = compile_formulas({}, self._context, self._diagnostics, syntax).steps
        return None if self._diagnostics else self._compile_steps(steps, {})

    def _resolve_target_type(self, action: str, name: ScalarNode) -> Type:
        if action == "omit":
            resolve_tensor(self.interface, name, is_output=False)
            return "boolean"
        if action == "infer" and name in self.constants:
            return "shape"
        if name not in self.interface.attrs:
            raise_unknown_name("attribute", name, list(self.interface.attrs))
        return self.interface.attrs[name].type

    def _compile_steps(self, steps: Iterable[Step], formulas: Mapping[str, Formula]) -> _Formulas:
        """Compile `steps` followed by `formulas`. Measures have the same structure, so their back end is reused."""
        configured_pack = self.configured_pack
        lets = tuple(Let((Var(formula.expr.type, f"measure.{name}"),), formula) for name, formula in formulas.items())
        program = replace(
            configured_pack.pack, steps=tuple(steps), measures=Measures(lets, frozendict.fromkeys(formulas, ""))
        )
        compute_measures = compile_measures(program, configured_pack.params)

        def evaluate_formulas(case: Case, platform: Platform) -> dict[str, Any] | Result:
            typed_case = configured_pack.case_types[case["op"]].convert_case(case)
            return compute_measures(typed_case, platform, configured_pack.enabled_flags)[0]

        return evaluate_formulas


class ImportRuleSet:
    """Finds the import rules for an operator name in a file. A pack is loaded only if the file calls it."""

    def __init__(self, rules: Rules, platform_name: str | None = None, omit: Collection[str] = ()) -> None:
        self.rules, self.platform_name = rules, platform_name
        self._rules_by_pack: dict[str, ImportRules] = {}
        for qualified_name in [omit] if isinstance(omit, str) else omit:
            op, dot, input_name = qualified_name.partition(".")
            if not dot:
                raise InputError(f"--omit takes OP.INPUT, not `{truncate_text(qualified_name)}`")
            self[op].declare_omitted_input(input_name)

    def list_unused_omissions(self) -> list[str]:
        """Return each `PACK.INPUT` of `omit` that has applied to no call so far."""
        return [
            f"{pack_name}.{input_name}"
            for pack_name, import_rules in self._rules_by_pack.items()
            for input_name, is_used in import_rules.omitted_inputs.items()
            if not is_used
        ]

    def __getitem__(self, op: str) -> ImportRules:
        name = self.rules.resolve_pack_name(op)
        if name not in self._rules_by_pack:
            self._rules_by_pack[name] = ImportRules(self.rules, name, self._syntax_by_pack[name], self.platform_name)
        return self._rules_by_pack[name]

    @cached_property
    def ops(self) -> dict[str, str]:
        """All op names, by normalized name."""
        rule_source = self.rules.source
        manifests = [
            rule_source.read_record(directory / "pack.yaml", PackFile)
            for directory in rule_source.pack_directories.values()
        ]
        return {normalize_name(op): str(op) for manifest in manifests for op in manifest.ops}

    def find_api_op(self, api: str) -> str | None:
        """Return the op that `api` launches, or None if no pack has it."""
        normalized_api = _normalize_api(api)
        return self._apis.get(normalized_api) or self.ops.get(normalized_api)

    @cached_property
    def _apis(self) -> dict[str, str]:
        apis = {}
        for name, syntax in self._syntax_by_pack.items():
            for api, op in syntax.apis.items():
                if normalize_name(op) not in self.ops:
                    self[name]  # Loading the import rules reports the error.
                apis[_normalize_api(api)] = str(op)
        return apis

    @cached_property
    def _syntax_by_pack(self) -> dict[str, SourcesFile]:
        rule_source = self.rules.source
        files = {name: directory / "sources.yaml" for name, directory in rule_source.pack_directories.items()}
        return {
            name: rule_source.read_record(file, SourcesFile) if rule_source.has_file(file) else SourcesFile()
            for name, file in files.items()
        }
