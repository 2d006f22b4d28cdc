"""The digest and the overrides of a result identify the rules that computed it."""

import json
import shutil

import pytest

import tilerules
from tilerules.core.backends.native.entry_points import emit_native_source

PARAM = {"tile.gather_min_row": 200}


def get_provenance(rules, pack="tile"):
    return rules.evaluate(rules.case(pack)).rules


def get_digest(directory):
    return tilerules.Rules(directory).get_configured_pack("tile").pack.digest


@pytest.fixture
def directory(rules, tmp_path):
    shutil.copytree(rules.source.root / "tile", tmp_path / "tile")
    shutil.copy(rules.source.root / "platforms.yaml", tmp_path)
    return tmp_path


def test_each_override_changes_digest(rules):
    variants = [
        {},
        {"params": PARAM},
        {"params": {"tile.gather_min_row": 201}},
        {"params": {"tile.idle_core": False}},
        {"pins": {"tile.block_dim": 2}},
        {"pins": {"tile.block_dim": 4}},
        {"vendor": True},
    ]
    assert len({rules.variant(**options).get_configured_pack("tile").pack.digest for options in variants}) == len(
        variants
    )


def test_equivalent_overrides_have_one_digest(rules):
    def get_variant_digest(**options):
        return rules.variant(**options).get_configured_pack("tile").pack.digest

    pack = rules.get_pack("tile")
    defaults = {"tile.gather_min_row": pack.params["gather_min_row"].value, "tile.idle_core": "on"}
    assert get_variant_digest(params=defaults) == get_variant_digest()
    assert get_variant_digest(params={"dynamic_quant.a2_elem_bytes": 14}) == get_variant_digest()
    assert get_variant_digest(params={f"tile.{name}": "off" for name in pack.bugfixes}) == get_variant_digest(
        vendor=True
    )
    pins = {"tile.block_dim": 2, "tile.template": "default"}
    assert get_variant_digest(pins=pins) == get_variant_digest(pins=dict(reversed(pins.items())))


def test_json_lists_overrides(rules):
    assert "overrides" not in rules.evaluate(rules.case("tile")).to_dict()["rules"]
    tuned = rules.variant(params=PARAM | {"tile.idle_core": "off"}, pins={"Tile.block_dim": "2"})
    fields = tuned.evaluate(tuned.case("tile")).to_dict()
    assert json.loads(json.dumps(fields)) == fields
    assert fields["rules"]["overrides"] == {
        "params": {"gather_min_row": 200},
        "bugfixes": {"idle_core": False},
        "pins": {"block_dim": 2},
    }


def test_engines_and_header_have_one_provenance(rules):
    tuned = rules.variant(params=PARAM, vendor=True)
    expected = get_provenance(tuned)
    assert get_provenance(tuned.variant(engine="native")) == expected
    assert tuned.explain(tuned.case("tile")).result.rules == expected
    assert tuned.variant(engine="python").sweep("tile", {}).rules == expected
    header = tuned.export("tile")["tile.h"]
    assert f'digest[] = "{expected.digest}"' in header
    assert "// Exported with gather_min_row=200.\n" in header
    assert emit_native_source(tuned.get_configured_pack("tile").pack) == emit_native_source(
        rules.get_configured_pack("tile").pack
    )


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\n"), ("utf-8", "\r"), ("utf-16", "\r\n")])
def test_digest_ignores_bom_and_line_endings(rules, directory, encoding, newline):
    for file in directory.rglob("*.yaml"):
        file.write_text(file.read_text("utf-8"), encoding, newline=newline)
    assert get_digest(directory) == get_provenance(rules).digest


@pytest.mark.parametrize(
    ("file", "old", "new"), [("platforms.yaml", "aiv_cores: 48", "aiv_cores: 47"), ("tile/sources.yaml", "Repeat", "R")]
)
def test_digest_covers_platforms_and_sources(rules, directory, file, old, new):
    text = (directory / file).read_text("utf-8")
    assert old in text
    (directory / file).write_text(text.replace(old, new), "utf-8")
    assert get_digest(directory) != get_provenance(rules).digest
