"""What shows only in a process of its own: imports, the cache, pipes, signals and terminals."""

import fcntl
import os
import random
import re
import signal
import subprocess
import sys
import termios
import time

import pytest

from tests.cli.running import ORDERS, finish, on_terminal, start

pytestmark = pytest.mark.usefixtures("folder")


def imports_of(line):
    result = finish(start(line, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}))
    assert result.status == 0
    return set(re.findall(r"\| +(\w+)", result.err))


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from paystreak.cli.app import _COMMANDS, run\n"
        "assert run(['--help']) == 0\n"
        "for command in _COMMANDS: assert run([command, '--help']) == 0\n"
        "sys.exit(sorted({'numpy', 'numba', 'polars'} & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_spmf_to_spmf_needs_no_polars(folder):
    (folder / "in.txt").write_text("2 4:30:10 20\n")
    imported = imports_of("mine in.txt --min-utility 30 --output out.txt")
    assert "numba" in imported
    assert "polars" not in imported
    assert (folder / "out.txt").read_text() in ("2 4 #UTIL: 30\n", "4 2 #UTIL: 30\n")


def test_a_second_start_on_the_same_cache_compiles_nothing(folder):
    (folder / "in.txt").write_text("2 4:30:10 20\n")
    fresh = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    first, second = (finish(start("mine in.txt --top 3", env=fresh)) for _ in range(2))
    assert first[:2] == second[:2]
    assert (first.status, first.out.count("\n")) == (0, 4)
    assert first.err.count("Compiling") == 1
    assert "Compiling" not in second.err


def test_it_reads_and_writes_pipes():
    result = finish(
        start("mine - --top 1 --format csv --output /dev/stdout", stdin=subprocess.PIPE), ORDERS
    )
    assert result[:2] == (0, 'items,labels,utility,count\n"J","[red]Jam",20,1\n')


@pytest.mark.parametrize("format", ["table", "parquet"])
def test_a_closed_pipe_is_quiet(folder, format):
    (folder / "in.txt").write_text(f"{' '.join(map(str, range(16)))}:16:{'1 ' * 16}\n")
    process = start(f"mine in.txt --min-utility 1 --format {format}")
    process.stdout.close()
    said = [line for line in process.stderr if not line.startswith(("Compiling", "Read "))]
    assert (process.wait(), said) == (0, [])


@pytest.mark.parametrize(("sent", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_a_signal_ends_a_search_and_leaves_no_file(folder, sent, status):
    # The commonest twenty items of dense random baskets would take years to find.
    rng = random.Random(0)
    baskets = (" ".join(map(str, rng.sample(range(80), 70))) for _ in range(300))
    (folder / "in.txt").write_text("".join(f"{items}:70:{'1 ' * 70}\n" for items in baskets))
    line = "mine in.txt --top 1 --min-size 20 --max-size 20 --output a.csv"
    ended, shown = on_terminal(line, interrupt=("Searching", sent))
    assert ended == status
    assert "Traceback" not in shown
    assert sorted(path.name for path in folder.iterdir()) == ["in.txt", "orders.csv"]


def test_watch_on_a_terminal_shows_rank_moves():
    status, shown = on_terminal("watch orders.csv --every 1 --top 3")
    last = shown.rpartition("Baskets 1 to 3\n")[2].splitlines()
    assert status == 0
    assert [line.split()[:3] for line in last[1:4]] == [
        ["new", "1", "20.0"],
        ["▼1", "2", "7.5"],
        ["▼1", "3", "6.0"],
    ]
    assert "[red]Jam" in last[1]
    assert "1 entered and 1 left" in last[4]
    assert "last of 3 reports" in last[5]


def test_a_narrow_terminal_wraps_between_items():
    status, shown = on_terminal("mine orders.csv --top 2", columns=18)
    assert status == 0
    assert shown.splitlines()[-2:] == ["    Cake (C)", "    + Tea (T)"]


def test_measures_keep_their_titles_where_the_items_must_go_below():
    status, shown = on_terminal("mine orders.csv --top 1 --measures all", columns=70)
    titles, more_titles, numbers, more_numbers, items = shown.splitlines()[-5:]
    assert len(more_titles) == len(more_numbers) and "Bond" in titles + more_titles
    assert (status, titles.split()[:3]) == (0, ["#", "Utility", "Baskets"])
    assert len(titles) == len(numbers) and items.startswith("    ")


def test_ctrl_c_ends_the_wait_for_a_pipe():
    process = start("mine orders.csv -", stdin=subprocess.PIPE)  # The file brings in Polars.
    try:
        process.stdin.write("\n" * 2**20)  # More than a pipe holds, so the reading has begun.
        process.stdin.flush()
        while any(fcntl.ioctl(process.stdin, termios.FIONREAD, bytes(4))):  # Some is still unread.
            time.sleep(0.01)
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(0.3)
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130
    finally:
        process.kill()
        process.communicate()
