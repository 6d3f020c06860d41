"""`paystreak generate`."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from paystreak.answers.output import format_of, lent, output_file, refuse_unreadable
from paystreak.cli.options import RESULTS, flags, group
from paystreak.orders.options import GenerateOptions

OrderFormat = Literal["csv", "jsonl", "parquet", "spmf"]


def generate(
    *,
    shape: Annotated[GenerateOptions, flags(group("Baskets", 0))] = GenerateOptions(),
    format: Annotated[OrderFormat | None, Parameter(group=RESULTS)] = None,
    output: Annotated[Path | None, Parameter(group=RESULTS)] = None,
) -> None:
    """Make IBM Quest style baskets with quantities and profits.

    Parameters
    ----------
    format
        By default CSV, or what the ending of --output names.
    output
        Write the baskets to this file in place of standard output.
    """
    chosen = order_format(output, format)
    with output_file(output) as stream:
        refuse_unreadable(chosen, stream)

        from paystreak.orders.quest import generate_chunks
        from paystreak.orders.writing import write_baskets

        with lent(stream) as sink:
            write_baskets(generate_chunks(shape), sink, chosen)


def order_format(path: Path | None, given: OrderFormat | None = None) -> OrderFormat:
    """Orders are written to be read again, so never as a table."""
    chosen = format_of(path, given)
    return "csv" if chosen == "table" else chosen
