"""A suite's values, read as the flags of the same names read theirs."""

import re
from collections.abc import Callable, Mapping
from typing import Any, cast

from ...sim import errors, values
from ...sim.errors import SettingError


def listed(value: Any) -> list[Any]:
    """A list as it is, nothing as an empty one, and anything else as a list of one."""
    if isinstance(value, list | tuple):
        return list(cast(Any, value))
    return [] if value is None else [value]


def number(value: Any, key: str, read: Callable[[str], float] = values.fraction) -> Any:
    try:
        return read(str(value))
    except ValueError as error:
        raise SettingError(f"Bad value for {key}: {error}") from None


def whole(value: Any, key: str, least: int = 1) -> int:
    return errors.whole(key, number(value, key, values.count), least)


def switch(value: Any, key: str) -> bool:
    if not isinstance(value, bool):
        raise SettingError(f"Bad value {value!r:.60} for {key}: give true or false.")
    return value


def symbols(value: Any, key: str) -> list[str]:
    for each in listed(value):
        if not isinstance(each, str):
            # YAML has already made ON into True and 0700 into 448.
            raise SettingError(f"{key} holds {each!r:.60}, which is not text. Put it in quotes.")
    return [name for each in listed(value) for name in re.findall(r"[^,;\s]+", each)]


def mapping(value: Any, key: str) -> dict[str, Any]:
    """A mapping, or `KEY=VALUE` texts as a repeated flag gives them."""
    if isinstance(value, Mapping):
        return {str(name): each for name, each in cast(Mapping[Any, Any], value).items()}
    found: dict[str, Any] = {}
    for text in listed(value):
        name, _, each = text.partition("=") if isinstance(text, str) else ("", "", "")
        if not name.strip() or not each.strip():
            raise SettingError(f"Bad value {text!r:.60} for {key}: give a mapping, as {{a: 1}}.")
        found[name.strip()] = each.strip()
    return found


def cost(value: Any, key: str) -> Any:
    if isinstance(value, Mapping) or (isinstance(value, str) and "=" in value):
        parts = mapping(value.split(",") if isinstance(value, str) else value, key)
        return {name: number(each, key) for name, each in parts.items()}
    return number(value, key) if isinstance(value, str | bool) else value


def settings(value: Any, key: str) -> dict[str, Any]:
    """An agent's settings, in which 5% is a number too."""

    def read(each: Any) -> Any:
        if type(each) is dict:
            return {name: read(part) for name, part in cast(dict[Any, Any], each).items()}
        if isinstance(each, str) and re.fullmatch(r"[-+]?[\d.]+(e[-+]?\d+)? ?%?", each):
            return int(each) if each.isdecimal() else number(each, key)
        return each

    return {name.replace("-", "_"): read(each) for name, each in mapping(value, key).items()}
