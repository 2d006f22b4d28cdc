"""`whatif` counts changed calls, builds reproducible examples, and writes params."""

import json
import shlex
from collections import Counter
from itertools import product

import msgspec
import pytest

import tilerules
from tests.support.cli import assert_reproduces, invoke_cli
from tests.support.toy import write_edited_pack
from tilerules.compare.model import Example
from tilerules.report.changes import format_headline

ROWS, WIDTHS = range(1, 121), (1, 500, 600, 2000, 3000)
SWEEP = {"rows": ROWS, "width": list(WIDTHS)}
PARAMS = {"toy.small_max": 100, "toy.buffer": 2500}


@pytest.fixture(scope="module")
def old_rules(tmp_path_factory):
    return tilerules.Rules(write_edited_pack(tmp_path_factory.mktemp("rules")))


def invoke_whatif(rules, *arguments):
    return invoke_cli("whatif", "--rules", rules.source.root, *arguments)


@pytest.mark.parametrize("source", ["sweep", "sweep in python", "knobs", "cases"])
def test_whatif_counts_match_scalar_evaluation_of_both_sides(old_rules, tmp_path, source):
    old_rules = old_rules.variant(engine="python") if source == "sweep in python" else old_rules
    new_rules = old_rules.variant(params=PARAMS)
    cases = [old_rules.case("toy", rows=rows, width=width) for rows, width in product(ROWS, WIDTHS)]
    pairs = [
        pair
        for case in cases
        if (pair := (old_rules.evaluate(case), new_rules.evaluate(case)))[0].get_comparison_key()
        != pair[1].get_comparison_key()
    ]
    file = tmp_path / "calls"
    if source == "knobs":
        file.write_text("op,rows,width\n" + "".join(f"toy,{rows},{width}\n" for rows, width in product(ROWS, WIDTHS)))
    else:
        file.write_text("".join(json.dumps(case) + "\n" for case in cases))
    if "sweep" in source:
        result = tilerules.whatif(old_rules, new_rules, sweep=SWEEP)
    else:
        result = tilerules.whatif(old_rules, new_rules, file, platform="910b1")
    assert (result.verdict, result.cases, result.changed, result.newly_refused) == ("changed", 600, len(pairs), 120)
    expected_counts = Counter((before.template, after.template or f"refused: {after.check}") for before, after in pairs)
    assert {(transition.before, transition.after): transition.calls for transition in result.moves} == expected_counts
    planned = [pair for pair in pairs if pair[1].status == "ok"]
    shifts = {shift.name: shift for shift in result.shifts}
    assert (
        shifts["block_dim"].falls
        == shifts["idle_cores"].rises
        == sum(before.block_dim > after.block_dim for before, after in planned)
    )
    assert shifts["block_dim"].mean_after == pytest.approx(sum(after.block_dim for _, after in planned) / len(planned))
    example = next(
        transition.example for transition in result.moves if (transition.before, transition.after) == ("plain", "one")
    )
    assert (example.case["inputs"]["x"]["shape"], example.cause.before, example.cause.after) == (
        [65, 1],
        "otherwise",
        "small",
    )
    assert [risk.code for risk in result.risks] == ["invariant"]


@pytest.mark.slow
def test_whatif_on_profile_reports_time_share(rules, tmp_path):
    tensors = [f"{side} {column}" for side in ("Input", "Output") for column in ("Shapes", "Data Types", "Formats")]
    small = 't,Tile,10,1,"2,8,2,1;4",FLOAT16;INT64,ND;ND,"4,16,4,2",FLOAT16,ND'
    large = 't,Tile,30,48,"8000,8;2",FLOAT16;INT64,ND;ND,"8000,16",FLOAT16,ND'
    other = 'a,Add,50,1,"1;1",FLOAT;FLOAT,ND;ND,"1",FLOAT,ND'
    header = ",".join(["Name", "Type", "Duration(us)", "Block Dim", *tensors])
    (file := tmp_path / "kernel_details.csv").write_text("\n".join([header, small, small, large, other]))
    result = tilerules.whatif(rules, rules.variant(params={"tile.one_core_max_bytes": 0}), file, platform="910b1")
    assert (result.cases, result.changed, result.time_share) == (3, 2, pytest.approx(0.2))


def test_whatif_finds_change_outside_workload(old_rules):
    result = tilerules.whatif(
        old_rules, old_rules.variant(params={"toy.small_max": 63}), sweep={"rows": "1..10"}, effort=0.1
    )
    assert (result.verdict, result.changed, result.examples[0].knobs["rows"]) == ("changed", 0, 64)
    assert tilerules.whatif(old_rules, old_rules.variant(params={"toy.small_max": 64})).verdict == "same"


@pytest.mark.parametrize("sweep", [None, SWEEP])
def test_whatif_to_platform_reports_changed_block_dim(old_rules, sweep):
    result = tilerules.whatif(
        old_rules, old_rules, platform="910b1", to_platform="910b4", op="toy", sweep=sweep, effort=0.1
    )
    assert (result.examples[0].before.block_dim, result.examples[0].after.block_dim) == (48, 40)
    assert result.changed == (56 * len(WIDTHS) if sweep else 0)
    assert_reproduces(result.examples[0])


@pytest.mark.parametrize("settings", [{"pins": {"toy.template": "wide"}}, {"params": {"toy.lost_tail": "off"}}])
def test_whatif_reports_pin_and_bugfix_edits(old_rules, settings):
    result = tilerules.whatif(old_rules, old_rules.variant(**settings), effort=0.1)
    assert [edit.kind for edit in result.packs[0].edits] == ["pin" if "pins" in settings else "bugfix"]
    assert_reproduces(result.examples[0])


@pytest.mark.slow
def test_series_has_one_comparison_per_value(old_rules):
    arguments = "--set", "toy.small_max=32..128:x2", "--sweep", "rows=1..200"
    data = json.loads(invoke_whatif(old_rules, *arguments, "--format", "json").stdout)
    assert [(comparison["verdict"], comparison["changed"]) for comparison in data["series"]] == [
        ("changed", 32),
        ("same", 0),
        ("changed", 64),
    ]
    assert "small_max=128" in invoke_whatif(old_rules, *arguments).stdout


def test_whatif_writes_changed_calls_as_ttk_list_and_heatmap(old_rules, tmp_path):
    ttk, heatmap_path = tmp_path / "changed.csv", tmp_path / "map.txt"
    result = invoke_whatif(
        old_rules, "--set", "toy.small_max=67", "--sweep", "rows=1..200", "--ttk", ttk, "--map", heatmap_path
    )
    assert "3 of 200 calls changed" in result.stdout
    assert "plain → one" in heatmap_path.read_text()
    rerun_result = tilerules.whatif(old_rules, old_rules.variant(params={"toy.small_max": 67}), ttk, platform="910b1")
    assert (rerun_result.cases, rerun_result.changed) == (3, 3)


def test_write_changes_only_the_digits(tmp_path):
    directory = write_edited_pack(
        tmp_path, "value: 64,", 'value:   "64" ,', "params:\n", "\ufeff# größer\nparams:\n", "\n", "\r\n"
    )
    before = (directory / "toy/main.yaml").read_bytes()
    result = invoke_whatif(
        tilerules.Rules(directory),
        "--set",
        "toy.small_max=7",
        "--set",
        "toy.buffer=2000",
        "--sweep",
        "rows=1..9",
        "--write",
    )
    assert result.exit_code == 0
    assert (directory / "toy/main.yaml").read_bytes() == before.replace(b'"64"', b'"7"').replace(b"1024", b"2000")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["--set", "toy.small_max=7"], 2, "shared with the param `buffer`"),
        (["--set", "toy.lost_tail=off"], 2, "cannot be written"),
        (["--set", "toy.small_max=7,8"], 2, "one value"),
        (["--set", "toy.small_max=-1"], 2, "allowed: 0 to 100000"),
        (["--set", "toy.small_max=7", "--fail-on", "change"], 1, "failed on change"),
    ],
)
def test_write_on_failure_modifies_no_file(tmp_path, arguments, status, message):
    directory = write_edited_pack(tmp_path, "value: 64", "value: &both 64", "value: 1024", "value: *both")
    before = {path: path.read_bytes() for path in directory.rglob("*.*")}
    result = invoke_whatif(
        tilerules.Rules(directory), *arguments, "--sweep", "rows=1..9", "--engine", "python", "--write"
    )
    assert (result.exit_code, message in result.stderr) == (status, True)
    assert {path: path.read_bytes() for path in directory.rglob("*.*")} == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "nothing to compare"),
        (["--to-platform", "910b4"], "requires `--platform`"),
        (["--set", "toy.small_max=1,2", "--set", "toy.buffer=1,2"], "only one param"),
        (["--set", "toy.small_max=1..1000"], "the limit is 64"),
        (["--set", "toy.smal_max=1"], "did you mean `small_max`"),
    ],
)
def test_whatif_with_invalid_arguments_reports_error(old_rules, arguments, message):
    result = invoke_whatif(old_rules, *arguments)
    assert (result.exit_code, message in result.stderr) == (2, True)


def test_example_commands_reproduce_after_write(tmp_path):
    arguments = "--set", "toy.small_max=70", "--sweep", "rows=60..70", "--write", "--format", "json"
    result = invoke_whatif(tilerules.Rules(write_edited_pack(tmp_path)), *arguments)
    assert "wrote" in result.stderr
    assert_reproduces(msgspec.convert(json.loads(result.stdout)["examples"][0], Example))


def test_whatif_accepts_operator_as_first_argument(old_rules):
    assert (
        "6 of 11 calls changed"
        in invoke_whatif(old_rules, "toy", "--set", "small_max=70", "--sweep", "rows=60..70").stdout
    )


def test_example_name_includes_old_platform(old_rules):
    result = tilerules.whatif(old_rules, old_rules, platform="910b4", to_platform="910_9391", effort=0.1)
    assert {example.call.rpartition(" on ")[2] for example in result.examples} == {"Ascend910B4"}


@pytest.mark.parametrize(
    ("ids", "case_platform", "locators"),
    [
        (("a", "b c"), None, ["b c", "b c"]),
        ((None, None), None, ["2", "2"]),
        (("twice", "twice"), None, [None, None]),
        (("a", "b"), "Ascend910B1", ["b", None]),
    ],
)
def test_example_command_uses_locator_only_if_it_yields_same_case(old_rules, tmp_path, ids, case_platform, locators):
    cases = [
        old_rules.case("toy", rows=rows) | {"id": call_id, "platform": case_platform}
        for call_id, rows in zip(ids, (1, 99), strict=True)
    ]
    (file := tmp_path / "my calls.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    (example,) = tilerules.whatif(old_rules, old_rules, file, platform="910b1", to_platform="910b4").examples
    case_arguments = [arguments[arguments.index("--case") + 1] for arguments in map(shlex.split, example.commands)]
    assert case_arguments == [f"{file}:{locator}" if locator else "-" for locator in locators]
    assert example.case["inputs"]["x"]["shape"] == [99, 32]
    assert_reproduces(example)


@pytest.mark.parametrize(
    ("settings", "knobs", "expected"),
    [
        (
            {"params": {"toy.small_max": 70}},
            {"rows": 65},
            "Affected inputs: `65 <= rows <= 70 and flag == false`. Change: plain → one",
        ),
        ({"params": {"toy.buffer": 3000}}, {"width": 3000}, "Change: one → rejected by `piece_fits`"),
        (
            {"pins": {"toy.cores": 2}},
            {"rows": 99},
            "Affected inputs: `template != one`. Change: `cores` set by row spread; in the example, still plain, "
            "with different `block_dim` and `each`",
        ),
    ],
)
def test_headline_applies_transition_to_region_only_if_rows_set_template(old_rules, settings, knobs, expected):
    old_rules = old_rules.variant(engine="python")
    assert (
        format_headline(tilerules.whatif(old_rules, old_rules.variant(**settings), sweep=knobs).examples[0]) == expected
    )


@pytest.mark.parametrize(
    ("settings", "sweep", "expected"),
    [
        (
            {"params": {"tile.core_per_row_min_inner_bytes": 256}},
            {"shape": "2,5", "multiples": "4,13", "dtype": "uint64"},
            "`start_cores` set by rows resident-output → every-busy-core; in the example, buildonce → default",
        ),
        ({"pins": {"tile.block_dim": 48}}, {"shape": "2,1", "multiples": "4,2"}, "set by row core-per-group"),
    ],
)
@pytest.mark.slow
def test_headline_omits_generated_steps(rules, settings, sweep, expected):
    rules = rules.variant(engine="python")
    headline = format_headline(tilerules.whatif(rules, rules.variant(**settings), sweep=sweep).examples[0])
    assert (expected in headline, "applies" in headline) == (True, False)
