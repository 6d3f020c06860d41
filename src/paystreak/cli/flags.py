"""The commands' flags, which are made from the library's keywords, and how `--help` sets them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import ArgumentCollection, Group, Parameter

from paystreak.keywords import (
    FIELDS,
    F,
    GenerateKeywords,
    LiveKeywords,
    MethodKeywords,
    PeriodKeywords,
    QueryKeywords,
    ReadKeywords,
    ScheduleKeywords,
    meanings,
    spelt_out,
    with_flags,
)

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console, ConsoleOptions

_WIDEST = 110
_UNSAID = None, "()", "False", "all", "utility"  # Defaults that the meaning gives.
_PLACEHOLDERS = {"INT": "N", "DECIMAL": "X", "FLOAT": "X", "PATH": "FILE", "STR": "TEXT"}


def _refuse_rounding(arguments: ArgumentCollection) -> None:
    """Cyclopts would take --top 2.7 for 3."""
    for argument in arguments:
        for token in argument.tokens if type(argument.value) is int else ():
            if token.value.partition(".")[2].strip("0"):
                raise ValueError(f"{argument.name} must be a whole number, not {token.value}")


INPUT, BASKETS, QUESTION, WINDOW, RESULTS, GOING_ON, READING, METHOD = (
    Group(title, sort_key=place, validator=_refuse_rounding)
    for place, title in enumerate(
        ["Input", "Baskets", "Question", "Window", "Results", "Going on", "Reading", "Method"]
    )
)
_GROUPS: dict[Any, Group] = {
    GenerateKeywords: BASKETS,
    QueryKeywords: QUESTION,
    ScheduleKeywords: WINDOW,
    PeriodKeywords: WINDOW,
    LiveKeywords: GOING_ON,
    ReadKeywords: READING,
    MethodKeywords: METHOD,
}


def with_flags_of(accepted: Any) -> Callable[[F], F]:
    """Give a command a flag for each of the library's keywords. It gets those that were typed."""

    def add_flags(command: Any) -> Any:
        command.__signature__ = spelt_out(command, accepted, _flag_type)
        parameters = command.__signature__.parameters.values()
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return add_flags


def _flag_type(name: str) -> Any:
    field = FIELDS[name]
    group = next(group for home, group in _GROUPS.items() if name in home.__annotations__)
    meaning = with_flags(meanings()[name]) + " May repeat." * (field.default == ())
    return Annotated[field.type, Parameter(group=group, help=meaning)]


class HelpColumns:
    """A help formatter for Cyclopts: two plain columns."""

    def render_usage(self, console: Console, options: ConsoleOptions, usage: Any) -> None:
        console.print("Usage:", usage, style="bold")

    def __call__(self, console: Console, options: ConsoleOptions, panel: HelpPanel) -> None:
        from rich.table import Column, Table
        from rich.text import Text

        least = 14 if panel.format == "command" else 24
        table = Table.grid(Column(style="cyan", min_width=least, no_wrap=True), "", padding=(0, 1))
        for entry in panel.entries:
            table.add_row(Text(f"  {_usage(entry)}"), Text(_description(entry)))
        if panel.entries:
            console.print(Text(str(panel.title), "bold"), table, width=_WIDEST)
            console.line()


def _usage(entry: HelpEntry) -> str:
    placeholder = (entry.metavar or "").rstrip(".") if entry.names else ""
    if _sentences(entry).startswith("Column"):
        placeholder = "COLUMN"
    return f"{', '.join(entry.display_labels)} {_PLACEHOLDERS.get(placeholder, placeholder)}"


def _description(entry: HelpEntry) -> str:
    choices = f" One of {', '.join(entry.choices)}." if entry.choices else ""
    default = f" Default: {entry.default}." if entry.default not in _UNSAID else ""
    return _sentences(entry) + choices + default


def _sentences(entry: HelpEntry) -> str:
    return " ".join(str(getattr(entry.description, "primary_renderable", "")).split())
