"""The native engine caches its builds, tolerates a corrupt or unwritable cache, and falls back to Python."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest

from tests.support.reference import PACKS, read_sample_cases
from tests.support.toy import build_toy_case, load_toy
from tilerules.core.backends.native.build import NativeBuildError, find_compiler, load_library

SOURCE = 'extern "C" int get_value() { return 42; }'
LOAD_COMMAND = [
    sys.executable,
    "-c",
    f"from tilerules.core.backends.native.build import *; print(load_library({SOURCE!r}).get_value())",
]
PARAMS = "params: {scale: {value: 2, range: [1, 64], doc: A factor.}}\n"
KNOBS = """\
platform: Ascend910B1
knobs: {n: {default: 1, range: [-9223372036854775808, 9223372036854775807]}}
call: {inputs: {x: {dtype: float16, shape: [n // (n - 5)]}}, attrs: {n: n}}
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TILERULES_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def wrap_compiler(tmp_path, monkeypatch, post_build_commands=""):
    """Set `CXX` to a wrapper, and return its log, which has one line per build.

    The shell commands `post_build_commands` can read the path of the library from `$last`.
    """
    log, script = tmp_path / "builds", tmp_path / "cxx"
    script.write_text(
        f'#!/bin/sh\necho >> "{log}"\n{shlex.join(find_compiler())} "$@"\nfor last; do :; done\n{post_build_commands}\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("CXX", str(script))
    return log


def load_scaled_toy(directory, key="n * scale"):
    result = f"{PARAMS}steps:\n- let: {{template: plain, tiling_key: {key}, block_dim: 1, workspace: 0}}\n"
    return load_toy(directory, result=result, knobs=KNOBS).variant(engine="native")


@pytest.mark.parametrize("pack", PACKS)
@pytest.mark.parametrize("vendor", [False, True])
def test_native_plans_equal_python_plans_without_fallback(rules, pack, vendor):
    python, native = rules.variant(vendor=vendor), rules.variant(vendor=vendor, engine="native")
    configured_pack, fallback_ids = native.get_configured_pack(pack), set()

    def record_fallback(case, *arguments):
        fallback_ids.add(case.id)
        return python.get_configured_pack(pack).run(case, *arguments)

    assert configured_pack.run.__module__ == "tilerules.core.backends.native.library"
    configured_pack.run = configured_pack.library.build_plan_function(configured_pack.params, record_fallback)
    results = [native.evaluate(case) for case in read_sample_cases(pack)]
    assert results == [python.evaluate(case) for case in read_sample_cases(pack)]
    assert [result.id for result in results if result.status == "ok" and result.id in fallback_ids] == []


def test_concurrent_builds_share_one_cache_file(cache):
    runs = [subprocess.Popen(LOAD_COMMAND, stdout=subprocess.PIPE, text=True) for _ in range(4)]
    assert [run.communicate()[0] for run in runs] == ["42\n"] * 4
    assert [file.suffix for file in cache.iterdir()] == [".so"]


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_interrupted_build_leaves_cache_empty(cache, tmp_path, monkeypatch, signal_number):
    interrupt_first_build = (
        f'mkdir "{tmp_path}/once" 2> /dev/null || exit 0; echo half > "$last"; kill -{int(signal_number)} $PPID'
    )
    wrap_compiler(tmp_path, monkeypatch, interrupt_first_build)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    stopped = subprocess.run(
        LOAD_COMMAND, capture_output=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert (stopped.returncode, list(cache.glob("*"))) == (-signal_number, [])
    assert load_library(SOURCE).get_value() == 42


@pytest.mark.parametrize("retained_fraction", [0, 0.3])
def test_truncated_library_is_rebuilt(cache, retained_fraction):
    subprocess.check_output(LOAD_COMMAND)
    (library,) = cache.iterdir()
    content = library.read_bytes()
    library.write_bytes(content[: int(len(content) * retained_fraction)])
    assert subprocess.check_output(LOAD_COMMAND) == b"42\n"
    assert library.read_bytes() == content


@pytest.mark.parametrize("cache_state", ["read-only", "file"])
def test_native_build_succeeds_without_writable_cache(cache, cache_state):
    """File modes do not restrict root, so one case puts a file at the path of the cache directory."""
    cache.touch() if cache_state == "file" else cache.mkdir(mode=0o500)
    assert load_library(SOURCE).get_value() == 42


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        ("no-such-compiler", "was not found"),
        ("false", "failed"),
        ("true", "cannot be built"),
        ("'c++", "not a valid command"),
    ],
)
def test_invalid_compiler_raises_error_with_cause(cache, monkeypatch, command, reason):
    monkeypatch.setenv("CXX", command)
    with pytest.raises(NativeBuildError, match=reason):
        load_library(SOURCE)


@pytest.mark.slow
def test_missing_compiler_falls_back_to_python_with_one_note(rules):
    script = """if True:
        import json, tilerules
        rules = tilerules.Rules(engine="native")
        print(json.dumps([
            rules.evaluate(rules.case("dynamic_quant")).block_dim,
            rules.sweep("tile", {"shape": "1..40,8"}).templates,
            rules.variant(vendor=True).columns("tile", {"shape": [[4, 4]]})["block_dim"].item(),
        ]))"""
    env = {name: value for name, value in os.environ.items() if name != "CXX"} | {"PATH": ""}
    process = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, check=True)
    assert [line.partition(",")[0] for line in process.stderr.splitlines()] == ["note: no C++ compiler was found"]
    assert json.loads(process.stdout) == [
        rules.evaluate(rules.case("dynamic_quant")).block_dim,
        rules.sweep("tile", {"shape": "1..40,8"}).templates,
        rules.evaluate(rules.case("tile", shape=[4, 4])).block_dim,
    ]


def test_library_is_rebuilt_only_after_logic_change(cache, tmp_path, monkeypatch):
    build_log, rules = wrap_compiler(tmp_path, monkeypatch), load_scaled_toy(tmp_path)
    variants = [rules, rules.variant(params={"toy.scale": 5}), rules.variant(vendor=True)]
    assert [variant.evaluate(build_toy_case(n=3)).tiling_key for variant in variants] == [6, 15, 6]
    assert build_log.read_text() == "\n"
    edited = load_scaled_toy(tmp_path, "n + scale")
    assert [version.evaluate(build_toy_case(n=3)).tiling_key for version in (edited, rules)] == [5, 6]
    assert build_log.read_text() == "\n\n"


@pytest.mark.parametrize("engine", ["native", "python"])
def test_int64_overflow_is_reevaluated_exactly(tmp_path, engine):
    rules = load_scaled_toy(tmp_path, "n * n // n * scale").variant(engine=engine)
    assert rules.get_configured_pack("toy").library
    assert rules.evaluate(build_toy_case(n=2**63 - 1)).tiling_key == 2**64 - 2
    frame = rules.columns("toy", {"n": [7, 2**40, 2**63 - 1, 0, 5, 4]}, fields=["status", "check", "tiling_key"])
    assert frame.rows() == [
        ("ok", None, 14),
        ("ok", None, 2**41),
        ("ok", None, 2**64 - 2),
        ("rejected", "division_by_zero", None),
        ("invalid", "invalid_call", None),
        ("invalid", "invalid_call", None),
    ]
