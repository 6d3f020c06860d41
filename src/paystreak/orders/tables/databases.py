"""A query or a table of a database, which is opened read-only and whose password is not shown."""

from __future__ import annotations

import gc
import os
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import date, datetime
from decimal import Decimal
from operator import itemgetter
from pathlib import Path
from types import NoneType
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from paystreak.model.errors import InputError, OptionError, without_passwords
from paystreak.model.extras import needing
from paystreak.model.series import refuse_if_forked
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import first_bytes
from paystreak.orders.tables.base import SAMPLE, Table, all_named, from_objects, held_table
from paystreak.orders.tables.columns import Header

_PASSWORD = re.compile(r"([^/]+//[^:/]*):(?!\d+/[^?]*\?)(.*)(@[^@]*)", re.S)
_DRIVERS = {
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "mysql": "mysql+pymysql",
    "mariadb": "mariadb+pymysql",
}
_ROWS_AT_ONCE = 20_000
_CONNECT_SECONDS = 10
_MOST_LISTED = 30


class Connection(NamedTuple):
    """What we need of any database."""

    run: Callable[[str], tuple[list[str], pl.DataFrame]]
    """Gives the names of a query's columns, which may repeat, and its rows."""
    tables: Callable[[], list[str]]
    select: Callable[[str, Sequence[str], int | None], str]
    """Writes the query for some or all columns of a table, and perhaps only so many rows."""


@contextmanager
def open_database(source: str | Path, options: ReadOptions) -> Iterator[Table]:
    """The table that the options ask for. Of a `table`, only the columns in use are fetched."""
    refuse_if_forked()
    name = without_passwords(str(source))
    if isinstance(source, str) and (file := re.fullmatch("(?:sqlite|duckdb):///(.+)", source)):
        source = Path(file[1])
    with _connected(source, name) as database:
        if options.query is not None:
            names, frame = database.run(options.query)
            yield held_table(frame, Header(all_named(names), f"{name}, the query"))
            return
        table = _table_called(options.table, database.tables(), name)
        names, head = database.run(database.select(table, (), SAMPLE))

        def load(wanted: Iterable[str]) -> pl.DataFrame:
            frame = database.run(database.select(table, list(wanted), None))[1]
            return frame.rename(dict(zip(frame.columns, wanted, strict=True)))

        header = Header(names, f"{name}, table {table!r}")
        yield Table(header, load, held_table(head, header).head)


def _table_called(wanted: str | None, tables: list[str], name: str) -> str:
    """A table may be named in any case, and with its schema."""
    found = [own for own in tables if own == wanted]
    found = found or [own for own in tables if own.lower() == str(wanted).lower()]
    if wanted is not None and (found or "." in wanted):
        return found[0] if found else wanted
    more = ", and more" if len(tables) > _MOST_LISTED else ""
    listing = ", ".join(map(repr, tables[:_MOST_LISTED])) + more
    lack = "is a database" if wanted is None else f"has no table {wanted!r}"
    has = f"Its tables are {listing}" if tables else "It has no tables"
    raise OptionError(f"{name} {lack}: give `table` or `query`. {has}.")


def _connected(source: str | Path, name: str) -> AbstractContextManager[Connection]:
    if isinstance(source, str) and source.lower().startswith(("http", "ftp", "file", "kafka")):
        raise OptionError(f"{name} is neither a database nor an object store: save it as a file")
    if isinstance(source, Path) and not first_bytes(source):
        raise InputError(f"{source}: there is no such database file")
    if isinstance(source, Path) and not first_bytes(source).startswith(b"SQLite"):
        return _by_duckdb(source, name)
    return _by_sqlalchemy(source, name)


@contextmanager
def _by_duckdb(path: Path, name: str) -> Iterator[Connection]:
    with needing("database", f"{name} is a DuckDB file, which"):
        import duckdb

    def run(query: str) -> tuple[list[str], pl.DataFrame]:
        if (rows := link.sql(query)) is None:
            raise OptionError("`query` must give rows, as SELECT does")
        return rows.columns, pl.DataFrame(rows)

    def select(table: str, names: Sequence[str], limit: int | None) -> str:
        rows = link.table(".".join(map(quote, [table] if table in tables() else table.split("."))))
        rows = rows.select(", ".join(map(quote, names)) or "*")
        return (rows.limit(limit) if limit else rows).sql_query()

    def quote(name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def tables() -> list[str]:
        return [table for (table,) in link.sql("SHOW TABLES").fetchall()]

    with _reporting(name, duckdb.Error), duckdb.connect(path, read_only=True) as link:
        yield Connection(run, tables, select)


@contextmanager
def _by_sqlalchemy(source: str | Path, name: str) -> Iterator[Connection]:
    with needing("database", "a database"):
        import sqlalchemy as sa

    def run(query: str) -> tuple[list[str], pl.DataFrame]:
        # A cursor on the server spares memory, and takes nothing but one SELECT.
        own = {"no_parameters": True, "yield_per": _ROWS_AT_ONCE}
        result = link.exec_driver_sql(query, execution_options=own)
        names = list(result.keys())
        with _without_collecting():
            frames = [_frame(rows, len(names)) for rows in result.partitions(_ROWS_AT_ONCE)]
        return names, pl.concat(frames or [_frame([], len(names))], how="vertical_relaxed")

    def select(table: str, names: Sequence[str], limit: int | None) -> str:
        schema, _, own = ("", "", table) if table in tables() else table.rpartition(".")
        named: list[Any] = [sa.column(sa.quoted_name(name, True)) for name in names]
        columns = named or [sa.text("*")]
        query = sa.select(*columns).select_from(sa.table(own, schema=schema or None)).limit(limit)
        text = str(query.compile(link, compile_kwargs={"literal_binds": True}))
        return text.replace("%%", "%") if "format" in link.dialect.paramstyle else text

    def tables() -> list[str]:
        return sorted([*sa.inspect(link).get_table_names(), *sa.inspect(link).get_view_names()])

    engine, secrets = _engine(source, name)
    with _reporting(name, sa.exc.SQLAlchemyError, secrets), engine.connect() as link:
        if engine.name == "postgresql":
            link.execution_options(postgresql_readonly=True)
        elif engine.name in ("mysql", "mariadb"):
            link.exec_driver_sql("SET SESSION TRANSACTION READ ONLY")
        yield Connection(run, tables, select)


def _engine(source: str | Path, name: str) -> tuple[Any, list[str]]:
    """An engine that keeps no connection open, and the passwords that it may use."""
    import sqlalchemy as sa

    if isinstance(source, Path):
        address = f"{source.resolve().as_uri()}?mode=ro"
        engine = sa.create_engine(
            "sqlite://", creator=lambda: sqlite3.connect(address, uri=True), poolclass=sa.NullPool
        )
        return engine, []
    # SQLAlchemy would take what follows an @ in a password for the host, and name it in an error.
    parts = _PASSWORD.fullmatch(source)
    try:
        url = sa.make_url(parts[1] + parts[3] if parts else source)
        url = url.set(drivername=_DRIVERS.get(url.drivername, url.drivername))
        is_mysql = url.get_backend_name() in ("mysql", "mariadb")
        default = os.environ.get("MYSQL_PWD") if is_mysql else None
        url = url.set(password=unquote(parts[2]) if parts else default)
        if url.drivername in _DRIVERS.values():
            url = url.set(query={"connect_timeout": str(_CONNECT_SECONDS), **url.query})
        engine = sa.create_engine(url, poolclass=sa.NullPool)
    except ImportError as error:
        raise OptionError(f"{name} needs its driver, {error.name}: install that with pip") from None
    except (sa.exc.ArgumentError, ValueError):
        raise OptionError(
            f"{name} is not the URL of a kind of database that SQLAlchemy knows, such as"
            " postgresql://USER@HOST:PORT/NAME"
        ) from None
    secrets = url.password, url.query.get("password"), os.environ.get("PGPASSWORD")
    return engine, [str(secret) for secret in secrets if secret]


@contextmanager
def _reporting(name: str, kind: type[Exception], secrets: Sequence[str] = ()) -> Iterator[None]:
    """Turn a driver's error into an InputError, without any of the `secrets` that it quotes."""
    try:
        yield
    except (kind, TypeError) as error:  # Drivers raise the latter for a setting that they lack.
        cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
        for secret in secrets:
            cause = cause.replace(secret, "***")
        raise InputError(f"{name}: {cause}") from None


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Pause the garbage collector, which would take a third of the time to fetch the rows."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _frame(rows: Sequence[Any], width: int) -> pl.DataFrame:
    columns = {str(at): _column(list(map(itemgetter(at), rows))) for at in range(width)}
    return pl.DataFrame(columns)


def _column(cells: list[Any]) -> pl.Series:
    """Cells in their own type, if they have but one. Otherwise as text, which loses nothing."""
    kinds = set(map(type, cells)) - {NoneType}
    is_naive = kinds == {datetime} and next(filter(None, cells)).tzinfo is None
    if is_naive or (len(kinds) <= 1 and kinds <= {int, float, str, Decimal, date}):
        with suppress(TypeError, OverflowError, RuntimeError, pl.exceptions.PolarsError):
            return pl.Series(cells)
    return from_objects(cells)
