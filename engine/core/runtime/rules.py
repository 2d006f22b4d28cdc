"""The entry point of the Python API: `load`, and the `Rules` that it returns.

`Rules.evaluate` has four stages, and caches the work of the first two:

1. `get_pack` compiles the YAML files of a pack to a `Pack`, and applies the pins.
2. `get_configured_pack` binds the params, the bugfixes and the engine, which gives a `ConfiguredPack`.
3. `convert_case` validates the case against the signature of its op, and resolves its platform.
4. `ConfiguredPack.run` computes the `Result`.
"""

import os
from collections import deque
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self, get_args

import msgspec
lazy import polars

from ..argument_names import ARGUMENT_NAMES
from ..errors import DiagnosticCollector, InputError, TileRulesError
from ..frontend import compile_pack
from ..frontend.discovery import find_rules_directory
from ..frontend.platforms import Platforms
from ..frontend.scalars import raise_diagnostic
from ..frontend.source import RuleSource
from ..frontend.syntax import PackFile
from ..ir.pack import Pack
from ..ir.platform import Platform
from ..ir.result import Result, make_invalid_result
from ..passes.pin import apply_pins, resolve_pin
from ..text import describe_unknown_name, join_with_conjunction
from .configured_pack import ConfiguredPack, Engine
from .explanation import Explanation
from .knobs import CaseBuilder
from .overrides import parse_knob_value, parse_pack_settings, resolve_setting_name
from .provenance import add_provenance
from .tiling_key import DecodedKey, decode_key
lazy from ...authoring.export import generate_export_files
lazy from ...sweep.frames import evaluate_columns
lazy from ...sweep.grid import Grid
lazy from ...sweep.sweeper import Sweep, Sweeper

Case = Mapping[str, Any]
# Returns the canonical name of a param, bugfix or pin of a pack, and raises `TileRulesError` for an unknown name.
_NameResolver = Callable[[Pack, str], str]


class ResolvedOperator(NamedTuple):
    """The pack that an operator name selects. `op` is None if the name is that of the whole pack."""

    pack: Pack
    op: str | None


class Rules:
    """The packs of one rules directory, with their overrides and an engine.

    The arguments are those of `load`, which compiles all packs immediately. The constructor compiles each pack on
    first use. In every method, `op` is a pack name or an op name; letter case and underscores are ignored.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | RuleSource | None = None,
        *,
        bundled: bool = False,
        params: Mapping[str, object] | None = None,
        pins: Mapping[str, object] | None = None,
        vendor: bool = False,
        engine: Engine | None = None,
    ) -> None:
        if bundled and path is not None:
            raise InputError(f"specify either the rules directory `{path}` or the bundled packs, not both")
        if isinstance(path, RuleSource):
            self.source = path
        elif bundled:
            self.source = RuleSource(None)
        else:
            self.source = RuleSource(find_rules_directory() if path is None else Path(path))
        self.platforms = Platforms(self.source)
        # Variants share these two caches, because no override affects them.
        self._packs: dict[str, Pack] = {}
        self._case_builders: dict[str, CaseBuilder] = {}
        self.params: dict[str, object] = {}
        self.pins: dict[str, object] = {}
        self._apply_overrides(params or {}, pins or {}, vendor, engine)

    def _apply_overrides(
        self, params: Mapping[str, object], pins: Mapping[str, object], vendor: bool, engine: Engine | None
    ) -> None:
        """Merge `params` and `pins` into the current overrides, whose keys are canonical `PACK.NAME` strings."""
        if engine and engine not in get_args(Engine):
            raise InputError(describe_unknown_name("engine", engine, get_args(Engine)))
        self.vendor = vendor
        self.engine = engine
        self._configured_packs: dict[str, ConfiguredPack] = {}
        self._evaluators: dict[str, Callable[[Case, str | None], Result]] = {}
        self._pinned_packs: dict[str, Pack] = {}
        self.params = self.params | self._normalize_overrides(params, resolve_setting_name)
        self.pins = self.pins | self._normalize_overrides(pins, _resolve_pin_name)
        self._settings_by_pack = _group_by_pack(self.params)
        # Sorted, so that a plan and its digest do not depend on the order of the options.
        for name, pack_pins in _group_by_pack(dict(sorted(self.pins.items()))).items():
            pack = self.get_pack(name)
            values = {pin: parse_knob_value(resolve_pin(pack, pin), value) for pin, value in pack_pins.items()}
            self._pinned_packs[name] = apply_pins(pack, values)
        # Report an invalid value now, not at the first evaluation.
        for name in self._settings_by_pack:
            self.get_configured_pack(name)

    def _normalize_overrides(self, overrides: Mapping[str, object], resolve_name: _NameResolver) -> dict[str, object]:
        """Return `overrides` with canonical `PACK.NAME` keys. Two keys that resolve to one name are an error."""
        original_keys: dict[str, str] = {}
        for key in overrides:
            op, separator, name = key.partition(".")
            if not separator:
                raise InputError(f"`{key}` has no operator prefix", hint=self._suggest_prefix(key, resolve_name))
            canonical_key = f"{self.resolve_pack_name(op)}.{resolve_name(self.get_pack(op), name)}"
            first_key = original_keys.setdefault(canonical_key, key)
            if first_key != key:
                raise InputError(f"`{canonical_key}` is given twice, as `{first_key}` and as `{key}`")
        return {canonical_key: overrides[key] for canonical_key, key in original_keys.items()}

    def _suggest_prefix(self, name: str, resolve_name: _NameResolver) -> str:
        qualified_names = []
        for pack in self.load_packs():
            with suppress(TileRulesError):
                resolve_name(pack, name)
                qualified_names.append(f"`{pack.name}.{name}`")
        return f"add one, as in {join_with_conjunction(qualified_names or [f'`OP.{name}`'])}"

    def evaluate(self, case: Case, platform: str | None = None) -> Result:
        """Return the result of `case`: a plan, a rejection, or the status `invalid` if `case` is malformed.

        `platform` is the default for a case that specifies none.
        """
        try:
            evaluate_case = self._evaluators[case["op"]]
        except KeyError, TypeError:
            return self._evaluate_leniently(case, platform)
        return evaluate_case(case, platform)

    def explain(self, case: Case, platform: str | None = None) -> Explanation:
        """Return the result of `case` with the trace of its steps. Raise `InputError` if `case` is malformed."""
        configured_pack, typed_case, resolved_platform = self.convert_case(case, platform)
        return Explanation(configured_pack, *configured_pack.trace_call(typed_case, resolved_platform))

    def measures(self, case: Case, platform: str | None = None) -> dict[str, int]:
        """Return the measures of the plan for `case` by name, or an empty dict if `case` has no plan."""
        configured_pack, typed_case, resolved_platform = self.convert_case(case, platform)
        return configured_pack.compute_measures(typed_case, resolved_platform)

    def case(self, op: str, /, platform: str | None = None, **knobs: object) -> dict[str, Any]:
        """Return the case that the pack of `op` builds from `knobs`, on `platform` or its default platform."""
        pack = self.get_pack(op)
        if pack.name not in self._case_builders:
            self._case_builders[pack.name] = CaseBuilder(pack, self.platforms)
        return self._case_builders[pack.name].build_case({**self.get_op_knob(op), **knobs}, platform)

    def get_op_knob(self, op: str) -> dict[str, str]:
        """Return the value of the knob `op` that the op name `op` implies. A pack name gives an empty dict."""
        pack, op_name = self.resolve_operator(op)
        return {"op": op_name} if op_name and pack.knob_program and "op" in pack.knob_program.knobs else {}

    def resolve_operator(self, name: str) -> ResolvedOperator:
        """Return the pack and the op that `name` selects, ignoring letter case and underscores.

        The closest spelling decides between a pack `row_sum` and its op `RowSum`: `ROW_SUM` is the pack, and `rowsum`
        is the op.
        """
        pack, name = self.get_pack(name), name.strip()
        for normalize in (str, str.lower, _normalize_name):
            for op in pack.interface.ops:
                if normalize(op) == normalize(name):
                    return ResolvedOperator(pack, op)
            if normalize(pack.name) == normalize(name):
                break
        return ResolvedOperator(pack, None)

    def columns(
        self,
        op: str,
        knobs: polars.DataFrame | Mapping[str, Any],
        platform: str | None = None,
        *,
        fields: Collection[str] | None = None,
    ) -> polars.DataFrame:
        """Return a frame with one result for each row of `knobs`, computed by the native engine on all cores.

        `knobs` is a polars frame, or maps names to NumPy arrays, lists or scalars. It may include `platform` and the
        platform fields; a null selects the default. The result columns are `status`, `check`, `template`,
        `tiling_key`, `block_dim`, `workspace`, `schedule_mode`, `faults` (names separated by spaces), the tiling data
        and the measures; `fields` selects a subset. A value outside its knob's range raises `InputError` with the row.
        """
        return evaluate_columns(self, op, knobs, platform, fields)

    def sweep(self, op: str, ranges: Mapping[str, object], platform: str | Sequence[str] | None = None) -> Sweep:
        """Evaluate `op` for every combination of the knob values in `ranges`, and return the summary.

        Each value of `ranges` is a `range`, a list, or a string such as `1..65536:x2`.
        """
        platform_names = [platform] if isinstance(platform, str) else platform or ()
        sweeper = Sweeper(self, Grid(self, op, ranges, platform_names))
        # Only the summary is needed, so the chunks are discarded.
        deque(sweeper.iter_chunks(), maxlen=0)
        return sweeper.build_summary()

    def export(self, op: str, *, runtime_params: bool = False) -> dict[str, str]:
        """Return the source of the C++ header and the CANN tiling function of `op`, by file name.

        With `runtime_params`, the params can be changed at run time.
        """
        return generate_export_files(self.get_configured_pack(op), runtime_params=runtime_params)

    def decode_key(self, op: str, key: int) -> list[DecodedKey]:
        """Return each decoding of the tiling `key` of `op`. Two architectures can decode one key differently."""
        return decode_key(self.get_pack(op), key)

    def variant(
        self,
        *,
        params: Mapping[str, object] | None = None,
        pins: Mapping[str, object] | None = None,
        vendor: bool | None = None,
        engine: Engine | None = None,
    ) -> Self:
        """Return a copy with `params` and `pins` merged in, and `vendor` and `engine` replaced if not None.

        The copy shares the compiled packs, so the files are not read again.
        """
        rules = copy(self)
        rules._apply_overrides(
            params or {}, pins or {}, self.vendor if vendor is None else vendor, engine or self.engine
        )
        return rules

    def exclude_packs(self, packs: Collection[str]) -> Self:
        """Return a copy whose rules directory omits the packs named in `packs`."""
        rules = self.variant()
        rules.source = copy(self.source)
        rules.source.pack_directories = {
            name: pack_directory for name, pack_directory in self.source.pack_directories.items() if name not in packs
        }
        vars(rules).pop("_pack_names_by_op", None)
        return rules

    def get_pack(self, op: str) -> Pack:
        """Return the pack of `op` with its pins applied, compiling it on first use."""
        name = self.resolve_pack_name(op)
        if name not in self._packs:
            self._packs[name] = compile_pack(self.source.read_pack(name))
        return self._pinned_packs.get(name, self._packs[name])

    def load_packs(self) -> list[Pack]:
        """Compile and return all packs. Raise one `RuleError` with the diagnostics of all of them."""
        packs: list[Pack] = []
        diagnostics = DiagnosticCollector()
        for name in self.source.pack_directories:
            with diagnostics.catch_errors():
                packs.append(self.get_pack(name))
        diagnostics.raise_errors()
        # Building the index reports an op that two packs declare.
        _ = self._pack_names_by_op
        return packs

    def get_configured_pack(self, op: str) -> ConfiguredPack:
        """Return the pack of `op`, bound to the overrides and the engine of these rules."""
        name = self.resolve_pack_name(op)
        if name not in self._configured_packs:
            pack = self.get_pack(name)
            settings = parse_pack_settings(pack, self._settings_by_pack.get(name, {}))
            pack = add_provenance(pack, settings, self.platforms, vendor=self.vendor)
            self._configured_packs[name] = ConfiguredPack(pack, settings, vendor=self.vendor, engine=self.engine)
        return self._configured_packs[name]

    def resolve_pack_name(self, op: str) -> str:
        """Return the name of the pack that `op` selects. Raise `InputError` if there is none."""
        for name in self.source.pack_directories:
            if _normalize_name(name) == _normalize_name(op):
                return name
        for op_name, pack_name in self._pack_names_by_op.items():
            if _normalize_name(op_name) == _normalize_name(op):
                return pack_name
        message = describe_unknown_name("operator", op, [*self._pack_names_by_op, *self.source.pack_directories])
        argument_names = ARGUMENT_NAMES.get()
        if self.source.is_bundled:
            raise InputError(f"{message} (for a custom pack, specify {argument_names.rules_directory})")
        raise InputError(f"{message} (the rules directory is `{self.source.label}`; see also {argument_names.bundled})")

    def find_pack_name(self, op: str) -> str | None:
        """Return the name of the pack that `op` selects, or None if it cannot be resolved."""
        with suppress(TileRulesError):
            return self.resolve_pack_name(op)
        return None

    def convert_case(self, case: Case, platform: str | None) -> tuple[ConfiguredPack, Any, Platform]:
        """Return the configured pack, the typed case and the platform of `case`, or raise `InputError`."""
        if not isinstance(case, Mapping) or not isinstance(op := case.get("op"), str):
            raise InputError("a case must be a mapping with the operator name in the key `op`")
        configured_pack = self.get_configured_pack(op)
        case_types = configured_pack.case_types
        # A case has no `op` knob, so a pack's name selects the op of the same name, or else the first op.
        op_name = self.resolve_operator(op).op or min(
            case_types, key=lambda name: _normalize_name(name) != _normalize_name(op)
        )
        typed_case = case_types[op_name].convert_leniently(case)
        resolved_platform = typed_case.platform or platform
        if resolved_platform is None:
            raise InputError("the case has no `platform`", hint=f"add one, or specify {ARGUMENT_NAMES.get().platform}")
        if isinstance(resolved_platform, str):
            resolved_platform = self.platforms[resolved_platform]
        return configured_pack, typed_case, resolved_platform

    @cached_property
    def _pack_names_by_op(self) -> dict[str, str]:
        pack_names: dict[str, str] = {}
        for name, pack_directory in self.source.pack_directories.items():
            for op in self.source.read_record(pack_directory / "pack.yaml", PackFile).ops:
                if pack_names.setdefault(str(op), name) != name:
                    raise_diagnostic(op, "repeated", f"the op `{op}` is also in the pack `{pack_names[op]}`")
        return pack_names

    def _evaluate_leniently(self, case: Case, platform: str | None) -> Result:
        """Evaluate a `case` that is the first of its op, uses aliases or is malformed. Cache the op's evaluator."""
        try:
            configured_pack, typed_case, resolved_platform = self.convert_case(case, platform)
        except InputError as error:
            return make_invalid_result(case.get("id") if isinstance(case, Mapping) else None, str(error))
        if typed_case.op not in self._evaluators:
            self._evaluators[typed_case.op] = self._build_evaluator(configured_pack, typed_case.op)
        result, read_flags = configured_pack.run(typed_case, resolved_platform, configured_pack.enabled_flags, None)
        if read_flags:
            result.faults = configured_pack.find_faults(typed_case, resolved_platform, result, read_flags)
        return result

    def _build_evaluator(self, configured_pack: ConfiguredPack, op: str) -> Callable[[Case, str | None], Result]:
        """Return the fast path for cases of `op`. It falls back to `_evaluate_leniently` for a non-canonical case."""
        # Local variables avoid attribute lookups on each call.
        record = configured_pack.case_types[op].record
        run = configured_pack.run
        enabled_flags = configured_pack.enabled_flags
        platforms = self.platforms
        convert = msgspec.convert

        def evaluate_case(case: Case, platform: str | None) -> Result:
            try:
                typed_case = convert(case, record)
                resolved_platform = typed_case.platform or platform
                if type(resolved_platform) is not Platform:
                    resolved_platform = platforms[resolved_platform or ""]
            except msgspec.ValidationError, UnicodeEncodeError, TileRulesError:
                return self._evaluate_leniently(case, platform)
            result, read_flags = run(typed_case, resolved_platform, enabled_flags, None)
            if read_flags:
                result.faults = configured_pack.find_faults(typed_case, resolved_platform, result, read_flags)
            return result

        return evaluate_case


def load(
    path: str | os.PathLike[str] | None = None,
    *,
    bundled: bool = False,
    params: Mapping[str, object] | None = None,
    pins: Mapping[str, object] | None = None,
    vendor: bool = False,
    engine: Engine | None = None,
) -> Rules:
    """Load the rules directory `path`, by default the nearest one from the working directory upward.

    The bundled packs are loaded if there is none, or if `bundled` is true.
    `params` maps `OP.NAME` to the value of a param, or to a boolean for a bugfix. `vendor` disables all bugfixes.
    `pins` maps `OP.NAME` to the forced value of a decision, such as `template`. `engine` selects the backend.
    Raise one `RuleError` that lists all errors in the rule files.
    """
    rules = Rules(path, bundled=bundled, params=params, pins=pins, vendor=vendor, engine=engine)
    rules.load_packs()
    return rules


RulesOrPath = Rules | str | os.PathLike[str]


def coerce_rules(rules: RulesOrPath) -> Rules:
    """Return `rules` if it is a `Rules`, else the rules of that directory."""
    return rules if isinstance(rules, Rules) else Rules(rules)


def _resolve_pin_name(pack: Pack, name: str) -> str:
    return resolve_pin(pack, name).var.name


def _group_by_pack(overrides: Mapping[str, object]) -> dict[str, dict[str, object]]:
    groups: dict[str, dict[str, object]] = {}
    for key, value in overrides.items():
        pack_name, _, name = key.partition(".")
        groups.setdefault(pack_name, {})[name] = value
    return groups


def _normalize_name(name: str) -> str:
    return name.strip().lower().replace("_", "")
