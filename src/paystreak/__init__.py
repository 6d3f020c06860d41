"""Paystreak: which sets of products earn the most, exactly and as sales arrive."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paystreak.errors import InputError, LimitError, OptionError, PaystreakError

if TYPE_CHECKING:
    from paystreak.answers.itemsets import Itemset as Itemset
    from paystreak.answers.itemsets import Itemsets as Itemsets
    from paystreak.answers.reports import Report as Report
    from paystreak.baskets import Baskets as Baskets
    from paystreak.insight.explain import explain as explain
    from paystreak.insight.losses import losses as losses
    from paystreak.inspecting import inspect as inspect
    from paystreak.miner import Miner as Miner
    from paystreak.mining import mine as mine
    from paystreak.orders.quest import generate as generate
    from paystreak.orders.reading import read as read
    from paystreak.page.plots import plot_watch as plot_watch
    from paystreak.page.report import report as report
    from paystreak.watching import watch as watch

# Imported on first use: Numba and Polars take most of a second, which `--help` should not wait for.
_HOMES = {
    "Baskets": "baskets",
    "read": "orders.reading",
    "generate": "orders.quest",
    "Itemset": "answers.itemsets",
    "Itemsets": "answers.itemsets",
    "Miner": "miner",
    "Report": "answers.reports",
    "inspect": "inspecting",
    "explain": "insight.explain",
    "losses": "insight.losses",
    "mine": "mining",
    "plot_watch": "page.plots",
    "report": "page.report",
    "watch": "watching",
}

__all__ = ["InputError", "LimitError", "OptionError", "PaystreakError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'paystreak' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"paystreak.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
