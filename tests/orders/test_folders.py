import logging
import os
import random
import re
from datetime import datetime, timedelta
from urllib.parse import quote, urlsplit

import polars as pl
import pytest

import paystreak as ps
from tests.streams import seeded

COUNTRIES = ["France", "United Kingdom", "Côte d'Ivoire/CI"]


def order_lines(rng, *, returns=0.0, clock=True):
    rows = []
    for order in range(120):
        time = datetime(2025, 1, 1) + timedelta(days=order, hours=23 * clock, minutes=59 * clock)
        sign = -1 if rng.random() < returns else 1
        own = {"order_id": order, "Country": rng.choice(COUNTRIES), "customer": rng.randrange(30)}
        for line, item in enumerate(rng.sample("abcde", 3)):
            sale = {
                "item": item,
                "quantity": sign * rng.randint(1, 3),
                "price": 2,
                "aisle": item < "c",
            }
            rows.append(own | sale | {"time": time + timedelta(minutes=line * clock)})
    return pl.DataFrame(rows).with_columns(
        year=pl.col("time").dt.year(), month=pl.col("time").dt.month()
    )


def partitioned(lines, folder, columns, ending="parquet"):
    """As Spark writes it, with the folders' columns left out of the files."""
    for cells, part in lines.partition_by(columns, as_dict=True, include_key=False).items():
        names = (
            f"{n}={quote(str(cell), safe=' ')}" for n, cell in zip(columns, cells, strict=True)
        )
        (own := folder.joinpath(*names)).mkdir(parents=True)
        getattr(part, f"write_{ending}")(own / f"part-0.snappy.{ending}")
    (folder / "_SUCCESS").touch()
    return folder


def files_read(caplog, source, lines, **question):
    """How many files were needed, for an answer that is checked against the whole table's."""
    caplog.clear()
    with caplog.at_level(logging.INFO, "paystreak"):
        assert ps.mine(source, min_utility=1, **question) == ps.mine(
            lines, min_utility=1, **question
        )
    found = re.search(r"(\d+) of \d+ files are needed", caplog.text)
    return found and int(found[1])


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_folders_give_columns_and_only_those_needed_are_read(tmp_path, caplog, ending):
    lines = order_lines(random.Random(0), clock=False)
    lines = lines.drop("quantity") if ending == "csv" else lines
    folder = partitioned(lines, tmp_path, ["Country", "year", "month"], ending)
    assert files_read(caplog, folder, lines, by="Country") is None
    next(folder.glob("*=United Kingdom/*/month=1/*")).write_bytes(b"\0 half written")
    assert files_read(caplog, folder, lines, where="country = 'France'") == 4
    assert files_read(caplog, folder, lines, from_="2025-02-01", until="2025-03-01") == 3
    assert files_read(caplog, folder, lines, where="month >= 3 AND Country <> 'France'") == 4


@pytest.mark.parametrize("ending", ["parquet", "csv"])
def test_a_later_refund_under_its_order_s_id_is_found(tmp_path, caplog, ending):
    lines = order_lines(random.Random(0), clock=False).drop("customer")
    later = {"time": datetime(2025, 4, 2), "month": 4, "quantity": -1}
    lines = pl.concat([lines, lines[:1].with_columns(**later)], how="vertical_relaxed")
    folder = partitioned(lines, tmp_path, ["year", "month"], ending)
    count = files_read(caplog, folder, lines, until="2025-02-01", basket="order_id", repeats="add")
    assert count == (2 if ending == "parquet" else None)


def test_what_is_passed_over_never_changes_the_answer(tmp_path, caplog):
    questions = [
        {"where": "Country = 'France'"},
        {"where": "Country = 'France'", "by": "Country"},
        {"from_": "2025-03-01", "until": "2025-04-01"},
        {"until": "2025-02-01", "items_where": "quantity = 3"},
    ]
    for number, rng in enumerate(seeded(4)):
        lines = order_lines(rng, returns=rng.choice([0, 0.02, 0.3]))
        folder = partitioned(lines, tmp_path / str(number), ["Country", "year", "month"])
        counts = [files_read(caplog, folder, lines, repeats="add", **own) for own in questions]
        assert counts[1] in (4, 5) and counts[3] is None


def test_folders_that_part_an_order_or_have_other_dates_are_all_read(tmp_path, caplog):
    lines = order_lines(random.Random(1)).with_columns(aisle=pl.col("aisle").cast(int))
    folder = partitioned(lines, tmp_path / "aisles", ["aisle"])
    assert files_read(caplog, folder, lines, where="aisle = 1") is None
    loaded_later = lines.with_columns(month=pl.col("month") + 1)
    folder = partitioned(loaded_later, tmp_path / "loads", ["year", "month"])
    assert files_read(caplog, folder, lines, from_="2025-03-01", until="2025-04-01") is None


def test_a_delta_table_is_not_read_as_its_files(tmp_path):
    order_lines(random.Random(0)).write_parquet(tmp_path / "part-0.parquet")
    (tmp_path / "_delta_log").mkdir()
    (tmp_path / "_delta_log/0.json").write_text("{}")
    with pytest.raises(ps.InputError, match="is a Delta table"):
        ps.read(tmp_path)


@pytest.fixture
def store(monkeypatch, tmp_path):
    """A new bucket's URL and its client. Every client is given the endpoint and the keys."""
    if "PAYSTREAK_TEST_S3" not in os.environ:
        pytest.skip("PAYSTREAK_TEST_S3 names no server: source .ci/servers")
    s3fs, server = pytest.importorskip("s3fs"), urlsplit(os.environ["PAYSTREAK_TEST_S3"])
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    settings = {
        "ENDPOINT_URL": f"http://{server.hostname}:{server.port}",
        "ACCESS_KEY_ID": server.username,
        "SECRET_ACCESS_KEY": server.password,
        "REGION": "us-east-1",
        "DEFAULT_REGION": "us-east-1",
        "EC2_METADATA_DISABLED": "true",
    }
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    s3fs.S3FileSystem.clear_instance_cache()
    client, bucket = s3fs.S3FileSystem(), f"s3://shop-{os.urandom(4).hex()}"
    client.mkdir(bucket)
    yield bucket, client
    s3fs.S3FileSystem.clear_instance_cache()
    client.rm(bucket, recursive=True)


def test_an_object_store_is_read_as_a_disk_is(store, tmp_path, caplog):
    (bucket, client), lines = store, order_lines(random.Random(2))
    folder = partitioned(lines, tmp_path / "orders", ["Country"])
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        client.pipe(f"{bucket}/{file.relative_to(tmp_path)}", file.read_bytes())
    client.pipe(f"{bucket}/export.csv", lines.write_csv(separator=";").encode("utf-16"))
    assert files_read(caplog, f"{bucket}/export.csv", lines) is None
    assert files_read(caplog, f"{bucket}/orders/*/*.parquet", lines, by="Country") is None
    assert files_read(caplog, f"{bucket}/orders/", lines, where="Country = 'France'") == 1
    spread = ps.mine(f"{bucket}/orders", by="Country", top=5, cluster="local", threads=1)
    assert spread == ps.mine(lines, by="Country", top=5)
    nightly = {"window": 50, "every": 50, "top": 1, "checkpoint": tmp_path / "state"}
    assert len(list(ps.watch(f"{bucket}/orders", **nightly))) == 3
    assert list(ps.watch(f"{bucket}/orders", **nightly)) == []


def test_a_store_s_faults_are_named(store, monkeypatch):
    bucket, client = store
    client.pipe(f"{bucket}/orders.csv", b"basket,item\n1,tea\n")
    with pytest.raises(ps.InputError, match="/none: no order files there"):
        ps.read(f"{bucket}/none")
    client.clear_instance_cache()
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong-secret")
    with pytest.raises(ps.InputError, match=r"orders\.csv: (?!no order files)") as refusal:
        ps.read(f"{bucket}/orders.csv")
    assert "wrong-secret" not in str(refusal.value)


def test_a_day_without_a_month_is_not_taken_for_the_month(tmp_path, caplog):
    lines = order_lines(random.Random(0), clock=False).drop("month", "quantity")
    lines = lines.with_columns(day=pl.col("time").dt.ordinal_day())[:45]
    folder = partitioned(lines, tmp_path, ["year", "day"])
    assert files_read(caplog, folder, lines, until="2025-02-01") is None
