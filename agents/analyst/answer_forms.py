"""A form is the shape of an analyst's answer: how to ask for it, and how to read it."""

import itertools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Protocol

from ...sim import Proposal, View
from ..models.messages import Schema
from ..prompts.templates import render
from .order_parser import read_orders

MOST_SCORED = 200
"""With more symbols, their scores could fill the reply and cut off its end."""


@dataclass(frozen=True)
class Example:
    """A situation, and the answer that a model should give to it."""

    situation: str
    answer: str


class Form(Protocol):
    """The shape of an answer. `as_text` says that the model is not held to a schema."""

    def instructions(self, view: View, as_text: bool) -> str:
        """The words of the system prompt that say how to answer."""
        ...

    def examples(self, view: View, as_text: bool) -> list[Example]:
        """Answers for the model to follow."""
        ...

    def schema(self, view: View) -> Schema:
        """The JSON schema of the answer."""
        ...

    def read(self, text: str, view: View) -> Proposal:
        """The proposal in a reply, or raise `Unusable`."""
        ...


def closed_object(properties: Mapping[str, Schema], *optional: str) -> Schema:
    """The schema of an object with just these properties, of which `optional` may be missing."""
    required = [name for name in properties if name not in optional]
    return {
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }


def answer_schema(title: str, **properties: Schema) -> Schema:
    """An answer's schema. Reasoning comes first, so that a model writes it before it chooses."""
    head = {"reasoning": {"type": "string"}, "confidence": {"type": "number"}}
    return {"title": title, **closed_object({**head, **properties})}


def one_of(choices: Iterable[str]) -> Schema:
    """The schema of a string that is one of `choices`."""
    return {"type": "string", "enum": list(choices)}


@dataclass(frozen=True)
class OrdersForm:
    """The answer is a list of orders and, where there are several symbols, a score for each."""

    scores: bool = True
    """Release 0.1.0 asked for none."""

    def _scored(self, view: View) -> tuple[str, ...]:
        """The symbols that a model is asked to score."""
        return view.symbols if self.scores and 1 < len(view.symbols) <= MOST_SCORED else ()

    def instructions(self, view: View, as_text: bool) -> str:
        named = "symbol, " if len(view.symbols) > 1 else ""
        scored = self._scored(view)
        return render("orders", text=as_text, shorts=view.shorts, named=named, scored=scored)

    def examples(self, view: View, as_text: bool) -> list[Example]:
        if as_text:
            return []
        scores = dict(zip(self._scored(view), itertools.cycle((40, -20, 5))))
        lines = render("examples", symbol=view.symbols[0], scores=scores).splitlines()
        return [Example(*pair) for pair in zip(lines[::2], lines[1::2], strict=True)]

    def worked_examples(self, view: View) -> list[Example]:
        """Examples for a very small model, which imitates but does not follow instructions.

        They teach plain trend following, so only the `local` models get them.
        """
        lines = render("worked_examples", symbol=view.symbols[0]).splitlines()
        starts = range(0, len(lines), 3)
        return [Example("\n".join(lines[at : at + 2]), lines[at + 2]) for at in starts]

    def schema(self, view: View) -> Schema:
        actions = ["buy", "sell", "hold", *(["short", "cover"] if view.shorts else [])]
        sizes = {name: {"type": "number"} for name in ("weight", "stop_loss", "take_profit")}
        fields = {"symbol": one_of(view.symbols), "action": one_of(actions), **sizes}
        orders = {"type": "array", "items": closed_object(fields, *sizes)}
        parts: dict[str, Schema] = {"orders": orders | {"maxItems": len(view.symbols)}}
        if scored := self._scored(view):
            # Named and required, so that none is left out. Pairs would double the tokens written.
            parts["scores"] = closed_object({symbol: {"type": "integer"} for symbol in scored})
        return answer_schema("proposal", **parts)

    def read(self, text: str, view: View) -> Proposal:
        return read_orders(text, view)
