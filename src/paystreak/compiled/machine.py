"""Single machine instructions that Numba has no word for. Only compiled code can call them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paystreak.compiled.lowering import element_at

_WORD = ir.IntType(64)
_INT32 = ir.IntType(32)


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """How many bits of a 64-bit integer are set."""
    return types.int64(word), lambda context, builder, sig, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest set bit of a 64-bit integer that is not 0."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.true_bit)

    return types.int64(word), lower


@intrinsic
def without_lowest_bit(typing: Any, word: Any) -> Any:
    """`word & (word - 1)`, where the subtraction may wrap."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.and_(args[0], builder.sub(args[0], _WORD(1)))

    return word(word), lower


@intrinsic
def scramble(typing: Any, word: Any) -> Any:
    """A hash of an integer whose low bits depend on all of its bits."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(args[0], wide), wide(0x9E3779B97F4A7C15))
        high = builder.trunc(builder.lshr(product, wide(64)), _WORD)
        return builder.xor(high, builder.trunc(product, _WORD))

    return types.int64(types.int64), lower


@intrinsic
def prefetch(typing: Any, vector: Any, index: Any) -> Any:
    """Start loading an element that will be read soon."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        if not context.enable_boundscheck:
            pointer = element_at(context, builder, vector, *args)
            kind = ir.FunctionType(ir.VoidType(), [pointer.type, _INT32, _INT32, _INT32])
            hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
            builder.call(hint, [pointer, _INT32(0), _INT32(3), _INT32(1)])
        return context.get_dummy_value()

    return types.none(vector, types.int64), lower


def _shared(context: Any, builder: Any, sig: Any, args: Any) -> Any:
    pointer = element_at(context, builder, sig.args[0], args[0], args[1])
    return builder.bitcast(pointer, _WORD.as_pointer())


@intrinsic
def shared_read(typing: Any, vector: Any, index: Any) -> Any:
    """Read an element of a `Vector[int]` that another thread may be changing."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        return builder.load_atomic(_shared(context, builder, sig, args), "acquire", 8)

    return types.int64(vector, types.int64), lower


def _atomic(operation: str) -> Any:
    def typed(typing: Any, vector: Any, index: Any, operand: Any) -> Any:
        def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
            pointer = _shared(context, builder, sig, args)
            return builder.atomic_rmw(operation, pointer, args[2], "acq_rel")

        return types.int64(vector, types.int64, types.int64), lower

    return intrinsic(typed)


shared_add = _atomic("add")
"""Add to an element of a `Vector[int]` in one indivisible step, and return what it was."""

shared_max = _atomic("max")
"""Raise an element of a `Vector[int]` in one indivisible step, and return what it was."""
