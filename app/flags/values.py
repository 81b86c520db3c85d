"""Flag values as people type them. Each reader gives the one clear meaning, or refuses."""

import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import typer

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
        raise typer.BadParameter(f"{text!r} is not a number such as {example}.{mark}")
    # In decimals, so that 0.1% is the very same float as 0.001 and finds the same run.
    return Decimal(digits) * Decimal(scale)


def amount(text: str) -> float:
    """A sum of money or a count of shares: 100000, 100,000, $100k."""
    bare = text.strip().strip("$€£¥")
    if re.fullmatch(r"[1-9]\d{0,2}\.000", bare):
        raise typer.BadParameter(f"{text!r} could be {bare[:-4]} or {bare[:-4]}000. Write either.")
    return float(_read(bare, _MULTIPLES, "100000 or 2.50"))


def count(text: str) -> int:
    value = _read(text, _MULTIPLES, "20")
    if value != int(value):
        raise typer.BadParameter(f"{text!r} is not a whole number.")
    return int(value)


def fraction(text: str) -> float:
    """0.001, 0.1% or 10bp."""
    return float(_read(text, _PARTS, "0.001 or 0.1%"))


def cost(text: str) -> float | dict[str, float]:
    """A rate, or the parts of a cost model: per_share=0.005,minimum=1."""
    if "=" not in text:
        return fraction(text)
    return {key: fraction(part) for key, part in pairs(text.split(","), "PART=NUMBER").items()}


def pairs(texts: Iterable[str] | None, shape: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or ():
        key, _, value = (part.strip() for part in text.partition("="))
        if not key or not value:
            raise typer.BadParameter(f"write {text!r} as {shape}.")
        if found.setdefault(key, value) != value:
            raise typer.BadParameter(f"{key} is given twice, as {found[key]!r} and {value!r}.")
    return found


def names(text: str | None) -> list[str]:
    return re.findall(r"[^,;\s]+", text or "")


def setting(text: str) -> Any:
    """A value for --set: YAML, except that prose stays prose and a number is what it looks like."""
    if re.fullmatch(r"[-+]?\d{1,30}", text):
        return int(text)
    if _PLAIN.fullmatch(text.lower().removesuffix("%").rstrip()):
        return fraction(text)
    if _GROUPED.fullmatch(text):
        return amount(text)
    if not text.startswith(("[", "{", '"', "'")) and not text.isalpha():
        return text
    import yaml

    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        raise typer.BadParameter(f"{text[:60]!r} is not valid YAML.") from None


def nested(texts: Iterable[str] | None) -> dict[str, Any]:
    """`a.b=1` as `{"a": {"b": 1}}`."""
    tree: dict[str, Any] = {}
    # In order of their keys, a whole comes before its parts.
    for key, text in sorted(pairs(texts, "KEY=VALUE").items()):
        *path, last = key.split(".")
        branch = tree
        for name in path:
            if not isinstance(branch.setdefault(name, {}), dict):
                raise typer.BadParameter(f"{name} is given a value, and also {key}.")
            branch = branch[name]
        branch[last] = setting(text)
    return tree
