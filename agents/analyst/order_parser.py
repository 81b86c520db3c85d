"""Reading the orders in a model's reply, whether they are JSON or commands such as `BUY(100)`."""

import re
from dataclasses import replace

from ...sim import Proposal, ProposedOrder, View
from ...sim.order_validation import ENTRIES, EXITS, NUMBERS, SIZES
from ..models.json_values import JsonObject, json_object
from .reply_parser import (
    ACTIONS,
    Unusable,
    choice,
    commands,
    empty_proposal,
    find_object,
    mapping,
    number,
)
from .score_parser import read_scores, scores_in_line, without_scores

MOST_ORDERS = 1_000
_FENCE = re.compile(r"^\s*```\w*|```\s*$")
_OPENS = re.compile(r'[^{]*+\{\s*+"reasoning"')
_FRACTIONS = ("weight", "cash_fraction", "stop_loss", "take_profit", "trailing_stop", "trail")
_LIKE_A_SIZE = re.compile("quantity|qty|amount|size|units|shares|weight|percent|pct|fraction|alloc")
_LIKE_A_TRIGGER = re.compile("limit|stop|profit")
_FIGURE = re.compile(r"\$?[0.]*[1-9][\d.,]*( ?%| shares)?")


def read_orders(text: str, view: View) -> Proposal:
    """The proposal in a reply. Raises `Unusable` if it has none, or if it is unclear."""
    try:
        return _proposal(text, view)
    except Unusable:
        if (rest := without_scores(text)) == text:
            raise
        return _proposal(rest, view)


def _proposal(text: str, view: View) -> Proposal:
    answer = find_object(text, "orders") or _lone_order(text)
    if answer is None:
        # Words in the reasoning of a cut answer, such as "HOLD", are no command.
        cut = _OPENS.match(text) and not find_object(text, "reasoning")
        if cut or re.search(r'"orders"\s*:', text):
            raise Unusable("its JSON is broken or cut short")
        return replace(commands(text, view.symbols), scores=scores_in_line(text, view.symbols))
    orders = [answer["orders"]] if isinstance(answer["orders"], dict) else answer["orders"]
    if not isinstance(orders, list) or len(orders) > MOST_ORDERS:
        raise Unusable(f"orders is not a list of at most {MOST_ORDERS}")
    proposal = empty_proposal(answer)
    proposal.orders = [_order(mapping(each, "an order"), view) for each in orders]
    proposal.scores = read_scores(answer.get("scores"), view.symbols)
    return proposal


def _lone_order(text: str) -> JsonObject | None:
    """One order counts only as the whole reply. Else it may be part of a list that was cut off."""
    lone = json_object(_FENCE.sub("", text)) or {}
    if "action" not in lone or "(" in str(lone["action"]):
        return None
    return {**lone, "orders": [lone]}


def _order(written: JsonObject, view: View) -> ProposedOrder:
    only = view.symbols[0] if len(view.symbols) == 1 else None
    symbol = choice(written.get("symbol", only), "the symbol", view.symbols)
    order = ProposedOrder(symbol, choice(written.get("action"), "the action", ACTIONS))
    if order.action == "hold":
        return order
    for name in NUMBERS:
        value = number(written.get(name), name)
        if value and name == "stop_loss" and -1 < value < 0:
            value = -value  # A stop is on the losing side, with or without its sign.
        # Models write 0 for a stop that they do not want.
        setattr(order, name, value if name in SIZES else value or None)
        # A bare 40 may be a percentage, shares or a price. Cut to a cap, it would be none of them.
        fraction = name in _FRACTIONS and (name == "weight" or order.action in ENTRIES)
        bare = fraction and value and value > 1 and "%" not in str(written[name])
        if value and bare and (name != "weight" or value > view.leverage):
            raise Unusable(f"{name} is {value:g}, and must be a fraction: 0.4 means 40%")
    _refuse_unknown_fields(written, sized=any(getattr(order, name) is not None for name in SIZES))
    return order


def _refuse_unknown_fields(written: JsonObject, *, sized: bool) -> None:
    """If ignored, a "quantity" would sell everything and a "limit_price" would pay any price."""
    for key in sorted(written.keys() - {*NUMBERS}):
        counts = _LIKE_A_TRIGGER.search(key) or (not sized and _LIKE_A_SIZE.search(key))
        if counts and _FIGURE.fullmatch(str(written[key])[:40]):
            raise Unusable(f"{key[:40]!r} is not one of the fields that an order was asked for")


def close_whole_holdings(proposal: Proposal, view: View) -> None:
    """Turn a sale of nearly all of a holding into a sale of all of it.

    A model reads a holding rounded, and may drop its fraction, which would then stay open.
    """
    for order in proposal.orders:
        shares: object = getattr(order, "shares", None)
        if type(shares) is float and order.action in EXITS and order.symbol in view.symbols:
            held = abs(view[order.symbol].shares)
            if order.weight is None and 0 < held - shares < max(min(1, held / 100), held / 1e5):
                order.shares = None
