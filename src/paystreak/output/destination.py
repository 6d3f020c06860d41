"""Where results go, in which format, and with which measures. It is light enough for `--help`."""

import io
import os
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

from paystreak.model.errors import OptionError

Format = Literal["table", "csv", "jsonl", "parquet", "xlsx", "spmf"]
Origin = Sequence[tuple[str, str]]
"""What was asked and of which data, as headings with their text, for a workbook's second sheet."""

MEASURES = (
    "share",
    "support",
    "lift",
    "contributions",
    "largest_share",
    "customers",
    "bond",
    "all_confidence",
)

ENDINGS: dict[str, Format] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".xlsx": "xlsx",
    ".spmf": "spmf",
    ".txt": "spmf",
    "": "table",
}

IN_ONE_GO = {"parquet": "a Parquet file", "xlsx": "a workbook"}
"""The formats that are not text, and so cannot be added to."""

_DEVICES = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")


def checked_measures(names: Iterable[str]) -> list[str]:
    """The names as columns spell them. They may come with hyphens, and several to a text."""
    words = [word.strip().replace("-", "_") for name in names for word in str(name).split(",")]
    for word in words:
        if word not in (*MEASURES, "all"):
            raise OptionError(f"`measures` is one of {', '.join(MEASURES)} or all, not {word!r}")
    return words


def format_of(path: Path | None, given: Format | None = None) -> Format:
    """The format that was given, or else the one that the file's ending names."""
    if path is not None and re.match(r"[a-z][a-z0-9+]+:/", path.as_posix()):
        raise OptionError("`output` is a file on this machine or, for watch, a Kafka topic")
    if given is None:
        ending = path.suffix.lower() if path else ""
        if ending in ENDINGS:
            return ENDINGS[ending]
        raise OptionError(
            f"the ending of {path} names no format: use .csv, .jsonl, .parquet, .xlsx or .spmf,"
            " or give `format`"
        )
    if given not in get_args(Format):
        raise OptionError(f"`format` is one of {', '.join(get_args(Format))}, not {given!r}")
    return given


def table_format(path: Path | None, given: Format | None = None) -> Format:
    """As `format_of`, for a result that is a plain table and not a list of sets."""
    if given is None and path is not None and path.suffix.lower() == ".txt":
        return "table"
    if (format := format_of(path, given)) == "spmf":
        raise OptionError(
            "SPMF's format holds only sets: `format` is table, csv, jsonl, parquet or xlsx"
        )
    return format


def refuse_unreadable(format: Format, stream: BinaryIO) -> None:
    if format in IN_ONE_GO and stream.isatty():
        raise OptionError(f"{IN_ONE_GO[format]} is not for reading on a terminal: give `output`")


def is_replaceable(path: Path) -> bool:
    """Whether a path is a file or nothing yet, rather than a pipe, a device or standard output."""
    if str(path) == "-" or path.parent in _DEVICES:
        return False
    return path.is_file() or not path.exists()


@contextmanager
def output_file(path: Path | None) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all. None and "-" are standard output.

    Pipes and devices cannot be replaced, so they are written in place.
    """
    if path is None or str(path) in ("-", "/dev/stdout"):
        with _standard_output() as stream:
            yield stream
    elif not is_replaceable(path):
        with path.open("ab") as stream:
            yield stream
    else:
        with _replacing(path) as stream:
            yield stream


@contextmanager
def lent(stream: BinaryIO) -> Iterator[Any]:
    """A stream for Polars to write to, whose OSError is raised as it is and not as Polars' own."""
    failures: list[OSError] = []

    class Relay(io.RawIOBase):
        def write(self, data: Any) -> int:
            try:
                return stream.write(data)
            except OSError as error:
                failures.append(error)
                raise

    try:
        yield Relay()
    finally:
        if failures:
            raise failures[0]


@contextmanager
def _standard_output() -> Iterator[BinaryIO]:
    sys.stdout.flush()
    if isinstance(sys.stdout.buffer, io.RawIOBase):
        # Under `python -u` a signal could cut a write short, and the rest would be lost.
        with open(sys.stdout.fileno(), "wb", closefd=False) as stream:
            yield stream
    else:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = path.resolve()  # A link stays a link, and the file behind it is replaced.
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.part")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
        sync_folder(target.parent)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        if draft.exists():
            draft.unlink()


def sync_folder(folder: Path) -> None:
    """Make a rename last through a loss of power. Where a system cannot, do nothing."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
