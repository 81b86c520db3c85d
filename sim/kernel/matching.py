"""Which orders and stops a bar sets off, at what price, and in what order."""

import math
from typing import Any

from ..market import CLOSE, HIGH, LOW, OPEN
from . import records as r
from .book import direction, disarm, end, exit_order, is_guarded
from .fills import increase, reduce, shortfall
from .jit import compiled, inlined
from .pricing import TOLERANCE, buying_power, holdings
from .records import NONE, Ledger


@inlined
def _touch(level: float, falling: bool, start: float, low: float, high: float) -> float:
    """The first price at or past `level` from `start`, or NaN. A gap through it gives `start`."""
    if falling:
        return min(start, level) if low <= level * (1 + TOLERANCE) else math.nan
    return max(start, level) if high >= level * (1 - TOLERANCE) else math.nan


@inlined
def _waits(order: Any) -> bool:
    return not order.triggered and (order.stop > 0 or order.trail > 0)


@compiled
def _quote(order: Any, start: float, low: float, high: float) -> float:
    """The price at which a move from `start` through `low` and `high` reaches an order, or NaN."""
    side = direction(order)
    if _waits(order):
        level = order.stop if order.stop > 0 else order.best * (1 + side * order.trail)
        return _touch(level, side < 0, start, low, high)
    return _touch(order.limit, side > 0, start, low, high) if order.limit > 0 else start


@inlined
def _trigger(order: Any, quote: float) -> bool:
    """Set off a reached order, and say whether its limit, if any, lets it trade at `quote`."""
    order.triggered = 1
    return not direction(order) * (quote - order.limit) > quote * TOLERANCE


@inlined
def _stop_level(slot: Any) -> tuple[float, int]:
    """The nearer of a position's fixed and trailing stops."""
    side = math.copysign(1.0, slot.held)
    trailing = slot.best * (1 - side * slot.trail)
    if slot.trail > 0 and not side * (slot.stop - trailing) >= 0:
        return trailing, r.TRAILING_STOP
    return slot.stop, r.STOP_LOSS


@compiled
def _stop_out(ledger: Ledger, symbol: int, origin: int, quote: float) -> None:
    slot = ledger.slots[symbol]
    parent = slot.target_order
    if origin != r.TAKE_PROFIT:
        parent = slot.stop_order if origin == r.STOP_LOSS else slot.trail_order
    number = exit_order(ledger, symbol, origin, parent)
    ledger.orders[number].tried = ledger.account[0].bar
    disarm(ledger, symbol)
    reduce(ledger, number, quote, 0.0)


@inlined
def _stops_at_open(ledger: Ledger, symbol: int) -> None:
    slot, t = ledger.slots[symbol], ledger.account[0].bar
    start, long = slot.price, slot.held > 0
    low, high = ledger.bars[symbol, LOW, t], ledger.bars[symbol, HIGH, t]
    level, origin = _stop_level(slot)
    if _touch(level, long, start, start, start) > 0:
        _stop_out(ledger, symbol, origin, start)
        return
    # A bar that touches both goes to the stop, even if it opened past the target.
    spared = math.isnan(_touch(level, long, start, low, high))
    if spared and _touch(slot.target, not long, start, start, start) > 0:
        _stop_out(ledger, symbol, r.TAKE_PROFIT, start)


@compiled
def cross(ledger: Ledger, field: int, equity: float) -> None:
    """Trade all that can trade at the open or the close: exits, weights, then other entries."""
    t, need, scale = ledger.account[0].bar, 0.0, 1.0
    for phase in range(3):
        if ledger.account[0].working == 0:
            return
        if phase == 1:
            if need == 0:
                continue
            scale = min(1.0, buying_power(ledger) / need)
        for symbol in range(len(ledger.slots)):
            number = ledger.slots[symbol].head
            while number != NONE:
                order, quote = ledger.orders[number], ledger.bars[symbol, field, t]
                if _quote(order, quote, quote, quote) > 0 and _trigger(order, quote):
                    order.tried = t
                    if phase == 0:
                        reduce(ledger, number, quote, equity)
                        adds = direction(order) * ledger.slots[symbol].held >= 0
                        if adds and order.status == r.WORKING and order.basis == r.WEIGHT:
                            need += max(0.0, shortfall(ledger, number, quote, equity))
                    elif (phase == 1) == (order.basis == r.WEIGHT) and _opens(order):
                        increase(ledger, number, quote, equity, scale)
                number = order.next


@inlined
def _opens(order: Any) -> bool:
    return order.action == r.BUY or order.action == r.SHORT


@inlined
def _rank(quote: float, start: float, long: bool) -> float:
    """Order the prices of a bar along its assumed path: against the position first."""
    distance = abs(quote - start) / start
    return distance if (quote <= start) == long or quote == start else 1e9 + distance


@compiled
def _within(ledger: Ledger, symbol: int, equity: float) -> None:
    """Trade one symbol's resting orders and stops between the open and the close."""
    slot, t = ledger.slots[symbol], ledger.account[0].bar
    start, close = ledger.bars[symbol, OPEN, t], ledger.bars[symbol, CLOSE, t]
    low, high = ledger.bars[symbol, LOW, t], ledger.bars[symbol, HIGH, t]
    while True:
        long = slot.held >= 0
        # After an entry within the bar, its best price may already have passed. Only a move as
        # far as the close is certain to have followed.
        gain_low = min(close, slot.since) if slot.entered_within and not long else low
        gain_high = max(close, slot.since) if slot.entered_within and long else high
        first, chosen, origin, quote = math.inf, NONE, NONE, math.nan
        if is_guarded(slot):
            level, kind = _stop_level(slot)
            price = _touch(level, long, slot.since, low, high)
            if math.isnan(price):
                kind = r.TAKE_PROFIT
                price = _touch(slot.target, not long, slot.since, gain_low, gain_high)
            if price > 0:
                first, origin, quote = _rank(price, start, long), kind, price
        number = slot.head
        while number != NONE:
            order = ledger.orders[number]
            if order.tried != t:
                if _opens(order):
                    price = _quote(order, start, low, high)
                else:
                    price = _quote(order, slot.since, gain_low, gain_high)
                if price > 0 and _rank(price, start, long) < first:
                    first, chosen, quote = _rank(price, start, long), number, price
            number = order.next
        if chosen != NONE:
            order = ledger.orders[chosen]
            order.tried, held = t, slot.held
            if _trigger(order, quote):
                reduce(ledger, chosen, quote, equity)
                if order.status == r.WORKING and _opens(order):
                    slot.price = quote
                    increase(ledger, chosen, quote, equity, 1.0)
            if slot.held != held and slot.held * direction(order) > 0:
                # A stop entry is made on the way to the bar's best price, which is still ahead.
                slot.since, slot.entered_within = quote, order.limit > 0
        elif origin != NONE:
            _stop_out(ledger, symbol, origin, quote)
        else:
            break
    if slot.trail > 0:
        slot.best = max(slot.best, gain_high) if slot.held > 0 else min(slot.best, gain_low)
    slot.price = start


@compiled
def _age(ledger: Ledger, symbol: int) -> None:
    """After a bar, move trailing orders along with the price and end those whose time is up."""
    t, number = ledger.account[0].bar, ledger.slots[symbol].head
    while number != NONE:
        order = ledger.orders[number]
        side = direction(order)
        best = ledger.bars[symbol, LOW if side > 0 else HIGH, t]
        if best > 0 and not side * (order.best - best) <= 0:
            order.best = best
        if order.expires != NONE and t >= order.bar + order.expires:
            end(ledger, number, r.TIMED_OUT)
        number = order.next


@compiled
def match(ledger: Ledger) -> None:
    """Run the working orders and the stops through the current bar."""
    account = ledger.account[0]
    t = account.bar
    for symbol in range(len(ledger.slots)):
        slot, start = ledger.slots[symbol], ledger.bars[symbol, OPEN, t]
        if start > 0:
            slot.price, slot.since, slot.entered_within = start, start, 0
    equity = account.cash + holdings(ledger)[0]
    for symbol in range(len(ledger.slots) if account.guarded else 0):
        if is_guarded(ledger.slots[symbol]) and ledger.bars[symbol, OPEN, t] > 0:
            _stops_at_open(ledger, symbol)
    cross(ledger, OPEN, equity)
    for symbol in range(len(ledger.slots) if account.guarded or account.working else 0):
        slot = ledger.slots[symbol]
        if (slot.head != NONE or is_guarded(slot)) and ledger.bars[symbol, OPEN, t] > 0:
            before = buying_power(ledger) if account.working else math.inf
            _within(ledger, symbol, equity)
            if account.working:
                account.reserved += max(0.0, buying_power(ledger) - before)
        if slot.head != NONE:
            _age(ledger, symbol)
    account.reserved = 0.0
