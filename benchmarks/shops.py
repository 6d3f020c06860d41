"""The two real shops that the holdout benchmarks use, and their periods."""

from datetime import datetime, timedelta

import polars as pl

import paystreak as ps


def online_retail(data, *, goods_only=False):
    """With `goods_only`, it has no postage, fees or credit notes."""
    source = data / "orders" / "online_retail.csv.gz"
    if not goods_only:
        return ps.read(source)
    lines = pl.read_csv(source, infer_schema=False)
    is_sale = pl.col("StockCode").str.contains(r"^\d") & (pl.col("Quantity").cast(int) > 0)
    return ps.read(lines.filter(is_sale))


def journey(data, category=None):
    products = category and data / "orders" / "journey_products.parquet"
    source = data / "orders" / "journey_transactions.parquet"
    return ps.read(source, products=products, category=category)


def days(orders, first, count):
    """The baskets of `count` days, from day `first` on. The first day of sales is day 0."""
    start = datetime.combine(orders.time(0), datetime.min.time()) + timedelta(first)
    edges = pl.Series([start, start + timedelta(count)]).cast(int).to_numpy()
    return orders[slice(*orders.times.searchsorted(edges).tolist())]
