import sys
from datetime import timedelta

import numpy as np
import pytest

import paystreak as ps
from paystreak.analysis.partners import best_partners
from paystreak.cli.app import run
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.times import DAY, HOUR, to_micros
from paystreak.page.story import Storyteller
from tests import oracle
from tests.analysis.definitions import holders
from tests.streams import as_baskets, errands, random_baskets, seeded

START = to_micros("2025-03-03")


def story_of(orders, query, **schedule):
    teller = Storyteller(orders, query, Method(), Schedule(**schedule), None)
    return teller.story(has_window="window" in schedule)


@pytest.mark.parametrize("weights", [None, "3,1"])
def test_the_leaders_are_the_last_window_s_and_each_point_is_one_whole_step(weights):
    for rng in seeded(5):
        baskets = random_baskets(rng, 43)
        story = story_of(as_baskets(baskets), Query(top=3), window=10, every=5, weights=weights)
        by_age = [1] * 5 + [3 if weights else 1] * 5
        assert oracle.rows_of(story.rows) == oracle.answer(baskets[33:], weights=by_age, top=3)
        steps = [baskets[first : first + 5] for first in range(3, 43, 5)]
        assert story.courses == [
            [sum(own[i][item] for i in holders(own, items) for item in items) for own in steps]
            for items, *_ in story.rows
        ]


@pytest.mark.parametrize("every", ["1d", "7d", "1mo"])
def test_steady_sales_are_level_to_the_last_point_though_the_export_stops_at_noon(every):
    times = START + np.arange(24 * 130 + 12) * HOUR
    story = story_of(as_baskets([{"a": 1}] * len(times), times=times), Query(top=1), every=every)
    days = [(point.until - point.start) // DAY for point in story.points]
    assert story.courses == [[24 * count for count in days]] and len(days) >= 3


def test_a_small_shop_s_page_is_of_all_its_orders_and_never_by_the_hour():
    orders = as_baskets(errands(seeded(1)[0], 30), times=START + np.arange(30) // 4 * DAY)
    story = story_of(orders, Query(rank="surplus"))
    assert (len(story.window), str(story.step)) == (30, "1d") and story.rows


def test_partners_have_their_exact_counts():
    for rng in seeded(10):
        baskets = errands(rng, 120)
        orders = as_baskets(baskets)
        found = best_partners(orders, least_customers=2)
        assert found.are_clear.any()
        for name, partners, counts in zip(orders.names, found.items, found.counts, strict=True):
            own = [orders.names[code] for code in partners[counts > 0]]
            shared = [len(holders(baskets, (name, other))) for other in own]
            assert shared == list(counts[counts > 0])
            assert name not in own


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window": "all"},
        {"window": "1d"},
        {"window": "1mo", "rank": "utility", "min_utility": 1},
        {"window": 50, "diverse": True},
        {"window": timedelta(days=8), "weights": "2,1", "max_presence": 1},
        {"every": 30, "maximal": True, "min_utility": 1},
        {"every": "6h", "algorithm": "mhui-tid", "min_utility": 9},
    ],
)
def test_any_question_makes_a_page(options):
    baskets = random_baskets(seeded(1)[0], 200, losses=True)
    page = ps.report(as_baskets(baskets, times=np.arange(200) * DAY // 10), **options)
    assert page.html.lstrip().startswith("<!doctype html>")
    assert ("`window=" in "".join(page.notes)) == ("window" not in options)


def test_one_basket_makes_a_page_that_says_what_to_try():
    assert "More orders, or a page by category" in ps.report([{"a": 1}]).html


def test_too_many_steps_are_refused():
    with pytest.raises(ps.LimitError, match="6,000 steps"):
        ps.report([{"a": 1}] * 6000, window=10, every=1)


def test_the_command_says_what_it_chose_and_writes_only_pages(tmp_path, capsys):
    (tmp_path / "baskets.txt").write_text("1 2:7:3 4\n" * 200)
    words = ["report", str(tmp_path / "baskets.txt"), "--output"]
    assert run([*words, str(tmp_path / "page.html"), "--title", "Corner shop"]) == 0
    assert "Chose --window all --every 20" in capsys.readouterr().err
    assert "<h1>Corner shop</h1>" in (tmp_path / "page.html").read_text()
    for name in ("x.csv", "x.pdf", "x.parquet"):
        assert run([*words, str(tmp_path / name)]) == 2
        assert "name it x.html" in capsys.readouterr().err and not (tmp_path / name).exists()


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"pip install 'jinja2>=[\d.]+' 'plotly>="):
        ps.report([{"a": 1}])


def test_the_page_says_what_was_filtered():
    lines = [{"order": n // 2, "item": "ab"[n % 2], "store": n // 2 % 3} for n in range(40)]
    page = ps.report(lines, where="store > 0", items_where="item <> 'c'", exclude="b").html
    assert all(words in page for words in ("store &gt; 0", "only products where", "None holds b"))
