"""The checkpoint file: a version, JSON, integer arrays and a checksum. See docs/live.md."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from paystreak.errors import InputError, PaystreakError

VERSION = 1

State = dict[str, Any]
"""What JSON holds, and integer arrays. Users' text is never the name of a field."""

_MARK = re.compile(rb"paystreak checkpoint (\d{1,9})\n")
_TYPES = {"int32": "<i4", "int64": "<i8"}
_CHECKSUM = 32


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
    if int(mark[1]) > VERSION:
        raise InputError(
            f"{path} is a checkpoint of version {int(mark[1])}, newer than the version {VERSION}"
            " that this release reads: upgrade Paystreak"
        )
    body = memoryview(data)[:-_CHECKSUM]
    if hashlib.sha256(body).digest() != data[-_CHECKSUM:]:
        raise InputError(f"{path} is damaged: its checksum does not match")

    def array(field: State) -> Any:
        if "array" not in field:
            return field
        kind, offset = field["array"], end + field["offset"]
        return np.frombuffer(body, _TYPES[kind], field["length"], offset).astype(kind)

    try:
        end = data.index(b"\n", mark.end()) + 1
        yield json.loads(data[mark.end() : end], object_hook=array)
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
    return [f"paystreak checkpoint {VERSION}\n{header}\n".encode(), *arrays]


def _beside(path: Path, ending: str) -> Path:
    path = path.resolve()
    return path.with_name(f".{path.name}.{ending}")
