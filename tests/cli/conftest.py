from functools import partial

import pytest

from tests.cli.running import ORDERS, call


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, which holds orders.csv."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.csv").write_text(ORDERS)
    return tmp_path


@pytest.fixture
def paystreak(capsys, folder):
    return partial(call, capsys)
