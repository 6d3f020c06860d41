"""The page in Chromium, as an owner uses it."""

import io
import re
import shutil
from dataclasses import replace

import pytest

import paystreak as ps
from paystreak.orders.shop import demo_shop
from tests.shared_data import shared
from tests.streams import as_baskets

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


@pytest.fixture(scope="module")
def demo():
    return ps.report(demo_shop())


def column(tab, number):
    return tab.locator(f"#list tbody tr > :nth-child({number})").all_inner_texts()


def fits(tab):
    """At a phone's width and a tablet's, nothing sticks out and no name is squeezed."""
    tab.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
    for width in (360, 720, 844):
        tab.set_viewport_size({"width": width, "height": 700})
        tab.wait_for_function(f"() => document.documentElement.scrollWidth <= {width}")
        cells = "[...document.querySelectorAll('tbody th, .parts')].map((each) => each.offsetWidth)"
        assert min(tab.evaluate(cells), default=width) > 250
    return True


def test_the_page_answers_an_owner_s_questions_in_an_owner_s_words(visit, demo):
    tab, best = visit(demo), ps.bundles(demo_shop(), window="28d", until="2025-07-28")
    assert "30 Jun to 27 Jul 2025" in tab.inner_text(".when")
    assert re.search(r"profit\s+\$21,107.75", tab.inner_text(".facts"))
    assert "8,177 earlier baskets" in tab.inner_text(".scope")
    assert "Espresso machine" in tab.inner_text("#rare")
    assert "Roast chicken" in tab.inner_text("#losses")
    assert re.search(r"against 2 to 29 Jun 2025(.|\n)*Charcoal(.|\n)*▼", tab.inner_text("#changes"))
    began, ended = tab.locator(".events > li").all_inner_texts()
    assert re.match(r"9 to 15 Jun 2025\s.*Charcoal(.|\n)*▲", began)
    assert re.match(r"30 Jun to 6 Jul 2025\s.*Charcoal(.|\n)*▼", ended)
    assert fits(tab)
    assert column(tab, 2) == [f"${row.utility:,.2f}" for row in best]
    assert not re.search(r"(?i)--\w|window|utility|surplus", tab.inner_text("body"))


def test_it_can_be_used_by_keyboard(visit, demo):
    tab = visit(demo)
    tab.locator("#bundles summary").press("Enter")
    tab.get_by_role("button", name="Baskets").press("Enter")
    counts = list(map(int, column(tab, 3)))
    assert counts == sorted(counts, reverse=True) and len(counts) == 20
    assert tab.locator("#chart .trace.scatter").count() == 5
    tab.locator(".legend input").nth(7).press("Space")
    assert tab.locator("#chart .trace.scatter").count() == 6
    start = "document.getElementById('chart').layout.xaxis.range[0].slice(0, 7)"
    tab.get_by_role("button", name="Zoom in").press("Enter")
    assert tab.evaluate(start) == "2025-06"
    tab.get_by_role("button", name="Zoom out").press("Enter")
    assert tab.evaluate(start) <= "2025-05"


def test_a_point_is_named_with_its_set_and_its_own_days(visit, demo):
    tab = visit(demo)
    tab.evaluate("Plotly.Fx.hover('chart', [{curveNumber: 0, pointNumber: 11}])")
    words = tab.locator("#chart .hovertext").text_content()
    week = ps.explain(demo_shop(), ["Blueberries", "Granola"], from_="2025-07-21")
    assert words == f"Blueberries + Granola21 to 27 Jul 2025: ${week.utility:,.2f}"


def test_after_back_the_ticks_and_the_search_agree_with_what_is_shown(visit, demo):
    tab = visit(demo)
    tab.locator(".legend input").nth(7).check()
    tab.fill("#search", "brie")
    tab.goto("about:blank")
    tab.go_back()
    ticks = tab.locator(".legend input:checked").count()
    assert tab.locator("#chart .trace.scatter").count() == ticks
    assert tab.inner_text("#products h3").startswith(
        tab.input_value("#search").title() or "Bananas"
    )


@pytest.mark.parametrize("width", [360, 1200])
def test_print_has_every_section_and_column_and_the_chart_on_one_page(visit, demo, width):
    tab = visit(demo)
    tab.set_viewport_size({"width": width, "height": 700})
    pdf = pytest.importorskip("pypdf").PdfReader(io.BytesIO(tab.pdf(format="A4")))
    pages = [" ".join(page.extract_text().split()) for page in pdf.pages]
    assert re.search(r"Baskets ?Customers ?Above chance", " ".join(pages))
    assert "Could be chance" in " ".join(pages)
    [chart] = [page for page in pages if "The leaders over time" in page]
    assert "$400" in chart and "5 May 2025" in chart
    assert tab.locator("details[open]").count() == 0


def test_search_ignores_accents_case_apostrophes_and_hidden_ids(visit):
    baskets = [{"901": 3, "902": 4}] * 20 + [{"903": 1, "904": 2}] * 40 + [{"905": 1}]
    labels = {"901": "Crème brûlée", "902": "Baker\N{RIGHT SINGLE QUOTATION MARK}s loaf"}
    tab = visit(ps.report(replace(as_baskets(baskets), labels=labels)))
    for typed, partner in [("BRULEE creme", "902"), ("baker's", "901"), ("bakers", "901")]:
        tab.fill("#search", typed)
        assert labels[partner] in tab.inner_text("#products .amounts")
        assert "in 20 of them (100%)" in tab.inner_text("#products")
    tab.fill("#search", "901")
    assert tab.inner_text("#matches").startswith("0 of 5")
    tab.fill("#search", "905")
    assert "Nothing is bought with it" in tab.inner_text("#products")


def test_names_stay_text(visit):
    gainer, other, loser, newcomer = MARKUP
    baskets = [{gainer: 90, other: 3, loser: -1}, {newcomer: 50, "x": 9}] * 100
    orders = replace(as_baskets(baskets), labels={other: gainer + "x" * 300})
    tab = visit(ps.report(orders, title=gainer, exclude=other + gainer))
    assert tab.title() == gainer
    assert tab.locator("script").count() == 3
    tab.evaluate("Plotly.Fx.hover('chart', [{curveNumber: 0, pointNumber: 1}])")
    assert tab.locator("img").count() == tab.locator("b", has_text="bold").count() == 0
    assert all(name in tab.inner_text("#lookup") for name in (gainer, loser, newcomer))
    assert fits(tab)


def test_online_retail_has_teacups_and_no_loss_leader(visit):
    tab = visit(ps.report(shared("data/orders/online_retail.csv.gz"), currency="GBP"))
    assert "POSTAGE" not in tab.inner_text("#bundles")
    assert "The last 44 baskets (9 Dec 2011)" in tab.inner_text(".scope")
    tab.fill("#search", "teacup green")
    assert "ROSES REGENCY TEACUP" in tab.inner_text("#products .amounts")
    assert fits(tab)
    assert "AMAZON FEE" in tab.inner_text("#credits") and not tab.locator(".losers").count()


def test_every_loss_maker_of_superstore_can_be_reached(visit):
    orders = ps.read(shared("data/orders/superstore.csv"), value="Profit")
    tab = visit(ps.report(orders))
    assert "that may be luck" in tab.inner_text("#bundles")
    assert fits(tab)
    assert tab.locator(".losers tbody tr:visible").count() == len(ps.losses(orders)) > 200
