"""Records and vectors: state that Python and kernels share, passed as one pointer.

    class Row(Record):
        utility: int
        count: Int32

    class Search(Record):
        depth: int
        rows: Vector[Row]   # grows inside kernels
        query: Limits       # another record, by reference

NumPy arrays cannot grow inside a kernel, and passing them about costs time that is felt at a small
node of the search; `benchmarks/records.py` measures that. All fields start as zero or empty.
`lowering.py` teaches Numba these types.
"""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, partial
from operator import attrgetter
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar, get_args, get_origin
from typing import get_type_hints as hints

import numpy as np
from numba import from_dtype
from numba.extending import typeof_impl

from paystreak.compiled.lowering import RecordType, VectorType

T = TypeVar("T")

Int32 = Annotated[int, ctypes.c_int32]
Int16 = Annotated[int, ctypes.c_int16]
Byte = Annotated[int, ctypes.c_uint8]

_SCALARS = {int: ctypes.c_int64, float: ctypes.c_double, bool: ctypes.c_bool}
_BORROWED = -1
_free = ctypes.PYFUNCTYPE(None, ctypes.c_void_p)(("PyMem_RawFree", ctypes.pythonapi))


class _VectorHeader(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_size_t),
        ("size", ctypes.c_int64),
        ("room", ctypes.c_int64),
        ("owned", ctypes.c_size_t),  # The same as `data`, or 0 if that is lent.
    ]

    def clear(self) -> int:
        """Empty the vector at one stroke, and return the address of the memory that it owned.

        The header lets go before anything else takes over. A Ctrl-C in between can then leak the
        memory, but never have it freed twice or used after it was freed.
        """
        owned = self.owned
        self.__init__(0, 0, 0, 0)  # type: ignore[misc]
        return owned


class _Owner:
    """Frees memory when it is dropped, running no Python code: a Ctrl-C there would be ignored."""

    _release: Any = tuple  # Does nothing, for an object that was never finished.

    def __init__(self, release: Callable[[], object]) -> None:
        self._release = release

    __del__ = property(attrgetter("_release"))


class Vector(Generic[T]):
    """A field that holds numbers or plain records, with no negative indexes and no slices.

    Python reads it with `view` or `take`. Assigning an array to the field lends that array to
    kernels, which may write to it but not grow it.
    """

    def __init__(self, header: _VectorHeader, dtype: np.dtype) -> None:
        self._header = header
        self._dtype = dtype

    def __len__(self) -> int:
        return self._header.size

    def view(self) -> np.ndarray:
        """The elements in place: valid while the record lives and until a kernel next runs."""
        return np.frombuffer(self._bytes(), self._dtype)

    def take(self) -> np.ndarray:
        """Move the elements into an array, without a copy, and leave the vector empty."""
        header, memory = self._header, self._bytes()
        assert header.room != _BORROWED
        owned = header.clear()
        memory.owner = _Owner(partial(_free, owned))
        return np.frombuffer(memory, self._dtype)

    def _bytes(self) -> Any:
        memory = ctypes.c_char * (len(self) * self._dtype.itemsize)
        return memory.from_address(self._header.data) if len(self) else memory()

    if TYPE_CHECKING:  # For kernels only. Growth moves the elements: hold no record across it.

        def __get__(self, record: Record, owner: type) -> Vector[T]: ...
        def __set__(self, record: Record, array: np.ndarray) -> None: ...
        def __getitem__(self, index: int) -> T: ...
        def __setitem__(self, index: int, value: T) -> None: ...

        def append(self, value: T) -> None:
            """Add a number at the end."""

        def push(self) -> T:
            """Add a record at the end, for the caller to fill in."""

        def resize(self, size: int) -> None:
            """Set the length. New elements hold anything."""

        def pad(self, size: int) -> None:
            """Grow to at least this length, with zeros."""


class _VectorField:
    def __init__(self, name: str, dtype: np.dtype) -> None:
        self._name, self._slot, self._dtype = name, "_" + name, dtype

    def __get__(self, record: Record, owner: type) -> Vector[Any]:
        return Vector(getattr(record, self._slot), self._dtype)

    def __set__(self, record: Record, array: np.ndarray) -> None:
        array = np.ascontiguousarray(array, self._dtype)
        if owned := getattr(record, self._slot).clear():
            _free(owned)
        record.__dict__[self._name] = array
        address = array.__array_interface__["data"][0]
        setattr(record, self._slot, (address, len(array), _BORROWED, 0))


class _RecordField:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, record: Record, owner: type) -> Record:
        return record.__dict__[self._name]

    def __set__(self, record: Record, other: Record) -> None:
        record.__dict__[self._name] = other
        setattr(record, "_" + self._name, other._address)


@cache
def dtype_of(element: Any) -> np.dtype:
    """The NumPy type of a plain record or a number. Making it anew could swallow a Ctrl-C."""
    return np.dtype(element)


def at_least(array: np.ndarray, size: int) -> np.ndarray:
    """An array that is lent to kernels, or else a longer copy to lend in its place."""
    return array if size <= len(array) else np.concatenate([array, np.zeros(size, array.dtype)])


def _is_record(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, Record)


def _layout(hint: Any) -> tuple[Any, Any]:
    """The C type and the Numba type of a number or a record, held in place."""
    if _is_record(hint):
        return hint, hint._numba_type_
    ctype = get_args(hint)[1] if get_origin(hint) is Annotated else _SCALARS[hint]
    return ctype, from_dtype(np.dtype(ctype))


if TYPE_CHECKING:
    from _ctypes import _PyCStructType as _StructureClass
else:
    _StructureClass = type(ctypes.Structure)


class _RecordClass(_StructureClass):
    def __init__(cls, *definition: Any) -> None:
        super().__init__(*definition)
        if cls.__bases__ == (ctypes.Structure,):
            return
        slots: list[tuple[str, Any]] = []
        fields = []
        for name, hint in hints(cls, include_extras=True).items():
            if get_origin(hint) is Vector:
                element, kind = _layout(get_args(hint)[0])
                slots.append(("_" + name, _VectorHeader))
                kind = VectorType(kind)
                setattr(cls, name, _VectorField(name, dtype_of(element)))
            elif _is_record(hint):
                slots.append(("_" + name, ctypes.c_size_t))
                kind = hint._numba_type_
                setattr(cls, name, _RecordField(name))
            else:
                ctype, kind = _layout(hint)
                slots.append((name, ctype))
            fields.append((name, kind))
        cls._fields_ = slots
        offsets = [getattr(cls, slot).offset for slot, _ in slots]
        cls._owned = [
            at + _VectorHeader.owned.offset
            for (_, ctype), at in zip(slots, offsets, strict=True)
            if ctype is _VectorHeader
        ]
        placed = {name: (at, kind) for (name, kind), at in zip(fields, offsets, strict=True)}
        name = f"{cls.__module__}.{cls.__name__}".removeprefix("paystreak.")
        cls._numba_type_ = RecordType(name, placed, ctypes.sizeof(cls))  # type: ignore[arg-type]


class Record(ctypes.Structure, metaclass=_RecordClass):
    """Subclass it and annotate the fields. Keywords set them."""

    def __init__(self, **fields: Any) -> None:
        self._address = ctypes.addressof(self)
        owned = map(ctypes.c_void_p.from_address, map(self._address.__add__, self._owned))
        self._release = partial(list, map(_free, owned))
        for name, value in fields.items():
            setattr(self, name, value)

    _release, __del__ = _Owner._release, _Owner.__del__


@typeof_impl.register(Record)
def _typeof(record: Record, context: Any) -> RecordType:
    return record._numba_type_
