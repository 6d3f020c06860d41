import polars as pl
import pytest

import paystreak as ps
from tests.streams import as_baskets, errands, seeded


def test_an_offer_has_the_exact_figures_of_the_item_that_led_to_it():
    for rng in seeded(30):
        baskets = errands(rng, 60)
        items = list(rng.choice([basket for basket in baskets if basket]))[:2]
        offers = ps.suggest(as_baskets(baskets), items, top=99)
        beside = {item for own in baskets if own.keys() & set(items) for item in own}
        assert sorted(offer.item for offer in offers) == sorted(beside - set(items))
        for item, confidence, value, because in offers:
            given = [basket for basket in baskets if because in basket]
            values = [basket[item] for basket in given if item in basket]
            assert because in items
            assert (confidence, value) == (len(values) / len(given), sum(values) / len(values))


def test_a_miner_s_offers_follow_its_window_and_its_corrections():
    for rng in seeded(3):
        miner, held = ps.Miner(window=40, repeats="replace"), []
        for basket in errands(rng, 1300):  # Enough for the log's arrays to move.
            id = len(held) - (rng.randint(1, 9) if len(held) > 9 and rng.random() < 0.1 else 0)
            held[id : id + 1] = [basket]
            miner.add(basket, id=id, customer=id % 3)
            if basket and rng.random() < 0.05:
                people = pl.Series([str(own % 3) for own in range(len(held))][-40:])
                window = as_baskets(held[-40:], customers=people)
                expected = ps.suggest(window, list(basket), shopper=id % 3)
                assert list(miner.suggest(list(basket), customer=id % 3)) == list(expected)


def test_likelihood_comes_before_money():
    baskets = [{"pasta": 1, "sauce": 2}] * 9 + [{"pasta": 1, "truffle": 900}]
    assert [offer.item for offer in ps.suggest(baskets, "pasta")] == ["sauce", "truffle"]
    assert [offer.item for offer in ps.suggest(baskets, "pasta", exclude="sauce")] == ["truffle"]


def test_a_customer_s_habit_counts_and_is_named_as_the_cause():
    miner = ps.Miner()
    for _ in range(20):
        miner.add({"pasta": 1, "sauce": 2}, customer="a")
        miner.add({"pasta": 1}, customer="a")
        miner.add({"cat food": 5, "milk": 1}, customer="b")
    assert [offer.item for offer in miner.suggest("pasta")] == ["sauce"]
    assert miner.suggest("pasta", customer="b")[0] == ("cat food", 1, 5, None)
    assert list(miner.suggest("never sold", customer="a stranger")) == []


def test_offers_keep_to_the_limits_on_items():
    lines = [(1, "tea", "drink"), (1, "coffee", "drink"), (1, "cake", "food"), (1, "bag", "fee")]
    orders = pl.DataFrame(lines, ["order", "item", "aisle"], orient="row")
    offers = ps.suggest(orders, "tea", across="aisle", items_where="aisle <> 'fee'")
    assert [offer.item for offer in offers] == ["cake"]


def test_a_key_that_never_sold_the_item_makes_no_offer():
    lines = [(1, "tea", "a"), (1, "cake", "a"), (2, "jam", "b"), (2, "milk", "b")]
    orders = pl.DataFrame(lines, ["order", "item", "store"], orient="row")
    offers = ps.suggest(orders, "tea", by="store").to_polars()
    assert offers.select("key", "item").rows() == [("a", "cake")]


def test_a_mistyped_item_is_named():
    with pytest.raises(ps.OptionError, match="did you mean 'pasta'"):
        ps.suggest([{"pasta": 1, "sauce": 2}], "psata")
