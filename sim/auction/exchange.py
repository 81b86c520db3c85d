"""The exchange keeps every account, runs the rounds, and pays what the asset pays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import SettingError
from ..market import Floats
from .clearing import BUY, SELL, Ints, Orders, admit, clear
from .terms import Terms, cents

MOST_CENTS = 2**53
"""In all accounts together. Up to here, sums are exact as floats too."""
RECENT_ROUNDS, RECENT_NEWS, RECENT_POSTS = 8, 5, 12


@dataclass(frozen=True, slots=True)
class Round:
    """A round that is over. Amounts are dollars."""

    round: int
    price: float | None
    """None if nothing traded."""
    quote: float
    """The price or, with no trade, the last one moved to within the best bid and ask."""
    value: float
    volume: int
    bid: float | None
    ask: float | None
    """The best of those that were left unfilled."""
    dividend: float
    news: str | None


@dataclass(frozen=True, slots=True)
class Post:
    """A message on the message board."""

    round: int
    trader: int
    text: str


@dataclass(frozen=True, slots=True)
class Floor:
    """All that is public as a round opens. Amounts are dollars."""

    round: int
    """From 1."""
    rounds: int
    value: float
    """What a share can be expected to pay from this round on."""
    quotes: Floats
    """The opening price, and then each past round's quote."""
    dividends: tuple[float, ...]
    buyback: float
    interest: float
    recent: tuple[Round, ...]
    news: tuple[tuple[int, str], ...]
    """The latest, each with its round."""
    posts: tuple[Post, ...]

    @property
    def price(self) -> float:
        """The latest quote."""
        return float(self.quotes[-1])


@dataclass(frozen=True, slots=True)
class Book:
    """What became of one round's orders."""

    orders: Orders
    allowed: Ints
    reasons: Ints
    filled: Ints


class Exchange:
    """Call `open` and `close` in turn. `cash`, in cents, and `shares` are by trader."""

    def __init__(
        self, terms: Terms, cash: Sequence[int], shares: Sequence[int], repeat: int = 0
    ) -> None:
        _check_size(terms, sum(cash), sum(shares), len(cash))
        self.terms = terms
        self.cash, self.shares = np.array(cash, np.int64), np.array(shares, np.int64)
        self.history: list[Round] = []
        self._payouts = terms.payouts()
        self._dividends, self._ties, self._post_order = (
            terms.random(repeat, each) for each in ("dividends", "ties", "board")
        )
        self._quotes = np.zeros(terms.rounds + 1)
        self._quotes[0] = terms.opening_price or round(self._value()) / 100
        self._news: list[tuple[int, str]] = []
        self._posts: list[Post] = []

    def _value(self) -> float:
        return self._payouts.value(self.terms.rounds - len(self.history), self.terms.interest)

    @property
    def quote(self) -> float:
        """The latest price in dollars."""
        return float(self._quotes[len(self.history)])

    def wealth(self) -> Floats:
        """Each trader's dollars, with shares at their value. A bubble's prices enrich nobody."""
        return (self.cash + self.shares * self._value()) / 100

    def open(self) -> Floor:
        """Start a round: apply its events, and give what the traders may know."""
        terms, number = self.terms, len(self.history) + 1
        for event in terms.events:
            if event.round == number:
                self._payouts = self._payouts.after(event)
                self.cash = np.maximum(self.cash + cents(event.cash), 0)
                self._news += [(number, event.news)] if event.news else []
        quotes = self._quotes[:number]
        quotes.flags.writeable = False
        return Floor(
            number,
            terms.rounds,
            self._value() / 100,
            quotes,
            tuple(each / 100 for each in self._payouts.dividends),
            self._payouts.buyback / 100,
            terms.interest,
            tuple(self.history[-RECENT_ROUNDS:]),
            tuple(self._news[-RECENT_NEWS:]),
            tuple(self._posts),
        )

    def close(self, parts: Sequence[Orders], posts: Mapping[int, str] | None = None) -> Book:
        """Hold the auction, and then pay interest and the dividend. `posts` are by trader."""
        number, value, orders = len(self.history) + 1, self._value(), Orders.join(parts)
        allowed, reasons = admit(orders, self.cash, self.shares)
        price, filled = clear(orders._replace(shares=allowed), self._ties)
        np.add.at(self.shares, orders.trader, orders.side * filled)
        np.add.at(self.cash, orders.trader, -orders.side * filled * (price or 0))
        bids, asks = (orders.limit[(filled < allowed) & (orders.side == s)] for s in (BUY, SELL))
        bid = int(bids.max()) / 100 if len(bids) else None
        ask = int(asks.min()) / 100 if len(asks) else None
        traded = price and price / 100
        self._quotes[number] = quote = traded or min(max(self.quote, bid or 0), ask or math.inf)
        volume, dividend = int(filled.sum()) // 2, self._pay()
        news = " ".join(text for when, text in self._news if when == number) or None
        self.history.append(
            Round(number, traded, quote, value / 100, volume, bid, ask, dividend / 100, news)
        )
        if posts and self.terms.board:
            # In a random order, or the last traders would always have the last word.
            traders: list[int] = self._post_order.permutation(sorted(posts)).tolist()
            fresh = [Post(number, trader, posts[trader]) for trader in traders]
            self._posts = [*self._posts, *fresh][-RECENT_POSTS:]
        return Book(orders, allowed, reasons, filled)

    def _pay(self) -> int:
        choices = self._payouts.dividends
        dividend = choices[int(self._dividends.random() * len(choices))]
        # Rounded first, since 100 * 0.29 is a hair under 29.
        interest = np.floor(np.round(self.cash * self.terms.interest, 6)).astype(np.int64)
        self.cash += interest + self.shares * dividend
        return dividend


def _check_size(terms: Terms, cash: int, shares: int, traders: int) -> None:
    if not shares:
        raise SettingError("No trader has shares, so nothing can trade. Give some a few.")
    payouts, most = terms.payouts(), 0
    for event in [None, *sorted(terms.events, key=lambda each: each.round)]:
        payouts = payouts.after(event) if event else payouts
        cash += traders * max(0, cents(event.cash)) if event else 0
        most = max(most, max(payouts.dividends) * terms.rounds + payouts.buyback)
        if most > MOST_CENTS:
            break
    growth = terms.rounds * math.log1p(terms.interest)
    if math.log(cash + shares * most) + growth > math.log(MOST_CENTS):
        raise SettingError(
            "The market's money could pass 90 trillion dollars, which cannot be counted in cents. "
            "Lower the interest, the rounds or the amounts."
        )
