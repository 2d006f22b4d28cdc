"""Replace the rows of one table in its YAML file."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..core.diagnostics import Span
from ..core.errors import InputError
from ..core.frontend.edit import FileEditor, parse_valid_tree
from ..core.frontend.yaml_tree import MappingNode, Node, ScalarNode, SequenceNode
from ..core.ir.steps import Table
from ..core.runtime.rules import Rules

_LINE_WIDTH = 120
_PLAIN_SCALAR = re.compile(r"-?\w[\w .*/%+()-]*")


class NewRow(NamedTuple):
    """A row to write. The values of `when`, `then` and `accept`, and the entries of `unless`, are flow-style YAML."""

    id: str
    when: Mapping[str, str]
    then: Mapping[str, str]
    unless: Sequence[str] = ()
    doc: str = ""
    accept: Mapping[str, str] = frozendict()


class TableEditor:
    """Builds versions of `table` that have some of its rows, byte for byte, followed by new rows."""

    def __init__(self, rules: Rules, pack_name: str, table: Table) -> None:
        self._rules, self._table = rules, table
        source = rules.source
        self._path = next(p for p in source.read_pack(pack_name).files if source.format_path(p) == table.span.file)
        self._original = FileEditor(source, self._path)
        self._rows_node = _find_rows_node(self._original.tree, table.name)
        self.row_nodes = [node for node in self._rows_node if isinstance(node, MappingNode)]
        if self._original.has_anchor(self._rows_node) or any(map(self._original.has_anchor, self.row_nodes)):
            message = f"{table.span}: cannot fit the table `{table.name}`: its rows have a YAML anchor or alias"
            raise InputError(message, hint="write the rows out in full")

    def build_edit(self, kept_indices: Sequence[int], new_rows: Sequence[NewRow]) -> FileEditor:
        """Return an editor that replaces the rows by those at `kept_indices`, followed by `new_rows`."""
        editor = FileEditor(self._rules.source, self._path)
        text = self.render_rows(kept_indices, new_rows)
        if self._rows_node.is_flow:
            editor.replace_node(self._rows_node.span, text)
        else:
            start = editor.get_line_offset(self._find_first_line(0))
            editor.replace_range(start, self._find_end_offset(len(self.row_nodes) - 1), text)
        return editor

    def load_edit(self, editor: FileEditor) -> Rules:
        """Return the rules with the edits of `editor` applied in memory."""
        return load_edited_rules(self._rules, [editor])

    def find_rows_at(self, editor: FileEditor, spans: Sequence[Span]) -> set[str]:
        """Return the ids of the rows that contain any of `spans`, in the file as `editor` edits it."""
        tree = parse_valid_tree(editor.render_content(), editor.display_path)
        lines = {span.line for span in spans if span.file == editor.display_path}
        return {
            str(_get_entry(node, "id"))
            for node in _find_rows_node(tree, self._table.name)
            if isinstance(node, MappingNode) and not lines.isdisjoint(range(node.span.line, _get_end_line(node) + 1))
        }

    def get_outputs(self, row_index: int) -> frozendict[str, str]:
        """Return the `then` of a row, in flow style."""
        return self._format_entries(row_index, "then")

    def get_cells(self, row_index: int) -> frozendict[str, str]:
        """Return the `when` of a row, in flow style."""
        return self._format_entries(row_index, "when")

    def get_accepted_findings(self, row_index: int) -> frozendict[str, str]:
        """Return the `accept` of a row, in flow style."""
        return self._format_entries(row_index, "accept")

    def _format_entries(self, row_index: int, key: str) -> frozendict[str, str]:
        node = _get_entry(self.row_nodes[row_index], key)
        entries = node.items() if isinstance(node, MappingNode) else ()
        return frozendict({str(name): format_node(value) for name, value in entries})

    def get_exceptions(self, row_index: int) -> list[str]:
        """Return the entries of the `unless` of a row, in flow style."""
        node = _get_entry(self.row_nodes[row_index], "unless")
        return list(map(format_node, node)) if isinstance(node, SequenceNode) else []

    def render_rows(self, kept_indices: Sequence[int], new_rows: Sequence[NewRow]) -> str:
        """Return the text that replaces the list of rows, in the style and at the indentation of that list."""
        editor, indent = self._original, self._rows_node.span.column - 1
        if self._rows_node.is_flow:
            rows = [editor.text[slice(*editor.get_offsets(self.row_nodes[index].span))] for index in kept_indices]
            text = "[" + f",\n{' ' * (indent + 1)}".join([*rows, *map(_render_flow_row, new_rows)]) + "]"
        else:
            starts = (editor.get_line_offset(self._find_first_line(index)) for index in kept_indices)
            rows = [editor.text[s : self._find_end_offset(i)] for s, i in zip(starts, kept_indices, strict=True)]
            lines = (" " * indent + line for row in new_rows for line in _render_block_row(row, _LINE_WIDTH - indent))
            text = "\n".join([*rows, *lines])
        return text.replace("\r\n", "\n")

    def _find_first_line(self, row_index: int) -> int:
        """Return the line after the previous row, so that a row includes the comments above it."""
        return self._find_last_line(row_index - 1) + 1 if row_index else self._rows_node.span.line

    def _find_end_offset(self, row_index: int) -> int:
        """Return the offset of the line break after a row."""
        editor = self._original
        next_line_offset = editor.get_line_offset(self._find_last_line(row_index) + 1)
        return len(editor.text[:next_line_offset].rstrip("\r\n"))

    def _find_last_line(self, row_index: int) -> int:
        # A text block ends at the start of the next line.
        editor, node = self._original, self.row_nodes[row_index]
        end_offset = editor.get_offsets(node.span)[1]
        lines = range(node.span.line, _get_end_line(node) + 1)
        return max(line for line in lines if editor.get_line_offset(line) < end_offset)


def load_edited_rules(rules: Rules, editors: Sequence[FileEditor]) -> Rules:
    """Return `rules` with the edits of `editors` applied in memory."""
    source = rules.source.overlay_files({editor.path: editor.render_content() for editor in editors})
    return Rules(source, params=rules.params, vendor=rules.vendor, engine=rules.engine)


def format_node(node: Node) -> str:
    """Return `node` as YAML in flow style."""
    if isinstance(node, ScalarNode):
        return format_scalar(" ".join(node.split()))
    if isinstance(node, SequenceNode):
        return f"[{', '.join(map(format_node, node))}]"
    return _format_mapping({key: format_node(value) for key, value in node.items()})


def format_scalar(text: str) -> str:
    """Return `text`, quoted if flow style requires it."""
    return text if _PLAIN_SCALAR.fullmatch(text) else json.dumps(text, ensure_ascii=False)


def _format_mapping[K: str](entries: Mapping[K, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in entries.items()) + "}"


def _render_flow_row(row: NewRow) -> str:
    entries = {
        "id": row.id,
        "doc": row.doc and format_scalar(row.doc),
        "when": _format_mapping(row.when) if row.when else "",
        "unless": f"[{', '.join(row.unless)}]" if row.unless else "",
        "accept": _format_mapping(row.accept) if row.accept else "",
        "then": _format_mapping(row.then),
    }
    return _format_mapping({key: value for key, value in entries.items() if value})


def _render_block_row(row: NewRow, width: int) -> Iterator[str]:
    def render_mapping(key: str, entries: Mapping[str, str]) -> list[str]:
        line = f"  {key}: {_format_mapping(entries)}"
        return [line] if len(line) <= width else [f"  {key}:", *(f"    {k}: {v}" for k, v in entries.items())]

    yield f"- id: {row.id}"
    if row.doc:
        yield f"  doc: {row.doc}"
    if row.when:
        yield from render_mapping("when", row.when)
    if row.unless:
        yield from ("  unless:", *(f"    - {exception}" for exception in row.unless))
    if row.accept:
        yield from render_mapping("accept", row.accept)
    yield from render_mapping("then", row.then)


def _get_entry(node: MappingNode, key: str) -> Node | None:
    return next((value for name, value in node.items() if name == key), None)


def _get_end_line(node: Node) -> int:
    assert node.span.end is not None
    return node.span.end[0]


def _iter_mappings(node: Node) -> Iterator[MappingNode]:
    if isinstance(node, MappingNode):
        yield node
    if not isinstance(node, ScalarNode):
        for child in node.values() if isinstance(node, MappingNode) else node:
            yield from _iter_mappings(child)


def _find_rows_node(tree: Node, table_name: str) -> SequenceNode:
    """Return the rows of the `table` step or the `key` step that is named `table_name`."""
    for node in _iter_mappings(tree):
        rows = _get_entry(node, "rows")
        if table_name in (_get_entry(node, "table"), _get_entry(node, "key")) and isinstance(rows, SequenceNode):
            return rows
    raise InputError(f"cannot fit `{table_name}`: it is not a `table` step")
