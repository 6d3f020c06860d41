"""Standard input as a source, read as its lines arrive."""

from __future__ import annotations

import re
import sys
import zlib
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import chain, islice
from queue import Empty, Queue
from tempfile import SpooledTemporaryFile
from threading import Thread
from time import monotonic
from typing import BinaryIO

import numpy as np

from paystreak.live.arrivals import PATIENCE, Arrivals, MessageParser, SpmfParser, refusal
from paystreak.model import progress
from paystreak.model.errors import InputError, LimitError, counted
from paystreak.orders.files import MAX_LINE
from paystreak.orders.options import ReadOptions
from paystreak.orders.sources import named_file
from paystreak.stream.checkpoint import State

NAME = "standard input"

_READ, _BATCH = 1 << 16, 1 << 22
_MESSAGE = re.compile(rb'\s*\{.*"(?:(?:items|payload|after|__deleted)"\s*:|\s*:\s*\[\s*\{)')
_SPMF = re.compile(rb"[\d \t]*:[^:]*:[^,;]*$")
_DATA = re.compile(rb"^(?![#%@])[^\n]*?\S[^\n]*(?=\n)", re.M)
_LOOK = 10
"""A stream must show a basket within so many lines. Those before it are bad messages."""
_LULL = 0.003
"""Seconds of silence that end a batch. A writer that is faster than us fills it instead."""


def open_standard_input(reading: ReadOptions, *, need_time: bool) -> Pipe | BinaryIO:
    """Input with a basket a line is followed. A table is read whole, as a file would be.

    Order lines in JSON are a table, unless `repeats` says that they are to be added as they come.
    """
    chunks, head = chunks_of_input(), b""
    if reading.encoding is None and reading.input_format in (None, "jsonl", "spmf"):
        for chunk in chunks:
            head += chunk
            text = head.removeprefix(BOM_UTF8)
            lines = [line[0] for line in islice(_DATA.finditer(text), _LOOK)]
            are_lines = reading.repeats == "add" and any(
                line.lstrip().startswith(b"{") for line in lines
            )
            if reading.input_format != "spmf" and (are_lines or any(map(_MESSAGE.match, lines))):
                return Pipe(chain([text], chunks), MessageParser(reading, need_time=need_time))
            if reading.input_format == "spmf" or (lines and _SPMF.match(lines[0])):
                return Pipe(chain([text], chunks), SpmfParser(reading, need_time=need_time))
            if len(lines) == _LOOK or len(head) > MAX_LINE:
                break
    return named_file(NAME, b"".join([head, *chunks]))


def chunks_of_input() -> Iterator[bytes]:
    """The bytes of standard input as they arrive. A chunk is empty if a short wait brought none."""
    arrived: Queue[bytes | OSError] = Queue(_BATCH // _READ)
    # A thread that waits in a buffered file holds a lock, which Python would need at exit.
    stream = getattr(sys.stdin.buffer, "raw", sys.stdin.buffer)

    def read() -> None:
        try:
            while data := stream.read(_READ):
                arrived.put(data)
            arrived.put(b"")
        except OSError as error:
            arrived.put(error)

    Thread(target=read, daemon=True).start()
    while True:
        pieces: list[bytes] = []
        deadline = monotonic() + PATIENCE
        with suppress(Empty):
            while len(pieces) <= arrived.maxsize and (not pieces or monotonic() < deadline):
                piece = arrived.get(timeout=_LULL if pieces else PATIENCE)
                if isinstance(piece, OSError):
                    raise InputError(f"{NAME}: {piece.strerror}")
                if not piece:
                    yield b"".join(pieces)
                    return
                pieces.append(piece)
        yield b"".join(pieces)


class _Fingerprint:
    """The lines taken so far, known by their checksums after 1, 2, 4, ... lines and at the end."""

    def __init__(self) -> None:
        self.lines, self.checksum = 0, 0
        self.marks: list[int] = []

    def add(self, lines: list[bytes]) -> None:
        done = 0
        while done < len(lines):
            mark = 1 << len(self.marks)
            part = lines[done : done + mark - self.lines]
            self.checksum = zlib.crc32(b"\n".join([*part, b""]), self.checksum)
            self.lines, done = self.lines + len(part), done + len(part)
            if self.lines == mark:
                self.marks = [*self.marks, self.checksum]

    def state(self) -> State:
        return {"lines": self.lines, "crc32": self.checksum, "marks": self.marks}


class Pipe:
    """Standard input as a `Source`.

    If it starts with all the lines that the last run took, they are passed over. Otherwise all of
    it is new.
    """

    name = NAME

    def __init__(self, chunks: Iterator[bytes], parser: MessageParser) -> None:
        self._batches, self._parser = _lines_of(chunks), parser
        self._taken = _Fingerprint()

    def lag(self) -> None:
        return None

    def arrivals(self, position: State | None) -> Generator[Arrivals]:
        position = position or self._taken.state()
        for lines in self._unread(position) if position["lines"] else self._batches:
            numbers = [number for number, line in enumerate(lines) if line and not line.isspace()]
            filled = lines if len(numbers) == len(lines) else [lines[n] for n in numbers]
            baskets, bad, instants = self._parser.parse(filled)
            first = self._taken.lines + 1
            faults = [f"{NAME}, line {first + numbers[at]:,}: {cause}" for at, cause in bad]
            stops = bool(faults) and not self._parser.skipping
            taken = lines[: numbers[bad[0][0]]] if stops else lines
            before = partial(_before, copy(self._taken), position, lines, numbers, bad)
            if taken:
                self._taken.add(taken)
                position = self._taken.state()
            yield Arrivals(
                baskets, np.zeros_like(instants), [] if stops else faults, position, before
            )
            if stops:
                raise refusal(faults[0])

    def _unread(self, position: State) -> Iterator[list[bytes]]:
        """The batches without the last run's lines. Lines wait in a file while they match those."""
        seen, rest = _Fingerprint(), []
        with SpooledTemporaryFile(_BATCH) as waiting:
            for lines in self._batches:
                due = position["lines"] - seen.lines
                seen.add(lines[:due])
                waiting.write(b"\n".join([*lines[:due], b""]))
                rest = lines[due:]
                if len(lines) >= due or seen.marks != position["marks"][: len(seen.marks)]:
                    break
                yield []
            if seen.state() == position:
                self._taken = seen
                progress.note(f"Passing over {counted(seen.lines, 'line')} counted before.")
            else:
                waiting.seek(0)
                yield from _lines_of(iter(lambda: waiting.read(_BATCH), b""))
        yield from chain([rest], self._batches)


def _before(
    taken: _Fingerprint,
    position: State,
    lines: list[bytes],
    numbers: list[int],
    bad: list[tuple[int, str]],
    index: int,
) -> tuple[State, str]:
    """`Arrivals.before`, for a batch of `lines` that came after those `taken`.

    `numbers` are the places of its lines that are not blank, and `bad` has places among those.
    """
    count, taken = np.delete(numbers, [at for at, _ in bad])[index], copy(taken)
    taken.add(lines[:count])
    return taken.state() if count else position, f"{NAME}, line {taken.lines + 1:,}"


def _lines_of(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    unfinished = b""
    for chunk in chunks:
        *lines, unfinished = (unfinished + chunk).split(b"\n") if chunk else [unfinished]
        yield lines
        if len(unfinished) > MAX_LINE:
            raise LimitError(f"{NAME}: the limit is {MAX_LINE:,} bytes a line")
    if unfinished:
        yield [unfinished]
