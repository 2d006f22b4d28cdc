"""Track the names that a step can read, and enforce that each name is set once per path."""

import keyword
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NoReturn

from msgspec import Struct

from ...diagnostics import Span
from ...dtypes import normalize_dtype
from ...errors import AlreadyReportedError, DiagnosticCollector
from ...ir.expressions import Expr, Var
from ...ir.steps import Bugfix, Cell, Waiver
from ...ir.types import EnumType, Type, describe_type
from ...limits import MAX_ENUM_VALUES, MAX_PATHS, MAX_SUGGESTIONS
from ...passes.regions import (
    EVERYWHERE,
    NOWHERE,
    Region,
    TooManyPathsError,
    build_region,
    intersect_regions,
    merge_regions,
    subtract_regions,
)
from ...text import find_closest_name, suggest_name, truncate_text
from ..scalars import BOOLEANS, check_limit, raise_diagnostic, raise_unknown_name
from ..yaml_tree import ScalarNode

_NAME_PATTERN = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,99}")
_LABEL_PATTERN = re.compile(r"\w[\w-]{0,99}")


def parse_name(text: ScalarNode) -> str:
    """Validate `text` as an identifier for formulas and generated code, and return it."""
    if not _NAME_PATTERN.fullmatch(text) or keyword.iskeyword(text) or text in BOOLEANS:
        hint = "use up to 100 ASCII letters, digits and `_`, start with a letter, and avoid Python's keywords"
        raise_diagnostic(text, "name", f"invalid name `{truncate_text(text)}`", hint)
    return str(text)


def parse_label(text: ScalarNode) -> str:
    """Validate `text` as a label that is only displayed, such as a row id, and return it."""
    if not _LABEL_PATTERN.fullmatch(text):
        raise_diagnostic(
            text, "name", f"invalid id `{truncate_text(text)}`", "use up to 100 letters, digits, `-` and `_`"
        )
    return str(text)


def normalize_doc(text: ScalarNode | None) -> str:
    """Return `text` on one line with single spaces, or an empty string for None."""
    return " ".join(text.split()) if text else ""


def build_enum(name: str, values: list[ScalarNode], node: ScalarNode, *, is_open: bool = False) -> EnumType:
    """Return the enum `name` with `values`. Errors about the whole list are reported at `node`."""
    if not values:
        raise_diagnostic(node, "repeated", f"`{node}` has no values", "list at least one value")
    if duplicates := [value for value, count in Counter(values).items() if count > 1]:
        raise_diagnostic(node, "repeated", f"`{node}` lists the value `{truncate_text(duplicates[0])}` more than once")
    check_limit(node, f"`{node}`", len(values), MAX_ENUM_VALUES, "values")
    diagnostics = DiagnosticCollector()
    for value in values:
        with diagnostics.catch_errors():
            parse_name(value)
    diagnostics.raise_errors()
    return EnumType(name, tuple(map(str, values)), is_open)


def _raise_name_conflict(name: str, owner: str, node: ScalarNode) -> NoReturn:
    raise_diagnostic(node, "set-twice", f"`{name}` is already the name of {owner}", "use a different name")


def _reject_dtype_alias(kind: str, name: str, node: ScalarNode, choices: Iterable[str]) -> None:
    """Raise if `name` is a command-line alias such as `fp16`, which is too unlike `float16` for `suggest_name`."""
    if (canonical_name := normalize_dtype(name)) != name and canonical_name in choices:
        raise_diagnostic(node, "unknown-name", f"unknown {kind} `{truncate_text(name)}`", f"write `{canonical_name}`")


class Binding(Struct):
    """A name that has the value `expr` in `region`, and no value in `unset`. Each refinement increments `revision`."""

    expr: Expr
    region: Region
    unset: Region
    span: Span | None
    revision: int = 0


class GuardPath:
    """The guards that enclose a step. The region is computed lazily, because most table rows never need it."""

    def __init__(self, scope: Scope, outer: GuardPath | None, cells: tuple[Cell, ...], negated: bool = False) -> None:
        self._scope, self._outer, self._cells, self._negated = scope, outer, cells, negated
        self.guards: tuple[Cell, ...] = (*(outer.guards if outer else ()), *(() if negated else cells))

    @cached_property
    def region(self) -> Region:
        """Return the region of the calls that satisfy all guards."""
        if self._outer is None:
            return EVERYWHERE
        combine = subtract_regions if self._negated else intersect_regions
        return combine(self._outer.region, build_region(self._cells, self._scope.get_revision))

    @cached_property
    def complement(self) -> Region:
        """Return the region of the calls that do not take this path."""
        return subtract_regions(EVERYWHERE, self.region)


class Scope:
    """The names, enums and bugfixes that are visible during lowering, and the current guard path."""

    def __init__(
        self, enums: dict[str, EnumType], bugfixes: dict[str, Bugfix], diagnostics: DiagnosticCollector
    ) -> None:
        self.enums = dict(enums)
        self.diagnostics = diagnostics
        self.path = GuardPath(self, None, ())
        self.records: dict[str, tuple[str, ...]] = {}
        self.poisoned_names: set[str] = set()
        self.in_stages = False
        self.default_waivers: tuple[Waiver, ...] = ()
        self._bugfixes = bugfixes
        self._reserved: dict[str, str] = {}
        self._input_records: set[str] = set()
        self._pending_name = ""
        self._bindings: dict[str, Binding] = {}
        self._locals: dict[str, Expr] = {}

    @contextmanager
    def collect_errors(self, node: ScalarNode, *defined_names: str) -> Iterator[None]:
        """Record an error of the block and continue. A path limit error is reported at `node`.

        After an error, `defined_names` are poisoned: reading them causes no further errors.
        """
        with self.diagnostics.catch_errors():
            try:
                yield
            except TooManyPathsError:
                message = f"the guards exceed the limit of {MAX_PATHS} paths"
                raise_diagnostic(node, "limit", message)
            return
        self.poisoned_names.update(defined_names)

    def raise_unknown_name(self, kind: str, name: ScalarNode, choices: Collection[str]) -> NoReturn:
        """Raise the error that `name` is not a known `kind`, with a suggestion from `choices`."""
        _reject_dtype_alias(kind, name, name, choices)
        raise_unknown_name(kind, name, choices if len(self.diagnostics) < MAX_SUGGESTIONS else ())

    def build_unreachable_path(self) -> GuardPath:
        """Return a path that no call takes. On it, no definition conflicts and no name is unset."""
        return GuardPath(self, self.path, (), negated=True)

    @contextmanager
    def mark_pending(self, name: str) -> Iterator[None]:
        """Forbid reading `name` in the block. A search or `any` table is initialized before its cells are read."""
        self._pending_name = name
        try:
            yield
        finally:
            self._pending_name = ""

    def build_path(self, cells: tuple[Cell, ...], *, negated: bool = False) -> GuardPath:
        """Return the current path, restricted to the calls that match `cells`, or that do not if `negated`."""
        return GuardPath(self, self.path, cells, negated) if cells or negated else self.path

    @contextmanager
    def enter_path(self, path: GuardPath, local_names: dict[str, Expr] | None = None) -> Iterator[None]:
        """Make `path` the current path in the block. `local_names`, if given, replace the local names."""
        outer = self.path, self._locals
        self.path, self._locals = path, self._locals if local_names is None else local_names
        try:
            yield
        finally:
            self.path, self._locals = outer

    def get_revision(self, name: str) -> int:
        """Return how many times `name` has been refined."""
        return self._bindings[name].revision if name in self._bindings else 0

    def bind_input(self, name: str, expr: Expr, span: Span | None = None) -> None:
        """Bind `name` to `expr` on every path."""
        self._bindings[name] = Binding(expr, EVERYWHERE, NOWHERE, span)
        if "." in name:
            self._input_records.add(name.partition(".")[0])

    def reserve_record(self, record: str, owner: str, node: ScalarNode) -> None:
        """Reserve the fields of `record` for internal variables. `owner` describes their use in errors."""
        is_record = record in self.records or record in self._input_records
        existing_owner = "a record" if is_record else self._reserved.setdefault(record, owner)
        if existing_owner != owner:
            _raise_name_conflict(record, existing_owner, node)

    def has_name(self, name: str) -> bool:
        """Return whether `name` is a local name or is bound on any path."""
        return name in self._locals or name in self._bindings

    def get_type_hint(self, name: str) -> Type | None:
        """Return the type of `name` on another path, or else the enum with the same name, or None."""
        return self._bindings[name].expr.type if name in self._bindings else self.enums.get(name)

    def is_always_set(self, name: str) -> bool:
        """Return whether `name` is set for every call on the current path."""
        if name not in self._bindings:
            return not self.path.region
        binding = self._bindings[name]
        if not binding.unset or binding.region is self.path.region:
            return True
        return not intersect_regions(self.path.region, binding.unset)

    def may_be_set(self, name: str) -> bool:
        """Return whether `name` is set for some call on the current path."""
        return name in self._bindings and bool(intersect_regions(self.path.region, self._bindings[name].region))

    def resolve_name(self, name: str, node: ScalarNode, enum_values: tuple[str, ...] = ()) -> Expr:
        """Return the value of `name`, or raise at `node`. `enum_values` are additional suggestions."""
        if name in self._locals:
            return self._locals[name]
        record = name.partition(".")[0]
        if (binding := self._bindings.get(name)) and binding.span and record == self._pending_name:
            raise_diagnostic(node, "unset", f"`{name}` is the result of this step, so its cells cannot read it")
        if binding and self.is_always_set(name):
            return binding.expr
        if record in self.poisoned_names and (name == record or record not in self._input_records):
            raise AlreadyReportedError
        if binding:
            hint = "use the same guard here, or set a default under `otherwise`"
            raise_diagnostic(node, "unset", f"`{name}` is set only under a guard, at {binding.span}", hint)
        if name in self.records:
            raise_diagnostic(
                node,
                "type",
                f"expected a value, found the record `{name}`",
                f"read a field, such as `{name}.{self.records[name][0]}`",
            )
        _reject_dtype_alias("name", name, node, enum_values)
        choices = [*enum_values, *self._locals, *self._bindings] if len(self.diagnostics) < MAX_SUGGESTIONS else []
        hint = suggest_name(name, choices)
        if self.in_stages and not enum_values and hint and not find_closest_name(name, choices):
            hint = "no earlier step sets it; a stage runs only if `stages` lists it, and in the listed order"
        raise_diagnostic(node, "unknown-name", f"unknown name `{truncate_text(name)}`", hint)

    def define_name(self, name: str, value_type: Type, node: ScalarNode) -> Var:
        """Define `name` with `value_type` on the current path, and return its variable. Errors point at `node`."""
        binding = self._bindings.get(name)
        record, dot, _ = name.partition(".")
        if dot and record in self._reserved:
            _raise_name_conflict(record, self._reserved[record], node)
        if record in (self._bindings if dot else self.records):
            _raise_name_conflict(record, "a value" if dot else "a record", node)
        if binding is None:
            self._bindings[name] = Binding(Var(value_type, name), self.path.region, self.path.complement, node.span)
        elif self.may_be_set(name):
            origin = f"at {binding.span}" if binding.span else "by the call"
            hint = "use a different name, or change it in a table that `refines` it"
            raise_diagnostic(node, "set-twice", f"`{name}` is already set {origin}", hint)
        elif binding.expr.type != value_type:
            actual, expected = describe_type(value_type), describe_type(binding.expr.type)
            raise_diagnostic(node, "type", f"`{name}` is {actual} here, but {expected} at {binding.span}")
        else:
            binding.unset = subtract_regions(binding.unset, self.path.region)
            binding.region = merge_regions(binding.region, self.path.region)
        return Var(value_type, name)

    def resolve_refinable(self, name: str, node: ScalarNode) -> Var:
        """Return the variable of `name`. Raise at `node` unless a step has set it."""
        target = self.resolve_name(name, node)
        if not isinstance(target, Var) or self._bindings[name].span is None:
            raise_diagnostic(node, "set-twice", f"cannot refine `{name}`: no step sets it")
        return target

    def mark_refined(self, name: str) -> None:
        """Increment the revision of `name`, so that earlier guards on it do not apply to its new value."""
        self._bindings[name].revision += 1

    def resolve_bugfix(self, name: ScalarNode) -> Bugfix:
        """Return the bugfix `name`, or raise if the pack does not declare it."""
        if name not in self._bugfixes:
            self.raise_unknown_name("bugfix", name, self._bugfixes)
        return self._bugfixes[name]
