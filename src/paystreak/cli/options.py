"""The groups of flags that commands share. Each flag is a field of one of the library's classes."""

from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import ArgumentCollection, Group, Parameter

from paystreak.answers.output import Output
from paystreak.options import settle
from paystreak.orders.options import ReadOptions
from paystreak.query import Method, Query
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule


def _refuse_rounding(arguments: ArgumentCollection) -> None:
    """Cyclopts would take --top 2.7 for 3."""
    for argument in arguments:
        for token in argument.tokens if type(argument.value) is int else ():
            if token.value.partition(".")[2].strip("0"):
                raise ValueError(f"{argument.name} must be a whole number, not {token.value}")


def group(title: str, place: float) -> Group:
    return Group(title, sort_key=place, validator=_refuse_rounding)


INPUT, QUESTION, WINDOW, RESULTS, READING, METHOD = (
    group(title, place)
    for place, title in enumerate(["Input", "Question", "Window", "Results", "Reading", "Method"])
)


def flags(home: Group) -> Any:
    """Makes a flag of each field of a dataclass."""
    return Parameter(name="*", group=home)


@dataclass(frozen=True, kw_only=True)
class Asked(Query):
    # A query that remembers whether it had to be filled in.

    is_starter = False

    def _ask_starter_question(self) -> None:
        super()._ask_starter_question()
        settle(self, "is_starter", True)


Files = Annotated[
    list[str],
    Parameter(
        group=INPUT,
        help="CSV, Excel, Parquet, JSON Lines or SPMF files, folders or patterns; - for a pipe.",
    ),
]
ReadFlags = Annotated[ReadOptions, flags(READING)]
QueryFlags = Annotated[Asked, flags(QUESTION)]
ScheduleFlags = Annotated[Schedule, flags(WINDOW)]
PeriodFlags = Annotated[Period, flags(WINDOW)]
MethodFlags = Annotated[Method, flags(METHOD)]
OutputFlags = Annotated[Output, flags(RESULTS)]
