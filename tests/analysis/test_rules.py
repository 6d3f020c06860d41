from fractions import Fraction

import polars as pl
import pytest

import paystreak as ps
from tests import oracle
from tests.streams import as_baskets, errands, seeded

CAFE = [{"tea": 3, "cake": 4}] * 16 + [{"tea": 3, "jam": 2}] * 4
CAFE += [{"milk": 1, "jam": 2}] * 30 + [{"milk": 1}] * 6


def rule_of(given, then, baskets):
    def holding(items):
        return [basket for basket in baskets if set(items) <= basket.keys()]

    def earned(items, own):
        return sum(basket[item] for basket in own for item in items)

    both, first = holding(given + then), holding(given)
    confidence, in_all = Fraction(len(both), len(first)), earned(given, first)
    figures = confidence, confidence * len(baskets) / len(holding(then))
    figures += (Fraction(earned(then, both), len(first)),)
    share = earned(given, both) / in_all if in_all > 0 else None
    return given, then, len(both), *map(float, figures), share


def test_rules_agree_with_their_definitions():
    count = 0
    for rng in seeded(60):
        baskets, least = errands(rng, 150), rng.choice([None, 0.5, 0.75])
        sides = rng.choice([{}, {"given": "a"}, {"then": "b"}, {"given": "a", "then": "b"}])
        question = {"rank": "surplus", "top": 20, "max_size": 3, "varied": not sides}
        expected = [
            rule_of(tuple(other for other in items if other != item), (item,), baskets)
            for items, _, _ in oracle.answer(baskets, include=sides.values(), **question)
            for item in items
            if item == sides.get("then", item) and item != sides.get("given")
        ]
        found = ps.rules(as_baskets(baskets), min_confidence=least, **sides)
        assert sorted(found) == sorted(rule for rule in expected if rule[3] >= (least or 0))
        count += len(found)
    assert count > 100


def test_a_cheap_item_may_lead_to_a_dear_one():
    baskets = [{"strap": 1, "camera": 500}] * 30 + [{"film": 5, "album": 9}] * 70
    [rule] = ps.rules(baskets, given="strap")
    assert rule == (("strap",), ("camera",), 30, 1, 100 / 30, 500, 1)


def test_any_answer_gives_its_rules():
    rules = ps.mine(CAFE, top=1, min_size=2).rules()
    assert [(rule.given, rule.confidence) for rule in rules] == [(("cake",), 1), (("tea",), 0.8)]
    assert "80.00%" in str(rules) and "tea \N{RIGHTWARDS ARROW} cake" in str(rules)


def test_rules_have_the_labels_of_both_sides():
    orders = pl.DataFrame({"order": [1, 1], "item": ["1", "2"], "name": ["Tea", "Cake"]})
    rules = ps.mine(orders, label="name", top=1, min_size=2).rules(given="Tea")
    assert rules.to_polars().select("given_labels", "then_labels").rows() == [(["Tea"], ["Cake"])]
    assert "Tea (1) \N{RIGHTWARDS ARROW} Cake (2)" in str(rules)


def test_rules_as_json_lines(tmp_path):
    ps.rules(CAFE, then="cake").write(tmp_path / "rules.jsonl")
    assert (tmp_path / "rules.jsonl").read_text() == (
        '{"given": ["tea"], "then": ["cake"], "count": 16, "confidence": 0.8, "lift": 2.8,'
        ' "value": 3.2, "utility_confidence": 0.8}\n'
    )


@pytest.mark.parametrize("options", [{"given": "tea", "then": "tea"}, {"min_confidence": 30}])
def test_a_question_with_no_meaning_is_refused(options):
    with pytest.raises(ps.OptionError, match=r"`given`|`min_confidence`"):
        ps.rules(CAFE, **options)


def test_explain_shows_each_item_s_part_in_the_surplus():
    why = ps.explain(CAFE, ["tea", "cake"])
    assert why.margins["margin"].round(2).to_list() == [16, 12.57]
    assert round(why.surplus, 2) == 25.14
