"""Compiles C++ to a shared library, and caches it per user by content."""

import ctypes
import hashlib
import os
import platform
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from concurrent.futures import CancelledError
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from threading import Event

import platformdirs

from ...atomic_file import write_atomically
from ...errors import TileRulesError
from ...text import truncate_text

_COMPILER_FLAGS = ["-std=c++17", "-shared", "-fPIC", "-fno-exceptions", "-fvisibility-inlines-hidden", "-w", "-pipe"]
_BUILD_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.01
# Optimization time is superlinear in the branch count of one function.
_MAX_BRANCHES_AT_O2 = 600
_MAX_BRANCHES = 5_000

# Signals reach only the main thread, so a build in another thread is stopped through this event.
CANCELLATION: ContextVar[Event] = ContextVar("cancellation")


class NativeBuildError(Exception):
    """No compiler is available, or the build failed. The Python engine computes the same results."""


def find_compiler() -> list[str]:
    """Return the compiler command: `CXX` if it is set, otherwise the first C++ compiler on `PATH`."""
    try:
        configured_command = shlex.split(os.environ.get("CXX", ""))
    except ValueError as error:
        raise NativeBuildError(f"`CXX` is not a valid command ({error})") from None
    for command in [configured_command] if configured_command else [["c++"], ["g++"], ["clang++"]]:
        if program := shutil.which(command[0]):
            return [program, *command[1:]]
    if configured_command:
        raise NativeBuildError(f"the compiler `{configured_command[0]}` was not found")
    raise NativeBuildError("no C++ compiler was found")


def load_library(source: str) -> ctypes.CDLL:
    """Return the shared library for the C++ `source`, from the cache or a new build. Raise `NativeBuildError`."""
    branch_count = source.count(" if (")
    if branch_count > _MAX_BRANCHES:
        raise NativeBuildError(f"the pack has {branch_count:,} branches (the compile limit is {_MAX_BRANCHES:,})")
    command = [*find_compiler(), "-O2" if branch_count <= _MAX_BRANCHES_AT_O2 else "-O1", *_COMPILER_FLAGS]
    key = _compute_digest(repr((source, command, platform.machine())).encode())
    cache_directory = Path(os.environ.get("TILERULES_CACHE") or platformdirs.user_cache_dir("tilerules")).absolute()
    try:
        return _load_cached_library(cache_directory, key) or _build_library(cache_directory, key, command, source)
    except OSError as error:
        raise NativeBuildError(f"native code cannot be built or loaded ({truncate_text(str(error), 200)})") from None


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def _format_library_name(key: str, library: bytes) -> str:
    """Return a file name with `key` and the digest of `library`: loading a corrupt library crashes the process."""
    return f"{key}-{_compute_digest(library)}.so"


def _load_cached_library(cache_directory: Path, key: str) -> ctypes.CDLL | None:
    with suppress(OSError):
        for path in cache_directory.glob(f"{key}-*.so"):
            with suppress(OSError):
                if path.name == _format_library_name(key, path.read_bytes()):
                    return ctypes.CDLL(str(path))
    return None


def _build_library(cache_directory: Path, key: str, command: list[str], source: str) -> ctypes.CDLL:
    # Build outside the cache, so that an interrupted build leaves no file in it.
    with tempfile.TemporaryDirectory(prefix="tilerules-") as build_directory:
        library_path = Path(build_directory) / "library.so"
        _compile_source([*command, "-x", "c++", "-", "-o", str(library_path)], source)
        library = library_path.read_bytes()
        with suppress(OSError, TileRulesError):
            cache_directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            with write_atomically(cache_directory / _format_library_name(key, library)) as temporary_path:
                temporary_path.write_bytes(library)
        # If the cache is not writable, only this process uses the library.
        return _load_cached_library(cache_directory, key) or ctypes.CDLL(str(library_path))


def _compile_source(command: list[str], source: str) -> None:
    try:
        status, diagnostics = _run_compiler(command, source)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NativeBuildError(f"the compiler did not finish ({truncate_text(str(error))})") from None
    if status:
        cause = next((line for line in diagnostics.splitlines() if "error" in line), f"status {status}")
        raise NativeBuildError(f"the compiler failed ({truncate_text(cause, 200)})")


def _run_compiler(command: list[str], source: str) -> tuple[int, str]:
    """Return the exit status and the diagnostics of `command`. Raise `CancelledError` once `CANCELLATION` is set."""
    cancellation, deadline = CANCELLATION.get(Event()), time.monotonic() + _BUILD_TIMEOUT_SECONDS
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as output:
        stdin.write(source.encode())
        stdin.seek(0)
        # A separate process group lets `killpg` also terminate the compiler's subprocesses.
        process = subprocess.Popen(command, stdin=stdin, stdout=output, stderr=output, process_group=0)
        try:
            while process.poll() is None:
                if cancellation.wait(_POLL_SECONDS):
                    raise CancelledError
                if time.monotonic() > deadline:
                    raise subprocess.TimeoutExpired(command, _BUILD_TIMEOUT_SECONDS)
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGTERM)
                process.wait()
        output.seek(0)
        return process.returncode, output.read().decode(errors="replace")
