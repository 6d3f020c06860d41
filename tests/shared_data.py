"""Other people's data, which lies outside the project. Tests that need it skip without it."""

import os
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("PAYSTREAK_SHARED", Path(__file__).parents[2] / "shared"))


def shared(name):
    path = SHARED / name
    if not path.exists():
        pytest.skip(f"{name} is not in the shared folder (set PAYSTREAK_SHARED)")
    return path
