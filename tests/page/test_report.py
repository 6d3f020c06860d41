import shutil
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest

import paystreak as ps
from paystreak.cli.app import run
from paystreak.keywords import with_flags
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Schedule
from paystreak.model.times import DAY
from paystreak.orders.shop import demo_shop
from paystreak.page.pace import choose_schedule
from paystreak.page.story import tell
from tests import oracle
from tests.analysis.definitions import holders
from tests.shared_data import shared
from tests.streams import as_baskets, random_baskets, seeded

MARKUP = [
    "<script>document.title='run'</script>",
    "<img src=x onerror=console.error(1)>",
    '"><b>bold</b>',
    "{{ 7 * 7 }} &amp; <!--",
]


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser"])), None)
    if program is None:
        pytest.skip("Chromium is not installed")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. The test fails on any console error or any other request."""
    path, tab, faults = tmp_path / "report.html", browser.new_page(offline=True), []
    tab.on("console", lambda said: said.type in ("error", "warning") and faults.append(said.text))
    tab.on("pageerror", faults.append)
    tab.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))

    def open_page(page):
        page.write(path)
        tab.goto(path.as_uri())
        return tab

    yield open_page
    tab.close()
    assert faults == []


def column(tab, number):
    return tab.locator(f"#list tbody tr:visible td:nth-child({number})").all_inner_texts()


def fits_a_phone(tab):
    tab.set_viewport_size({"width": 360, "height": 700})
    return tab.wait_for_function("() => document.documentElement.scrollWidth <= 360")


def test_the_page_shows_the_last_window_and_can_be_sorted_and_searched(visit):
    shop, question = demo_shop(), {"window": "14d", "every": "7d"}
    best, tab = ps.mine(shop, **question), visit(ps.report(shop, **question))
    assert column(tab, 2) == [" + ".join(row.items) for row in best]
    assert column(tab, 3) == [f"{row.utility:,.2f}" for row in best]
    assert "Roast chicken" in tab.inner_text("#losses")
    assert "co-purchase, not cause" in tab.inner_text("#losses")
    assert "Espresso machine" in tab.inner_text("#rare")

    tab.get_by_role("button", name="Baskets").click()
    assert list(map(int, column(tab, 4))) == sorted((row.count for row in best), reverse=True)
    tab.get_by_role("button", name="Baskets").click()
    assert list(map(int, column(tab, 4))) == sorted(row.count for row in best)
    tab.fill("#search", "loaf SOUR")
    assert len(column(tab, 2)) == sum("Sourdough loaf" in row.items for row in best) > 0

    assert tab.locator("#chart .trace.scatter").count() == 5
    tab.locator(".legend input").nth(7).check()
    assert tab.locator("#chart .trace.scatter").count() == 6
    assert fits_a_phone(tab)


def test_names_stay_text(visit):
    gainer, other, loser, newcomer = MARKUP
    baskets = [{gainer: 90, other: 3, loser: -1}] * 100 + [{newcomer: 50, gainer: 90}] * 10
    orders = replace(as_baskets(baskets), labels={other: gainer + "x" * 300}, warnings=(loser,))
    tab = visit(ps.report(orders, title=gainer, exclude=other + gainer))
    assert tab.title() == gainer
    assert tab.locator("script").count() == 2
    assert tab.locator("img").count() == tab.locator("b", has_text="bold").count() == 0
    assert all(name in tab.inner_text("#all") for name in (gainer, loser, newcomer))
    assert fits_a_phone(tab)


def test_an_empty_answer_says_what_to_try(visit):
    assert "No set in this window" in visit(ps.report([{"a": 1}])).inner_text("#leaders")


@pytest.mark.parametrize(
    ("file", "options", "chosen"),
    [
        ("online_retail.csv.gz", {}, "--window 28d --every 7d"),
        ("superstore.csv", {"item": "Sub-Category", "value": "Profit"}, "--window 364d"),
    ],
)
def test_real_orders_need_no_window(visit, file, options, chosen):
    page = ps.report(shared(f"data/orders/{file}"), **options)
    tab = visit(page)
    assert chosen in with_flags(page.notes[0])
    assert len(column(tab, 1)) == 20
    assert fits_a_phone(tab)


@pytest.mark.parametrize("weights", [None, "3,1"])
def test_a_leader_is_followed_through_windows_that_did_not_list_it(weights):
    for rng in seeded(5):
        baskets, options = random_baskets(rng, 40), {"window": 10, "every": 5, "weights": weights}
        orders = as_baskets(baskets)
        story = tell(orders, ps.watch(orders, top=3, **options), Query(top=3), Method())
        by_age = [1] * 5 + [3 if weights else 1] * 5
        assert oracle.rows_of(story.rows) == oracle.answer(baskets[30:], weights=by_age, top=3)
        windows = [baskets[first : first + 10] for first in range(0, 31, 5)]
        assert story.courses == [
            [
                sum(own[i][item] * by_age[i] for i in holders(own, row.items) for item in row.items)
                for own in windows
            ]
            for row in story.rows
        ]


@pytest.mark.parametrize(
    "options",
    [
        {"window": "all"},
        {"window": "1d"},
        {"window": 50, "diverse": True},
        {"window": timedelta(days=8), "weights": "2,1", "max_presence": 1},
        {"every": 30, "maximal": True, "min_utility": 1},
    ],
)
def test_any_watch_makes_a_page(options):
    baskets = random_baskets(seeded(1)[0], 200, losses=True)
    page = ps.report(as_baskets(baskets, times=np.arange(200) * DAY // 10), **options)
    assert page.html.lstrip().startswith("<!doctype html>")
    assert ("`window=" in "".join(page.notes)) == ("window" not in options)


@pytest.mark.parametrize(
    ("count", "days", "window", "every"),
    [(5, 0, "all", "1"), (9000, 0, "2000", "400"), (9000, 30, "7d", "1d"), (900, 400, "91d", "7d")],
)
def test_the_chosen_window_suits_the_data(count, days, window, every):
    baskets = as_baskets([{"a": 1}] * count, times=np.arange(count) * (days * DAY // count))
    chosen = choose_schedule(baskets, Schedule(), has_window=False)
    assert (chosen.window, chosen.every) == (window, every)


def test_too_many_windows_are_refused():
    with pytest.raises(ps.LimitError, match="6,000 windows"):
        ps.report([{"a": 1}] * 6000, window=10, every=1)


def test_the_command_says_what_it_chose(tmp_path, capsys):
    (tmp_path / "baskets.txt").write_text("1 2:7:3 4\n" * 200)
    words = ["report", str(tmp_path / "baskets.txt"), "--output", str(tmp_path / "page.html")]
    assert run(words) == 0
    assert "Chose --window 50 --every 10" in capsys.readouterr().err
    assert run([*words, "--window", "all", "--title", "Corner shop"]) == 0
    assert "Chose --every 4 " in capsys.readouterr().err
    assert "<h1>Corner shop</h1>" in (tmp_path / "page.html").read_text()


def test_a_missing_library_is_named_with_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    with pytest.raises(ImportError, match=r"pip install 'paystreak\[report\]'"):
        ps.report([{"a": 1}])
