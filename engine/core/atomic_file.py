"""Replace one file or a group of files atomically."""

import os
import shutil
import signal
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .errors import InputError

TERMINATION_SIGNALS = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))


class _StagedFile(NamedTuple):
    """`target` is `path` with its symbolic links resolved. `temporary_path` is in the same directory."""

    path: Path
    target: Path
    temporary_path: Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which replaces `path` only if the block raises no exception."""
    if path.exists() and not path.is_file():
        # A device or a pipe cannot be replaced, so it is written directly.
        yield path
        return
    with _stage_file(path) as staged:
        yield staged.temporary_path
        _commit_file(staged)


def require_writable_path(path: Path) -> None:
    """Raise `InputError` if `write_atomically` cannot create its temporary file for `path`."""
    if path.is_file() or not path.exists():
        with _stage_file(path) as staged:
            staged.temporary_path.touch()


def replace_files(contents: Mapping[Path, bytes]) -> None:
    """Write each of `contents` to its path. After an error or a signal, either all files have changed or none has."""
    with ExitStack() as cleanup:
        pairs: list[tuple[_StagedFile, _StagedFile | None]] = []
        for path, content in contents.items():
            staged = cleanup.enter_context(_stage_file(path))
            staged.temporary_path.write_bytes(content)
            backup = cleanup.enter_context(_stage_file(path)) if path.exists() else None
            if backup:
                shutil.copy2(path, backup.temporary_path)
            pairs.append((staged, backup))
        with _defer_signals(), ExitStack() as rollback:
            for staged, backup in pairs:
                with _report_write_errors(staged.path):
                    _commit_file(staged)
                if backup:
                    rollback.callback(_commit_file, backup)
                else:
                    rollback.callback(staged.target.unlink)
            rollback.pop_all()
            cleanup.close()


@contextmanager
def _stage_file(path: Path) -> Iterator[_StagedFile]:
    """Yield a temporary path next to the target of `path`, and remove the temporary file after the block."""
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise InputError(f"cannot write {path}: the directory {path.parent} does not exist")
    temporary_path = target.with_name(f".tilerules-{os.urandom(6).hex()}")
    try:
        with _report_write_errors(path):
            yield _StagedFile(path, target, temporary_path)
    finally:
        # On a read-only file system, even removing a missing file fails.
        with suppress(OSError):
            temporary_path.unlink()


def _commit_file(staged: _StagedFile) -> None:
    if staged.target.exists():
        shutil.copymode(staged.target, staged.temporary_path)
    staged.temporary_path.replace(staged.target)


@contextmanager
def _report_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


@contextmanager
def _defer_signals() -> Iterator[None]:
    """Deliver termination signals after the block. A signal mask is insufficient: it covers only one thread."""
    if threading.current_thread() is not threading.main_thread():
        # Only the main thread can install a handler, and only it receives the exception that one raises.
        yield
        return
    pending: list[int] = []
    try:
        with ExitStack() as handlers:
            for signal_number in TERMINATION_SIGNALS:
                if (handler := signal.getsignal(signal_number)) is not None:
                    handlers.callback(signal.signal, signal_number, handler)
                    signal.signal(signal_number, lambda received, _frame: pending.append(received))
            yield
    finally:
        for signal_number in pending:
            signal.raise_signal(signal_number)
