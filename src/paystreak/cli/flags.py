"""The commands' flags, which are made from the library's keywords, and their layout in `--help`."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import ArgumentCollection, Group, Parameter

from paystreak.cli.respelling import with_flags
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
)

if TYPE_CHECKING:
    from cyclopts.help import HelpEntry, HelpPanel
    from rich.console import Console, ConsoleOptions

_WIDEST = 110
_UNSAID = None, "()", "False", "all", "utility"
"""Defaults that help leaves out, because the meaning of the flag implies them."""
_PLACEHOLDERS = {"INT": "N", "DECIMAL": "X", "FLOAT": "X", "PATH": "FILE", "STR": "TEXT"}


def _refuse_rounding(arguments: ArgumentCollection) -> None:
    """Cyclopts would take --top 2.7 for 3."""
    for argument in arguments:
        for token in argument.tokens if type(argument.value) is int else ():
            if token.value.partition(".")[2].strip("0"):
                raise ValueError(f"{argument.name} must be a whole number, not {token.value}")


def _group(place: int, title: str) -> Group:
    return Group(title, sort_key=place, validator=_refuse_rounding)


# The sections of a command's help: what a shop asks first, and what a researcher asks last.
INPUT = _group(0, "Input")
BASKETS = _group(1, "Baskets")
QUESTION = _group(2, "Question")
WINDOW = _group(3, "Window")
SCOPE = _group(4, "Which sales and products")
RESULTS = _group(5, "Results")
GOING_ON = _group(6, "Live and nightly runs")
READING = _group(7, "Reading")
FURTHER = _group(8, "Further questions")
METHOD = _group(9, "Method")

_PLACES: list[tuple[Group, Iterable[str]]] = [
    (SCOPE, ["by", "where", "items_where", "category", "across"]),
    (SCOPE, ["level", "taxonomy", "only_level"]),
    (FURTHER, ["min_average", "min_bond", "min_all_confidence", "max_support"]),
    (FURTHER, ["closed", "maximal", "weights", "min_presence", "max_presence"]),
    (BASKETS, GenerateKeywords.__annotations__),
    (QUESTION, QueryKeywords.__annotations__),
    (WINDOW, ScheduleKeywords.__annotations__),
    (WINDOW, PeriodKeywords.__annotations__),
    (GOING_ON, LiveKeywords.__annotations__),
    (READING, [name for name in ReadKeywords.__annotations__ if name != "repeats"]),
    (READING, ["repeats"]),
    (METHOD, MethodKeywords.__annotations__),
]
"""A keyword is shown in the first place that names it."""


def with_flags_of(accepted: Any, *, refused: Collection[str] = ()) -> Callable[[F], F]:
    """Give a command a flag for each of the library's keywords. It gets those that were typed.

    The `refused` ones are left out of its help, but still reach the library, which says why not.
    """

    def add_flags(command: Any) -> Any:
        types: dict[str, Any] = {}
        for group, names in _PLACES:
            for name in names:
                if name in accepted.__annotations__ and name not in types:
                    types[name] = _flag_type(name, group, show=name not in refused)
        command.__signature__ = spelt_out(command, types)
        parameters = command.__signature__.parameters.values()
        command.__annotations__ = {each.name: each.annotation for each in parameters}
        return command

    return add_flags


def _flag_type(name: str, group: Group, *, show: bool) -> Any:
    field = FIELDS[name]
    meaning = with_flags(meanings()[name]) + " May repeat." * (field.default == ())
    return Annotated[field.type, Parameter(group=group, help=meaning, show=show)]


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
