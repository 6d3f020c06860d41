"""Upkeep against brute force, and the traps that its bounds must not fall into."""

import random
from datetime import datetime, timedelta

import numpy as np
import pytest

import paystreak as ps
from paystreak.engine.search.fresh import Cost, FreshSearch
from paystreak.engine.upkeep import keeping
from paystreak.stream import costs, log, stepping, tracker, watcher
from tests import oracle
from tests.feeds import told
from tests.streams import (
    as_baskets,
    random_baskets,
    random_question,
    random_taxonomy,
    seeded,
    wide_case,
)


@pytest.fixture
def searches(monkeypatch):
    """The windows that were searched afresh."""
    windows, answer = [], FreshSearch.answer

    def counted(search):
        windows.append(search._window)
        return answer(search)

    monkeypatch.setattr(FreshSearch, "answer", counted)
    return windows


@pytest.fixture
def cramped(monkeypatch):
    """Every pause, replanting and move of the log that a long stream sees, within a short one."""
    monkeypatch.setattr(tracker, "SLICE", 50)
    monkeypatch.setattr(keeping, "MOST_JOURNAL", 30)
    monkeypatch.setattr(keeping, "SPARE_RANKS", 1)
    monkeypatch.setattr(stepping, "_STEPS_AT_ONCE", 7)
    monkeypatch.setattr(tracker, "_RENEWAL_A_BASKET", 1000)
    monkeypatch.setattr(log, "_SPARE_BASKETS", 3)
    monkeypatch.setattr(costs, "_LEAST_START", 5)
    monkeypatch.setattr(watcher, "CHUNK", 50)


def slide(baskets, window, **question):
    """Add the baskets one by one, and check the answer and the changes after each."""
    miner, previous = ps.Miner(window=window, **question), []
    for end, basket in enumerate(baskets, 1):
        miner.add(basket)
        expected = oracle.answer(baskets[max(0, end - window) : end], **question)
        assert oracle.rows_of(miner.itemsets()) == expected, (end, question)
        assert tuple(map(oracle.rows_of, miner.changes())) == oracle.changes(previous, expected)
        previous = expected
    return miner


def drifting(rng, count, *, losses=False):
    """Items come and go, and the best-sellers change all at once half way."""
    baskets = []
    for number in range(count):
        newest = number // 4 + (500 if number > count // 2 else 0)
        items = rng.sample(range(newest, newest + 7), rng.randint(0, 4))
        baskets.append({f"i{item}": rng.randint(-6 * losses, 9) for item in items})
    return baskets


def test_every_question_after_every_basket(searches):
    for rng in seeded(120):
        slide(random_baskets(rng, 60, longest=5), rng.choice([3, 12, 25]), **random_question(rng))
    assert len(searches) < 120 * 60 / 10


def test_wide_baskets_after_every_basket(searches):
    for rng in seeded(8):
        baskets, question = wide_case(rng, 8)
        slide(baskets, 4, **question)
    assert len(searches) < 8 * 8 / 2


def test_drifting_items_through_pauses_and_replanting(cramped):
    for rng in seeded(25):
        question = random_question(rng)
        question.pop("include", None)
        baskets = drifting(rng, 120, losses=rng.random() < 0.5)
        slide(baskets, 10, **question)
        reports, previous = (
            ps.watch(as_baskets(baskets), window=10, every=1, threads=3, **question),
            [],
        )
        for end, report in enumerate(list(reports), 1):
            expected = oracle.answer(baskets[max(0, end - 10) : end], **question)
            assert oracle.rows_of(report.itemsets) == expected
            found = oracle.rows_of(report.entered), oracle.rows_of(report.left)
            assert found == oracle.changes(previous, expected)
            previous = expected


def test_threads_share_the_steps_and_the_last_one_goes_on(cramped, monkeypatch):
    twins, twin = [], stepping.StepTracker._twin
    monkeypatch.setattr(
        stepping.StepTracker, "_twin", lambda *given: twins.append(1) or twin(*given)
    )
    for rng in seeded(20):
        baskets, question = random_baskets(rng, 160, longest=5), random_question(rng)
        question |= rng.choice([{}, {"weights": [2, 1]}, {"closed": True}, {"rank": "average"}])
        options = {"window": 12, "every": rng.choice([1, 2])} | question
        alone, shared = (told(ps.watch(baskets, threads=count, **options)) for count in (1, 3))
        assert shared == alone
    assert len(twins) > 60


def test_a_thread_may_start_among_quiet_steps_with_weights_and_levels(cramped):
    for rng in seeded(12):
        minutes = sorted(rng.randrange(900) for _ in range(120))
        times = np.array(minutes) * 60_000_000
        orders = as_baskets(random_baskets(rng, 120, longest=4), times=times)
        options = {"window": "1h", "every": "2m", "weights": [0.7, 0.25], "min_utility": 9}
        options |= rng.choice([{}, {"taxonomy": random_taxonomy(rng), "max_size": 2}])
        alone, shared = (told(ps.watch(orders, threads=count, **options)) for count in (1, 3))
        assert shared == alone and len(alone) > 400


def test_a_worn_forest_answers_until_its_successor_is_ready(cramped, searches):
    miner, baskets = ps.Miner(window=30, top=4), random_baskets(random.Random(0), 400)
    forests, overlaps = set(), 0
    for end, basket in enumerate(baskets, 1):
        miner.add(basket)
        assert oracle.rows_of(miner.itemsets()) == oracle.answer(baskets[:end][-30:], top=4)
        forests.add(miner._stream.tracker.upkeep)
        overlaps += miner._stream.tracker._successor is not None
    assert len(searches) == 1 and 3 < len(forests) < 10 and overlaps > len(forests)


def test_a_hidden_set_is_found_whichever_of_many_items_is_its_witness():
    """More items than there are slots for witnesses."""
    for rng in seeded(6):
        baskets = [
            {
                f"i{item}": rng.randint(-2, 9)
                for item in {*rng.sample(range(150), 2), rng.randrange(3)}
            }
            for _ in range(250)
        ]
        slide(baskets, 120, min_utility=rng.choice([15, 25]), min_size=2)


def test_however_the_stream_is_cut_and_whenever_it_is_asked(cramped):
    for rng in seeded(60):
        baskets, question = random_baskets(rng, 120, longest=5), random_question(rng)
        miner, previous, end = ps.Miner(window=20, **question), [], 0
        while end < len(baskets):
            part = baskets[end : end + rng.choice([1, 1, 2, 5, 30])]
            end += len(part)
            if rng.random() < 0.5:
                miner.extend(as_baskets(part))
            else:
                for basket in part:
                    miner.add(basket)
            expected = oracle.answer(baskets[max(0, end - 20) : end], **question)
            if rng.random() < 0.6:
                assert oracle.rows_of(miner.itemsets()) == expected
            if rng.random() < 0.6:
                found = tuple(map(oracle.rows_of, miner.changes()))
                assert found == oracle.changes(previous, expected)
                previous = expected


@pytest.mark.parametrize("threads", [1, 2])
def test_looking_ahead_gives_the_same_changes(monkeypatch, threads):
    looks = []
    monkeypatch.setattr(
        costs.CostModel,
        "favours_lookahead",
        lambda _, steps, size: steps > 0 and not looks.append(1),
    )
    for rng in seeded(80):
        baskets, question = random_baskets(rng, 60, longest=5), random_question(rng)
        if question.pop("top", None):
            question = {"min_utility": 30} | {k: v for k, v in question.items() if k != "min_share"}
        window, every, previous = rng.choice([5, 14, 30]), rng.choice([1, 1, 3]), []
        options = {"window": window, "every": every, "threads": threads}
        for report in ps.watch(as_baskets(baskets), **options, **question):
            expected = oracle.answer(baskets[report.start - 1 : report.end], **question)
            found = oracle.rows_of(report.entered), oracle.rows_of(report.left)
            assert found == oracle.changes(previous, expected)
            assert oracle.rows_of(report.itemsets) == expected
            previous = expected
    assert len(looks) > 400


def test_looking_ahead_through_a_quiet_night(monkeypatch):
    monkeypatch.setattr(costs.CostModel, "favours_lookahead", lambda _, steps, size: steps > 0)
    times = np.array([0, 1, 2, 600, 601]) * 60_000_000
    orders = as_baskets([{"a": 1}, {"a": 1}, {"b": 2}, {"b": 1}, {"c": 2}], times=times)
    reports = ps.watch(orders, window="1d", every="1m", min_utility=2, changes=True)
    assert [(r.baskets, r.entered[0].items) for r in reports] == [
        (2, ("a",)),
        (3, ("b",)),
        (5, ("c",)),
    ]


def test_reports_can_be_read_in_any_order():
    rng = random.Random(5)
    baskets = random_baskets(rng, 80)
    reports = list(ps.watch(as_baskets(baskets), window=9, every=1, top=6))
    for end in rng.sample(range(1, 81), 80):
        expected = oracle.answer(baskets[max(0, end - 9) : end], top=6)
        assert oracle.rows_of(reports[end - 1].itemsets) == expected


QUIET = [{"z": 1}] * 3


@pytest.mark.parametrize(
    ("baskets", "window", "question"),
    [
        pytest.param(
            [*QUIET, {"a": -50, "b": -50}, {"a": 60, "b": 60}, *QUIET, *QUIET],
            5,
            {"min_utility": 100},
            id="a leaving loss raises utilities",
        ),
        pytest.param(
            [*QUIET, {"a": 90, "b": 90}, {"a": 0, "b": 0}],
            9,
            {"min_utility": 100, "min_count": 2},
            id="a rich set one basket short qualifies with no gain",
        ),
        pytest.param(
            [{"a": 0, "b": 0}] * 18 + [{"a": 90, "b": 90}, {"a": 0, "b": 0}] + QUIET * 6,
            20,
            {"min_utility": 100, "max_support": 0.2},
            id="a rich set turns rare when a basket leaves",
        ),
        pytest.param(
            [*QUIET, {"x": 900}, {"a": 30, "b": 30}, *QUIET, *QUIET],
            5,
            {"min_share": 0.5},
            id="the threshold falls under a hidden set",
        ),
        pytest.param(
            [*QUIET, {"b": 5, "d": 5}, {"a": 5, "e": 5}, {"é": 5, "E": 5}, *QUIET, *QUIET],
            4,
            {"top": 1},
            id="ties under top go by name, not by arrival",
        ),
    ],
)
def test_trap(baskets, window, question, searches):
    slide(baskets, window, **question)
    assert len(searches) <= 2


def test_a_floor_does_not_fall_over_the_cliff_where_the_threshold_does_not(searches):
    """2 ** 60 sets lie just below the threshold, and the margins have learnt to be wide."""
    rng = random.Random(0)
    giant = {f"g{number}": 1 for number in range(60)}
    miner = ps.Miner(window=400, min_utility=61)
    for number in range(1500):
        miner.add(giant if number == 600 else {f"g{rng.randrange(60)}": 0, "y": 3, "z": -3})
        miner.changes()
    assert len(searches) == 1
    assert miner._stream.tracker.upkeep.search.work < 20_000_000


def test_a_giant_basket_slides_through_top_with_no_lasting_slowdown(searches):
    rng = random.Random(0)
    giant = {f"g{number}": 1000 + number for number in range(300)}
    baskets = random_baskets(rng, 600)
    baskets[100] = giant
    miner = ps.Miner(window=50, top=3)
    for end, basket in enumerate(baskets, 1):
        miner.add(basket)
        found = oracle.rows_of(miner.itemsets())
        if 100 < end <= 150:
            assert [row[1] for row in found] == [344_850, 343_850, 343_849]
        elif end % 10 == 1:
            assert found == oracle.answer(baskets[max(0, end - 50) : end], top=3)
    assert all(window.end < 400 for window in searches)


def test_a_refused_window_loses_nothing():
    miner = ps.Miner(window=2, min_utility=10)
    miner.add({"a": 10})
    assert len(miner.changes().entered) == 1
    miner.add({f"g{number}": 5 for number in range(80)}, id="big")
    with pytest.raises(ps.LimitError, match="Basket big"):
        miner.changes()
    miner.add({"b": 20})
    miner.add({"c": 1})
    entered, left = miner.changes()
    assert ([row.items for row in entered], [row.items for row in left]) == ([("b",)], [("a",)])


def test_codes_of_vanished_items_are_used_again():
    miner = ps.Miner(window=50, top=3, min_size=2)
    for number in range(20_000):
        miner.add({f"item {number}": 1 + number % 7, f"item {number + 1}": 1})
        if number % 8 == 0:
            miner.changes()
    assert len(miner._stream.log.vocabulary.names) < 3000
    assert len(miner._stream.log.lines.items) < 10_000


def test_the_item_order_follows_a_change_of_best_sellers():
    """The best-seller should rank last, where its class is smallest."""
    rng, miner = random.Random(0), ps.Miner(window=200, top=5)
    for best in ("old", "new"):
        for _ in range(1500):
            miner.add({best: 5, f"other {rng.randrange(30)}": 1})
            miner.changes()
        last_code = miner._stream.tracker.upkeep.search.database.code_of.view()[-1]
        assert miner._stream.log.vocabulary.names[last_code] == best


def test_large_steps_are_searched_afresh(searches):
    baskets = as_baskets(random_baskets(random.Random(0), 400))
    assert len(list(ps.watch(baskets, window=100, every=50, top=5))) == len(searches) == 8


@pytest.mark.parametrize("threads", [1, 2])
def test_what_a_filling_window_cost_is_not_held_against_a_full_one(searches, threads):
    baskets = ps.generate(baskets=50_000)
    options = {"window": 20_000, "every": 1, "min_utility": 200_000, "changes": True}
    assert len(list(ps.watch(baskets, threads=threads, **options))) > 100
    assert len(searches) < 8


def test_upkeep_that_costs_more_than_fresh_searches_is_tried_ever_more_rarely():
    model, tries = costs.CostModel(), 0
    for _ in range(10_000):
        if model.favours_upkeep(moved=1, size=1000):
            tries += 1
            model.started_upkeep()
            while model.kept_up(answers=1, work=3_000_000):
                pass
            model.failed()
        model.searched_afresh(Cost(0, 1_000_000, 1), size=1000, touches=0)
    assert 2 <= tries <= 12


def test_finer_money_and_late_baskets_midway():
    start = datetime(2024, 1, 1)
    for rng in seeded(30):
        question, sales, previous = random_question(rng), [], []
        miner = ps.Miner(window="10h", **question)
        for number, basket in enumerate(random_baskets(rng, 40, longest=4)):
            basket = {item: value / 10 ** (number // 15) for item, value in basket.items()}
            time = start + timedelta(hours=number - rng.choice([0, 0, 0, 3, 15]))
            miner.add(basket, time)
            sales.append((time, basket))
            since = max(time for time, _ in sales) - timedelta(hours=10)
            expected = oracle.answer([basket for time, basket in sales if time > since], **question)
            assert tuple(map(oracle.rows_of, miner.changes())) == oracle.changes(previous, expected)
            assert oracle.rows_of(miner.itemsets()) == expected
            previous = expected
