"""The tools that a run offers unless the analyst names its own."""

from collections.abc import Iterable

from .prices import PRICE_TOOLS
from .tool import Tool


def feed_tools(kinds: Iterable[str] | None = None) -> dict[str, Tool]:
    """The tool for each of these kinds of feed, or for every kind."""
    from .feeds import FEED_TOOLS

    return {kind: FEED_TOOLS[kind] for kind in kinds or FEED_TOOLS if kind in FEED_TOOLS}


def built_in_tools(feeds: tuple[str, ...]) -> tuple[Tool, ...]:
    """The price tools, and the tool for each of these kinds of feed."""
    return PRICE_TOOLS + (tuple(feed_tools(feeds).values()) if feeds else ())
