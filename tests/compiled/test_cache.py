"""The cache of machine code, in processes of their own and on a small package of kernels."""

import os
import subprocess
import sys

import pytest

CALLEE = """
from paystreak.compiled.kernel import step

@step
def factor():
    return 2
"""
CALLER = """
from callee import factor
from constants import EXTRA
from paystreak.compiled.kernel import kernel

@kernel
def scaled(number):
    return number * factor() + EXTRA
"""
PROGRAM = """
from paystreak.model import progress
progress.listener.compiling = lambda: print("compiling")
from caller import scaled
print(scaled(10))
"""
# The tests may run as root, which can write anywhere.
READ_ONLY = """
import os, paystreak
install, access = paystreak.__path__[0], os.access
os.access = lambda path, mode: not str(path).startswith(install) and access(path, mode)
"""


@pytest.fixture
def run(tmp_path):
    for name, text in {"callee": CALLEE, "caller": CALLER, "constants": "EXTRA = 0"}.items():
        (tmp_path / f"{name}.py").write_text(text)

    def run(prelude="", **variables):
        own = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        command, environment = (
            [sys.executable, "-c", prelude + PROGRAM],
            os.environ | own | variables,
        )
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        return ran.stdout.split(), ran.stderr

    return run


def test_a_caller_is_compiled_again_when_its_callee_or_a_constant_is_edited(run, tmp_path):
    assert run() == (["compiling", "20"], "")
    assert run() == (["20"], "")
    (tmp_path / "callee.py").write_text(CALLEE.replace("2", "3"))
    assert run() == (["compiling", "30"], "")
    (tmp_path / "constants.py").write_text("EXTRA = 1")
    assert run() == (["compiling", "31"], "")


def test_a_damaged_file_is_compiled_again(run, tmp_path):
    run()
    [file] = tmp_path.glob("cache/*/*")
    good, middle = file.read_bytes(), file.stat().st_size // 2
    for damaged in (
        b"",
        good[:middle],
        good[:middle] + bytes([good[middle] ^ 1]) + good[middle + 1 :],
    ):
        file.write_bytes(damaged)
        assert run() == (["compiling", "20"], "")
    assert run() == (["20"], "")


def test_a_failed_write_does_not_stop_the_job(run, tmp_path):
    full_disk = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    out, err = run(full_disk)
    assert out == ["compiling", "20"]
    assert "each run compiles it again" in err
    assert not list(tmp_path.glob("cache/*/*"))


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache is elsewhere")
def test_a_read_only_install_uses_a_private_folder_of_the_users(run, tmp_path):
    home = {"NUMBA_CACHE_DIR": "", "XDG_CACHE_HOME": str(tmp_path / "home")}
    assert run(READ_ONLY, **home) == (["compiling", "20"], "")
    assert run(READ_ONLY, **home) == (["20"], "")
    [file] = tmp_path.glob("home/**/*.kernel")
    assert file.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    "move",
    [
        "from numba.core.compiler import CompileResult; del CompileResult._rebuild",
        "from numba.core import dispatcher; dispatcher.NullCache = dict",
    ],
)
def test_a_private_part_of_numba_that_has_moved_is_named(run, move):
    out, err = run(move)
    assert out == []
    assert "ImportError: Numba" in err


def test_machine_code_that_came_with_the_package_is_used_unless_it_is_stale(run, tmp_path):
    run()
    [file] = tmp_path.glob("cache/*/*")
    (tmp_path / "built").mkdir()
    file.rename(tmp_path / "built" / file.name)
    packaged = "import pathlib, paystreak.compiled.kernel as k; k.BUILT = pathlib.Path('built')"
    assert run(packaged) == (["20"], "")
    (tmp_path / "constants.py").write_text("EXTRA = 1")
    assert run(packaged) == (["compiling", "21"], "")
