"""Sets as text. Every text format is a list of fields with fixed text between them."""

from __future__ import annotations

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from paystreak.answers.kernels.spelling import Speller, Spelling, follow, spell
from paystreak.compiled.kernel import kernel, step
from paystreak.compiled.lowering import element_at
from paystreak.compiled.records import Byte, Record, Vector

NAMES, LABELS, PATH, UTILITY, COUNT, PLACE, LEAD, CELLS, NOTHING = range(9)
"""Kinds of field. PATH is the names in the tree's order, which needs no sorting."""

BLOCK = 32
"""Text is copied in whole blocks, so every buffer has this many bytes to spare at its end."""

_ZERO, _POINT, _COMMA, _MINUS, _SPACE = b"0.,- "
_TEN = np.uint64(10)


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
    """One thread's text."""

    text: Vector[Byte]
    speller: Speller
    cells: Texts  # By row of this sheet.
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


@step
def put(text: Vector[Byte], at: int, source: Vector[Byte], start: int, end: int) -> int:
    """Like all that put, it returns where the text now ends."""
    if len(text) < at + end - start + BLOCK:
        text.resize(2 * (at + end - start + BLOCK))
    done = 0
    while done < end - start:
        copy_block(text, at + done, source, start + done)
        done += BLOCK
    return at + end - start


@step
def put_text(text: Vector[Byte], at: int, texts: Texts, index: int) -> int:
    return put(text, at, texts.data, texts.starts[index], texts.starts[index + 1])


@step
def put_number(text: Vector[Byte], at: int, units: int, decimals: int, width: int) -> int:
    """With a width: at its right edge, and with commas between thousands."""
    rest, digits, bound = np.uint64(abs(units)), 1, _TEN
    while rest >= bound:
        digits, bound = digits + 1, bound * _TEN
    whole = max(digits - decimals, 1)
    length = (units < 0) + whole + (width > 0) * ((whole - 1) // 3) + (decimals > 0) + decimals
    end = place = at + max(length, width)
    if len(text) < end:
        text.resize(2 * end)
    for digit in range(-decimals, whole):
        if (digit == 0 and decimals > 0) or (width > 0 and digit > 0 and digit % 3 == 0):
            place -= 1
            text[place] = _COMMA if digit else _POINT
        place -= 1
        text[place], rest = _ZERO + np.int64(rest % _TEN), rest // _TEN
    while place > at:
        place -= 1
        text[place] = _MINUS if units < 0 and place == end - length else _SPACE
    return end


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
        node, spelt = spelling.rows[row], False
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
                at = put_number(text, at, number, decimals, width)
            elif kind == LEAD:
                at = put_text(text, at, form.leads, opened - 1)
            elif kind == CELLS:
                at = put_text(text, at, sheet.cells, row - first)
    return at
