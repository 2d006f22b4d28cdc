"""Fixtures that write and run workload files."""

import pytest

import tilerules


@pytest.fixture
def write_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write_file(content, name="calls"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return write_file


@pytest.fixture
def run_content(rules, write_file):
    def run_content(content, name="calls", **options):
        return list(tilerules.run(rules, write_file(content, name), **{"platform": "910b1", **options}))

    return run_content


@pytest.fixture(scope="module")
def cases(rules):
    return [{"id": f"c{rows}", **rules.case("tile", shape=[rows, 3, 5], multiples=[2, 8, 30])} for rows in (1, 4, 9)]
