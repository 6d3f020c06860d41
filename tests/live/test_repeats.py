"""Each order counts once, however it arrives."""

import io
import json
import random
from datetime import timedelta

import polars as pl
import pytest

import paystreak as ps
from paystreak.cli.app import run
from paystreak.orders.envelopes import tombstone
from tests import oracle
from tests.feeds import SCHEDULES, from_file, piped, sales, text_of, time_of
from tests.streams import random_baskets, random_question, seeded

ALL = {"window": "all", "every": 1, "top": 9}
HEADER = "order,date,customer,item,qty,price,status\n"


def eventful(rng, count, *, stores="", share=0.35, back=12):
    """New orders, mixed with duplicates, corrections and removals of recent ones."""
    events, latest = [], {}
    for message in sales(rng, count, stores=stores):
        message["items"][anchor := rng.choice("abc")] = rng.randint(-3, 9)
        latest[message["id"]] = anchor, message
        events.append(message)
        while rng.random() < share:
            anchor, old = latest[rng.choice(list(latest)[-back:])]
            items = random_baskets(rng, 1)[0] | {anchor: rng.randint(1, 40) / rng.choice([1, 4])}
            new = rng.choice([old, old | {"items": items}, old | {"status": "cancelled"}])
            events.append(new)
            latest[old["id"]] = anchor, {name: new[name] for name in old}
    return events


class Model:
    """A window by its definition. A removed order keeps its place, and holds nothing."""

    def __init__(self, window):
        self.window, self.orders, self.times = window, {}, {}

    def ids(self):
        if isinstance(self.window, int):
            return list(self.orders)[-self.window :]
        span = timedelta.max if self.window == "all" else timedelta(days=int(self.window[:-1]))
        return [id for id, time in self.times.items() if max(self.times.values()) - time < span]

    def take(self, event):
        """Returns whether it was a new order."""
        is_new = event["id"] not in self.orders
        self.orders[event["id"]] = None if "status" in event else event["items"]
        self.times[event["id"]] = time_of(event)
        return is_new

    def baskets(self):
        return [self.orders[id] for id in self.ids() if self.orders[id] is not None]


@pytest.mark.parametrize("window", [7, 60, "1d", "all"])
def test_a_miner_is_exact_after_every_event(window, tmp_path):
    for rng in seeded(12):
        question = random_question(rng)
        method = {"algorithm": "mhui-tid"} if rng.random() < 0.2 and "top" not in question else {}
        miner, model, shown = ps.Miner(window=window, **question, **method), Model(window), []
        for event in eventful(rng, 70):
            if "status" in event:
                was_there = event["id"] in model.ids() and model.orders[event["id"]] is not None
                assert miner.remove(event["id"]) == was_there
            else:
                miner.add(event["items"], event["time"], id=event["id"])
            model.take(event)
            expected = oracle.answer(model.baskets(), **question)
            assert tuple(map(oracle.rows_of, miner.changes())) == oracle.changes(shown, expected)
            answer, shown = miner.itemsets(), expected
            assert (oracle.rows_of(answer), len(miner)) == (expected, len(model.baskets()))
            if rng.random() < 0.05:
                assert list(answer.window.baskets) == model.baskets()
                miner.save(tmp_path / "state")
                miner = ps.Miner.load(tmp_path / "state", **method)


@pytest.mark.parametrize("window", [7, 60, "1d", "all"])
def test_a_watch_is_exact_at_every_step(window):
    for rng in seeded(12):
        question, model, windows = random_question(rng), Model(window), []
        events = eventful(rng, 90, back=rng.choice([3, 70]))
        events.append(events[0] | {"id": "last", "time": max(event["time"] for event in events)})
        for event in events:
            if model.take(event):
                windows.append(model.baskets())
        answers = [oracle.answer(baskets, **question) for baskets in windows]
        reports = piped(events, rng.choice([rng, None]), window=window, every=1, **question)
        assert [report[3] for report in reports] == list(map(len, windows))
        assert [report[5] for report in reports] == answers
        assert [report[6:] for report in reports] == list(
            map(oracle.changes, [[], *answers], answers)
        )


def test_neither_batches_nor_restarts_change_the_reports(tmp_path):
    for seed, rng in enumerate(seeded(40)):
        stores = rng.choice(["", "xyz"])
        events = eventful(rng, 40, stores=stores)
        events = [
            tombstone(e["id"].encode()) if "status" in e and rng.random() < 0.5 else e
            for e in events
        ]
        options = random_question(rng) | rng.choice(SCHEDULES)
        options |= {"lateness": rng.choice([None, "3h"]), "by": "store" if stores else None}
        whole, cut = piped(events, **options), rng.randrange(1, len(events))
        options["checkpoint"] = tmp_path / f"state{seed}"
        before = piped(events[:cut], rng, interrupt=True, **options)
        assert before + piped(events[cut:], rng, **options) == whole


@pytest.mark.parametrize("window", ["2d", "all"])
def test_any_mix_ends_with_the_answer_of_one_mine(window, tmp_path):
    for seed, rng in enumerate(seeded(25)):
        events, model, state = eventful(rng, 50), Model("all"), tmp_path / f"state{seed}"
        options = random_question(rng) | {"window": window, "every": "1d"}
        lateness, done = rng.choice([None, "2h"]), 0
        while done < len(events):  # Each run is sent some of the last one's messages again.
            start, done = max(0, done - rng.randrange(6)), done + rng.randint(1, 30)
            piped(
                events[start:done],
                rng,
                checkpoint=state,
                lateness=lateness,
                refused=ps.InputError,
                **options,
            )
        list(map(model.take, events))
        final = [
            {"time": model.times[id].isoformat(), "items": items}
            for id, items in model.orders.items()
            if items is not None
        ]
        until = max(model.times.values()).date() + timedelta(days=1)
        expected = ps.mine(io.BytesIO(text_of(final)), until=until, **options)
        assert ps.Miner.load(state).itemsets() == expected
        assert ps.mine(io.BytesIO(text_of(events)), until=until, **options) == expected


def test_nightly_exports_that_overlap_end_as_the_final_one_does(tmp_path):
    """Orders are corrected, cancelled and returned, and each export covers the last few days."""
    for seed, rng in enumerate(seeded(15)):
        orders, state, span = {}, tmp_path / f"state{seed}", rng.randint(1, 3)
        for night in range(6):
            day, since = f"2024-03-1{night}", f"2024-03-1{max(night - span + 1, 0)}"
            for order in (own for own in orders.values() if own[0] > since):
                if min(order[2].values()) > 0 and rng.random() < 0.2:
                    order[2]["a"] += 10
            for number in range(4):
                lines = {item: rng.randint(20, 30) for item in ["a", *rng.sample("bcde", 2)]}
                orders[f"{night}-{number}"] = [
                    f"{day} 0{number}:00",
                    rng.choice("xyz"),
                    lines,
                    "paid",
                ]
            returns = dict.fromkeys(rng.sample("abcdef", 2), -1)
            orders[f"C{night}"] = [f"{day} 09:00", rng.choice("xyz"), returns, "paid"]
            orders[f"{night}-9"] = [f"{day} 10:00", "w", {"a": 5, "b": 7}, "paid"]
            if span > 1 and night and rng.random() < 0.5:
                orders[f"{night - 1}-9"][3] = "cancelled"

            def export(since, orders=orders):
                rows = (
                    f"{id},{time},{who},{item},{quantity},2,{status}\n"
                    for id, (time, who, lines, status) in orders.items()
                    for item, quantity in lines.items()
                    if time >= since
                )
                return io.StringIO(HEADER + "".join(rows))

            today = export(since)
            *_, last = ps.watch(today, checkpoint=state, window="30d", every="1d", top=40)
            everything = ps.read(export(""))
            assert (last.itemsets, last.baskets) == (ps.mine(everything, top=40), len(everything))


def nights(tmp_path, *texts, **options):
    """The last report after a run for each text."""
    for text in texts:
        (path := tmp_path / "today.csv").write_text(text.replace(" ", "\n") + "\n")
        reports = list(ps.watch(path, checkpoint=tmp_path / "state", **(ALL | options)))
    return {"+".join(row.items): row.utility for row in reports[-1].itemsets}, reports[-1].baskets


@pytest.mark.parametrize(
    ("first", "second", "answer"),
    [
        ("1,cake,400", "1,cake,4", ({"cake": 4}, 1)),
        ("1,tea,7", "1,tea,7 1,tea,-4", ({"tea": 3}, 1)),
        ("1,tea,1 2,tea,2", "2,tea,2 3,tea,4", ({"tea": 7}, 3)),
    ],
)
def test_two_nights(tmp_path, first, second, answer):
    assert nights(tmp_path, f"order,item,value {first}", f"order,item,value {second}") == answer


@pytest.mark.parametrize("date", [",2024-03-14", ""])
def test_exports_with_the_newest_first(tmp_path, date):
    def export(last):
        rows = (f"{order},i{order},{order}{date}" for order in range(last, 0, -1))
        return " ".join(["order,item,value" + ",date" * bool(date), *rows])

    assert nights(tmp_path, export(4), export(6), window=3)[0] == {"i1": 1, "i5": 5, "i6": 6}


def test_an_order_split_between_nights_is_asked_about(tmp_path):
    texts = "order,item,value 1,tea,3", "order,item,value 1,jam,2"
    with pytest.raises(ps.OptionError, match=r"order '1' comes again .* `repeats='add'`"):
        nights(tmp_path, *texts)
    assert nights(tmp_path, texts[1], repeats="add")[0]["jam+tea"] == 5


def test_sales_are_not_added_to_profits(tmp_path):
    nights(tmp_path, "order,item,sales,profit 1,tea,3,1", value="sales")
    with pytest.raises(ps.OptionError, match=r"value is 'sales', and that of .* is 'profit'"):
        nights(tmp_path, "order,item,sales,profit 2,tea,3,1", value="profit")


@pytest.mark.parametrize(
    ("later", "repeats", "baskets", "said"),
    [
        ("2,tea,3 3,tea,3", None, [{"tea": 3}] * 3, "Counted 1 order once"),
        ("2,jam,1 3,tea,3", None, [{"tea": 3}, {"tea": 3, "jam": 1}, {"tea": 3}], "Joined"),
        ("2,tea,4", "add", [{"tea": 3}, {"tea": 7}], "Read"),
        ("2,tea,4", "new", [{"tea": 3}, {"tea": 3}, {"tea": 4}], "Read"),
        ("1,tea,5 2,jam,1", "replace", [{"tea": 5}, {"jam": 1}], "Counted 2 orders once"),
    ],
)
def test_files_in_one_folder(tmp_path, later, repeats, baskets, said):
    for name, rows in {"a.csv": "1,tea,3 2,tea,3", "b.csv": later}.items():
        (tmp_path / name).write_text("order,item,value\n" + rows.replace(" ", "\n"))
    read = ps.read(tmp_path, repeats=repeats)
    assert list(read) == baskets
    assert said in " ".join(read.notes)
    if repeats == "replace":
        with pytest.raises(ps.OptionError, match="exports that overlap, parts of one table"):
            ps.read(tmp_path)


def test_chunks_may_be_cut_between_two_lines_of_one_item():
    frame = pl.DataFrame({"order": [1, 1, 2], "item": "tea", "value": 3})
    assert list(ps.read(frame.iter_slices(1), item="item")) == [{"tea": 6}, {"tea": 3}]


def test_a_miner_asks_about_a_doubtful_repeat_and_changes_nothing():
    miner = ps.Miner(top=1)
    miner.extend(pl.DataFrame({"order": [1], "item": "tea", "value": 3}))
    with pytest.raises(ps.OptionError, match="`repeats="):
        miner.extend(pl.DataFrame({"order": [2, 1], "item": "jam", "value": 2}), item="item")
    assert len(miner) == 1
    miner.extend(pl.DataFrame({"order": [1], "item": "jam", "value": 2}), repeats="add")
    assert miner.itemsets()[0] == (("jam", "tea"), 5, 1)


@pytest.mark.parametrize(
    ("repeats", "tea"), [("replace", (2, 1)), ("add", (5, 1)), ("new", (5, 2))]
)
def test_an_id_with_another_time(repeats, tea):
    messages = [{"id": 1, "time": f"2024-03-0{day}", "items": {"tea": 4 - day}} for day in (1, 2)]
    with pytest.raises(ps.OptionError, match="line 2: order '1' comes again with another time"):
        piped(messages, **ALL)
    miner = ps.Miner(window="7d", top=1, repeats=repeats)
    for message in messages:
        miner.add(message["items"], message["time"], id=1)
    expected = [(("tea",), *tea)]
    assert (
        piped(messages, repeats=repeats, **ALL)[-1][5]
        == oracle.rows_of(miner.itemsets())
        == expected
    )
    assert from_file(messages, repeats=repeats, **ALL)[-1][5] == expected


def change(op, before=None, after=None):
    return {"schema": {"type": "struct"}, "payload": {"op": op, "before": before, "after": after}}


def line(id, order, item, quantity, **more):
    time = "2024-03-14T10:00:00+01:00"
    return {
        "id": id,
        "order_id": order,
        "sku": item,
        "qty": quantity,
        "unit_price": "1.50",
        "created_at": time,
        **more,
    }


@pytest.mark.parametrize("way", [piped, from_file])
def test_changes_to_a_table_of_order_lines(way):
    tea, more, jam, bun = (
        line(1, 7, "tea", 2),
        line(2, 7, "tea", 2),
        line(3, 7, "jam", 1),
        line(7, 8, "bun", 1),
    )
    messages = [
        *(change("c", after=own) for own in (tea, more, more, jam, bun)),
        change("u", jam, jam | {"qty": 4}),
        change("d", bun),
        tombstone(b'{"id": 7}'),
        change("c", after=line(9, 9, "tea", 1, status="cancelled")),
    ]
    last = way(messages, window="1d", top=9)[-1]
    assert (last[3], last[5][0]) == (1, (("jam", "tea"), 12, 1))
    with pytest.raises(ps.InputError, match="REPLICA IDENTITY FULL"):
        way([*messages, change("d", {"id": 1})], **ALL)


def test_changes_to_a_table_of_orders_in_registry_frames():
    orders = [{"id": id, "items": json.dumps({"tea": 3})} for id in (1, 2)]
    changes = [change("r", after=order) for order in orders]
    changes += [change("u", after={"id": 1, "items": {"jam": 2}}), change("d", {"id": 2})]
    framed = [b"\0\0\0\0\1" + json.dumps(each).encode() for each in changes[1:]]
    assert piped([changes[0], *framed], **ALL)[-1][3:6] == (1, True, [(("jam",), 2, 1)])
    with pytest.raises(ps.InputError, match="line 2: it is Avro or Protobuf"):
        piped([changes[0], b"\0\0\0\0\1\2\6tea"], **ALL)


def test_order_lines_by_pipe_are_one_basket():
    lines = [{"order_id": 1, "item": item, "value": 2} for item in ("tea", "jam", "tea")]
    for repeats in (None, "add"):
        assert piped(lines, repeats=repeats, **ALL)[-1][5][0] == (("jam", "tea"), 6, 1)


@pytest.mark.parametrize("bad", [{str(item): 9 for item in range(40)}, {"tea": 2**62}])
def test_the_good_messages_before_a_limit_are_saved(tmp_path, bad):
    messages = [{"items": {"tea": 3}}] * 5
    options = {"window": 50, "every": 1, "min_utility": 1, "checkpoint": tmp_path / "state"}
    with pytest.raises(ps.LimitError, match="standard input, line 6: "):
        piped([*messages, {"items": bad}, *messages], **options)
    assert ps.Miner.load(tmp_path / "state").itemsets()[0].count == 5
    assert [report[3] for report in piped(messages * 2, **options)] == [6, 7, 8, 9, 10]


def test_a_mistyped_checkpoint_does_not_erase_the_output(tmp_path, capsys):
    (file := tmp_path / "in.jsonl").write_bytes(text_of(sales(random.Random(0), 9)))
    command = [
        "watch",
        str(file),
        "--output",
        str(tmp_path / "out.csv"),
        "--top",
        "2",
        "--checkpoint",
    ]
    assert run([*command, str(tmp_path / "state")]) == 0
    history = (tmp_path / "out.csv").read_bytes()
    assert run([*command, str(tmp_path / "stat")]) == 2
    assert "stat does not exist" in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_bytes() == history


def test_the_status_counts_the_repeats(caplog):
    tea = {"id": 1, "items": {"tea": 3}}
    piped([tea, tea, tea | {"items": {"tea": 4}}, tea | {"status": "void"}], status="1h", **ALL)
    assert "window=0" in caplog.text
    assert "corrected=1 duplicates=1 removed=1 returned=0" in caplog.text
