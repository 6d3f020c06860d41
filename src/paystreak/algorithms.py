"""The engine behind each value of `--algorithm`."""

from __future__ import annotations

from paystreak.engine.fresh import FreshSearch
from paystreak.engine.protocol import Engine
from paystreak.query import Method, Query


def engine_for(query: Query, method: Method) -> Engine:
    return FreshSearch(query, method)
