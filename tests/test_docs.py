"""Runs the commands and the Python in the README and the docs, each in a directory with its input files."""

import gzip
import json
import re
import shlex
import subprocess
from pathlib import Path

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.paths import ROOT
from tests.support.reference import read_sample_cases
from tests.support.workload_files import ATK, PROFILE, format_csv

PAGES = {
    str(page.relative_to(ROOT)): page.read_text("utf-8")
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
}
# The steps of a guide depend on each other, so each guide has a separate test.
BLOCKS = [
    (page, kind, text)
    for page in PAGES.keys() - {"docs/authoring.md", "docs/tuning.md"}
    for kind, text in re.findall(r"^```(\w+)\n(.*?)^```$", PAGES[page], re.MULTILINE | re.DOTALL)
]
COMMANDS = sorted(
    line
    for _, kind, text in BLOCKS
    if kind == "sh"
    for line in re.findall(r"^(?:exec )?tilerules (.*)", text.replace("\\\n", ""), re.MULTILINE)
)
TRANSCRIPTS = sorted(
    transcript
    for _, kind, text in BLOCKS
    if kind == "console"
    for transcript in re.findall(r"^\$ tilerules (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE)
)
PROGRAMS = sorted((page, text) for page, kind, text in BLOCKS if kind == "python")
# These commands demonstrate a finding, so their exit code is 1.
FAILING_COMMAND = re.compile(r"check .*(--set|--vendor)|test .*--set")
# A command line or an API call that searches or tests whole bundled packs, or that embeds the chart library.
SLOW_CODE = re.compile(r"\A(check|test|whatif)\b|--out \S+\.html|tilerules\.(check|test|whatif|diff)\(")


def get_marks(code):
    return [pytest.mark.slow] if SLOW_CODE.search(code) else []


@pytest.fixture(autouse=True)
def write_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("kernel_details.csv", "op_summary.csv"):
        Path(name).write_text(format_csv(PROFILE))
    Path("shapes.csv").write_text("tokens,hidden\n4096,7168\n")
    Path("atk_aclnnRepeat.json").write_text(json.dumps(ATK))
    Path("cases.jsonl.gz").write_bytes(
        gzip.compress("\n".join(map(json.dumps, read_sample_cases("tile")[:5])).encode())
    )


def run_documented_command(line):
    arguments = shlex.split(line, comments=True)
    if arguments[0] == "diff":
        for name in ("rules", "old", "new"):
            tilerules.init(name, ["tile"])
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for command in ("init -q -b main", "add rules", "commit -q -m rules"):
            subprocess.run([*git, *command.split()], check=True)
    elif "--rules my-rules" in line:
        tilerules.init("my-rules", ["scale"])
    return invoke_cli(*arguments)


@pytest.mark.parametrize("line", [pytest.param(line, marks=get_marks(line)) for line in COMMANDS])
def test_documented_command_exits_with_expected_code(line):
    cli_result = run_documented_command(line)
    assert cli_result.exit_code == bool(FAILING_COMMAND.match(line)), cli_result.output


@pytest.mark.parametrize(
    ("line", "expected"),
    [pytest.param(line, expected, id=line, marks=get_marks(line)) for line, expected in TRANSCRIPTS],
)
def test_documented_command_prints_sample_output(line, expected):
    actual = run_documented_command(line).stdout
    if expected.endswith("\n...\n"):
        expected = expected.removesuffix("...\n")
        actual = actual[: len(expected)]
    assert actual == expected


@pytest.mark.parametrize(
    ("page", "program"), [pytest.param(page, text, id=page, marks=get_marks(text)) for page, text in PROGRAMS]
)
def test_documented_program_raises_no_error(page, program):
    exec(compile(program, page, "exec"), {})


def test_relative_links_have_existing_targets():
    def collect_anchors(text):
        headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    broken_links = []
    for page, text in PAGES.items():
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", text):
            target = (ROOT / page).parent / file if file else ROOT / page
            if not target.exists() or (anchor and anchor not in collect_anchors(target.read_text("utf-8"))):
                broken_links.append(f"{page}: {file}#{anchor}")
    assert broken_links == []
