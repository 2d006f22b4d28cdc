"""The YAML editor changes only the edited spans, and writes all files or none."""

from pathlib import Path

import pytest

import tilerules
from tests.support.toy import write_edited_pack, write_files
from tilerules import TileRulesError
from tilerules.compare.writing import write_params
from tilerules.core.frontend.edit import FileEditor, commit_edits
from tilerules.core.frontend.source import RuleSource

DOCUMENT = """\
first: &shared "1" # 注释 😀
flow: {😀: [a, b], text: '2'}
rows:
  - {id: one}
  - id: two
    value: *shared
  # after the rows
block: >- # header
  3

last: 4"""


def open_editor(directory, content, name="data"):
    source = RuleSource(write_files(directory, {"pack": "", name: content}))
    return source, FileEditor(source, Path(f"toy/{name}.yaml"))


def get_source_text(editor, node):
    return editor.text[slice(*editor.get_offsets(node.span))]


def accept_edits(_source):
    pass


def test_span_covers_source_text_of_each_node_kind(tmp_path):
    _, editor = open_editor(tmp_path, DOCUMENT)
    tree = editor.tree
    assert get_source_text(editor, tree["first"]) == '&shared "1"'
    assert get_source_text(editor, tree["flow"]["😀"]) == "[a, b]"
    assert get_source_text(editor, tree["rows"]) == "- {id: one}\n  - id: two\n    value: *shared"
    assert get_source_text(editor, tree["block"]) == ">- # header\n  3"
    assert get_source_text(editor, tree) == DOCUMENT


def test_span_unpacks_to_its_start(tmp_path):
    span = open_editor(tmp_path, DOCUMENT)[1].tree["last"].span
    file, line, column = span
    assert (line, column, span.end, str(span)) == (11, 7, (11, 8), f"{file}:11")


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("bom", "encoding"), [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]
)
def test_edit_keeps_all_other_bytes(tmp_path, bom, encoding, newline):
    def encode_text(text):
        return (bom + text.replace("\n", newline)).encode(encoding)

    source, editor = open_editor(tmp_path, encode_text(DOCUMENT))
    tree = editor.tree
    for node in (tree["first"], tree["rows"][1]["value"], tree["flow"]["text"], tree["block"], tree["last"]):
        editor.replace_scalar_value(node.span, f"{node}0")
    editor.replace_node(tree["rows"][0].span, "id: new\n    value: 0")
    commit_edits(source, [editor], accept_edits)
    expected = DOCUMENT.replace("{id: one}", "id: new\n    value: 0")
    for digit in "1234":
        expected = expected.replace(digit, f"{digit}0")
    assert (tmp_path / "toy/data.yaml").read_bytes() == encode_text(expected)


def test_commit_edits_with_overlap_raises(tmp_path):
    source, editor = open_editor(tmp_path, DOCUMENT)
    editor.replace_node(editor.tree["rows"].span, "[]")
    editor.replace_node(editor.tree["rows"][0].span, "{}")
    with pytest.raises(TileRulesError, match="two edits overlap"):
        commit_edits(source, [editor], accept_edits)


def test_commit_edits_after_concurrent_change_writes_nothing(tmp_path):
    source, first = open_editor(tmp_path, "a: 1\n", "first")
    _, second = open_editor(tmp_path, "a: 1\n", "second")
    for editor in (first, second):
        editor.replace_scalar_value(editor.tree["a"].span, "2")
    (tmp_path / "toy/second.yaml").write_text("a: 3\n")
    with pytest.raises(TileRulesError, match=r"second\.yaml.*changed during the run"):
        commit_edits(source, [first, second], accept_edits)
    assert [(tmp_path / f"toy/{name}.yaml").read_text() for name in ("first", "second")] == ["a: 1\n", "a: 3\n"]


def test_write_params_rejects_files_changed_since_loading(tmp_path):
    rules = tilerules.load(write_edited_pack(tmp_path))
    stage = tmp_path / "toy/main.yaml"
    stage.write_text(content := "# A new line moves every span.\n" + stage.read_text())
    with pytest.raises(TileRulesError, match="changed after they were loaded"):
        write_params(rules, {"toy.small_max": 32})
    assert stage.read_text() == content
