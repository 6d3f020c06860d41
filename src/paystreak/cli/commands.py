"""The commands. Each opens its output first, so that a wrong folder is known before any work."""

from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

import paystreak
from paystreak.cli import notices
from paystreak.cli.flags import INPUT, QUESTION, RESULTS, WINDOW, with_flags_of
from paystreak.keywords import (
    NOT_FOR_COMPARE,
    GenerateKeywords,
    Options,
    ReportKeywords,
    WatchKeywords,
    WindowKeywords,
)
from paystreak.model.errors import OptionError
from paystreak.output.destination import (
    Format,
    checked_measures,
    format_of,
    lent,
    output_file,
    refuse_unreadable,
    table_format,
)

_PAGE = Path("report.html")
_BY_ENDING = "By default a table, or what the ending of --output names."
_FILES = (
    "CSV, Excel, Parquet, JSON Lines or SPMF files, folders or patterns, here or at s3://;"
    " a database's URL or file; or - for a pipe."
)
_MEASURES = "Add a measure such as share, support or lift as a column, or all. May repeat."

Files = Annotated[list[str], Parameter(group=INPUT, help=_FILES)]
OutputFile = Annotated[
    Path | None, Parameter(group=RESULTS, help="Write to this file in place of standard output.")
]
SetsFormat = Annotated[Format | None, Parameter(group=RESULTS, help=_BY_ENDING)]
TableFormat = Annotated[
    Literal["table", "csv", "jsonl", "parquet", "xlsx"] | None,
    Parameter(group=RESULTS, help=_BY_ENDING),
]
OrdersFormat = Annotated[
    Literal["csv", "jsonl", "parquet", "spmf"] | None,
    Parameter(group=RESULTS, help="By default CSV, or what the ending of --output names."),
]
Measures = Annotated[tuple[str, ...], Parameter(group=RESULTS, help=_MEASURES)]


@with_flags_of(ReportKeywords)
def mine(
    files: Files,
    /,
    *,
    format: SetsFormat = None,
    output: OutputFile = None,
    measures: Measures = (),
    **keywords: Any,
) -> None:
    """Find the sets of items that earn the most: in all the data, or in its last --window."""
    _write_sets(lambda: paystreak.mine(files, **keywords), keywords, format, output, measures)


@with_flags_of(ReportKeywords)
def bundles(
    files: Files,
    /,
    *,
    format: SetsFormat = None,
    output: OutputFile = None,
    measures: Measures = (),
    **keywords: Any,
) -> None:
    """Find the sets that really sell together, by the money that chance does not explain.

    It is mine with --rank surplus --top 20 --min-size 2 --max-size 3 --min-count 5 --varied, and
    each of those numbers can be changed alone.
    """
    footnote = notices.SURPLUS_IN_WORDS * (keywords.get("rank", "surplus") == "surplus")
    _write_sets(
        lambda: paystreak.bundles(files, **keywords), keywords, format, output, measures, footnote
    )


def _write_sets(
    find: Callable[[], Any],
    keywords: dict[str, Any],
    format: Format | None,
    output: Path | None,
    measures: tuple[str, ...],
    footnote: str = "",
) -> None:
    Options.of(keywords)  # A bad option is refused before the wait for the library's imports.
    format = format_of(output, format)
    checked_measures(measures)
    with output_file(output) as stream:
        from paystreak.output.writers import writer_for

        answer = find()
        with writer_for(format, stream, origin=answer.origin) as writer:
            writer.write((answer.measures(*measures) if measures else answer).blocks())
        if footnote and writer.sets and format == "table":
            stream.write(f"\n{footnote}\n".encode())


@with_flags_of(ReportKeywords)
def rules(
    files: Files,
    /,
    *,
    min_confidence: Annotated[
        Decimal | None,
        Parameter(group=QUESTION, help="Rules that hold in at least this fraction of baskets."),
    ] = None,
    given: Annotated[
        tuple[str, ...],
        Parameter(group=QUESTION, help="Rules that start from this item. May repeat."),
    ] = (),
    then: Annotated[
        tuple[str, ...], Parameter(group=QUESTION, help="Rules that lead to this item. May repeat.")
    ] = (),
    format: TableFormat = None,
    output: OutputFile = None,
    **keywords: Any,
) -> None:
    """Show the bundles as rules: given these, then that."""
    keywords |= {"min_confidence": min_confidence, "given": given, "then": then}
    _write_table(lambda: paystreak.rules(files, **keywords), format, output)


@with_flags_of(WindowKeywords)
def suggest(
    files: Files,
    /,
    *,
    items: Annotated[
        list[str],
        Parameter(group=QUESTION, help="An item in the basket, by id or label. May repeat."),
    ],
    top: Annotated[int, Parameter(group=QUESTION, help="How many offers to make.")] = 5,
    shopper: Annotated[
        str | None,
        Parameter(group=QUESTION, help="The customer's id, to use what they have bought."),
    ] = None,
    exclude: Annotated[
        tuple[str, ...], Parameter(group=QUESTION, help="An item never to offer. May repeat.")
    ] = (),
    format: TableFormat = None,
    output: OutputFile = None,
    **keywords: Any,
) -> None:
    """Say what to offer with a basket: how likely it is, what it is worth, and what led to it."""
    keywords |= {"top": top, "shopper": shopper, "exclude": exclude}
    _write_table(lambda: paystreak.suggest(files, items, **keywords), format, output)


@with_flags_of(ReportKeywords, refused=NOT_FOR_COMPARE)
def compare(
    files: Files,
    /,
    *,
    against: Annotated[
        str | None,
        Parameter(group=WINDOW, help="Compare with the baskets that meet this SQL expression."),
    ] = None,
    against_from: Annotated[
        str | None, Parameter(group=WINDOW, help="Compare with the period from this time.")
    ] = None,
    against_until: Annotated[
        str | None, Parameter(group=WINDOW, help="Compare with the period before this time.")
    ] = None,
    format: TableFormat = None,
    output: OutputFile = None,
    **keywords: Any,
) -> None:
    """Set the bundles of the last --window beside those of the one before, and say what is real."""
    keywords |= {"against": against, "against_from": against_from, "against_until": against_until}
    _write_table(lambda: paystreak.compare(files, **keywords), format, output)


def _write_table(find: Callable[[], Any], format: Format | None, output: Path | None) -> Any:
    chosen = table_format(output, format)
    with output_file(output) as stream:
        refuse_unreadable(chosen, stream)
        found = find()
        found.write_to(stream, chosen)
    return found


@with_flags_of(WatchKeywords)
def watch(
    sources: Annotated[
        list[str], Parameter(group=INPUT, help="Sources as for mine, - or kafka://HOST:PORT/TOPIC.")
    ],
    /,
    *,
    format: SetsFormat = None,
    output: Annotated[
        str | None,
        Parameter(group=RESULTS, help="Write to this file, or to kafka://HOST:PORT/TOPIC."),
    ] = None,
    measures: Measures = (),
    changes: Annotated[
        bool, Parameter(group=RESULTS, help="Print only what entered or left.")
    ] = False,
    **keywords: Any,
) -> None:
    """Follow the sets that earn the most as a window slides over the orders."""
    if checked_measures(measures) and changes:
        raise OptionError("--measures describes whole answers, so it cannot go with --changes")
    Options.of(keywords)  # A bad option is refused before the wait for the import below.
    from paystreak.cli.watching import write_reports

    write_reports(sources, keywords, format, output, measures, changes=changes)


@with_flags_of(WindowKeywords, refused={"by"})
def explain(
    files: Files,
    /,
    *,
    items: Annotated[
        list[str], Parameter(group=QUESTION, help="An item of the set, by id or label. May repeat.")
    ],
    format: TableFormat = None,
    output: OutputFile = None,
    **keywords: Any,
) -> None:
    """Show one set's measures, its course in steps of --every, and the baskets behind it.

    CSV and Parquet hold the baskets. JSON Lines holds everything, in one line.
    """
    _write_table(lambda: paystreak.explain(files, items, **keywords), format, output)


@with_flags_of(WindowKeywords)
def losses(
    files: Files,
    /,
    *,
    top: Annotated[int | None, Parameter(group=QUESTION, help="Only the worst this many.")] = None,
    format: TableFormat = None,
    output: OutputFile = None,
    **keywords: Any,
) -> None:
    """Set each loss-making item beside what the rest of its baskets earn, and its best partners."""
    found = _write_table(lambda: paystreak.losses(files, top=top, **keywords), format, output)
    if table_format(output, format) != "table":
        notices.note(found.footnote())


@with_flags_of(ReportKeywords, refused={"by"})
def report(
    files: Files,
    /,
    *,
    output: Annotated[Path, Parameter(group=RESULTS, help="The HTML file to write.")] = _PAGE,
    title: Annotated[str | None, Parameter(group=RESULTS, help="The page's heading.")] = None,
    **keywords: Any,
) -> None:
    """Make one HTML page for a shop's owner: bundles, changes, each product's partners, losses.

    --window is the period that it leads with, and --every the step of its chart. If either is left
    out, it is chosen to suit the data.
    """
    from paystreak.page.report import page_path

    with output_file(page_path(output)) as stream:
        page = paystreak.report(files, title=title, **keywords)
        stream.write(page.html.encode())
    for line in page.notes:
        notices.note(line)
    if str(output) != "-":
        notices.note(f"Wrote {output}")


@with_flags_of(GenerateKeywords)
def generate(*, format: OrdersFormat = None, output: OutputFile = None, **keywords: Any) -> None:
    """Make IBM Quest style baskets with quantities and profits."""
    shape = Options.of(keywords, GenerateKeywords).shape
    from paystreak.orders.quest import generate_chunks

    _write_orders(generate_chunks(shape), output, format)


def demo(
    *,
    output: Annotated[
        Path | None,
        Parameter(group=RESULTS, help="Also save the shop's orders, to ask your own questions of."),
    ] = None,
) -> None:
    """See it work on a generated shop."""
    from paystreak.cli.demo import tell_story
    from paystreak.orders.shop import demo_shop

    shop = demo_shop()
    if output is not None:
        _write_orders([shop], output, None)
    tell_story(shop, output)


def compile() -> None:
    """Compile all machine code that is missing for this processor, so that no job waits for it."""
    from paystreak.cli.warming import compile_everything

    notices.note("Compiling whatever is missing. That can take a minute or so.")
    compile_everything()


def _write_orders(chunks: Any, output: Path | None, format: Format | None) -> None:
    """Orders are meant to be read again, so their default format is CSV rather than a table."""
    from paystreak.orders.writing import write_baskets

    if (format := format_of(output, format)) == "xlsx":
        raise OptionError("orders are written as .csv, .jsonl, .parquet or .spmf")
    with output_file(output) as stream, lent(stream) as sink:
        refuse_unreadable(format, stream)
        write_baskets(chunks, sink, "csv" if format == "table" else format)
