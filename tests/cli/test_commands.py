import json
import os
import re
import shlex
import subprocess
import sys
from dataclasses import fields
from decimal import Decimal
from pathlib import Path

import pytest

import paystreak as ps
from paystreak.cli.respelling import flag
from paystreak.model.query import Method, Query
from paystreak.model.schedule import Period, Schedule
from paystreak.orders.options import GenerateOptions, ReadOptions
from tests.cli.running import finish, start
from tests.output.samples import json_lines, rows_of
from tests.shared_data import shared


def flags_of(*classes):
    return {flag(field.name) for each in classes for field in fields(each)}


def test_the_known_answers_on_real_orders(paystreak):
    cases = shared("data/order_answers.jsonl").read_text().splitlines()
    assert cases
    for case in map(json.loads, cases):
        file = shlex.quote(str(shared("data/" + case["file"])))
        result = paystreak(f"mine {file} {case['options']} --format jsonl")
        expected = [(items, Decimal(text), n) for items, text, n in rows_of(case["itemsets"])]
        assert (result.status, rows_of(json_lines(result.out))) == (0, expected)


def test_results_go_to_stdout_and_notes_to_stderr(paystreak):
    status, out, err = paystreak("mine orders.csv --top 2")
    assert status == 0
    assert [line.split() for line in out.splitlines()[1:]] == [
        ["1", "20.0", "1", "[red]Jam", "(J)"],
        ["2", "7.5", "1", "Cake", "(C)", "+", "Tea", "(T)"],
    ]
    assert "--basket basket" in err
    assert "Question" not in err


def test_the_starter_question_is_printed_whole(paystreak):
    result = paystreak("mine orders.csv --min-count 1 --exclude 'a b'")
    question = "--top 20 --min-size 2 --max-size 3 --min-count 1 --exclude 'a b'"
    assert f"Question: {question}\n" in result.err
    assert paystreak(f"mine orders.csv {question}").out == result.out


@pytest.mark.parametrize("command", ["mine", "watch"])
def test_an_empty_answer_comes_with_a_hint(paystreak, command):
    result = paystreak(f"{command} orders.csv --min-utility 1000 --format jsonl")
    assert result.status == 0
    assert "Try a lower --min-utility" in result.err


def test_options_reach_the_search(paystreak):
    result = paystreak(
        "mine orders.csv --from 2024-03-01 --until 2024-03-03 --by store --include T"
        " --min-share 0.5 --measures support --format jsonl"
    )
    assert json_lines(result.out) == [
        {"key": "north", "items": ["C", "T"], "utility": Decimal("7.5"), "count": 1, "support": 1},
        {"key": "south", "items": ["T"], "utility": 3, "count": 1, "support": 1},
    ]


def test_watch_writes_a_file(paystreak, folder):
    result = paystreak("watch orders.csv --window 2 --every 1 --top 1 --changes --output a.jsonl")
    assert (result.status, result.out) == (0, "")
    lines = json_lines((folder / "a.jsonl").read_text())
    assert [(line["end"], len(line["entered"]), len(line["left"])) for line in lines] == [
        (1, 1, 0),
        (3, 1, 1),
    ]


@pytest.mark.parametrize("extra", ["--measures all", "--diverse"])
def test_quiet_windows_keep_the_further_columns(paystreak, extra):
    out = paystreak(f"watch orders.csv --window 1d --min-utility 10 {extra} --format csv").out
    header, row = out.splitlines()
    assert header.count(",") == row.count(",") > 7


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet", "a.txt"])
def test_generated_baskets_can_be_mined(paystreak, name):
    assert paystreak(f"generate --baskets 200 --negatives 0.2 --output {name}").status == 0
    found = rows_of(json_lines(paystreak(f"mine {name} --top 5 --format jsonl").out))
    assert found == list(ps.mine(ps.generate(baskets=200, negatives=0.2), top=5))


def test_the_demo_tells_its_story_and_its_commands_give_its_tables(paystreak):
    status, story, _ = paystreak("demo --output shop.csv")
    assert status == 0
    assert re.search(r"entered .*Charcoal(.*\n)+ +left .*Charcoal", story)
    assert "Roast chicken loses" in story
    assert "Espresso machine" in story
    assert len(story.splitlines()) <= 60
    commands = re.findall(r"^\$ paystreak ((?:bundles|mine|watch) .*)", story, re.MULTILINE)
    assert [command.split()[0] for command in commands] == ["bundles", "watch", "mine"]
    for command in commands:
        assert paystreak(command).out.strip() in story


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("mien orders.csv", "mien"),
        ("mine", "FILES"),
        ("mine missing.csv", "missing.csv"),
        ("mine orders.csv --tpo 3", "--top"),
        ("mine orders.csv --top many", "--top"),
        ("mine orders.csv --top 2.7", "--top must be a whole number"),
        ("mine orders.csv --top 0", "--top must be"),
        ("mine orders.csv --min-utility nan", "--min-utility"),
        ("mine orders.csv --min-utility 1 --min-share 0.1", "not both"),
        ("mine orders.csv --item itme", "itme"),
        ("mine orders.csv --from yesterday", "--from"),
        ("mine orders.csv --format xml", "--format"),
        ("mine orders.csv --measures fun", "--measures"),
        ("mine orders.csv --output a.docx", "names no format"),
        ("mine orders.csv --output nowhere/a.csv", "nowhere/a.csv: No such file"),
        ("mine orders.csv --output orders.csv/a.csv", "orders.csv/a.csv: Not a directory"),
        ("mine orders.csv --output .", "directory"),
        ("mine orders.csv --output orders.csv", "also an input"),
        ("watch orders.csv --window soon", "--window"),
        ("watch orders.csv --changes --measures lift --output a.csv", "--changes"),
        ("compare orders.csv --window 2 --weights 2,1", "takes no --weights"),
        ("explain orders.csv --items T --by store", "does not take --by"),
        ("report orders.csv --by store", "takes no --by"),
        ("generate --baskets -1", "--baskets"),
    ],
)
def test_bad_options_get_a_message_and_status_2(paystreak, folder, line, words):
    status, out, err = paystreak(line)
    assert (status, out) == (2, "")
    assert words in err.partition("paystreak: ")[2]
    assert [path.name for path in folder.iterdir()] == ["orders.csv"]


def test_a_limit_gives_status_3_and_no_file(paystreak, folder):
    result = paystreak("mine orders.csv --min-utility 1 --max-results 2 --output a.csv")
    assert result.status == 3
    assert "--max-results" in result.err
    assert [path.name for path in folder.iterdir()] == ["orders.csv"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_a_full_disk_is_named(paystreak, format):
    result = paystreak(f"mine orders.csv --top 3 --format {format} --output /dev/full")
    assert result.status == 2
    assert "No space left" in result.err


def test_running_out_of_memory_is_a_limit(paystreak, monkeypatch):
    def exhaust(*arguments, **options):
        raise MemoryError

    monkeypatch.setattr(ps, "mine", exhaust)
    result = paystreak("mine orders.csv")
    assert result.status == 3
    assert "out of memory" in result.err


def test_a_missing_extra_is_named_by_its_libraries(paystreak, monkeypatch):
    assert paystreak("mine orders.csv --output book.xlsx").status == 0
    monkeypatch.setitem(sys.modules, "fastexcel", None)
    result = paystreak("mine book.xlsx")
    assert result.status == 2
    assert "book.xlsx is a workbook, which needs: pip install 'fastexcel>=" in result.err


def test_the_shell_can_complete_commands_and_options(paystreak, folder):
    script = folder / "completion.bash"
    install = "--install-completion --shell bash --output completion.bash"
    assert finish(start(install, env=os.environ | {"HOME": str(folder)})).status == 0
    ask = 'COMP_WORDS=(paystreak mine --min-ut); COMP_CWORD=2; _paystreak; echo "${COMPREPLY[@]}"'
    assert subprocess.getoutput(shlex.join(["bash", "-c", f". {script}; {ask}"])) == "--min-utility"


def test_every_option_is_in_the_help_and_in_the_manual(paystreak):
    shared_flags = flags_of(ReadOptions, Query, Method, Schedule, Period)
    shared_flags |= {"--format", "--output", "--measures"}
    expected = {"mine": shared_flags, "watch": shared_flags, "generate": flags_of(GenerateOptions)}
    manual = (Path(__file__).parents[2] / "docs/commands.md").read_text()
    for command, flags in expected.items():
        assert flags <= set(re.findall(r"^  (--\S+)", paystreak(f"{command} --help").out, re.M))
        assert flags <= set(re.findall(r"--[a-z-]+", manual))
    assert re.fullmatch(r"\d+\.\d+\S*\n", paystreak("--version").out)


def test_a_command_s_help_describes_it_in_full_and_starts_with_what_a_shop_asks(paystreak):
    shown = paystreak("bundles --help").out
    assert "It is mine with --rank surplus" in shown
    flags = re.findall(r"^  (--\S+)", shown, re.M)
    order = ["--top", "--window", "--by", "--output", "--basket", "--min-bond", "--algorithm"]
    assert flags[0] == order[0] and sorted(order, key=flags.index) == order


def test_a_misspelt_measure_is_caught_before_any_reading(paystreak):
    status, _, err = paystreak("mine absent.csv --measures lfit")
    assert status == 2
    assert "not 'lfit'" in err


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--exclude Tae", "--exclude: no item has the id or the label 'Tae'. Did you mean 'Tea'?"),
        ("--from 2030-01-01", "No basket is in that period: the orders run from 2024-03-01"),
    ],
)
def test_what_is_not_in_the_data_gets_a_note(paystreak, flags, said):
    assert said in paystreak(f"mine orders.csv {flags}").err


@pytest.mark.parametrize("command", ["mine", "watch"])
def test_items_may_be_named_by_their_labels(paystreak, command):
    asked = f"{command} orders.csv --min-utility 1 --format jsonl"
    by_id = paystreak(f"{asked} --include C --exclude T").out
    assert paystreak(f"{asked} --include Cake --exclude Tea").out == by_id
    assert '["C"]' in by_id and '"T"' not in by_id


def test_bundles_explains_its_figures_or_says_what_to_try(paystreak):
    assert "Try --category" in paystreak("bundles orders.csv").err
    paystreak("demo --output shop.csv")
    header, *_, last = paystreak("bundles shop.csv").out.splitlines()
    assert " ".join(header.split()) == "# Utility Baskets Surplus By chance Customers Items"
    assert last.endswith("co-purchase, not proof of cause.")


def test_mine_points_to_bundles_when_one_item_rides_its_list(paystreak, folder):
    lines = [f"{n},{item}" for n in range(100) for item in ("postage,50", f"toy {n % 10},1")]
    (folder / "toys.csv").write_text("\n".join(["order,item,value", *lines]))
    assert "'postage' is in 10 of these 10 rows" in paystreak("mine toys.csv").err
