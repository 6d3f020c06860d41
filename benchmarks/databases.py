"""The Complete Journey from PostgreSQL, beside the library's own fetch and our read of Parquet.

python -m benchmarks.databases DATA_DIR postgresql://USER@HOST/NAME

It makes the table `paystreak_journey` in that database, and drops it again.
"""

import argparse
from functools import partial
from pathlib import Path

import polars as pl
import psycopg
import sqlalchemy as sa

import paystreak as ps
from benchmarks.measuring import Table, best_of

COLUMNS = {
    "basket_id": "bigint",
    "household_id": "integer",
    "store_id": "integer",
    "product_id": "integer",
    "quantity": "integer",
    "sales_value": "numeric(10, 2)",
    "transaction_timestamp": "timestamp",
}
QUERY = "SELECT * FROM paystreak_journey"


def fetch(url):
    with sa.create_engine(url.replace(":", "+psycopg:", 1)).connect() as link:
        return len(link.exec_driver_sql(QUERY).fetchall())


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path, help="the folder that holds orders/")
    parser.add_argument("url")
    given = parser.parse_args()
    journey = given.data / "orders/journey_transactions.parquet"
    with psycopg.connect(given.url, autocommit=True) as link:
        link.execute(
            f"CREATE TABLE paystreak_journey ({', '.join(map(' '.join, COLUMNS.items()))})"
        )
        try:
            with link.cursor().copy("COPY paystreak_journey FROM STDIN (FORMAT csv)") as copy:
                copy.write(pl.read_parquet(journey)[list(COLUMNS)].write_csv(include_header=False))
            fetching, _ = best_of(partial(fetch, given.url))
            reading, expected = best_of(partial(ps.read, journey))
            table = Table("From PostgreSQL", "By", "Fetch, s", "Parquet, s", "Ours, s", "Ratio")
            for option, value in {"table": "paystreak_journey", "query": QUERY}.items():
                ours, baskets = best_of(partial(ps.read, given.url, **{option: value}))
                assert ps.mine(baskets, top=1000) == ps.mine(expected, top=1000)
                table.add(option, fetching, reading, ours, ours / (fetching + reading))
        finally:
            link.execute("DROP TABLE paystreak_journey")


if __name__ == "__main__":
    main()
