"""Finding the answer in what a model wrote. What is unclear is unusable, and never a hold."""

import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import TypeVar

from pydantic import JsonValue

from ...sim import Proposal, ProposedOrder
from ...sim.proposals import Action
from ...sim.text import storable
from ..models import Reply
from ..models.json_values import JsonObject

C = TypeVar("C", bound=str)

ACTIONS: tuple[Action, ...] = "buy", "sell", "hold", "short", "cover"
"""The actions that a model may write."""

MOST_REASONING = 10_000
_MOST_OPENINGS = 200
_NOTHING = ("", "n/a", "none", "null")

_MOST_COMMANDS = 1_000
_MOST_LABEL = 200

_VERBS = "BUY|SELL|SHORT|COVER"
# A command counts at the start of a line, after a label in any language or after another command,
# and so never within a sentence such as "I would not BUY(100)".
_COMMAND = re.compile(
    rf"""(?: ^ | [:：=] | (?:(?<=[)）])|(?<=HOLD)) (?:[ ]?(?:[,;/|&，]|and|or|then))? )
    [ \t*_`>#"'\[•-]*+ (?:\d{{1,2}}[.)][ *]++)?
    (?: (?P<verb>(?i:{_VERBS}))[ ]?[(（](?P<arguments>[^()（）\n]{{1,80}})[)）]
      | (?P<hold>HOLD(?![A-Za-z])(?:\(\))? | (?i:hold)(?=[ \t\r*_`"'\].。]*+$)) )""",  # noqa: RUF001
    re.VERBOSE | re.MULTILINE,
)
# "BUY(100) would be reckless" and "HOLD?" only mention a command.
_MENTION = re.compile(
    r"""[ \t*_`"'\]]*+
    (?: [?？] | (?!(?:because|since|as|due|at|now|for|shares|and|or|then)\b | \w+[:：]) [a-z] )""",  # noqa: RUF001
    re.VERBOSE,
)
# "Do not: BUY(100)" and "If it dips: BUY(100)" have the shape of a label, and are no order.
_HEDGE = re.compile(r"(?i)(?:\b(?:if|unless|not|never|avoid)\b|n['’]t\b)[^.!;:：]*$")  # noqa: RUF001
_SHARES = re.compile(r"(?i:(all|\d{1,3}(?:,\d{3})+(?:\.\d+)?|\d+(?:\.\d+)?)(?: ?shares?)?)")


class Unusable(Exception):
    """The reply holds no clear answer. The message says why, to the model and to the trace."""


def text_of(reply: Reply) -> str:
    """A reply's answer. It raises `Unusable` for a refusal, a tool call or no text."""
    if reply.refusal:
        raise Unusable(f"it is a refusal, or was withheld ({reply.refusal[:200]})")
    if reply.tool_calls:
        raise Unusable("it calls tools, and no more calls are allowed")
    if not reply.text.strip():
        raise Unusable("it is empty")
    return reply.text


def _without_repeats(pairs: list[tuple[str, JsonValue]]) -> JsonObject:
    found = dict(pairs)
    if len(found) < len(pairs) and any(found[key] != value for key, value in pairs):
        raise Unusable("it gives one key two different values")
    return found


_DECODER = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats)


def _objects(text: str) -> Iterator[JsonObject]:
    start = text.find("{")
    for _ in range(_MOST_OPENINGS):
        if start < 0:
            return
        try:
            found, end = _DECODER.raw_decode(text, start)
            yield found
        except json.JSONDecodeError as error:
            # What was read before the fault is part of a broken whole, and no answer in itself.
            end = max(start + 1, error.pos)
        except (ValueError, RecursionError):
            raise Unusable("its JSON is nested too deeply, or holds too long a number") from None
        start = text.find("{", end)
    if start >= 0:
        raise Unusable(f"it holds over {_MOST_OPENINGS} pieces of JSON")


def _unwrapped(answer: JsonObject, keys: Sequence[str]) -> JsonObject:
    """Models put an answer under the title of its schema, as in `{"proposal": {...}}`."""
    if len(answer) == 1:
        [(key, inner)] = answer.items()
        if key not in keys and isinstance(inner, dict):
            return mapping(inner, "the answer")
    return answer


def find_object(text: str, *keys: str) -> JsonObject | None:
    """The JSON object with any of `keys`, wherever it is: in a code fence, or among other words."""
    lowered = (_unwrapped(mapping(each, "the answer"), keys) for each in _objects(text))
    found = [each for each in lowered if any(key in each for key in keys)]
    if any(each != found[0] for each in found):
        raise Unusable("it gives several different answers")
    return found[0] if found else None


def number(value: JsonValue, name: str) -> float | None:
    """A number, also when it is written as text or as a percentage."""
    if value is None or (isinstance(value, str) and value.strip().lower() in _NOTHING):
        return None
    try:
        if isinstance(value, str):
            return float(value.strip().removesuffix("%")) / (100 if "%" in value else 1)
        if isinstance(value, int | float) and not isinstance(value, bool):
            return float(value)
    except (ValueError, OverflowError):
        pass
    raise Unusable(f"{name} is not a number")


def choice(value: JsonValue, name: str, choices: Sequence[C]) -> C:
    """One of `choices`, in any letter case."""
    by_lower = {each.lower(): each for each in choices}
    said = str(value) if isinstance(value, str | int | None) else "given"
    exact = (each for each in choices if each == said)
    if (found := next(exact, by_lower.get(said.strip().lower()))) is not None:
        return found
    raise Unusable(f"{name} {said[:40]!r} is not one of {', '.join(choices[:30])}")


def empty_proposal(answer: JsonObject) -> Proposal:
    """A proposal with the answer's reasoning and confidence, and nothing else yet."""
    try:
        confidence = number(answer.get("confidence"), "confidence")
    except Unusable:
        confidence = None  # "high" is no figure, but it leaves the orders clear.
    if confidence is not None and not 0 <= confidence <= 1:
        confidence = confidence / 100 if 10 < confidence <= 100 else None
    reasoning = answer.get("reasoning") or answer.get("reason") or ""
    return Proposal([], storable(str(reasoning)[:MOST_REASONING]), confidence)


def mapping(value: JsonValue, name: str) -> JsonObject:
    """A JSON object with its keys in lower case. `name` says what it is, for the complaint."""
    if not isinstance(value, dict):
        raise Unusable(f"{name} is not an object")
    return _without_repeats([(key.lower(), each) for key, each in value.items()])


def commands(text: str, symbols: Sequence[str]) -> Proposal:
    """Read `BUY(100)`, `SELL(ASSET_2, 50)` or `HOLD`. The other words are the reasoning."""
    found = list(itertools.islice(_COMMAND.finditer(text), _MOST_COMMANDS + 1))
    if len(found) > _MOST_COMMANDS:
        raise Unusable(f"it gives over {_MOST_COMMANDS} actions")
    found = [each for each in found if not _MENTION.match(text, each.end())]
    if not found:
        raise Unusable("it holds neither the JSON object that was asked for nor a clear action")
    orders: dict[str | None, ProposedOrder | None] = {}
    done = 0
    for each in found:
        before = text[max(done, each.start() - _MOST_LABEL) : each.start()]
        label, done = before.rpartition("\n")[2], each.end()
        if each[0].startswith((":", "：")) and _HEDGE.search(label):  # noqa: RUF001
            raise Unusable("its action hangs on a condition, or is negated")
        symbol, order = _command(each, label, symbols)
        if orders.setdefault(symbol, order) != order:
            raise Unusable("it gives several different actions")
    reasoning = storable(text.strip()[:MOST_REASONING])
    return Proposal([order for order in orders.values() if order], reasoning)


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
    action = choice(found["verb"], "the action", ACTIONS)
    if shares[1].lower() == "all":
        return symbol, ProposedOrder(symbol, action, 1.0 if action in ("buy", "short") else None)
    return symbol, ProposedOrder(symbol, action, shares=float(shares[1].replace(",", "")))
