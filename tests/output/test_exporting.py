import errno
import io
import sqlite3
from contextlib import closing
from datetime import datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

import paystreak as ps
from paystreak.cli.app import run

NAMES = ["=1+1", "007", "<r><t>x</t></r>", "a|b", "http://example.com", "{=A1}"]


def sheets_of(path):
    book = openpyxl.load_workbook(path)
    return book["Answer"], list(book["Answer"].values), list(book["About"].values)


def test_in_a_workbook_names_are_text_and_money_is_numbers(tmp_path):
    orders = [{name: 9.25 - place} for place, name in enumerate(NAMES)]
    ps.mine(orders, top=6).write(tmp_path / "answer.xlsx")
    sheet, rows, about = sheets_of(tmp_path / "answer.xlsx")
    assert rows[:2] == [("items", "utility", "count"), ("=1+1", 9.25, 1)]
    assert [row[0] for row in rows[1:]] == [name.replace("|", "\\|") for name in NAMES]
    assert {cell.data_type for cell in sheet["A"]} == {"s"}
    assert (sheet.freeze_panes, sheet["B2"].number_format) == ("A2", "#,##0.00")
    assert sheet.column_dimensions["A"].width > len("http://example.com")
    assert about[:3] == [("Question", "top=6"), ("Asked for", "mine"), ("Data", "a list in memory")]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop") / "shop.csv"
    assert run(["demo", "--output", str(path)]) == 0
    return str(path)


@pytest.mark.parametrize(
    "command",
    [
        "mine --measures all",
        "bundles",
        "rules",
        "compare --window 28d",
        "suggest --items Spaghetti",
        "explain --items Spaghetti",
        "losses",
        "watch --window 28d --every 14d --top 3 --changes",
    ],
)
def test_every_table_can_be_a_workbook(shop, tmp_path, command):
    job, *options = command.split()
    for ending in ("xlsx", "parquet"):
        assert run([job, shop, *options, "--output", str(tmp_path / f"answer.{ending}")]) == 0
    _, rows, about = sheets_of(tmp_path / "answer.xlsx")
    table = pl.read_parquet(tmp_path / "answer.parquet")
    assert list(rows[0]) == table.columns and len(rows) == table.height + 1 > 1
    for cell, exact in zip(rows[1], table.row(0), strict=True):
        if isinstance(exact, Decimal | int | datetime):
            assert cell == (float(exact) if isinstance(exact, Decimal) else exact)
    assert {("Asked for", job), ("Data", shop)} <= set(about)
    assert any(text.startswith("Read ") for _, text in about)


def test_an_answer_past_excel_s_rows_is_refused_and_leaves_no_file(tmp_path):
    answer = ps.mine([dict.fromkeys(range(21), 1)], min_utility=1)
    with pytest.raises(ps.LimitError, match="1,048,575 rows"):
        answer.write(tmp_path / "answer.xlsx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("format", ["table", "csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("job", [ps.mine, ps.losses])
def test_a_full_disk_is_an_os_error(job, format):
    class Full(io.BytesIO):
        def write(self, data):
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space left"):
        job([{"tea": 3, "mug": -1}], top=1).write_to(Full(), format)


def test_pandas_can_compute_with_an_answer_and_store_it():
    answer = ps.mine([{"tea": 0.1, "cake": 0.2}], top=2).measures("contributions")
    table = answer.to_pandas()
    assert (table["utility"] * 10).tolist() == [3, 2]
    assert table.nlargest(1, "utility")["contributions"].tolist() == [[0.2, 0.1]]
    assert answer.to_pandas(exact=True)["utility"].tolist() == [Decimal("0.3"), Decimal("0.2")]
    with closing(sqlite3.connect(":memory:")) as link:
        answer.to_pandas(flat=True).to_sql("answer", link, index=False)
        stored = link.execute("SELECT * FROM answer").fetchone()
    assert stored == ("cake | tea", 0.3, 1, "0.2 | 0.1")


def test_an_answer_is_an_arrow_stream():
    answer = ps.mine([{"tea": 0.1, "cake": 0.2}], top=1)
    rows = pytest.importorskip("duckdb").sql("SELECT items, utility FROM answer").fetchall()
    assert rows == [(["cake", "tea"], answer[0].utility)]
