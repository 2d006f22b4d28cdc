"""Runs the commands and applies the files and edits of `docs/authoring.md`, in an empty directory."""

import re
from pathlib import Path

from tests.support.cli import invoke_command_line
from tests.support.paths import ROOT

GUIDE = ROOT / "docs" / "authoring.md"
BLOCK = re.compile(r"^```(\w+) ?(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def apply_edits(text):
    for name, hunks in re.findall(r"^--- (\S+)\n(.*?)(?=^--- |\Z)", text, re.MULTILINE | re.DOTALL):
        for hunk in hunks.split("@@\n"):
            old, new = (
                "".join(line[1:] for line in hunk.splitlines(True) if line[0] != excluded_sign)
                for excluded_sign in "+-"
            )
            content = Path(name).read_text("utf-8")
            assert content.count(f"\n{old}") == 1, hunk
            Path(name).write_text(content.replace(f"\n{old}", f"\n{new}"), "utf-8")


def run_guide(page, exit_codes):
    """Return `page` with the actual outputs of its commands, and append their exit codes to `exit_codes`."""

    def run_block(block):
        kind, file, text = block.groups()
        if kind == "yaml":
            Path(file).write_text(text, "utf-8")
        elif kind == "diff":
            apply_edits(text)
        else:
            assert kind == "console"
            lines = re.findall(r"^\$ tilerules (.*)$", text, re.MULTILINE)
            runs = [invoke_command_line(line) for line in lines]
            exit_codes.extend(run.exit_code for run in runs)
            transcript = "".join(f"$ tilerules {line}\n{run.output}" for line, run in zip(lines, runs, strict=True))
            return f"```console\n{transcript}```"
        return block[0]

    return BLOCK.sub(run_block, page)


def test_guide_outputs_match_actual_outputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page, exit_codes = GUIDE.read_text("utf-8"), []
    # The number of calls that a search tries depends on the version of z3, so it is masked.
    calls_tried = re.compile(r"(?<=\d  ) *[\d,]{5,}$|[\d,]+(?= calls tried)", re.MULTILINE)
    assert calls_tried.sub("N", run_guide(page, exit_codes)) == calls_tried.sub("N", page)
    assert exit_codes == [0, 0, 1, 0, 1, 0, 1, 0, 0, 0]
    assert "blockElems" in Path("generated/scale.h").read_text("utf-8")
