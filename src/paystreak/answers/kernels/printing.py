"""Sets as text. Every text format is a list of fields with fixed text between them."""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paystreak.answers.kernels.spelling import Speller, Spelling, follow, look_ahead, spell
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.lowering import element_at
from paystreak.compiled.machine import lowest_bit
from paystreak.compiled.records import Byte, Record, Vector

NAMES, LABELS, PATH, UTILITY, COUNT, PLACE, LEAD, CELLS, NOTHING = range(9)
"""Kinds of field. PATH is the names in the tree's order, which needs no sorting."""

BLOCK = 32
"""Text is copied in whole blocks, so every buffer has this many bytes to spare at its end."""

_POINT, _COMMA, _MINUS, _SPACE = b".,- "
_EIGHT_DIGITS = 10**8


class Texts(Record):
    """Text t is data[starts[t]:starts[t + 1]]."""

    data: Vector[Byte]
    starts: Vector[int]


class Form(Record):
    """What all threads share while they print some sets, which come in segments."""

    spelling: Spelling
    kinds: Vector[int]  # By field.
    widths: Vector[int]  # By field. A number with a width is set for reading, in a column.
    literals: Texts  # What stands before each field, and then what stands between two rows.
    names: Texts  # By rank, each with the separator after it.
    labels: Texts
    separator: int  # Its length.
    scale: int
    decimals: int  # A utility loses its trailing zeros, down to this many decimals.
    segments: Vector[int]  # The first row of each, and then the end of the last.
    openings: Texts  # By segment, also for the empty ones.
    leads: Texts  # By segment, for each of its rows.


class Sheet(Record):
    """One thread's text. The caller gives `text` and `prefix` all the room that they may need."""

    text: Vector[Byte]
    speller: Speller
    cells: Texts  # For each CELLS field in turn, by row of this sheet.
    prefix: Vector[Byte]  # The names along the speller's path.
    prefix_ends: Vector[int]


@intrinsic
def copy_block(typing: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """Copy BLOCK bytes between vectors. At a fixed length that is one move and no call."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        to = element_at(context, builder, target, args[0], args[1])
        origin = element_at(context, builder, source, args[2], args[3])
        cgutils.raw_memcpy(builder, to, origin, ir.IntType(64)(BLOCK), 1)
        return context.get_dummy_value()

    return types.none(target, types.int64, source, types.int64), lower


@intrinsic
def store_word(typing: Any, target: Any, at: Any, word: Any) -> Any:
    """Store eight bytes of a vector at once, lowest first."""

    def lower(context: Any, builder: Any, sig: Any, args: Any) -> Any:
        to = element_at(context, builder, target, args[0], args[1])
        builder.store(args[2], builder.bitcast(to, args[2].type.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.none(target, types.int64, types.int64), lower


@step
def put(text: Vector[Byte], at: int, source: Vector[Byte], start: int, end: int) -> int:
    """Like all that put, it returns where the text now ends."""
    copy_block(text, at, source, start)
    done = BLOCK
    while done < end - start:
        copy_block(text, at + done, source, start + done)
        done += BLOCK
    return at + end - start


@step
def put_text(text: Vector[Byte], at: int, texts: Texts, index: int) -> int:
    return put(text, at, texts.data, texts.starts[index], texts.starts[index + 1])


@step
def put_digits(text: Vector[Byte], at: int, number: int, least: int) -> int:
    """Up to eight digits, with zeros in front to make `least`. They are split within one word."""
    high = number * 109_951_163 >> 40  # Each product and shift here is an exact division.
    word = high | (number - high * 10_000) << 32
    high = word * 10_486 >> 20 & 0x7F_0000_007F
    word = high | (word - high * 100) << 16
    high = word * 103 >> 10 & 0xF_000F_000F_000F
    word = high | (word - high * 10) << 8
    zeros = lowest_bit(word | 1 << 8 * (8 - least)) >> 3
    store_word(text, at, (word | 0x3030_3030_3030_3030) >> 8 * zeros)
    return at + 8 - zeros


@step
def put_whole(text: Vector[Byte], at: int, number: int, least: int) -> int:
    if number < _EIGHT_DIGITS and least <= 8:
        return put_digits(text, at, number, least)
    for power in range(2, -1, -1):
        part = number // _EIGHT_DIGITS**power
        if part > 0 or least > 8 * power:
            at = put_digits(text, at, part, max(least - 8 * power, 1))
            number, least = number - part * _EIGHT_DIGITS**power, 8 * power
    return at


@step
def put_number(text: Vector[Byte], at: int, units: int, decimals: int, width: int) -> int:
    """With a width: at its right edge, and with commas between thousands."""
    text[at] = _MINUS
    first = at + (units < 0)
    end = put_whole(text, first, abs(units), decimals + 1)
    point = end - decimals
    if decimals > 0:
        end = insert(text, point, end, _POINT)
    if width > 0:
        for place in range(point - 3, first, -3):
            end = insert(text, place, end, _COMMA)
        while end < at + width:
            end = insert(text, at, end, _SPACE)
    return end


@step
def insert(text: Vector[Byte], at: int, end: int, mark: int) -> int:
    for place in range(at, end + 1):
        text[place], mark = mark, text[place]
    return end + 1


@step
def put_path(form: Form, sheet: Sheet, at: int, node: int) -> int:
    """In a tree's own order, a set mostly starts with the text of the one before."""
    spelling, path, ends = form.spelling, sheet.speller.path, sheet.prefix_ends
    shared = follow(spelling, sheet.speller, node)
    ends.resize(len(path))
    end = ends[shared - 1] if shared else 0
    for place in range(shared, len(path)):
        rank = spelling.rank_of[spelling.nodes[path[place]].item]
        end = ends[place] = put_text(sheet.prefix, end, form.names, rank)
    return put(sheet.text, at, sheet.prefix, 0, end - form.separator)


@step
def put_items(form: Form, sheet: Sheet, at: int, texts: Texts) -> int:
    ranks = sheet.speller.ranks
    for place in range(len(ranks)):
        at = put_text(sheet.text, at, texts, ranks[place])
    return at - form.separator


@kernel
def print_rows(form: Form, sheet: Sheet, first: int, end: int, opened: int) -> int:
    """Print rows first:end, after `opened` segments have begun. Returns the text's length."""
    text, spelling, at = sheet.text, form.spelling, 0
    for row in range(first, end):
        if row < form.segments[opened]:
            at = put_text(text, at, form.literals, len(form.kinds))
        while row >= form.segments[opened]:
            at = put_text(text, at, form.openings, opened)
            opened += 1
        look_ahead(spelling, row)
        node, spelt, cell = spelling.rows[row], False, row - first
        for field in range(len(form.kinds)):
            at = put_text(text, at, form.literals, field)
            kind, width = form.kinds[field], form.widths[field]
            if kind == PATH:
                at = put_path(form, sheet, at, node)
            elif kind <= LABELS:
                if not spelt:
                    spell(spelling, sheet.speller, node)
                    spelt = True
                at = put_items(form, sheet, at, form.names if kind == NAMES else form.labels)
            elif kind <= PLACE:
                number, decimals = spelling.nodes[node].utility, form.scale
                if kind != UTILITY:
                    place = row - form.segments[opened - 1] + 1
                    number, decimals = spelling.nodes[node].count if kind == COUNT else place, 0
                while decimals > form.decimals and number % 10 == 0:
                    number, decimals = number // 10, decimals - 1
                if decimals == width == 0 and 0 <= number < _EIGHT_DIGITS:
                    at = put_digits(text, at, number, 1)
                else:
                    at = put_number(text, at, number, decimals, width)
            elif kind == LEAD:
                at = put_text(text, at, form.leads, opened - 1)
            elif kind == CELLS:
                at = put_text(text, at, sheet.cells, cell)
                cell += end - first
    return at
