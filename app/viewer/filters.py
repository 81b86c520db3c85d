"""The templates' filters. Orders and rulings are worded as they are in the terminal."""

import json
import re
import textwrap
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from markupsafe import Markup, escape

from ...evals.formatting import cost
from ..terminal.decisions import message_text, order_terms, proposal_lines, quantity
from ..terminal.output import NOTHING, dollars, figure, moment, plain
from ..terminal.summaries import cadence, span, symbols

_ALIAS = re.compile(r"(?<![A-Za-z0-9_])(ASSET_\d+)(?![A-Za-z0-9_])")


def unmasked(text: str | None, mask: Sequence[Mapping[str, Any]]) -> Markup:
    """The text as it is. A style shows the real name beside each alias, so a copy is exact."""
    real = {each["alias"]: each["symbol"] for each in mask if each["alias"] != each["symbol"]}
    tag = Markup('<span class="alias" data-real="{}">{}</span>')
    parts = _ALIAS.split(plain(text or ""))
    return Markup().join(tag.format(plain(real[p]), p) if p in real else p for p in parts)


def highlighted(text: str | None, words: Sequence[str], width: int = 320) -> Markup:
    """The part of a text around the first of `words`, with each of them marked."""
    text = text or ""
    pattern = re.compile(f"({'|'.join(map(re.escape, words)) or '(?!)'})", re.IGNORECASE)
    start = max(0, found.start() - width // 3) if (found := pattern.search(text)) else 0
    part = "…" * (start > 0) + text[start : start + width] + "…" * (len(text) > start + width)
    return Markup().join(
        Markup("<mark>{}</mark>").format(plain(each)) if index % 2 else escape(plain(each))
        for index, each in enumerate(pattern.split(part))
    )


def deeds(proposal: str | dict[str, Any] | None, most: int | None = None) -> list[str]:
    """A line for each order or, past `most` of them, a count of the rest."""
    said: dict[str, Any] = (json.loads(proposal) if isinstance(proposal, str) else proposal) or {}
    orders: list[Any] = said.get("orders", [])
    if most is None or len(orders) <= most + 1:
        return proposal_lines(said)
    return [*proposal_lines(said | {"orders": orders[:most]}), f"and {len(orders) - most:,} more"]


def clipped(text: str | None, width: int = 240) -> str:
    text = text or ""
    return text if len(text) <= width else f"{text[:width].rstrip()}…"


def folded(text: str | None, width: int = 60) -> list[str]:
    """A few short lines, for a chart's label."""
    return textwrap.wrap(clipped(text, 3 * width), width)


def price(value: float | None) -> str:
    return figure(value, ",.2f" if value is None or value >= 10 else "#.5g")


def seconds(value: float | None) -> str:
    if value is None:
        return NOTHING
    return f"{value:,.1f} s" if value >= 1 else f"{value * 1000:.{1 if value < 0.01 else 0}f} ms"


def indented(text: str) -> str:
    return json.dumps(json.loads(text), indent=2, ensure_ascii=False)


def spoken(value: object) -> str:
    return str(value).replace("_", " ")


def setting(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        cadence,
        clipped,
        cost,
        deeds,
        dollars,
        figure,
        highlighted,
        indented,
        message_text,
        moment,
        order_terms,
        price,
        quantity,
        seconds,
        setting,
        span,
        spoken,
        symbols,
        unmasked,
    )
}
