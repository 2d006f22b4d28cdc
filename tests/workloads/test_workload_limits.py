"""The size limit applies to each call, and not to the workload file."""

import io
import json
import sys
from types import SimpleNamespace

import pytest

import tilerules
from tests.support.workload_files import KNOBS, PROFILE, TTK, format_csv
from tilerules import TileRulesError

MAX_BYTES = 2**20
CSV_TABLES = {"profile": PROFILE, "ttk": TTK, "knobs": KNOBS}
CASE = {"op": "DynamicQuant", "inputs": {"x": {"dtype": "float16", "shape": [8, 64]}}}


class RepeatingStream(io.RawIOBase):
    """A stream of `prefix`, then many copies of `repeated_text`. Reading to its end fails the test."""

    def __init__(self, prefix, repeated_text):
        self._content = io.BytesIO((prefix + repeated_text * (8 * MAX_BYTES // len(repeated_text))).encode())

    def readinto(self, buffer):
        return self._content.readinto(buffer) or pytest.fail("the reader continued past the limit")

    def readable(self):
        return True


OVERSIZED_INPUTS = {
    **{
        f"{kind}-{name}": (format_csv(rows[:1]), repeated_text, "line 2: this row is over the limit of 1 MB")
        for kind, rows in CSV_TABLES.items()
        for name, repeated_text in (("line", "a"), ("cells", ","), ("quoted-cells", f'"{"a" * 99}\n",'))
    },
    "json-text": ('[{"id": "', "a", "over the limit of 1 MB"),
    "json-list": ('[{"id": [', "1,", "over the limit of 1 MB"),
    "json-nesting": ('[{"id": ', "[", "limit of 32 levels"),
    "json-lists": ("[{},", "[", "limit of 32 levels"),
    "yaml-text": ("op: ", "a", "input:1:1: the document exceeds the size limit of 1 MB"),
}


@pytest.mark.parametrize("name", OVERSIZED_INPUTS)
def test_run_oversized_call_fails_before_end_of_input(rules, monkeypatch, name):
    prefix, repeated_text, message = OVERSIZED_INPUTS[name]
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BufferedReader(RepeatingStream(prefix, repeated_text))))
    with pytest.raises(TileRulesError, match=message):
        list(tilerules.run(rules, "-", platform="910b1"))


def run_first_call(rules, file, text):
    file.write_text(text, "utf-8")
    return next(tilerules.run(rules, file, platform="910b1"))


@pytest.mark.parametrize("template", ["{}\n", "[{}]"], ids=["jsonl", "json"])
def test_case_size_limit_is_exact(rules, tmp_path, template):
    def run_with_size(size):
        padding_size = size - len(json.dumps(CASE | {"doc": ""}))
        case = json.dumps(CASE | {"doc": "é" * 99 + "x" * (padding_size - 198)}, ensure_ascii=False)
        return run_first_call(rules, tmp_path / "cases", template.format(case))

    assert run_with_size(MAX_BYTES).status == "ok"
    assert run_with_size(MAX_BYTES + 1).message.endswith("line 1: this case is over the limit of 1 MB")


@pytest.mark.parametrize("kind", CSV_TABLES)
def test_row_size_limit_is_exact(rules, tmp_path, kind):
    def run_with_size(size):
        header, row = (
            format_csv([[*cells, last]]) for cells, last in zip(CSV_TABLES[kind], ("note", "x"), strict=False)
        )
        return run_first_call(rules, tmp_path / "sheet", header + row.rstrip().ljust(size, "x") + "\n")

    assert run_with_size(MAX_BYTES).status == "ok"
    with pytest.raises(TileRulesError, match="line 2: this row is over the limit of 1 MB"):
        run_with_size(MAX_BYTES + 1)


def test_yaml_size_limit_applies_per_case(rules, tmp_path):
    file = tmp_path / "cases.yaml"
    file.write_text(f"- {json.dumps(CASE | {'doc': 'x' * (MAX_BYTES - 200)})}\n" * 4)
    assert [result.status for result in tilerules.run(rules, file, platform="910b1")] == ["ok"] * 4
