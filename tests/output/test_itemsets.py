import copy
import pickle
import random
from dataclasses import replace
from decimal import Decimal

import numpy as np
import polars as pl
import pytest

import paystreak as ps
from paystreak.model.series import money_column
from paystreak.output import frames, order
from paystreak.output.order import best_first
from paystreak.results import Keyed
from tests.output.samples import AWKWARD, answer_of, in_order, json_lines, rows_of, written

ROWS = [(["tea"], 700, 2), (["tea", "cake"], 700, 1), (["jam", "bun"], 700, 3), (["pie"], 925, 1)]


def tied_rows(rng, count):
    """Few utilities, and long sets that differ only in their last items."""
    shared = [f"a{number}" for number in range(rng.choice([0, 3, 40]))]
    others = [f"b{number}" for number in range(rng.choice([12, 300]))]
    sets = {frozenset(shared + rng.sample(others, rng.randint(1, 4))) for _ in range(count)}
    highest = rng.choice([1, 5, 2**61])
    return [
        (rng.sample(items, len(items)), rng.randint(1, highest), rng.randint(1, 9))
        for items in sorted(map(sorted, sets))
    ]


@pytest.mark.parametrize("seed", range(30))
def test_rows_come_by_utility_then_size_then_items(seed, monkeypatch):
    monkeypatch.setattr(order, "_MOVES", 50)
    rng = random.Random(seed)
    rows = tied_rows(rng, rng.choice([2, 15, 40, 1500]))
    rng.shuffle(rows)
    assert list(answer_of(rows)) == in_order(rows)
    for count in (0, 1, 7, 5000):
        assert list(answer_of(rows).head(count)) == in_order(rows)[:count]


@pytest.mark.parametrize("seed", range(10))
def test_groups_are_ordered_apart_and_may_repeat_a_set(seed):
    rng = random.Random(seed)
    rows = tied_rows(rng, 100) * 3
    groups = np.array([rng.randrange(5) for _ in rows])
    answer = answer_of(rows)
    found = best_first(answer.sets, answer.catalog.names, groups)
    keys = [(groups[i], -rows[i][1], len(rows[i][0]), sorted(rows[i][0])) for i in found]
    assert keys == sorted(keys)
    assert sorted(found) == list(range(len(rows)))


def test_only_the_names_that_occur_are_looked_at():
    class Names:
        def __len__(self):
            return 5_000_000

        def __getitem__(self, code):
            return answer.catalog.names[code]

    answer = answer_of(ROWS)
    assert best_first(answer.sets, Names()).tolist() == [3, 0, 2, 1]


def test_an_answer_is_a_sequence():
    answer = answer_of(ROWS, scale=2)
    assert answer[0] == (("pie",), Decimal("9.25"), 1)
    assert answer[-1].items == ("cake", "tea")
    assert answer[1:3] == list(answer)[1:3]
    assert answer[np.array([True, False, False, True])] == [answer[0], answer[3]]
    assert answer == answer_of([(i, u * 10, c) for i, u, c in ROWS[::-1]], scale=3)
    assert answer != answer[:3]
    assert not answer[:0]
    with pytest.raises(IndexError, match="no row 4"):
        answer[4]


def test_tables_are_exact(monkeypatch):
    monkeypatch.setattr(frames, "_ITEMS_AT_ONCE", 3)
    answer = answer_of([*ROWS, (["gold"], 2**62 - 1, 1)], scale=12, labels={"tea": "Assam"})
    frame = answer.to_polars()
    assert frame.schema["utility"] == pl.Decimal(38, 12)
    assert [(tuple(i), u, c) for i, u, c in frame.drop("labels").rows()] == list(answer)
    assert frame["labels"][-1].to_list() == ["cake", "Assam"]
    assert answer.to_pandas(exact=True).to_dict("records") == frame.to_dicts()
    assert answer[:0].to_polars().schema == frame.schema


def test_further_columns_follow_their_rows():
    answer = answer_of(ROWS, scale=2)
    more = answer.with_columns(twice=money_column(answer.sets.utilities * 2, 2), first=list("ttbp"))
    assert more == answer
    assert more.to_polars()["first"].to_list() == list("ptbt")
    assert more.head(2).to_polars()["twice"].to_list() == [Decimal("18.5"), 14]
    assert more[::-1].columns["first"].to_list() == list("tbtp")
    assert not answer.columns
    with pytest.raises(ValueError, match="needs 4 values"):
        answer.with_columns(short=[1])


def test_keyed_answers_make_one_table():
    answer = answer_of(ROWS)
    keyed = Keyed(north=answer[:2], empty=answer[:0], south=answer_of(ROWS[:1], scale=2))
    assert keyed.to_polars().select("key", "utility").rows() == [
        ("north", 925),
        ("north", 700),
        ("south", 7),
    ]
    assert Keyed().to_polars().is_empty()


def test_views_show_the_first_rows_as_text():
    answer = answer_of([([name], 100 - place, 1) for place, name in enumerate(AWKWARD)])
    for html in (answer._repr_html_(), Keyed({"<b>": answer})._repr_html_()):
        assert "&lt;script&gt;alert(1)" in html
        assert "<script" not in html
        assert "<b>" not in html
        assert html.count("<tr>") == len(AWKWARD) + 1
    assert "\x1b" not in repr(answer)
    many = repr(answer_of([([str(number)], number, 1) for number in range(1, 1001)])).splitlines()
    assert many[0] == "<Itemsets: 1,000 sets, the first 25>"
    assert many[2].split() == ["1", "1,000", "1", "1000"]
    assert len(many) == 27
    assert repr(answer[:0]) == "<Itemsets: 0 sets>"
    assert "0 sets" in answer[:0]._repr_html_()


@pytest.mark.parametrize("count", [3, 200])
def test_scores_put_sets_in_order_and_utilities_are_what_is_shown(count):
    plain = answer_of([([f"i{number:03}"], 1000 + number, 1) for number in range(count)])
    scores = 2000 - plain.sets.nodes["utility"] // 2 * 2  # The reverse, with ties.

    def ranked():
        return plain.having(replace(plain.sets, node_scores=scores))

    expected = [((f"i{number:03}",), 1000 + number, 1) for number in range(count)]
    assert list(ranked()) == expected
    assert list(ranked().head(2)) == expected[:2]
    assert rows_of(json_lines(written(Keyed(a=ranked(), b=ranked()), "jsonl"))) == expected * 2


@pytest.mark.parametrize(
    "clone", [copy.copy, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))]
)
def test_an_answer_can_be_copied_and_pickled(clone):
    baskets = [{"tea": 3, "cake": 4.5}, {"tea": 3}]
    miner = ps.Miner(min_utility=1)
    miner.extend(baskets)
    [report] = ps.watch(baskets, min_utility=1)
    for answer in ps.mine(baskets, min_utility=1), miner.itemsets(), report.itemsets:
        assert clone(answer) == answer
        assert (
            clone(answer).measures("lift").to_polars().equals(answer.measures("lift").to_polars())
        )
        assert clone(answer.measures("share")).columns["share"].to_list() == [
            7.5 / 10.5,
            6 / 10.5,
            4.5 / 10.5,
        ]
    assert clone(Keyed(north=answer)) == {"north": answer}
