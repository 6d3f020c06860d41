"""Tables on a terminal: in colour, and wrapped between items to fit its width."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import BinaryIO

from rich.cells import cell_len
from rich.console import Console

from paystreak.answers.blocks import Block
from paystreak.answers.table import GAP, Look, table_text

MOST_ROWS = 1_000
"""A longer table scrolls by unread, so it gets no colours and no wrapping."""

BOLD, DIM, RED, GREEN, TITLE = (f"\x1b[{code}m{{}}\x1b[0m" for code in (1, 2, 31, 32, "1;36"))

# Names come with their control characters spelt out, so these marks are all ours.
_FIRST, _BREAK = "\x1e", "\x1f"
_LOOK = Look(
    title=TITLE,
    header=BOLD,
    aside=DIM,
    entered=GREEN,
    left=RED,
    first_item=_FIRST,
    next_item=_BREAK + "+ ",
    parts=_BREAK + "= ",
)
_COLOUR = re.compile("\x1b\\[[0-9;]*m")
_NARROWEST = 24  # With less room than this beside the numbers, items go under them.


def screen_rows(block: Block, width: int) -> Iterator[str]:
    """Titles, headers and rows with ANSI colours. A row that is wrapped holds line breaks."""
    for line in table_text(block, _LOOK).split("\n")[:-1]:
        numbers, is_row, items = line.partition(_FIRST)
        yield _wrapped(numbers + GAP, items.split(_BREAK), width) if is_row else line


def show(block: Block, terminal: BinaryIO) -> None:
    console = Console(force_terminal=True)
    text = "".join(row + "\n" for row in screen_rows(block, console.width))
    is_plain = console.no_color or console.is_dumb_terminal
    terminal.write((_COLOUR.sub("", text) if is_plain else text).encode())


def _wrapped(numbers: str, items: list[str], width: int) -> str:
    indent = _length(numbers)
    lines = [numbers + items[0]]
    if indent > width - _NARROWEST:
        indent = 2 * len(GAP)
        lines = [numbers.rstrip(), " " * indent + items[0]]
    for item in items[1:]:
        if _length(f"{lines[-1]} {item}") > width:
            lines.append(" " * (indent - 1))
        lines[-1] += f" {item}"
    return "\n".join(lines)


def _length(text: str) -> int:
    return cell_len(_COLOUR.sub("", text))
