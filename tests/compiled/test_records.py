import tracemalloc

import numpy as np
import pytest

from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.machine import count_bits, lowest_bit, prefetch, shared_add, shared_read
from paystreak.compiled.records import Int32, Record, Vector


class Pair(Record):
    wide: int
    narrow: Int32
    even: bool


class Source(Record):
    numbers: Vector[Int32]


class Pairs(Record):
    source: Source
    total: int
    pairs: Vector[Pair]
    counts: Vector[int]


@step
def add_pair(state, number):
    pair = state.pairs.push()
    pair.wide = number << 33
    pair.narrow = -number
    pair.even = number % 2 == 0
    state.total += number


@kernel
def fill(state):
    numbers = state.source.numbers
    state.counts.pad(3)
    for index in range(len(numbers)):
        prefetch(numbers, index)
        add_pair(state, numbers[index])
        shared_add(state.counts, 0, count_bits(numbers[index]))
    state.pairs[0] = state.pairs[1]
    state.counts.append(lowest_bit(shared_read(state.counts, 0)))


@kernel
def grow_lent(source):
    source.numbers.append(1)


def test_kernels_grow_vectors_that_python_then_takes():
    state = Pairs(source=Source(numbers=np.arange(1024)))
    fill(state)
    assert state.total == 1023 * 512
    assert state.counts.view().tolist() == [5120, 0, 0, 10]
    pairs = state.pairs.take()
    assert len(state.pairs) == 0
    del state
    assert pairs[[0, 2, 1023]].tolist() == [
        (1 << 33, -1, False),
        (2 << 33, -2, True),
        (1023 << 33, -1023, False),
    ]


def test_a_lent_array_is_never_grown():
    with pytest.raises(MemoryError):
        grow_lent(Source(numbers=np.arange(3)))


def test_python_cannot_call_a_step():
    with pytest.raises(TypeError, match="only compiled code"):
        add_pair(Pairs(), 1)


def test_memory_goes_with_its_record_or_with_the_array_that_took_it():
    source = Source(numbers=np.arange(100_000))
    fill(Pairs(source=source))
    tracemalloc.start()
    kept, taken = Pairs(source=source), Pairs(source=source)
    fill(kept)
    fill(taken)
    array = taken.pairs.take()
    del taken
    held = [tracemalloc.get_traced_memory()[0]]
    del kept
    held.append(tracemalloc.get_traced_memory()[0])
    del array
    held.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert held[0] > 3_200_000 > held[1] > 1_600_000 > 50_000 > held[2]
