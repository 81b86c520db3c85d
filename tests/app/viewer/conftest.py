from types import SimpleNamespace

import pytest
from fastapi.testclient import TestClient

from support import showcase
from tradetrial.app.viewer.routes import create_app


@pytest.fixture(scope="session")
def shown(tmp_path_factory):
    """The showcase's store, and the ids of its runs. No test changes it."""
    store = tmp_path_factory.mktemp("shown") / "runs"
    return SimpleNamespace(store=store, **showcase.build(store))


@pytest.fixture(scope="session")
def client_of():
    return lambda store: TestClient(create_app(store), base_url="http://localhost")


@pytest.fixture(scope="session")
def client(shown, client_of):
    return client_of(shown.store)
