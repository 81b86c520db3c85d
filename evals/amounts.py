"""Figures and dollars as people read them. It imports nothing heavy, since --help loads it."""

import math

NOTHING = "-"


def figure(value: float | None, form: str = ",.2f") -> str:
    """A number in the given format, or a dash where it is undefined."""
    return NOTHING if value is None or math.isnan(value) else format(value, form)


def cost(value: float | None) -> str:
    """Dollars, under a heading that says what they are."""
    return "unknown" if value is None else f"${value:,.{4 if 0 < value < 1 else 2}f}"


def dollars(value: float | None) -> str:
    """Dollars in a sentence."""
    return "cost unknown" if value is None else cost(value)
