"""Small made-up exports, each with what it must be read as. `files/cases.jsonl` says why."""

import json
import shlex
from collections import defaultdict
from pathlib import Path

import pytest

import paystreak as ps
from paystreak.cli.app import run
from paystreak.cli.respelling import with_flags

FOLDER = Path(__file__).parent / "files"
CASES = list(map(json.loads, (FOLDER / "cases.jsonl").read_text("utf-8").splitlines()))
ASKED = {"discount_column.csv", "receipts_reused_by_store.csv", "dos_code_page.csv"}


def read(file, flags):
    options = defaultdict(list)
    for flag, value in zip(flags[::2], flags[1::2], strict=True):
        options[flag[2:].replace("-", "_")].append(value)
    options.pop("window", None)
    return ps.read(
        file, **{name: own[0] if len(own) == 1 else own for name, own in options.items()}
    )


def in_lower_case(baskets):
    return [{item.lower(): value for item, value in basket.items()} for basket in baskets]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_a_case_is_read_rightly_or_asked_about(case, monkeypatch):
    monkeypatch.chdir(FOLDER)
    flags = shlex.split(case["options"])
    if case["baskets"] is None or (case["file"] in ASKED and not flags):
        with pytest.raises(ps.PaystreakError) as refusal:
            read(case["file"], flags)
        assert case["or_refusal_names"] in with_flags(str(refusal.value))
    else:
        assert in_lower_case(read(case["file"], flags)) == in_lower_case(case["baskets"])


@pytest.mark.parametrize("file", ["shopify.csv", "etsy.csv", "item_columns.csv", "square.csv"])
def test_the_columns_that_were_chosen_can_be_pasted(file):
    found = ps.read(FOLDER / file)
    flags = shlex.split(with_flags(found.account.columns))
    assert list(read(FOLDER / file, flags)) == list(found)


def test_a_question_comes_with_a_command_to_paste(tmp_path, capsys):
    path = tmp_path / "my orders.csv"
    path.write_text("linia,paragon,towar\n1,A7,sok\n2,A7,ser\n3,A8,ser\n4,A8,sok\n5,A9,ser\n")
    assert run(["mine", str(path), "--top", "1", "--format", "jsonl"]) == 2
    command = shlex.split(capsys.readouterr().err.splitlines()[-1])
    assert command[-4:] == ["--basket", "paragon", "--item", "towar"]
    assert run(command[1:]) == 0
    assert json.loads(capsys.readouterr().out)["items"] == ["ser", "sok"]


def test_a_lower_limit_is_never_answered_with_an_upper_one(capsys):
    assert run(["mine", "orders.csv", "--min-support", "0.1"]) == 2
    said = capsys.readouterr().err
    assert "--min-count" in said
    assert "--max" not in said
