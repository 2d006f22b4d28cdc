"""`GitFiles` behaves like a checkout of the same tree."""

from pathlib import Path

import pytest

from tilerules.compare.git_files import GitFiles
from tilerules.core.frontend.files import DirectoryFiles, ExternalLinkError, iter_descendants

LINK_TARGETS = {
    "pack/sibling.yaml": "main.yaml",
    "pack/reentrant.yaml": "../../rules/pack/main.yaml",
    "pack/external.yaml": "../../external/main.yaml",
    "pack/dangling.yaml": "missing.yaml",
    "pack/loop.yaml": "loop.yaml",
    "alias": "pack",
    "external": "../external",
}


def read_outcome(files, path):
    try:
        return files.read_file(path)
    except (FileNotFoundError, ExternalLinkError) as error:
        return type(error)


def test_git_tree_resolves_links_like_its_checkout(tmp_path):
    (checkout := tmp_path / "rules").mkdir()
    (tmp_path / "external").mkdir()
    (tmp_path / "external/main.yaml").write_text("external")
    git_files, directory_files = GitFiles(checkout), DirectoryFiles(checkout)
    git_files.add_file(Path("pack/main.yaml"), b"internal")
    for path, target in LINK_TARGETS.items():
        git_files.add_file(Path(path), target.encode(), is_link=True)
    git_files.write_tree(checkout)

    paths = list(iter_descendants(git_files, Path()))
    assert paths == list(iter_descendants(directory_files, Path()))
    paths.remove(Path("external"))
    for path in [*paths, Path("alias/sibling.yaml"), Path("external/main.yaml"), Path("pack/main.yaml/child")]:
        actual, expected = (
            (files.has_path(path), files.is_link(path), read_outcome(files, path))
            for files in (git_files, directory_files)
        )
        assert actual == expected, path
    assert git_files.read_file(Path("pack/reentrant.yaml")) == b"internal"
    assert read_outcome(git_files, Path("external/main.yaml")) is ExternalLinkError


@pytest.mark.parametrize(
    ("path", "target", "expected"),
    [
        ("pack", b"x", "two entries have the same path"),
        ("pack/main.yaml/child", b"x", "a file and a directory"),
        ("link", b"", "invalid target"),
        ("link", b"a\0b", "invalid target"),
        ("link", b"x" * 5000, "invalid target"),
        ("x/" * 3000, b"x", "too long"),
    ],
    ids=["duplicate", "below_file", "empty_target", "nul_in_target", "long_target", "long_path"],
)
def test_add_file_rejects_an_entry_that_no_checkout_can_hold(tmp_path, path, target, expected):
    files = GitFiles(tmp_path)
    files.add_file(Path("pack/main.yaml"), b"")
    with pytest.raises(ValueError, match=expected):
        files.add_file(Path(path), target, is_link=True)
