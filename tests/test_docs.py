"""The examples of README.md, docs/, examples/ and the docstrings all run.

The blocks of a page run in order, in a folder of its own that starts with the demo shop's
`orders.csv`. Python blocks share their variables, and one with `>>>` has its output checked.
A shell block (sh, shell, bash, console) runs if it calls `paystreak`, less its lines that
install things. A block does not run if it names a kafka:// or tcp:// address, or if the line
before it is

    <!-- not run: the reason -->
"""

import doctest
import os
import re
import runpy
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from paystreak.orders.shop import demo_shop
from paystreak.orders.writing import write_baskets

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
MODULES = [
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts).removesuffix(".__init__")
    for path in sorted(ROOT.glob("src/**/*.py"))
    if ">>> " in path.read_text(encoding="utf-8")
]

BLOCK = re.compile(r"^(<!-- not run: .+ -->\s*)?^```(\w*)\n((?s:.*?))^```$", re.MULTILINE)
CALLS_PAYSTREAK = re.compile(r"(^|\| |uv run )paystreak ", re.MULTILINE)
INSTALLS = re.compile(r"^(pip|pipx|git|cd|pytest|uv(?! run paystreak)) .*$|\buv run ", re.MULTILINE)
NEEDS_A_SERVER = re.compile(r"\b(kafka|tcp)://")


def blocks_of(text):
    """The line number, kind ("python" or "shell") and code of each block that is to run."""
    for block in BLOCK.finditer(text):
        excuse, language, code = block.groups()
        line = text.count("\n", 0, block.start(3))
        if language == "console":
            code = "\n".join(re.findall(r"^\$ ((?:.*\\\n)*.*)", code, re.MULTILINE))
        if excuse or NEEDS_A_SERVER.search(code):
            continue
        if language in ("python", "pycon"):
            yield line, "python", code
        elif language in ("sh", "shell", "bash", "console") and CALLS_PAYSTREAK.search(code):
            yield line, "shell", INSTALLS.sub("", code)


def run_python(code, variables, page, line):
    if not code.startswith(">>> "):
        exec(compile("\n" * line + code, page, "exec"), variables)
        return
    session = doctest.DocTestParser().get_doctest(code, variables, page.name, str(page), line)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert runner.run(session, clear_globs=False).failed == 0
    variables.update(session.globs)


def run_shell(code, page, line):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    ran = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", code],
        env=os.environ | {"PATH": path},
        input="",
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert ran.returncode == 0, f"{page.name}, line {line}:\n{code}\n{ran.stderr}"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with (tmp_path / "orders.csv").open("wb") as stream:
        write_baskets(demo_shop(), stream, "csv")
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, folder):
    variables = {"__name__": "example"}
    for line, kind, code in blocks_of(page.read_text(encoding="utf-8")):
        if kind == "python":
            run_python(code, variables, page, line)
        else:
            run_shell(code, page, line)


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
def test_an_example_script_runs(script, folder, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out


@pytest.mark.parametrize("module", MODULES)
def test_the_examples_of_docstrings_are_right(module, folder):
    failed, attempted = doctest.testmod(import_module(module), optionflags=doctest.ELLIPSIS)
    assert (failed, attempted > 0) == (0, True)


def test_only_the_blocks_that_can_run_are_picked():
    text = (
        "```sh\npip install paystreak\npaystreak demo\n```\n"
        "<!-- not run: it never ends -->\n```python\nwhile True: pass\n```\n"
        "```console\n$ paystreak mine \\\n  a.csv\nNo sets.\n```\n"
        "```sh\npytest\n```\n```text\npaystreak says\n```\n```python\nprint()\n```\n"
    )
    assert list(blocks_of(text)) == [
        (1, "shell", "\npaystreak demo\n"),
        (9, "shell", "paystreak mine \\\n  a.csv"),
        (20, "python", "print()\n"),
    ]
