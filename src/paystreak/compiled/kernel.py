"""The two decorators that compile code, `kernel` and `step`, and the cache of their machine code.

Numba's own cache watches one file per function, so it would serve stale code after a callee in
another file was edited. It also trusts its files, and stops the job if it cannot write one. Ours
puts that right. It uses a few private parts of Numba, so `pyproject.toml` names the version, and
importing this module fails if one of them has moved.
"""

import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import config, types
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import CompileResult
from numba.core.registry import CPUDispatcher
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.misc.appdirs import user_cache_dir

from paystreak.compiled.linking import KernelCompiler, StepCompiler
from paystreak.model import progress

F = TypeVar("F", bound=Callable[..., Any])

_HERE = Path(__file__).parent
BUILT = _HERE / "built"
"""What was compiled when the package was built. On another processor none of it is used."""

_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_CHECKSUM = 32


def kernel(function: F) -> F:
    """Compile a function that Python calls. It runs without the GIL and is cached on disk."""
    dispatcher = _Kernel(function, targetoptions=dict(_OPTIONS), pipeline_class=KernelCompiler)
    if not isinstance(getattr(dispatcher, "_cache", None), NullCache):
        raise _moved("Dispatcher._cache")
    dispatcher._cache = _DiskCache(function)
    return cast(F, dispatcher)


def step(function: F) -> F:
    """Compile a function that only compiled code calls, as a part of its callers."""
    options = {**_OPTIONS, "no_cpython_wrapper": True}
    return cast(F, _Step(function, targetoptions=options, pipeline_class=StepCompiler))


class _Kernel(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        raise TypeError(f"{self.__name__} is a kernel: only Python can call it")


class _Step(CPUDispatcher):
    def __call__(self, *args: Any) -> Any:
        raise TypeError(f"{self.__name__} is a step: only compiled code can call it")

    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile a function again for each constant and each width of integer.
        widened = [
            types.int64 if isinstance(arg, types.Integer) else types.unliteral(arg) for arg in args
        ]
        return super().get_call_template(widened, kws)

    def add_overload(self, cres: Any) -> None:
        # Numba knows a function's code by its entry point, and a step has none of its own.
        cres = cres._replace(entry_point=object())
        self.targetctx.insert_user_function(cres.entry_point, cres.fndesc, [cres.library])
        self.overloads[tuple(cres.signature.args)] = cres


class _DiskCache(NullCache):
    """One file per kernel, argument types and processor.

    A file starts with a checksum of its machine code and of all the source behind it, so one that
    is damaged is told in the same way as one that is stale: it is compiled again.
    """

    def __init__(self, function: Any) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        file = self._file(sig, target_context)
        for own in (file, BUILT / file.name):
            with suppress(OSError):
                data = own.read_bytes()
                if data[:_CHECKSUM] == self._checksum(data[_CHECKSUM:]):
                    # Numba would first import all that it takes to compile: a quarter of a job.
                    rtsys.initialize(target_context)
                    return CompileResult._rebuild(target_context, *pickle.loads(data[_CHECKSUM:]))
        progress.listener.compiling()
        return None

    def save_overload(self, sig: Any, compiled: Any) -> None:
        assert not compiled.library.has_dynamic_globals, "an address cannot outlive its process"
        code = dumps(compiled._replace(type_annotation=None)._reduce())
        try:
            file = self._file(sig, compiled.target_context)
            draft = file.with_suffix(f".{os.getpid()}")
            try:
                draft.write_bytes(self._checksum(code) + code)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)
        except OSError:
            _say_not_kept()

    def _file(self, sig: Any, target_context: Any) -> Path:
        machine = target_context.codegen().magic_tuple(), sys.version, config.BOUNDSCHECK
        variant = hashlib.sha256(repr([sig, machine]).encode()).hexdigest()[:16]
        name = f"{self._function.__module__}.{self._function.__name__}"
        return _cache_folder() / f"{name}-{variant}.kernel"

    def _checksum(self, code: bytes) -> bytes:
        return hashlib.sha256(self._stamp + code).digest()

    @cached_property
    def _stamp(self) -> bytes:
        """Changes with this folder, the file of any step that the kernel reaches, or a constant."""
        files, constants = {*_HERE.glob("*.py")}, set()
        waiting, seen = [self._function], {self._function}
        while waiting:
            function = waiting.pop()
            files.add(Path(function.__code__.co_filename))
            for name in function.__globals__.keys() & function.__code__.co_names:
                value = function.__globals__[name]
                if isinstance(value, _Step) and value.py_func not in seen:
                    seen.add(value.py_func)
                    waiting.append(value.py_func)
                elif isinstance(value, int | float | bytes | tuple):
                    constants.add(f"{name}={value!r}")
        sources = [*sorted(map(_digest, files)), *sorted(constants), numba.__version__]
        return repr(sources).encode()


@cache
def _digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@cache
def _cache_folder() -> Path:
    """The first that can be written: the user's choice, the install's own, or the user's cache."""
    install = "paystreak-" + hashlib.sha256(bytes(_HERE)).hexdigest()[:16]
    chosen = [Path(config.CACHE_DIR, install)] if config.CACHE_DIR else []
    for folder in [*chosen, _HERE / "__pycache__", Path(user_cache_dir("numba", False), install)]:
        with suppress(OSError):
            folder.mkdir(0o700, parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return _HERE / "__pycache__"  # It may hold what was compiled before it became read-only.


@cache
def _say_not_kept() -> None:
    progress.warn(
        f"Compiled code cannot be saved in {_cache_folder()}, so each run compiles it again."
        " Set NUMBA_CACHE_DIR to a folder that can be written."
    )


def _moved(part: str) -> ImportError:
    return ImportError(
        f"Numba {numba.__version__} has no {part}, which Paystreak needs:"
        " install the version of Numba that Paystreak's requirements name"
    )


for _owner, _name in [
    (CompileResult, "_reduce"),
    (CompileResult, "_rebuild"),
    (NullCache, "load_overload"),
    (NullCache, "save_overload"),
    (CPUDispatcher, "get_call_template"),
    (CPUDispatcher, "add_overload"),
    (JITCodeLibrary, "_optimize_functions"),
    (JITCodeLibrary, "_optimize_final_module"),
    (JITCodeLibrary, "_get_module_for_linking"),
]:
    if not hasattr(_owner, _name):
        raise _moved(f"{_owner.__name__}.{_name}")
