"""Discovery of the rules directory, and the guards that depend on it."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import tilerules
from tests.support.cli import invoke_command_line
from tilerules.analysis.commands import format_shell_command
from tilerules.core.frontend import source as source_module


def replace_text(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))


def tune_pack(directory):
    file = Path(directory, "scale/cores.yaml")
    value = next(iter(tilerules.Rules(directory).get_pack("scale").params.values())).value
    replace_text(file, f"value: {value}", f"value: {value * 2}")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """Enter a project with the small pack `rules/scale` and an empty `src/kernels`."""
    directory = tmp_path / "project"
    tilerules.init(directory / "rules", ["scale"], new=True)
    (directory / "src/kernels").mkdir(parents=True)
    monkeypatch.chdir(directory)
    return directory


@pytest.mark.parametrize(
    ("working_directory", "expected"),
    [(".", "rules"), ("src/kernels", "../../rules"), ("rules", "."), ("rules/scale", ".."), ("..", "bundled")],
)
def test_load_finds_nearest_rules_directory(monkeypatch, working_directory, expected):
    monkeypatch.chdir(working_directory)
    assert tilerules.Rules().source.label == expected


def test_discovery_selects_nearest_directory_and_skips_unrelated_one(monkeypatch):
    tilerules.init("src/rules", ["shift"], new=True)
    Path("src/kernels/rules").mkdir()
    Path("src/kernels/rules/lint.yaml").write_text("{}")
    monkeypatch.chdir("src/kernels")
    assert [pack.name for pack in tilerules.load().load_packs()] == ["shift"]


def test_discovery_inside_directory_with_other_name_finds_it(monkeypatch):
    tilerules.init("my-rules", ["shift"], new=True)
    for name in ("my-rules", "shift"):
        monkeypatch.chdir(name)
        assert list(tilerules.load().source.pack_directories) == ["shift"]


def test_discovery_finds_standalone_pack_only_from_inside(project, monkeypatch):
    shutil.copytree("rules/scale", project.parent / "scale")
    monkeypatch.chdir(project.parent)
    assert tilerules.Rules().source.is_bundled
    monkeypatch.chdir("scale")
    assert list(tilerules.load().source.pack_directories) == ["scale"]


def test_bundled_packs_are_used_on_request():
    assert "tile" in tilerules.Rules(bundled=True).source.pack_directories
    assert invoke_command_line("show --platforms --bundled").stdout.endswith("rules: bundled\n")
    assert "the rules directory is `rules`" in invoke_command_line("eval tile").stderr
    assert "not both" in invoke_command_line("show --bundled --rules rules").stderr
    assert [pack.is_new for pack in tilerules.init("copy", ["tile"])] == [False]


@pytest.mark.parametrize(
    "command",
    [
        "eval scale --engine python",
        "explain scale --engine python",
        "show",
        "run knobs.csv --op scale --platform 910b1 --engine python",
        "sweep scale --engine python",
        "whatif scale --to-rules ../rules --engine python",
        "check",
        "test --engine python",
        "diff ../rules ../rules",
    ],
)
def test_text_output_names_directory(monkeypatch, command):
    monkeypatch.chdir("src")
    Path("knobs.csv").write_text("dtype\nfloat16\n")
    output = invoke_command_line(command)
    assert output.exit_code == 0, output.output
    assert output.stdout.splitlines()[-1].startswith("rules: ../rules")


def test_update_and_write_options_edit_discovered_directory(monkeypatch):
    monkeypatch.chdir("src")
    replace_text("../rules/scale/examples.yaml", "block_dim: 48", "block_dim: 47")
    assert invoke_command_line("test --engine python").exit_code == 1
    assert invoke_command_line("test --engine python --update").exit_code == 0
    assert "block_dim: 47" not in Path("../rules/scale/examples.yaml").read_text()
    name, param = next(iter(tilerules.load().get_pack("scale").params.items()))
    assert invoke_command_line(f"whatif scale --set {name}={param.value * 2} --write --engine python").exit_code == 0
    assert tilerules.load().get_pack("scale").params[name].value == param.value * 2


@pytest.mark.parametrize("command", ["test --update", "whatif --set scale.unused=1 --write"])
@pytest.mark.parametrize("option", ["--bundled", "", "--rules rules"])
def test_installed_packs_are_never_written(project, monkeypatch, command, option):
    monkeypatch.setattr(source_module, "_PACKAGE_DIRECTORY", project.resolve())
    output = invoke_command_line(f"{command} {option}")
    assert output.exit_code == 2
    assert "bundled with the package" in output.stderr


def test_reproduction_command_selects_same_rules(rules, project, monkeypatch):
    assert format_shell_command("eval", rules, "tile", ["tile"]) == "tilerules eval tile --bundled"
    assert format_shell_command("eval", tilerules.Rules(), "scale", ["scale"]) == "tilerules eval scale --rules rules"
    monkeypatch.chdir(project.parent)
    assert format_shell_command("eval", rules, "tile", ["tile"]) == "tilerules eval tile"


def test_single_pack_uses_sibling_platforms_file_in_every_revision():
    replace_text("rules/platforms.yaml", "Ascend910B2:", "MyChip:")
    assert "MyChip" in tilerules.load("rules/scale").platforms
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ("init -q", "add rules", "commit -q -m rules"):
        subprocess.run([*git, *command.split()], check=True)
    replace_text("rules/platforms.yaml", "MyChip:", "NextChip:")
    unpacked = invoke_command_line("diff --rules rules/scale --unpack HEAD").stdout.strip()
    try:
        assert "MyChip" in tilerules.load(unpacked).platforms
    finally:
        shutil.rmtree(unpacked)


def test_export_replaces_only_files_of_same_directory(project, monkeypatch):
    shutil.copytree("rules", "other")
    assert invoke_command_line("export scale --out generated").stderr == "rules: rules\n"
    tune_pack("rules")
    monkeypatch.chdir("src")
    assert invoke_command_line("export scale --out ../generated --check").exit_code == 1
    assert invoke_command_line("export scale --out ../generated").exit_code == 0
    monkeypatch.chdir(project)
    tuned_header = Path("generated/scale.h").read_text()
    assert tuned_header == tilerules.load().export("scale")["scale.h"]

    output = invoke_command_line("export scale --out generated --rules other")
    assert output.exit_code == 2
    assert "came from `rules/scale`, and this export uses `other/scale`; specify --force" in output.stderr
    assert Path("generated/scale.h").read_text() == tuned_header
    assert invoke_command_line("export scale --out generated --rules other --force").exit_code == 0
    assert Path("generated/scale.h").read_text() != tuned_header


def test_export_origin_is_valid_in_another_clone(project, monkeypatch):
    invoke_command_line("export scale --out generated")
    assert json.loads(Path("generated/.scale.origin.json").read_text())["pack_directory"] == "../rules/scale"
    monkeypatch.chdir(shutil.copytree(project, project.parent / "clone"))
    assert invoke_command_line("export scale --out generated --check").exit_code == 0
    tune_pack("rules")
    assert invoke_command_line("export scale --out generated --rules rules/scale").exit_code == 0


@pytest.mark.parametrize("record", [None, "invalid JSON", '{"pack_directory": "../rules/scale", "digest": "0"}'])
def test_export_keeps_file_of_unknown_origin(record):
    invoke_command_line("export scale --out generated")
    origin_path = Path("generated/.scale.origin.json")
    origin_path.unlink()
    if record:
        origin_path.write_text(record)
    tune_pack("rules")
    output = invoke_command_line("export scale --out generated")
    assert output.exit_code == 2
    assert "does not record" in output.stderr
