"""Builds profiler databases."""

import sqlite3
from contextlib import closing

TEXT_COLUMNS = [
    "opType",
    "taskType",
    *(f"{side}{fact}" for side in ("input", "output") for fact in ("Shapes", "DataTypes", "Formats")),
    "attrInfo",
]
TILE_LAUNCH = {
    "opType": "Tile",
    "taskType": "AI_VECTOR_CORE",
    "inputShapes": '"4,3,5;3"',
    "inputDataTypes": "FLOAT16;INT32",
    "inputFormats": "ND;ND",
    "outputShapes": '"8,24,150"',
    "outputDataTypes": "FLOAT16",
    "outputFormats": "ND",
}


def write_database(path, launches, *, has_block_num=False):
    """Write `launches`, each a dict of `TEXT_COLUMNS`, `block_dim` and `duration_ns`. Omitted text is `N/A`."""
    string_ids = {}

    def intern_string(text):
        return string_ids.setdefault(text, len(string_ids))

    block_columns = ["blockNum", "blockDim"] if has_block_num else ["blockDim"]
    columns = ["globalTaskId", *TEXT_COLUMNS, *block_columns]
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("CREATE TABLE STRING_IDS (id INTEGER PRIMARY KEY, value TEXT)")
        connection.execute("CREATE TABLE TASK (startNs INTEGER, endNs INTEGER, globalTaskId INTEGER)")
        connection.execute(f"CREATE TABLE COMPUTE_TASK_INFO ({', '.join(f'{name} INTEGER' for name in columns)})")
        # A memory copy is a task with no compute info.
        connection.execute("INSERT INTO TASK VALUES (1, 2, 0)")
        # Rows are stored in reverse, so that only the start time gives the order.
        for index, launch in reversed(list(enumerate(launches))):
            task_id, start_ns = len(launches) - index, 1_736_410_576_376_650_902 + index * 10**6
            values = [task_id, *(intern_string(launch.get(name, "N/A")) for name in TEXT_COLUMNS)]
            values += [launch.get("block_dim", 0), intern_string("32,1,1")][: len(block_columns)]
            connection.execute(f"INSERT INTO COMPUTE_TASK_INFO VALUES ({', '.join('?' * len(values))})", values)
            end_ns = start_ns + launch.get("duration_ns", 1000)
            connection.execute("INSERT INTO TASK VALUES (?, ?, ?)", (start_ns, end_ns, task_id))
        connection.executemany(
            "INSERT INTO STRING_IDS VALUES (?, ?)", zip(string_ids.values(), string_ids, strict=True)
        )
    return path
