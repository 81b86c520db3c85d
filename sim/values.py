"""Numbers as people type them. Each reader gives the one clear meaning, or a `ValueError`."""

import re
from decimal import Decimal

_PLAIN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,2})?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([,_' \u00a0\u202f]\d{3})+(\.\d+)?")
_MULTIPLES = {"k": "1e3", "m": "1e6"}
_PARTS = {"%": "1e-2", "bps": "1e-4", "bp": "1e-4"}


def _read(text: str, units: dict[str, str], example: str) -> Decimal:
    digits, scale = text.strip().lower(), "1"
    for unit, size in units.items():
        if digits.endswith(unit):
            digits, scale = digits.removesuffix(unit).rstrip(), size
            break
    # Before a per cent sign, a comma is more likely a decimal mark than a thousand.
    if units is not _PARTS and _GROUPED.fullmatch(digits):
        digits = re.sub(r"[^\d.]", "", digits)
    if not _PLAIN.fullmatch(digits):
        mark = " The decimal mark is a point." if "," in text else ""
        raise ValueError(f"{text!r} is not a number such as {example}.{mark}")
    # In decimals, so that 0.1% is the very same float as 0.001 and finds the same run.
    return Decimal(digits) * Decimal(scale)


def amount(text: str) -> float:
    """A sum of money or a count of shares: 100000, 100,000, $100k."""
    bare = text.strip().strip("$€£¥")
    if re.fullmatch(r"[1-9]\d{0,2}\.000", bare):
        raise ValueError(f"{text!r} could be {bare[:-4]} or {bare[:-4]}000. Write either.")
    return float(_read(bare, _MULTIPLES, "100000 or 2.50"))


def count(text: str) -> int:
    value = _read(text, _MULTIPLES, "20")
    if value != int(value):
        raise ValueError(f"{text!r} is not a whole number.")
    return int(value)


def fraction(text: str) -> float:
    """0.001, 0.1% or 10bp."""
    return float(_read(text, _PARTS, "0.001 or 0.1%"))
