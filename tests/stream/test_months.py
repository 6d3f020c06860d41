"""Windows and steps in calendar months."""

from datetime import datetime, timedelta

import pytest

import paystreak as ps
from tests import oracle
from tests.feeds import from_file, piped, sales, time_of
from tests.streams import random_question, seeded


def months_before(time, count):
    """A day that the earlier month lacks becomes its end."""

    def first_of(number):
        return datetime(number // 12, number % 12 + 1, 1)

    now = time.year * 12 + time.month - 1
    return min(first_of(now - count) + (time - first_of(now)), first_of(now - count + 1))


def half_a_year(rng):
    return sales(rng, 90, minutes=5000, start=datetime(2023, 12, 20))


@pytest.mark.parametrize(
    ("schedule", "months", "weights"),
    [
        ({"window": "3mo", "every": "1mo"}, 3, [1, 1, 1]),
        ({"window": "1mo", "every": "1d"}, 1, [1]),
        ({"window": "2 months", "weights": "3,1"}, 2, [3, 1]),
        ({"window": "3mo"}, 3, [1, 1, 1]),
    ],
)
def test_every_report_agrees_with_brute_force_from_a_file_and_a_pipe(schedule, months, weights):
    for rng in seeded(4):
        messages, question = half_a_year(rng), random_question(rng)
        reports = from_file(messages, **schedule, **question)
        assert piped(messages, rng, **schedule, **question) == reports
        for _, start, end, count, _, rows, _, _ in reports:
            own = [message for message in messages if start <= time_of(message) < end]
            ages = [sum(time_of(m) < months_before(end, n + 1) for n in range(months)) for m in own]
            assert (start, count) == (months_before(end, months), len(own))
            assert end.day == 1 or schedule.get("every") == "1d"
            by_basket = [weights[age] for age in ages]
            assert rows == oracle.answer([m["items"] for m in own], weights=by_basket, **question)
        if schedule == {"window": "3mo"}:
            assert [report[2].month for report in reports][:3] == [1, 4, 7]


def test_a_miner_keeps_a_rolling_month_through_a_save(tmp_path):
    messages, miner = half_a_year(seeded(1)[0]), ps.Miner(window="1mo", top=5)
    for count, message in enumerate(messages, 1):
        miner.add(message["items"], message["time"])
        miner.save(tmp_path / "state")
        miner = ps.Miner.load(tmp_path / "state")
        start = months_before(time_of(message) + timedelta(microseconds=1), 1)
        own = [each["items"] for each in messages[:count] if time_of(each) >= start]
        assert oracle.rows_of(miner.itemsets()) == oracle.answer(own, top=5)


@pytest.mark.parametrize("name", ["window", "every"])
def test_a_capital_m_is_refused_with_both_meanings(name):
    with pytest.raises(ps.OptionError, match="minutes or months: write 1m or 1mo"):
        ps.Miner(**{name: "1M"})
