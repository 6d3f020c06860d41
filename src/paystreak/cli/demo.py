"""`paystreak demo`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from paystreak.answers.output import lent, output_file
from paystreak.cli.generate import order_format
from paystreak.cli.options import RESULTS

Orders = Annotated[
    Path | None,
    Parameter(group=RESULTS, help="Also save the shop's orders, to ask your own questions of."),
]


def demo(*, output: Orders = None) -> None:
    """See it work on a generated shop."""
    format = order_format(output)

    from paystreak.cli.story import tell
    from paystreak.orders.shop import demo_shop
    from paystreak.orders.writing import write_baskets

    shop = demo_shop()
    if output is not None:
        with output_file(output) as stream, lent(stream) as sink:
            write_baskets(shop, sink, format)
    tell(shop, output)
