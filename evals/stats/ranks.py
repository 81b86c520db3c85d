"""The plain rank IC: how well scores ordered the returns that followed them."""

import numpy as np
import pandas as pd

from ...sim.errors import SettingError
from ...sim.market import Floats


def rank_ic(scores: pd.DataFrame, prices: pd.DataFrame, horizon: int = 1) -> "pd.Series[float]":
    """For each row of `scores`, Spearman's correlation with the returns of the next `horizon` bars.

    Both tables have a row for each time and a column for each symbol. A symbol that lacks a score
    or a return is left out of that row, and a row with nothing to rank is NaN.
    """
    if horizon < 1:
        raise SettingError(f"horizon must be 1 bar or more, not {horizon}.")
    if not (prices.index.is_unique and prices.index.is_monotonic_increasing):
        raise SettingError("The prices must have one row for each time, with the oldest first.")
    if (
        scores.columns.intersection(prices.columns).empty
        or not scores.index.isin(prices.index).any()
    ):
        raise SettingError("The scores and the prices must share their times and their symbols.")
    later = (prices.shift(-horizon) / prices - 1).reindex_like(scores)
    said, returns = scores.to_numpy(float, na_value=np.nan), later.to_numpy(float, na_value=np.nan)
    known = np.isfinite(said) & np.isfinite(returns)
    first, second = (centred_ranks(np.where(known, each, np.nan)) for each in (said, returns))
    spread = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    found = np.vecdot(first, second) / np.where(spread > 0, spread, np.nan)
    return pd.Series(found, scores.index, name="rank_ic")


def centred_ranks(values: Floats) -> Floats:
    """Each row's ranks less their mean. Ties share a rank, and NaN gets 0."""
    values = np.ascontiguousarray(np.where(np.isnan(values), np.inf, values))
    # pandas and SciPy rank with a stable sort, which is several times slower.
    ordered, places = np.sort(values), np.arange(values.shape[1], dtype=float)
    known = ordered < np.inf
    ranks = np.tile(places, (len(values), 1))
    same = (ordered[:, 1:] == ordered[:, :-1]) & known[:, 1:]
    if (tied := same.any(axis=1)).any():
        first = np.where(np.pad(same[tied], ((0, 0), (1, 0))), 0, places)
        last = np.where(np.pad(same[tied], ((0, 0), (0, 1))), np.inf, places)
        last = np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
        ranks[tied] = (np.maximum.accumulate(first, axis=1) + last) / 2
    ranks -= (known.sum(axis=1, keepdims=True) - 1) / 2
    found = np.empty(values.shape)
    np.put_along_axis(found, values.argsort(), ranks * known, axis=1)
    return found
