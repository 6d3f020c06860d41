"""The engine behind each value of `--algorithm`."""

from __future__ import annotations

from paystreak.engine.fresh import FreshSearch
from paystreak.engine.protocol import Engine
from paystreak.errors import OptionError, flag
from paystreak.options import keywords_of
from paystreak.query import Method, Query

_MAIN_ENGINE_ONLY = ("closed", "min_customers", "cluster")


def engine_for(query: Query, method: Method) -> Engine:
    """Refuses an option that the algorithm cannot honour."""
    if method.algorithm == "auto":
        return FreshSearch(query, method)
    for name in keywords_of(query, method):
        if name in _MAIN_ENGINE_ONLY:
            raise OptionError(
                f"--algorithm {method.algorithm} cannot honour {flag(name)}: use --algorithm auto"
            )
    from paystreak.classic.engines import Htwrui, Mhui

    if method.algorithm == "htwrui":
        return Htwrui(query, method)
    return Mhui(query, method, as_bits=method.algorithm.startswith("mhui-bit"))
