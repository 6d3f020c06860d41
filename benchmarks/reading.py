"""Reading into baskets beside Polars' own read, and at ten times the size.

python -m benchmarks.reading DATA_DIR
"""

import argparse
import gzip
import io
import sys
import tempfile
from functools import partial
from pathlib import Path

import polars as pl

import paystreak as ps
from benchmarks.measuring import Table, best_of, run_command
from paystreak.orders.messages import parse_messages
from paystreak.orders.writing import write_baskets

COPIES = 10
_READ = "import sys, paystreak; paystreak.read(sys.argv[1])"


def beside_polars(retail, journeys):
    table = Table("Against Polars' own read", "File", "Polars, s", "Paystreak, s", "Ratio")
    # Left to guess from the first rows, Polars takes invoice numbers for integers and fails.
    readers = {
        retail: partial(pl.read_csv, schema_overrides={"InvoiceNo": pl.String}),
        journeys["csv"]: pl.read_csv,
        journeys["parquet"]: pl.read_parquet,
    }
    for path, reader in readers.items():
        theirs, _ = best_of(partial(reader, path))
        ours, _ = best_of(partial(ps.read, path))
        table.add(path.name, theirs, ours, ours / theirs)


def at_scale(small, large):
    table = Table(
        f"At {COPIES} times the size", "File", "s", "Time ratio", "Peak MB", "Memory ratio"
    )
    for ending in small:
        paths = small[ending], large[ending]
        seconds = [best_of(partial(ps.read, path))[0] for path in paths]
        peaks = [run_command(sys.executable, "-c", _READ, path).megabytes for path in paths]
        table.add(paths[1].name, seconds[1], seconds[1] / seconds[0], peaks[1], peaks[1] / peaks[0])


def own_parsers(spmf):
    table = Table("Our own parsers", "Input", "MB a second", "Baskets a second")
    seconds, baskets = best_of(partial(ps.read, spmf))
    table.add(spmf.name, spmf.stat().st_size / seconds / 1e6, len(baskets) / seconds)
    stream = io.BytesIO()
    write_baskets(ps.generate(baskets=5000, start="2024-01-01"), stream, "jsonl")
    for count in (5000, 1):
        batch = stream.getvalue().splitlines()[:count]
        seconds, _ = best_of(partial(parse_messages, batch))
        table.add(
            f"messages, {count:,} a batch", sum(map(len, batch)) / seconds / 1e6, count / seconds
        )


def save_years(journey, years, folder):
    """The journey repeated with new baskets in later years, as CSV and as Parquet."""
    lines = pl.concat(
        pl.scan_parquet(journey).with_columns(
            pl.col("basket_id") + year * 10**11,
            pl.col("transaction_timestamp").dt.offset_by(f"{year}y"),
        )
        for year in range(years)
    )
    paths = {ending: folder / f"journey_x{years}.{ending}" for ending in ("parquet", "csv")}
    lines.sink_parquet(paths["parquet"])
    lines.sink_csv(paths["csv"], datetime_format="%Y-%m-%d %H:%M:%S")
    return paths


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds orders/ and spmf/")
    data = parser.parse_args().data
    journey = data / "orders/journey_transactions.parquet"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        retail = folder / "online_retail.csv"
        retail.write_bytes(gzip.decompress((data / "orders/online_retail.csv.gz").read_bytes()))
        small = save_years(journey, 1, folder)
        beside_polars(retail, small)
        own_parsers(data / "spmf/journey.txt")
        at_scale(small, save_years(journey, COPIES, folder))


if __name__ == "__main__":
    main()
