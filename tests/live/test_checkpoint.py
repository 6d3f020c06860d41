import errno
import gzip
import hashlib
import io
import json
import os
import random
from pathlib import Path

import pytest

import paystreak as ps
from paystreak.cli.app import run
from paystreak.stream.checkpoint import locked
from tests import oracle
from tests.feeds import (
    SCHEDULES,
    from_file,
    lines_of,
    piped,
    sales,
    text_of,
    time_of,
    told,
    written,
)
from tests.streams import random_question, seeded

DAILY = {"window": "3d", "every": "1d", "top": 4}
FLAGS = ["--window", "3d", "--every", "1d", "--top", "4"]


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


def by_day(messages):
    days = sorted({time_of(message).date() for message in messages})
    return [[m for m in messages if time_of(m).date() == day] for day in days]


def csv_of(path, messages):
    lines_of(messages).write_csv(path)
    return path


def watch(*arguments):
    return run(["watch", *map(str, arguments)])


def test_saving_and_loading_never_changes_a_miner(state):
    for rng in seeded(30):
        options = random_question(rng) | rng.choice([*SCHEDULES, {"window": "1d"}])
        kept, saved = ps.Miner(**options), ps.Miner(**options)
        for message in sales(rng, 30):
            if rng.random() < 0.25:
                saved.save(state)
                saved = ps.Miner.load(state, threads=1)
            items = {item: value / rng.choice([1, 8]) for item, value in message["items"].items()}
            for miner in kept, saved:
                miner.add(items, message["time"], id=message["id"])
            if rng.random() < 0.3:
                assert [*map(list, saved.changes())] == [*map(list, kept.changes())]
        assert (saved.options, len(saved)) == (kept.options, len(kept))
        assert list(saved.itemsets()) == list(kept.itemsets())


def test_any_name_survives(state):
    names = ["array", 'a"\n\\', "\U0001f34c", "007"]
    miner = ps.Miner(top=1)
    miner.add(dict.fromkeys(names, "0.000001"))
    miner.save(state)
    assert ps.Miner.load(state).itemsets()[0].items == tuple(sorted(names))


def test_every_damage_is_refused_and_the_file_is_left_alone(state, tmp_path):
    file = written(tmp_path / "sales.jsonl", sales(random.Random(0), 20))
    assert watch(file, *FLAGS, "--checkpoint", state) == 0
    good, rng = state.read_bytes(), random.Random(0)
    for at in [0, 21, len(good) - 1, *rng.sample(range(len(good)), 30)]:
        for damaged in good[:at], good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]:
            state.write_bytes(damaged)
            with pytest.raises(ps.InputError, match="damaged"):
                list(ps.watch(file, checkpoint=state, **DAILY))
            assert state.read_bytes() == damaged


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b"checkpoint 3", b"checkpoint 4", r"version 4, newer .* upgrade"),
        (b'"names":["a"]', b'"names":[]', "damaged"),
        (b'"seen"', b'"sean"', "damaged"),
    ],
)
def test_a_good_checksum_is_not_enough(state, old, new, message):
    miner = ps.Miner(top=1)
    miner.add({"a": 1})
    miner.save(state)
    body = state.read_bytes()[:-32].replace(old, new)
    state.write_bytes(body + hashlib.sha256(body).digest())
    with pytest.raises(ps.InputError, match=message):
        ps.Miner.load(state)


@pytest.mark.parametrize(
    "flags",
    [
        ["--window", "4d", "--every", "1d"],
        ["--window", "3d"],
        ["--window", "all"],
        ["--by", "store"],
    ],
)
def test_another_window_is_refused(state, tmp_path, capsys, flags):
    file = written(tmp_path / "sales.jsonl", sales(random.Random(0), 20))
    assert watch(file, *FLAGS, "--checkpoint", state) == 0
    good = state.read_bytes()
    assert watch(file, *flags, "--checkpoint", state) == 2
    assert "was made with" in capsys.readouterr().err
    assert state.read_bytes() == good


def test_another_question_is_put_to_the_same_baskets(state):
    messages = sales(random.Random(4), 40)
    from_file(messages[:30], checkpoint=state, window=20, every=10, top=1)
    [report] = from_file(messages[30:], checkpoint=state, min_utility=30)
    assert report[5] == oracle.answer([m["items"] for m in messages[20:]], min_utility=30)


def test_a_full_disk_leaves_the_last_checkpoint_good(state, tmp_path, monkeypatch):
    days = by_day(sales(random.Random(0), 80))
    first = from_file(days[0], checkpoint=state, **DAILY)
    good = state.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(ps.PaystreakError, match="No space left"):
        patch.setattr(os, "fsync", full)
        from_file(days[1], checkpoint=state, **DAILY)
    assert state.read_bytes() == good
    assert not list(tmp_path.glob("*draft"))
    assert first + from_file(days[1], checkpoint=state) == from_file(days[0] + days[1], **DAILY)


def test_two_runs_cannot_share_a_checkpoint(state):
    with locked(state), pytest.raises(ps.InputError, match="in use by another run"):
        list(ps.watch([{"a": 1}], checkpoint=state))


@pytest.mark.parametrize("more", [[], ["--changes"], ["--diverse", "--changes"]])
@pytest.mark.parametrize("format", ["csv", "jsonl", "spmf", "table"])
def test_the_nightly_job_writes_what_one_run_would(state, tmp_path, format, more):
    messages = sales(random.Random(2), 80)
    whole, nightly, more = tmp_path / "whole", tmp_path / "nightly", [*more, "--format", format]
    assert watch(csv_of(tmp_path / "all.csv", messages), *FLAGS, *more, "--output", whole) == 0
    for night, day in enumerate(by_day(messages)):
        today = csv_of(tmp_path / "today.csv", day)
        for _ in range(2):
            asked = [] if night and "--diverse" not in more else FLAGS
            assert watch(today, *asked, *more, "--checkpoint", state, "--output", nightly) == 0
    assert nightly.read_bytes() == whole.read_bytes()


@pytest.mark.parametrize("window", [DAILY, {"window": 10, "every": "1d", "top": 4}])
@pytest.mark.parametrize("habit", ["folder", "growing", "overlapping", "frames"])
def test_no_basket_counts_twice_however_the_exports_are_made(state, tmp_path, habit, window):
    messages = sales(random.Random(3), 150, stores="xy")
    days, reports, folder = by_day(messages), [], tmp_path / "exports"
    folder.mkdir()
    for night, day in enumerate(days):
        csv_of(folder / f"day{night}.csv", day)
        if habit == "growing":
            source = csv_of(tmp_path / "year.csv", [m for day in days[: night + 1] for m in day])
        else:
            source = lines_of([m for day in days[max(0, night - 2) : night + 1] for m in day])
        if habit == "overlapping":
            source.write_parquet(source := tmp_path / "recent.parquet")
        source = folder if habit == "folder" else source
        reports += told(ps.watch(source, checkpoint=state, by="store", **window))
        assert told(ps.watch(source, checkpoint=state, by="store", **window)) == []
    expected = told(ps.watch(lines_of(messages), by="store", **window))
    assert sorted(reports, key=lambda report: report[0]) == expected
    assert oracle.rows_of(ps.Miner.load(state, key="y").itemsets()) == expected[-1][5]


def test_a_growing_log_may_repeat_its_baskets_and_the_same_file_may_be_renamed(state, tmp_path):
    log = tmp_path / "log.jsonl"
    for count in (2, 5):
        written(log, [{"items": {"a": 1}}] * count)
        list(ps.watch(log, checkpoint=state, top=1))
    list(ps.watch(log.rename(tmp_path / "old.jsonl"), checkpoint=state))
    assert ps.Miner.load(state).itemsets()[0].count == 5


def test_an_interrupted_file_must_be_finished_first(state, tmp_path, monkeypatch):
    # Batches then double in size however slow the machine is, so the one save is at basket 256.
    monkeypatch.setattr("paystreak.live.watch._BATCH_SECONDS", 1e6)
    messages = sales(random.Random(5), 700)
    file, options = written(tmp_path / "big.jsonl", messages), {"window": 50, "top": 2}
    reports = ps.watch(file, checkpoint=state, checkpoint_every="0s", **options)
    before = told(next(reports) for _ in range(7))
    reports.close()
    with pytest.raises(ps.InputError, match=r"stopped partway through .*big\.jsonl"):
        from_file(messages[:3], checkpoint=state)
    whole, after = from_file(messages, **options), told(ps.watch(file, checkpoint=state))
    assert (before, after) == (whole[:7], whole[5:])


def test_an_absurd_time_in_a_file_does_not_spoil_the_checkpoint(state, caplog):
    days = by_day(sales(random.Random(0), 80))
    spoilt = [*days[0], {"id": "odd", "time": "2099-01-01", "items": {"a": 1}}]
    reports = from_file(spoilt, checkpoint=state, **DAILY) + from_file(days[1], checkpoint=state)
    assert reports == from_file(days[0] + days[1], **DAILY)
    assert "Set aside basket 'odd'" in caplog.text


def test_an_output_may_be_rotated_but_not_edited(state, tmp_path, capsys):
    days, out = by_day(sales(random.Random(0), 120)), tmp_path / "out.jsonl"

    def night(number, *more):
        today = written(tmp_path / "today.jsonl", days[number])
        return watch(today, *FLAGS, "--checkpoint", state, "--output", out, *more)

    assert night(0) == 0
    out.unlink()
    assert (night(1), out.read_text().count("\n")) == (0, 1)
    assert night(2, "--changes") == 2
    out.write_text("mine\n")
    assert (night(2), out.read_text()) == (2, "mine\n")
    assert "has changed since the checkpoint" in capsys.readouterr().err


def test_a_file_a_pipe_and_a_miner_go_on_from_one_another(state):
    days = by_day(sales(random.Random(6), 120))
    miner = ps.Miner(**DAILY)
    miner.extend(ps.read(io.BytesIO(text_of(days[0]))))
    miner.changes()
    miner.save(state)
    reports = piped(days[1], checkpoint=state)
    reports += piped(gzip.compress(text_of(days[2])), checkpoint=state)
    reports += piped(days[3], checkpoint=state)
    assert reports[1:] == from_file([m for day in days[:4] for m in day], **DAILY)[1:]


def test_version_1_opens(state):
    """The file is never made again: it stands for those that users have."""
    folder = Path(__file__).parent / "version1"
    state.write_bytes((folder / "state.paystreak").read_bytes())
    messages = list(map(json.loads, (folder / "sales.jsonl").read_text().splitlines()))
    options = {"window": "2d", "every": "1d", "min_utility": "20.5", "exclude": "c", "by": "store"}
    whole = piped(messages, lateness="2h", **options)
    before = piped(messages[:50], interrupt=True, lateness="2h", **options)
    assert len(ps.Miner.load(state, key="x")) > 0
    assert before + piped(messages, checkpoint=state, by="store") == whole


def test_a_run_that_fails_at_its_start_leaves_no_output_and_no_checkpoint(state, tmp_path):
    out = tmp_path / "out.csv"
    assert watch(tmp_path / "missing.csv", "--checkpoint", state, "--output", out) == 2
    assert not out.exists() and not state.exists()


def test_a_miner_of_version_1_keeps_its_clock_and_takes_the_one_rule_for_ids(state):
    """It was given "tea " and "tea" in one basket, and had seen the clocks go forward."""
    miner = ps.Miner.load(Path(__file__).parent / "version1" / "miner.paystreak")
    miner.save(state)
    for each in miner, ps.Miner.load(state):
        window = each.itemsets().window.baskets
        assert list(window) == [{"tea": 3, "7": 1, "#N/A": 1, "bag": 9}, {"caf\u00e9": 4}]
        assert window.customers.to_list() == ["ann", None]
        assert not any("bag" in row.items for row in each.itemsets())
        each.add({"tea": 1}, "2024-03-30T11:00Z")  # Before the change, so on winter time.
        each.add({"tea": 1}, "2024-03-31T11:00Z")
        window = each.itemsets().window.baskets
        assert [window.time(index).hour for index in range(4)] == [10, 12, 10, 13]
        assert not each.changes().left


def test_version_2_opens(state):
    """It was saved after the first 50 of the messages that version 1 has."""
    folder = Path(__file__).parent
    state.write_bytes((folder / "version2" / "state.paystreak").read_bytes())
    messages = list(map(json.loads, (folder / "version1" / "sales.jsonl").read_text().splitlines()))
    options = {
        "window": "2d",
        "every": "1d",
        "min_utility": "20.5",
        "by": "store",
        "lateness": "2h",
    }
    before = piped(messages[:50], interrupt=True, **options)
    assert before + piped(messages, checkpoint=state, by="store") == piped(messages, **options)


def test_saves_and_results_reach_the_disk_with_their_folder(state, tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    ps.Miner().save(state)
    ps.mine([{"a": 1}], top=1).write(result := tmp_path / "out.csv")
    assert synced == [path.stat().st_ino for path in (state, tmp_path, result, tmp_path)]
