"""Seeded basket messages, and ways to put them through `watch`."""

import io
import json
import subprocess
import sys
from datetime import datetime, timedelta
from unittest import mock

import polars as pl

import paystreak as ps
from tests import oracle
from tests.streams import random_baskets

MONDAY = datetime(2024, 3, 4)
SCHEDULES = [
    {"window": "2d", "every": "12h"},
    {"window": "1d", "every": 3},
    {"window": 10, "every": "6h"},
    {"window": 12, "every": 1},
    {"window": "2d", "weights": "2,1"},
    {"window": "all", "every": 7},
]


def sales(rng, count, *, minutes=90, stores="", start=MONDAY):
    """Messages in order of time, with ties."""
    messages, time = [], start
    for number, items in enumerate(random_baskets(rng, count, longest=4)):
        time += timedelta(minutes=rng.choice([0, rng.randint(1, 2 * minutes)]))
        store = {"store": rng.choice(stores)} if stores else {}
        messages.append({"id": f"r{number}", "time": time.isoformat(), "items": items} | store)
    return messages


def delayed(rng, messages, minutes):
    """As they arrive when each takes up to so long."""

    def arrival(message):
        return time_of(message) + timedelta(minutes=rng.uniform(0, minutes))

    return sorted(messages, key=arrival)


def time_of(message):
    return datetime.fromisoformat(message["time"])


def encoded(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode()


def text_of(messages):
    return b"".join(encoded(message) + b"\n" for message in messages)


def written(path, messages):
    path.write_bytes(text_of(messages))
    return path


def told(reports):
    """Everything that the reports say."""
    return [
        (r.key, r.start, r.end, r.baskets, r.full, *map(oracle.rows_of, parts))
        for r in reports
        for parts in [(r.itemsets, r.entered, r.left)]
    ]


def from_file(messages, **options):
    return told(ps.watch(io.BytesIO(text_of(messages)), **options))


def piped(messages, rng=None, *, interrupt=False, refused=(), **options):
    """The reports of `watch -`, whose input comes whole or, with `rng`, in pieces of any size.

    A run that counts nothing may be `refused` with an error of these classes.
    """

    def chunks():
        data = messages if isinstance(messages, bytes) else text_of(messages)
        while data:
            size = rng.choice([0, 30, 200, 1500]) if rng else len(data)
            yield data[:size]
            data = data[size:]
        if interrupt:
            raise KeyboardInterrupt

    reports = []
    with mock.patch("paystreak.live.pipe.chunks_of_input", chunks):
        try:
            reports.extend(ps.watch("-", **options))
        except KeyboardInterrupt:
            assert interrupt
        except refused as error:
            assert "could be counted" in str(error)
    return told(reports)


def start(*arguments, prelude="", **streams):
    """The command, in a process of its own."""
    program = f"{prelude}\nfrom paystreak.cli import main; main()"
    return subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)], **streams)


def lines_of(messages):
    """The same sales as a table of order lines, with values in quarters."""
    return pl.DataFrame(
        {"basket": m["id"], "time": time_of(m), "store": m.get("store"), "item": i, "value": v / 4}
        for m in messages
        for i, v in m["items"].items()
    )
