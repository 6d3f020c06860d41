"""Loading a file: unpacking it, decoding it, and telling what kind it is."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import re
import signal
import sys
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from paystreak.model.errors import InputError, LimitError, OptionError, option, quoted
from paystreak.orders.options import InputFormat, ReadOptions
from paystreak.orders.sources import (
    DATABASE_ALONE,
    DATABASE_FILE,
    ENDINGS,
    first_bytes,
    is_parquet,
    name_of,
)

MAX_LINE = 2**24
"""The most bytes in one line of a text file."""

MAX_BYTES = 2**32
"""The most bytes in one file, once it is unpacked."""

MAX_EMPTY_LINES = 2**22

_ANY_RATIO = 2**27
"""Any file may unpack to this many bytes, however small it is when packed."""

_MOST_RATIO = 200
"""Beyond that, a file may unpack to this many times its size. Real orders reach about 20."""

LARGE = 2**26
"""A CSV file of more bytes than this stays on disk, and is read in blocks."""

BLOCK = 2**24
"""The bytes in a block, before it is extended to the end of its last line."""

_SIGNATURES: dict[bytes, InputFormat] = {
    b"PAR1": "parquet",
    b"PK\x03\x04": "excel",
    b"\xd0\xcf\x11\xe0": "excel",
}
_UNREAD = re.compile(rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|\s*<(?i:!doctype|html|table)[\s>]")
_JSON = re.compile(rb'\s*((\[\s*)?\{\s*["}]|\[\s*["[])')
_ARRAY = re.compile(rb"\s*\[\s*[][{]")
_LIST = re.compile(rb"^[ \t]*(\[.*\])", re.M)
_COMMA = re.compile(r"[\s,]*")
_COMMENTS = rb"(?:\s*+[#%@].*+)*+\s*+"
_SPMF = re.compile(_COMMENTS + rb"(?:[\d \t]*+:[^:\n]*+:[^,;\n]*+$|\Z)", re.M)
_FIMI = re.compile(_COMMENTS + rb"(?:\s*+\d[\d ]*+\r?\n){1,20}+(?:\s*+\d[\d ]*+\r?\n|\s*+\Z)")
_OTHER_SPMF = [
    (
        re.compile(_COMMENTS + rb"(?:(?:<\d+> )?(?:\d+(?:\[-?[\d.]+\])? )++-1 )++-2\b"),
        "sequences. Paystreak finds sets within baskets, and not their order over time",
    ),
    (
        re.compile(_COMMENTS + rb"(?:\d+,\d+ )++\d+,\d+ *\r?$", re.M),
        "quantities, whose miners find ranges of them. For sets, write a row for each item and"
        " its quantity, and give `profits`",
    ),
]
_LATIN = ["cp1252", "cp850", "cp1250", "mac_roman"]
_NOT_LATIN = ["cp1251", "cp932", "gb18030", "cp949"]
_SAMPLE = 100
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_LONE_RETURN = re.compile(rb"\r(?!\n)")


@dataclass
class File:
    """One input. Text is UTF-8 whose lines, the last included, end in a line feed."""

    name: str
    kind: InputFormat
    data: bytes
    path: Path | str | None = None
    """Set for a file that is left where it is. `data` then has at most its first lines."""
    notes: tuple[str, ...] = ()

    def line_at(self, offset: int) -> int:
        """The number of the line that holds a byte."""
        return self.data.count(b"\n", 0, offset) + 1

    def blocks(self) -> Iterator[bytes]:
        """All of a text file, in pieces that end with a line."""
        return iter([self.data]) if self.path is None else _blocks(Path(self.path))


def read_bytes(source: Path | str | IO[Any]) -> tuple[str, bytes]:
    """The name and the content of a path, of "-" or of an open file."""
    name = name_of(source)
    if sys.platform != "win32":
        # Polars, once imported, has the system resume a read that Ctrl-C should have ended.
        signal.siginterrupt(signal.SIGINT, True)
    try:
        if isinstance(source, str):
            return name, sys.stdin.buffer.read()
        if isinstance(source, Path):
            _refuse_size(name, source.stat().st_size, MAX_BYTES)
        data = source.read_bytes() if isinstance(source, Path) else source.read()
        return name, data.encode() if isinstance(data, str) else data
    except (OSError, UnicodeError) as error:
        raise InputError(f"{name}: {getattr(error, 'strerror', None) or error}") from None


def load(source: Path | str | IO[Any], options: ReadOptions) -> File:
    """A path, "-" or an open file, unpacked and with its kind known."""
    if options.input_format in (None, "parquet") and is_parquet(source):
        name = name_of(source)
        return File(name, "parquet", b"", source if isinstance(source, Path) else name)
    if isinstance(source, Path) and (file := _left_on_disk(source, options)):
        return file
    name, data = read_bytes(source)
    if DATABASE_FILE.match(data):
        raise InputError(f"{name} is a database. {DATABASE_ALONE}")
    if isinstance(source, io.TextIOBase):
        return _text_file(name, data.removeprefix(codecs.BOM_UTF8), options)
    data = _unpacked(name, data)
    if _UNREAD.match(data) or name.lower().endswith(".zip"):
        raise InputError(f"{name} is an archive or a web page: unpack it, or save it as CSV")
    kind = options.input_format or _SIGNATURES.get(data[:4])
    if kind in ("parquet", "excel"):
        return File(name, kind, data)
    data, notes = _to_utf8(name, data, options.encoding)
    return _text_file(name, data, options, notes)


def _left_on_disk(path: Path, options: ReadOptions) -> File | None:
    """A large CSV file, if its bytes are fit for use as they stand."""
    if options.encoding or not first_bytes(path) or not LARGE < path.stat().st_size <= MAX_BYTES:
        return None
    file = None
    with suppress(UnicodeError, LimitError):
        for block in _blocks(path):
            if not block.isascii():
                block.decode()
            own = _text_file(str(path), block, options)
            file = file or replace(own, path=path)
            if own.data is not block or file.kind != "csv" or b"\0" in block[:100]:
                return None
        return file
    return None


def _blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        start = len(codecs.BOM_UTF8) * (stream.read(3) == codecs.BOM_UTF8)
        while True:
            stream.seek(start + BLOCK)  # Finding the end first saves a copy of the block.
            size = BLOCK + len(stream.readline(MAX_LINE + 1))
            stream.seek(start)
            if not (block := stream.read(size)):
                return
            start += len(block)
            yield block if block.endswith(b"\n") else block + b"\n"


def _unpacked(name: str, data: bytes) -> bytes:
    """The content of a gzip file. A workbook stays packed, but is held to the same limit."""
    most = min(MAX_BYTES, max(_ANY_RATIO, _MOST_RATIO * len(data)))
    if data.startswith(b"\x1f\x8b"):
        try:
            with gzip.open(io.BytesIO(data)) as packed:
                data = packed.read(most + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"{name}: {error}") from None
    if data.startswith(b"PK"):
        import zipfile

        with suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as book:
            _refuse_size(name, sum(part.file_size for part in book.infolist()), most)
    _refuse_size(name, len(data), most)
    return data


def _refuse_size(name: str, size: int, most: int) -> None:
    if size > most:
        remedy = "Split it." if most == MAX_BYTES else "If it really holds orders, unpack it first."
        raise LimitError(f"{name} holds more than its limit of {most:,} bytes, unpacked. {remedy}")


def _to_utf8(name: str, data: bytes, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    if encoding is not None:
        try:
            return data.decode(encoding).removeprefix("\ufeff").encode(), ()
        except LookupError:
            raise OptionError(f"`encoding`: {encoding!r} is not an encoding") from None
        except UnicodeError as error:
            row = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"{name}, row {row:,} is not in {option('encoding', encoding)}. Mend that row, or"
                f" try {option('encoding', _likely_encoding(data))}."
            ) from None
    if data.isascii():
        return data, ()
    from charset_normalizer import from_bytes

    # So small a sample leaves the choice to what decodes, and none to how the words look.
    likely = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(data, steps=1, chunk_size=1, threshold=10, cp_isolation=likely).best()
    if match is None or match.encoding == "cp1252":
        _refuse_doubtful_text(name, data, is_cp1252=match is not None)
    assert match is not None
    if match.encoding == "utf_8":
        return data.removeprefix(codecs.BOM_UTF8), ()
    note = "Text was read as Windows-1252. If letters look wrong, give `encoding`."
    return str(match).removeprefix("\ufeff").encode(), (note,) * (match.encoding == "cp1252")


def _refuse_doubtful_text(name: str, data: bytes, *, is_cp1252: bool) -> None:
    """Nearly any bytes pass for Windows-1252, so damaged UTF-8 must be told from it."""
    text = data.decode(errors="replace")
    strays = text.count("\ufffd")
    is_damaged = 10 * (len(text) - len(text.encode("ascii", "ignore")) - strays) >= strays
    if is_cp1252 and not is_damaged:
        return
    at = text.find("\ufffd")
    row = text.count("\n", 0, at) + 1
    words = quoted(text[text.rfind("\n", 0, at) + 1 : at + 20].partition("\n")[0][-50:])
    advice = "The rest is, so mend that row. If no part is, try" if is_damaged else "Try"
    likely = option("encoding", "cp1252" if is_cp1252 else _likely_encoding(data))
    raise InputError(f"{name}, row {row:,}: {words} is not UTF-8 text. {advice} {likely}.")


def _likely_encoding(data: bytes) -> str:
    from charset_normalizer import from_bytes

    likely = _NOT_LATIN if re.search(rb"[\x80-\xff]{4}", data) else _LATIN
    match = from_bytes(data, cp_isolation=likely).best()
    return likely[1] if match is None else match.encoding


def _text_file(name: str, data: bytes, options: ReadOptions, notes: tuple[str, ...] = ()) -> File:
    if b"\r" in data and _LONE_RETURN.search(data):
        data = _LONE_RETURN.sub(b"\n", data)
    if not data.endswith(b"\n"):
        data += b"\n"
    file = File(name, options.input_format or _kind_of_text(name, data), data, None, notes)
    _refuse_empty_lines(name, data)
    for form, cause in _OTHER_SPMF:
        if form.match(data) and not options.given() & {"input_format", "layout"}:
            raise InputError(f"{name} is in SPMF's format for {cause}.")
    if file.kind == "jsonl" and _ARRAY.match(data):
        file.data = data = _array_as_lines(name, data)
    if file.kind == "jsonl" and _LIST.match(data):  # A basket may be a bare list of its items.
        file.data = data = _LIST.sub(rb'{"items": \1}', data)
    start = 0
    while start < len(data):
        if not (end := data.rfind(b"\n", start, start + MAX_LINE + 1) + 1):
            raise LimitError(
                f"{name}, line {file.line_at(start):,}: the limit is {MAX_LINE:,} bytes a line"
            )
        start = end
    return file


def _refuse_empty_lines(name: str, data: bytes) -> None:
    """An empty line costs a cell in every column. They are counted only if a sample shows many."""
    sample = data[::101] if len(data) > MAX_EMPTY_LINES else b""
    has_short_lines = 20 * sample.count(b"\n") > len(sample)
    if has_short_lines and 2 * (data.count(b"\n\n") + data.count(b"\n\r\n")) > MAX_EMPTY_LINES:
        raise LimitError(f"{name}: the limit is {MAX_EMPTY_LINES:,} empty lines in a file")


def _array_as_lines(name: str, data: bytes) -> bytes:
    """A JSON array with each of its entries on a line, as it was written."""
    text, lines = data.decode().rstrip(), []
    at = text.index("[") + 1
    try:
        while (at := _COMMA.match(text, at).end()) != len(text) - 1 or text[at] != "]":  # type: ignore[union-attr]
            start, (_, at) = at, _DECODER.raw_decode(text, at)
            lines.append(" ".join(text[start:at].split("\n")))
    except json.JSONDecodeError as error:
        raise InputError(f"{name}, line {error.lineno:,}: it is not JSON ({error.msg})") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply") from None
    return ("\n".join(lines) + "\n").encode()


def _kind_of_text(name: str, data: bytes) -> InputFormat:
    ending = match[1].lower() if (match := ENDINGS.search(name)) else ""
    if _JSON.match(data) or ending in ("json", "jsonl", "ndjson"):
        return "jsonl"
    if ending in ("csv", "tsv"):
        return "csv"
    if _FIMI.match(data):
        return "fimi"
    return "spmf" if ending == "spmf" or _SPMF.match(data) else "csv"


def json_record(line: bytes) -> dict[str, Any] | None:
    """The object on a line, with its numbers as they are written."""
    with suppress(ValueError, RecursionError):
        if isinstance(record := _DECODER.decode(line.decode()), dict):
            return record
    return None


def sample_records(file: File) -> list[dict[str, Any]]:
    """The objects on the first lines of a file of JSON Lines."""
    lines = (line for line in io.BytesIO(file.data) if not line.isspace())
    records = list(filter(None, map(json_record, islice(lines, _SAMPLE))))
    if not records:
        raise InputError(
            f"{file.name} is neither a JSON array nor JSON Lines, with a whole object on each line"
        )
    return records


def key_of_lines(record: Mapping[Any, Any]) -> Any:
    """The key under which an order holds its lines, as a list of mappings, or else None."""
    keys = [
        key
        for key, cell in record.items()
        if isinstance(cell, list) and cell and isinstance(cell[0], Mapping)
    ]
    named = [key for key in keys if re.search("item|product", str(key), re.I)]
    return next(iter(named or keys), None)
