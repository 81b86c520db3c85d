"""The briefing: enough of the market and the account that one model call is usually enough."""

import math
from collections.abc import Sequence

from ..sim import Asset
from ..sim.indicators import describe
from .masking.mask import MaskedView
from .prompt_format import number, percent

HEADLINE_CHARACTERS = 1_200
"""The budget for headlines with one symbol. It grows with the root of their number."""

_MOST_DETAILED = 5


def _against(price: float, average: float) -> str:
    return percent(price / average - 1)


def _market(asset: Asset, indicators: Sequence[str], detailed: bool) -> list[str]:
    if not asset.bars:
        return [f"{asset.symbol}: not listed yet."]
    price, fast, slow = asset.price, asset.sma(10), asset.sma(30)
    changes = ", ".join(f"{bars} {percent(asset.change(bars))}" for bars in (1, 5, 20, 60))
    lines = [f"{asset.symbol}: price {number(price)}{'' if asset.trading else ' (no bar now)'}."]
    if detailed:
        lines.append(f"Last closes: {' '.join(number(each) for each in asset.closes(4).tolist())}.")
    lines += [
        f"Change over bars: {changes}.",
        f"MACD histogram {number(asset.macd()[2])}, ATR {percent(asset.atr() / price, '')}, "
        f"yearly volatility {percent(asset.volatility(), '', 0)}, "
        f"price against SMA200 {_against(price, asset.sma(200))}.",
    ]
    lines += [indicator_line(asset, name) for name in indicators]
    strength = "n/a" if math.isnan(asset.rsi()) else f"{asset.rsi():.0f}"
    lines.append(f"SMA10 {number(fast)}, SMA30 {number(slow)}, RSI {strength}.")
    trend = "up" if fast > slow else "down" if fast < slow else "none" if fast == slow else "n/a"
    return [*lines, f"Trend: {trend}."]


def indicator_line(asset: Asset, name: str) -> str:
    """The outputs of an indicator that is written as `ADX` or `ADX(20)`."""
    title, *values = name.replace("(", " ").replace(")", " ").replace(",", " ").split()
    outputs = asset.outputs(describe(title).name, *(_numeric(each) for each in values))
    shown = [f"{'' if key == 'real' else key + ' '}{number(v)}" for key, v in outputs.items()]
    return f"{name}: {', '.join(shown)}."


def _numeric(text: str) -> float:
    return int(text) if text.isdecimal() else float(text)


def _position(asset: Asset) -> str:
    waiting = f" Orders waiting: {len(orders)}." if (orders := asset.orders) else ""
    if not asset.shares or asset.entry_price is None:
        return f"Position: none.{waiting}"
    gain = math.copysign(1, asset.shares) * (asset.price / asset.entry_price - 1)
    parts = [
        f"{'long' if asset.shares > 0 else 'short'}, {abs(asset.shares):.6g} shares",
        f"weight {abs(asset.weight):.2f}",
        f"{percent(gain)} in {asset.held_bars} bars",
    ]
    for name, level in ("stop", asset.stop_loss_price), ("target", asset.take_profit_price):
        parts += [f"{name} at {number(level)}"] if level else []
    return f"Position: {', '.join(parts)}.{waiting}"


def _bar_length(view: MaskedView) -> str:
    names: dict[float, str] = {252: "a day", 365: "a day", 52: "a week", 12: "a month"}
    return names.get(view.bars_a_year, f"1/{view.bars_a_year:.0f} of a year")


def briefing(
    view: MaskedView, *, account: bool = True, feeds: bool = True, indicators: Sequence[str] = ()
) -> str:
    """The market and the account as the text that a model reads before it decides.

    Its length depends on the number of symbols, and never on how long the run has been going.
    `indicators` adds TA-Lib indicators to each symbol, written as `ADX` or `ADX(20)`.
    """
    head = [f"Now: {view.date}. A bar is {_bar_length(view)}."]
    if account:
        gain = percent(view.equity / view.starting_cash - 1)
        head.append(f"Account: equity {view.equity:.0f} ({gain}), cash {view.cash:.0f}.")
    if not math.isnan(view.benchmark_change(1)):
        moves = ", ".join(f"{n} {percent(view.benchmark_change(n))}" for n in (1, 5, 20))
        head.append(f"Benchmark's change over bars: {moves}.")
    parts = ["\n".join(head)]
    if feeds and view.feeds:
        from .feeds import headlines

        parts.append(headlines(view, round(HEADLINE_CHARACTERS * math.sqrt(len(view.assets)))))
    detailed = len(view.assets) <= _MOST_DETAILED
    for asset in view.assets:
        lines = _market(asset, indicators, detailed)
        lines[-1] += f" {_position(asset)}" if account else ""
        parts.append(("\n" if detailed else " ").join(lines))
    return "\n\n".join(filter(None, parts))
