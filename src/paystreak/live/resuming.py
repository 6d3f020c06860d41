"""What a watch asks, given what its checkpoint asked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from paystreak import progress
from paystreak.errors import OptionError, flag
from paystreak.live.checkpoint import State
from paystreak.options import keywords_of
from paystreak.query import Query
from paystreak.watcher import with_step
from paystreak.windows.schedule import Schedule


def question_after(state: State, query: Query, given: Mapping[str, Any]) -> Query:
    """The checkpoint's question, unless one is given. Any question can be put to its baskets."""
    saved = Query(**state["question"])
    if not _any_of(Query, given):
        progress.note(f"Question: {saved}")
        return saved
    if keywords_of(saved) != keywords_of(query):
        progress.note(f"The question changes from {saved} to {query}.")
    return query


def schedule_after(
    path: Path, state: State, schedule: Schedule, query: Query, given: Mapping[str, Any]
) -> Schedule:
    """The checkpoint's window. Another would need baskets that it does not hold."""
    saved = Schedule(**state["schedule"])
    if not _any_of(Schedule, given):
        return with_step(saved, query)
    # A Miner may have been saved with no step, and then holds enough for any.
    steps = saved.step is None or saved.step == schedule.step
    if not steps or (saved.window, saved.weights) != (schedule.window, schedule.weights):
        raise OptionError(
            f"{path} was made with {_flags(saved)}, not {_flags(schedule)}:"
            " keep that window, or start a new checkpoint"
        )
    return schedule


def refuse_other_keys(path: Path, state: State, by: str | None) -> None:
    if state.get("by") != by:
        saved = f"--by {state['by']}" if state.get("by") else "no --by"
        raise OptionError(f"{path} was made with {saved}: keep that, or start a new checkpoint")


def _any_of(options: Any, given: Mapping[str, Any]) -> bool:
    return any(field.name in given for field in fields(options))


def _flags(schedule: Schedule) -> str:
    keywords = {"window": schedule.window} | keywords_of(schedule)
    return " ".join(f"{flag(name)} {value}" for name, value in keywords.items())
