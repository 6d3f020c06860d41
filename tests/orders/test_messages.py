import json
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paystreak as ps
from paystreak.orders.messages import parse_messages
from tests.orders.samples import read_text, times

GOOD = b'{"id": 7, "time": "2024-03-01T09:30:00", "items": {"a": 1.25, "b": -2}}'
TOTAL = {"item": "Total", "price": 0}


def test_digits_repeats_and_arrival_order():
    late = (
        b'{"time": 60, "items": {"\\u00e9": 123456789012.345678, "\xc3\xa9": 1, "b": 1, "b": 2}}\n'
    )
    parsed = parse_messages([GOOD, late])
    assert parsed.bad == []
    assert parsed.baskets.basket(1) == {"é": Decimal("123456789013.345678"), "b": 3}
    assert times(parsed.baskets) == ["2024-03-01 09:30:00", "1970-01-01 00:01:00"]
    assert parsed.baskets.ids.to_list() == ["7", None]


def test_other_valid_shapes():
    message = b'{\n "till": {"items": [1]},\n "note": "items", "items": {"a": "1.5"}\n}'
    assert list(parse_messages([message]).baskets) == [{"a": 1.5}]
    assert len(parse_messages([]).baskets) == 0


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (b"", "not JSON"),
        (b'{"items": {"a": 1}} {"items": {}}', "not JSON"),
        (b'{"id" 1, "items": {"a": 1}}', "not JSON"),
        (b'{"items": {"\xff": 1}}', "not UTF-8"),
        (b'{"items": {"\\ud800": 1}}', "surrogate"),
        (b"[" * 100_000, "nested too deeply"),
        (b'{"items": [["a"]]}', "not a basket"),
        (b'{"items": {"a": true}}', "'true' is not a number"),
        (b'{"items": {"a": {"b": 1}}}', "'{...}' is not a number"),
        (b'{"items": {"a": ' + b"9" * 5000 + b"}}", "thousands of digits"),
        (b'{"time": 1e400, "items": {"a": 1}}', "not a time"),
        (b'{"items": {"a": NaN}}', "not a number"),
        (b'{"items": {"a": 1e25}}', "64 bits"),
        (b'{"items": {"": 1}}', "no id"),
        (b'{"time": "soon", "items": {"a": 1}}', "'soon' is not a time"),
        (b'{"items": {"a": 1}}', "no time"),
    ],
    ids=lambda case: case if isinstance(case, str) else "",
)
def test_a_bad_message_spares_the_others(message, cause):
    parsed = parse_messages([GOOD, message, GOOD], need_time=True)
    [(index, found)] = parsed.bad
    assert index == 1
    assert cause in found
    assert list(parsed.baskets) == [{"a": 1.25, "b": -2}] * 2


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.integers(0, len(GOOD)), st.integers(0, 3), st.text('{}[]",:\\ \n19.e-a', max_size=3))
def test_a_damaged_message_is_read_as_json_would_or_refused(at, cut, patch):
    message = GOOD[:at] + patch.encode() + GOOD[at + cut :]
    parsed = parse_messages([message, GOOD])
    assert len(parsed.baskets) + len(parsed.bad) == 2
    assert parsed.baskets.basket(len(parsed.baskets) - 1) == {"a": 1.25, "b": -2}
    if not parsed.bad:
        expected = Counter()
        for item, value in dict(json.loads(message, object_pairs_hook=list, parse_float=Decimal))[
            "items"
        ]:
            expected[item] += round(Decimal(value), 6)
        assert parsed.baskets.basket(0) == dict(expected)


def test_a_file_goes_by_time():
    text = GOOD.decode() + '\n\n{"time": "2024-01-01", "shop": "x", "customer": 5, "items": {}}\n'
    baskets = read_text(text, by="shop")
    assert list(baskets) == [{}, {"a": 1.25, "b": -2}]
    assert baskets.keys.to_list() == ["x", "(blank)"]
    assert baskets.customers.to_list() == ["5", None]
    for line, message in (("{", "line 4: it is not JSON"), ('{"items": {}}', "line 4: no time")):
        with pytest.raises(ps.InputError, match=message):
            read_text(text + line)
        assert len(read_text(text + line, skip_invalid=True)) == 2
    with pytest.raises(ps.OptionError, match="no field 'store'"):
        read_text(text, by="store")


def encoded(*messages):
    return [json.dumps(message).encode() for message in messages]


@pytest.mark.parametrize(
    ("sale", "other"),
    [
        ({"order_id": 1, "item": "Tea", "price": 2}, {"item": "Total", "price": 0}),
        ({"Transaction ID": 1, "Item": "Tea", "Net Sales": 2}, {"Item": "Tea (Voided)"}),
        ({"Name": "#1", "Lineitem name": "Tea", "Lineitem price": 2}, {"Lineitem name": "Tip"}),
        ({"id": 1, "lines": [{"item": "Tea", "price": 2}]}, {"id": 2, "lines": [TOTAL]}),
    ],
)
def test_a_message_that_is_no_sale_adds_nothing(sale, other):
    changes = [{"op": "c", "after": own} for own in (sale, sale | other)]
    assert list(read_text(b"\n".join(encoded(*changes)))) == [{"Tea": 2}]
    assert parse_messages(encoded(sale | other)).bad == []


@pytest.mark.parametrize("item", [None, "Total"])
def test_a_last_message_that_looks_like_a_row_of_totals_is_a_bad_one(item):
    sale = {"order_id": 1, "item": "Tea", "price": 2, "time": "2024-03-01"}
    parsed = parse_messages(encoded(sale, sale | {"item": item, "time": None}))
    assert list(parsed.baskets) == [{"Tea": 2}]
    assert parsed.bad == [(1, "it lacks its item or its time")]
