"""Paystreak: which sets of products earn the most, exactly and as sales arrive.

Start with `bundles` for the sets that really sell together. `mine` answers any question once,
`watch` does so for each window, and a `Miner` is fed by you. `help` lists each one's keywords.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paystreak.model.errors import InputError, LimitError, OptionError, PaystreakError

__all__ = [
    "Baskets",
    "InputError",
    "Itemset",
    "Itemsets",
    "Keyed",
    "LimitError",
    "Miner",
    "OptionError",
    "PaystreakError",
    "Report",
    "bundles",
    "compare",
    "explain",
    "generate",
    "inspect",
    "losses",
    "mine",
    "plot_watch",
    "read",
    "report",
    "rules",
    "suggest",
    "watch",
]

if TYPE_CHECKING:
    from paystreak.api import (
        bundles,
        compare,
        explain,
        generate,
        losses,
        mine,
        plot_watch,
        read,
        report,
        rules,
        suggest,
        watch,
    )
    from paystreak.model.baskets import Baskets
    from paystreak.output.answer import Itemset
    from paystreak.results import Itemsets, Keyed, Report
    from paystreak.stream.inspection import inspect
    from paystreak.stream.miner import Miner
else:
    _HOMES = {
        "Baskets": "model.baskets",
        "Itemset": "output.answer",
        "Miner": "stream.miner",
        "inspect": "stream.inspection",
        **dict.fromkeys(["Itemsets", "Keyed", "Report"], "results"),
    }

    def __getattr__(name: str) -> Any:
        """Names are imported on first use, so that `--help` need not wait for Numba."""
        if name not in __all__:
            raise AttributeError(f"module 'paystreak' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"paystreak.{_HOMES.get(name, 'api')}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__
