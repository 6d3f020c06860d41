"""What the rest of Paystreak asks of an algorithm."""

from typing import Protocol

from paystreak.engine.sets import Sets
from paystreak.window import Window


class Engine(Protocol):
    """Made for one question and one stream, whose codes and scale hold for its life.

    The one exception: the code of an item that is no longer in the window may go to a new item.
    """

    def slide(self, window: Window) -> None:
        """Move to a window that starts and ends no earlier than the last one.

        Its stream holds every basket that arrived since.
        """

    def answer(self) -> Sets:
        """The window's sets in any order. Under `top`, at least the best ones and their ties."""
