"""Alpha against factor returns, beside statsmodels and on returns whose true alpha is known."""

import json

import numpy as np
import pandas as pd
import pytest

from support import shared
from support.markets import FREE
from tradetrial import evals
from tradetrial.agents import buy_and_hold, sma_cross
from tradetrial.sim import backtest

DAYS = pd.bdate_range("2020-01-01", "2023-12-31", name="date")
_RANDOM = np.random.default_rng(7)
FACTORS = pd.DataFrame(_RANDOM.normal(0, 0.01, (len(DAYS), 2)), DAYS, ["Mkt-RF", "SMB"])
FACTORS["RF"] = 0.0001
NOISE = _RANDOM.normal(0, 0.002, len(DAYS))
RETURNS = FACTORS["RF"] + 0.2 / 252 + 1.3 * FACTORS["Mkt-RF"] - 0.4 * FACTORS["SMB"] + NOISE
CLOSES = (100 * (1 + RETURNS).cumprod()).rename("close")


def held(closes, **settings):
    return backtest(buy_and_hold(), closes, fill="close", fractional=True, **FREE, **settings)


def judged(results, factors):
    return evals.compare({"own": results}, factors=factors)


def require_equal_to_statsmodels(found, returns, factors, lags, a_year=252, name="own"):
    from statsmodels.regression.linear_model import OLS

    rows = pd.concat([returns.rename("own"), factors], axis=1, join="inner").dropna()
    design = rows.drop(columns=["own", "RF"]).assign(alpha=1 / a_year)
    errors = {"maxlags": lags, "use_correction": True}
    peer = OLS(rows["own"] - rows["RF"], design).fit(cov_type="HAC", cov_kwds=errors, use_t=True)
    expected = pd.concat([peer.params, peer.bse, peer.conf_int(), peer.pvalues], axis=1)
    terms = found.factors.query("name == @name").set_index("factor").loc[design.columns]
    ours = terms[["value", "error", "low", "high", "p_value"]].to_numpy(float)
    np.testing.assert_allclose(ours, expected, rtol=1e-8, atol=1e-12)
    row = found[name]
    alpha = row.factor_alpha, row.factor_alpha_low, row.factor_alpha_high, row.factor_alpha_p
    assert alpha == pytest.approx(expected.loc["alpha"].iloc[[0, 2, 3, 4]].tolist())
    assert row.factor_r_squared == pytest.approx(peer.rsquared)


def compounded(factors, ends):
    return (1 + factors).cumprod().loc[ends].pct_change()


def test_a_known_alpha_is_found_and_equals_statsmodels():
    found = judged(held(CLOSES), FACTORS)
    require_equal_to_statsmodels(found, CLOSES.pct_change(), FACTORS, lags=6)
    assert 0.15 < found["own"].factor_alpha_low < 0.2 < found["own"].factor_alpha_high < 0.25
    assert found.factors["value"].tolist()[1:3] == pytest.approx([1.3, -0.4], abs=0.02)
    assert "cash earned nothing" in " ".join(found.notes)


def test_a_weekend_of_crypto_is_compounded_into_monday():
    closes = CLOSES.asfreq("D").interpolate()
    found = judged(held(closes), FACTORS)
    require_equal_to_statsmodels(found, CLOSES.pct_change(), FACTORS, lags=6)
    assert found["own"].factor_days == len(closes) - 1


def test_factors_are_compounded_over_a_foreign_holiday():
    closes = CLOSES.drop(DAYS[5::20])
    found = judged(held(closes), FACTORS)
    require_equal_to_statsmodels(found, closes.pct_change(), compounded(FACTORS, closes.index), 6)


def test_monthly_factors_use_the_whole_months():
    ends = pd.date_range("2020-01", "2023-12-31", freq="BME")
    monthly = compounded(FACTORS, ends)
    found = judged(held(CLOSES, end="2023-12-15"), monthly.to_period("M"))
    require_equal_to_statsmodels(found, CLOSES[ends[:-1]].pct_change(), monthly, 3, a_year=12)


def test_no_return_crosses_the_gap_between_two_periods():
    found = judged([held(CLOSES, start=year, end=year) for year in (2020, 2022)], FACTORS)
    returns = pd.concat([CLOSES[year].pct_change() for year in ("2020", "2022")])
    require_equal_to_statsmodels(found, returns, FACTORS, lags=5)


def test_missing_factor_days_are_left_out_and_counted():
    factors = FACTORS[:300].drop(DAYS[200:230])
    factors.iloc[100, 0] = -99.99
    found = judged(held(CLOSES), factors)
    usable = factors.drop(DAYS[[100, 230]])
    require_equal_to_statsmodels(found, CLOSES.pct_change(), usable, lags=4)
    assert found["own"].factor_days == 267


def test_too_few_shared_days_give_a_note_and_no_alpha():
    found = judged(held(CLOSES, start=2023), FACTORS[:"2022"])
    assert found["own"].factor_alpha is None
    assert found.factors.empty
    assert "shares 0 returns with the factors, and needs 23" in " ".join(found.notes)


def test_a_suite_stores_and_prints_its_factors(tmp_path):
    CLOSES.to_csv(tmp_path / "X.csv")
    FACTORS.to_csv(tmp_path / "factors.csv")
    (tmp_path / "suite.yaml").write_text(
        "agents: [sma_cross, cash]\ndata: X.csv\nfactors: factors.csv\nrisk_free: factors.csv\n"
        "end: 2020\nthresholds: {factor_alpha: {max: 100%}}"
    )
    found = evals.evaluate(tmp_path / "suite.yaml", store=tmp_path / "runs")
    assert set(found.factors["name"]) == {"sma_cross", "buy_and_hold"}
    assert [each.met for each in found.checks] == [True, False]
    assert "cash earned nothing" not in " ".join(found.notes)
    assert "| Agent | Alpha | p |" in found.to_markdown()
    assert len(json.loads(json.dumps(found.to_dict()))["factors"]) == 6
    assert evals.open_suite(store=tmp_path / "runs").factors.equals(found.factors)
    assert len(evals.sql("select * from factors", store=tmp_path / "runs")) == 6


def test_alpha_against_frenchs_files_equals_statsmodels():
    files = sorted(shared("factors").glob("*.csv"))
    tables = [
        pd.read_csv(file, skiprows=skip, skipfooter=2, index_col=0, engine="python")
        for file, skip in zip(files, (13, 4), strict=True)
    ]
    factors = pd.concat(tables, axis=1).rename(columns=str.strip) / 100
    factors.index = pd.to_datetime(factors.index.astype(str), format="%Y%m%d")
    result = backtest(sma_cross(), shared("prices/SPY.csv"), start=2011, end=2023)
    returns = result.equity.set_index("time")["equity"].pct_change()
    require_equal_to_statsmodels(judged(result, files), returns, factors, lags=8)
