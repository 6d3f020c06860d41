"""Running kernels side by side. They hold no GIL, so plain threads use every core."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def in_parallel(job: Callable[[T], R], parts: Sequence[T]) -> list[R]:
    """Do a short job on each part, each in a thread. This thread takes the first."""
    if len(parts) == 1:
        return [job(parts[0])]
    with ThreadPoolExecutor(len(parts) - 1) as pool:
        others = pool.map(job, parts[1:])
        return [job(parts[0]), *others]
