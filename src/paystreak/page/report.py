"""`report`: a watch as one HTML page that needs no network."""

from __future__ import annotations

import html
import shlex
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from paystreak.answers.output import output_file
from paystreak.baskets import Baskets
from paystreak.errors import InputError, OptionError
from paystreak.insight.losers import CAVEAT
from paystreak.money import from_units
from paystreak.options import keywords_of
from paystreak.orders.reading import read_orders
from paystreak.page import story as stories
from paystreak.page import words
from paystreak.page.pace import choose_schedule
from paystreak.page.plots import COLOURS, course_figure, extra
from paystreak.page.story import Story, tell
from paystreak.query import Method, Query
from paystreak.watching import watch
from paystreak.windows.period import Period
from paystreak.windows.schedule import Schedule

TITLE = "Which products earn the most together"


@dataclass(frozen=True, repr=False)
class Page:
    """A report. A notebook shows it in a frame."""

    html: str
    notes: tuple[str, ...]
    """What was decided for the user: the window and the step, if they were left out."""

    def write(self, path: str | Path) -> None:
        """Replace the file at `path` with the whole page, or leave it as it was."""
        with output_file(Path(path)) as stream:
            stream.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Page: {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:800px;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def report(
    orders: Any, output: str | Path | None = None, *, title: str | None = None, **options: Any
) -> Page:
    """The watch of `orders` as one page, written to `output` if that is given.

    The options are those of `watch`. A window and a step that are left out are chosen from the
    data, and the page's `notes` say which.

    >>> report([{"tea": 3, "cake": 4}] * 200).notes[0]
    'Chose --window 50 --every 10 to suit the data.'
    """
    template = _template()  # First, so that a missing library is known before the work is done.
    baskets, (period, query, method, given) = read_orders(
        orders, options, Period, Query, Method, Schedule
    )
    if baskets.keys is not None:
        raise OptionError("a page follows one stream, so report does not take --by")
    baskets = period.select(baskets)
    if len(baskets) == 0:
        raise InputError("there are no baskets to report on")
    has_window = options.get("window") is not None
    schedule = choose_schedule(baskets, given, has_window=has_window)
    reports = watch(baskets, **keywords_of(query, method, schedule))
    notes: tuple[str, ...] = ()
    if schedule != given:
        window = "" if has_window else f"--window {schedule.window} "
        step = "" if given.every else f"--every {schedule.every} "
        notes = (f"Chose {window}{step}to suit the data.",)
    facts = {"title": title or TITLE, "query": query, "schedule": schedule, "notes": baskets.notes}
    facts |= _facts(tell(baskets, reports, query, method), baskets)
    page = Page(template.render(facts), notes)
    if output is not None:
        page.write(output)
    return page


def _facts(story: Story, baskets: Baskets) -> dict[str, Any]:
    window, last = story.window, story.points[-1]
    lines = [(f"No. {rank}", course) for rank, course in enumerate(story.courses, 1)]
    figure = course_figure([point.end for point in story.points], lines)
    latest = baskets.time(len(baskets) - 1)
    return {
        "story": story,
        "labels": baskets.labels,
        "namesakes": Counter(baskets.labels.get(name, name) for name in baskets.names),
        "has_strangers": baskets.customers is not None and baskets.customers.has_nulls(),
        "last": last,
        "latest": latest if isinstance(last.end, datetime) else None,
        "total": from_units(int(window.lines.values.sum()), window.scale),
        "figure": figure.to_json(),
    }


def _template() -> Any:
    jinja2 = extra("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("paystreak.page", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = words.money, words.percent, words.ratio, words.counted, words.duration, words.day
    environment.filters |= {each.__name__: each for each in filters}
    environment.globals |= {each.__name__: each for each in (words.stretch, shlex.quote, zip)}
    environment.globals |= {"limits": stories, "colours": COLOURS, "caveat": CAVEAT}
    environment.globals["plotly"] = extra("plotly.offline").get_plotlyjs()
    return environment.get_template("report.html")
