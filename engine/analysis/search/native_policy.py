"""Decides whether a sweep uses the native engine, and starts the required builds in the background."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from ...core.backends.native.build import CANCELLATION, NativeBuildError, find_compiler
from ...core.backends.native.library import log_note_once
from ...core.ir.pack import Pack
from ...core.ir.traversal import iter_steps
from ...core.runtime.configured_pack import ConfiguredPack
from ...core.runtime.rules import Rules

# A smaller pack has so few paths that the python engine sweeps them in less time than a build takes.
_MIN_NATIVE_STEPS = 100


def is_large_pack(pack: Pack, effort: float) -> bool:
    """Return whether the step count of `pack`, scaled by `effort`, justifies a native build."""
    return sum(1 for _ in iter_steps(pack.steps)) * effort >= _MIN_NATIVE_STEPS


def should_use_native(rules: Rules, op: str, effort: float) -> bool:
    """Return whether to sweep `op` in native code. The cache is not consulted, so that reports are reproducible."""
    pack = rules.get_pack(op)
    if not (pack.knob_program and rules.engine in (None, "native") and is_large_pack(pack, effort)):
        return False
    try:
        find_compiler()
    except NativeBuildError as error:
        log_note_once(f"{error}, so the search for rejected calls uses the python engine and tries far fewer calls")
        return False
    return True


@contextmanager
def build_in_background(configured_packs: Iterable[ConfiguredPack]) -> Iterator[None]:
    """Build the libraries of `configured_packs` while the block runs, then wait. An exception cancels the builds."""
    cancellation = Event()
    pool = ThreadPoolExecutor(1, initializer=CANCELLATION.set, initargs=(cancellation,))
    try:
        builds: list[Future[object]] = [
            pool.submit(getattr, configured_pack, "library") for configured_pack in configured_packs
        ]
        yield
        for build in builds:
            build.result()
    finally:
        cancellation.set()
        pool.shutdown(cancel_futures=True)
