"""Baskets and miners as a checkpoint holds them, and back."""

from __future__ import annotations

from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from paystreak.answers.itemsets import Itemset
from paystreak.baskets import Baskets
from paystreak.errors import OptionError
from paystreak.live.checkpoint import State, locked, read_checkpoint, write_checkpoint
from paystreak.live.joining import trimmed
from paystreak.miner import Miner, Snapshot
from paystreak.money import PLACES, plain
from paystreak.options import keywords_of, sort_options
from paystreak.query import Method, Query
from paystreak.windows.schedule import Schedule
from paystreak.windows.zones import Zone

_TEXTS = ("ids", "customers", "keys")


def save_miner(miner: Miner, path: Path) -> None:
    state = {"streams": [stream_state(None, miner, (0, 0))], "zone": asdict(miner.zone)}
    with locked(path):
        write_checkpoint(path, asking_state(miner.query, miner.schedule) | state)


def load_snapshot(
    path: Path, key: str | None, method: dict[str, Any]
) -> tuple[Snapshot, dict[str, Any]]:
    """One stream of a checkpoint, and the options of its miner."""
    sort_options(method, Method)
    with read_checkpoint(path) as state:
        for stream in state["streams"]:
            if stream["key"] == key:
                snapshot = replace(snapshot_of(stream), zone=zone_of(state))
                return snapshot, state["question"] | state["schedule"] | method
        keys = ", ".join(repr(stream["key"]) for stream in state["streams"][:3])
        raise OptionError(f"{path} has no window for key={key!r}. Its first keys: {keys or 'none'}")


def zone_of(state: State) -> Zone:
    """The clock of a watch's checkpoint, or of a miner's."""
    return Zone(**(state.get("watch") or state).get("zone", {}))


def asking_state(query: Query, schedule: Schedule) -> State:
    """The question and the window. How they are answered is no part of the state."""
    question = {
        name: plain(value) if isinstance(value, Decimal) else value
        for name, value in keywords_of(query).items()
    }
    return {"question": question, "schedule": keywords_of(schedule)}


def stream_state(key: str | None, miner: Miner, reported: tuple[int, int]) -> State:
    snapshot = miner.snapshot()
    rows = list(snapshot.shown)
    return {
        "key": key,
        "window": baskets_state(snapshot.baskets, {item for row in rows for item in row.items}),
        "seen": snapshot.seen,
        "origin": snapshot.origin,
        "latest": snapshot.latest,
        "too_late": snapshot.too_late,
        "shown": [[row.items, plain(row.utility), row.count] for row in rows],
        "reported": reported,
    }


def snapshot_of(state: State) -> Snapshot:
    shown = [
        Itemset(tuple(items), Decimal(utility), count) for items, utility, count in state["shown"]
    ]
    clock = state["origin"], state["latest"], state["too_late"]
    return Snapshot(baskets_of(state["window"]), state["seen"], *clock, shown)


def baskets_state(baskets: Baskets, labelled: Any = ()) -> State:
    """With the names of their own items only, and the labels of those and of `labelled`."""
    labels, baskets = baskets.labels, trimmed(baskets)
    named = sorted(labels.keys() & {*baskets.names, *labelled})
    texts = {name: getattr(baskets, name) for name in _TEXTS}
    return {
        "starts": baskets.starts,
        "items": baskets.items,
        "values": baskets.values,
        "scale": baskets.scale,
        "names": baskets.names,
        "labels": [[name, labels[name]] for name in named],
        "times": baskets.times,
    } | {name: None if column is None else column.to_list() for name, column in texts.items()}


def baskets_of(state: State) -> Baskets:
    columns = {name: state[name] for name in ("times", *_TEXTS) if state[name] is not None}
    lines = state["starts"], state["items"], state["values"]
    _check(state, list(columns.values()))
    for name in columns.keys() - {"times"}:
        import polars as pl

        columns[name] = pl.Series(name, columns[name], pl.String)
    return Baskets(*lines, state["scale"], state["names"], dict(state["labels"]), **columns)


def _check(state: State, columns: list[Any]) -> None:
    """Kernels check no bounds, so a checksum alone must not be what stands between."""
    starts, items = state["starts"], state["items"]
    if not (
        starts[0] == 0
        and starts[-1] == len(items) == len(state["values"])
        and np.all(np.diff(starts) >= 0)
        and np.all((items >= 0) & (items < len(state["names"])))
        and 0 <= state["scale"] <= PLACES
        and all(len(column) == len(starts) - 1 for column in columns)
    ):
        raise ValueError("its baskets do not fit together")
