"""The orders as one HTML page that needs no network."""

from __future__ import annotations

import html
from collections import Counter
from dataclasses import dataclass, replace
from mimetypes import guess_type
from pathlib import Path
from typing import Any

from paystreak.inputs import finished_input, refuse_levels
from paystreak.keywords import FilePath, Options
from paystreak.model.baskets import Baskets
from paystreak.model.errors import InputError, OptionError, counted, spelt
from paystreak.model.labels import with_ids
from paystreak.model.money import from_units
from paystreak.model.query import Query
from paystreak.model.times import DAY, to_datetime
from paystreak.model.window import Cutter
from paystreak.output.destination import ENDINGS, output_file
from paystreak.output.plots import COLOURS, course_figure, extra, title_for
from paystreak.page import words
from paystreak.page.lookup import lookup_data
from paystreak.page.periods import Stretch
from paystreak.page.story import LEADERS, Story, Storyteller
from paystreak.page.words import Wording

TITLE = "What sells together"

_FEW_POINTS = 30


@dataclass(frozen=True, repr=False)
class Page:
    """A report. A notebook shows it in a frame."""

    html: str
    notes: tuple[str, ...]
    """What was decided for the user: the period and the chart's step, if they were left out."""

    def write(self, path: FilePath) -> None:
        """Replace the file at `path` with the whole page, or leave it as it was."""
        with output_file(page_path(path)) as stream:
            stream.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Page: {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        frame = 'sandbox="allow-scripts" style="width:100%;height:800px;border:0"'
        return f'<iframe {frame} srcdoc="{html.escape(self.html)}"></iframe>'


def page_path(path: FilePath) -> Path:
    """Refuse a name whose ending promises another kind of file."""
    path = Path(path)
    kind = guess_type(path)[0] or "html"
    is_table = path.suffix.lower() in ENDINGS.keys() - {""}
    if is_table or "html" not in kind:
        raise OptionError(
            f"a report is a web page, so name it {path.with_suffix('.html').name}. For a table, use"
            " bundles or compare; for a PDF, print the page."
        )
    return path


def page_of(orders: Any, options: Options, title: str | None) -> Page:
    """The page of some orders. A period and a step that were not given are chosen from the data."""
    template = _template()  # First, so that a missing library is known before the work is done.
    schedule, has_window = options.schedule, "window" in options.given
    baskets = finished_input(orders, options, by_time=schedule.needs_times or not has_window)
    if baskets.keys is not None:
        raise OptionError("a page is of one shop, so report takes no `by`: pick one with `where`")
    if len(baskets) == 0:
        raise InputError("there are no baskets to report on")
    refuse_levels(baskets, "report")
    Cutter(schedule).refuse_untimed(baskets)
    query, method = with_ids(_question(options), baskets), replace(options.method, cluster=None)
    teller = Storyteller(baskets, query, method, schedule, options.period.bounds[1])
    story = teller.story(has_window=has_window)
    chosen = {"window": str(story.length or "all"), "every": str(story.step)}
    chosen = {name: value for name, value in chosen.items() if name not in options.given}
    facts = {"title": title or TITLE, "query": query, "weights": schedule.pane_weights}
    facts["conditions"] = (baskets.account and baskets.account.valued) or {}
    notes = (f"Chose {spelt(chosen)} to suit the data.",) if chosen else ()
    return Page(template.render(facts | _facts(story, baskets)), notes)


def _question(options: Options) -> Query:
    """The question of `bundles`, unless the options need a ranking by utility."""
    query = options.query
    is_by_utility = query.maximal or query.max_size == 1 or options.method.algorithm != "auto"
    if is_by_utility or ("rank" in options.given and not query.by_surplus):
        return query
    return options.for_bundles().query


def _facts(story: Story, baskets: Baskets) -> dict[str, Any]:
    window, period, wording = story.window, story.period, Wording(baskets)
    customers = window.baskets.customers
    return {
        "story": story,
        "wording": wording,
        "labels": baskets.labels,
        "namesakes": Counter(baskets.labels.get(name, name) for name in baskets.names),
        "total": from_units(int(window.lines.values.sum()), window.scale),
        "products": len(set(window.lines.items.tolist())),
        "customers": 0 if customers is None else customers.drop_nulls().n_unique(),
        "has_strangers": customers is not None and customers.has_nulls(),
        "everything": Stretch(0, len(baskets)),
        "earlier": Stretch(0, period.first),
        "later": Stretch(period.end, len(baskets)),
        "account": baskets.account,
        "figure": _chart(story, baskets, wording),
        "lookup": lookup_data(baskets) | {"sign": wording.sign, "measure": wording.measure},
    }


def _chart(story: Story, baskets: Baskets, wording: Wording) -> str | None:
    """Each point stands at the first day of its period, and says on hover which days those are."""
    if len(story.points) < 3 or not story.courses:
        return None
    places = [
        own.first + 1 if own.start is None else to_datetime(own.start) for own in story.points
    ]
    names = (title_for(row.items, baskets.labels) for row in story.rows)
    figure = course_figure(places, list(zip(names, story.courses, strict=False)))
    sign = title_for([wording.sign or " "], {})
    figure.update_traces(
        customdata=list(map(wording.dates, story.points)),
        hovertemplate=f"%{{fullData.name}}<br>%{{customdata}}: {sign}%{{y:,.2f}}<extra></extra>",
    )
    figure.update_xaxes(title=None if story.step.timed else "basket")
    if story.step.timed and len(places) <= _FEW_POINTS:  # Plotly's own ticks would fall between.
        ticks = places[:: -(-len(places) // 6)]
        tick_format = "%-d %b %Y" if story.step.length >= DAY else "%H:%M"
        figure.update_xaxes(tickvals=ticks, tickformat=tick_format)
    figure.update_yaxes(tickformat=",", title=None, tickprefix=sign)
    return figure.update_layout(hovermode="closest", showlegend=False).to_json()


def _template() -> Any:
    jinja2 = extra("jinja2")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("paystreak.page", "assets"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {own.__name__: own for own in (words.percent, words.duration, counted)}
    environment.filters["number"] = "{:,.0f}".format
    environment.globals |= {"zip": zip, "most_leaders": LEADERS, "colours": COLOURS}
    environment.globals["plotly"] = extra("plotly.offline").get_plotlyjs
    return environment.get_template("report.html")
