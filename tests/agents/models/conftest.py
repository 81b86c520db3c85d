import pytest

from tradetrial.agents.models import traffic


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(traffic, "FIRST_WAIT", 0.001)
