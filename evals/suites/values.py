"""The shapes in which a suite may give a value: one or several, a mapping or `KEY=VALUE` texts."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

from ...agents.setting_values import from_yaml
from ...sim import values
from ...sim.errors import SettingError, Unreadable


def listed(value: object) -> list[object]:
    """A list as it is, nothing as an empty one, and anything else as a list of one."""
    if isinstance(value, list | tuple):
        return list(cast("Sequence[object]", value))
    return [] if value is None else [value]


def symbols(value: object, key: str) -> list[str]:
    """The symbols in a list, or in a text such as `AAPL,MSFT`."""
    found: list[str] = []
    for each in listed(value):
        if not isinstance(each, str):
            # YAML has already made ON into True.
            raise SettingError(f"{key} holds {each!r:.60}, which is not text. Put it in quotes.")
        found += values.names(each)
    return found


def mapping(value: object, key: str, read: Callable[[str], object] = str) -> dict[str, object]:
    """A mapping, or `KEY=VALUE` texts as a repeated flag gives them. `read` reads each VALUE."""
    if isinstance(value, Mapping):
        return {str(name): each for name, each in cast("Mapping[object, object]", value).items()}
    texts: list[str] = []
    for each in listed(value):
        if not isinstance(each, str) or "=" not in each:
            raise SettingError(f"Bad value {each!r:.60} for {key}: give a mapping, as {{a: 1}}.")
        texts.append(each)
    try:
        return {name: read(text) for name, text in values.pairs(texts).items()}
    except Unreadable as error:
        raise SettingError(f"Bad value for {key}: {error}.") from None


def settings(value: object, key: str) -> dict[str, object]:
    """An agent's settings. The agent reads text such as `5%` when it is built."""
    return {name.replace("-", "_"): each for name, each in mapping(value, key, from_yaml).items()}
