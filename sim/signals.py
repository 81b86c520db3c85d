"""Strategies written as arrays. The compiled broker runs them without returning to Python."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .bar_data import BarData
from .broker import Broker
from .errors import AgentError
from .indicators import Prices
from .kernel import records as r
from .order_validation import fault
from .proposals import ProposedOrder

_PROBES = 6


@dataclass(slots=True)
class Signals:
    """When flat and `entries` is true, enter; in a position and `exits` is true, leave it.

    Each has one boolean for each bar, or one for all bars. With no size, the symbols get equal
    weights.
    """

    entries: ArrayLike
    exits: ArrayLike = False
    weight: float | None = None
    cash_fraction: float | None = None
    shares: float | None = None
    stop_loss: float | None = None
    take_profit: float | None = None
    trailing_stop: float | None = None
    side: Literal["long", "short"] = "long"
    why_enter: str = "the entry signal is on"
    why_exit: str = "the exit signal is on"

    def at(self, bar: int, within: int = 1) -> "Signals":
        """The signals of one bar as two booleans, or the latest in the last `within` bars."""
        entries, exits = np.asarray(self.entries), np.asarray(self.exits)
        while within > 1 and not (entries[bar] or exits[bar]):
            bar, within = bar - 1, within - 1
        return replace(self, entries=bool(entries[bar]), exits=bool(exits[bar]))

    def entry(self, symbol: str) -> ProposedOrder:
        """The order that opens a position in `symbol`."""
        return ProposedOrder(
            symbol,
            "buy" if self.side == "long" else "short",
            self.weight,
            self.cash_fraction,
            self.shares,
            self.stop_loss,
            self.take_profit,
            trailing_stop=self.trailing_stop,
        )

    def exit(self, symbol: str) -> ProposedOrder:
        """The order that closes the position in `symbol`."""
        return ProposedOrder(symbol, "sell" if self.side == "long" else "cover")

    def plan(self) -> tuple[float, ...]:
        """The side, size and stops as the row of numbers that the kernel takes."""
        sizes = (None, self.weight, self.cash_fraction, self.shares)
        basis = r.WEIGHT if self.weight else r.CASH_FRACTION if self.cash_fraction else r.SHARES
        numbers = sizes[basis], self.stop_loss, self.take_profit, self.trailing_stop
        return (1 if self.side == "long" else -1, basis, *(each or math.nan for each in numbers))


class SignalStrategy(Protocol):
    """A strategy that is written as arrays, for one symbol at a time."""

    def signals(self, prices: Prices) -> Signals:
        """The signals on every bar. Each may depend only on that bar and earlier ones."""
        ...


def _flags(values: ArrayLike, prices: Prices, name: str) -> NDArray[np.bool_]:
    flags = np.asarray(values)
    if flags.dtype != bool or flags.shape not in ((), (len(prices),)):
        raise AgentError(
            f"Signals.{name} must be one boolean for each of the {len(prices)} bars, "
            f"not {flags.dtype} of shape {flags.shape}."
        )
    return flags if flags.ndim else np.full(len(prices), flags)


def _ask(strategy: SignalStrategy, prices: Prices) -> Signals:
    signals = strategy.signals(prices)
    if not isinstance(signals, Signals):  # pyright: ignore[reportUnnecessaryIsInstance]
        raise AgentError(f"signals() must return Signals, not {type(signals).__name__}.")
    if signals.side not in ("long", "short"):
        raise AgentError(f"Signals.side must be 'long' or 'short', not {signals.side!r}.")
    signals.entries = _flags(signals.entries, prices, "entries")
    signals.exits = _flags(signals.exits, prices, "exits")
    if signals.weight is None and signals.cash_fraction is None and signals.shares is None:
        signals.weight = 1 / prices.symbols
    return signals


def _refuse_look_ahead(strategy: SignalStrategy, prices: Prices, whole: Signals) -> None:
    """Signals that use only the past stay the same when the later bars are taken away."""
    ends = {len(prices) // 2, prices.first + 1}
    entries, exits = np.asarray(whole.entries), np.asarray(whole.exits)
    for flags in (entries, exits):
        on = np.flatnonzero(flags[prices.first : -1]) + prices.first + 1
        ends.update(on[:: max(1, len(on) // _PROBES)].tolist())
    for end in sorted(each for each in ends if prices.first < each < len(prices)):
        part = _ask(strategy, prices.head(end))
        same = (entries[:end] == part.entries) & (exits[:end] == part.exits)
        if not same[prices.first :].all() or part.entry("") != whole.entry(""):
            raise AgentError(
                f"{type(strategy).__name__} looks ahead: its signals for {prices.symbol} up to "
                f"bar {end - 1} change when the later bars are removed. Use only past values."
            )


def built_in(strategy: SignalStrategy) -> bool:
    """Whether a strategy is one of tradetrial's own, which are known not to look ahead."""
    return type(strategy).__module__.startswith("tradetrial.")


def as_of(strategy: SignalStrategy, bar_data: BarData, bar: int) -> list[Signals]:
    """Each symbol's signals on one bar, from a copy of the prices up to it."""
    found: list[Signals] = []
    for index in range(len(bar_data.bars)):
        series = bar_data.series(index)
        if series.present[bar]:
            past = series.prices.head(int(series.position[bar]) + 1, copy=True)
            found.append(_ask(strategy, past).at(-1))
        else:
            found.append(Signals(False))
    return found


def compute(strategy: SignalStrategy, bar_data: BarData, *, check: bool = True) -> list[Signals]:
    """Each symbol's signals on the run's calendar. They are off where it has no bar."""
    check = check and not built_in(strategy)
    found: list[Signals] = []
    for index in range(len(bar_data.bars)):
        series = bar_data.series(index)
        signals = _ask(strategy, series.prices)
        if reason := fault(signals.entry(series.prices.symbol)):
            raise AgentError(f"The signals of {type(strategy).__name__} are unusable: {reason}.")
        if check:
            _refuse_look_ahead(strategy, series.prices, signals)
        if not series.complete:
            entries, exits = np.zeros((2, len(bar_data.times)), bool)
            entries[series.own], exits[series.own] = signals.entries, signals.exits
            signals = replace(signals, entries=entries, exits=exits)
        found.append(signals)
    return found


def trade(broker: Broker, signals: list[Signals], due: NDArray[np.bool_], last: int) -> None:
    """Run the broker to the close of bar `last` on each symbol's signals."""
    entries = np.array([each.entries for each in signals])
    exits = np.array([each.exits for each in signals])
    plans = np.array([each.plan() for each in signals], float)
    while not broker.entry_point("follow")(broker.ledger, last, due, entries, exits, plans):
        broker.grow()
