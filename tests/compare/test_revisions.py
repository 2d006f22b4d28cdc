"""`diff` reads rules from git revisions and the index without modifying the repository."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

import tilerules
from tests.support.cli import assert_reproduces, invoke_cli
from tests.support.toy import write_edited_pack


def run_git(*arguments, stdin=None):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
    return subprocess.run(command, input=stdin, capture_output=True, text=True, check=True).stdout.strip()


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(name, raising=False)
    (temporary_directory := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary_directory))
    monkeypatch.setattr(tempfile, "tempdir", str(temporary_directory))
    monkeypatch.chdir(write_edited_pack(tmp_path / "repository" / "rules").parent)
    run_git("init")
    run_git("add", ".")
    run_git("commit", "-m", "first")
    return Path.cwd()


def read_file_states(directory):
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.rglob("*") if path.is_file()}


def test_diff_by_default_compares_head_with_working_tree_and_modifies_nothing(repository):
    assert tilerules.diff().verdict == "same"
    write_edited_pack(repository / "rules", "value: 64", "value: 70")
    before = read_file_states(repository.parent)
    result = tilerules.diff(effort=0.1)
    assert (result.verdict, result.old, result.new) == ("changed", "HEAD", "rules")
    assert read_file_states(repository.parent) == before
    assert_reproduces(result.examples[0])


def test_diff_staged_reads_index_instead_of_working_tree(repository, monkeypatch):
    write_edited_pack(repository / "rules", "value: 64", "value: 70")
    assert invoke_cli("diff", "--staged", "--fail-on", "change").exit_code == 0
    run_git("add", ".")
    write_edited_pack(repository / "rules")
    monkeypatch.chdir(repository / "rules" / "toy")
    assert invoke_cli("diff", "--staged", "--fail-on", "change").exit_code == 1


def test_diagnostic_in_revision_includes_commit(repository):
    write_edited_pack(repository / "rules", "2..3", "2..nine")
    run_git("commit", "-am", "second")
    result = invoke_cli("diff", "HEAD~1", "HEAD")
    assert result.exit_code == 2
    assert f"{run_git('rev-parse', 'HEAD')[:12]}:rules/toy/main.yaml:6:" in result.stderr


@pytest.mark.parametrize(
    "name", ["--output=x", "nowhere", "HEAD:../rules", "HEAD:/rules", "HEAD:x", "^HEAD", "a" * 5000, ""]
)
def test_diff_rejects_invalid_revision_name(repository, name):
    before = read_file_states(repository)
    result = invoke_cli("diff", "--", name, "rules")
    assert (result.exit_code, result.stderr[:7], read_file_states(repository)) == (2, "error: ", before)


def test_diff_rejects_external_link_in_revision(repository):
    secret = repository.parent / "secret.yaml"
    secret.write_text("steps: [{let: {hidden_word: }}]")
    (repository / "rules/toy/main.yaml").unlink()
    (repository / "rules/toy/main.yaml").symlink_to(secret)
    run_git("commit", "-am", "second")
    result = invoke_cli("diff", "HEAD~1", "HEAD")
    assert (result.exit_code, "links outside" in result.stderr, "hidden_word" in result.stderr) == (2, True, False)


@pytest.mark.parametrize("entry_name", ["..", "link"])
def test_diff_of_malformed_tree_writes_no_external_file(repository, entry_name):
    (outside := repository.parent / "outside").mkdir()
    blob, link = (run_git("hash-object", "-w", "--stdin", stdin=text) for text in ("a: 1", str(outside)))
    inner = run_git("mktree", stdin=f"100644 blob {blob}\tplanted.yaml\n")
    rules = run_git("mktree", stdin=f"120000 blob {link}\tlink\n040000 tree {inner}\t{entry_name}\n")
    commit = run_git("commit-tree", "-m", "forged", run_git("mktree", stdin=f"040000 tree {rules}\trules\n"))
    assert invoke_cli("diff", commit).exit_code == 2
    assert list(repository.parent.rglob("planted.yaml")) == []


def list_edit_actions(*arguments):
    result = invoke_cli("diff", *arguments, "--format", "json")
    return result.exit_code, [edit["action"] for pack in json.loads(result.stdout)["packs"] for edit in pack["edits"]]


@pytest.mark.parametrize("has_commit", [False, True])
def test_diff_staged_passes_for_commit_that_adds_rules(repository, has_commit):
    # A division by zero is a risk in a new pack too.
    write_edited_pack(repository / "rules", "ceil_div(rows, cores)", "ceil_div(rows, max(cores, 1))")
    run_git("add", ".")
    run_git("update-ref", "-d", "HEAD")
    if has_commit:
        run_git("update-ref", "HEAD", run_git("commit-tree", "-m", "empty", run_git("mktree", stdin="")))
    assert list_edit_actions("--staged", "--fail-on", "risk") == (0, ["added"])


@pytest.mark.slow
def test_diff_reports_removal_of_all_packs(repository):
    run_git("rm", "-r", "rules")
    assert list_edit_actions() == list_edit_actions("--staged") == (0, ["removed"])
    run_git("commit", "-m", "second")
    assert list_edit_actions("HEAD~1", "HEAD") == (0, ["removed"])


@pytest.mark.parametrize("arguments", [[], ["--staged"], ["HEAD", "HEAD"]])
def test_diff_fails_if_neither_side_has_rules_directory(repository, arguments):
    result = invoke_cli("diff", *arguments, "--rules", "rulez")
    assert (result.exit_code, "`rulez`; select the rules directory with `--rules rules`" in result.stderr) == (2, True)


def test_diff_uses_only_tracked_rules_directory_or_lists_candidates(repository):
    run_git("mv", "rules", "my-rules")
    run_git("commit", "-m", "second")
    assert tilerules.diff().new == "my-rules"
    write_edited_pack(repository / "more" / "packs")
    run_git("add", ".")
    assert "`--rules more/packs` or `--rules my-rules`" in invoke_cli("diff").stderr


@pytest.mark.parametrize("sides", [[], ["HEAD"], ["--staged"]])
def test_file_argument_in_side_position_is_workload(repository, sides):
    Path("calls.json").write_text(json.dumps(tilerules.Rules("rules").case("toy")))
    Path("HEAD").write_text("The revision takes precedence.")
    result = json.loads(invoke_cli("diff", *sides, "calls.json", "--format", "json").stdout)
    assert (result["old"], result["workloads"], result["cases"]) == ("HEAD", ["calls.json"], 1)


@pytest.mark.slow
def test_staged_side_reports_working_tree_path_and_reproduces_from_index(repository):
    write_edited_pack(repository / "rules", "value: 64", "value: 70")
    run_git("add", ".")
    write_edited_pack(repository / "rules")
    result = tilerules.diff("HEAD", ":", effort=0.1)
    assert result.risks[0].message.endswith("increase it in rules/toy/pack.yaml")
    assert_reproduces(result.examples[0])


@pytest.mark.parametrize("submodule_path", ["rules", "rules/toy"])
def test_diff_rejects_rules_in_submodule(repository, submodule_path):
    run_git("rm", "-r", "--cached", "rules")
    for arguments in (["init"], ["add", "."], ["commit", "-m", "inner"]):
        run_git("-C", submodule_path, *arguments)
    run_git("add", submodule_path)
    run_git("commit", "-m", "second")
    with pytest.raises(tilerules.TileRulesError, match=f"`{submodule_path}` is a submodule"):
        tilerules.diff()


def test_diff_staged_reports_merge_conflict(repository):
    blob = run_git("rev-parse", "HEAD:rules/toy/main.yaml")
    run_git("rm", "--cached", "rules/toy/main.yaml")
    run_git(
        "update-index",
        "--index-info",
        stdin="".join(f"100644 {blob} {stage}\trules/toy/main.yaml\n" for stage in (2, 3)),
    )
    assert "`rules/toy/main.yaml` has a merge conflict" in invoke_cli("diff", "--staged").stderr


def test_missing_revision_error_mentions_shallow_clone(repository, monkeypatch):
    run_git("commit", "--allow-empty", "-m", "second")
    run_git("clone", "--depth", "1", repository.as_uri(), "../shallow")
    monkeypatch.chdir("../shallow")
    assert "this clone is shallow" in invoke_cli("diff", "HEAD^", "HEAD").stderr


def test_submodule_without_a_pack_is_ignored(repository):
    (repository / "rules/notes").mkdir()
    for arguments in (["init"], ["commit", "--allow-empty", "-m", "inner"]):
        run_git("-C", "rules/notes", *arguments)
    run_git("add", "rules/notes")
    run_git("commit", "-m", "second")
    assert tilerules.diff().verdict == tilerules.diff("HEAD", ":").verdict == "same"


@pytest.mark.parametrize("object_filter", ["blob:none", "tree:0"])
def test_partial_clone_error_has_a_command_that_fetches_the_files(repository, monkeypatch, object_filter):
    write_edited_pack(repository / "rules", "value: 64, range", "value: 64,  range")
    run_git("commit", "-am", "second")
    run_git("config", "uploadpack.allowFilter", "true")
    run_git("clone", f"--filter={object_filter}", repository.as_uri(), "../clone")
    monkeypatch.chdir("../clone")
    message = invoke_cli("diff", "HEAD~1").stderr
    assert "this is a partial clone" in message
    run_git(*message.split("`")[-2].split()[1:])
    assert tilerules.diff("HEAD~1").verdict == "same"
