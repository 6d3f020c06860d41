import gzip
import io
import json
import sys
import zipfile

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st

import paystreak as ps
from paystreak.orders.files import MAX_EMPTY_LINES, MAX_LINE
from tests.orders.samples import CLEAN, assert_clean, noted, read_text

FRAME = pl.read_csv(CLEAN.encode(), try_parse_dates=True)
HEADER, *ROWS = CLEAN.splitlines(keepends=True)

SAVED = {
    "clean": CLEAN,
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line ending": CLEAN.rstrip(),
    "semicolons": FRAME.write_csv(separator=";", decimal_comma=True),
    "tabs": FRAME.write_csv(separator="\t"),
    "all quoted": FRAME.write_csv(quote_style="always"),
    "spaces": FRAME.write_csv(separator="|")
    .replace("Mug, large", '"Mug, large"')
    .replace("|", ", "),
    "title": "Sales report\nExported,10:30:00\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n1002", "\n\n,,,,\n   \n1002"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "total in the first column": CLEAN + "Total,,,7,1209.20\n",
    "total under the items": CLEAN + "\n,,Grand total,7,1209.20\n\n",
    "bare total": CLEAN + ",,,7,1209.20\n",
    "other case and order": FRAME[::, ::-1]
    .rename(lambda n: n.upper().replace("_", " "))
    .write_csv(),
    "decomposed accent": CLEAN.replace("é", "e\u0301"),
    "json lines": FRAME.write_ndjson(),
    "a json array": json.dumps(json.loads(FRAME.write_json()), indent=2),
    "a no-break space": CLEAN.replace("Café ", "Café\u00a0"),
    "ids on first rows alone": CLEAN.replace("\n1001,2024-03-01 09:30:00,C", "\n,,C").replace(
        "\n1002,2024-03-14 17:05:00,B", "\n,,B"
    ),
    **{
        language: CLEAN.replace(HEADER, header + "\n")
        for language, header in {
            "German": "Rechnungsnummer,Rechnungsdatum,Artikelbezeichnung,Anzahl,Einzelpreis",
            "French": "N° de commande,Date de commande,Produit,Quantité,Prix unitaire",
            "Spanish": "Número de pedido,Fecha,Artículo,Cantidad,Precio unitario",
            "Portuguese": "ID do Pedido,Data da venda,Nome do produto,Qtd,Preço",
            "Italian": "Numero ordine,Data,Prodotto,Quantità,Prezzo unitario",
            "Dutch": "Bestelnummer,Datum,Omschrijving,Aantal,Prijs per stuk",
            "Indonesian": "No. Transaksi,Tanggal,Nama Barang,Jumlah,Harga Satuan",
        }.items()
    },
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_saved_another_way_reads_the_same(way):
    assert_clean(read_text(SAVED[way]))


@pytest.mark.parametrize(
    "table",
    [
        FRAME,
        FRAME.lazy(),
        FRAME.to_dicts(),
        [FRAME[:1], FRAME[1:3].to_pandas(), FRAME[3:].to_arrow()],
        FRAME.iter_slices(3),
        pd.read_csv(io.StringIO(CLEAN), chunksize=3),
        FRAME.to_arrow(),
        FRAME.to_pandas(),
        FRAME.to_pandas().set_index("order_id"),
        FRAME.to_pandas().astype({"item": "category", "order_id": float, "price": object}),
        FRAME.cast({"item": pl.Categorical, "price": pl.Float32, "quantity": pl.UInt8}),
        FRAME.cast({"price": pl.Decimal(10, 2), "order_id": pl.UInt64}),
    ],
)
def test_tables(table):
    baskets = ps.read(table)
    assert_clean(baskets)
    assert baskets.ids.to_list() == ["1001", "1002"]
    assert ps.read(baskets) is baskets


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.text("abcéÜñß£€œ™", min_size=1, max_size=8),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
)
def test_a_few_accents_survive_any_usual_encoding(word, encoding):
    item = "x".join(word)  # Side by side, some pairs of Windows-1252 letters are valid UTF-8.
    assert read_text(f"order,item\n1,{item}\n".encode(encoding)).names == [item]


def test_another_encoding_must_be_named():
    data = "order,item\n1,чай\n".encode("cp1251")
    assert noted(read_text(data), "--encoding")
    assert read_text(data, encoding="cp1251").names == ["чай"]
    with pytest.raises(ps.InputError, match="encoding='utf-8'"):
        read_text(data, encoding="utf-8")
    with pytest.raises(ps.OptionError, match="not an encoding"):
        read_text(data, encoding="klingon")


def test_folders_patterns_and_mixed_formats(tmp_path):
    (tmp_path / "day2.csv").write_text(HEADER + "".join(ROWS[:3]), "utf-8")
    FRAME[3:].rename(str.upper).write_parquet(tmp_path / "day10.parquet")
    (tmp_path / "day11.csv").write_text("")
    (tmp_path / ".hidden.csv").write_text("junk")
    for source in (tmp_path, f"{tmp_path}/day*", [tmp_path / "day2.csv", tmp_path / "day*"]):
        assert_clean(ps.read(source))


def test_a_fault_names_the_file_that_it_is_in(tmp_path):
    (tmp_path / "a.csv").write_text(CLEAN + "Total,,,7,1\n", "utf-8")
    (tmp_path / "b.csv").write_text("Title\n" + CLEAN.replace("1.20", "free"), "utf-8")
    with pytest.raises(ps.InputError, match=r"b\.csv, row 4, column 'price': 'free'"):
        ps.read(tmp_path)


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_clean(ps.read("-"))


def workbook(path, *sheets):
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        for name in sheets:
            FRAME.write_excel(book, name, position="B3", column_totals=True)
            book.get_worksheet_by_name(name).write(0, 1, "March")
    return path


def test_workbooks(tmp_path):
    assert_clean(ps.read(workbook(tmp_path / "one.xlsx", "Orders")))
    both = workbook(tmp_path / "two.xlsx", "North", "South")
    assert_clean(ps.read(both, sheet="south"))
    with pytest.raises(ps.OptionError, match="`sheet='North'` or `sheet='South'`"):
        ps.read(both)
    assert ps.read(both, sheet=["North", "South"], repeats="add").account.rows == 8
    with pytest.raises(ps.OptionError, match="Its sheets are"):
        ps.read(both, sheet="East")


def test_an_inch_mark_is_text():
    baskets = read_text('order,item,value\n1,12" pizza,9\n1,tea,2\n2,9" pizza,7\n')
    assert list(baskets) == [{'12" pizza': 9, "tea": 2}, {'9" pizza': 7}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("order,item,value\n1,a,1,50\n2,b,2\n", "row 2: '50' is past the last column"),
        ('order,item,value\n1,"a,1\n2,b,2\n', "row 2: a quoted cell is not closed"),
        ("order,item,item\n1,a,b\n", "2 columns named 'item'"),
        ('{"order":1,"item":"a"}\n\n{"order":\n', "row 3: .* is not a JSON object"),
        ('[{"order":1,"item":"a"},\n{"order"]', "line 2: it is not JSON"),
        ('"order,""item"",""qty"""\n1,a,2\n', "the whole header is in one pair of quotes"),
        ("order,item\n1,Café\n2,Th".encode() + b"\xe9\n", "row 3: .* The rest is, so mend"),
        ("order,item\n1,a\n2,Müsli\n".encode("cp850"), "row 3: .* Try `encoding='cp850'`"),
        (gzip.compress(CLEAN.encode())[:-9], "ended before"),
        (b"PAR1 and no more", "cannot be read as Parquet"),
        (b"PK\x03\x04 and no more", "cannot be read as a workbook"),
        (b"\x00\x01\x02", "not a file of orders"),
    ],
)
def test_broken_files(data, message):
    with pytest.raises(ps.InputError, match=message):
        read_text(data)


def test_sources_that_are_not_orders(tmp_path):
    nested = pa.table({"order": [1], "item": [{"a": 1}]})
    for source in (tmp_path / "absent.csv", tmp_path, f"{tmp_path}/*.csv", 7, {"a": 1}, nested):
        with pytest.raises(ps.InputError):
            ps.read(source)


def test_no_rows_are_no_baskets():
    for baskets in (ps.read(FRAME.clear()), ps.read([])):
        assert len(baskets) == 0
    with pytest.raises(ps.InputError, match="has no rows"):
        read_text(HEADER)


def test_a_line_has_a_limit():
    with pytest.raises(ps.LimitError, match="line 2"):
        read_text("order,item\n1," + "a" * MAX_LINE)


def test_ids_that_have_been_through_floats():
    frame = pd.DataFrame({"order": [1.0, 2.0], "item": [7.0, 7.5], "customer": [17850.0, None]})
    for baskets in (ps.read(frame), read_text(frame.to_csv())):
        assert baskets.ids.to_list() == ["1", "2"]
        assert baskets.customers.to_list() == ["17850", None]
    assert ps.read(frame).names == ["7", "7.5"]
    with pytest.raises(ps.InputError, match="not the id of a basket"):
        read_text("order,item\n5.36E+11,a\n")


@settings(derandomize=True, max_examples=250, deadline=None)
@given(
    st.sampled_from(["clean", "semicolons", "title", "json lines"]),
    st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 30), st.text(',;"\n\r\0 -:.9e€٣', max_size=3))
    ),
    st.booleans(),
)
def test_a_damaged_file_gives_sound_baskets_or_our_error(way, edits, skip_invalid):
    text = SAVED[way]
    for at, cut, patch in edits:
        at %= len(text) + 1
        text = text[:at] + patch + text[at + cut :]
    try:
        baskets = read_text(text, skip_invalid=skip_invalid)
    except ps.PaystreakError:
        return
    assert sum(map(len, baskets)) == len(baskets.items) == len(baskets.values)
    assert baskets.times is None or sorted(baskets.times) == list(baskets.times)


def test_a_ragged_row_in_some_of_the_files(tmp_path):
    for name, surplus in (("a", ",50"), ("b", ""), ("c", ",70")):
        (tmp_path / f"{name}.csv").write_text(f"order,item,value\n{name},tea,1{surplus}\n")
    assert ps.read(tmp_path, skip_invalid=True).ids.to_list() == ["b"]


@pytest.mark.parametrize(
    ("name", "data"), [("a.zip", b"PK\x03\x04"), ("a.bz2", b"BZh91AY&SY"), ("a.xls", b"<table>")]
)
def test_archives_and_web_pages_are_named_as_such(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ps.InputError, match="an archive or a web page"):
        ps.read(tmp_path / name)


def test_packed_files_are_limited_by_their_unpacked_size(monkeypatch):
    monkeypatch.setattr("paystreak.orders.files._ANY_RATIO", 10**5)
    with pytest.raises(ps.LimitError, match="unpacked"):
        read_text(gzip.compress(HEADER.encode() + b"\n" * 10**6))
    book = io.BytesIO()
    with zipfile.ZipFile(book, "w", zipfile.ZIP_DEFLATED) as packed:
        packed.writestr("xl/sheet.xml", b" " * 10**6)
    with pytest.raises(ps.LimitError, match="unpacked"):
        read_text(book.getvalue())


def test_empty_lines_have_a_limit():
    with pytest.raises(ps.LimitError, match="empty lines"):
        read_text(CLEAN + "\n" * (MAX_EMPTY_LINES + 2))


@pytest.mark.parametrize("note", ['"the "best" tea"', r'"said \"hi\""', '"gift" ', '12" high'])
def test_loose_quotes_within_a_line_spoil_no_row(tmp_path, note):
    path = tmp_path / "orders.csv"
    path.write_text(
        f'order,item,value,note\n1,tea,2,{note}\n1,jam,3,"two\nlines"\n2,tea,4,{note}\n'
    )
    assert list(ps.read(path)) == [{"tea": 2, "jam": 3}, {"tea": 4}]


@pytest.mark.parametrize("rows", ['1,a,1,"x\n2,b,2,"y"\n', '1,a,1,"x\n'])
def test_an_unclosed_quote_swallows_no_row(tmp_path, rows):
    path = tmp_path / "orders.csv"
    path.write_text("order,item,value,note\n" + rows)
    with pytest.raises(ps.InputError, match="row 2: a quoted cell is not closed"):
        ps.read(path)


@pytest.mark.parametrize("label", ["plain", '"two\nlines"', '12" pizza', "café"])
def test_a_large_csv_file_is_read_in_blocks_as_it_would_be_whole(tmp_path, monkeypatch, label):
    rows = [
        f"{row // 3},2025-03-01 09:{row // 3:02}{':00' * (row < 99)},i{row % 7},{label},{row}"
        for row in range(150)
    ]
    path = tmp_path / "orders.csv"
    path.write_text("\ufeffSales\r\norder,time,sku,name,value\r\n" + "\r\n".join(rows), newline="")
    whole = ps.mine(path, top=50).to_polars()
    monkeypatch.setattr("paystreak.orders.files.LARGE", 0)
    monkeypatch.setattr("paystreak.orders.files.BLOCK", 1000)
    assert ps.mine(path, top=50).to_polars().equals(whole)
    path.write_bytes(path.read_bytes().replace(b",140", b",x"))
    with pytest.raises(ps.InputError, match="row 143, column 'value'"):
        ps.read(path)


@pytest.mark.parametrize("role", ["orders", "products", "profits", "taxonomy"])
def test_a_second_file_of_a_side_table_is_never_ignored(tmp_path, role):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("item,profit\nBread,1\n")
    with pytest.raises(ps.OptionError, match=f"`{role}` takes one file"):
        read_text(CLEAN, **{role: tmp_path})


@pytest.mark.parametrize("taxonomy", [{"Food": ["Bread", "Jam"]}, [1, 2]])
def test_a_taxonomy_of_another_shape_is_refused(taxonomy):
    with pytest.raises(ps.InputError, match="row 1 is not a child and its parent"):
        read_text(CLEAN, taxonomy=taxonomy)
