import random
from datetime import UTC, timedelta, timezone

import pytest

import paystreak as ps
from tests import oracle
from tests.feeds import MONDAY, SCHEDULES, delayed, from_file, piped, sales, time_of
from tests.streams import random_question, seeded

DAILY = {"window": "2d", "every": "1d", "top": 3}


def at(hours, **items):
    return {"time": (MONDAY + timedelta(hours=hours)).isoformat(), "items": items or {"a": 1}}


def test_a_pipe_in_order_answers_as_the_file_does():
    for rng in seeded(20):
        messages, options = sales(rng, 50), random_question(rng) | rng.choice(SCHEDULES)
        assert piped(messages, rng, **options) == from_file(messages, **options)


def test_baskets_within_the_lateness_are_put_in_order():
    for rng in seeded(20):
        messages = delayed(rng, sales(rng, 50), minutes=240)
        options = random_question(rng) | rng.choice(SCHEDULES)
        assert piped(messages, rng, lateness="4h", **options) == from_file(messages, **options)


def test_neither_batches_nor_a_restart_change_the_reports_of_a_disorderly_stream(tmp_path):
    for seed, rng in enumerate(seeded(40)):
        stores = rng.choice(["", "xyz"])
        messages = delayed(rng, sales(rng, 45, stores=stores), minutes=rng.choice([300, 5000]))
        for time in rng.sample(["1970-01-01", "2099-01-01", "2024-03-12", "2024-03-09"], 2):
            messages.insert(
                rng.choice([0, 1, rng.randrange(45)]), messages[5] | {"time": time, "id": time}
            )
        options = random_question(rng) | rng.choice(SCHEDULES)
        options |= {"lateness": rng.choice([None, "2h"]), "by": "store" if stores else None}
        whole, cut = piped(messages, **options), rng.randrange(1, len(messages))
        options["checkpoint"] = tmp_path / f"state{seed}"
        before = piped(messages[:cut], rng, interrupt=True, **options)
        rest = rng.choice([messages, messages[cut:]])  # Sent again from its start, or not.
        assert before + piped(rest, rng, refused=(ps.InputError,), **options) == whole


def test_a_later_basket_counts_while_its_time_is_in_the_window(caplog):
    for rng in seeded(15):
        ahead = sales(rng, 40, minutes=60)
        behind = sales(rng, 20, start=MONDAY - timedelta(hours=20))
        messages = ahead[:2] + rng.sample(behind, 10) + ahead[2:30] + behind[5:] + ahead[30:]
        messages = [message | {"id": number} for number, message in enumerate(messages)]
        windows, counted, latest = [], [], MONDAY
        for message in messages:
            latest = max(latest, time_of(message))
            start = latest - timedelta(days=1)
            if time_of(message) > start:
                counted.append(message)
                windows.append([m["items"] for m in counted if time_of(m) > start])
        caplog.clear()
        reports = piped(messages, rng, window="1d", every=1, top=4)
        assert [report[5] for report in reports] == [oracle.answer(w, top=4) for w in windows]
        if too_late := len(messages) - len(counted):
            assert f"Not counted so far: {too_late} basket" in caplog.messages[-1]


def test_a_report_is_made_as_soon_as_the_lateness_has_passed_and_is_not_changed_after():
    messages = [at(10), at(24.5), at(23.9), at(25.5), at(23)]
    assert piped(messages[:3], interrupt=True, lateness="1h", **DAILY) == []
    assert [r[3] for r in piped(messages[:4], interrupt=True, lateness="1h", **DAILY)] == [2]
    assert [r[3] for r in piped(messages, lateness="1h", **DAILY)] == [2, 5]


def test_a_window_by_count_takes_late_baskets_as_they_come():
    reports = piped([at(5, a=1), at(9, b=2), at(1, c=3)], window=1, every=1, top=1)
    assert [report[5][0][0] for report in reports] == [("a",), ("b",), ("c",)]


@pytest.mark.parametrize("place", [0, 1, 20, 40])
@pytest.mark.parametrize("time", ["2099-01-01", "8024-03-05", "2025-03-05", "1970-01-01"])
def test_one_absurd_time_changes_no_report_and_is_told(place, time, caplog):
    messages = sales(random.Random(1), 40)
    spoilt = [*messages[:place], {"time": time, "items": {"z": 900}}, *messages[place:]]
    assert piped(spoilt, **DAILY) == from_file(messages, **DAILY)
    assert "Not counted so far: 1 basket" in caplog.text


def test_a_basket_that_is_days_ahead_waits_for_its_time():
    messages = [at(hours) for hours in range(0, 240, 6)]
    early = [*messages[:3], at(200, z=50), *messages[3:]]
    assert piped(early, **DAILY) == from_file(early, **DAILY)


def test_a_shop_may_close_for_a_season():
    messages = [at(1), at(2), at(24 * 200), at(24 * 200 + 1)]
    assert piped(messages, **DAILY) == from_file(messages, **DAILY)


def test_keys_share_the_clock_and_are_reported_by_time_then_key():
    messages = [at(1) | {"store": "y"}, at(2) | {"store": "x"}, at(50) | {"store": "x"}]
    reports = piped(messages, by="store", **DAILY)
    expected = [("x", 5, 1), ("y", 5, 1), ("x", 6, 1), ("y", 6, 1), ("x", 7, 1)]
    assert [(key, end.day, baskets) for key, _, end, baskets, *_ in reports] == expected


def test_keys_by_count_are_reported_as_their_steps_end():
    for rng in seeded(6):
        messages = sales(rng, 40, stores="xyz")
        options = {"window": 6, "every": 2, "top": 3, "by": "store"}
        live = piped(messages, rng, **options)
        assert sorted(live, key=lambda report: report[0]) == from_file(messages, **options)
        stores = [message["store"] for message in messages]
        ending = [key for i, key in enumerate(stores) if stores[: i + 1].count(key) % 2 == 0]
        assert [report[0] for report in live[: len(ending)]] == ending


def test_a_miner_counts_what_is_too_late():
    miner = ps.Miner(window="1d", top=1)
    for time in ["2024-03-05T12:00", "2024-03-04T13:00", "2024-03-04T11:00"]:
        miner.add({"a": 1}, time)
    assert (len(miner), miner.too_late) == (2, 1)


@pytest.mark.parametrize("offsets", [(1, 2), (2, 1)])
def test_a_change_of_clocks_loses_nothing(offsets):
    instants = [MONDAY.replace(tzinfo=UTC) + timedelta(minutes=7 * n) for n in range(60)]
    zones = [timezone(timedelta(hours=offsets[n >= 25])) for n in range(60)]
    messages = [
        at(0) | {"time": t.astimezone(z).isoformat()} for t, z in zip(instants, zones, strict=True)
    ]
    options = {"window": "30m", "every": "10m", "top": 1}
    assert piped(messages, random.Random(0), **options) == from_file(messages, **options)


def test_times_in_other_zones_are_converted(tmp_path):
    rng, options = random.Random(0), DAILY | {"checkpoint": tmp_path / "state"}
    messages = sales(rng, 60)
    for number, message in enumerate(messages):
        zone = timezone(timedelta(hours=[0, 0, 0, 9, -5][number % 5]))
        message["time"] = time_of(message).replace(tzinfo=UTC).astimezone(zone).isoformat()
    reports = piped(messages[:33], rng, interrupt=True, **options) + piped(messages[33:], **options)
    assert reports == from_file(messages, **DAILY)


@pytest.mark.parametrize("neighbour", [1, -1])
def test_a_store_in_the_next_zone_is_no_change_of_clocks(neighbour):
    noon = MONDAY.replace(hour=12, tzinfo=UTC)
    zones = [UTC, timezone(timedelta(hours=neighbour)), UTC] * 8
    times = [(noon + timedelta(minutes=5 * n)).astimezone(zone) for n, zone in enumerate(zones)]
    messages = [at(0) | {"time": time.isoformat()} for time in times]
    options = {"window": "30m", "every": "15m", "top": 1}
    assert piped(messages, random.Random(0), **options) == from_file(messages, **options)


def test_baskets_between_two_windows_are_not_late_and_move_the_clock(caplog):
    weekdays = [at(24 * day + 12) for day in range(21) if day % 7 < 5]
    sundays = {"window": "1d", "every": "7d", "top": 1}
    quiet = [(MONDAY + timedelta(weeks=week), 0) for week in (1, 2, 3)]
    for reports in (from_file(weekdays, **sundays), piped(weekdays, **sundays)):
        assert [report[2:4] for report in reports] == quiet
    assert "too late" not in caplog.text


def test_a_stream_may_start_with_unknown_customers():
    messages = [at(hour) for hour in range(30)] + [at(30) | {"customer": name} for name in "xy"]
    options = {"window": 5, "every": 1, "top": 1, "min_customers": 2}
    assert piped(messages, random.Random(0), **options) == from_file(messages, **options)
