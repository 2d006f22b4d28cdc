"""Validates data against a schema file, as an editor does."""

import json
from functools import cache
from pathlib import Path

from jsonschema import Draft202012Validator
from referencing import Registry, Resource


def _read_schema(uri):
    return Resource.from_contents(json.loads(Path.from_uri(uri).read_bytes()))


def build_validator(schema_path):
    """Return a validator that resolves each `$ref` relative to `schema_path`, and reads only local files."""
    uri = schema_path.resolve().as_uri()
    Draft202012Validator.check_schema(json.loads(schema_path.read_bytes()))
    registry = Registry(retrieve=cache(_read_schema))
    return Draft202012Validator({"$ref": uri}, registry=registry)
