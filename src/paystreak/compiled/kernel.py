"""The two decorators that compile code: `kernel` for what Python calls, `step` for the rest.

Compiled code may call steps, and read constants, of its own folder, of the folders around that
below the package's root, and of this one. Numba's cache watches one file a function; ours watches
all of those. That takes private parts of Numba, so `pyproject.toml` names the version.
"""

import hashlib
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import config, types
from numba.core.caching import FunctionCache
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys

from paystreak import progress

F = TypeVar("F", bound=Callable[..., Any])

_HERE = Path(__file__).parent
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL and is cached on disk."""
    dispatcher = _Dispatcher(function, targetoptions=dict(_OPTIONS))
    with suppress(RuntimeError):  # No writable cache directory: compile in each process.
        dispatcher._cache = _FolderCache(function)
    return cast(F, dispatcher)


def step(function: F) -> F:
    """Compile a function that only compiled code calls, as a part of its callers."""
    options = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(F, _Step(function, targetoptions=options))


class _Dispatcher(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a function again for each constant and each width of integer.
        widened = [
            types.int64 if isinstance(arg, types.Integer) else types.unliteral(arg) for arg in args
        ]
        return super().get_call_template(widened, kws)


class _Step(_Dispatcher):
    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.__name__} is a step: only compiled code can call it")


class _FolderCache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        own, *around = Path(inspect.getfile(function)).parents
        folders = own, _HERE, *(folder for folder in around if _HERE.parent in folder.parents)
        self._cache_file._source_stamp = (*map(_digest, folders), config.BOUNDSCHECK)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba would first import all that it takes to compile: a quarter of a small job's time.
        rtsys.initialize(target_context)
        loaded = self._load_overload(sig, target_context)
        if loaded is None:
            progress.compiling()
        return loaded


@cache
def _digest(folder: Path) -> bytes:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).digest()
