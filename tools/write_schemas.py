"""Writes `schemas/` from the records that the engine reads and writes."""

import json
from pathlib import Path
from typing import Any

import msgspec

from tilerules.analysis.lint.findings import CheckResult
from tilerules.compare.model import Comparison
from tilerules.core.frontend.migrate import CURRENT_FORMAT
from tilerules.core.frontend.syntax import (
    STEP_KINDS,
    ExamplesFile,
    KnobsFile,
    MeasuresFile,
    PackFile,
    PlatformsFile,
    StageFile,
)
from tilerules.core.frontend.validate import STEP_SCHEMA_FILE_NAME, get_schema_file_name
from tilerules.core.ir.result import Result
from tilerules.core.runtime.case import TENSOR, define_case_record
from tilerules.sweep.sweeper import Sweep
from tilerules.tune.experiment import Experiment
from tilerules.tune.model import TuneResult
from tilerules.workloads.syntax import SourcesFile, WorkloadFile

SCHEMA_DIRECTORY = Path(__file__).parent.parent / "schemas"
_DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def _build_step_schema() -> dict[str, Any]:
    """Return the schema of a step. As in the loader, the first key of `STEP_KINDS` that it has selects its kind."""
    schema: dict[str, Any] = {"anyOf": [{"required": [key]} for key in STEP_KINDS]}
    for key, kind in reversed(STEP_KINDS.items()):
        schema = {"if": {"required": [key]}, "then": {"$ref": f"#/$defs/{kind.__name__}"}, "else": schema}
    _, definitions = msgspec.json.schema_components(STEP_KINDS.values(), schema_hook=lambda _: {"$ref": "#"})
    return {**_DIALECT, "type": "object", **schema, "$defs": definitions}


def _build_schema(record: Any) -> dict[str, Any]:
    # No schema has an `$id`, so this reference is relative to the file, in every copy of the directory.
    (root,), definitions = msgspec.json.schema_components(
        [record], schema_hook=lambda _: {"$ref": STEP_SCHEMA_FILE_NAME}
    )
    if record is PackFile:
        # An editor reads the format as a number. The schemas describe only the current format.
        definitions["PackFile"]["properties"]["format"]["enum"] = [str(CURRENT_FORMAT), CURRENT_FORMAT]
    return {**_DIALECT, **root, "$defs": definitions}


def render_schemas() -> dict[str, str]:
    """Return the text of each schema file by name."""
    pack_records = (PackFile, StageFile, KnobsFile, MeasuresFile, SourcesFile, ExamplesFile)
    records = (*pack_records, PlatformsFile, WorkloadFile, Result)
    files = {get_schema_file_name(record): _build_schema(record) for record in records}
    files[STEP_SCHEMA_FILE_NAME] = _build_step_schema()
    files["check.schema.json"] = _build_schema(CheckResult)
    files["sweep.schema.json"] = _build_schema(Sweep)
    files["comparison.schema.json"] = _build_schema(Comparison)
    files["experiment.schema.json"] = _build_schema(Experiment)
    files["tune.schema.json"] = _build_schema(TuneResult)
    tensors = dict[str, TENSOR | None]
    files["case.schema.json"] = _build_schema(
        define_case_record(str, tensors, tensors, dict[str, bool | int | float | str])
    )
    return {name: json.dumps(schema, indent=1) + "\n" for name, schema in files.items()}


if __name__ == "__main__":
    for name, text in render_schemas().items():
        (SCHEMA_DIRECTORY / name).write_text(text)
