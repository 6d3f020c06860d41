"""Paystreak: which sets of products earn the most, exactly and as sales arrive."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from paystreak.errors import InputError, LimitError, OptionError, PaystreakError

if TYPE_CHECKING:
    from paystreak.baskets import Baskets as Baskets

# Imported on first use: Numba and Polars take most of a second, which `--help` should not wait for.
_HOMES = {
    "Baskets": "baskets",
}

__all__ = ["InputError", "LimitError", "OptionError", "PaystreakError", *_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'paystreak' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"paystreak.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
