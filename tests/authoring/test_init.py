"""Tests of `tilerules init`, and of the messages for common beginner errors."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

import tilerules
from tests.support.paths import ROOT
from tests.support.schemas import build_validator
from tilerules import Rules, TileRulesError


def read_tree(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


def get_schema_path(file):
    return file.parent / re.match(r"# yaml-language-server: \$schema=(\S+)", file.read_text("utf-8"))[1]


def test_init_copy_keeps_digest_and_uses_local_schemas(rules, tmp_path):
    tilerules.init(directory := tmp_path / "规则" / "mine")
    copy = Rules(directory).source
    assert {name: copy.read_pack(name).digest for name in copy.pack_directories} == {
        name: rules.get_pack(name).digest for name in rules.source.pack_directories
    }
    schemas = {get_schema_path(file).resolve() for file in directory.rglob("*.yaml")}
    assert schemas
    assert schemas <= set((directory / "schemas").iterdir())
    (file := directory / "tile" / "cores.yaml").write_text(file.read_text("utf-8") + "# edited\n", "utf-8")
    assert copy.read_pack("tile").digest != rules.get_pack("tile").digest


@pytest.mark.parametrize("name", ["row_sum", "RowSum"])
def test_init_new_pack_passes_check_test_and_export(tmp_path, name):
    tilerules.init(tmp_path, [name])
    rules = tilerules.load(tmp_path, engine="python")
    check_result = tilerules.check(rules)
    assert (check_result.findings, check_result.undecided) == ([], [])
    assert tilerules.test(rules, fail_under=100).passed
    assert "RowSumTilingData" in rules.export("RowSum")["row_sum.h"]
    for file in tmp_path.rglob("*.yaml"):
        build_validator(get_schema_path(file)).validate(yaml.safe_load(file.read_bytes()))


def test_starter_is_package_data_and_not_a_bundled_pack(rules):
    patterns = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["package-data"]
    package_directory = ROOT / "engine" / "authoring"
    packaged_files = {file for pattern in patterns["tilerules.authoring"] for file in package_directory.glob(pattern)}
    assert packaged_files == set((package_directory / "starter").rglob("*"))
    assert "starter" not in rules.source.pack_directories


def test_init_in_existing_directory_preserves_files(tmp_path):
    tilerules.init(tmp_path, ["Tile"])
    (file := tmp_path / "platforms.yaml").write_text(file.read_text("utf-8") + "# mine\n", "utf-8")
    before = read_tree(tmp_path)
    tilerules.init(tmp_path, ["tile_v2"], new=True)
    assert before.items() <= read_tree(tmp_path).items()
    assert [pack.name for pack in Rules(tmp_path).load_packs()] == ["tile", "tile_v2"]


@pytest.mark.parametrize(
    "existing_path", ["tile/notes.txt", "scale", "platforms.yaml", "schemas", "schemas/pack.schema.json"]
)
def test_init_with_conflicting_path_writes_nothing(tmp_path, existing_path):
    (tmp_path / existing_path).parent.mkdir(exist_ok=True)
    (tmp_path / existing_path).write_text("mine")
    before = read_tree(tmp_path)
    with pytest.raises(TileRulesError, match="nothing was written"):
        tilerules.init(tmp_path, ["tile", "scale"])
    assert read_tree(tmp_path) == before


def test_init_after_write_error_removes_created_files(tmp_path, monkeypatch):
    original_open = Path.open

    def open_with_full_disk(path, mode="r", *arguments, **options):
        if mode == "xb" and path.name == "result.yaml":
            raise OSError(28, "No space left on device")
        return original_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", open_with_full_disk)
    with pytest.raises(TileRulesError, match="No space left"):
        tilerules.init(tmp_path / "new" / "rules", ["scale"])
    assert read_tree(tmp_path) == {}


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("tlie", "did you mean `tile`"),
        ("DynamicQaunt", "did you mean `dynamic_quant`"),
        ("mla", "did you mean `mla_prolog`"),
        ("../up", "cannot name a pack"),
        ("缩放", "cannot name a pack"),
        ("class", "is a keyword"),
        ("schemas", "stores its schemas there"),
    ],
)
def test_init_with_invalid_or_mistyped_name_writes_nothing(tmp_path, name, message):
    with pytest.raises(TileRulesError, match=message):
        tilerules.init(tmp_path / "rules", ["scale", name])
    assert read_tree(tmp_path) == {}


@pytest.mark.parametrize(
    ("valid_text", "invalid_text", "message"),
    [
        ('"<= one_core_max_bytes"', ">= 4096", "any token; quote a cell or formula"),
        ("      - id: small", "\t- id: small", "indent with spaces, not tabs [syntax]"),
        ("hit: first", "hit\uff1afirst", "line 16 has a full-width `\uff1a`; write `: `"),
        ("one_core, cores", "one_core\uff0ccores", "line 20 has a full-width `\uff0c`"),
        ("        when", "\u3000\u3000when", "line 19 has a full-width space"),
        ("cores: 1", "cores:1", "YAML reads `cores:1` as one key; put a space after the colon"),
        ("doc: Selects", "doc: Note: selects", "quote a string that contains `: `"),
    ],
)
def test_load_with_yaml_typo_reports_cause(tmp_path, valid_text, invalid_text, message):
    tilerules.init(tmp_path, ["scale"])
    file = tmp_path / "scale" / "cores.yaml"
    file.write_text(file.read_text("utf-8").replace(valid_text, invalid_text), "utf-8")
    with pytest.raises(TileRulesError, match=re.escape(message)):
        tilerules.load(tmp_path)


def test_rules_with_wrong_directory_reports_cause(tmp_path):
    tilerules.init(tmp_path / "mine", ["scale"])
    with pytest.raises(TileRulesError, match=r"did you mean `.*/mine`"):
        Rules(tmp_path)
    with pytest.raises(TileRulesError, match="is a file"):
        Rules(tmp_path / "mine" / "platforms.yaml")


def test_load_with_name_from_unlisted_stage_mentions_stages(tmp_path):
    tilerules.init(tmp_path, ["scale"])
    file = tmp_path / "scale" / "pack.yaml"
    file.write_text(file.read_text("utf-8").replace("cores, result", "result"), "utf-8")
    with pytest.raises(TileRulesError, match=r"`elems_per_core`; no earlier step sets it; .* `stages` lists it"):
        tilerules.load(tmp_path)
