"""An answer per key, with the keys side by side in threads."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from math import ceil
from queue import Empty, Queue
from threading import Thread
from typing import Any, Generic, TypeVar

from paystreak import progress
from paystreak.baskets import Baskets
from paystreak.errors import PaystreakError
from paystreak.query import Method

T = TypeVar("T")

Job = Callable[[str, Baskets, Method], Iterable[T]]
"""What to do with one key's baskets."""

_AHEAD = 256
"""How many results of a key may wait for the keys before it."""


def for_each_key(job: Job[T], streams: Mapping[str, Baskets], method: Method) -> Iterator[T]:
    """The results of every key, one key after another. A large key gets a share of the threads."""
    threads, lines = method.thread_count, sum(len(own.items) for own in streams.values())

    def results(key: str, own: Baskets) -> Iterator[T]:
        share = max(1, ceil(threads * len(own.items) / max(lines, 1)))
        with naming(key):
            yield from job(key, own, replace(method, threads=share))

    return side_by_side((results(*stream) for stream in streams.items()), threads)


@contextmanager
def naming(key: str | None) -> Iterator[None]:
    """Say of our errors which key they are about."""
    try:
        yield
    except PaystreakError as error:
        if key is None:
            raise
        raise type(error)(f"for {key!r}: {error}") from None


def side_by_side(jobs: Iterable[Iterator[T]], threads: int) -> Iterator[T]:
    """What the iterators yield, in their order, with `threads` of them at work at a time."""
    if threads == 1:
        for job in jobs:
            yield from job
        return
    waiting = map(_Ahead, jobs)
    running = deque(islice(waiting, threads))
    try:
        while running:
            yield from running[0]
            running.popleft()
            running.extend(islice(waiting, 1))
    finally:
        for ahead in running:
            ahead.abandon()


class _Ahead(Generic[T]):
    """An iterator that runs ahead of its reader. Its thread is a daemon: Ctrl-C need not wait."""

    def __init__(self, job: Iterator[T]) -> None:
        self._results: Queue[Any] = Queue(_AHEAD)
        self._thread = Thread(target=self._run, args=[job], daemon=True)
        self._thread.start()

    def _run(self, job: Iterator[T]) -> None:
        try:
            while self._thread not in progress.abandoned:
                self._results.put(next(job))
        except BaseException as end:
            self._results.put(end)

    def __iter__(self) -> Iterator[T]:
        while not isinstance(result := self._next(), StopIteration):
            if isinstance(result, BaseException):
                raise result
            yield result

    def _next(self) -> Any:
        while True:  # Once Polars is loaded, Ctrl-C does not end a wait that has no time limit.
            with suppress(Empty):
                return self._results.get(timeout=0.1)

    def abandon(self) -> None:
        progress.abandoned.add(self._thread)
        while not self._results.empty():
            self._results.get()
