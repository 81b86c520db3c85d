import numpy as np
import pandas as pd
import pytest

from tradetrial.evals.stats import rank_ic
from tradetrial.sim.errors import SettingError

DAYS = pd.bdate_range("2024-01-01", periods=60)


def test_rank_ic_by_hand():
    prices = pd.DataFrame([[100] * 4, [101, 102, 104, 103], [101, 204, 312, 412]], DAYS[:3])
    scores = pd.DataFrame([[1, 2, 3, 4], [5, 5, 9, None], [1, 2, 3, 4]], DAYS[:3])
    # 1 - 6 * 2 / (4 * 15); then ranks 1.5, 1.5, 3 against 1, 2, 3; then no later price.
    np.testing.assert_allclose(rank_ic(scores, prices), [0.8, 1.5 / 3**0.5, np.nan])
    assert rank_ic(scores, prices, horizon=2).iloc[0] == pytest.approx(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("horizon", [1, 5])
def test_rank_ic_equals_that_of_alphalens(horizon):
    alphalens = pytest.importorskip("alphalens")
    random = np.random.default_rng(0)
    prices = pd.DataFrame(random.lognormal(0, 0.02, (60, 30)).cumprod(0), DAYS)
    prices.iloc[:20, 3] = np.nan
    scores = pd.DataFrame(random.normal(size=prices.shape).round(1), DAYS)
    scores = scores.mask(random.random(scores.shape) < 0.1)
    clean = alphalens.utils.get_clean_factor_and_forward_returns(
        scores.stack().dropna(), prices, periods=[horizon], quantiles=None, bins=1
    )
    theirs = alphalens.performance.factor_information_coefficient(clean).iloc[:, 0]
    np.testing.assert_allclose(rank_ic(scores, prices, horizon).dropna(), theirs, atol=1e-12)


def test_tables_that_share_nothing_are_refused():
    prices = pd.DataFrame(1.0, DAYS, ["A", "B"])
    with pytest.raises(SettingError, match="must share"):
        rank_ic(prices.T, prices)
