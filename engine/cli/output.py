"""Selection of a command's output format, and writing of its output."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

import msgspec
lazy import polars as pl

from ..core.atomic_file import require_writable_path, write_atomically
from ..core.errors import InputError
from ..core.ir.result import Result
from ..core.json_codec import encode_json
from ..core.text import join_with_conjunction
from ..report.model import Block, Heatmap
from ..report.text import write_text
lazy from ..maps.charts import image
lazy from ..report.html import html_text
lazy from ..report.markdown import render_markdown
lazy from ..sweep.tables import write_csv, write_parquet

REPORT_FORMATS = ("text", "json", "markdown", "html")
TABLE_FORMATS = ("csv", "parquet")
IMAGE_FORMATS = ("png", "svg")
SWEEP_FORMATS = (*REPORT_FORMATS, *TABLE_FORMATS, *IMAGE_FORMATS)
_EXTENSION_ALIASES = {"md": "markdown", "htm": "html", "txt": "text"}
_NON_TEXT_FORMATS = (
    *REPORT_FORMATS[1:],
    *IMAGE_FORMATS,
    "jsonl",
    "csv",
    "tsv",
    "parquet",
    "xlsx",
    "xls",
    "pdf",
    "jpg",
    "gz",
)


def infer_format(output_path: Path | None) -> str:
    """Return the format that the extension of `output_path` implies, or an empty string without an extension."""
    extension = output_path.suffix.lower().removeprefix(".") if output_path else ""
    return _EXTENSION_ALIASES.get(extension, extension)


def choose_format(output_format: str | None, output_path: Path | None, *formats: str) -> str:
    """Return `output_format`, else the one of `formats` that `output_path` implies, else `text`."""
    if output_format:
        return output_format
    inferred_format = infer_format(output_path)
    if inferred_format in formats:
        return inferred_format
    if inferred_format in _NON_TEXT_FORMATS:
        raise InputError(
            f"this command cannot write a .{inferred_format} file",
            hint=f"its formats are {join_with_conjunction(formats)}",
        )
    return "text"


def choose_sweep_format(output_format: str | None, output_path: Path | None) -> str:
    """Return the format in which a sweep writes `output_path`.

    A table or image extension takes priority over a report format in `output_format`, which then applies to
    the summary.
    """
    extension = infer_format(output_path)
    if output_path and not output_format and extension not in SWEEP_FORMATS:
        extensions = ".csv, .parquet, .json, .txt, .md, .html, .png or .svg"
        raise InputError(
            f"cannot infer the format of {output_path}", hint=f"use the extension {extensions}, or specify --format"
        )
    if output_format in IMAGE_FORMATS and not output_path:
        raise InputError(f"{output_format} needs --out FILE")
    return next(
        (name for name in (output_format, extension) if name in (*TABLE_FORMATS, *IMAGE_FORMATS)),
        output_format or extension or "text",
    )


def reject_overwriting(output_path: Path | None, inputs: Iterable[str]) -> None:
    """Raise `InputError` if `output_path` is a rule file, one of `inputs` (`-` is standard input), or unwritable.

    Commands call it first, so that they do not edit the rules and then lose the report.
    """
    if not output_path:
        return
    if output_path.is_file():
        _reject_protected_file(output_path, inputs)
    require_writable_path(output_path)


def _reject_protected_file(output_path: Path, inputs: Iterable[str]) -> None:
    if _is_rule_file(output_path.resolve()):
        raise InputError(f"the output would overwrite the rule file {output_path}")
    for file in inputs:
        # A workload name is not a file, and a replaced standard input may have no descriptor.
        with suppress(OSError, ValueError):
            if os.path.samestat(output_path.stat(), os.fstat(sys.stdin.fileno()) if file == "-" else Path(file).stat()):
                raise InputError(f"--out would overwrite the input {output_path}")


def _is_rule_file(path: Path) -> bool:
    """Return whether `path` is a YAML file of a pack, or the platforms or a workload of a rules directory."""
    if path.suffix != ".yaml":
        return False
    if any((directory / "pack.yaml").is_file() for directory in path.parents):
        return True
    if path.parent.name == "workloads":
        return any(path.parent.parent.glob("*/pack.yaml"))
    return path.name == "platforms.yaml" and any(path.parent.glob("*/pack.yaml"))


@contextmanager
def replace_output(output_path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `output_path` on success. `output_path` may not be a rule file."""
    reject_overwriting(output_path, ())
    with write_atomically(output_path) as temporary_path:
        yield temporary_path


@contextmanager
def open_output(output_path: Path | None) -> Iterator[TextIO]:
    """Yield a UTF-8 stream that atomically replaces `output_path`, or standard output if that is None."""
    if output_path is None:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        yield sys.stdout
    else:
        with (
            replace_output(output_path) as temporary_path,
            temporary_path.open("w", encoding="utf-8", newline="") as stream,
        ):
            yield stream


def emit_report(report: Iterable[Block], data: object, output_format: str | None, output_path: Path | None) -> None:
    """Write `report` to `output_path` as text, Markdown or HTML, or write `data` as JSON."""
    with open_output(output_path) as stream:
        match choose_format(output_format, output_path, *REPORT_FORMATS):
            case "json":
                stream.buffer.write(msgspec.json.format(encode_json(data)) + b"\n")
            case "markdown":
                stream.buffer.write(render_markdown(report).encode())
            case "html":
                stream.buffer.write(html_text(report).encode())
            case _:
                write_text(report, stream)


def write_heatmap(heatmap: Heatmap, file: Path, output_format: str | None = None) -> None:
    """Write only `heatmap` to `file`. `output_format` defaults to the extension of `file`."""
    output_format = output_format or infer_format(file)
    if output_format in IMAGE_FORMATS:
        with replace_output(file) as temporary_path:
            temporary_path.write_bytes(image(heatmap, output_format))
    else:
        emit_report([heatmap], None, output_format, file)


def write_table(frames: Iterator[pl.DataFrame], output_format: str, output_path: Path | None) -> None:
    """Write `frames` to `output_path` as CSV or Parquet. Only CSV can go to standard output."""
    if output_format == "csv":
        with open_output(output_path) as stream:
            write_csv(frames, stream.buffer)
    elif output_path is None:
        raise InputError("Parquet needs --out FILE")
    else:
        with replace_output(output_path) as temporary_path:
            write_parquet(frames, temporary_path)


def write_json_results(results: Iterable[Result], stream: BinaryIO, *, as_list: bool) -> None:
    """Write `results` to `stream` as JSON Lines, or as one JSON array if `as_list` is true."""
    if not as_list:
        stream.writelines(encode_json(result) + b"\n" for result in results)
        return
    # The opening bracket is written with the first result, so an unreadable input produces no output.
    stream.writelines((b",\n" if index else b"[\n") + encode_json(result) for index, result in enumerate(results))
    stream.write(b"\n]\n")
