"""Signatures, option classes and flags are in step, and the code has one name for each thing."""

import ast
import inspect
import pydoc
import re
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path
from typing import get_args

import pytest

import paystreak as ps
from paystreak import keywords
from paystreak.cli.app import run
from paystreak.cli.respelling import flag, with_flags
from paystreak.keywords import FIELDS, NOT_FOR_COMPARE, meanings

SOURCE = Path(ps.__file__).parent
TREES = {path: ast.parse(path.read_text(encoding="utf-8")) for path in SOURCE.rglob("*.py")}
COMMANDS = [
    "bundles",
    "rules",
    "suggest",
    "compare",
    "mine",
    "watch",
    "explain",
    "losses",
    "report",
    "generate",
]
REFUSED = {"compare": NOT_FOR_COMPARE, "explain": {"by"}, "report": {"by"}}
FUNCTIONS = [
    *(getattr(ps, name) for name in [*COMMANDS, "read"]),
    *(ps.Miner.__init__, ps.Miner.extend, ps.Miner.load),
]


def test_each_keyword_has_a_field_and_a_meaning():
    described = {
        *keywords.WatchKeywords.__annotations__,
        *keywords.GenerateKeywords.__annotations__,
    }
    assert described == set(FIELDS) == set(meanings())


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_help_shows_the_keywords_that_a_type_checker_sees(function):
    function = getattr(function, "__func__", function)
    plain = inspect.unwrap(function)
    code = plain.__code__
    [typed] = get_args(eval(function.__annotations__["keywords"], plain.__globals__))
    named = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    parameters = inspect.signature(function).parameters
    assert set(parameters) == {*named, *typed.__annotations__}
    page = " ".join(pydoc.render_doc(function, renderer=pydoc.plaintext).split())
    for name in typed.__annotations__:
        assert f"{name} {meanings()[name]}" in page
        assert parameters[name].default == FIELDS[name].default


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_has_a_flag_for_each_keyword_of_its_function(command, capsys):
    assert run([command, "--help"]) == 0
    flags = set(re.findall(r"^  (--\S+)", capsys.readouterr().out, re.M))
    expected = set(map(flag, inspect.signature(getattr(ps, command)).parameters)) - {"--source"}
    expected -= set(map(flag, REFUSED.get(command, ())))
    assert expected <= flags <= expected | {"--format", "--output", "--measures"}


def test_the_defaults_that_help_shows_can_be_given():
    parameters = list(inspect.signature(ps.watch).parameters.values())[1:]
    reports = ps.watch([{"a": 1, "b": 1}] * 5, **{each.name: each.default for each in parameters})
    assert [len(report.itemsets) for report in reports] == [1]


PROGRAM = """
import datetime
import paystreak as ps

reveal_type(ps.mine("a.csv", top=20, min_share=0.1, window=datetime.timedelta(28)).head(3)[0])
reveal_type(ps.mine("a.csv", by="store", include=["a", "b"], until=datetime.date.today())["x"])
reveal_type(next(ps.watch(ps.read("a.csv"), window=100, changes=True)).entered[:2])
reveal_type(ps.Miner(top=3).changes().left)
ps.mine("a.csv", topp="twenty")
ps.mine("a.csv", top="twenty")
ps.Miner(checkpoint="state")
ps.mien
"""


def test_a_type_checker_knows_keywords_and_results(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [
        sys.executable,
        "-m",
        "mypy",
        "--config-file=",
        "--follow-imports=silent",
        "program.py",
    ]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    types = re.findall(r'Revealed type is ".*?(\w+)\]?"', said)
    assert types == ["Itemset", "Itemsets", "Itemsets", "Itemsets"], said
    assert set(re.findall(r"program.py:(\d+): error", said)) == {"9", "10", "11", "12"}, said


@pytest.mark.parametrize(
    ("message", "printed"),
    [
        ("give `min_size=3` or `from_`.", "give --min-size 3 or --from."),
        (
            "`basket=['a b', \"it's\"], closed=True`",
            "--basket 'a b' --basket \"it's\" --closed",
        ),
        ("`value='a`b, top=3'` is a basket's `by`", "--value 'a`b, top=3' is a basket's --by"),
        ("no item '`top`' for `include`", "no item '`top`' for --include"),
    ],
)
def test_the_command_line_turns_keywords_into_flags_and_leaves_data_alone(message, printed):
    assert with_flags(message) == printed


def messages():
    """Every text in the library that is not a docstring."""
    for path, tree in TREES.items():
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        for node in () if "cli" in path.parts else ast.walk(tree):
            if (
                isinstance(node, ast.Constant)
                and isinstance(node.value, str)
                and node not in docstrings
            ):
                yield node.value


def test_the_library_names_keywords_and_never_flags():
    known = {*FIELDS, "format", "output", "measures", "items", "given", "then", "shopper"}
    known |= {"against", "against_from", "against_until"}
    for text in messages():
        assert not re.search(r"(^|\s)--[a-z]", text)
        assert known.issuperset(re.findall(r"`([a-z_]+)[`=]", text)), text


def test_no_two_modules_or_classes_have_one_name():
    names = Counter(path.stem for path in TREES if path.stem != "__init__")
    for tree in TREES.values():
        names.update(node.name.lstrip("_") for node in tree.body if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_no_imports_go_in_a_circle_however_they_are_hidden():
    """Imports inside functions and for type checking count, and none is made from a string."""
    grimp = pytest.importorskip("grimp")
    graph = grimp.build_graph("paystreak", cache_dir=None)
    TopologicalSorter(
        {m: graph.find_modules_directly_imported_by(m) for m in graph.modules}
    ).prepare()
    dynamic = [
        path.name
        for path in TREES
        if re.search(r'import_module\(f?"paystreak', path.read_text("utf-8"))
    ]
    assert dynamic == ["__init__.py"]
