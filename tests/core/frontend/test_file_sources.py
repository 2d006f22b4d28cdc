"""In-memory overlays of a rule source, and the files that a pack consists of."""

from pathlib import Path

import pytest

import tilerules
from tests.support.toy import write_edited_pack

STAGE_PATH = Path("toy/main.yaml")


@pytest.fixture
def source(tmp_path):
    return tilerules.Rules(write_edited_pack(tmp_path)).source


def test_overlay_replaces_a_file_without_writing_it(source, tmp_path):
    original = source.read_bytes(STAGE_PATH)
    edited = tilerules.Rules(source.overlay_files({STAGE_PATH: original.replace(b"value: 64", b"value: 70")}))
    assert 70 in [param.value for param in edited.get_pack("toy").params.values()]
    assert (tmp_path / STAGE_PATH).read_bytes() == source.read_bytes(STAGE_PATH) == original


def test_overlay_error_names_the_original_path(source, tmp_path):
    with pytest.raises(tilerules.RuleError) as error:
        tilerules.Rules(source.overlay_files({STAGE_PATH: b"steps: ["})).get_pack("toy")
    assert {diagnostic.span.file for diagnostic in error.value.diagnostics} >= {str(tmp_path / STAGE_PATH)}


def test_overlay_lists_an_added_file(source):
    overlay = source.overlay_files({Path("toy/extra.yaml"): b"steps: []\r\n"})
    expected = source.read_normalized_files("toy") | {Path("extra.yaml"): b"steps: []\n"}
    assert overlay.read_normalized_files("toy") == expected


def test_pack_files_exclude_examples_and_unlisted_stages(source, tmp_path):
    expected = {path.relative_to(tmp_path): path.read_bytes() for path in (tmp_path / "toy").glob("*.yaml")}
    del expected[Path("toy/examples.yaml")]
    (tmp_path / "toy/unlisted.yaml").write_text("steps: []")
    assert source.read_pack("toy").files == expected
