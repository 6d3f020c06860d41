"""How often `compare` calls a change clear: within one month cut at random, and between months."""

from itertools import pairwise

import numpy as np

from benchmarks import shops
from benchmarks.measuring import Table
from benchmarks.peers import arguments
from paystreak.comparing import compared
from paystreak.keywords import Options

OPTIONS = Options.of({}).for_bundles()
DRAWS = 2


def share_clear(pairs):
    rows = [row for pair in pairs for row in compared(*pair, OPTIONS.query, OPTIONS.method)]
    return 100 * sum(row.clear for row in rows) / len(rows)


def splits(months, share, *, by_customer=False):
    """Each month cut at random, with this share of its baskets or customers on one side."""
    random = np.random.default_rng(0)
    for month in months * DRAWS:
        groups, customers = np.arange(len(month)), month.customer_codes()
        if by_customer:
            groups = np.where(customers > 0, len(month) + customers, groups)
        is_before = (random.random(2 * len(month) + 1) < share)[groups]
        yield month[np.flatnonzero(is_before)], month[np.flatnonzero(~is_before)]


def main():
    data = arguments(__doc__).parse_args().data
    columns = (
        "Random halves",
        "Halves by customer",
        "A fifth and the rest",
        "One month and the next",
    )
    table = Table("Rows called clear, %", "Data", *columns)
    for name, orders in [
        ("Online Retail", shops.online_retail(data)),
        ("Journey, products", shops.journey(data)),
        ("Journey, product types", shops.journey(data, "product_type")),
    ]:
        months = [shops.days(orders, 28 * number, 28) for number in range(13)]
        cases = splits(months, 0.5), splits(months, 0.5, by_customer=True), splits(months, 0.2)
        table.add(name, *map(share_clear, [*cases, pairwise(months)]))


if __name__ == "__main__":
    main()
