"""Machine code for the records and vectors of `records.py`. Both are one pointer.

Every load and store names what it touches, so LLVM knows that writing an element changes no
field, and keeps fields in registers across loops. Under NUMBA_BOUNDSCHECK indexes are checked.
"""

import operator
import zlib
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.imputils import lower_builtin, lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    bound_function,
    infer_getattr,
    infer_global,
    signature,
)
from numba.extending import NativeValue, models, register_model, unbox

_BYTES = ir.IntType(8).as_pointer()
_WORD = ir.IntType(64)
_DATA, _SIZE, _ROOM, _OWNED = 0, 8, 16, 24


class RecordType(types.Type):
    def __init__(self, name: str, fields: dict[str, tuple[int, Any]], size: int) -> None:
        self.fields, self.size = fields, size
        # Machine code is cached by the names of its types, so another layout needs another name.
        super().__init__(f"{name}#{zlib.crc32(repr(fields).encode()):x}")


class VectorType(types.Type):
    def __init__(self, element: Any) -> None:
        self.element = element
        super().__init__(f"Vector[{element}]")


register_model(RecordType)(models.OpaqueModel)
register_model(VectorType)(models.OpaqueModel)


@unbox(RecordType)
def _unbox_record(kind: Any, record: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(record, "_address")
    pointer = c.pyapi.long_as_voidptr(address)
    c.pyapi.decref(address)
    return NativeValue(pointer)


def _widened(kind: Any) -> Any:
    """Kernels compute in int64 whatever the width that is stored."""
    return types.int64 if isinstance(kind, types.Integer) else kind


@infer_getattr
class _RecordAttributes(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: Any, name: str) -> Any:
        return _widened(record.fields[name][1]) if name in record.fields else None


@infer_getattr
class _VectorMethods(AttributeTemplate):
    key = VectorType

    @bound_function("vector.append")
    def resolve_append(self, vector: Any, args: Any, kws: Any) -> Any:
        return signature(types.none, _widened(vector.element))

    @bound_function("vector.push")
    def resolve_push(self, vector: Any, args: Any, kws: Any) -> Any:
        return signature(vector.element)

    @bound_function("vector.resize")
    def resolve_resize(self, vector: Any, args: Any, kws: Any) -> Any:
        return signature(types.none, types.int64)

    @bound_function("vector.pad")
    def resolve_pad(self, vector: Any, args: Any, kws: Any) -> Any:
        return signature(types.none, types.int64)


def _declare(function: Any, types_of: Callable[[Any], tuple[Any, ...]]) -> None:
    """Type a built-in on vectors. `types_of(element)` gives its result and further arguments."""

    def generic(self: Any, args: Any, kws: Any) -> Any:
        if not isinstance(args[0], VectorType):
            return None
        result, *others = types_of(_widened(args[0].element))
        return signature(result, args[0], *others)

    infer_global(function)(type(function.__name__, (AbstractTemplate,), {"generic": generic}))


_declare(len, lambda element: (types.int64,))
_declare(operator.getitem, lambda element: (element, types.int64))
_declare(operator.setitem, lambda element: (types.none, types.int64, element))


def _tagged(builder: Any, access: Any, what: str) -> Any:
    """Mark a load or store as one of `what`, which overlaps nothing of another name."""
    add = builder.module.add_metadata
    node = add([what, add(["paystreak"]), _WORD(0)])
    access.set_metadata("tbaa", add([node, node, _WORD(0)]))
    return access


def _at(builder: Any, base: Any, offset: Any) -> Any:
    offset = _WORD(offset) if isinstance(offset, int) else offset
    return builder.gep(base, [offset], inbounds=True)


def _load(builder: Any, pointer: Any, stored: Any, what: str) -> Any:
    return _tagged(builder, builder.load(builder.bitcast(pointer, stored.as_pointer())), what)


def _store(builder: Any, pointer: Any, value: Any, what: str) -> None:
    _tagged(builder, builder.store(value, builder.bitcast(pointer, value.type.as_pointer())), what)


def _read(context: Any, builder: Any, pointer: Any, kind: Any, what: str) -> Any:
    model = context.data_model_manager[kind]
    value = model.from_data(builder, _load(builder, pointer, model.get_data_type(), what))
    return context.cast(builder, value, kind, _widened(kind))


def _write(context: Any, builder: Any, pointer: Any, kind: Any, value: Any, what: str) -> None:
    value = context.cast(builder, value, _widened(kind), kind)
    _store(builder, pointer, context.data_model_manager[kind].as_data(builder, value), what)


@lower_getattr_generic(RecordType)
def _get_field(context: Any, builder: Any, record: Any, base: Any, name: str) -> Any:
    offset, kind = record.fields[name]
    pointer = _at(builder, base, offset)
    if isinstance(kind, VectorType):
        return pointer
    return _read(context, builder, pointer, kind, f"{record}.{name}")


@lower_setattr_generic(RecordType)
def _set_field(context: Any, builder: Any, sig: Any, args: Any, name: str) -> None:
    record = sig.args[0]
    offset, kind = record.fields[name]
    value = context.cast(builder, args[1], sig.args[1], _widened(kind))
    _write(context, builder, _at(builder, args[0], offset), kind, value, f"{record}.{name}")


def _width(context: Any, vector: Any) -> Any:
    if isinstance(vector.element, RecordType):
        return _WORD(vector.element.size)
    return _WORD(context.get_abi_sizeof(context.get_data_type(vector.element)))


def _size(builder: Any, header: Any) -> Any:
    return _load(builder, _at(builder, header, _SIZE), _WORD, "size")


def element_at(context: Any, builder: Any, vector: Any, header: Any, index: Any) -> Any:
    """The address of an element."""
    if context.enable_boundscheck:
        cgutils.do_boundscheck(context, builder, index, _size(builder, header))
    data = _load(builder, _at(builder, header, _DATA), _BYTES, "data")
    return _at(builder, data, builder.mul(index, _width(context, vector), flags=["nsw"]))


def _grower(module: Any) -> Any:
    """The function that makes room for `size` elements, and says whether it could."""
    kind = ir.FunctionType(ir.IntType(1), [_BYTES, _WORD, _WORD])
    function = cgutils.get_or_insert_function(module, kind, "paystreak_grow")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("noinline")
        function.attributes.add("cold")
        header, size, width = function.args
        builder = ir.IRBuilder(function.append_basic_block())
        room_at = _at(builder, header, _ROOM)
        lent = builder.icmp_signed("<", _load(builder, room_at, _WORD, "room"), _WORD(0))
        with builder.if_then(lent):
            builder.ret(cgutils.false_bit)
        room = builder.add(builder.add(size, builder.lshr(size, _WORD(1))), _WORD(64))
        realloc = ir.FunctionType(_BYTES, [_BYTES, _WORD])
        data = builder.call(
            cgutils.get_or_insert_function(module, realloc, "PyMem_RawRealloc"),
            [_load(builder, header, _BYTES, "data"), builder.mul(room, width)],
        )
        with builder.if_then(cgutils.is_null(builder, data)):
            builder.ret(cgutils.false_bit)
        _store(builder, header, data, "data")
        _store(builder, _at(builder, header, _OWNED), data, "data")
        _store(builder, room_at, room, "room")
        builder.ret(cgutils.true_bit)
    return function


def _set_size(context: Any, builder: Any, vector: Any, header: Any, size: Any) -> None:
    room = _load(builder, _at(builder, header, _ROOM), _WORD, "room")
    with cgutils.if_unlikely(builder, builder.icmp_signed(">", size, room)):
        grown = builder.call(_grower(builder.module), [header, size, _width(context, vector)])
        with cgutils.if_unlikely(builder, builder.not_(grown)):
            context.call_conv.return_user_exc(builder, MemoryError, ("out of memory",))
    _store(builder, _at(builder, header, _SIZE), size, "size")


@lower_builtin(len, VectorType)
def _len(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    return _size(builder, args[0])


@lower_builtin(operator.getitem, VectorType, types.Integer)
def _getitem(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    element = sig.args[0].element
    pointer = element_at(context, builder, sig.args[0], *args)
    if isinstance(element, RecordType):
        return pointer
    return _read(context, builder, pointer, element, str(element))


@lower_builtin(operator.setitem, VectorType, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    element = sig.args[0].element
    pointer = element_at(context, builder, sig.args[0], args[0], args[1])
    if isinstance(element, RecordType):
        cgutils.raw_memmove(builder, pointer, args[2], _WORD(element.size), 1)
    else:
        _write(context, builder, pointer, element, args[2], str(element))
    return context.get_dummy_value()


@lower_builtin("vector.push", VectorType)
def _push(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    size = _size(builder, args[0])
    _set_size(context, builder, sig.args[0], args[0], builder.add(size, _WORD(1)))
    return element_at(context, builder, sig.args[0], args[0], size)


@lower_builtin("vector.append", VectorType, types.Any)
def _append(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    element = sig.args[0].element
    _write(context, builder, _push(context, builder, sig, args), element, args[1], str(element))
    return context.get_dummy_value()


@lower_builtin("vector.resize", VectorType, types.Integer)
def _resize(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    _set_size(context, builder, sig.args[0], *args)
    return context.get_dummy_value()


@lower_builtin("vector.pad", VectorType, types.Integer)
def _pad(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    vector, (header, size) = sig.args[0], args
    old = _size(builder, header)
    with builder.if_then(builder.icmp_signed(">", size, old)):
        _set_size(context, builder, vector, header, size)
        added = builder.mul(builder.sub(size, old), _width(context, vector))
        cgutils.memset(builder, element_at(context, builder, vector, header, old), added, 0)
    return context.get_dummy_value()
