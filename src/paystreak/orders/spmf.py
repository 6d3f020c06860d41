"""Reading SPMF's utility format. Nothing here imports Polars, which would take longer than it."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np

from paystreak.baskets import Baskets, starts_of
from paystreak.errors import InputError, LimitError
from paystreak.orders.assembly import Numbers, Skips, assemble, concatenate, quoted
from paystreak.orders.clocks import LATEST, epoch_unit, in_time_order
from paystreak.orders.exact import from_scanned, joined, limit_of
from paystreak.orders.files import File
from paystreak.orders.kernels import spmf
from paystreak.orders.kernels.coding import Coder, assign_codes
from paystreak.orders.kernels.scanning import Amounts

_CHUNK = 2**18
_NAME = re.compile(rb"@ITEM=(\d{1,18})=(.*)")
_CAUSES = {
    spmf.BAD_UTILITY: "a utility is not a number",
    spmf.BAD_ITEM: "an item is not a whole number of at most 18 digits",
    spmf.BAD_FIELDS: "the line is not items:total:utilities",
    spmf.BAD_COUNT: "there are not as many utilities as items",
    spmf.BAD_TIME: "the time is not a whole number",
}


def read_spmf(files: Sequence[File], skips: Skips) -> Baskets:
    """The baskets of some SPMF files, by time if they have times."""
    parts = [read_file(file, skips) for file in files]
    baskets = replace(concatenate(parts, files[0].name), notes=skips.notes("line"))
    stamps = [part.times for part in parts if part.times is not None]
    if not stamps:
        return baskets
    for file, part in zip(files, parts, strict=True):
        if part.times is None and len(part):
            raise InputError(f"{file.name} has no times, while another of the files has")
    numbers = np.concatenate(stamps)
    unit, nanoseconds = epoch_unit(float(np.median(numbers)))
    if int(numbers.max()) * nanoseconds // 1000 > LATEST:
        raise InputError(f"{files[0].name}: {numbers.max()} is not a time in {unit} since 1970")
    times = numbers * (nanoseconds // 1000) if nanoseconds > 1 else numbers // 1000
    notes = (*baskets.notes, f"Times were read as {unit} since 1970.")
    return in_time_order(replace(baskets, times=times, notes=notes))


def read_file(file: File, skips: Skips) -> Baskets:
    """One file's baskets, whose times are still the file's own numbers."""
    coder = Coder()
    items, values, sizes, stamps, offsets = [], [], [], [], []
    labels: dict[str, str] = {}
    for start, chunk in _parse(file.data):
        if len(chunk.faults):
            _report(file, start, chunk.faults.view(), skips)
        items.append(np.empty(len(chunk.ids), np.int32))
        coder.ids, coder.codes = chunk.ids.take(), items[-1]
        assign_codes(coder)
        values.append(from_scanned(chunk.amounts))
        sizes.append(chunk.sizes.take())
        stamps.append(chunk.times.take())
        offsets.append(chunk.offsets.take() + start)
        for at in chunk.headers.view().tolist():
            if named := _NAME.match(file.data, start + at):
                labels[str(int(named[1]))] = named[2].decode().strip()

    def place(basket: int) -> str:
        return f"line {file.line_at(np.concatenate(offsets)[basket]):,}"

    starts, names = starts_of(np.concatenate(sizes)), Numbers(coder.distinct.take())
    baskets = assemble(starts, np.concatenate(items), joined(values), names, file.name, place)
    times = np.concatenate(stamps)
    untimed = np.flatnonzero(times == spmf.NO_TIME)
    if len(untimed) == len(times):
        return replace(baskets, labels=labels)
    baskets = replace(baskets, labels=labels, times=times)
    if len(untimed):
        skips.add(f"{file.name}, {place(untimed[0])}: no time, unlike other lines", len(untimed))
        return baskets[np.flatnonzero(times != spmf.NO_TIME)]
    return baskets


def _parse(data: bytes) -> Iterator[tuple[int, spmf.Chunk]]:
    """Parsed chunks in order, each with its offset. Threads parse ahead of the caller."""
    text = np.frombuffer(data, np.uint8)
    cuts = sorted({0, *(data.find(b"\n", at) + 1 for at in range(_CHUNK, len(data), _CHUNK))})
    spans = list(pairwise([*cuts, len(data)]))

    def parse(span: tuple[int, int]) -> tuple[int, spmf.Chunk]:
        chunk = spmf.Chunk(text=text[span[0] : span[1]], amounts=Amounts())
        spmf.parse_chunk(chunk)
        return span[0], chunk

    if len(spans) == 1:
        yield parse(spans[0])
        return
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        yield from pool.map(parse, spans)


def _report(file: File, start: int, faults: np.ndarray, skips: Skips) -> None:
    def where(fault: int) -> str:
        at = start + int(faults[2 * fault])
        line = file.data[at : file.data.index(b"\n", at)].decode().strip()
        return f"{file.name}, line {file.line_at(at):,}, {quoted(line)}"

    if len(huge := np.flatnonzero(faults[1::2] == spmf.HUGE_UTILITY)):
        raise LimitError(f"{where(huge[0])}: a utility has too many digits. {limit_of(0)}")
    skips.add(skips.first or f"{where(0)}: {_CAUSES[faults[1]]}", len(faults) // 2)
