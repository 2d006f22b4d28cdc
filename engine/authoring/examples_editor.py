"""Changes values in an `examples.yaml`, and adds examples to it. The rest of the file is unchanged."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..core.errors import InputError, RuleError
from ..core.frontend.edit import FileEditor, commit_edits, parse_valid_tree
from ..core.frontend.scalars import convert_to_json
from ..core.frontend.source import SCHEMA_COMMENT, RuleSource
from ..core.frontend.yaml_tree import Node, ScalarNode, SequenceNode
from ..core.ir.floats import round_to_float32
from ..core.json_codec import encode_json

# The keys and indexes that lead from an example to one of its values.
KeyPath = tuple[str | int, ...]
# (start offset, end offset, new text)
_Replacement = tuple[int, int, str]

_DASH_INDENT = re.compile(r"^ *(?=-\s)", re.MULTILINE)
_NEXT_CONTENT_LINE = re.compile(r"^ *[^\s#]", re.MULTILINE)
_PLAIN_SCALAR = re.compile(r"[A-Za-z_][\w.-]*")
_YAML_KEYWORDS = ("true", "false", "null", "yes", "no", "on", "off")
_MAX_LINE_WIDTH = 116


class ExamplesEditor:
    """Records each change both as a text edit and in the expected data. `save_file` verifies that the two agree."""

    def __init__(self, source: RuleSource, path: Path) -> None:
        self._source = source
        comment = SCHEMA_COMMENT.match(source.read_bytes(path.with_name("pack.yaml")))
        header = comment[0].replace(b"pack.schema", b"examples.schema") if comment else b""
        self._editor = FileEditor(source, path, header + b"examples: []\n")
        self._expected_data = convert_to_json(self._editor.tree)
        self._examples: SequenceNode = _get_child(self._editor.tree, "examples")[1]

    def update_example(self, index: int, values: Mapping[KeyPath, Any]) -> bool:
        """Change all `values` of example `index`. Change none and return False if one has an anchor or a comment."""
        replacements: list[_Replacement] = []
        for key_path, value in values.items():
            key, node = None, self._examples
            for selector in (index, *key_path):
                key, node = _get_child(node, selector)
                if self._editor.has_anchor(node):
                    return False
            if (node_replacements := self._build_replacements(key, node, value)) is None:
                return False
            replacements += node_replacements
        for replacement in replacements:
            self._editor.replace_range(*replacement)
        for key_path, value in values.items():
            parent = self._expected_data["examples"][index]
            for selector in key_path[:-1]:
                parent = parent[selector]
            parent[key_path[-1]] = _shorten_floats(value)
        return True

    def append_examples(self, examples: Sequence[dict[str, Any]]) -> None:
        """Add `examples` after the existing ones, in the same YAML style."""
        self._expected_data["examples"] += _shorten_floats(examples)
        editor, existing = self._editor, self._examples
        if existing and existing.is_flow:
            offset = editor.get_offsets(existing[-1].span)[1]
            editor.replace_range(offset, offset, "".join(f", {_format_flow_style(example)}" for example in examples))
            return
        start, end = editor.get_offsets(existing.span)
        if existing:
            dash = _DASH_INDENT.search(editor.text, editor.get_line_offset(existing.span.line))
            # Comments after the last example stay above the new ones.
            indent, offset = dash[0] if dash else "  ", self._find_block_end(end)
        else:
            editor.replace_range(len(editor.text[:start].rstrip(" ")), end, "")
            assert existing.span.end is not None
            indent, offset = "  ", editor.get_line_offset(existing.span.end[0] + 1)
        line_break = "" if editor.text[offset - 1] == "\n" else "\n"
        blank_line = "\n" if existing else ""
        blocks = "\n".join(_format_block_style(example, indent) for example in examples)
        editor.replace_range(offset, offset, line_break + blank_line + blocks)

    def save_file(self) -> None:
        """Verify the edited text, and replace the file atomically."""
        commit_edits(self._source, [self._editor], self._verify_data)

    def _find_block_end(self, content_end: int) -> int:
        """Return the offset of the first line after `content_end` that is neither blank nor a comment."""
        match = _NEXT_CONTENT_LINE.search(self._editor.text, content_end)
        return match.start() if match else len(self._editor.text)

    def _verify_data(self, edited_source: RuleSource) -> None:
        name = self._editor.display_path
        with suppress(RuleError):
            data = convert_to_json(parse_valid_tree(edited_source.read_bytes(self._editor.path), name))
            # `repr` distinguishes 1, 1.0 and true.
            if repr(data) == repr(self._expected_data):
                return
        raise InputError(f"cannot edit {name}: the edited text would not parse to the intended values")

    def _build_replacements(self, key: ScalarNode | None, node: Node, value: Any) -> list[_Replacement] | None:
        """Return the edits that set `node` to `value`, or None if they would remove an anchor or a comment."""
        editor = self._editor
        (start, end), new_text = editor.get_offsets(node.span), _format_flow_style(value)
        if isinstance(node, ScalarNode):
            return [(start, end, new_text)]
        if not isinstance(node, SequenceNode) or any(
            editor.has_anchor(item) or not isinstance(item, ScalarNode) for item in node
        ):
            return None
        if isinstance(value, list) and len(value) == len(node):
            pairs = zip(node, map(_format_flow_style, value), strict=True)
            return [(*editor.get_offsets(item.span), text) for item, text in pairs if item != text]
        if not node.is_flow:
            assert key is not None
            start, new_text = editor.get_offsets(key.span)[1], f": {new_text}"
        return None if "#" in editor.text[start:end] else [(start, end, new_text)]


def _get_child(node: Any, selector: str | int) -> tuple[ScalarNode | None, Any]:
    """Return the key node, or None for a list index, and the value that `selector` selects in `node`."""
    if isinstance(selector, int):
        return None, node[selector]
    return next((key, value) for key, value in node.items() if key == selector)


def _shorten_floats(value: Any) -> Any:
    """Return `value` with each float rounded to the fewest digits that give the same float32."""
    if isinstance(value, dict):
        return {str(key): _shorten_floats(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_shorten_floats, value))
    if isinstance(value, float):
        rounded_values = (float(f"{value:.{digits}g}") for digits in range(1, 10))
        return next((rounded for rounded in rounded_values if round_to_float32(rounded) == value), value)
    return str(value) if isinstance(value, str) else value


def _format_flow_style(value: Any) -> str:
    if isinstance(value, dict):
        return (
            "{"
            + ", ".join(f"{_format_flow_style(key)}: {_format_flow_style(item)}" for key, item in value.items())
            + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_format_flow_style, value))}]"
    if isinstance(value, str) and _PLAIN_SCALAR.fullmatch(value) and value.lower() not in _YAML_KEYWORDS:
        return value
    return encode_json(_shorten_floats(value)).decode()


def _format_block_style(example: Mapping[str, Any], indent: str) -> str:
    lines = []
    for index, (key, value) in enumerate(example.items()):
        prefix, text = f"{indent}{' ' if index else '-'} {key}: ", _format_flow_style(value)
        if '"' in text:
            lines.append(prefix + text)
            continue
        # A key stays on the line of its value.
        wrapper = textwrap.TextWrapper(_MAX_LINE_WIDTH, prefix, " " * (len(prefix) + 1), break_long_words=False)
        wrapper.break_on_hyphens = False
        lines += [line.replace("\0", " ") for line in wrapper.wrap(text.replace(": ", ":\0"))]
    return "\n".join(lines) + "\n"
