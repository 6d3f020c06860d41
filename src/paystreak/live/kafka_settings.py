"""Where a Kafka topic is, and the client's settings. No value from the file is ever shown."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from paystreak.errors import InputError, OptionError

_ADDRESS = re.compile(r"kafka://([^/@?#\s]+)/([\w.-]{1,249})", re.ASCII)
_SETTING = re.compile(r"([a-z0-9._]+)\s*=\s*(.*)")
_SECRET = re.compile(r"password|secret|passphrase|key|jaas|token|pem|\.config$|username")

_DEFAULTS = {
    "client.id": "paystreak",
    # The client needs a group's name. It never joins that group or commits to it.
    "group.id": "paystreak",
    # The end of a partition shows only in a fetch that comes back empty, after this long.
    "fetch.wait.max.ms": "50",
    # With a full queue the client stops fetching for this long: a second by default.
    "fetch.queue.backoff.ms": "10",
}
_FIXED = {
    "enable.auto.commit": "false",  # The checkpoint holds the offsets.
    "enable.partition.eof": "true",  # How an idle partition is told from a slow one.
    "auto.offset.reset": "error",  # Messages lost to retention must not be passed over.
    "allow.auto.create.topics": "false",
}


class Settings:
    def __init__(self, address: str, file: Path | None) -> None:
        match = _ADDRESS.fullmatch(address)
        if match is None:  # It is not quoted: it may hold a password.
            raise OptionError(
                "a Kafka source is kafka://HOST:PORT/TOPIC; user and password go in --kafka-config"
            )
        self.servers, self.topic = match.groups()
        self._given = {} if file is None else _read(file)
        for name in self._given.keys() & _FIXED.keys():
            if self._given[name] != _FIXED[name]:
                raise OptionError(f"{file}: Paystreak needs {name}={_FIXED[name]}; leave it out")

    def for_client(self) -> dict[str, Any]:
        return _DEFAULTS | self._given | _FIXED | {"bootstrap.servers": self.servers}

    def redacted(self, text: str) -> str:
        """A message of the client's, which may quote a setting."""
        secrets = [value for name, value in self._given.items() if value and _SECRET.search(name)]
        for secret in sorted(secrets, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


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
