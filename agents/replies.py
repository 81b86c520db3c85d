"""Finding the answer in what a model wrote. What is unclear is unusable, and never a hold."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, cast

from ..sim import Proposal, ProposedOrder
from .models import Reply

MOST_REASONING = 10_000
_MOST_OPENINGS = 200

_VERBS = "BUY|SELL|SHORT|COVER"
# A command counts at the start of a line or after a label in any language, and so never within a
# sentence such as "I would not BUY(100)".
_COMMAND = re.compile(
    rf"""(?:^|[:：=])[ \t*_`>"'\[-]*
    (?: (?P<verb>(?i:{_VERBS}))[ ]?[(（](?P<arguments>[^()（）\n]{{1,80}})[)）]
      | (?P<hold>HOLD(?![A-Za-z])(?:\(\))? | (?i:hold)(?=[ \t*_`"'\].。]*$)) )
    (?P<alone>[ \t*_`"'\].。]*$)?""",  # noqa: RUF001
    re.VERBOSE | re.MULTILINE,
)
_SHARES = re.compile(r"(?i:(all|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)(?: ?shares?)?)")


class Unusable(Exception):
    """The reply holds no clear answer. The message says why, to the model and to the trace."""


def text_of(reply: Reply) -> str:
    if reply.refusal:
        raise Unusable(f"it is a refusal ({reply.refusal[:200]})")
    if reply.tool_calls:
        raise Unusable("it calls tools, and no more calls are allowed")
    if not reply.text.strip():
        raise Unusable("it is empty")
    return reply.text


def _objects(text: str) -> Iterator[dict[str, Any]]:
    decoder, start = json.JSONDecoder(strict=False), text.find("{")
    for _ in range(_MOST_OPENINGS):
        if start < 0:
            return
        try:
            found, end = decoder.raw_decode(text, start)
            yield found
        except (ValueError, RecursionError):
            end = start + 1
        start = text.find("{", end)


def find_object(text: str, *keys: str) -> dict[str, Any] | None:
    """The JSON object with any of `keys`, wherever it stands: in a fence, or amid other words."""
    lowered = ({key.lower(): value for key, value in each.items()} for each in _objects(text))
    found = [each for each in lowered if any(key in each for key in keys)]
    if any(each != found[0] for each in found):
        raise Unusable("it gives several different answers")
    return found[0] if found else None


def number(value: Any, name: str) -> float | None:
    """A number, also when it is written as text or as a percentage."""
    if value is None:
        return None
    try:
        if isinstance(value, str):
            return float(value.strip().removesuffix("%")) / (100 if "%" in value else 1)
        if not isinstance(value, bool):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise Unusable(f"{name} is not a number")


def choice(value: Any, name: str, choices: Sequence[str]) -> str:
    """One of `choices`, in any letter case."""
    by_lower = {each.lower(): each for each in choices}
    if value in choices or str(value).strip().lower() in by_lower:
        return value if value in choices else by_lower[str(value).strip().lower()]
    raise Unusable(f"{name} {value!r:.40} is not one of {', '.join(choices[:30])}")


def heading(answer: dict[str, Any]) -> Proposal:
    """A proposal with the answer's reasoning and confidence, and nothing else yet."""
    confidence = number(answer.get("confidence"), "confidence")
    if confidence is not None and not 0 <= confidence <= 1:
        confidence = confidence / 100 if 10 < confidence <= 100 else None
    reasoning = answer.get("reasoning") or answer.get("reason") or ""
    return Proposal([], str(reasoning)[:MOST_REASONING], confidence)


def mapping(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Unusable(f"{name} is not an object")
    return {str(key).lower(): each for key, each in cast(dict[Any, Any], value).items()}


def commands(text: str, symbols: Sequence[str]) -> Proposal:
    """Read `BUY(100)`, `SELL(ASSET_2, 50)` or `HOLD`. The other words are the reasoning."""
    found = list(_COMMAND.finditer(text))
    # "Reason: HOLD would be timid" yields to a command that ends its line.
    found = [each for each in found if each["verb"] or each["alone"] is not None] or found
    if not found:
        raise Unusable("it holds neither the JSON object that was asked for nor a clear action")
    orders: dict[str | None, ProposedOrder | None] = {}
    for each in found:
        label = text[text.rfind("\n", 0, each.start() + 1) + 1 : each.start()]
        symbol, order = _command(each, label, symbols)
        if orders.setdefault(symbol, order) != order:
            raise Unusable("it gives several different actions")
    return Proposal([order for order in orders.values() if order], text.strip()[:MOST_REASONING])


def _command(
    found: re.Match[str], label: str, symbols: Sequence[str]
) -> tuple[str | None, ProposedOrder | None]:
    words = re.findall(r"[\w.=^&-]+", label)
    labelled = next((symbol for symbol in symbols if symbol in words), None)
    symbol = symbols[0] if len(symbols) == 1 else labelled
    if found["hold"]:
        return symbol, None
    size = found["arguments"].strip()
    if not _SHARES.fullmatch(size) and "," in size:
        named, size = (each.strip(" \"'") for each in size.split(",", 1))
        symbol = choice(named, "the symbol", symbols)
    shares = _SHARES.fullmatch(size)
    if not shares or symbol is None:
        raise Unusable(f"{found['verb']} needs {'a number of shares' if symbol else 'a symbol'}")
    action: Any = found["verb"].lower()
    if shares[1].lower() == "all":
        return symbol, ProposedOrder(symbol, action, 1.0 if action in ("buy", "short") else None)
    return symbol, ProposedOrder(symbol, action, shares=float(shares[1].replace(",", "")))
