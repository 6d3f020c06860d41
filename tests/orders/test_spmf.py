import io
import subprocess
import sys
from collections import Counter
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import paystreak as ps
from paystreak.model.money import to_millionths
from tests.orders.samples import noted, read_text, times
from tests.shared_data import shared


def test_the_variants():
    baskets = read_text(
        "@CONVERTED_FROM_TEXT\r\n@ITEM=2=green tea\r\n# a note\r\n%\r\n\r\n"
        "5000000000 2 2:999:1 0.5 -2 \r\n 7:0:0\r\n:0:"
    )
    assert list(baskets) == [{"5000000000": 1, "2": -1.5}, {"7": 0}, {}]
    assert baskets.labels == {"2": "green tea"}


def test_times_put_baskets_in_order():
    baskets = read_text("1:1:1:86400\n2:1:1:60\n")
    assert list(baskets) == [{"2": 1}, {"1": 1}]
    assert times(baskets) == ["1970-01-01 00:01:00", "1970-01-02 00:00:00"]


@pytest.mark.parametrize(
    "line", ["1 2:3:1", "1:3:1 2", "a:1:1", "1:1:x", "1:1:1.5x", "1 2", "1:1", "1:1:1:x", "1:1:-"]
)
def test_a_bad_line(line):
    text = f"1:1:0.5\n\n{line}\n2:2:2\n"
    with pytest.raises(ps.InputError, match="line 3"):
        read_text(text)
    baskets = read_text(text, skip_invalid=True)
    assert list(baskets) == [{"1": 0.5}, {"2": 2}]
    assert noted(baskets, "Skipped 1 invalid line")


@pytest.mark.parametrize("line", ["1:1:1e19", "1 1:1:9e18 9e18", "1 2:1:9e18 0.5"])
def test_overflow_is_an_error(line):
    with pytest.raises(ps.LimitError):
        read_text(line)


def test_chunks_and_files_join_up(tmp_path):
    (tmp_path / "a.txt").write_text("1 2:3:1 2\n" * 150_000 + "3:1:0.25\n")
    (tmp_path / "b.txt").write_text("3 1:3:1 2\n")
    baskets = ps.read(tmp_path)
    assert list(baskets[149_999:]) == [{"1": 1, "2": 2}, {"3": 0.25}, {"3": 1, "1": 2}]
    (tmp_path / "a.txt").write_text("1 2:3:1 2\n" * 150_000 + "oops\n")
    with pytest.raises(ps.InputError, match=r"a\.txt, line 150,001, 'oops'"):
        ps.read(tmp_path)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.from_regex(r"-?[0-9]{1,9}(\.[0159]{0,12})?([eE](-[0-9]{1,2}|\+?[0-3]))?", fullmatch=True))
def test_numbers_round_as_decimals_do(number):
    assert read_text(f"1:0:{number}").basket(0)["1"] * 10**6 == to_millionths(number)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.text("0129 ::.-e#@\n\r", max_size=30))
def test_any_text_gives_its_baskets_or_our_error(text):
    try:
        baskets = read_text(text, input_format="spmf")
    except ps.PaystreakError:
        return
    rows = [line.split(":") for line in text.splitlines() if line.strip()[:1] not in "#@"]
    expected = Counter()
    for items, _, values, *_ in rows:
        for item, value in zip(items.split(), values.split(), strict=True):
            expected[str(int(item))] += Decimal(to_millionths(value)) / 10**6
    assert len(baskets) == len(rows)
    assert {item: sum(b.get(item, 0) for b in baskets) for item in expected} == dict(expected)


def test_polars_is_not_loaded():
    code = "import io, sys, paystreak; paystreak.read(io.BytesIO(b'1:1:1')); print(*sys.modules)"
    assert "polars" not in subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_a_real_file():
    path = shared("data/spmf/retail.txt")
    fields = [line.split(":") for line in path.read_text().splitlines()]
    baskets = ps.read(path)
    assert len(baskets) == len(fields)
    assert baskets.values.sum() == sum(int(total) for _, total, _ in fields)


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("1[1] 2[4] -1 3[10] -1 -2 SUtility:15\n", "sequences"),
        ("@CONVERTED\n1 -1 1 2 3 -1 -2\n", "sequences"),
        ("1,3 2,3 3,2\n1,2 2,3\n", "quantities"),
    ],
)
def test_the_other_formats_of_spmf_are_named(text, kind):
    with pytest.raises(ps.InputError, match=f"SPMF's format for {kind}"):
        ps.read(io.StringIO(text))
