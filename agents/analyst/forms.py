"""A form is the shape of an analyst's answer: how to ask for it, and how to read it."""

import re
from dataclasses import dataclass
from typing import Any, Protocol, cast

from ...sim import Proposal, ProposedOrder, View
from ...sim.order_validation import ENTRIES, EXITS, NUMBERS, SIZES
from ..models.json_values import json_object
from ..prompts.templates import render
from .reply_parser import Unusable, choice, commands, find_object, heading, mapping, number

MOST_ORDERS = 1_000
_FENCE = re.compile(r"^\s*```\w*|```\s*$")
_OPENS = re.compile(r'[^{]*+\{\s*+"reasoning"')
_FRACTIONS = ("weight", "cash_fraction", "stop_loss", "take_profit", "trailing_stop", "trail")
_LIKE_A_SIZE = re.compile("quantity|qty|amount|size|units|shares|weight|percent|pct|fraction|alloc")
_LIKE_A_TRIGGER = re.compile("limit|stop|profit")
_FIGURE = re.compile(r"\$?[0.]*[1-9][\d.,]*( ?%| shares)?")


@dataclass(frozen=True)
class Example:
    situation: str
    answer: str


class Form(Protocol):
    def instructions(self, view: View, as_text: bool) -> str: ...

    def examples(self, view: View, as_text: bool) -> list[Example]: ...

    def schema(self, view: View) -> dict[str, Any]: ...

    def read(self, text: str, view: View) -> Proposal:
        """The proposal in a reply, or raise `Unusable`."""
        ...


def closed_object(properties: dict[str, Any], *optional: str) -> dict[str, Any]:
    required = [name for name in properties if name not in optional]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def answer_schema(title: str, **properties: Any) -> dict[str, Any]:
    """Reasoning stands first, so that a model writes it before it commits itself."""
    head = {"reasoning": {"type": "string"}, "confidence": {"type": "number"}}
    return {"title": title, **closed_object(head | properties)}


def one_of(choices: Any) -> dict[str, Any]:
    return {"type": "string", "enum": list(choices)}


@dataclass(frozen=True)
class OrdersForm:
    """The answer is a list of orders."""

    def instructions(self, view: View, as_text: bool) -> str:
        named = "symbol, " if len(view.symbols) > 1 else ""
        return render("orders", text=as_text, shorts=view.shorts, named=named)

    def examples(self, view: View, as_text: bool) -> list[Example]:
        lines = [] if as_text else render("examples", symbol=view.symbols[0]).splitlines()
        return [Example(*pair) for pair in zip(lines[::2], lines[1::2], strict=True)]

    def worked_examples(self, view: View) -> list[Example]:
        """A few hundred million parameters follow no instructions, but do imitate. These teach
        plain trend following, so only the `local` models get them."""
        lines = render("worked", symbol=view.symbols[0]).splitlines()
        starts = range(0, len(lines), 3)
        return [Example("\n".join(lines[at : at + 2]), lines[at + 2]) for at in starts]

    def schema(self, view: View) -> dict[str, Any]:
        actions = ["buy", "sell", "hold", *(["short", "cover"] if view.shorts else [])]
        sizes = {name: {"type": "number"} for name in ("weight", "stop_loss", "take_profit")}
        fields = {"symbol": one_of(view.symbols), "action": one_of(actions), **sizes}
        orders = {"type": "array", "items": closed_object(fields, *sizes)}
        return answer_schema("proposal", orders=orders | {"maxItems": len(view.symbols)})

    def read(self, text: str, view: View) -> Proposal:
        answer = find_object(text, "orders")
        # A lone order counts only as the whole reply. Else it may be part of a cut-off list.
        if answer is None and "action" in (lone := json_object(_FENCE.sub("", text)) or {}):
            answer = {**lone, "orders": [lone]} if "(" not in str(lone["action"]) else None
        if answer is None:
            # Words in the reasoning of a cut answer, such as "HOLD", are no command.
            cut = _OPENS.match(text) and not find_object(text, "reasoning")
            if cut or re.search(r'"orders"\s*:', text):
                raise Unusable("its JSON is broken or cut short")
            return commands(text, view.symbols)
        orders: Any = [answer["orders"]] if type(answer["orders"]) is dict else answer["orders"]
        if not isinstance(orders, list) or len(cast(list[Any], orders)) > MOST_ORDERS:
            raise Unusable(f"orders is not a list of at most {MOST_ORDERS}")
        proposal = heading(answer)
        proposal.orders = [
            _order(mapping(each, "an order"), view) for each in cast(list[Any], orders)
        ]
        return proposal


def _order(written: dict[str, Any], view: View) -> ProposedOrder:
    only = view.symbols[0] if len(view.symbols) == 1 else None
    symbol = choice(written.get("symbol", only), "the symbol", view.symbols)
    actions = "buy", "sell", "hold", "short", "cover"
    order = ProposedOrder(symbol, cast(Any, choice(written.get("action"), "the action", actions)))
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
    _refuse_strays(written, sized=any(getattr(order, name) is not None for name in SIZES))
    return order


def _refuse_strays(written: dict[str, Any], *, sized: bool) -> None:
    """Passed over, a "quantity" would sell everything and a "limit_price" would pay any price."""
    for key in sorted(written.keys() - {*NUMBERS}):
        counts = _LIKE_A_TRIGGER.search(key) or (not sized and _LIKE_A_SIZE.search(key))
        if counts and _FIGURE.fullmatch(str(written[key])[:40]):
            raise Unusable(f"{key[:40]!r} is not one of the fields that an order was asked for")


def close_whole_holdings(proposal: Proposal, view: View) -> None:
    """A model reads a holding rounded, and may drop its fraction. To sell that number of shares
    would leave a scrap open, so it is taken to mean them all."""
    for order in proposal.orders:
        shares: Any = getattr(order, "shares", None)
        if type(shares) is float and order.action in EXITS and order.symbol in view.symbols:
            held = abs(view[order.symbol].shares)
            if order.weight is None and 0 < held - shares < max(min(1, held / 100), held / 1e5):
                order.shares = None
