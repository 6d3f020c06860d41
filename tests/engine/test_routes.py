"""An option that a route does not list is refused or sent to a fresh search, never ignored."""

from dataclasses import dataclass, fields

import pytest

import paystreak as ps
from paystreak import answering
from paystreak.engine import routes
from paystreak.engine.search import fresh
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.window import Window
from paystreak.stream.stream import Stream
from tests.streams import as_baskets


@dataclass(frozen=True, kw_only=True)
class Later(Query):
    """A question with an option that is yet to be built."""

    max_weight: int | None = None


@pytest.fixture
def known_to_the_search(monkeypatch):
    route = routes.SEARCH._replace(options=routes.SEARCH.options | {"max_weight"})
    monkeypatch.setattr(fresh, "SEARCH", route)


def test_every_option_of_today_has_a_route():
    assert {field.name for field in fields(Query)} - routes.SEARCH.options == {
        "maximal",
        "diverse",
        "varied",
    }


@pytest.mark.parametrize("algorithm", ["auto", "mhui-bit", "htwrui"])
def test_a_new_option_is_refused_until_the_search_lists_it(algorithm):
    with pytest.raises(ps.OptionError, match="cannot honour `max_weight`"):
        answering.Answerer(Later(top=1, max_weight=3), Method(algorithm=algorithm))


@pytest.mark.parametrize(("extra", "is_kept_up"), [({}, True), ({"max_weight": 3}, False)])
def test_it_then_goes_to_a_fresh_search(known_to_the_search, extra, is_kept_up):
    stream = Stream(Later(top=1, **extra), Method(), Schedule(window=50))
    for _ in range(5):
        stream.add({"a": 10**6}, None, {})
        stream.tracker.itemsets(*stream.place())
    assert (stream.tracker.upkeep is not None) == is_kept_up


def test_short_cuts_do_not_take_it_for_granted(known_to_the_search, monkeypatch):
    window = Window.of(as_baskets([{"a": 1, "b": 1}]))
    monkeypatch.delattr(fresh, "refuse_certain_excess")
    assert len(answering.Answerer(Later(min_utility=1, max_weight=3), Method()).answer(window)) == 3
    monkeypatch.delattr(answering, "best_maximal")
    best = answering.Answerer(Later(top=1, maximal=True, max_weight=3), Method()).answer(window)
    assert best == [(("a", "b"), 2, 1)]
