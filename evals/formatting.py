"""Figures, dates and dollars as people read them. --help loads it, so it imports nothing heavy."""

import math

NOTHING = "-"


def figure(value: float | None, form: str = ",.2f") -> str:
    """A number in the given format, or a dash where it is undefined."""
    return NOTHING if value is None or math.isnan(value) else format(value, form)


def p_value(value: float | None) -> str:
    """A p-value to three places, such as `0.031` or `<0.001`."""
    return figure(value, ".3f").replace("0.000", "<0.001")


def counted(count: int, noun: str) -> str:
    """A number with its noun, such as `1 call` or `1,200 calls`."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def moment(value: object) -> str:
    """A date, with its time of day only if it has one."""
    return NOTHING if value is None else str(value).removesuffix(" 00:00:00")


def cost(value: float | None) -> str:
    """Dollars for a table's cell, such as `$0.0123`, or `unknown`."""
    return "unknown" if value is None else f"${value:,.{4 if 0 < value < 1 else 2}f}"


def dollars(value: float | None) -> str:
    """Dollars for a sentence, such as `$1.25`, or `cost unknown`."""
    return "cost unknown" if value is None else cost(value)
