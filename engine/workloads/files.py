"""Opens a workload file as a stream, and returns its first bytes for format detection."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any, Self

lazy from charset_normalizer import from_bytes

from ..core.errors import InputError
from ..core.text import format_path

HEAD_BYTES = 2**16
WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
PARQUET_SIGNATURE = b"PAR1"
SQLITE_SIGNATURE = b"SQLite format 3\0"
_GZIP_SIGNATURE = b"\x1f\x8b"
# GB18030 is a superset of GBK. UTF-16 and UTF-32 need their byte-order mark.
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "utf_32"]
_ENCODING_SAMPLE_BYTES = 2**20
# In UTF-8 and GB18030, a byte below "0" is never part of a multi-byte character.
_COMPLETE_CHARACTERS = re.compile(rb".*[\0-/]", re.DOTALL)


class _ChunkStream(io.RawIOBase):
    """A stream over `chunks`. A pipe cannot be rewound, so bytes that were read ahead become its first chunk."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks, self._current = chunks, io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._current.readinto(buffer)) and (chunk := next(self._chunks, None)) is not None:
            self._current = io.BytesIO(chunk)
        return size


def _read_chunks(stream: IO[bytes] | gzip.GzipFile) -> Iterator[bytes]:
    return iter(partial(stream.read, HEAD_BYTES), b"")


def _peek_head(chunks: Iterator[bytes]) -> tuple[bytes, IO[bytes]]:
    """Return the first `HEAD_BYTES` of `chunks`, and a stream of all of them."""
    head = b""
    while len(head) < HEAD_BYTES and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head[:HEAD_BYTES], io.BufferedReader(_ChunkStream(chain([head], chunks)), HEAD_BYTES)


def _convert_to_utf8(stream: IO[bytes], file: str) -> Iterator[bytes]:
    """Yield `stream` as UTF-8. Leading ASCII does not identify the encoding, so the sample starts after it."""
    while (chunk := stream.read(HEAD_BYTES)).isascii():
        if not chunk:
            return
        yield chunk
    sample = chunk = chunk + stream.read(_ENCODING_SAMPLE_BYTES)
    if len(chunk) > _ENCODING_SAMPLE_BYTES and (prefix := _COMPLETE_CHARACTERS.match(chunk)):
        # The padding completes a code unit of UTF-16 or UTF-32.
        sample = prefix[0] + b"\0" * (-prefix.end() % 4)
    # Tables are not prose, so language statistics are turned off: valid UTF-8 is always read as UTF-8.
    match = from_bytes(sample, 1, 1, threshold=1.0, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if match is None:
        raise make_binary_file_error(file)
    chunks = chain([chunk], _read_chunks(stream))
    yield from chunks if match.encoding == "utf_8" else map(str.encode, codecs.iterdecode(chunks, match.encoding))


class SpooledPath(str):
    """The path of a temporary copy of a pipe. Messages and call ids use the pipe's `display_name`."""

    __slots__ = ("display_name",)
    display_name: str

    def __new__(cls, path: Path, display_name: str) -> Self:
        spooled_path = super().__new__(cls, path)
        spooled_path.display_name = display_name
        return spooled_path


def format_file_name(path: str) -> str:
    """Return the name of `path` for messages and call ids."""
    if isinstance(path, SpooledPath):
        return path.display_name
    return "standard input" if path == "-" else format_path(path)


def make_binary_file_error(file: str) -> InputError:
    """Return the error for a `file` that is not text in a supported encoding."""
    return InputError(f"{file} is not valid UTF-8, GBK or UTF-16 text", hint="save it as UTF-8")


@contextmanager
def open_workload_file(path: str) -> Iterator[tuple[bytes, IO[bytes]]]:
    """Yield the first bytes of `path` and a stream of all of it, decompressed, with text as UTF-8. `-` is stdin."""
    file = format_file_name(path)
    try:
        with ExitStack() as stack:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(Path(path).open("rb"))
            head, stream = _peek_head(_read_chunks(stream))
            if head.startswith(_GZIP_SIGNATURE):
                head, stream = _peek_head(_read_chunks(stack.enter_context(gzip.open(stream))))
            if not head.startswith((*WORKBOOK_SIGNATURES, PARQUET_SIGNATURE, SQLITE_SIGNATURE)):
                head, stream = _peek_head(_convert_to_utf8(stream, file))
            yield head, stream
    except UnicodeDecodeError:
        raise make_binary_file_error(file) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from None
