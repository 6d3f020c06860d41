"""Finding what the user means by a source: files on disk or in an object store, or a database."""

from __future__ import annotations

import glob
import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any
from urllib.parse import unquote

from paystreak.model.errors import InputError, OptionError, option, without_passwords
from paystreak.model.extras import needing

ENDINGS = re.compile(r"\.(csv|tsv|txt|spmf|jsonl?|ndjson|parquet|pq|xls[xmb]?|ods)(\.gz)?$", re.I)
DATABASE_FILE = re.compile(rb"SQLite format 3\0|.{8}DUCK.[\0-\x08]\0\0", re.S)
DATABASE_ALONE = "A database must be the only source: join its tables in `query`."

_URL = re.compile(r"([a-z][\w+.:-]+)://", re.I)
_STORES = {"s3", "s3a", "gs", "gcs", "az", "abfs", "abfss", "adl"}
_PATTERN = re.compile(r"[*?[]")
_NO_VALUE = "", "__HIVE_DEFAULT_PARTITION__"


@dataclass(frozen=True)
class Stored:
    """A file in an object store, which serves as an open file."""

    name: str

    def read(self) -> bytes:
        with _store_of(self.name) as (store, path):
            return store.cat_file(path)


@contextmanager
def _store_of(url: str) -> Iterator[tuple[Any, str]]:
    """The store's client, which finds its endpoint and keys as its maker's own tools do."""
    with needing("cloud", "an object store"):
        import fsspec

        if url.startswith("s3"):
            import s3fs  # noqa: F401 - fsspec's own advice would not name a version that works.
    try:
        yield fsspec.url_to_fs(url, use_listings_cache=False)
    except Exception as error:  # Each store's client has errors of its own.
        cause = "there is no such file" if isinstance(error, FileNotFoundError) else str(error)
        raise InputError(without_passwords(f"{url}: {cause}")) from None


def _scheme(source: Any) -> str | None:
    found = _URL.match(source) if isinstance(source, str) else None
    return found[1].lower() if found else None


def is_file_like(source: Any) -> bool:
    """Whether this is a path, a pattern, "-" or an open file."""
    is_chunked = type(source).__module__.startswith("pandas")  # Its readers `read` tables.
    is_open = callable(getattr(type(source), "read", None)) and not is_chunked
    return isinstance(source, str | os.PathLike) or is_open


def database_in(orders: Any) -> str | Path | None:
    """The URL or the file of a database, if that is what the orders are."""
    source = orders[0] if isinstance(orders, list | tuple) and len(orders) == 1 else orders
    if scheme := _scheme(source):
        return None if scheme in _STORES else source
    if not isinstance(source, str | os.PathLike):
        return None
    path = _on_disk(source)
    return path if DATABASE_FILE.match(first_bytes(path)) else None


def files_in(orders: Any) -> list[Any] | None:
    """The files that one source or a list of them names, or None if the orders are not files."""
    sources = orders if isinstance(orders, list | tuple) else [orders]
    if not sources or not all(map(is_file_like, sources)) or database_in(sources):
        return None
    return list(dict.fromkeys(chain.from_iterable(map(expand, sources))))  # Patterns may overlap.


def expand(source: Any) -> list[Any]:
    """The files in a folder or matching a pattern, in natural order. Anything else is itself."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return [source]
    if scheme := _scheme(source):
        if scheme not in _STORES:
            raise OptionError(f"a {scheme}:// address is not a file. {DATABASE_ALONE}")
        return [Stored(f"{scheme}://{path}") for path in _in_order(source, _in_store(str(source)))]
    path = _on_disk(source)
    if os.path.isdir(path):  # noqa: PTH112 - that of Path raises for a name that is too long
        files = [own for own in path.rglob("*") if own.is_file()]
        return _in_order(source, _orders_among(files, path))
    if not os.path.lexists(path) and _PATTERN.search(str(path)):
        matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207 - may be absolute
        return _in_order(source, [own for own in matches if own.is_file() and own.name[:2] != "~$"])
    return [path]


def one_file(source: Any, role: str) -> Any:
    """The file of an option that takes just one, though a folder or a pattern may name it."""
    if len(files := expand(source)) > 1:
        where = without_passwords(str(source))
        raise OptionError(f"{option(role)} takes one file, and {where} has {len(files):,}")
    return files[0]


def _on_disk(source: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(source))  # noqa: PTH111 - that of Path raises for ~nobody


def _in_store(url: str) -> list[PurePosixPath]:
    with _store_of(url) as (store, path):
        is_pattern = _PATTERN.search(path)
        found = store.glob(path, detail=True) if is_pattern else store.find(path, detail=True)
    files = [PurePosixPath(name) for name, own in found.items() if own["type"] == "file"]
    if is_pattern or files == [PurePosixPath(path)]:
        return files
    return _orders_among(files, PurePosixPath(path))


def _orders_among(files: Iterable[PurePath], folder: PurePath) -> list[Any]:
    """Leave out hidden files, the marks of unfinished data sets and Excel's lock files."""
    found = []
    for file in files:
        parts = file.relative_to(folder).parts
        if "_delta_log" in parts:
            raise InputError(
                f"{folder} is a Delta table, whose files also hold rows that were deleted. Export"
                " it as Parquet, or in Python give polars.scan_delta of it."
            )
        if ENDINGS.search(file.name) and not any(own.startswith((".", "_", "~$")) for own in parts):
            found.append(file)
    return found


def _in_order(source: Any, files: list[Any]) -> list[Any]:
    if not files:
        raise InputError(without_passwords(f"{source}: no order files there"))
    return sorted(files, key=_natural)


def _natural(path: PurePath) -> list[str]:
    """A key that puts day2 before day10, and orders.csv before its download "orders (1).csv"."""
    parts = *path.parts[:-1], ENDINGS.sub("\0\\g<0>", path.name)
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), part) for part in parts]


def first_bytes(path: Path) -> bytes:
    """Enough of a regular file to show its kind. Nothing of a pipe, which cannot be read twice."""
    with suppress(OSError, ValueError), path.open("rb") if path.is_file() else io.BytesIO() as file:
        return file.read(16)
    return b""


def has_parquet_name(source: Any) -> bool:
    """Whether a file is named like Parquet, for callers that cannot afford to open it."""
    return name_of(source).lower().endswith((".parquet", ".pq"))


def is_parquet(source: Any) -> bool:
    """Whether this is a Parquet file from which Polars can pick what it needs."""
    if isinstance(source, Stored):
        return has_parquet_name(source)
    return isinstance(source, Path) and first_bytes(source).startswith(b"PAR1")


def folder_columns(name: str) -> dict[str, str | None]:
    """The columns that a file has by lying in folders such as Country=France, as Spark writes."""
    folders = (part.partition("=") for part in PurePath(name).parent.parts)
    return {
        unquote(column): None if value in _NO_VALUE else unquote(value)
        for column, is_named, value in folders
        if column and is_named
    }


def name_of(source: Path | str | IO[Any]) -> str:
    """What to call a path, "-" or an open file in a message."""
    if isinstance(source, str):
        return "standard input"
    return str(source if isinstance(source, Path) else getattr(source, "name", "the input"))


def described(orders: Any) -> str:
    """What to call any source, with no password."""
    sources = orders if isinstance(orders, list | tuple) else [orders]
    if not sources or not all(map(is_file_like, sources)):
        return f"a {type(orders).__name__} in memory"
    names = (str(own) if isinstance(own, str) and own != "-" else name_of(own) for own in sources)
    return without_passwords(", ".join(names))


def named_file(name: str, data: bytes) -> io.BytesIO:
    """Bytes as an open file, under the name that messages are to use."""
    file = io.BytesIO(data)
    file.name = name
    return file
