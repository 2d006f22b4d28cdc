"""Checks properties of the whole source tree."""

import ast
import re
import runpy
import tomllib

import pytest
import yaml

from tests.support.marks import mark_slow_except
from tests.support.paths import ROOT
from tests.support.reference import PACKS, read_sample_cases
from tests.support.schemas import build_validator

RULE_FILES = sorted((ROOT / "rules").rglob("*.yaml"))


def test_committed_schemas_match_generated_schemas():
    generated = runpy.run_path(str(ROOT / "tools" / "write_schemas.py"))["render_schemas"]()
    stale = [name for name, text in generated.items() if (ROOT / "schemas" / name).read_text() != text]
    assert stale == [], "run tools/write_schemas.py"


def test_rule_files_conform_to_declared_schemas():
    texts = {file: file.read_text("utf-8") for file in RULE_FILES}
    schema_comments = {file: re.match(r"# yaml-language-server: \$schema=(\S+)", text) for file, text in texts.items()}
    assert [file for file, match in schema_comments.items() if not match] == []
    schemas = {file: (file.parent / match[1]).resolve() for file, match in schema_comments.items()}
    validators = {schema: build_validator(schema) for schema in set(schemas.values())}
    for file, text in texts.items():
        errors = validators[schemas[file]].iter_errors(yaml.load(text, yaml.CSafeLoader))
        assert [f"{file}: {error.message}" for error in errors] == []


@pytest.mark.parametrize("pack", mark_slow_except(PACKS, "tile"))
def test_cases_and_results_conform_to_schemas(rules, pack):
    case_validator = build_validator(ROOT / "schemas" / "case.schema.json")
    result_validator = build_validator(ROOT / "schemas" / "result.schema.json")
    for case in read_sample_cases(pack):
        assert list(case_validator.iter_errors(case)) == []
        assert list(result_validator.iter_errors(rules.evaluate(case).to_dict())) == []
    assert result_validator.is_valid(rules.evaluate({}).to_dict())
    assert not case_validator.is_valid({"op": "Any", "inputs": {"x": {"dtype": "int8", "shape": [64.5]}}})


def test_engine_code_contains_no_operator_name(rules):
    names = [name for pack in rules.load_packs() for name in (pack.name, *pack.interface.ops)]
    pattern = re.compile(rf"(?<![a-z])({'|'.join(names)})(?![a-z])", re.IGNORECASE)
    code = {file: ast.unparse(ast.parse(file.read_bytes())) for file in (ROOT / "engine").rglob("*.py")}
    matches_by_file = {file: pattern.findall(text) for file, text in code.items()}
    assert {file: matches for file, matches in matches_by_file.items() if matches} == {}


def test_pyproject_lists_every_subpackage():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    directories = {file.parent.relative_to(ROOT / "engine") for file in (ROOT / "engine").rglob("*.py")}
    assert {".".join(("tilerules", *directory.parts)) for directory in directories} <= set(packages)
