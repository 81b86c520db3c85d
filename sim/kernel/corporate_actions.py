"""Interest on cash, splits, dividends and delistings. They act before the open of their bar."""

from . import records as r
from .costs import whole_lots
from .fills import close_trade, fill, post
from .jit import compiled
from .order_book import end, end_all, exit_order
from .records import NONE, Ledger


@compiled
def _split(ledger: Ledger, symbol: int, ratio: float) -> None:
    slot = ledger.slots[symbol]
    slot.price /= ratio
    slot.last_entry /= ratio
    slot.stop /= ratio
    slot.target /= ratio
    slot.best /= ratio
    if slot.held != 0:
        trade = ledger.trades[slot.trade]
        trade.opened *= ratio
        trade.closed *= ratio
        due = abs(slot.held) * ratio
        kept = whole_lots(due, min(slot.lot, 1.0))
        slot.held = trade.side * kept
        if due - kept > due * 1e-9:
            trade.closed += due - kept
            trade.closed_value += (due - kept) * slot.price
            post(ledger, r.CASH_IN_LIEU, symbol, trade.side * (due - kept) * slot.price)
        if kept == 0:
            close_trade(ledger, symbol, NONE)
    number = slot.head
    while number != NONE:
        order = ledger.orders[number]
        order.limit /= ratio
        order.stop /= ratio
        order.best /= ratio
        order.stop_loss_price /= ratio
        order.take_profit_price /= ratio
        if order.basis == r.SHARES and not order.left > 0:
            order.left = order.size
        order.left = whole_lots(order.left * ratio, slot.lot)
        if order.left == 0:
            end(ledger, number, r.SPLIT_AWAY)
        number = order.next


@compiled
def _delist(ledger: Ledger, symbol: int) -> None:
    slot = ledger.slots[symbol]
    slot.delisted = 1
    end_all(ledger, symbol, r.DELISTED)
    if slot.held != 0:
        number = exit_order(ledger, symbol, r.DELISTING, NONE)
        fill(ledger, number, -slot.held, slot.price)
        end(ledger, number, r.DONE)


@compiled
def _pay_interest(ledger: Ledger, kind: int, rate: float) -> None:
    account = ledger.account[0]
    # An episode of an environment may start on any bar, and was not there the night before.
    if account.bar == account.first:
        return
    if kind == r.EARN and account.cash > 0:
        post(ledger, r.CASH_INTEREST, NONE, account.cash * rate)
    elif kind == r.SURCHARGE and account.cash < 0:
        account.costs -= account.cash * rate
        post(ledger, r.INTEREST, NONE, account.cash * rate)


@compiled
def apply_events(ledger: Ledger) -> None:
    """Apply the interest, splits, dividends and delistings of the current bar."""
    account = ledger.account[0]
    while ledger.events[account.next_event].bar == account.bar:
        event = ledger.events[account.next_event]
        held = ledger.slots[event.symbol].held
        if event.kind < r.SPLIT:
            _pay_interest(ledger, event.kind, event.value)
        elif event.kind == r.SPLIT:
            _split(ledger, event.symbol, event.value)
        elif event.kind == r.DELIST:
            _delist(ledger, event.symbol)
        elif event.kind == r.RELIST:
            ledger.slots[event.symbol].delisted = 0
        elif held != 0:
            post(ledger, r.DIVIDEND, event.symbol, held * event.value)
        account.next_event += 1
    account.event_bar = ledger.events[account.next_event].bar
