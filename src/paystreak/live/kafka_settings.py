"""Where a Kafka topic is, and the settings of its client. No secret among them is ever shown."""

from __future__ import annotations

import logging
import re
from pathlib import Path
from typing import Any

import numpy as np

from paystreak.model.errors import InputError, OptionError

CONNECT_SECONDS = 10

_ADDRESS = re.compile(r"kafka://([^/@?#\s]+)/([\w.-]{1,249})", re.ASCII)
_SETTING = re.compile(r"([a-z0-9._]+)\s*=\s*(.*)")
_SECRET = re.compile(r"password|secret|passphrase|key|jaas|token|pem|\.config$|username")

_STRETCH = 6  # So many letters of a secret in a row are no accident.

_DEFAULTS = {
    "client.id": "paystreak",
    # The client needs a group's name. It never joins or commits, but it looks the group up.
    "group.id": "paystreak",
    # The end of a partition shows only in a fetch that comes back empty, after this long.
    "fetch.wait.max.ms": "50",
    # With a full queue the client stops fetching for this long: a second by default.
    "fetch.queue.backoff.ms": "10",
}
_SENDING = {
    "client.id": "paystreak",
    "partitioner": "murmur2_random",  # A key goes to the partition that Java's clients give it.
    "message.timeout.ms": "60000",
}
_FIXED = {
    "enable.auto.commit": "false",  # The checkpoint holds the offsets.
    "enable.partition.eof": "true",  # How an idle partition is told from a slow one.
    "auto.offset.reset": "error",  # Messages lost to retention must not be passed over.
    "allow.auto.create.topics": "false",
}


class KafkaSettings:
    """Where a topic is, and the settings of the client that reads or writes it."""

    def __init__(self, address: str, file: Path | None) -> None:
        match = _ADDRESS.fullmatch(address)
        if match is None:  # It is not quoted: it may hold a password.
            raise OptionError(
                "a Kafka topic is kafka://HOST:PORT/TOPIC; user and password go in `kafka_config`"
            )
        self.servers, self.topic = match.groups()
        self._given = {} if file is None else _read(file)
        for name in self._given.keys() & _FIXED.keys():
            if self._given[name] != _FIXED[name]:
                raise OptionError(f"{file}: Paystreak needs {name}={_FIXED[name]}; leave it out")

    def for_client(self) -> dict[str, Any]:
        return _DEFAULTS | self._given | _FIXED | {"bootstrap.servers": self.servers}

    def for_producer(self) -> dict[str, Any]:
        own = {"bootstrap.servers": self.servers, "enable.idempotence": "true"}
        return _SENDING | self._given | own

    def told(self, error: Any) -> str:
        """One of the client's errors, in words that are safe to show."""
        return self.redacted(error.str() if hasattr(error, "str") else str(error))

    def redacted(self, text: str) -> str:
        """A message of the client's, with every secret and every stretch of one hidden."""
        secrets = [value for name, value in self._given.items() if value and _SECRET.search(name)]
        text, quotes, _ = text.partition("beginning at:")  # The rest of a setting follows.
        hidden = np.zeros(len(text) + 1, bool)
        for secret in secrets:
            width = min(len(secret), _STRETCH)
            values = re.findall(r"""=["']?([^\s"',;]+)""", secret)
            stretches = (secret[at : at + width] for at in range(len(secret) - width + 1))
            for part in {*values, *stretches}:
                edge = r"\b" * (len(part) < width and part.isalnum())
                for match in re.finditer(f"(?=({edge}{re.escape(part)}{edge}))", text):
                    hidden[slice(*match.span(1))] = True
        shown = (
            "[hidden]" * (not hidden[at - 1]) if hidden[at] else letter
            for at, letter in enumerate(text)
        )
        return "".join(shown) + f"{quotes} [hidden]" * bool(quotes)

    @property
    def group(self) -> str:
        return self.for_client()["group.id"]


def silent_log() -> logging.Logger:
    """A client's own log can quote settings, so it goes nowhere. Its errors come to us."""
    log = logging.Logger("paystreak.kafka")
    log.addHandler(logging.NullHandler())
    return log


def _read(file: Path) -> dict[str, str]:
    try:
        lines = file.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"{file}: {getattr(error, 'strerror', 'not UTF-8 text')}") from None
    settings = {}
    for number, line in enumerate(map(str.strip, lines), 1):
        if match := _SETTING.fullmatch(line):
            settings[match[1]] = match[2]
        elif line and not line.startswith(("#", "!")):
            raise OptionError(f"{file}, line {number}: not a setting of the form name=value")
    return settings
