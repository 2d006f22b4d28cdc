"""Packs of format 1 load unchanged, and `migrate` converts them."""

import re
import shutil

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import DATA_DIRECTORY
from tests.support.reference import find_disagreements, read_sample_cases
from tests.support.toy import write_files
from tilerules import RuleError, TileRulesError
from tilerules.compare.writing import write_params

# The pack `tile` as it was released in format 1. Never edit it.
RELEASED_RULES = DATA_DIRECTORY / "format1"

# `<format 1|format 2>` marks each difference. Every other `mend`, `is` and `models` is a user-defined name.
TEMPLATES = {
    "pack": """\
format: <1|2>  # mends: models:
name: toy
version: 1.0.0
<models|vendor_revision>: "models: mend"
ops: {Toy: {inputs: [x], attrs: {mend: 0, models: 0}}}
templates: {plain: A kernel.}
'<mends|bugfixes>': {mend: A fault.}
stages: [mends]
""",
    "mends": """\
params:
  mends: {value: 4, range: [0, 9], doc: "is: mend"}
steps:
  - let:
      size: {<mend|bugfix>: mend, <is|fixed>: mend + mends, vendor: mends}
  - table: out
    rows:
      - {id: mended, <mend|bugfix>: mend, when: {mend: 1}, then: {out: 1}}
      - {id: other, when: {models: 2}, unless: &shared [{<mend|bugfix>: mend, when: {mend: 2}}], then: {out: 2}}
      - {id: third, when: {models: 3}, unless: *shared, then: {out: 3}}
      - {id: otherwise, then: {out: 0}}
  - steps:
      - {check: limit, <mend|bugfix>: mend, require: {mend: "!= 9"}}
  - {ensure: small, require: {mend: "!= 9"}, waived_by: [{<mend|bugfix>: mend, when: {mend: 9}}]}
  - let: {template: plain, tiling_key: out, block_dim: 1, workspace: size}
""",
    "knobs": """\
platform: Ascend910B1
knobs: {mend: {default: 1, range: [0, 9]}}
call: {inputs: {x: {dtype: float16, shape: [1]}}, attrs: {mend: mend}}
""",
    "measures": """\
steps:
  - let: {extra: {<mend|bugfix>: mend, <is|fixed>: 1, vendor: 1}}
measures:
  models: {<is|formula>: block_dim + extra}
""",
    "sources": """\
aliases: {is: mend}
profile:
  steps:
    - table: guess
      rows: [{id: only, then: {guess: 1}}]
""",
    "examples": """\
examples:
  - {id: mend, knobs: {mend: 1}, expect: {workspace: 5}, rows: [size.<mended|fixed>, out.mended]}
""",
}


def render_files(pack_format, old="", new=""):
    """Return the files of the pack in `pack_format`, with the text `old` replaced by `new`."""
    return {
        name: re.sub(r"<(\w+)\|(\w+)>", rf"\{pack_format}", text).replace(old, new) for name, text in TEMPLATES.items()
    }


def read_files(directory):
    return {path.stem: path.read_bytes().decode() for path in directory.glob("*/*.yaml")}


@pytest.mark.parametrize("vendor", [False, True])
def test_released_pack_gives_the_reference_results(vendor):
    rules = tilerules.Rules(RELEASED_RULES, vendor=vendor, engine="python")
    assert rules.source.read_pack("tile").manifest.format == "1"
    assert find_disagreements(rules, read_sample_cases("tile")) == {}


def test_released_pack_passes_its_examples_before_and_after_migration(tmp_path):
    directory = shutil.copytree(RELEASED_RULES, tmp_path / "rules")
    assert tilerules.migrate(directory).packs == ["tile"]
    assert "\nformat: 2\n" in (directory / "tile/pack.yaml").read_text()
    for path in (RELEASED_RULES, directory):
        report = tilerules.test(tilerules.Rules(path, engine="python"))
        assert report.passed and report.suites[0].passed > 20


def test_migrate_renames_only_the_keys_of_the_format(tmp_path):
    write_files(tmp_path, render_files(1))
    assert invoke_cli("migrate", "--rules", tmp_path, "--check").exit_code == 1
    assert read_files(tmp_path) == render_files(1)
    assert "rewrote 4 files for format 2" in invoke_cli("migrate", "--rules", tmp_path).stdout
    assert read_files(tmp_path) == render_files(2)
    assert invoke_cli("migrate", "--rules", tmp_path, "--check").exit_code == 0
    assert tilerules.migrate(tmp_path / "toy").files == []


def test_steps_of_sources_file_follow_the_format_of_the_pack(tmp_path):
    write_files(tmp_path, render_files(1, "id: only,", "id: only, mend: mend,"))
    tilerules.migrate(tmp_path)
    assert read_files(tmp_path) == render_files(2, "id: only,", "id: only, bugfix: mend,")


def test_diff_between_formats_finds_no_edit(tmp_path):
    old, new = (write_files(tmp_path / str(pack_format), render_files(pack_format)) for pack_format in (1, 2))
    (pack,) = tilerules.diff(old, new).packs
    assert (pack.verdict, pack.edits) == ("same", [])


def test_format_1_pack_can_be_edited_in_place(tmp_path):
    write_params(tilerules.Rules(write_files(tmp_path, render_files(1))), {"toy.mends": 6})
    assert tilerules.test(tilerules.Rules(tmp_path, engine="python"), update=True).passed
    expected = render_files(1, "value: 4", "value: 6")
    assert read_files(tmp_path) == expected | {"examples": expected["examples"].replace("5", "7")}


@pytest.mark.parametrize(
    ("pack_format", "old", "new", "expected"),
    [
        (1, "is: mend + mends, ", "", "missing `is`"),
        (1, "limit, mend:", "limit, mned:", "unknown key `mned`; did you mean `mend`?"),
        (1, "limit, mend:", "limit, bugfix:", "unknown key `bugfix`; format 1 names it `mend`; `tilerules migrate`"),
        (1, "'mends':", "bugfixes:", "unknown key `bugfixes`; format 1 names it `mends`"),
        (1, "format: 1", "", "missing `format` [structure]"),
        (2, "limit, bugfix:", "limit, mend:", "unknown key `mend`; format 2 names it `bugfix`"),
        (2, "{formula:", "{is:", "unknown key `is`; format 2 names it `formula`"),
        (2, "vendor_revision:", "models:", "unknown key `models`; format 2 names it `vendor_revision`"),
        (2, "format: 2", "format: 3\noverlays: []", "format 3 needs a newer tilerules"),
        (2, "size.fixed", "size.mended", "unknown `size` row `mended`"),
    ],
)
def test_error_names_the_keys_of_the_declared_format(tmp_path, pack_format, old, new, expected):
    with pytest.raises(RuleError, match=re.escape(expected)):
        tilerules.test(tilerules.Rules(write_files(tmp_path, render_files(pack_format, old, new)), engine="python"))


@pytest.mark.parametrize(
    ("file", "replacements"),
    [
        ("pack", {"format: 1": "format: &one 1", "models: 0": "models: *one"}),
        ("mends", {"limit, mend: mend, require: {mend:": "limit, &key mend: mend, require: {*key :"}),
    ],
)
def test_migrate_writes_nothing_if_an_alias_would_change_meaning(tmp_path, file, replacements):
    files = render_files(1)
    for old, new in replacements.items():
        files[file] = files[file].replace(old, new)
    with pytest.raises(TileRulesError, match="would change its meaning"):
        tilerules.migrate(write_files(tmp_path, files))
    assert read_files(tmp_path) == files


def test_migrate_refreshes_copied_schemas(tmp_path):
    tilerules.init(tmp_path, "row_sum")
    schema = tmp_path / "schemas/pack.schema.json"
    expected = schema.read_bytes()
    schema.write_text("{}")
    assert tilerules.migrate(tmp_path).files == [str(schema)]
    assert schema.read_bytes() == expected
