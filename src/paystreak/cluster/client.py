"""A Dask cluster, as far as we need one: tasks go out, and their results come back in order."""

from __future__ import annotations

import asyncio
import logging
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from paystreak.model import progress
from paystreak.model.errors import InputError, LimitError, OptionError
from paystreak.model.extras import needing
from paystreak.model.query import Method

with needing("cluster", "`cluster`"):
    from distributed import Client, KilledWorker, LocalCluster

T = TypeVar("T")

CONNECT_SECONDS = 10


class Cluster:
    """A connected client. Each of its tasks may search on `threads` threads."""

    def __init__(self, client: Client, threads: int) -> None:
        self._client, self._threads = client, threads
        self.slots = max(1, sum(client.nthreads().values()))
        """How many tasks can run at once."""

    def method(self, method: Method) -> Method:
        """How a task is to search."""
        return replace(method, cluster=None, threads=self._threads)

    def submit(self, task: Callable[..., Any], *arguments: Any) -> Any:
        """A future. The scheduler keeps the arguments, and so can redo a lost worker's tasks."""
        with warnings.catch_warnings():
            # Dask advises `scatter` for large arguments, but scattered data dies with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return self._client.submit(task, *arguments, pure=False)

    def map(self, task: Callable[[Any], T], arguments: Iterable[Any]) -> Iterator[T]:
        """Only a few tasks run ahead of the reader, so results do not pile up."""
        futures = (self.submit(task, argument) for argument in arguments)
        running = deque(islice(futures, 4 * self.slots))
        while running:
            result = running.popleft().result()
            running.extend(islice(futures, 1))
            yield result


@contextmanager
def connected(method: Method) -> Iterator[Cluster]:
    """The cluster that `method` names. A client that the caller gave is left open."""
    with ExitStack() as opened:
        client: Any = method.cluster
        threads = method.threads or 1
        if client == "local":
            client, threads = opened.enter_context(local_cluster(method.thread_count)), 1
        if not isinstance(client, Client):
            client = opened.enter_context(_client_of(client))
        _require_paystreak(client)
        if not client.nthreads():
            progress.note("The cluster has no workers yet. Waiting for one.")
        try:
            yield Cluster(client, threads)
        except KilledWorker:
            raise LimitError(
                "one task killed several workers in turn, most likely for want of memory"
            ) from None


def _require_paystreak(client: Client) -> None:
    """The scheduler unpacks our tasks, so it needs Paystreak as the workers do."""

    def look() -> bool:  # It is sent by value, as an inner function, so it needs nothing of ours.
        from importlib.util import find_spec

        return find_spec("paystreak") is not None

    found = {"the scheduler": client.run_on_scheduler(look)}
    found |= {f"the worker at {address}": has for address, has in client.run(look).items()}
    for name, has in found.items():
        if not has:
            raise InputError(
                f"`cluster`: {name} does not have Paystreak. Install the same release there."
            )


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Worker processes of one thread each, which listen on loopback only."""
    with LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # It serves a health page even so.
        silence_logs=logging.CRITICAL,
    ) as cluster:
        try:
            yield cluster
        except BaseException:  # A worker in mid-search would be waited for, for seconds.
            cluster.sync(_kill, list(cluster.workers.values()))
            raise


async def _kill(nannies: list[Any]) -> None:
    await asyncio.gather(*(nanny.close(timeout=0.2) for nanny in nannies), return_exceptions=True)


def _client_of(address: Any) -> Client:
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError):
        raise OptionError(
            f"`cluster` is local, or an address such as tcp://HOST:8786, not {address!r}"
        ) from None
    except OSError:
        raise InputError(f"`cluster`: no Dask scheduler answers at {address}") from None
