"""What the tests share: outside data, small markets and a loopback model server."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared" / "data"


def shared(name):
    """The path of a file of real market data, or a skip when that data is not there."""
    if not SHARED.is_dir():
        pytest.skip("needs the market data in ../shared, which is not part of the project")
    return SHARED / name
