"""Checks of the data itself: functions are computed again, and static columns are tested."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial

import numpy as np
import pandas as pd

from ...sim.bar_data import BarData
from ...sim.data.derived import derived_names, rederive
from ...sim.market import CLOSE, Floats, Market
from ...sim.returns import symbol_returns
from ...sim.times import Times
from ..formatting import moment
from ..whatifs.table_comparison import differing_cell
from .leaks import Leak
from .perturbations import with_other_future

HORIZON = 30
LEAST_BARS = 60
LEAST_CORRELATION = 0.3
LEAST_Z = 6.0
"""About 120 correlations are tried on a column. Chance reaches this once in millions of columns."""
_OVER_THE_PAST = 0.2
_MOST_BARS = 5_000
_LEAST_FILING_LAG = pd.Timedelta(days=5)


def recomputed_leaks(market: Market, cuts: list[np.datetime64]) -> Iterator[Leak]:
    """Each feature or feed function whose values up to a cut change with the data after it."""
    features, feeds = derived_names(market)
    for time, direction in ((time, direction) for time in cuts for direction in (1, -1)):
        if not features and not feeds:
            return
        other = rederive(market, partial(with_other_future, time=time, direction=direction)).until(
            time
        )
        real, day = market.until(time), _day(time)
        for name in sorted(features):
            was, now = real.features[name], other.features[name]
            apart = ~np.isclose(was, now, rtol=1e-9, atol=1e-12, equal_nan=True)
            if apart.any():
                features.remove(name)
                bar = int(apart.any(axis=0).argmax())
                row, when = int(apart[:, bar].argmax()), real.times[bar]
                message = f"Its value for {real.symbols[row]} on {_day(when)} changes with the data"
                values = (f"{each[row, bar]:.10g}" for each in (was, now))
                source = f"the feature {name}"
                yield Leak(
                    "recomputed data", source, f"{message} after {day}.", when.item(), *values
                )
        for kind in sorted(feeds):
            old, new = real.feeds[kind].rows, other.feeds[kind].rows
            cell = differing_cell(old, new)
            if cell or len(old) != len(new):
                feeds.remove(kind)
                at, column = cell or (min(len(old), len(new)), "known_at")
                values = (str(e[column].iloc[at]) if at < len(e) else "nothing" for e in (old, new))
                known = (old if at < len(old) else new)["known_at"].iloc[at].to_pydatetime()
                message = f"A row that it dates {_day(known)} changes with the data after {day}."
                yield Leak("recomputed data", f"the {kind} feed", message, known, *values)


def bars_before_feed_rows(market: Market, times: Times, most: int) -> list[np.datetime64]:
    """Up to `most` of `times` for each raw feed: the bars that close most shortly before a row.

    A function that dates the row too early shows at such a bar.
    """
    if market.derivation is None:
        return []
    found = bars_before_feed_rows(market.derivation.raw, times, most)
    for feed in market.derivation.raw.feeds.values():
        closes = market.closing_times()
        known: Times = feed.rows["known_at"].to_numpy()
        bars = closes.searchsorted(known) - 1
        within = (bars >= 0) & np.isin(market.times[bars], times)
        nearest = bars[within][(known - closes[bars])[within].argsort(kind="stable")]
        found += list(market.times[list(dict.fromkeys(nearest.tolist()))[:most]])
    return found


def static_leaks(bar_data: BarData, derived: tuple[set[str], set[str]]) -> Iterator[Leak]:
    """Each static column that knows more of the future than an honest signal can.

    `derived` names the features and the feeds that are functions, which are left out.
    """
    market, (derived_features, derived_feeds) = bar_data.market, derived
    if not market.features and not market.feeds:
        return
    returns = symbol_returns(bar_data)
    for name in (each for each in market.features if each not in derived_features):
        values = market.features[name]
        steps = np.diff(values, prepend=np.nan)
        forms = values, steps, np.diff(steps, prepend=np.nan), values / market.bars[:, CLOSE]
        if message := _foretells(forms, returns, HORIZON) or _scaled_by_whole_series(values):
            yield Leak("statistics", f"the feature {name}", message)
    for kind in (each for each in market.feeds if each not in derived_feeds):
        rows = market.feeds[kind].rows
        if "sentiment" in rows and (message := _foretells([_sentiment(market, rows)], returns, 5)):
            yield Leak("statistics", f"the {kind} feed", message.replace("It", "Its sentiment", 1))
        lags = (rows["known_at"] - rows["period_end"]).dropna() if kind == "fundamentals" else ()
        if early := sum(lag < _LEAST_FILING_LAG for lag in lags):
            message = (
                f"{early} of its {len(lags)} filings are dated within {_LEAST_FILING_LAG.days} "
                "days of their period's end, before any company reports."
            )
            yield Leak("dates", f"the {kind} feed", message)


def _sentiment(market: Market, rows: pd.DataFrame) -> Floats:
    """`[symbol, time]`: the mean sentiment of the rows that each close is the first to see."""
    closes = market.closing_times()
    known: Times = rows["known_at"].to_numpy()
    bars = pd.Series(closes.searchsorted(known), rows.index)
    own = (rows["symbol"].isna() | (rows["symbol"] == symbol) for symbol in market.symbols)
    means = (rows.loc[each, "sentiment"].groupby(bars[each]).mean() for each in own)
    return np.array([each.reindex(range(len(market.times))) for each in means])


def _ranks(values: Floats) -> Floats:
    """Each symbol's values as ranks around 0, so that symbols can be pooled."""
    finite = pd.DataFrame(np.where(np.isfinite(values), values, np.nan)[:, -_MOST_BARS:])
    ranks = finite.rank(axis=1, pct=True)
    return ranks.sub(ranks.mean(axis=1), axis=0).to_numpy()


def _correlation(values: Floats, returns: Floats, ahead: int) -> tuple[float, int]:
    now, later = values[:, :-ahead], returns[:, ahead:]
    both = np.isfinite(now) & np.isfinite(later)
    x, y = now[both], later[both]
    size = float(np.sqrt((x @ x) * (y @ y)))
    # Symbols move together, so only the bars count as separate draws.
    return (float(x @ y) / size if size else 0.0), int(both.any(axis=0).sum())


def _foretells(forms: Iterable[Floats], returns: Floats, horizon: int) -> str | None:
    ranked, later = [_ranks(form) for form in forms], _ranks(returns)
    found: list[tuple[float, int, int]] = []
    for ahead in range(1, horizon + 1):
        # Where past returns foretell later ones, an honest column of them does too.
        least = max(LEAST_CORRELATION, abs(_correlation(later, later, ahead)[0]) + _OVER_THE_PAST)
        for rho, bars in (_correlation(form, later, ahead) for form in ranked):
            if bars >= LEAST_BARS and abs(rho) >= max(least, LEAST_Z / bars**0.5):
                found.append((abs(rho), ahead, bars))
    if not found:
        return None
    rho, ahead, bars = max(found)
    return (
        f"It foretells the return {ahead} bar{'s' * (ahead > 1)} later, with a rank correlation of "
        f"{rho:.2f} over {bars:,} bars."
    )


def _scaled_by_whole_series(values: Floats) -> str | None:
    for own in (each[np.isfinite(each)] for each in values):
        if len(np.unique(own)) < LEAST_BARS:
            continue
        deviations = (abs(own.std(ddof=ddof) - 1) for ddof in (0, 1))
        if abs(own.mean()) < 1e-6 and min(deviations) < 1e-6:
            return "Its mean is exactly 0 and its deviation 1: it was scaled by the whole series."
        if (
            own.max() == 1
            and own.min() in (0, -1)
            and (own == 1).sum() == (own == own.min()).sum() == 1
        ):
            return f"It touches {own.min():g} and 1 once each: it was scaled by the whole series."
    return None


def _day(time: np.datetime64 | datetime) -> str:
    return moment(pd.Timestamp(time).floor("s"))
