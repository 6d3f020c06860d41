"""Bundles: whether they last into the next period, and how long they take. It needs DuckDB."""

import sys
from statistics import median

import paystreak as ps
from benchmarks import shops
from benchmarks.measuring import PAYSTREAK, Table, best_of, run_command
from benchmarks.peers import arguments

FOLDS = range(10, 309, 21)
"""The first days of the periods of 28 days, each of which is checked on the 28 after it."""


def lasting(orders, rank):
    """Of the rows of each period, the shares that are above chance in the next, and their money."""
    above, clearly, money = [], [], 0
    for first in FOLDS:
        later = shops.days(orders, first + 28, 28)
        for row in ps.bundles(shops.days(orders, first, 28), rank=rank):
            why = ps.explain(later, row.items)
            earned = map(float, why.measures["contributions"])
            least = min(own - due for own, due in zip(earned, why.margins["expected"], strict=True))
            above.append(least > 0)
            clearly.append(why.surplus > 0)
            money += len(row.items) * least
    return 100 * sum(above) / len(above), 100 * sum(clearly) / len(above), money / len(FOLDS)


def timed(orders):
    """Seconds for the median 28 days, the worst, the whole year, and its daily watch."""
    windows = [shops.days(orders, first, 28) for first in FOLDS]
    seconds = [best_of(lambda own=own: ps.bundles(own), runs=3)[0] for own in windows]
    year = best_of(lambda: ps.bundles(orders), runs=3)[0]

    def watch():
        reports = ps.watch(orders, window="28d", every="1d", rank="surplus", varied=True)
        return [len(report.itemsets) for report in reports]

    return median(seconds), max(seconds), year, best_of(watch, runs=1)[0]


def against_duckdb(source, basket, item, value):
    """The best times of the two whole commands for pairs."""
    query = f"""
        WITH lines AS (
            SELECT {basket} AS basket, {item} AS item, sum({value}) AS value
            FROM '{source}' GROUP BY ALL
        )
        SELECT a.item, b.item, count(*), sum(a.value + b.value) AS utility
        FROM lines a JOIN lines b ON a.basket = b.basket AND a.item < b.item
        GROUP BY ALL HAVING count(*) >= 5 ORDER BY utility DESC LIMIT 20"""
    commands = [
        [*PAYSTREAK, "bundles", source, "--max-size", 2],
        [sys.executable, "-c", "import sys, duckdb; print(duckdb.sql(sys.argv[1]))", query],
    ]
    runs = [[run_command(*words) for words in commands] for _ in range(4)]
    if failed := [ran.output for pair in runs for ran in pair if ran.status]:
        sys.exit(failed[0])
    ours, theirs = (min(ran.seconds for ran in own) for own in zip(*runs, strict=True))
    return ours, theirs, theirs / ours


def main():
    data = arguments(__doc__).parse_args().data
    cases = {
        "Online Retail": shops.online_retail(data),
        "Journey, products": shops.journey(data),
        "Journey, product types": shops.journey(data, "product_type"),
    }
    columns = "Above chance, %", "By two errors, %", "Money above chance"
    table = Table("The next 28 days", "Data", "Ranked by", *columns)
    for name, orders in cases.items():
        for rank in ("surplus", "utility"):
            table.add(name, rank, *lasting(orders, rank))
    table = Table("Seconds", "Data", "28 days, median", "Worst", "The year", "Its daily watch")
    for name, orders in cases.items():
        table.add(name, *timed(orders))
    table = Table("Pairs, as whole commands", "Data", "Paystreak, s", "DuckDB, s", "Times as fast")
    for file, *columns in [
        ("online_retail.csv.gz", "InvoiceNo", "StockCode", "Quantity * UnitPrice"),
        ("journey_transactions.parquet", "basket_id", "product_id", "sales_value"),
    ]:
        table.add(file, *against_duckdb(data / "orders" / file, *columns))


if __name__ == "__main__":
    main()
