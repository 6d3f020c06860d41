"""Correlated, average-utility and cross-level sets, alone and together, against brute force."""

import io
import pickle
from fractions import Fraction

import polars as pl
import pytest

import paystreak as ps
from tests import oracle
from tests.feeds import from_file, piped, sales
from tests.shared_data import shared
from tests.streams import (
    FAMILIES,
    as_baskets,
    errands,
    mixed,
    random_baskets,
    random_question,
    seeded,
    with_families,
)


@pytest.mark.parametrize("family", [*FAMILIES, None])
def test_one_search_agrees_with_brute_force(family, threads):
    rows = 0
    for rng in seeded(90):
        baskets = random_baskets(rng, rng.choice([0, 4, 20, 70]), longest=5)
        question = with_families(rng, random_question(rng), [family]) if family else mixed(rng)
        found = ps.mine(as_baskets(baskets), threads=threads, **question)
        assert oracle.rows_of(found) == oracle.answer(baskets, **question), (baskets, question)
        rows += len(found)
    assert rows > 100


def test_they_go_with_surplus():
    rows = 0
    for rng in seeded(30):
        baskets = errands(rng, 120)
        limits = rng.choice([{"min_bond": 0.6}, {"min_all_confidence": 0.7}, {"min_average": 150}])
        question = {"rank": "surplus", "top": rng.choice([2, 9])} | limits
        found = ps.mine(as_baskets(baskets), **question)
        assert oracle.rows_of(found) == oracle.answer(baskets, **question)
        rows += len(found)
    assert rows > 30


@pytest.mark.parametrize("weights", [None, [0.5, 0.25, 1]])
def test_a_watch_agrees_with_brute_force_after_every_slide(weights):
    for rng in seeded(40):
        baskets, question, previous = random_baskets(rng, 26, longest=4), mixed(rng), []
        if weights and rng.random() < 0.6:
            question["min_presence"] = rng.choice([0.5, 1])
        for report in ps.watch(
            as_baskets(baskets), window=12, every=1, weights=weights, **question
        ):
            panes = [age // 4 for age in reversed(range(report.baskets))]
            by_basket = weights and [weights[pane] for pane in panes]
            window = baskets[report.start - 1 : report.end]
            expected = oracle.answer(window, weights=by_basket, panes=panes, **question)
            oracle.check_report(report, previous, expected)
            previous = expected


def test_a_miner_stays_exact_through_corrections_and_restarts(tmp_path):
    for rng in seeded(25):
        question, held, previous = mixed(rng), [], []
        miner = ps.Miner(window=9, repeats="replace", **question)
        for basket in random_baskets(rng, 25, longest=4):
            if rng.random() < 0.15:
                miner.save(tmp_path / "state")
                miner = pickle.loads(pickle.dumps(ps.Miner.load(tmp_path / "state")))
            id = len(held) - (rng.randint(1, 4) if len(held) > 4 and rng.random() < 0.2 else 0)
            held[id : id + 1] = [basket]
            miner.add(basket, id=id)
            expected = oracle.answer(held[-9:], **question)
            assert tuple(map(oracle.rows_of, miner.changes())) == oracle.changes(previous, expected)
            assert oracle.rows_of(miner.itemsets()) == expected
            previous = expected


def test_a_pipe_with_keys_and_a_checkpoint_gives_the_reports_of_a_file(tmp_path):
    for number, rng in enumerate(seeded(10)):
        messages = sales(rng, 40, stores="xy")
        options = mixed(rng) | {"window": 8, "every": 1, "by": "store"}
        state = {"checkpoint": tmp_path / str(number)}
        reports = piped(messages[:17], rng, **options, **state)
        reports += piped(messages[17:], rng, **options, **state)
        assert sorted(reports) == sorted(from_file(messages, **options))


def test_sold_in_every_pane():
    baskets = [{"tea": 1, "jam": 9}, {"jam": 9}, {"tea": 1}, {"rice": 1}]
    [row] = ps.mine(baskets, window=4, every=2, top=9, min_presence=1)
    assert row.items == ("tea",)
    with pytest.raises(ps.OptionError, match="`min_presence` needs a window in panes"):
        ps.mine(baskets, min_presence=1)


def test_bond_and_all_confidence_are_measures():
    baskets = [{"a": 1, "b": 1}] * 2 + [{"a": 1}] * 2 + [{"b": -1}]
    [row] = (
        ps.mine(baskets, top=1, min_size=2).measures("bond", "all-confidence").to_polars().rows()
    )
    assert row[-2:] == (2 / 5, 2 / 4)


def test_an_average_is_a_column_of_that_ranking():
    found = ps.mine([{"a": 1, "b": 2, "c": 7}], top=3, rank="average", min_size=2)
    assert found.columns["average"].to_list() == [4.5, 4, 3.333333]


SHELVES = pl.DataFrame(
    [
        (1, "rioja", 9, "red", "wine"),
        (1, "brie", 4, "soft", "cheese"),
        (1, "edam", 3, "other", "cheese"),
        (2, "rioja", 9, "red", "wine"),
        (2, "edam", 3, "other", "cheese"),
        (2, "cork", 1, "other", "wine"),
    ],
    ["order", "item", "value", "kind", "aisle"],
    orient="row",
)


def test_columns_give_levels_that_need_not_form_a_tree():
    orders = ps.read(SHELVES, level=["kind", "aisle"])
    [best] = (
        ps.mine(orders, top=1, include="rioja", only_level="aisle").to_polars().rows(named=True)
    )
    assert best == {
        "items": ["aisle=cheese", "rioja"],
        "utility": 28,
        "count": 2,
        "levels": ["aisle", "item"],
    }
    sets = [set(row.items) for row in ps.mine(orders, min_utility=1)]
    assert {"kind=other", "rioja"} in sets
    assert not any(
        {"kind=other", f"aisle={own}"} <= items for items in sets for own in ("wine", "cheese")
    )


def test_explain_takes_categories_and_a_share_counts_each_sale_once():
    why = ps.explain(SHELVES, ["rioja", "aisle=cheese"], level="aisle")
    assert (why.utility, why.measures["share"], why.surplus) == (28, 28 / 29, None)
    found = pickle.loads(pickle.dumps(ps.mine(SHELVES, level="aisle", top=1)))
    assert found.measures("share").columns["share"].to_list() == [1]
    with pytest.raises(ps.OptionError, match="would count a sale twice"):
        ps.explain(SHELVES, ["rioja", "aisle=wine"], level="aisle")


def test_a_category_is_barred_if_all_of_its_items_are():
    found = ps.mine(SHELVES, level="aisle", items_where="kind = 'soft'", top=9)
    assert [row.items for row in found] == [("aisle=cheese",), ("brie",)]


@pytest.mark.parametrize(
    "text", ["a,P\nb,P\n", "# SPMF\r\nChild;Parent\r\n a ; P\r\n\r\nb;P\r\nc;\r\n"]
)
def test_a_taxonomy_file_may_be_written_as_people_do(text):
    found = ps.mine([{"a": 1, "b": 2, "c": 4}], taxonomy=io.StringIO(text), top=1, max_size=2)
    assert (found[0].items, found.columns["levels"].to_list()) == (("P", "c"), [["1", "item"]])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"taxonomy": [("a", "P"), ("P", "Q"), ("Q", "P")]}, "a cycle: 'P' under 'Q' under 'P'"),
        ({"taxonomy": [("a", "P"), ("a", "Q")]}, "row 2: 'a' has two parents, 'P' and 'Q'"),
        ({"level": "order"}, "row 4: item 'rioja' has two parents in 'order', '1' and '2'"),
        ({"level": "aisle", "only_level": "shelf"}, "the levels are item, aisle"),
        ({"only_level": "item"}, "needs categories"),
        ({"level": "aisle", "rank": "surplus"}, "surplus needs members that are on one level"),
        ({"level": "aisle", "closed": True}, "no set is `closed`"),
        ({"level": "aisle", "diverse": True}, "counts each line once"),
        ({"min_bond": 0.5, "algorithm": "mhui-tid"}, "cannot honour `min_bond`"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_reason(options, words):
    with pytest.raises(ps.PaystreakError, match=words):
        ps.mine(SHELVES, top=3, **options)


@pytest.mark.parametrize(
    ("name", "options", "count", "total"),
    [
        ("ecommerce", {"min_utility": 300000, "min_bond": 0.2}, 605, 464808712),
        ("mushroom", {"min_utility": 100000, "min_bond": 0.3}, 2787, 638335356),
        ("ecommerce", {"min_utility": 500000, "min_all_confidence": 0.3}, 320, 348004971),
        ("chess", {"min_utility": 400000, "min_all_confidence": 0.65}, 31897, 14841935788),
        ("liquor", {"min_utility": 1000000}, 5722, 16639561995),
        ("liquor", {"min_utility": 100000}, 54102, 29916592896),
        ("foodmart", {"min_average": 1000}, 13927, 26617939.85),
        ("mushroom", {"min_average": 80000}, 140, 13388177.83),
    ],
)
def test_the_reference_answers(name, options, count, total):
    taxonomy = shared("data/spmf/liquor_taxonomy.txt") if name == "liquor" else None
    found = ps.mine(shared(f"data/spmf/{name}.txt"), taxonomy=taxonomy, **options)
    sizes = [len(row.items) if "min_average" in options else 1 for row in found]
    whole = sum(Fraction(row.utility) / size for row, size in zip(found, sizes, strict=True))
    assert (len(found), round(float(whole), 2)) == (count, total)


def test_levels_are_in_every_format_but_spmf_s(tmp_path):
    found = ps.mine([{1: 5, 2: 1}], taxonomy={1: 7}, include=7, min_size=2, top=1)
    for name in ("a.spmf", "a.jsonl", "a.csv"):
        found.write(tmp_path / name)
    assert sorted((tmp_path / "a.spmf").read_text().split()) == ["#UTIL:", "2", "6", "7"]
    assert '"levels": ["item", "1"]' in (tmp_path / "a.jsonl").read_text()
    assert "item | 1" in (tmp_path / "a.csv").read_text() and "item + 1" in repr(found)
