"""A market cut to the span of one run: the broker's bars, and each symbol's series."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import calendar
from .delisting import DELISTED_AFTER_DAYS, bars_out, delistings
from .errors import DataError
from .indicators import Prices
from .kernel import records
from .kernel.metrics import Basis
from .market import CLOSE, VOLUME, Floats, Market
from .risk_free import RiskFree
from .settings import Settings


def _no_overlap(benchmark: Market) -> DataError:
    return DataError(f"The benchmark {benchmark.symbols[0]} has no bars in the span of the run.")


def cut(market: Market, settings: Settings) -> tuple[Market, int]:
    """The market without what a run may not use, and the index of the run's first bar in it."""
    start, end = settings.span()
    times = market.times
    first = 0 if start is None else int(times.searchsorted(np.datetime64(start, "us")))
    stop = len(times) if end is None else int(times.searchsorted(np.datetime64(end, "us"), "right"))
    if first >= stop:
        have = " to ".join(str(pd.Timestamp(time).date()) for time in times[[0, -1]])
        span = f"{settings.start or 'the start'} to {settings.end or 'the end'}"
        raise DataError(f"There are no bars from {span}: the data runs from {have}.")
    if market.benchmark and market.benchmark.times[0] > times[stop - 1]:
        raise _no_overlap(market.benchmark)
    if stop < len(times) or market.feeds or market.benchmark or market.risk_free:
        market = market.until(times[stop - 1])
    skip = 0 if settings.warmup is None else max(0, first - settings.warmup)
    if skip:

        def later(values: Floats | None) -> Floats | None:
            return None if values is None else np.ascontiguousarray(values[..., skip:])

        market = replace(
            market,
            times=market.times[skip:],
            bars=later(market.bars),
            dividends=later(market.dividends),
            splits=later(market.splits),
            adjustments=later(market.adjustments),
            features={name: later(values) for name, values in market.features.items()},
        )
    return market, first - skip


class SymbolSeries:
    """One symbol on the run's calendar."""

    def __init__(self, bar_data: "BarData", index: int) -> None:
        self._bar_data, self._index = bar_data, index
        bars = bar_data.bars[index]
        self.present = ~np.isnan(bars[CLOSE])
        self.complete = bool(self.present.all())
        self.own: slice | NDArray[np.intp] = (
            slice(None) if self.complete else np.flatnonzero(self.present)
        )
        """The indices of the symbol's own bars in the calendar."""
        first = int(np.count_nonzero(self.present[: bar_data.first]))
        self.anchor = max(0, first - 1 + int(self.present[bar_data.first]))
        """Its latest own bar when the run starts, or its first if it is listed later."""
        bars = np.ascontiguousarray(bars[:, self.own])
        self.splits, self.units = self._factors(bars[CLOSE])
        """On each own bar, how many shares one share at the run's start has become: by splits
        alone, and with dividends reinvested too. None if the market has neither."""
        if self.units is not None and self.splits is not None:
            bars = np.vstack([bars[:VOLUME] * self.units, bars[VOLUME] / self.splits])
        self.bars = bars
        market = bar_data.market
        features = {name: each[index, self.own].copy() for name, each in market.features.items()}
        self.prices = Prices(market.symbols[index], len(market.symbols), bars, features, first)
        self._restated = (1.0, 1.0), self.prices

    def _factors(self, closes: Floats) -> tuple[Floats, Floats] | tuple[None, None]:
        market = self._bar_data.market
        if (market.splits is None and market.dividends is None) or not len(closes):
            return None, None
        ratios: Floats = np.ones(len(closes))
        if market.splits is not None:
            ratios = market.splits[self._index].cumprod()[self.own]
        units: Floats = ratios
        if market.dividends is not None:
            paid = market.dividends[self._index, self.own]
            units = ratios * (1 + paid / closes).cumprod()
        return ratios / ratios[self.anchor], units / units[self.anchor]

    def restated(self, bar: int) -> Prices:
        """The same series in the units of one of its own bars."""
        if self.units is None or self.splits is None or bar < 0:
            return self.prices
        units = float(self.units[bar]), float(self.splits[bar])
        if units != self._restated[0]:
            own, scale = self.prices, np.array([*[1 / units[0]] * VOLUME, units[1]])
            bars = self.bars * scale[:, None]
            self._restated = units, Prices(own.symbol, own.symbols, bars, own.features, own.first)
        return self._restated[1]

    @cached_property
    def rebased(self) -> Prices:
        """The same series with the price, and the recent volume, at 100 when the run starts."""
        bars, own = self.bars.copy(), self.prices
        if len(own):
            bars[:VOLUME] *= 100 / own.close[self.anchor]
            traded = np.flatnonzero(own.volume > 0)
            known = traded[: max(1, int(traded.searchsorted(self.anchor, "right")))][-20:]
            bars[VOLUME] *= 100 / own.volume[known].mean() if len(known) else 1
        return Prices(own.symbol, own.symbols, bars, own.features, own.first)

    @cached_property
    def position(self) -> NDArray[np.int64]:
        """For each bar of the calendar, the symbol's latest own bar, or -1 before its first."""
        return np.cumsum(self.present) - 1

    def on_calendar(self, values: Floats) -> Floats:
        """Carry values on own bars forward over the bars that the symbol lacks."""
        return values if self.complete else np.append(values, np.nan)[self.position]


class BarData:
    """The bars of one run, warm-up included. `first` is the index of the run's first bar."""

    def __init__(self, market: Market, settings: Settings) -> None:
        self.market, self.first = cut(market, settings)
        self.times = self.market.times
        self.bars = np.ascontiguousarray(self._adjusted(), float)
        self._series: dict[int, SymbolSeries] = {}
        self._interest = settings.interest

    def _adjusted(self) -> Floats:
        bars, adjustments = self.market.bars, self.market.adjustments
        if adjustments is None:
            return bars
        # Anchored at each symbol's first bar of the run, so later actions cannot show in the level.
        present = ~np.isnan(bars[:, CLOSE])
        seen = np.cumsum(present, axis=1)
        anchors = (seen >= np.maximum(seen[:, [self.first]], 1)).argmax(axis=1)
        anchor = np.nan_to_num(adjustments[np.arange(len(bars)), anchors], nan=1.0)
        scaled = bars.copy()
        scaled[:, :VOLUME] *= np.nan_to_num(adjustments / anchor[:, None], nan=1.0)[:, None]
        return scaled

    def series(self, index: int) -> SymbolSeries:
        """The series of the symbol at `index` in the market's symbols."""
        if (found := self._series.get(index)) is None:
            found = self._series[index] = SymbolSeries(self, index)
        return found

    @cached_property
    def bars_a_year(self) -> float:
        """How many bars make a year, such as 252 for daily bars of stocks."""
        return calendar.bars_a_year(calendar.typical(self.times, self.first))

    def lots(self, settings: Settings) -> float | Sequence[float]:
        """The step in which each symbol trades; 0 for fractions."""
        if settings.lot or settings.fractional is not None:
            return settings.lot or float(not settings.fractional)
        usual, every = calendar.trades_every_day(self.times), range(len(self.bars))
        return [
            float(not (usual if own.complete else calendar.trades_every_day(self.times[own.own])))
            for own in map(self.series, every)
        ]

    @cached_property
    def events(self) -> NDArray[np.void]:
        """The run's interest, splits, dividends and delistings. The last row is an end marker."""
        rows: list[tuple[float, int, int, int]] = [(0.0, len(self.times), 0, 0)]
        actions = (records.SPLIT, self.market.splits, 1), (records.PAYOUT, self.market.dividends, 0)
        for kind, values, nothing in actions:
            if values is not None:
                symbols, bars = np.nonzero(values[:, self.first :] != nothing)
                for symbol, bar in zip(symbols.tolist(), (bars + self.first).tolist(), strict=True):
                    rows.append((values[symbol, bar], bar, symbol, kind))
        for each in delistings(self.market):
            out, symbol = bars_out(self.market, each), self.market.symbols.index(each.symbol)
            if out.stop > self.first:
                rows.append((0.0, max(out.start, self.first), symbol, records.DELIST))
                rows += [(0.0, out.stop, symbol, records.RELIST)] * (out.stop < len(self.times))
        rows.sort(key=lambda row: (row[1], row[3], row[2]))
        events = np.array(rows, records.EVENT)
        if self.risk_free is None:
            return events
        # Nobody lends for less than the risk-free rate, so a loan is topped up to it.
        charged = RiskFree.constant(self._interest).returns(self.times[self.first :])
        surcharge = self._rate_events(records.SURCHARGE, np.maximum(self.risk_free - charged, 0))
        events = np.concatenate(
            [self._rate_events(records.EARN, self.risk_free), surcharge, events]
        )
        return events[np.argsort(events["bar"], kind="stable")]

    def _rate_events(self, kind: int, rates: Floats) -> NDArray[np.void]:
        bars = np.flatnonzero(rates)
        events = np.zeros(len(bars), records.EVENT)
        events["kind"], events["bar"], events["value"] = kind, bars + self.first, rates[bars]
        return events

    @property
    def risk_free(self) -> Floats | None:
        """What cash earns into each bar of the run, from 0 at its first. None with no rate."""
        # Counted from the end, since a copy for an environment's episode has a later `first`.
        earned, bars = self._earned, len(self.times) - self.first
        return None if earned is None else np.append(0.0, earned[len(earned) - bars + 1 :])

    @cached_property
    def _earned(self) -> Floats | None:
        rate = self.market.risk_free
        return rate and rate.returns(self.times[self.first :])

    @property
    def basis(self) -> Basis:
        """What the kernel measures a run by."""
        levels = np.empty(0) if self.benchmark is None else self.benchmark[self.first :]
        return self.bars_a_year, levels, np.empty(0) if self.risk_free is None else self.risk_free

    @cached_property
    def benchmark(self) -> Floats | None:
        """The benchmark's level on each bar, dividends included, and NaN outside its own span."""
        if (market := self.market.benchmark) is None:
            return None
        name = market.symbols[0]
        if market.intraday != self.market.intraday:
            raise DataError(f"The benchmark {name} and the prices must both be daily or intraday.")
        if not len(market.times) or market.times[-1] < self.times[self.first]:
            raise _no_overlap(market)
        series = BarData(market, Settings()).series(0)
        latest = market.times.searchsorted(self.times, "right") - 1
        levels = np.append(series.on_calendar(series.prices.close), np.nan)[latest]
        levels[self.times > market.times[-1] + np.timedelta64(DELISTED_AFTER_DAYS, "D")] = np.nan
        for lapse in market.delistings or ():
            levels[(self.times >= lapse.time) & (market.times[latest] < lapse.time)] = np.nan
        return levels
