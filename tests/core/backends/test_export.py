"""An exported header compiles without warnings, is reproducible, and matches the Python engine."""

import ctypes
import os
import re
import shutil
import subprocess
import sys

import msgspec
import pytest

from tests.support.cann_context import STUB_DIRECTORY, build_c_struct
from tests.support.cli import invoke_cli
from tests.support.header_tools import ROOT, SANITIZED, STRICT, HeaderProgram, export_pack
from tests.support.reference import PACKS, read_cases, read_sample_cases
from tests.support.toy import build_toy_case, load_toy
from tilerules.core.backends.native.build import find_compiler

parametrize_packs = pytest.mark.parametrize("pack", PACKS)
parametrize_vendor_mode = pytest.mark.parametrize("vendor", [False, True], ids=["fixed", "vendor"])


def compile_and_run(directory, sources, *flags):
    for name, text in sources.items():
        (directory / name).write_text(text)
    subprocess.run([*find_compiler(), *STRICT, *flags, *sources, "-o", "program"], cwd=directory, check=True)
    return subprocess.run([directory / "program"], stdout=subprocess.PIPE, text=True, check=True).stdout


def strip_message_and_faults(result):
    return msgspec.structs.replace(result, message=None, faults=[])


def assert_matches_python_engine(program, rules, cases):
    """Compare the results of `program` and `rules` on `cases`. `past_int64` may replace only another rejection."""
    for case, actual in zip(cases, program.evaluate_cases(cases), strict=True):
        expected = strip_message_and_faults(rules.evaluate(case))
        if actual.check == "past_int64" and expected.status == "rejected":
            expected.check = "past_int64"
        assert actual == expected


@pytest.fixture(scope="module")
def get_sanitized_program(rules, tmp_path_factory):
    """Return a cached program builder. Vendor mode uses run-time params, so both kinds of header are tested."""
    programs = {}

    def get_program(pack, vendor):
        if (pack, vendor) not in programs:
            directory, flags = tmp_path_factory.mktemp(pack), [*SANITIZED, "-O0"]
            programs[pack, vendor] = HeaderProgram(
                rules.variant(vendor=vendor), pack, directory, flags, runtime_params=vendor
            )
        return programs[pack, vendor]

    return get_program


@parametrize_packs
@parametrize_vendor_mode
@pytest.mark.slow
def test_header_matches_python_engine_on_sample_cases(rules, get_sanitized_program, pack, vendor):
    assert_matches_python_engine(
        get_sanitized_program(pack, vendor), rules.variant(vendor=vendor), read_sample_cases(pack)
    )


@pytest.mark.shared
@parametrize_packs
@parametrize_vendor_mode
@pytest.mark.parametrize("flags", [SANITIZED, ["-O2"]], ids=["sanitized", "optimized"])
def test_header_matches_python_engine_on_reference_cases(rules, shared, tmp_path, pack, vendor, flags):
    rules, cases = rules.variant(vendor=vendor), read_cases(shared / "reference" / f"{pack}.jsonl.gz")
    assert cases
    assert_matches_python_engine(HeaderProgram(rules, pack, tmp_path, flags), rules, cases)


@pytest.mark.parametrize(
    ("level", "vendor", "runtime_params"),
    [("-O2", False, False), ("-O2", True, True), ("-O0", True, False), ("-O0", False, True)],
)
@pytest.mark.slow
def test_headers_link_from_two_translation_units(rules, tmp_path, level, vendor, runtime_params):
    max_params = {
        f"{pack.name}.{name}": pack.params[name].range[1]
        for pack in rules.load_packs()
        for name in list(pack.params)[:2]
    }
    rules = rules.variant(vendor=vendor, params=max_params if vendor else {})
    for pack in PACKS:
        export_pack(rules, pack, tmp_path, runtime_params=runtime_params)
    includes = "#include <cstdio>\n" + "".join(f'#include "{pack}.h"\n' for pack in PACKS * 2)
    # The calls are not compile-time constants, so the compiler must compile every path.
    plans = (
        "".join(f"namespace tilerules::{pack} {{ Call call; Platform platform; Plan plan; }}\n" for pack in PACKS)
        + "void plan_all() {\n"
    )
    for namespace in (f"tilerules::{pack}" for pack in PACKS):
        plans += f"std::puts(name(make_plan({namespace}::call, {namespace}::platform, {namespace}::plan)));\n"
    sources = {"a.cpp": includes + plans + "}\n", "b.cpp": includes + "void plan_all();\nint main() { plan_all(); }\n"}
    zero_platform = dict.fromkeys(msgspec.to_builtins(rules.platforms["Ascend910B1"]), 0)
    expected = [rules.evaluate({"op": pack, "platform": zero_platform}).check for pack in PACKS]
    assert compile_and_run(tmp_path, sources, level).split() == expected


def test_structs_have_declared_order_types_and_sizes(rules, tmp_path):
    text, sizes = "#include <cstdio>\n#include <type_traits>\n", ""
    for pack in rules.load_packs():
        export_pack(rules, pack.name, tmp_path)
        text += f'#include "{pack.name}.h"\n'
        for layout in pack.structs.values():
            name, expected = f"tilerules::{pack.name}::{layout.name}", build_c_struct(layout)
            text += f"static_assert(sizeof({name}) == {ctypes.sizeof(expected)} && std::is_trivial_v<{name}>);\n"
            for field in layout.fields:
                ctype = "float" if field.ctype == "float32" else f"{field.ctype}_t"
                if field.length:
                    ctype += f"[{field.length}]"
                text += f"static_assert(std::is_same_v<decltype({name}::{field.name}), {ctype}>);\n"
                text += f"static_assert(offsetof({name}, {field.name}) == {getattr(expected, field.name).offset});\n"
    for name in ("tile::TileTilingData", "dequant_swiglu_quant::SwiGluTilingData", "mla_prolog::MlaPrologBaseParams"):
        sizes += f'std::printf("%zu ", sizeof(tilerules::{name}));'
    assert compile_and_run(tmp_path, {"main.cpp": f"{text}int main() {{ {sizes} }}\n"}) == "200 80 172 "


@pytest.mark.slow
def test_export_is_independent_of_directory_and_hash_seed(rules, tmp_path):
    shutil.copytree(ROOT / "rules", tmp_path / "elsewhere")
    script = f"import json, tilerules; print(json.dumps(list(map(tilerules.load('elsewhere').export, {PACKS}))))"
    for seed in "12":
        env = os.environ | {"PYTHONHASHSEED": seed}
        output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=env)
        assert msgspec.json.decode(output) == [rules.export(pack) for pack in PACKS]


def test_header_applies_param_overrides(rules, tmp_path):
    tuned, case = rules.variant(params={"tile.one_core_max_bytes": 2**20}), rules.case("tile")
    assert tuned.evaluate(case).block_dim != rules.evaluate(case).block_dim
    assert_matches_python_engine(HeaderProgram(tuned, "tile", tmp_path, []), tuned, [case])


def test_export_check_detects_missing_or_outdated_file(tmp_path):
    directory = tmp_path / "new" / "directory"
    check, header = ("tile", "--out", directory, "--check"), directory / "tile.h"
    assert (invoke_cli("export", *check).exit_code, directory.exists()) == (1, False)
    assert invoke_cli("export", "tile", "--out", directory).stdout.split() == [
        str(header),
        str(directory / "tile_tiling.cpp"),
    ]
    header.write_bytes(header.read_bytes().replace(b"\n", b"\r\n"))
    assert invoke_cli("export", *check).exit_code == 0
    for options in (["--vendor"], ["--runtime-params"], ["--set", "tile.buffer_parts=4"]):
        result = invoke_cli("export", *check, *options)
        assert (result.exit_code, result.stdout.splitlines()[0]) == (1, f"{header} is out of date")


def test_export_preserves_current_and_foreign_files(tmp_path):
    header, adapter = tmp_path / "tile.h", tmp_path / "tile_tiling.cpp"
    invoke_cli("export", "tile", "--out", tmp_path)
    os.utime(header, (0, 0))
    assert invoke_cli("export", "tile", "--out", tmp_path).exit_code == 0
    adapter.write_text("// Vendor code.\n")
    result = invoke_cli("export", "tile", "--out", tmp_path, "--vendor")
    assert (result.exit_code, "was not written by `export`" in result.stderr) == (2, True)
    assert (header.stat().st_mtime, adapter.read_text()) == (0, "// Vendor code.\n")


def test_bundled_pack_does_not_replace_tuned_export(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    manifest = shutil.copytree(ROOT / "rules" / "tile", tmp_path / "elsewhere" / "tile") / "pack.yaml"
    manifest.write_text(manifest.read_text() + "# Tuned.\n")
    invoke_cli("export", "tile", "--out", "generated", "--rules", "elsewhere")
    tuned_header = (header := tmp_path / "generated" / "tile.h").read_bytes()
    result = invoke_cli("export", "tile", "--out", "generated")
    assert (result.exit_code, header.read_bytes()) == (2, tuned_header)
    assert "came from `elsewhere/tile`, and this export uses the bundled pack" in result.stderr


def test_bundled_pack_does_not_replace_export_of_later_release(tmp_path):
    invoke_cli("export", "tile", "--out", tmp_path, "--bundled", "--vendor")
    header = tmp_path / "tile.h"
    header.write_text(header.read_text().replace("from the pack tile ", "from the pack tile 9"))
    result = invoke_cli("export", "tile", "--out", tmp_path, "--bundled")
    assert (result.exit_code, "a later release" in result.stderr) == (2, True)


@pytest.mark.slow
def test_docs_program_prints_documented_output(tmp_path):
    page = (ROOT / "docs" / "export.md").read_text()
    program = re.search(r"```cpp\n(.*?)```", page, re.DOTALL)[1]
    invoke_cli("export", re.search(r"\$ tilerules export (\w+)", page)[1], "--out", tmp_path / "generated")
    output = compile_and_run(tmp_path, {"main.cpp": program}, "-O2", "-Igenerated")
    assert f"./main\n{output}```" in page


SPECIAL_DOC = r'"*/ \"); #error out\n#error line \u00e9 ??/ \\"'
COLLIDING_NAMES = """
    EOF plan call std errno NULL Check Plan Tensor i64 name detail view INT64_MAX SIZE_MAX offsetof linux new
    r_ a_ d_
"""


@pytest.mark.parametrize(
    ("role", "runtime_params"),
    [("let", False), ("param", False), ("param", True), ("attribute", False), ("input", False), ("struct", True)],
)
@pytest.mark.slow
def test_header_compiles_with_reserved_names_and_special_characters(tmp_path, role, runtime_params):
    names = COLLIDING_NAMES.split()
    enum_values = ["template", "int", "default", "ok", "other", *names]
    reads = [f"{name}.rank" if role == "input" else "n" if role == "struct" else name for name in names]
    inputs = ", ".join(["bias", *names] if role == "input" else ["bias"])
    attrs = ", ".join(["n: 0, mode: fast", *(f"{name}: 3" for name in names if role == "attribute")])
    structs = names if role == "struct" else ["Data"]
    manifest = {
        "doc": SPECIAL_DOC,
        "vendor_revision": SPECIAL_DOC,
        "ops": f"{{Toy: {{inputs: [x], optional_inputs: [{inputs}], outputs: [y], attrs: {{{attrs}}}}}}}",
        "enums": f"{{mode: [fast, {', '.join(enum_values if role == 'struct' else enum_values[2:5])}]}}",
        "templates": f"{{plain: {SPECIAL_DOC}, union: {SPECIAL_DOC}}}",
        "bugfixes": f"{{delete: {SPECIAL_DOC}}}",
        "structs": "{" + ", ".join(f"{name}: [int64: [{', '.join(enum_values)}]]" for name in structs) + "}",
    }
    params = "".join(f"\n  {name}: {{value: 2, range: [0, 9], doc: {SPECIAL_DOC}}}" for name in names)
    lets = f"- let: {{{', '.join(f'{name}: n * {index}' for index, name in enumerate(names))}}}\n"
    steps = f"doc: {SPECIAL_DOC}\n"
    if role == "param":
        steps += f"params:{params}\n"
    steps += f"steps:\n{lets}" if role == "let" else "steps:\n"
    for index, check in enumerate(enum_values):
        steps += f"- {{check: {check}, doc: {SPECIAL_DOC}, require: {{n: not {100 + index}}}}}\n"
    steps += f"""\
- table: switch
  doc: {SPECIAL_DOC}
  rows:
  - {{id: int, bugfix: delete, doc: {SPECIAL_DOC}, when: {{n: 1}}, then: {{total: 0}}}}
  - {{id: EOF, then: {{total: {" + ".join(reads)}}}}}
- tiling_data: {structs[-1]}
  fields: {{{", ".join(f"{value}: total + {index}" for index, value in enumerate(enum_values))}}}
"""
    rules = load_toy(tmp_path / "rules", manifest=manifest, main=steps)
    cases = [build_toy_case(n=n) for n in (0, 1, 7, *range(100, 100 + len(enum_values)))]
    assert [rules.evaluate(case).check for case in cases] == [None] * 3 + enum_values
    assert_matches_python_engine(HeaderProgram(rules, "toy", tmp_path, [], runtime_params=runtime_params), rules, cases)
    export_pack(rules, "toy", tmp_path, runtime_params=runtime_params)
    headers = ["-include", "cstdio", "-include", "cassert", "-include", "cerrno", f"-I{STUB_DIRECTORY}"]
    subprocess.run([*find_compiler(), *STRICT, *headers, "-fsyntax-only", tmp_path / "toy_tiling.cpp"], check=True)
