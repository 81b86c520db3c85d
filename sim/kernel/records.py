"""The broker's state, and the codes that its records hold. NaN means "not set"."""

from typing import Any, NamedTuple

import numpy as np

NONE = -1

ACTIONS = ("buy", "cover", "sell", "short", "protect", "cancel", "hold")
BUY, COVER, SELL, SHORT, PROTECT, CANCEL, HOLD = range(7)

WHOLE, WEIGHT, CASH_FRACTION, SHARES = range(4)

ORIGINS = ("agent", "stop_loss", "trailing_stop", "take_profit", "margin_call", "delisting")
AGENT, STOP_LOSS, TRAILING_STOP, TAKE_PROFIT, MARGIN_CALL, DELISTING = range(6)

STATUSES = ("working", "filled", "cut", "rejected", "expired", "cancelled")
WORKING, FILLED, CUT, REJECTED, EXPIRED, CANCELLED = range(6)

REASONS = (
    None,
    "there was not enough cash",
    "the size rounds to zero at this price",
    "the position is already at or past this weight",
    "there was no such position",
    "the position was smaller than the order",
    "shorts are switched off",
    "its time ran out",
    "the run ended",
    "a later order replaced it",
    "the agent cancelled it",
    "a split left less than one lot",
    "the symbol was delisted",
    "the account was liquidated",
    "a stop or target closed the position that it was building",
)
(
    DONE,
    NO_CASH,
    ROUNDS_TO_ZERO,
    ALREADY_THERE,
    NOT_HELD,
    HELD_LESS,
    NO_SHORTS,
    TIMED_OUT,
    RUN_ENDED,
    REPLACED,
    WITHDRAWN,
    SPLIT_AWAY,
    DELISTED,
    LIQUIDATED,
    STOPPED_OUT,
) = range(15)

ENTRIES = ("fill", "dividend", "borrow_fee", "interest", "cash_in_lieu")
FILL, DIVIDEND, BORROW_FEE, INTEREST, CASH_IN_LIEU = range(5)

SPLIT, PAYOUT, DELIST = range(3)

EQUITY, CASH, GROSS = range(3)


def _record(floats: str, integers: str) -> np.dtype[np.void]:
    fields = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype(fields, align=True)


ACCOUNT = _record(
    # `power` is what entries may still spend within the bar.
    floats="""cash equity gross power opening_cash traded costs
        rate per_share fixed minimum sales_tax slippage impact volume_cap
        leverage maintenance borrow_fee interest""",
    integers="""bar first orders entries trades working guarded next_event event_bar
        fill_at_close shorts margin commission_hook slippage_hook""",
)
SLOT = _record(
    floats="held price lot last_entry stop target trail best volume_left",
    integers="head trade stop_order target_order trail_order delisted",
)
ORDER = _record(
    # `left` is the shares still to trade, once the order has been sized.
    floats="""size limit stop trail stop_loss take_profit stop_loss_price take_profit_price
        trailing_stop best left filled""",
    integers="""bar decision parent symbol action origin basis expires
        status reason triggered tried next""",
)
ENTRY = _record(
    floats="shares price commission slippage cash", integers="kind bar symbol order trade"
)
TRADE = _record(
    floats="opened opened_value closed closed_value pnl costs",
    integers="symbol side entry_bar exit_bar entry_order exit_order",
)
EVENT = _record(floats="value", integers="bar symbol kind")


class Ledger(NamedTuple):
    account: Any
    """One `ACCOUNT`: the settings, the cash, and how much of each log is in use."""
    slots: Any
    """A `SLOT` a symbol. `head` starts its working orders, which `ORDER.next` links."""
    orders: Any
    entries: Any
    """Everything that moved cash: fills, dividends and fees."""
    trades: Any
    events: Any
    """Splits, dividends and delistings, in time order."""
    bars: Any
    curve: Any
    """Rows `EQUITY`, `CASH` and `GROSS`, with a column for each bar of the run."""
