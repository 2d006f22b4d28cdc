"""Profiles in the profiler's SQLite database."""

import gzip
import json
import sqlite3
from contextlib import closing

import pytest

import tilerules
from tests.support.cli import invoke_cli
from tests.support.profile_database import TILE_LAUNCH, write_database
from tilerules.core.errors import InputError
from tilerules.workloads.workload import Workload

SWIGLU_LAUNCH = {
    "opType": "DequantSwigluQuant",
    "inputShapes": '"64,512"',
    "inputDataTypes": "FLOAT16",
    "inputFormats": "ND",
    "outputShapes": '"64,256;64"',
    "outputDataTypes": "INT8;FLOAT",
    "outputFormats": "ND;ND",
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "profile #1?.db"


def read_calls(rules, path, *, merge=False, **options):
    return list(Workload(rules, path, platform="910b1", **options).calls(merge=merge))


@pytest.mark.parametrize("has_block_num", [False, True])
def test_launches_have_their_block_dim_and_duration_in_start_order(rules, path, has_block_num):
    launches = [
        TILE_LAUNCH | {"block_dim": 24, "duration_ns": 12_345},
        {"opType": "MatMul"},
        TILE_LAUNCH | {"block_dim": 8, "duration_ns": 500},
        TILE_LAUNCH | {"taskType": "AI_CPU"},
    ]
    calls = read_calls(rules, write_database(path, launches, has_block_num=has_block_num))
    assert [(call.line, call.block_dim, call.time_us) for call in calls] == [(1, 24, 12.345), (3, 8, 0.5)]
    expected = rules.evaluate(rules.case("tile", shape=[4, 3, 5], multiples=[2, 8, 30]))
    assert rules.evaluate(calls[0].case, "910b1").get_comparison_key() == expected.get_comparison_key()


def test_launches_merge_only_if_their_attributes_are_equal(rules, path):
    launches = [SWIGLU_LAUNCH | {"attrInfo": f"activate_left:{value}"} for value in (0, 1, 1)]
    calls = read_calls(rules, write_database(path, launches), merge=True)
    assert [(call.count, call.case["attrs"]["activate_left"]) for call in calls] == [(2, True), (1, False)]


@pytest.mark.parametrize(
    "attr_info",
    [
        (
            "activate_left:1|quant_mode:static|dst_type:DT_INT8|round_mode:rint|activate_dim:18446744073709551615|"
            "swiglu_mode:1|clamp_limit:5|glu_alpha:1e-05|glu_bias:0.5|IsStaticKernel:false"
        ),
        "attr_0:true|attr_1:static|attr_2:2|attr_3:rint|attr_4:-1|attr_5:1|attr_6:5.000000|attr_7:0.000010|attr_8:0.5|attr_9:7",
    ],
    ids=["named", "indexed"],
)
def test_recorded_attributes_replace_assumptions(rules, path, attr_info):
    write_database(path, [SWIGLU_LAUNCH | {"attrInfo": attr_info}, SWIGLU_LAUNCH])
    recorded, unrecorded = read_calls(rules, path, assume={"dequant_swiglu_quant.clamp_limit": 3})
    assert recorded.assumed == ()
    assert recorded.case["attrs"] == {
        "activate_left": True,
        "quant_mode": "static",
        "dst_type": 2,
        "round_mode": "rint",
        "activate_dim": -1,
        "swiglu_mode": 1,
        "clamp_limit": 5.0,
        "glu_alpha": 1e-5,
        "glu_bias": 0.5,
    }
    assert "quant_mode" in unrecorded.assumed
    assert (unrecorded.case["attrs"]["quant_mode"], unrecorded.case["attrs"]["clamp_limit"]) == ("dynamic", 3.0)


@pytest.mark.parametrize(
    ("attr_info", "expected"),
    [("input_1:7,8,30,|IsStaticKernel:false", [7, 8, 30]), ("input_1:7,8,30", [7, 8, 30]), ("input_1:", [0, 8, 30])],
)
def test_host_tensor_values_replace_inferred_values(rules, path, attr_info, expected):
    launch = TILE_LAUNCH | {"inputShapes": '"0,3,5;3"', "outputShapes": '"0,24,150"', "attrInfo": attr_info}
    (call,) = read_calls(rules, write_database(path, [launch]))
    assert call.case["inputs"]["multiples"]["value"] == expected


def test_a_malformed_attribute_invalidates_only_its_launch(rules, path):
    write_database(path, [SWIGLU_LAUNCH | {"attrInfo": "swiglu_mode:fast"}, SWIGLU_LAUNCH])
    malformed, valid = read_calls(rules, path)
    assert all(word in malformed.problem for word in ("attrInfo", "swiglu_mode", "fast"))
    assert not valid.problem


def test_a_gzipped_database_is_read(rules, path):
    path.write_bytes(gzip.compress(write_database(path, [TILE_LAUNCH]).read_bytes()))
    assert [result.status for result in tilerules.run(rules, path, platform="910b1")] == ["ok"]


def test_reading_a_wal_database_creates_and_changes_no_file(rules, path):
    with closing(sqlite3.connect(write_database(path, [TILE_LAUNCH] * 3))) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    content = path.read_bytes()
    calls = Workload(rules, path, platform="910b1").calls(merge=False)
    next(calls)
    assert list(path.parent.iterdir()) == [path]
    assert len(list(calls)) == 2
    assert path.read_bytes() == content


def test_level_0_is_an_error(rules, path):
    with pytest.raises(InputError, match="level 1 or above"):
        read_calls(rules, write_database(path, [{}, {}]))


def test_a_foreign_database_is_an_error(rules, path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE customers (name TEXT)")
    with pytest.raises(InputError, match="not a profiler database"):
        read_calls(rules, path)


@pytest.mark.parametrize("size", [16, 200, 9000])
def test_a_truncated_database_is_an_error(rules, path, size):
    path.write_bytes(write_database(path, [TILE_LAUNCH] * 200).read_bytes()[:size])
    with pytest.raises(InputError, match="cannot read the database"):
        read_calls(rules, path)


def test_run_reads_a_database(path):
    write_database(path, [TILE_LAUNCH | {"block_dim": 24}])
    output = invoke_cli("run", str(path), "--platform", "910b1", "--format", "json")
    assert [result["recorded_block_dim"] for result in json.loads(output.stdout)] == [24]


@pytest.mark.shared
def test_the_sample_databases(rules, shared):
    workload = Workload(rules, shared / "samples/profiler_level1.db", platform="910b1")
    with pytest.raises(InputError):
        list(workload.calls())
    (operator_counts,) = workload.notes.other_operators.values()
    assert operator_counts.total() == 187
    assert operator_counts["TransData"] > 0
    with pytest.raises(InputError, match="level 1 or above"):
        read_calls(rules, shared / "samples/profiler_level0.db")
