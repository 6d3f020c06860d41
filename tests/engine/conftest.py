import pytest

from paystreak.engine.search import database, fresh


@pytest.fixture(params=[1, 2, 3])
def threads(request, monkeypatch):
    """Even the smallest search is shared out, and pauses at every step."""
    monkeypatch.setattr(fresh, "_SOLO_WORK", 1)
    monkeypatch.setattr(fresh, "SLICE", 40)
    monkeypatch.setattr(database, "_LINES_A_THREAD", 5)
    return request.param
