"""Kernels that were optimised apart do not lend each other their parts."""

import subprocess
import sys

PROGRAM = """
import numba, numpy as np
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.records import Byte, Record, Vector

class Lists(Record):
    narrow: Vector[Byte]
    wide: Vector[int]

@step
def add_narrow(lists, count):
    for number in range(count):
        lists.narrow.append(1)

@kernel
def through_a_step(lists, numbers):
    add_narrow(lists, len(numbers[1:].copy()))

@kernel
def by_itself(lists, count):
    for number in range(count):
        lists.wide.append(number)

lists = Lists()
through_a_step(lists, np.arange(10))
by_itself(lists, 10**6)
theirs = numba.njit(lambda numbers: numbers[1:].copy().sum())
print(len(lists.narrow), lists.wide.view().sum(), theirs(np.arange(10)))
"""


def test_neither_another_kernel_nor_a_users_own_code_gets_a_part_of_ours(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    (program := tmp_path / "program.py").write_text(PROGRAM)
    for _ in ("compiled", "cached"):
        ran = subprocess.run([sys.executable, program], capture_output=True, text=True, check=True)
        assert ran.stdout.split() == ["9", "499999500000", "45"]
