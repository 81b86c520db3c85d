"""When a symbol whose bars have ended counts as delisted."""

import numpy as np

from .market import CLOSE, Delisting, Market

# A symbol with no later bar counts as delisted once both have passed. Until then it may be halted.
DELISTED_AFTER_DAYS, DELISTED_AFTER_BARS = 10, 3


def delistings(market: Market) -> tuple[Delisting, ...]:
    """A market's delistings: those that it records or, with no record, those that its bars show."""
    return lapsed(market, DELISTED_AFTER_DAYS) if market.delistings is None else market.delistings


def lapsed(market: Market, days: int) -> tuple[Delisting, ...]:
    """A delisting for each symbol whose last bar is over `days` before the market's."""
    times, found = market.times, list[Delisting]()
    for row in np.flatnonzero(np.isnan(market.bars[:, CLOSE, -1])).tolist():
        for last in np.flatnonzero(~np.isnan(market.bars[row, CLOSE]))[-1:].tolist():
            bar = int(times.searchsorted(times[last] + np.timedelta64(days, "D"), "right"))
            if (bar := max(bar, last + DELISTED_AFTER_BARS)) < len(times):
                found.append(Delisting(market.symbols[row], times[bar]))
    return tuple(found)


def bars_out(market: Market, delisting: Delisting) -> range:
    """The bars on which a symbol is delisted: up to its next own bar, if it ever has one."""
    start = int(market.times.searchsorted(delisting.time))
    traded = ~np.isnan(market.bars[market.symbols.index(delisting.symbol), CLOSE, start:])
    return range(start, start + int(np.append(traded, True).argmax()))
