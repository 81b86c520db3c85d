import numpy as np
import pandas as pd
import pytest

from tradetrial.sim.data import load


@pytest.fixture
def read(tmp_path):
    """Load text as if a user had saved it."""

    def read(text, name="prices.csv", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(tmp_path / name, **options)

    return read


@pytest.fixture
def bars():
    """Eighty ordinary daily bars from 2024-01-01, in cents."""
    random = np.random.default_rng(1)
    close = 100 * np.exp(np.cumsum(random.normal(0, 0.01, 80)))
    open_ = np.append(100, close[:-1])
    columns = {
        "open": open_,
        "high": np.maximum(open_, close) + 1,
        "low": np.minimum(open_, close) - 1,
        "close": close,
        "volume": random.integers(900, 1100, 80).astype(float),
    }
    return pd.DataFrame(columns, pd.bdate_range("2024-01-01", periods=80, name="date")).round(2)
