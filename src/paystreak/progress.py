"""Word of long work, for whoever listens. The command line does; a library call is silent."""


class Listener:
    """Hears nothing. Replace `listener` with a subclass to show progress."""

    def compiling(self) -> None:
        """A kernel is not in the cache, so the next seconds go to compiling it."""

    def searching(self, done: float) -> None:
        """A long search has finished about this share of its classes. 1 means that it ended."""


listener = Listener()


def compiling() -> None:
    listener.compiling()


def searching(done: float) -> None:
    listener.searching(done)
