"""Telling what kind of source a watch has been given."""

from __future__ import annotations

import re
from codecs import BOM_UTF8
from itertools import chain
from typing import Any

from paystreak.errors import OptionError
from paystreak.live.ledger import named
from paystreak.live.options import LiveOptions, live_source
from paystreak.live.parsing import Parser, SpmfParser
from paystreak.live.pipe import NAME, Pipe, chunks_of_input
from paystreak.orders.options import ReadOptions

_MESSAGE = re.compile(rb'\s*\{.*"items"\s*:')
_SPMF = re.compile(rb"[\d \t]*:[^:]*:[^,;]*$")
_DATA = re.compile(rb"^(?![#%@])[^\n]*?\S[^\n]*(?=\n)", re.M)
_LOOK = 10
"""Lines in which a stream must show a basket. Those before it are bad messages."""


def open_source(
    orders: Any, reading: ReadOptions, live: LiveOptions, *, need_time: bool, reach: int
) -> Any:
    """A `Source`, or else finished input for `read`."""
    address = live_source(orders)
    if address is None:
        return orders
    if address == "-":
        return _standard_input(reading, need_time)
    if reading.encoding or reading.input_format not in (None, "jsonl"):
        raise OptionError("Kafka messages are JSON in UTF-8: no --input-format or --encoding")
    from paystreak.live.kafka import Topic

    return Topic(address, Parser(reading, need_time=need_time), live, reach)


def _standard_input(reading: ReadOptions, need_time: bool) -> Any:
    """Input with a basket a line is followed. A table's last line may belong to any basket."""
    chunks, head = chunks_of_input(), b""
    if reading.encoding is None and reading.input_format in (None, "jsonl", "spmf"):
        for chunk in chunks:
            head += chunk
            text = head.removeprefix(BOM_UTF8)
            lines = [line[0] for _, line in zip(range(_LOOK), _DATA.finditer(text), strict=False)]
            if parser := _parser_for(lines, reading):
                return Pipe(chain([text], chunks), parser(reading, need_time=need_time))
            if len(lines) == _LOOK or len(head) > 1 << 24:
                break
    return named(NAME, b"".join([head, *chunks]))


def _parser_for(lines: list[bytes], reading: ReadOptions) -> type[Parser] | None:
    if reading.input_format != "spmf" and any(map(_MESSAGE.match, lines)):
        return Parser
    if reading.input_format == "spmf" or (lines and _SPMF.match(lines[0])):
        return SpmfParser
    return None
