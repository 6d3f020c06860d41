"""The same orders give the same reports, whichever way they come in."""

import io
import json
from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest

import paystreak as ps
from paystreak.model.ids import id_of
from paystreak.orders.tables.cells import as_ids
from tests import oracle
from tests.feeds import SCHEDULES, from_file, piped, told
from tests.streams import random_baskets, random_question, seeded

SPELLINGS = {
    "a": ["a", " a", "a\u00a0", "a\t"],
    "b": ["b"],
    "c": ["7", 7, 7.0, "7.0", " 7 "],
    "d": ["007", "007 "],
    "e": ["caf\u00e9", "cafe\u0301"],
    "f": ["7.5", 7.5],
    "g": ["A"],
    "h": ['12" pizza, hot'],
    "i": ["NA"],
    "j": ["=1+1"],
    "k": ["1e3"],
    "l": ["\u62b9\u8336"],
}
"""Each row is the spellings of one item, of which the first is its id."""

SPRING = datetime(2024, 3, 31, 1, tzinfo=UTC)


def zone_of(rng, habit, instant, number):
    hours = {
        "none": None,
        "one": -5,
        "summer time": 1 + (instant >= SPRING),
        "winter time": 2 - (instant >= SPRING),
        "several": rng.choice([9, -5, -5, -5]) if number else 9,
        "some": rng.choice([None, 3]),
    }[habit]
    return None if hours is None else timezone(timedelta(hours=hours))


def random_orders(rng):
    """Orders in order of time, each as (id, time, customer, lines), and their clean baskets."""
    habit = rng.choice(["none", "one", "summer time", "winter time", "several", "some"])
    instant, orders = SPRING - timedelta(days=1), []
    baskets = [basket for basket in random_baskets(rng, 40, longest=4) if basket]
    for number, basket in enumerate(baskets):
        instant += timedelta(minutes=rng.choice([habit == "some", rng.randint(1, 180)]))
        zone = zone_of(rng, habit, instant, number)
        time = instant.astimezone(zone or timezone(timedelta(hours=3))).replace(tzinfo=zone)
        lines = [(rng.choice(SPELLINGS[item]), value / 4) for item, value in basket.items()]
        customer = rng.choice(["x", " x", 5, "5.0", "NULL", None])
        orders.append((f"r{number}", time.isoformat(), customer, lines))
    return orders, [{SPELLINGS[i][0]: v / 4 for i, v in basket.items()} for basket in baskets]


def as_messages(orders):
    return [
        {"id": id, "time": time, "customer": customer, "items": {str(i): v for i, v in lines}}
        for id, time, customer, lines in orders
    ]


def as_table(orders):
    rows = [
        (id, time, customer and str(customer), str(item), value)
        for id, time, customer, lines in orders
        for item, value in lines
    ]
    names = dict.fromkeys(["basket", "time", "customer", "item"], pl.String)
    return pl.DataFrame(rows, names | {"value": pl.Float64}, orient="row")


def question_for(rng):
    question = random_question(rng) | rng.choice([{}, {}, {"min_customers": 2}])
    for name in question.keys() & {"include", "exclude"}:
        question[name] = [rng.choice(SPELLINGS[item]) for item in question[name]]
    return question


def test_a_file_a_pipe_and_a_table_give_the_same_reports():
    for rng in seeded(40):
        orders, _ = random_orders(rng)
        options = question_for(rng) | rng.choice(SCHEDULES)
        if rng.random() < 0.3 and options["window"] in ("1d", "2d"):
            stray = ("odd", rng.choice(["1970-01-02", "2099-01-01"]), None, [("a", 900)])
            orders.insert(rng.randrange(2, len(orders)), stray)
        expected, table = from_file(as_messages(orders), **options), as_table(orders)
        assert piped(as_messages(orders), rng, **options) == expected
        assert told(ps.watch(table, **options)) == expected
        assert told(ps.watch(io.StringIO(table.write_csv()), **options)) == expected


@pytest.mark.parametrize("window", ["7h", 9])
def test_add_and_extend_give_the_answers_of_the_file(window):
    for rng in seeded(25):
        orders, clean = random_orders(rng)
        options = question_for(rng) | {"window": window}
        reports = from_file(as_messages(orders), every=1, **options)
        by_one, by_parts, done = ps.Miner(**options), ps.Miner(**options), 0
        for end, (id, time, customer, lines) in enumerate(orders, 1):
            by_one.add(lines, time, id=id, customer=customer or "")
            answer = by_one.itemsets()
            assert oracle.rows_of(answer) == reports[end - 1][5]
            assert list(answer.window.baskets) == clean[end - len(by_one) : end]
            if rng.random() < 0.2:
                text = "\n".join(map(json.dumps, as_messages(orders[done:end])))
                by_parts.extend(rng.choice([as_table(orders[done:end]), io.StringIO(text)]))
                done, own = end, by_parts.itemsets()
                assert own == answer
                assert own.window.baskets.times.tolist() == answer.window.baskets.times.tolist()


def test_a_stray_time_is_set_aside_by_a_miner_too():
    for rng in seeded(10):
        orders, _ = random_orders(rng)
        orders.insert(rng.randrange(2, len(orders) + 1), ("odd", "2099-01-01", None, [("a", 900)]))
        by_one, at_once = ps.Miner(window="1d", top=5), ps.Miner(window="1d", top=5)
        for _, time, _, lines in orders:
            by_one.add(lines, time)
        at_once.extend(as_table(orders))
        expected = ps.mine(
            as_table([order for order in orders if order[0] != "odd"]), window="1d", top=5
        )
        assert by_one.itemsets() == at_once.itemsets() == expected
        assert ps.mine(as_table(orders), window="1d", top=5) == expected


def test_mappings_follow_the_rule_for_ids():
    for own in SPELLINGS.values():
        assert list(ps.read([[(item, 1) for item in own]])) == [{own[0]: len(own)}]


@pytest.mark.parametrize("ruined", ["", " ", "#N/A", "5.36E+11"])
def test_an_id_that_cannot_be_used_is_refused_on_every_way_in(ruined):
    orders = [("1", "2024-01-01", None, [("a", 1), (ruined, 1)])]
    ways = [
        lambda: ps.read(as_table(orders)),
        lambda: from_file(as_messages(orders)),
        lambda: piped(as_messages(orders)),
        lambda: ps.read([orders[0][3]]),
        lambda: ps.Miner().add(orders[0][3]),
    ]
    for way in ways:
        with pytest.raises(ps.InputError, match="item"):
            way()


def test_the_short_cut_for_plain_cells_agrees_with_the_rule():
    for rng in seeded(20):
        cells = [
            "".join(rng.choices("a7 .0-_#E+\n\u00a0\u0301", k=rng.randint(0, 5)))
            for _ in range(300)
        ]
        assert as_ids(pl.Series(cells)).to_list() == list(map(id_of, cells))
