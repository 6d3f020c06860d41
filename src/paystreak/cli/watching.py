"""The `watch` command: where its reports go, and how it stops."""

import signal
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from paystreak.cli import notices
from paystreak.inputs import live_source
from paystreak.keywords import Options
from paystreak.live.watch import Watch
from paystreak.model.errors import OptionError
from paystreak.origins import noting_origin
from paystreak.output.destination import IN_ONE_GO, Format, format_of, is_replaceable, output_file
from paystreak.output.writers import writer_for


def write_reports(
    sources: list[str],
    keywords: dict[str, Any],
    format: Format | None,
    output: str | None,
    measures: tuple[str, ...],
    *,
    changes: bool,
) -> None:
    """Run a watch, with its reports going to a topic, a file, a pipe or a table on the terminal."""
    reads_kafka = live_source(sources) not in (None, "-")
    topic = path = None
    if output is not None and output.startswith("kafka:"):
        topic, format = _topic(output, sources, format, keywords), "jsonl"
        if not reads_kafka:  # The settings were for the output, and the source would refuse them.
            keywords = keywords | {"kafka_config": None}
    elif output is not None:
        path = Path(output)
    options, chosen = Options.of(keywords), format_of(path, format)
    is_saved = options.live.checkpoint is not None
    if chosen in IN_ONE_GO and (is_saved or (reads_kafka and not options.live.stop_at_end)):
        raise OptionError(
            f"{IN_ONE_GO[chosen]} cannot be added to as reports come: use jsonl or csv"
        )
    with ExitStack() as opened:
        origin = opened.enter_context(noting_origin("watch", sources, keywords))
        run, appending = opened.enter_context(Watch(sources, options)), False
        origin.insert(0, ("Question", str(run.options.query).strip("`")))
        can_grow = path is not None and chosen not in IN_ONE_GO and is_replaceable(path)
        if topic is not None:
            stream, run.before_save = topic, topic.settle
            opened.callback(topic.settle)
        elif path and can_grow and (is_saved or run.is_live):
            style = [f"--format {chosen}", *["--changes"] * changes]
            style += [f"--measures {name}" for name in measures]
            stream, appending = run.open_output(path, " ".join(style))
        else:
            stream = opened.enter_context(output_file(path))
        if is_saved:
            opened.enter_context(_saving_first(run.interrupt))
        batches = run.reports(whole=not changes)
        if stream.isatty() and not (format or output or changes):
            from paystreak.cli.live_table import LiveTable

            table = opened.enter_context(LiveTable(measures))
            for batch in batches:
                table.show(batch)
            sets = table.sets
        else:
            writer = opened.enter_context(
                writer_for(chosen, stream, appending=appending, origin=origin)
            )
            for batch in batches:
                writer.write(batch.blocks(changes=changes, measures=measures))
                stream.flush()
                # What goes into a pipe may come out on the terminal, in the middle of this line.
                if stream.seekable() and not stream.isatty():
                    notices.status(f"Written up to {batch.last.end}")
            sets = writer.sets
    if sets == 0 and not run.is_resumed:
        run.explain_empty()


def _topic(
    address: str, sources: list[str], format: Format | None, keywords: dict[str, Any]
) -> Any:
    if format not in (None, "jsonl"):
        raise OptionError("a report goes to Kafka as JSON, so there is no --format to choose")
    if address in sources:
        raise OptionError("--output is also the source: choose another topic")
    from paystreak.live.publishing import TopicOutput

    return TopicOutput(address, keywords.get("kafka_config"))


@contextmanager
def _saving_first(interrupt: Callable[[], None]) -> Iterator[None]:
    """Send Ctrl-C and SIGTERM to `interrupt`, so that the watch saves before it stops."""
    numbers = signal.SIGINT, signal.SIGTERM
    before = [signal.signal(number, lambda *_: interrupt()) for number in numbers]
    try:
        yield
    finally:
        for number, handler in zip(numbers, before, strict=True):
            signal.signal(number, handler)
