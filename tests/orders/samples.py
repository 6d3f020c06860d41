"""One small file of orders, and ways to look at what is read from it."""

import io
from decimal import Decimal

import paystreak as ps
from paystreak.cli.respelling import with_flags

CLEAN = """\
order_id,date,item,quantity,price
1001,2024-03-01 09:30:00,Bread,2,2.50
1001,2024-03-01 09:30:00,Café crème,1,1.20
1002,2024-03-14 17:05:00,"Mug, large",1,-29.00
1002,2024-03-14 17:05:00,Bread,3,1234.50
"""
BASKETS = [
    {"Bread": Decimal(5), "Café crème": Decimal("1.2")},
    {"Mug, large": Decimal(-29), "Bread": Decimal("3703.5")},
]
TIMES = ["2024-03-01 09:30:00", "2024-03-14 17:05:00"]


def read_text(text, **options):
    return ps.read(io.BytesIO(text if isinstance(text, bytes) else text.encode()), **options)


def times(baskets):
    return [str(baskets.time(index)) for index in range(len(baskets))]


def noted(baskets, words):
    return any(words in with_flags(note) for note in baskets.notes)


def assert_clean(baskets):
    assert list(baskets) == BASKETS
    assert times(baskets) == TIMES
