"""Weights, levels, averages and judged limits under upkeep, against brute force at every step."""

from datetime import datetime, timedelta
from fractions import Fraction

import pytest

import paystreak as ps
from paystreak.engine.search.fresh import FreshSearch
from paystreak.engine.upkeep import keeping
from paystreak.stream import log, tracker
from tests import oracle
from tests.streams import random_baskets, random_question, random_taxonomy, seeded

START = datetime(2025, 1, 6)
LIMITS = {
    "weights": [[0.4, 0.3, 0.2, 0.1], [1, 3, 2], [2, 2]],
    "max_presence": [0.5, 0.8, 1],
    "min_presence": [0.3, 0.45],
    "min_customers": [2, 3],
    "closed": [True],
    "maximal": [True],
    "min_bond": [0.1, 0.25, 0.4],
    "min_all_confidence": [0.2, 0.5],
    "min_average": [4, 7.5],
    "rank": ["average"],
    "taxonomy": [random_taxonomy(rng) for rng in seeded(6)],
}


@pytest.fixture
def searches(monkeypatch):
    """How many windows were searched afresh. Upkeep must pause, move and be renewed."""
    windows, answer = [], FreshSearch.answer
    monkeypatch.setattr(FreshSearch, "answer", lambda search: windows.append(1) or answer(search))
    monkeypatch.setattr(tracker, "SLICE", 200)
    monkeypatch.setattr(keeping, "MOST_JOURNAL", 60)
    monkeypatch.setattr(keeping, "SPARE_RANKS", 1)
    monkeypatch.setattr(tracker, "_RENEWAL_A_BASKET", 2000)
    monkeypatch.setattr(log, "_SPARE_BASKETS", 3)
    return windows


def question_with(rng, names):
    question = random_question(rng) | {name: rng.choice(LIMITS[name]) for name in names}
    if names == ["maximal"] and question.pop("top", None):
        question |= {} if "min_share" in question else {"min_utility": 20}
    if names == ["rank"] and "top" in question:
        question.pop("min_share", None)
    if "min_average" in names and rng.random() < 0.5:
        question.pop("min_utility", None)
    if "taxonomy" in names:
        question.pop("closed", None), question.pop("maximal", None)
        question["max_size"] = min(question.get("max_size", 4), 4)
        question |= rng.choice([{}, {}, {"only_level": ["item", "2"]}])
    if "max_presence" in question or "min_presence" in question:
        question.setdefault("weights", rng.choice([[1, 1, 1], [3, 2, 1, 1]]))
    return question


def expected(orders, ages, question):
    """Brute force on (basket, customer) pairs, whose ages are shares of the window below 1."""
    limits = {name: value for name, value in question.items() if name != "weights"}
    weights = question.get("weights", [1])
    held = [
        (*order, int(age * len(weights)))
        for order, age in zip(orders, ages, strict=True)
        if order and 0 <= age < 1
    ]
    baskets, customers, panes = ([own[part] for own in held] for part in range(3))
    return oracle.answer(
        baskets,
        weights=[weights[pane] for pane in panes],
        panes=panes,
        customers=customers,
        **limits,
    )


def random_orders(rng, count):
    return [
        (basket, rng.choice([None, *"uvwxyz"])) for basket in random_baskets(rng, count, longest=4)
    ]


@pytest.mark.parametrize("option", [*LIMITS, "several"])
def test_after_every_basket_and_correction(searches, option):
    for rng in seeded(24):
        names = [option] if option in LIMITS else rng.sample(sorted(LIMITS), 3)
        question, window = question_with(rng, names), rng.choice([12, 24])
        miner, orders, previous = ps.Miner(window=window, repeats="replace", **question), [], []
        for basket, customer in random_orders(rng, 50):
            place = len(orders) - rng.randrange(1, 10) * (rng.random() < 0.15)
            if 0 < place < len(orders) and rng.random() < 0.3:
                miner.remove(place)
                orders[place] = None
            else:
                place = place if place > 0 else len(orders)
                orders[place : place + 1] = [(basket, customer if place else "u")]
                miner.add(basket, id=place, customer=orders[place][1])
            ages = [Fraction(age, window) for age in reversed(range(len(orders)))]
            rows = expected(orders, ages, question)
            assert tuple(map(oracle.rows_of, miner.changes())) == oracle.changes(previous, rows), (
                question
            )
            assert oracle.rows_of(miner.itemsets()) == rows
            previous = rows
    assert len(searches) < 24 * 50 / 3 or option == "several"


@pytest.mark.parametrize("option", [*LIMITS, "several"])
def test_at_every_step_of_time_with_quiet_ones_between(searches, option):
    for rng in seeded(10):
        names = [option] if option in LIMITS else rng.sample(sorted(LIMITS), 3)
        question, orders = question_with(rng, names), random_orders(rng, 40)
        minutes = sorted(rng.randrange(150) + 60 * (rng.random() < 0.5) for _ in orders)
        messages = [
            {
                "items": basket,
                "customer": customer or "u",
                "time": str(START + timedelta(minutes=minute)),
            }
            for (basket, customer), minute in zip(orders, minutes, strict=True)
        ]
        orders, previous = [(basket, customer or "u") for basket, customer in orders], []
        for report in list(ps.watch(messages, window="1h", every="2m", **question)):
            end = (report.end - START) // timedelta(minutes=1)
            rows = expected(
                orders, [Fraction(end - 1 - minute, 60) for minute in minutes], question
            )
            assert tuple(map(oracle.rows_of, (report.entered, report.left))) == oracle.changes(
                previous, rows
            )
            assert oracle.rows_of(report.itemsets) == rows, question
            previous = rows


@pytest.mark.parametrize(
    "question", [{"weights": [3, 2, 1]}, {"diverse": True}, {"rank": "average"}]
)
def test_quiet_steps_need_no_search(searches, question):
    messages = [
        {"items": {"a": 2, "b": 1}, "time": f"2025-01-06 {hour}:00"} for hour in (10, 11, 16)
    ]
    reports = list(ps.watch(messages, window="1d", every="1s", top=2, **question))
    assert len(reports) == 6 * 3600 + 1
    assert all(len(report.itemsets) for report in reports[::100]) and len(searches) < 12


def test_steps_past_the_limit_are_passed_over_only_while_the_window_fills(caplog):
    baskets = [dict.fromkeys(range(8), 1)] + [{"a": 8}] * 9
    question = {"every": 1, "min_share": 0.25, "max_results": 20}
    reports = list(ps.watch(baskets, window=8, **question))
    assert [report.end for report in reports] == list(range(4, 11))
    assert reports[0].entered == reports[0].itemsets == ps.mine(baskets[:4], min_share=0.25)
    assert "Such steps are passed over" in caplog.text
    for source, window in ((baskets, 2), (baskets[:2], 8)):
        with pytest.raises(ps.LimitError):
            list(ps.watch(source, window=window, **question))
