"""Each entry of `data/diagnostics/` is an invalid pack. A `»` marks the expected position of each error."""

import tomllib

import pytest

import tilerules
from tests.support.paths import DATA_DIRECTORY
from tests.support.toy import build_toy_case, build_toy_files, load_toy, write_files
from tilerules import RuleError

POSITION_MARKER = "»"
CASES = {
    f"{file.stem}/{name}": case
    for file in sorted((DATA_DIRECTORY / "diagnostics").glob("*.toml"))
    for name, case in tomllib.loads(file.read_text(encoding="utf-8")).items()
}


def find_marked_positions(files):
    return sorted(
        (f"{name}.yaml", number, len(line[:offset].replace(POSITION_MARKER, "")) + 1)
        for name, text in files.items()
        for number, line in enumerate(text.split("\n"), 1)
        for offset, character in enumerate(line)
        if character == POSITION_MARKER
    )


@pytest.mark.parametrize("name", CASES)
def test_load_invalid_pack_reports_message_and_position(tmp_path, name):
    pack_parts = dict(CASES[name])
    errors = pack_parts.pop("errors")
    files = build_toy_files(**pack_parts)
    with pytest.raises(RuleError) as raised:
        tilerules.load(write_files(tmp_path, {file: text.replace(POSITION_MARKER, "") for file, text in files.items()}))
    actual_lines = str(raised.value).replace(f"{tmp_path}/toy/", "").split("\n")
    positions = find_marked_positions(files)
    assert actual_lines == [
        f"{file}:{line}:{column}: {error}" for (file, line, column), error in zip(positions, errors, strict=True)
    ]


def repeat_pattern(pattern, count, separator=", "):
    return separator.join(pattern.replace("#", str(number)) for number in range(count))


def build_nested_text(pattern, text, count):
    for _ in range(count):
        text = pattern.replace("#", text)
    return text


def build_let_pack(formula):
    return {"steps": f'- let: {{a: "{formula}"}}'}


def build_guard_pack(cells):
    return {"steps": f"- {{when: {{{cells}}}, let: {{a: 1}}}}"}


def build_search_pack(candidates):
    return {"steps": f"- {{candidates: c, {candidates}}}\n- {{search: s, in: c, pick: last}}"}


def build_pack_with_columns(count):
    names = repeat_pattern("k#: 1", count)
    return {"steps": f"- let: {{{names}}}\n- {{when: {{{names}}}, let: {{a: 1}}}}"}


# For each limit: its value, a function that builds a pack of a given size, and the expected message.
LIMITS = {
    "bytes": (8 * 2**20, lambda n: {"main": "steps: []\n#".ljust(n)}, "limit of 8 MB"),
    "nesting": (
        14,
        lambda n: {"steps": "- " + build_nested_text("{steps: [#]}", "{let: {a: 1}}", n)},
        "limit of 32 levels",
    ),
    "rows": (
        10_000,
        lambda n: {"steps": f"- {{table: t, rows: [{repeat_pattern('{id: r#}', n)}]}}"},
        "1 to 10000 rows, found 10001",
    ),
    "values": (
        10_000,
        lambda n: build_guard_pack(f"n: [{repeat_pattern('#', n)}]"),
        "1 to 10000 values in the list, found 10001",
    ),
    "comparisons": (
        8,
        lambda n: build_guard_pack(f'n: "{repeat_pattern("!= #", n, " and ")}"'),
        "9 comparisons, the limit is 8",
    ),
    "columns": (256, build_pack_with_columns, "257 columns, the limit is 256"),
    "outputs": (
        256,
        lambda n: {"steps": f"- {{table: t, rows: [{{id: r, then: {{{repeat_pattern('k#: 1', n)}}}}}]}}"},
        "257 outputs, the limit is 256",
    ),
    "values for a formula": (
        256,
        lambda n: {"steps": f"- {{check: c, require: {{n + 1: [{repeat_pattern('#', n)}]}}}}"},
        "257 values, the limit is 256",
    ),
    "characters": (
        500,
        lambda n: build_let_pack(repeat_pattern("flag", n, " or ")),
        "4004 characters, the limit is 4000",
    ),
    "sums": (100, lambda n: build_let_pack(repeat_pattern("n", n, " + ")), "limit of 100 levels"),
    "float sums": (100, lambda n: build_let_pack(repeat_pattern("ratio", n, " + ")), "limit of 100 levels"),
    "built-in functions": (
        100,
        lambda n: build_let_pack(build_nested_text("trunc_div(#, 1)", "n", n - 1)),
        "limit of 100 levels",
    ),
    "shape built-in functions": (
        100,
        lambda n: build_let_pack(build_nested_text("strides(#)", "x.shape", n - 1)),
        "limit of 100 levels",
    ),
    "conditionals": (
        100,
        lambda n: build_let_pack(build_nested_text("1 if flag else #", "n", n - 1)),
        "limit of 100 levels",
    ),
    "long lists for min": (
        14,
        lambda n: build_let_pack(build_nested_text("min(#, 1, 1, 1, 1, 1, 1, 1)", "n", n)),
        "limit of 100 levels",
    ),
    "conversions": (24, lambda n: build_let_pack(build_nested_text("(# + 1 < 1.5)", "flag", n)), "limit of 100 levels"),
    "rank": (16, lambda n: build_let_pack(f"[{repeat_pattern('#', n)}]"), "17 dimensions, the limit is 16"),
    "array": (
        16,
        lambda n: {"steps": "- tiling_data: Data", "manifest": {"structs": f"{{Data: [{{'int8[{n}]': [a]}}]}}"}},
        "17 entries, the limit is 16",
    ),
    "fields": (
        256,
        lambda n: build_search_pack(f"for: {{i: [1]}}, let: {{{repeat_pattern('k#: 1', n)}}}"),
        "257 fields, the limit is 256",
    ),
    "bugfixes": (
        60,
        lambda n: {"manifest": {"bugfixes": f"{{{repeat_pattern('m#: doc', n)}}}"}},
        "61 bugfixes, the limit is 60",
    ),
    "enum": (
        10_000,
        lambda n: {"manifest": {"templates": f"{{plain: a, {repeat_pattern('t#: a', n - 1)}}}"}},
        "10001 values, the limit is 10000",
    ),
}


@pytest.mark.parametrize("name", LIMITS)
@pytest.mark.slow
def test_load_accepts_pack_at_limit_and_rejects_pack_above_it(tmp_path, name):
    size, build_pack, expected_message = LIMITS[name]
    assert load_toy(tmp_path, **build_pack(size)).evaluate(build_toy_case()).status == "ok"
    with pytest.raises(RuleError, match=expected_message):
        load_toy(tmp_path, **build_pack(size + 1))


ALIAS_BOMB = "- &a0 {let: {a: 1}}\n" + "".join(f"- &a{n + 1} [{repeat_pattern(f'*a{n}', 9)}]\n" for n in range(20))


@pytest.mark.parametrize(
    ("pack_parts", "expected_message"),
    [
        ({"steps": ALIAS_BOMB}, "with its aliases expanded, the document exceeds the size limit of 8 MB"),
        ({"main": "[" * 1_000_000}, "limit of 32 levels"),
        (build_let_pack("(" * 1_000 + "1" + ")" * 1_000), "limit of 100 levels"),
        (build_let_pack("-" * 3_000 + "n"), "limit of 100 levels"),
        pytest.param(
            {"steps": repeat_pattern("- {when: {n: #}, let: {a: 1}}", 2_001, "\n")},
            "limit of 2000 paths",
            marks=pytest.mark.slow,
        ),
        ({"main": b"steps: []\ndoc: caf\xe9\n"}, "save the file as UTF-8"),
        ({"main": "doc:\N{NO-BREAK SPACE}pasted\nsteps: []"}, "line 1 has a no-break space"),
        ({"main": "steps: !%ed%a0%80 []"}, "invalid YAML tag"),
        ({"manifest": {"stages": f"[{'s' * 300}]"}}, "invalid stage name"),
    ],
    ids=["aliases", "brackets", "parentheses", "signs", "paths", "latin-1", "no-break space", "tag", "file name"],
)
def test_load_unusable_input_reports_cause(tmp_path, pack_parts, expected_message):
    with pytest.raises(RuleError, match=expected_message):
        load_toy(tmp_path, **pack_parts)


def test_load_many_unknown_names_reports_all_with_hints_for_first_100(tmp_path):
    rows = repeat_pattern("{id: r#, when: {nome#: 1}}", 500)
    with pytest.raises(RuleError) as raised:
        load_toy(tmp_path, f"- let: {{{repeat_pattern('name#: 1', 200)}}}\n- {{table: t, rows: [{rows}]}}")
    hints = [diagnostic.hint for diagnostic in raised.value.diagnostics]
    assert hints == [f"did you mean `name{number}`?" for number in range(100)] + [""] * 400


def test_load_too_many_structure_errors_truncates_list(tmp_path):
    with pytest.raises(RuleError) as raised:
        load_toy(tmp_path, f"[{repeat_pattern('#', 3_000)}]")
    *reported, last = raised.value.diagnostics
    assert 100 < len(reported) <= 1_000 and "too many errors" in last.message


def test_load_link_outside_rules_directory_raises(tmp_path):
    (tmp_path / "outside.yaml").write_text("steps: []")
    rules_directory = write_files(tmp_path / "rules", build_toy_files(manifest={"stages": "[linked, result]"}))
    (rules_directory / "toy" / "linked.yaml").symlink_to(tmp_path / "outside.yaml")
    with pytest.raises(RuleError, match="links outside the rules directory"):
        tilerules.load(rules_directory)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_load_windows_encoding_and_line_endings_succeeds(tmp_path, encoding):
    main = "doc: größer\r\nsteps:\r\n- let: {a: 7}\r\n".encode(encoding)
    assert load_toy(tmp_path, main=main).explain(build_toy_case()).values()["a"] == 7


def test_load_ambiguous_yaml_scalars_keeps_source_values(tmp_path):
    manifest = {"version": "1.10.0", "enums": "{mode: [fast], answer: [NO, on]}"}
    rules = load_toy(tmp_path, "- let: {answer: NO, a: 1.10, b: 1_024, c: 1e3}", manifest=manifest)
    values = rules.explain(build_toy_case()).values()
    assert [values[name] for name in ("answer", "a", "b", "c")] == ["NO", 1.100000023841858, 1024, 1000.0]
    assert rules.get_pack("toy").version == "1.10.0"
