"""Checkpoints: the file, and the state of streams as it holds them. `docs/live.md` has the format.

A file is a version, JSON, integer arrays and a checksum. It holds nothing of the engine.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from paystreak.model.baskets import NO_NUMBERS, TEXT_COLUMNS, Baskets, recoded, trimmed
from paystreak.model.checks import keywords_of
from paystreak.model.clock import NEVER, Clock, Era
from paystreak.model.errors import InputError, PaystreakError
from paystreak.model.ids import id_of
from paystreak.model.money import PLACES, plain
from paystreak.model.query import Query
from paystreak.model.schedule import Schedule
from paystreak.model.series import text_column
from paystreak.model.taxonomy import Taxonomy
from paystreak.orders.assembly import assemble
from paystreak.orders.exact import Exact
from paystreak.output.answer import Itemset
from paystreak.output.destination import sync_folder
from paystreak.stream.stream import Snapshot
from paystreak.stream.watermark import Doubt, Watermark

FORMAT = 3

State = dict[str, Any]
"""What JSON holds, and integer arrays. Users' text is never the name of a field."""

_MARK = re.compile(rb"paystreak checkpoint (\d{1,9})\n")
_TYPES = {"int32": "<i4", "int64": "<i8"}
_CHECKSUM = 32
_STREAM_FIELDS = "seen", "origin", "latest", "too_late", "is_amended", "repeated"
_WATERMARK_FIELDS = "partitions", "clock", "doubt", "late"


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other writers from a checkpoint. The lock ends with the process, however that ends."""
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}")
    lock = FileLock(_beside(path, "lock"), timeout=0, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        raise InputError(f"{path} is in use by another run") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def write_checkpoint(path: Path, state: State) -> None:
    """Replace the file at one stroke, or leave it as it was. The caller holds the lock."""
    # One name for every draft, so that runs which are killed leave no pile of them.
    draft, checksum = _beside(path, "draft"), hashlib.sha256()
    try:
        with draft.open("wb") as file:
            with suppress(FileNotFoundError):
                draft.chmod(path.stat().st_mode)
            for part in _parts(state):
                checksum.update(part)
                file.write(part)
            file.write(checksum.digest())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path.resolve())
        sync_folder(draft.parent)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise PaystreakError(f"{path} was not saved, and is as it was: {error.strerror}") from None


@contextmanager
def read_checkpoint(path: Path) -> Iterator[State]:
    """The state in a file. A field that the block finds missing or malformed counts as damage."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    mark = _MARK.match(data)
    if mark is None:
        raise InputError(f"{path} is not a Paystreak checkpoint, or its start is damaged")
    body, version = memoryview(data)[:-_CHECKSUM], int(mark[1])
    is_whole = hashlib.sha256(body).digest() == data[-_CHECKSUM:]
    if version > FORMAT:
        raise InputError(
            f"{path} is {'' if is_whole else 'damaged, or '}a checkpoint of version {version},"
            f" newer than the version {FORMAT} that this release reads: upgrade Paystreak"
        )
    if not is_whole:
        raise InputError(f"{path} is damaged: its checksum does not match")

    def array(field: State) -> Any:
        if "array" not in field:
            return field
        kind, offset = field["array"], end + field["offset"]
        return np.frombuffer(body, _TYPES[kind], field["length"], offset).astype(kind)

    try:
        end = data.index(b"\n", mark.end()) + 1
        state = json.loads(data[mark.end() : end], object_hook=array)
        for migrate in _MIGRATIONS[version - 1 :]:
            state = migrate(state)
        yield state
    except PaystreakError:
        raise
    except (LookupError, TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"{path} is damaged: {error!r}") from None


def _parts(state: State) -> list[Any]:
    arrays: list[np.ndarray] = []
    offset = 0

    def refer(array: np.ndarray) -> State:
        nonlocal offset
        field = {"array": array.dtype.name, "offset": offset, "length": len(array)}
        arrays.append(np.ascontiguousarray(array, _TYPES[array.dtype.name]))
        offset += array.nbytes
        return field

    header = json.dumps(state, default=refer, separators=(",", ":"))
    return [f"paystreak checkpoint {FORMAT}\n{header}\n".encode(), *arrays]


def _beside(path: Path, ending: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{ending}")


def state_of(
    query: Query, schedule: Schedule, streams: Mapping[Any, Snapshot], clock: Clock, held: Watermark
) -> State:
    """What a miner and a watch both save. How the question is answered is no part of it."""
    question = {
        name: plain(value) if isinstance(value, Decimal) else value
        for name, value in keywords_of(query).items()
    }
    return {
        "question": question,
        "schedule": keywords_of(schedule),
        "streams": [_stream_state(key, snapshot) for key, snapshot in streams.items()],
        "clock": clock._asdict(),
        "held": {"baskets": _baskets_state(held.held)}
        | {name: getattr(held, name) for name in _WATERMARK_FIELDS},
    }


def snapshot_in(stream: State) -> Snapshot:
    """One of the `streams` of a state."""
    shown = [Itemset(tuple(items), Decimal(text), count) for items, text, count in stream["shown"]]
    fields = {name: stream[name] for name in _STREAM_FIELDS}
    past = stream["past"]
    fields["past"] = list(
        zip(past["ids"], past["places"].tolist(), past["times"].tolist(), strict=True)
    )
    return Snapshot(
        _baskets_of(stream["window"]), shown=shown, reported=tuple(stream["reported"]), **fields
    )


def clock_in(state: State) -> Clock:
    clock = state["clock"]
    return Clock(tuple(Era(*era) for era in clock["eras"]), clock["previous"], clock["foreign"])


def restore_held(watermark: Watermark, state: State) -> None:
    if (held := state.get("held")) is not None:
        watermark.held = _baskets_of(held["baskets"])
        for name in _WATERMARK_FIELDS:
            setattr(watermark, name, held[name])
        watermark.doubt = Doubt(*held["doubt"])


def _stream_state(key: str | None, snapshot: Snapshot) -> State:
    shown_items = {item for row in snapshot.shown for item in row.items}
    ids, places, times = zip(*snapshot.past, strict=True) if snapshot.past else ((), (), ())
    return {name: getattr(snapshot, name) for name in _STREAM_FIELDS} | {
        "past": {
            "ids": ids,
            "places": np.array(places, np.int64),
            "times": np.array(times, np.int64),
        },
        "key": key,
        "window": _baskets_state(snapshot.baskets, shown_items),
        "shown": [[row.items, plain(row.utility), row.count] for row in snapshot.shown],
        "reported": snapshot.reported,
    }


def _baskets_state(baskets: Baskets, labelled: Any = ()) -> State:
    """With the names of their own items only, and the labels of those and of `labelled`."""
    labels, baskets = baskets.labels, trimmed(baskets)
    named = sorted(labels.keys() & {*baskets.names, *labelled})
    texts = {name: getattr(baskets, name) for name in TEXT_COLUMNS}
    return {
        "starts": baskets.starts,
        "items": baskets.items,
        "values": baskets.values,
        "scale": baskets.scale,
        "names": baskets.names,
        "labels": [[name, labels[name]] for name in named],
        "traits": sorted(baskets.traits.items()),
        "taxonomy": [
            sorted(part.items()) for part in (baskets.taxonomy.above, baskets.taxonomy.levels)
        ],
        "times": baskets.times,
    } | {name: None if column is None else column.to_list() for name, column in texts.items()}


def _baskets_of(state: State) -> Baskets:
    columns = {
        name: state[name] for name in ("times", *TEXT_COLUMNS) if state.get(name) is not None
    }
    lines = state["starts"], state["items"], state["values"]
    _check(state, list(columns.values()))
    above, levels = state.get("taxonomy", ((), ()))
    columns |= {name: text_column(columns[name]) for name in columns.keys() - {"times"}}
    return Baskets(
        *lines,
        state["scale"],
        state["names"],
        dict(state["labels"]),
        dict(state.get("traits", ())),
        Taxonomy({id: tuple(own) for id, own in above}, dict(levels)),
        **columns,
    )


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


def _from_version_1(state: State) -> State:
    """Version 1 knew only the last change of clocks, and kept some ids as they had been written."""
    watch = state.get("watch")
    zone = (watch or state).get("zone") or {"offset": None}
    state["clock"] = Clock()._asdict()
    if zone["offset"] is not None:
        eras = [(NEVER, zone["before"], NEVER)] * (zone["changed"] != NEVER)
        eras.append((zone["changed"], zone["offset"], zone["floor"]))
        state["clock"] = {"eras": eras, "previous": zone["previous"], "foreign": zone["strayed"]}
    if watch:
        held, tally = watch["held"], watch["tally"]
        watch["status"] = {"skipped": tally["skipped"], "strays": tally["absurd"]}
        state["held"] = held | {"partitions": held["lanes"], "baskets": _with_ids(held["baskets"])}
    keys = {stream["key"] for stream in state["streams"]}
    for stream in state["streams"]:
        if (key := id_of(stream["key"])) is not None and key not in keys:
            keys.add(key)  # Two keys that now have one id keep their two windows.
            stream["key"] = key
        stream["window"] = _with_ids(stream["window"])
        shown = {tuple(sorted(set(map(_as_id, row[0])))): row[1:] for row in stream["shown"][::-1]}
        stream["shown"] = [[items, *figures] for items, figures in shown.items()]
    return state


def _with_ids(state: State) -> State:
    """Baskets of version 1 under the one rule for ids. Two spellings of an item become one."""
    old, ids = _baskets_of(state), list(map(_as_id, state["names"]))
    names = list(dict.fromkeys(ids))
    items, values = recoded(replace(old, names=ids), names).items, Exact(old.values, old.scale)
    new = assemble(old.starts, items, values, names, "the checkpoint")
    texts = {
        name: [cell and _as_id(cell) for cell in state[name]]
        for name in TEXT_COLUMNS
        if state.get(name)
    }
    labels = [[_as_id(item), label] for item, label in state["labels"]]
    lines = {name: getattr(new, name) for name in ("starts", "items", "values", "scale", "names")}
    return state | texts | lines | {"labels": labels}


def _as_id(text: str) -> str:
    """Nothing that was stored is dropped, even if it would now be refused."""
    return id_of(text) or text


def _from_version_2(state: State) -> State:
    """Version 2 knew nothing of repeats, and believed a jump in time on the word of two baskets."""
    for stream in state["streams"]:
        stream |= {
            "is_amended": False,
            "repeated": {},
            "past": {"ids": [], "places": NO_NUMBERS, "times": NO_NUMBERS},
        }
    if held := state.get("held"):
        is_open = held["clock"] is not None and held["previous"] > held["clock"]
        held["doubt"] = Doubt(int(is_open), held["previous"])
    if watch := state.get("watch"):
        watch["files"] |= {"ids": NO_NUMBERS, "valued": None}
    return state


_MIGRATIONS = _from_version_1, _from_version_2
