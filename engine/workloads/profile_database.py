"""Reads the Ascend profiler's SQLite database as the rows of a CSV profile."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import IO

from ..core.errors import InputError
from .csv_reader import CsvHeader
from .files import SQLITE_SIGNATURE, format_file_name
from .import_rules import normalize_name
from .profiles import ATTR_INFO_COLUMN

# CSV title -> the column of COMPUTE_TASK_INFO that holds an id into STRING_IDS
_TEXT_COLUMNS = frozendict(
    {
        "Type": "opType",
        "Task Type": "taskType",
        "Input Shapes": "inputShapes",
        "Input Data Types": "inputDataTypes",
        "Input Formats": "inputFormats",
        "Output Shapes": "outputShapes",
        "Output Data Types": "outputDataTypes",
        "Output Formats": "outputFormats",
        ATTR_INFO_COLUMN: "attrInfo",
    }
)
_REQUIRED_TABLES = ("STRING_IDS", "TASK", "COMPUTE_TASK_INFO")


def build_database_header(file: str) -> CsvHeader:
    """Return the header of the rows that `iter_database_rows` yields."""
    titles = [*_TEXT_COLUMNS, "Block Dim", "Duration(us)"]
    return CsvHeader(file, 0, ",", titles, list(map(normalize_name, titles)))


def iter_database_rows(path: str, stream: IO[bytes]) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each kernel launch in the database `path`, in order of start time.

    `stream` is the decompressed content of `path`.
    """
    file = format_file_name(path)
    try:
        with ExitStack() as stack:
            if not _is_plain_database(path):
                # SQLite seeks, so a pipe or a gzip file needs a copy.
                path = str(Path(stack.enter_context(tempfile.TemporaryDirectory())) / "profile.db")
                with Path(path).open("wb") as copy:
                    shutil.copyfileobj(stream, copy)
            # `immutable` takes no lock and creates no journal file, so the directory may be read-only.
            uri = f"{Path(path).resolve().as_uri()}?mode=ro&immutable=1"
            connection = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            for number, row in enumerate(connection.execute(_build_query(connection, file)), 1):
                yield number, list(map(str, row))
    except sqlite3.Error as error:
        raise InputError(f"cannot read the database {file}: {error}") from None


def _is_plain_database(path: str) -> bool:
    if path == "-" or not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return stream.read(len(SQLITE_SIGNATURE)) == SQLITE_SIGNATURE


def _build_query(connection: sqlite3.Connection, file: str) -> str:
    """Validate the schema and the profiling level, and return the query for the rows."""
    tables = {name for (name,) in connection.execute("SELECT upper(name) FROM sqlite_master WHERE type = 'table'")}
    for table in _REQUIRED_TABLES:
        if table not in tables:
            raise InputError(
                f"{file} is not a profiler database with kernel launches: it has no table {table}",
                hint="pass msprof_TIMESTAMP.db or ascend_pytorch_profiler.db",
            )
    columns = {name for (name,) in connection.execute("SELECT name FROM pragma_table_info('COMPUTE_TASK_INFO')")}
    has_shapes_query = f"SELECT max({_build_text_lookup('inputShapes')} != 'N/A') FROM COMPUTE_TASK_INFO AS info"
    if connection.execute(has_shapes_query).fetchone() == (0,):
        raise InputError(
            f"{file} is a profile with no shapes", hint="record it at level 1 or above, with shapes enabled"
        )
    texts = [
        "'N/A'" if column == "attrInfo" and column not in columns else _build_text_lookup(column)
        for column in _TEXT_COLUMNS.values()
    ]
    # Where `blockNum` exists, `blockDim` is a string id of SIMT thread counts.
    block_dim_column = "blockNum" if "blockNum" in columns else "blockDim"
    return f"""
        SELECT {", ".join(texts)}, coalesce(info.{block_dim_column}, 'N/A'),
            CASE WHEN task.endNs >= task.startNs THEN (task.endNs - task.startNs) / 1000.0 ELSE 'N/A' END
        FROM TASK AS task JOIN COMPUTE_TASK_INFO AS info USING (globalTaskId)
        ORDER BY task.startNs, globalTaskId
    """


def _build_text_lookup(column: str) -> str:
    return f"coalesce((SELECT value FROM STRING_IDS WHERE id = info.{column}), 'N/A')"
