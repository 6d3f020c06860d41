import os
import sqlite3
import zipfile
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import pytest
import sqlalchemy as sa

import paystreak as ps
from paystreak.cli.app import run

PASSWORD = "p@ss/w0rd"
LINES = [
    (1, "tea", Decimal("12345678901.000001"), datetime(2025, 3, 1, 9), "north"),
    (1, "100% cake", Decimal("0.1"), datetime(2025, 3, 1, 9), "north"),
    (2, "tea", Decimal("0.2"), datetime(2025, 3, 2, 9), "south"),
]
COLUMNS = "order_id INTEGER, item VARCHAR(20), value DECIMAL(20, 6), time TIMESTAMP, store TEXT"


class Shop:
    """A database with the table `sales`, and a way to change it."""

    def __init__(self, source, execute):
        self.source, self.execute = source, execute
        execute("DROP TABLE IF EXISTS sales")
        execute(f"CREATE TABLE sales ({COLUMNS})")
        self.add(LINES)

    def add(self, lines):
        rows = ("(" + ", ".join(f"'{cell}'" for cell in line) + ")" for line in lines)
        self.execute(f"INSERT INTO sales VALUES {', '.join(rows)}")


@pytest.fixture
def on_server(tmp_path):
    """Makes a shop in a database of the test's own, on the server that a variable names."""
    undo = []

    def execute(url, statement):
        driver = {"postgresql": "psycopg", "mysql": "pymysql"}[url.drivername]
        own = url.set(drivername=f"{url.drivername}+{driver}")
        engine = sa.create_engine(own, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
        with engine.connect() as link:
            link.execute(sa.text(statement.replace(":", r"\:")))

    def make(variable):
        if variable not in os.environ:
            pytest.skip(f"{variable} names no server: source .ci/servers")
        first, name = sa.make_url(os.environ[variable]), f"shop_{os.getpid()}"
        execute(first, f"CREATE DATABASE {name}")
        undo.append((first, f"DROP DATABASE {name}"))
        url = first.set(database=name)
        return Shop(url.render_as_string(hide_password=False), lambda sql: execute(url, sql))

    yield make
    for url, statement in undo:
        execute(url, statement)


@pytest.fixture(params=["sqlite", "duckdb", "POSTGRES", "MYSQL"])
def shop(request, tmp_path, on_server):
    if request.param.isupper():
        return on_server(f"PAYSTREAK_TEST_{request.param}")
    path = str(tmp_path / "my shop?.db")
    connect = (
        sqlite3.connect if request.param == "sqlite" else pytest.importorskip("duckdb").connect
    )

    def execute(statement):
        link = connect(path)
        link.execute(
            statement.replace("DECIMAL(20, 6)", "TEXT") if connect is sqlite3.connect else statement
        )
        link.commit()
        link.close()

    return Shop(path, execute)


def test_a_table_and_a_query_are_read_exactly(shop):
    expected = [
        (("tea",), Decimal("12345678901.200001"), 2),
        (("100% cake", "tea"), Decimal("12345678901.100001"), 1),
    ]
    assert ps.mine(shop.source, table="SALES", top=2) == expected
    query = "SELECT * FROM sales WHERE item LIKE '%a%' AND time > '2025-01-01 00:00' ORDER BY time;"
    assert ps.mine(shop.source, query=query, top=2) == expected
    by_store = ps.mine(shop.source, table="sales", by="store", from_="2025-03-02", top=1)
    assert by_store["south"] == [(("tea",), Decimal("0.2"), 1)]


def test_tables_are_listed_and_faults_are_named(shop):
    with pytest.raises(ps.OptionError, match=r"give `table` or `query`\. Its tables are 'sales'"):
        ps.read(shop.source)
    with pytest.raises(ps.OptionError, match="has no table 'sails'"):
        ps.read(shop.source, table="sails")
    with pytest.raises(ps.InputError, match="sails"):
        ps.read(shop.source, query="SELECT * FROM sails")
    with pytest.raises(ps.InputError, match="the query, row 1, column 'value': 'tea' is not a"):
        ps.read(shop.source, query="SELECT order_id, store AS item, item AS value FROM sales")
    with pytest.raises(ps.PaystreakError, match="must be the only source"):
        ps.read([shop.source, __file__])


@pytest.mark.parametrize(
    "query",
    ["DELETE FROM sales", "DROP TABLE sales", "SELECT 1; COMMIT; DELETE FROM sales; COMMIT"],
)
def test_nothing_can_be_changed(shop, query):
    with pytest.raises(ps.PaystreakError):
        ps.read(shop.source, query=query)
    assert len(ps.read(shop.source, table="sales")) == 2


def test_the_nightly_job_counts_each_order_once(shop, tmp_path):
    def night():
        options = {"window": "7d", "every": "1d", "top": 1, "checkpoint": tmp_path / "state"}
        return list(ps.watch(shop.source, table="sales", **options))

    assert night()[-1].baskets == 2
    assert night() == []
    shop.add([(3, "jam", 5, datetime(2025, 3, 3, 9), "north")])
    shop.execute("UPDATE sales SET value = 1 WHERE order_id = 1")
    last = night()[-1]
    assert (last.baskets, list(last.itemsets)) == (3, [(("jam",), 5, 1)])


@pytest.mark.parametrize("spelling", ["escaped", "bare", "setting", "environment"])
def test_the_password_shows_nowhere(on_server, tmp_path, capsys, monkeypatch, spelling):
    escaped = on_server("PAYSTREAK_TEST_POSTGRES").source
    without = escaped.replace(":p%40ss%2Fw0rd", "")
    url = {
        "escaped": escaped,
        "bare": escaped.replace("p%40ss%2Fw0rd", PASSWORD),
        "setting": without + "?password=p%40ss%2Fw0rd",
        "environment": without,
    }[spelling]
    monkeypatch.setenv("PGPASSWORD", PASSWORD if spelling == "environment" else "other")
    monkeypatch.chdir(tmp_path)
    doubtful = "SELECT order_id, item, value, '01/02/2025' AS time FROM sales"
    statuses = [
        run(arguments)
        for arguments in (
            ["mine", url, "--table", "sales", "--top", "1", "--output", "answer.xlsx"],
            ["report", url, "--table", "sales"],
            [
                "watch",
                url,
                "--table",
                "sales",
                "--top",
                "1",
                "--window",
                "2",
                "--checkpoint",
                "state",
            ],
            ["mine", url],
            ["mine", url, "--query", doubtful],
            ["mine", url.replace("shop_", "none_"), "--table", "sales"],
            ["mine", url.replace("postgresql", "postgress"), "--table", "sales"],
            ["mine", "orders.csv", "--products", url],
            ["demo", url],
        )
    ]
    assert statuses == [0, 0, 0, 2, 2, 2, 2, 2, 2]
    shown = "".join(capsys.readouterr()).encode() + (tmp_path / "report.html").read_bytes()
    with zipfile.ZipFile("answer.xlsx") as book:
        shown += b"".join(map(book.read, book.namelist())) + (tmp_path / "state").read_bytes()
    assert b"w0rd" not in shown


def test_cells_of_mixed_types_in_sqlite_and_options_that_need_a_database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as link, link:
        link.execute("CREATE TABLE t (basket, item, value)")
        link.executemany(
            "INSERT INTO t VALUES (?, ?, ?)", [(1, 7, 1), ("1", "A", 0.1), (2, 7, "2.5")]
        )
    found = ps.mine(f"sqlite:///{tmp_path}/shop.db", table="t", top=2)
    assert found == [(("7",), Decimal("3.5"), 2), (("7", "A"), Decimal("1.1"), 1)]
    with pytest.raises(ps.OptionError, match="`table` is for a database"):
        ps.read([{"tea": 1}], table="t")
