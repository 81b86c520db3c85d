"""Flag values as people type them. Each reader gives the one clear meaning, or refuses."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import typer


def _number(kind: str, text: str) -> Any:
    # Imported late, because its package loads numpy and pandas, which --help does without.
    from ....sim import values

    try:
        # typer passes a flag's default through its reader too, as it is.
        return getattr(values, kind)(str(text))
    except ValueError as error:
        raise typer.BadParameter(str(error)) from None


def amount(text: str) -> float:
    return _number("amount", text)


def count(text: str) -> int:
    return _number("count", text)


def fraction(text: str) -> float:
    return _number("fraction", text)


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
            raise typer.BadParameter(f"Write {text!r} as {shape}.")
        if found.setdefault(key, value) != value:
            raise typer.BadParameter(f"{key} is given twice, as {found[key]!r} and {value!r}.")
    return found


def names(text: str | None) -> list[str]:
    return re.findall(r"[^,;\s]+", text or "")


def setting(text: str) -> Any:
    """A value for --set: YAML, except that prose stays prose and a number is what it looks like."""
    if re.fullmatch(r"[-+]?\d{1,30}", text):
        return int(text)
    with suppress(typer.BadParameter):
        return fraction(text)
    if text[-1:].isdigit():
        with suppress(typer.BadParameter):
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
    from ....graphs import registry

    return registry.nested({key: setting(text) for key, text in pairs(texts, "KEY=VALUE").items()})
