"""How `--help` sets a group of flags: two plain columns."""

from __future__ import annotations

from textwrap import fill
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console, ConsoleOptions

_WIDEST = 110
_PLACEHOLDERS = {"INT": "N", "DECIMAL": "X", "FLOAT": "X", "PATH": "FILE", "STR": "TEXT"}


class Columns:
    """A help formatter for Cyclopts."""

    def render_usage(self, console: Console, options: ConsoleOptions, usage: Any) -> None:
        console.print("Usage:", usage, style="bold")

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        if not panel.entries:
            return
        indent = 15 if panel.format == "command" else 25
        width = max(min(console.width, _WIDEST), 2 * indent)
        console.out(panel.title, style="bold", highlight=False)
        for entry in panel.entries:
            usage = f"  {_usage(entry)} ".ljust(indent)
            words = fill(
                _description(entry),
                width,
                initial_indent=usage,
                subsequent_indent=" " * indent,
                break_on_hyphens=False,
            )
            console.out(usage, style="cyan", highlight=False, end="")
            console.out(words[len(usage) :], highlight=False)
        console.out()


def _usage(entry: HelpEntry) -> str:
    placeholder = (entry.metavar or "").rstrip(".") if entry.names else ""
    if _sentences(entry).startswith("Column"):
        placeholder = "COLUMN"
    return f"{', '.join(entry.display_labels)} {_PLACEHOLDERS.get(placeholder, placeholder)}"


def _description(entry: HelpEntry) -> str:
    choices = f" One of {', '.join(entry.choices)}." if entry.choices else ""
    default = f" Default: {entry.default}." if entry.default not in (None, "()", "False") else ""
    return _sentences(entry) + choices + default


def _sentences(entry: HelpEntry) -> str:
    return " ".join(str(getattr(entry.description, "primary_renderable", "")).split())
