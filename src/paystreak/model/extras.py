"""The libraries that only some jobs need, and how to get one that is missing."""

import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from paystreak.model.errors import PaystreakError


class MissingExtraError(PaystreakError, ImportError):
    """A library that this job needs is not installed."""


@contextmanager
def needing(extra: str, job: str) -> Iterator[None]:
    """Turn a failed import of an extra's library into advice on what to install.

    The advice names the libraries and not the extra, so it holds however Paystreak was installed.
    """
    try:
        yield
    except ImportError:
        from importlib.metadata import requires

        marked = (line.partition(";") for line in requires("paystreak") or ())
        wanted = [
            name.strip() for name, _, mark in marked if re.search(rf"['\"]{extra}['\"]", mark)
        ]
        raise MissingExtraError(f"{job} needs: pip install {shlex.join(wanted)}") from None
