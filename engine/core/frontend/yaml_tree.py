"""Parse YAML into dicts and lists whose scalars stay strings and carry their source span.

YAML's implicit typing misreads values such as `064`, `1.10` and `NO`, so each scalar is converted where it is used.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from io import BytesIO
from itertools import islice
from typing import IO, Any

import yaml

from ..diagnostics import Diagnostic, Span
from ..errors import RuleError
from ..limits import MAX_FILE_BYTES, MAX_LIST_ENTRIES, MAX_NESTING, MAX_STRUCTURE_ERRORS, PREFIX_NODE_COUNT
from ..text import truncate_text
from .yaml_hints import QUOTE_HINT, suggest_syntax_fix

_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class ScalarNode(str):
    """The source text of a scalar, without its quotes."""

    __slots__ = ("quoted", "span")
    span: Span
    quoted: bool


class SequenceNode(list["Node"]):
    """A YAML sequence. `is_flow` is true for the bracket style."""

    span: Span
    is_flow = False


class MappingNode(dict[ScalarNode, "Node"]):
    """A YAML mapping with scalar keys."""

    span: Span


class PartialMappingNode(MappingNode):
    """A mapping whose end has not been parsed yet, so required keys may still be missing."""


Node = ScalarNode | SequenceNode | MappingNode
PrefixValidator = Callable[[Node], None]


def make_scalar(span: Span, value: str, *, quoted: bool = False) -> ScalarNode:
    """Return a scalar node with `value`, located at `span`."""
    text = ScalarNode(value)
    text.span, text.quoted = span, quoted
    return text


def convert_to_scalar(node: ScalarNode | Collection[Any]) -> ScalarNode:
    """Return `node` if it is a scalar, or else the sequence as a one-line scalar in brackets."""
    if isinstance(node, ScalarNode):
        return node
    assert isinstance(node, SequenceNode)
    return make_scalar(node.span, f"[{', '.join(map(convert_to_scalar, node))}]")


def parse_tree(
    content: bytes, file: str, diagnostics: list[Diagnostic], validate_prefix: PrefixValidator | None = None
) -> Node:
    """Parse the one document of a rule file. Recoverable errors are appended to `diagnostics`.

    `validate_prefix` receives the first `PREFIX_NODE_COUNT` nodes of a larger document, and raises to stop parsing.
    """
    if len(content) > MAX_FILE_BYTES:
        raise RuleError(
            Diagnostic(Span(file), "limit", f"the file exceeds the size limit of {MAX_FILE_BYTES >> 20} MB")
        )
    documents = list(
        islice(TreeReader(content, file, diagnostics, MAX_FILE_BYTES, validate_prefix).iter_documents(), 2)
    )
    if len(documents) > 1:
        diagnostics.append(
            Diagnostic(documents[1].span, "syntax", "expected one YAML document, found several", "remove the `---`")
        )
    return documents[0] if documents else make_scalar(Span(file), "")


def build_too_many_errors(span: Span) -> Diagnostic:
    """Return the diagnostic, located at `span`, that ends a truncated list of errors."""
    return Diagnostic(span, "limit", "too many errors in this file; the rest are omitted")


def _build_depth_error(span: Span) -> RuleError:
    return RuleError(Diagnostic(span, "limit", f"the document exceeds the nesting limit of {MAX_NESTING} levels"))


def _get_end_position(event: Any) -> tuple[int, int]:
    return event.end_mark.line + 1, event.end_mark.column + 1


class TreeReader:
    """Builds nodes from parser events, so that limits are enforced before a large tree is allocated."""

    def __init__(
        self,
        source: bytes | IO[bytes],
        file: str,
        diagnostics: list[Diagnostic],
        max_bytes: int,
        validate_prefix: PrefixValidator | None = None,
    ) -> None:
        self._stream = BytesIO(source) if isinstance(source, bytes) else source
        self._first_chunk = source if isinstance(source, bytes) else b""
        self._bytes_read = 0
        self._events: Iterable[Any] = yaml.parse(self, Loader=yaml.CSafeLoader)
        self._document_span = Span(file)
        self._file = file
        self._diagnostics = diagnostics
        self._max_bytes = max_bytes
        self._size = 0
        self._max_depth = 0
        # The end of the last scalar, alias or closing bracket.
        self._content_end = (1, 1)
        self._anchors: dict[str, tuple[Node, int, int]] = {}
        self._validate_prefix = validate_prefix
        self._node_count = 0
        self._max_diagnostic_count = len(diagnostics) + MAX_STRUCTURE_ERRORS
        # The collections that are being parsed, outermost first, each with the key of its pending value.
        self._open_collections: list[tuple[SequenceNode | MappingNode, ScalarNode | None]] = []

    def read(self, size: int = -1) -> bytes:
        """Return up to `size` bytes to the YAML parser, which uses this object as its input stream.

        The parser buffers a whole scalar before it emits an event, so the size is limited here, with a margin for
        its read-ahead.
        """
        chunk = self._stream.read(size)
        self._first_chunk = self._first_chunk or chunk
        self._bytes_read += len(chunk)
        if self._bytes_read > 2 * self._max_bytes:
            raise self._build_size_error(self._document_span)
        return chunk

    def iter_documents(self, *, split_lists: bool = False) -> Iterator[Node]:
        """Yield each document. With `split_lists`, yield the items of a document that is a list."""
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent) and not (
                    split_lists and isinstance(event, yaml.SequenceStartEvent)
                ):
                    self._size, self._bytes_read, self._document_span = 0, 0, self._make_span(event.start_mark)
                    yield self._parse_node(event, 1, in_flow=False)
        except yaml.MarkedYAMLError as error:
            reason = str(error.problem)
            if "nesting depth" in reason:
                # The scanner looks ahead, so it reaches the depth limit of libyaml first.
                raise _build_depth_error(self._make_span(error.problem_mark)) from None
            span = self._make_span(error.problem_mark)
            hint = suggest_syntax_fix(reason, self._first_chunk, span.line - 1, span.column - 1)
            if error.context_mark and (start := self._make_span(error.context_mark).line) != span.line:
                reason += f", in the construct that starts on line {start}"
            raise RuleError(Diagnostic(span, "syntax", f"invalid YAML: {reason}", hint)) from None
        except yaml.reader.ReaderError as error:
            message = f"invalid character at byte {error.position}: {error.reason}"
            raise RuleError(Diagnostic(Span(self._file), "syntax", message, "save the file as UTF-8")) from None
        except UnicodeDecodeError:
            raise RuleError(
                Diagnostic(Span(self._file), "syntax", "invalid YAML tag after a `!`", QUOTE_HINT)
            ) from None

    def _make_span(self, mark: Any) -> Span:
        return Span(self._file, mark.line + 1, mark.column + 1)

    def _parse_node(self, event: Any, depth: int, in_flow: bool) -> Node:
        span = self._make_span(event.start_mark)
        self._node_count += 1
        if self._validate_prefix and self._node_count == PREFIX_NODE_COUNT and self._open_collections:
            self._validate_prefix(self._build_prefix_tree())
        if len(self._diagnostics) > self._max_diagnostic_count:
            raise RuleError(*self._diagnostics, build_too_many_errors(span))
        self._content_end = _get_end_position(event)
        if isinstance(event, yaml.AliasEvent):
            return self._resolve_alias(str(event.anchor), span, depth)
        if event.tag is not None:
            message = f"YAML reads `{truncate_text(event.tag)}` as a tag"
            self._diagnostics.append(Diagnostic(span, "syntax", message, 'write "not 5" or "!= 5", in quotes'))
        size_before, max_depth_before = self._size, self._max_depth
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            self._max_depth = depth - 1
            node = self._parse_scalar(event, span, in_flow)
        else:
            self._max_depth = depth
            self._add_size(1, span)
            parse_collection = (
                self._parse_sequence if isinstance(event, yaml.SequenceStartEvent) else self._parse_mapping
            )
            node = parse_collection(span, depth + 1, bool(event.flow_style))
            self._open_collections.pop()
        span.end = self._content_end
        if event.anchor:
            self._anchors[event.anchor] = (node, self._size - size_before, self._max_depth - depth)
        self._max_depth = max(self._max_depth, max_depth_before)
        return node

    def _build_prefix_tree(self) -> Node:
        """Return a copy of the tree that has been parsed so far."""
        child: SequenceNode | MappingNode | None = None
        for collection, key in reversed(self._open_collections):
            parent: SequenceNode | MappingNode
            if isinstance(collection, SequenceNode):
                parent = SequenceNode(collection if child is None else [*collection, child])
            else:
                parent = PartialMappingNode(collection if child is None or key is None else {**collection, key: child})
            parent.span, child = collection.span, parent
        assert child is not None
        return child

    def _resolve_alias(self, name: str, span: Span, depth: int) -> Node:
        if name not in self._anchors:
            raise RuleError(
                Diagnostic(
                    span, "syntax", f"the anchor `&{truncate_text(name)}` is not completely defined before this alias"
                )
            )
        node, size, height = self._anchors[name]
        self._max_depth = max(self._max_depth, depth + height)
        self._add_size(size, span)
        return node

    def _add_size(self, size: int, span: Span) -> None:
        self._size += size
        if self._max_depth > MAX_NESTING:
            raise _build_depth_error(span)
        if self._size > self._max_bytes:
            raise self._build_size_error(span)

    def _build_size_error(self, span: Span) -> RuleError:
        qualifier = "with its aliases expanded, " if self._anchors else ""
        return RuleError(
            Diagnostic(span, "limit", f"{qualifier}the document exceeds the size limit of {self._max_bytes >> 20} MB")
        )

    def _parse_scalar(self, event: Any, span: Span, in_flow: bool) -> ScalarNode:
        value: str = event.value
        self._add_size(len(value) + 1, span)
        if event.style in (">", "|") and not value:
            message = f"YAML reads a leading `{event.style}` as the start of a block scalar"
            self._diagnostics.append(Diagnostic(span, "syntax", message, QUOTE_HINT))
        elif in_flow and not event.style and value.count("(") > value.count(")"):
            message = f"inside braces or brackets, YAML ends `{truncate_text(value)}` at the comma"
            raise RuleError(*self._diagnostics, Diagnostic(span, "syntax", message, "put the formula in quotes"))
        elif _CONTROL_CHARACTER.search(value):
            raise RuleError(Diagnostic(span, "syntax", "the string contains a control character", "remove it"))
        return make_scalar(span, value, quoted=bool(event.style))

    def _iter_children(self, depth: int, in_flow: bool) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.CollectionEndEvent):
                # The end event of a block collection lies after any comments that follow it.
                if in_flow:
                    self._content_end = _get_end_position(event)
                return
            yield self._parse_node(event, depth, in_flow)

    def _parse_sequence(self, span: Span, depth: int, in_flow: bool) -> SequenceNode:
        items = SequenceNode()
        items.span, items.is_flow = span, in_flow
        self._open_collections.append((items, None))
        for item in self._iter_children(depth, in_flow):
            if self._validate_prefix and len(items) == MAX_LIST_ENTRIES:
                raise RuleError(Diagnostic(span, "limit", f"the list exceeds the limit of {MAX_LIST_ENTRIES} entries"))
            items.append(item)
        return items

    def _parse_mapping(self, span: Span, depth: int, in_flow: bool) -> MappingNode:
        mapping = MappingNode()
        mapping.span = span
        self._open_collections.append((mapping, None))
        children = self._iter_children(depth, in_flow)
        for key in children:
            self._open_collections[-1] = (mapping, key if isinstance(key, ScalarNode) else None)
            value = next(children)
            self._open_collections[-1] = (mapping, None)
            if not isinstance(key, ScalarNode):
                self._diagnostics.append(
                    Diagnostic(key.span, "syntax", "expected a scalar key, found a list or a mapping", QUOTE_HINT)
                )
            elif key == "<<":
                hint = "repeat the keys, or use an alias for the whole mapping"
                self._diagnostics.append(Diagnostic(key.span, "syntax", "the merge key `<<` is not supported", hint))
            elif in_flow and value == "" and not key.quoted and re.match(r"[\w.]+:", key):
                hint = "put a space after the colon"
                raise RuleError(
                    *self._diagnostics,
                    Diagnostic(key.span, "syntax", f"YAML reads `{truncate_text(key)}` as one key", hint),
                )
            elif key in mapping:
                hint = 'remove one, or combine two comparisons in one cell, as in ">= 2 and < 8"'
                first_span = next(known_key.span for known_key in mapping if known_key == key)
                message = (
                    f"the key `{truncate_text(key)}` is repeated; it first occurs at {first_span}:{first_span.column}"
                )
                self._diagnostics.append(Diagnostic(key.span, "repeated", message, hint))
            else:
                mapping[key] = value
        return mapping
