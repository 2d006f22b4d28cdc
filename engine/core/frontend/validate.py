"""Convert a YAML tree to the records of `syntax`, and report structure errors."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo

from ..diagnostics import Diagnostic
from ..errors import RuleError
from ..limits import MAX_STRUCTURE_ERRORS
from .migrate import CURRENT_FORMAT, adapt_schema, detect_format, get_source_key
from .schema_errors import iter_schema_errors
from .syntax import STEP_KINDS, ErrorNode, PackFile, StageFile, StepSyntax, SyntaxRecord
from .yaml_tree import (
    MappingNode,
    Node,
    PartialMappingNode,
    ScalarNode,
    SequenceNode,
    build_too_many_errors,
    parse_tree,
)

R = TypeVar("R", bound=SyntaxRecord)

STEP_SCHEMA_FILE_NAME = "step.schema.json"


class _MismatchError(Exception):
    """A node does not match its expected type."""


def find_bundled_directory(name: str) -> Path:
    """Return the path of the package's data directory `name`: `rules` or `schemas`."""
    spec = find_spec(f"tilerules.{name}")
    assert spec and spec.origin
    return Path(spec.origin).parent


def get_schema_file_name(record: type[Any]) -> str:
    """Return the file name of the JSON Schema for `record`."""
    return record.__name__.removesuffix("File").lower() + ".schema.json"


def _read_schema(file_name: str, pack_format: int) -> dict[str, Any]:
    schema: dict[str, Any] = msgspec.json.decode((find_bundled_directory("schemas") / file_name).read_bytes())
    adapt_schema(schema, pack_format)
    return schema


def parse_rule_file(
    content: bytes,
    file: str,
    record: type[SyntaxRecord],
    diagnostics: list[Diagnostic],
    pack_format: int = CURRENT_FORMAT,
) -> Node:
    """Parse `content`. If the start of a large file cannot be a `record`, raise without parsing the rest."""
    return parse_tree(content, file, diagnostics, partial(_validate_prefix, record, pack_format))


def _validate_prefix(record: type[SyntaxRecord], pack_format: int, prefix: Node) -> None:
    builder = _RecordBuilder(prefix, record, pack_format)
    with suppress(_MismatchError):
        builder.build_value(prefix, record)
        if not builder.malformed_step_count:
            return
    note = Diagnostic(prefix.span, "limit", "parsing stopped early: the start of this large file has errors")
    raise RuleError(*builder.iter_diagnostics(), note)


def build_record[R: SyntaxRecord](
    tree: Node, record: type[R], diagnostics: list[Diagnostic], pack_format: int = CURRENT_FORMAT
) -> R:
    """Build a `record` from `tree`. A malformed step becomes an `ErrorNode`; any other mismatch raises `RuleError`.

    A `PackFile` states its own format, so `pack_format` does not apply to it.
    """
    builder = _RecordBuilder(tree, record, pack_format)
    try:
        syntax: R = builder.build_value(tree, record)
    except _MismatchError:
        raise RuleError(*builder.iter_diagnostics()) from None
    if builder.malformed_step_count:
        diagnostics += builder.iter_diagnostics()
    return syntax


def find_renamed_keys(tree: Node, record: type[SyntaxRecord], pack_format: int) -> list[tuple[ScalarNode, str]]:
    """Return each key in `tree`, a valid `record`, that has another name in the current format, with that name."""
    builder = _RecordBuilder(tree, record, pack_format)
    builder.build_value(tree, record)
    return builder.renamed_keys


def recover_stage(tree: Node, unparsed_names: set[str], pack_format: int) -> StageFile:
    """Return the valid parts of the malformed stage `tree`. Add the scalars of the others to `unparsed_names`."""
    fields = _get_fields(StageFile, pack_format)[0]
    parts: dict[str, Any] = {"steps": []}
    for key, value in tree.items() if isinstance(tree, MappingNode) else [("", tree)]:
        try:
            parts[key] = _RecordBuilder(tree, StageFile, pack_format).build_value(value, fields[key].type)
        except _MismatchError, KeyError:
            unparsed_names.update(_iter_scalars(value))
            if key == "when":
                # Without their guard, the steps would appear to conflict with those on other paths.
                unparsed_names.update(_iter_scalars(tree))
                return StageFile(steps=[])
    return StageFile(**parts)


def _iter_scalars(node: Node) -> Iterator[str]:
    if isinstance(node, ScalarNode):
        yield node
    else:
        for child in node if isinstance(node, SequenceNode) else [*node, *node.values()]:
            yield from _iter_scalars(child)


@cache
def _get_fields(record: type[SyntaxRecord], pack_format: int) -> tuple[dict[str, FieldInfo], set[str]]:
    """Return the fields of `record` by their keys in `pack_format`, and the required keys."""
    fields = {get_source_key(record, field.encode_name, pack_format): field for field in msgspec.structs.fields(record)}
    return fields, {key for key, field in fields.items() if field.required}


def _get_node_class(expected_type: Any) -> type[Node]:
    origin = get_origin(expected_type)
    if origin is list:
        return SequenceNode
    return MappingNode if origin in (dict, None) else ScalarNode


class _RecordBuilder:
    """Converts the nodes of one file, whose root is `tree`, to syntax records."""

    def __init__(self, tree: Node, record: type[SyntaxRecord], pack_format: int) -> None:
        self._tree = tree
        self._record = record
        self._format = detect_format(tree) if record is PackFile else pack_format
        self.malformed_step_count = 0
        self.renamed_keys: list[tuple[ScalarNode, str]] = []

    def iter_diagnostics(self) -> Iterator[Diagnostic]:
        """Yield the structure errors of the file."""
        # jsonschema is slow to import and to run, so it is used only after a mismatch.
        schema = _read_schema(get_schema_file_name(self._record), self._format)
        referenced_schemas = {STEP_SCHEMA_FILE_NAME: _read_schema(STEP_SCHEMA_FILE_NAME, self._format)}
        for count, error in enumerate(iter_schema_errors(self._tree, schema, referenced_schemas)):
            node = error.value if isinstance(error.value, Node) else self._tree
            if count == MAX_STRUCTURE_ERRORS:
                yield build_too_many_errors(node.span)
                return
            if not (error.is_missing_key and isinstance(node, PartialMappingNode)):
                yield Diagnostic(node.span, "structure", error.message, error.hint)

    def build_value(self, node: Node, expected_type: Any) -> Any:
        """Convert `node` to `expected_type`, or raise `_Mismatch`."""
        origin, args = get_origin(expected_type), get_args(expected_type)
        if origin in (Union, UnionType):
            for option in args:
                if option is not NoneType and isinstance(node, _get_node_class(option)):
                    return self.build_value(node, option)
            raise _MismatchError
        if expected_type is Any:
            return node
        if expected_type is StepSyntax:
            return self._build_step(node)
        if isinstance(node, ScalarNode) and origin is Annotated:
            return node
        if isinstance(node, ScalarNode) and origin is Literal and node in args:
            return str(node)
        if isinstance(node, SequenceNode) and origin is list:
            items = SequenceNode(self.build_value(item, args[0]) for item in node)
            items.span = node.span
            return items
        if isinstance(node, MappingNode) and origin is dict:
            return {key: self.build_value(value, args[1]) for key, value in node.items()}
        if isinstance(node, MappingNode) and origin is None:
            return self._build_fields(node, expected_type)
        raise _MismatchError

    def _build_fields(self, node: MappingNode, record: type[SyntaxRecord]) -> SyntaxRecord | None:
        """Build a `record`. A partial mapping is only validated, and gives None."""
        fields, required_keys = _get_fields(record, self._format)
        is_partial = isinstance(node, PartialMappingNode)
        if not (node.keys() <= fields.keys() and (is_partial or required_keys <= node.keys())):
            raise _MismatchError
        values = {fields[key].name: self.build_value(value, fields[key].type) for key, value in node.items()}
        if self._format != CURRENT_FORMAT:
            self.renamed_keys += [(key, fields[key].encode_name) for key in node if key != fields[key].encode_name]
        return None if is_partial else record(**values)

    def _build_step(self, node: Node) -> Any:
        for key, kind in STEP_KINDS.items():
            if isinstance(node, PartialMappingNode):
                # The key that names the kind of step may still follow.
                with suppress(_MismatchError):
                    return self.build_value(node, kind)
            elif isinstance(node, MappingNode) and key in node:
                try:
                    return self.build_value(node, kind)
                except _MismatchError:
                    break
        if self.malformed_step_count == MAX_STRUCTURE_ERRORS:
            raise _MismatchError
        self.malformed_step_count += 1
        return ErrorNode(frozenset(_iter_scalars(node)))
