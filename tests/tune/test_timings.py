"""Reading timings from knob files, TTK result files, experiment directories and profiles."""

import csv
import io
import json
import struct
from pathlib import Path

import polars as pl
import pytest

import tilerules
from tests.support.cann_context import build_c_struct
from tests.support.profile_database import TILE_LAUNCH, write_database
from tilerules.core.errors import InputError
from tilerules.core.ir.steps import StructField, StructLayout
from tilerules.core.ir.struct_codec import encode_struct, has_field_values
from tilerules.tune.records import RecordedPlan
from tilerules.tune.timings import matches_result, read_timings

TTK_ROW = {
    "testcase_name": "tile_1",
    "op_name": "tile",
    "input_shapes": "((4, 3, 5), (3,))",
    "input_dtypes": "('float16', 'int32')",
    "output_shapes": "((8, 24, 150),)",
    "output_dtypes": "('float16',)",
    "attributes": "{'multiples': [2, 8, 30]}",
    "dyn_perf_us": "12.5",
    "dyn_block_dim": "24",
    "dyn_tiling_key": "26 (0x000000000000001a)",
    "dyn_tiling_data": "(5, -1)",
    "bin_perf_us": "BIN_OFF",
    "bin_block_dim": "SUPPRESSED",
    "bin_tiling_key": "BIN_OFF (BIN_OFF)",
    "bin_tiling_data": "('BIN_OFF', False)",
    "cst_perf_us": "CST_OFF",
    "cst_block_dim": "SUPPRESSED",
    "perf_status": "PASS",
    "precision_status": "PASS",
    "memory_oob_status": "PASS",
    "soc": "Ascend910B3",
}
TTK_PLAN = RecordedPlan(tiling_key=26, block_dim=24, tiling_data=b"\x05\0\0\0\xff\xff\xff\xff")


def format_ttk_result(*row_changes, delimiter=","):
    stream = io.StringIO()
    writer = csv.DictWriter(stream, TTK_ROW, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(TTK_ROW | changes for changes in row_changes)
    return stream.getvalue()


def list_durations(timing_set):
    return [duration for timing in timing_set.timings for duration in timing.durations_us]


def build_c_instance(layout, values):
    fields = {name: tuple(value) if isinstance(value, list) else value for name, value in values.items()}
    return build_c_struct(layout)(**fields)


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def read_text(rules):
    def read_text(text, suffix="", *, op="tile", platform="910b1"):
        Path("t.csv").write_text(text)
        return read_timings(rules, op, [f"t.csv{suffix}"], platform=platform)

    return read_text


def test_a_knob_file_gives_calls_plans_counts_and_durations(rules, read_text):
    first, second, third = read_text(
        "shape,dtype,platform,Template,tiling_key,block_dim,count,Duration_us\n"
        "4x8,fp16,,DmaBuild,0x1A,8.0,3,1.5\n"
        '"[4, 8]",,910B1,,18446744073709551615,,,2e3\n'
        "4x8,fp16,910b3,default,,,,7\n"
    ).timings
    assert first.case == rules.case("tile", "910b1", shape=[4, 8])
    assert (first.file, first.line, first.count, first.durations_us) == ("t.csv", 2, 3, [1.5])
    assert first.plan == RecordedPlan("dmabuild", 26, 8)
    assert (second.plan, second.count, second.durations_us) == (RecordedPlan(tiling_key=2**64 - 1), 1, [2000.0])
    assert second.case is first.case
    assert third.case["platform"] == "Ascend910B3"


def test_parquet_has_typed_columns(rules):
    columns = {"shape": [[4, 8]] * 3, "tiling_key": [1, 2, 3], "duration_us": [0.1, None, float("nan")]}
    pl.DataFrame(columns).write_parquet("t.parquet")
    timing_set = read_timings(rules, "tile", ["t.parquet"], platform="910b1")
    assert [(timing.plan.tiling_key, timing.durations_us) for timing in timing_set.timings] == [(1, [0.1])]
    assert timing_set.failed_run_count == 2


def test_the_case_of_a_repeated_call_is_built_once(rules, read_text, monkeypatch):
    build_case, built_knobs = rules.case, []
    monkeypatch.setattr(rules, "case", lambda *args, **knobs: built_knobs.append(knobs) or build_case(*args, **knobs))
    rows = "".join(f"{index % 2 + 1}x8,default,{index + 1}\n" for index in range(500))
    assert list_durations(read_text(f"shape,template,duration_us\n{rows}")) == list(range(1, 501))
    # The workload builds one more case to validate the file.
    assert len(built_knobs) == 3


@pytest.mark.parametrize("title", ["one_core_max_bytes", "tile.one_core_max_bytes", "SMALL_OUTPUT_BYTES_THRESHOLD"])
def test_param_columns_extend_the_setting_of_the_file(read_text, title):
    timings = read_text(f"shape,{title},duration_us\n4x8,64,1\n4x8,,2\n", "@tile.buffer_parts=4").timings
    assert [timing.plan.params for timing in timings] == [
        {"buffer_parts": 4, "one_core_max_bytes": 64},
        {"buffer_parts": 4},
    ]


def test_an_empty_setting_means_the_rules_as_written(read_text):
    assert read_text("shape,duration_us\n4x8,1\n", "@").timings[0].plan == RecordedPlan(params=frozendict())


def test_a_file_name_may_contain_an_at_sign(rules):
    Path("run@n=1.csv").write_text("shape,template,duration_us\n4x8,default,1\n")
    timing_set = read_timings(rules, "tile", ["run@n=1.csv", "run@n=1.csv@buffer_parts=3"], platform="910b1")
    assert [timing.plan.params for timing in timing_set.timings] == [None, {"buffer_parts": 3}]


def test_a_duration_that_is_not_a_positive_number_is_a_failed_run(read_text):
    cells = ["5", "", "0", "-1", "nan", "inf", "N/A", "timeout", "E19999_ERROR", "#DIV/0!"]
    timing_set = read_text("shape,template,duration_us\n" + "".join(f"4x8,default,{cell}\n" for cell in cells))
    assert (list_durations(timing_set), timing_set.failed_run_count) == ([5], 9)
    assert any("line 3" in note for note in timing_set.notes)


def test_decimal_commas_and_digit_groups(read_text):
    assert list_durations(read_text("shape;template;Duration (µs)\n4x8;default;1,5\n4x8;default;1.234,5\n")) == [
        1.5,
        1234.5,
    ]
    assert list_durations(read_text(format_ttk_result({"dyn_perf_us": "1,5"}, delimiter=";"))) == [1.5]


def test_full_width_digits_and_exact_exponents(read_text):
    duration, block_dim = ("".join(chr(ord(character) + 0xFEE0) for character in text) for text in ("12.5", "24"))
    rows = [{"dyn_perf_us": duration, "dyn_block_dim": block_dim}, {"dyn_block_dim": "2.4E+01"}]
    timings = read_text(format_ttk_result(*rows)).timings
    assert [(timing.plan, timing.durations_us) for timing in timings] == [(TTK_PLAN, [12.5])] * 2
    assert list_durations(read_text(f"shape,template,duration_us\n4x8,default,{duration}\n")) == [12.5]


def test_rows_of_other_operators_are_skipped(read_text):
    text = "op,shape,tokens,template,duration_us\ndynamic_quant,,8,empty,1\ntile,4x8,,default,2\n"
    assert list_durations(read_text(text)) == [2]


@pytest.mark.parametrize(
    ("text", "suffix", "pattern"),
    [
        ("shape,duration_us\n4x8,1\n", "", "no column that identifies the plan"),
        ("shape,template\n4x8,default\n", "", "no column `duration_us`"),
        ("shape,template,duration_us\n4x8,,1\n", "", "line 2: the row does not identify its plan"),
        ("shape,template,duration_us\n4x8,defualt,1\n", "", "line 2: .*defualt"),
        ("shape,template,duration_us\n4x8,default,12 ms\n", "", "line 2: `duration_us` is `12 ms`"),
        ('shape,template,duration_us\n4x8,default,"1,234"\n', "", "line 2: `duration_us` is `1,234`"),
        ("shape,template,duration_us\n4x8,default,0\n", "", "no valid timing"),
        ("shape,template,duration_us\n4x8,default,1\n4xq,default,1\n", "", "line 3: .*shape"),
        ("shape,tiling_key,duration_us\n4x8,1.84467E+19,1\n", "", "line 2: .*tiling_key"),
        ("shape,block_dim,count,duration_us\n4x8,1,-2,1\n", "", "line 2: .*count"),
        ("shape,buffer_parts,duration_us\n4x8,99,1\n", "", "line 2: .*buffer_parts"),
        ("shape,buffer_parts,duration_us\n4x8,2,1\n", "@buffer_parts=3", "`buffer_parts` is given twice"),
        ("shape,duration_us\n4x8,1\n", "@buffer_prts=3", "t.csv@buffer_prts=3: .*buffer_parts"),
        ("shape,duration_us\n4x8,1\n", "@buffer_parts", "expected PARAM=VALUE"),
        ('{"op": "Tile"}\n', "", "no durations"),
        ('testcase_name,op_name,input_shapes,input_dtypes\na,tile,"((4,),)","(\'int8\',)"\n', "", "result file"),
        (format_ttk_result({"dyn_tiling_data": "(1, 2.5)"}), "", "line 2: `dyn_tiling_data` is not a tuple"),
    ],
    ids=lambda value: value[-24:],
)
def test_invalid_input_is_an_error(read_text, text, suffix, pattern):
    with pytest.raises(InputError, match=pattern):
        read_text(text, suffix)


@pytest.mark.parametrize("text", ["shape,template,duration_us\n4x8,default,1\n", format_ttk_result({"soc": ""})])
def test_the_platform_is_not_guessed(read_text, text):
    with pytest.raises(InputError, match="--platform"):
        read_text(text, platform=None)


@pytest.mark.parametrize("platform", [None, "910b1"])
@pytest.mark.parametrize("tiling_data", ["(5, -1)", "(np.int32(5), np.int32(-1))"])
def test_a_ttk_result_records_its_soc_and_plan(read_text, platform, tiling_data):
    (timing,) = read_text(format_ttk_result({"dyn_tiling_data": tiling_data}), platform=platform).timings
    assert (timing.call_id, timing.plan, timing.durations_us) == ("tile_1", TTK_PLAN, [12.5])
    assert timing.case["platform"] == "Ascend910B3"
    assert timing.case["inputs"]["multiples"]["value"] == [2, 8, 30]


def test_an_unknown_soc_requires_a_platform(read_text):
    text = format_ttk_result({"soc": "Ascend999"})
    assert read_text(text).timings[0].case["platform"] == "Ascend910B1"
    with pytest.raises(InputError, match="Ascend999"):
        read_text(text, platform=None)


def test_ttk_status_words_and_failed_checks_are_failed_runs(read_text):
    failures = [{"dyn_perf_us": word} for word in ("SUCC", "SUPPRESSED", "AIC_ERROR,TIMEOUT", "0")]
    failures += [{"precision_status": "FAIL"}, {"memory_oob_status": "FAIL"}]
    timing_set = read_text(format_ttk_result(*failures, {"dyn_tiling_data": "TILING_NOT_4BYTE_ALIGNED"}))
    assert [timing.plan for timing in timing_set.timings] == [RecordedPlan(tiling_key=26, block_dim=24)]
    assert timing_set.failed_run_count == 6


def test_an_invalid_ttk_call_is_skipped_with_a_note(read_text):
    timing_set = read_text(format_ttk_result({}, {"input_dtypes": "('float17', 'int32')"}, {"input_shapes": "(("}))
    assert len(timing_set.timings) == 1
    assert any("invalid call: 2; the first is on line 3" in note for note in timing_set.notes)


def test_ttk_files_use_one_common_build(rules):
    binary = {"bin_perf_us": "9", "bin_block_dim": "4", "bin_tiling_key": "3 (0x3)", "bin_tiling_data": "(1,)"}
    static = {"cst_perf_us": "8", "cst_block_dim": "2"}
    for name, changes in {"all": binary | static, "bin": binary, "cst": static}.items():
        Path(name).write_text(format_ttk_result(changes | ({} if name == "all" else {"dyn_perf_us": "DYN_OFF"})))

    def read_plans(*files):
        return [(timing.plan, *timing.durations_us) for timing in read_timings(rules, "tile", files).timings]

    assert read_plans("all") == [(TTK_PLAN, 12.5)]
    assert read_plans("all", "bin") == [(RecordedPlan(None, 3, 4, b"\1\0\0\0"), 9)] * 2
    assert read_plans("cst") == [(RecordedPlan(block_dim=2), 8)]
    with pytest.raises(InputError, match="no build in common"):
        read_plans("bin", "cst")


def test_an_experiment_directory_gives_each_result_its_setting(rules):
    settings = [{"params": {"buffer_parts": n}, "list": f"s{n}.csv", "result": f"s{n}_result.csv"} for n in (2, 3, 4)]
    manifest = {"op": "tile", "digest": rules.get_configured_pack("tile").pack.digest, "settings": settings}
    Path("experiment.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="none of the result files"):
        read_timings(rules, "tile", ["."])
    for name in ("s2_result.csv", "s4_result.csv"):
        Path(name).write_text(format_ttk_result({}))
    timing_set = read_timings(rules, "tile", ["."])
    first, second = timing_set.timings
    assert (first.plan.params, second.plan.params) == ({"buffer_parts": 2}, {"buffer_parts": 4})
    assert first.case is second.case
    assert timing_set.notes == ["s3_result.csv does not exist, so its setting has no timings"]
    Path("experiment.json").write_text(json.dumps(manifest | {"digest": "0"}))
    assert "have changed" in read_timings(rules, "tile", ["."]).notes[0]
    with pytest.raises(InputError, match="an experiment on `tile`"):
        read_timings(rules, "dynamic_quant", ["."])
    Path("experiment.json").write_text("{}")
    with pytest.raises(InputError, match="not a valid experiment manifest"):
        read_timings(rules, "tile", ["."])


def test_profile_rows_are_repeats_with_their_block_dim(rules):
    Path("before.csv").write_text(
        "Type,Duration(us),Block Dim,Input Shapes,Input Data Types,Input Formats,"
        "Output Shapes,Output Data Types,Output Formats\n"
        + "".join(f'Tile,{time},24,"4,3,5;3",FLOAT16;INT32,ND;ND,"8,24,150",FLOAT16,ND\n' for time in (3, "N/A", 4))
    )
    write_database("after.db", [TILE_LAUNCH | {"block_dim": 8, "duration_ns": 2500}])
    timing_set = read_timings(rules, "tile", ["before.csv", "after.db@buffer_parts=4"], platform="910b1")
    before, after = timing_set.timings
    assert (before.plan, before.count, before.durations_us) == (RecordedPlan(block_dim=24, params={}), 3, [3, 4])
    assert (after.plan, after.durations_us) == (RecordedPlan(block_dim=8, params={"buffer_parts": 4}), [2.5])
    assert before.case is after.case
    assert timing_set.failed_run_count == 1


@pytest.mark.parametrize("op", ["tile", "dynamic_quant", "dequant_swiglu_quant", "mla_prolog"])
def test_a_plan_matches_only_if_every_recorded_field_agrees(rules, op):
    pack, result = rules.get_pack(op), rules.evaluate(rules.case(op))
    (layout,) = (
        item for item in pack.structs.values() if {field.name for field in item.fields} == {*result.tiling_data}
    )
    data = bytes(build_c_instance(layout, result.tiling_data))
    assert encode_struct(layout, result.tiling_data) == data
    fields = {"template": result.template, "tiling_key": result.tiling_key, "block_dim": result.block_dim}
    assert matches_result(RecordedPlan(**fields, tiling_data=data + b"\xab" * 4), pack, result)
    for changes in (
        {"template": "other"},
        {"tiling_key": result.tiling_key + 1},
        {"block_dim": result.block_dim + 1},
        {"tiling_data": bytes([data[0] ^ 1]) + data[1:]},
        {"tiling_data": data[:-4]},
    ):
        assert not matches_result(RecordedPlan(**fields | changes), pack, result)
    assert not matches_result(RecordedPlan(), pack, rules.evaluate({"op": op}))


def test_struct_padding_follows_c_and_is_not_compared():
    fields = [("a", "uint8"), ("b", "int64"), ("c", "int16", 3), ("d", "float32"), ("e", "int8")]
    layout = StructLayout("Padded", tuple(StructField(*field) for field in fields))
    values = {"a": 255, "b": -2, "c": [1, -1], "d": 0.5, "e": -3}
    data = bytearray(encode_struct(layout, values))
    assert data == bytes(build_c_instance(layout, values))
    data[1] = data[-1] = 0xAB
    assert has_field_values(layout, bytes(data), values)
    assert not has_field_values(layout, bytes(data), values | {"c": [1, -1, 1]})


@pytest.mark.shared
def test_a_pack_that_does_not_read_the_platform_needs_none(shared):
    rules = tilerules.load(shared / "timings/rules")
    timings = read_timings(rules, "mixed_mm", [shared / "timings/mixed_mm_a100.csv.gz"]).timings
    assert len({id(timing.case) for timing in timings}) == 4299
    assert len({timing.plan for timing in timings}) == 54


@pytest.mark.shared
@pytest.mark.parametrize("name", ["ttk_result_compile_only.csv", "ttk_result_suppressed.csv"])
def test_the_result_columns_of_the_ttk_samples(read_text, shared, name):
    sample, *_ = csv.DictReader(io.StringIO((shared / "samples" / name).read_text()))
    columns = {column: sample[column] for column in TTK_ROW if column.startswith(("dyn_", "bin_", "cst_"))}
    timing_set = read_text(format_ttk_result(columns, columns | {"dyn_perf_us": "3.5"}))
    (timing,) = timing_set.timings
    assert timing_set.failed_run_count == 1
    assert (timing.plan.tiling_key, timing.plan.block_dim) == (0, 1)
    assert (
        str(tuple(word for (word,) in struct.iter_unpack("<i", timing.plan.tiling_data))) == sample["dyn_tiling_data"]
    )
