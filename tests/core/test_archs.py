"""A pack rejects a call on an architecture that it does not declare."""

import shutil

import pytest

import tilerules
from tilerules.analysis.search.candidates import CandidateFactory
from tilerules.core.errors import RuleError, TileRulesError
from tilerules.core.frontend.validate import find_bundled_directory

RULES = tilerules.load(find_bundled_directory("rules"))


def load_tile_with_archs(directory, archs_line):
    shutil.copytree(find_bundled_directory("rules") / "tile", directory / "tile")
    path = directory / "tile" / "pack.yaml"
    path.write_text(path.read_text().replace("archs: [2201]", archs_line))
    return tilerules.load(directory)


def evaluate_on_arch(rules, op, arch):
    return rules.evaluate(rules.case(op, arch=arch))


@pytest.mark.parametrize(("op", "arch", "allowed"), [("dynamic_quant", 2002, "2201 or 3510"), ("tile", 3510, "2201")])
def test_rejection_names_the_arch_and_the_declared_archs(op, arch, allowed):
    result = evaluate_on_arch(RULES, op, arch)
    assert (result.status, result.check) == ("rejected", "unsupported_arch")
    assert f"`platform.arch` is {arch}; allowed: {allowed}." in result.message


def test_pack_without_archs_accepts_every_arch(tmp_path):
    rules = load_tile_with_archs(tmp_path, "")
    assert rules.get_configured_pack("tile").pack.archs == ()
    assert evaluate_on_arch(rules, "tile", 3510).status == "ok"


@pytest.mark.parametrize(
    ("archs", "message"), [("[]", "is empty"), ("[2201, 2201]", "2201 twice"), ("[a2]", "a2"), ("[-1]", "-1")]
)
def test_malformed_archs_are_errors(tmp_path, archs, message):
    with pytest.raises(RuleError, match=message):
        load_tile_with_archs(tmp_path, f"archs: {archs}").get_configured_pack("tile")


def test_search_uses_only_platforms_of_declared_archs():
    factory = CandidateFactory(RULES, RULES.get_configured_pack("tile").pack)
    assert {RULES.platforms[platform_name].arch for platform_name in factory.platform_names} == {2201}


def test_check_fails_if_the_default_platform_has_an_undeclared_arch(tmp_path):
    with pytest.raises(TileRulesError, match="arch 2201 is not in `archs`"):
        tilerules.check(load_tile_with_archs(tmp_path, "archs: [3003]"))
