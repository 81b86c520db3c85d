"""What a rule may say."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ...sim import ProposedOrder


@dataclass(frozen=True)
class Ruling:
    verdict: Literal["pass", "tune", "veto", "halt"]
    reason: str | None = None
    changes: Mapping[str, float] = field(default_factory=dict[str, float])


Rule = Callable[[ProposedOrder, Any], Ruling]
"""`rule(order, view)` judges an entry, whose `weight` is always the position's size afterwards.

A rule may also have `on_bar(view)`, which returns `halt(...)` or `PASS` after every close, and
`describe()`, which tells the model of it. No rule is asked about an exit.
"""

PASS = Ruling("pass")


def tune(*, reason: str, **changes: float) -> Ruling:
    """Let the order through with other values for some of its fields."""
    return Ruling("tune", reason, changes)


def veto(reason: str) -> Ruling:
    return Ruling("veto", reason)


def halt(reason: str) -> Ruling:
    """From `on_bar`: cancel all orders and close all positions."""
    return Ruling("halt", reason)


def share(value: float) -> str:
    """A fraction as a percentage with no needless decimals."""
    return f"{value * 100:.4g}%"
