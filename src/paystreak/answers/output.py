"""Where results go and in what format. The command line makes its flags from `Output`."""

import io
import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, Literal, get_args

from paystreak.errors import OptionError

Format = Literal["table", "csv", "jsonl", "parquet", "spmf"]
MEASURES = ("share", "support", "lift", "contributions", "largest_share", "customers")

_ENDINGS: dict[str, Format] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".spmf": "spmf",
    ".txt": "spmf",
    "": "table",
}

_DEVICES = Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd")


@dataclass(frozen=True, kw_only=True)
class Output:
    """How to give the results."""

    format: Format | None = None
    """By default a table, or what the ending of --output names."""
    output: Path | None = None
    """Write to this file in place of standard output."""
    measures: tuple[str, ...] = ()
    """Add a measure such as share, support or lift as a column, or all. May repeat."""

    def __post_init__(self) -> None:
        format_of(self.output, self.format)
        checked_measures(self.measures)

    @property
    def chosen_format(self) -> Format:
        return format_of(self.output, self.format)


def checked_measures(names: Iterable[str]) -> list[str]:
    """The names as columns spell them. They may come with hyphens, and several to a text."""
    words = [word.strip().replace("-", "_") for name in names for word in str(name).split(",")]
    for word in words:
        if word not in (*MEASURES, "all"):
            raise OptionError(f"--measures is one of {', '.join(MEASURES)} or all, not {word!r}")
    return words


def format_of(path: Path | None, given: Format | None = None) -> Format:
    """The format that was given, or else the one that the file's ending names."""
    if given is None:
        ending = path.suffix.lower() if path else ""
        if ending in _ENDINGS:
            return _ENDINGS[ending]
        raise OptionError(
            f"the ending of {path} names no format: use .csv, .jsonl, .parquet or .spmf,"
            " or give --format"
        )
    if given not in get_args(Format):
        raise OptionError(f"--format is one of {', '.join(get_args(Format))}, not {given!r}")
    return given


def refuse_unreadable(format: Format, stream: BinaryIO) -> None:
    if format == "parquet" and stream.isatty():
        raise OptionError("Parquet is not for reading on a terminal: give --output FILE")


@contextmanager
def output_file(path: Path | None) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all. None and "-" are standard output.

    Pipes and devices cannot be replaced, so they are written in place.
    """
    if path is None or str(path) in ("-", "/dev/stdout"):
        with _standard_output() as stream:
            yield stream
    elif (path.exists() and not path.is_file()) or path.parent in _DEVICES:
        with path.open("ab") as stream:
            yield stream
    else:
        with _replacing(path) as stream:
            yield stream


@contextmanager
def lent(stream: BinaryIO) -> Iterator[Any]:
    """The stream for Polars, which would turn a full disk or a closed pipe into its own error."""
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
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = str(path)
        raise
    finally:
        if draft.exists():
            draft.unlink()
