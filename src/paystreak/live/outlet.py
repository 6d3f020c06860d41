"""An output file that a watch adds to. A checkpoint knows how much of it is final."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path
from typing import BinaryIO

from paystreak.model import progress
from paystreak.model.errors import InputError, OptionError
from paystreak.stream.checkpoint import State

_TAIL = 4096
_MOST_RECORDS = 64


class GrowingOutput:
    """Nothing in the file is touched before `begin`. `style` is the flags that shape its lines."""

    def __init__(
        self,
        path: Path,
        stream: BinaryIO,
        style: str,
        records: list[State],
        checkpoint: Path | None,
    ) -> None:
        self._path, self._stream, self._style = path, stream, style
        self._name = str(path.resolve())
        self._others = [record for record in records if record["path"] != self._name]
        own = [record for record in records if record["path"] == self._name]
        self.kept = 0
        """The bytes that stay. What follows them was written after the checkpoint."""
        self._was_removed, self._is_new = False, not own
        for record in own or records[-1:]:  # The last file may have moved, with its folder.
            if record["tail"] == self._tail(record["size"]):
                self._go_on_from(record)
            elif own and stream.seek(0, os.SEEK_END):
                raise InputError(
                    f"{path} has changed since the checkpoint was saved, so it cannot be added to:"
                    " move it away, or give another `output`"
                )
            else:
                self._was_removed = bool(own)
        if checkpoint is not None and not own and not self.kept and stream.seek(0, os.SEEK_END):
            knows = "knows nothing of it" if checkpoint.exists() else "does not exist"
            raise InputError(
                f"{path} already holds reports, and the checkpoint {checkpoint} {knows}. Check both"
                " names. To start again, move that output away."
            )

    def begin(self) -> bool:
        """Cut off what will be written again. Returns whether the checkpoint is out of date."""
        self._stream.truncate(self.kept)
        if self._was_removed:
            progress.note(f"{self._path} was moved or emptied, and starts again from here.")
        return self._was_removed or self._is_new

    def records(self) -> list[State]:
        """For a checkpoint, which must never count on bytes that are not yet on the disk."""
        self._stream.flush()
        os.fsync(self._stream.fileno())
        size = self._stream.seek(0, os.SEEK_END)
        own = {"path": self._name, "style": self._style, "size": size, "tail": self._tail(size)}
        return [*self._others, own][-_MOST_RECORDS:]

    def _go_on_from(self, record: State) -> None:
        if record["size"] and record["style"] != self._style:
            raise OptionError(
                f"{self._path} was begun with {record['style']}: keep that, or change `output`"
            )
        self.kept = record["size"]

    def _tail(self, size: int) -> str:
        self._stream.seek(max(0, size - _TAIL))
        return hashlib.sha256(self._stream.read(min(size, _TAIL))).hexdigest()
