import pytest

from tradetrial.agents.models import throttle


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(throttle, "FIRST_WAIT", 0.001)
