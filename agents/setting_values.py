"""The values that `--set`, a suite's `set:` and Python's `set=` give to an agent.

Text is read by the type of the setting that receives it:

| The setting is declared as | Text such as `5%`, `1k` or `true` |
|---|---|
| `int` or `float` | Becomes a number |
| `str` | Stays as it is |
| Anything else, or not at all | Becomes what it looks like. `5m` stays text: it may mean minutes |
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from types import NoneType
from typing import Annotated, Literal, cast, get_args, get_origin

import yaml

from ..sim import values
from ..sim.errors import Unreadable

_DECIMAL = re.compile(r"[-+]?(0|[1-9]\d{0,29})(\.\d+)?")


def from_yaml(text: str) -> object:
    """The VALUE of `KEY=VALUE`, as a YAML file would give it. Prose stays prose."""
    if not (text.startswith(("[", "{", '"', "'")) or text.isalpha() or _DECIMAL.fullmatch(text)):
        return text
    try:
        return yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        raise Unreadable(f"{text[:60]!r} is not valid YAML") from None


def number(text: str) -> float:
    """Any number: `5%`, `0.05`, `1,000` or `1k`. A count is an `int`, as it is in Python."""
    if "." not in text and "e" not in text.lower():
        with suppress(Unreadable):
            return values.count(text)
    for read in values.ratio, values.amount:
        with suppress(Unreadable):
            return read(text)
    raise values.not_a_number(text, "a number such as 20, 0.05 or 5%")


def guess(given: object) -> object:
    """Text as the number or the switch that it looks like, also in the values of a dict."""
    if type(given) is dict:
        return {key: guess(each) for key, each in cast("dict[object, object]", given).items()}
    if isinstance(given, str) and not given.lower().rstrip().endswith(("k", "m")):
        for read in number, values.switch:
            with suppress(Unreadable):
                return read(given)
    return given


def declared_types(annotation: object) -> set[object]:
    """The types that an annotation allows, other than None. Of a container, those of its items."""
    if isinstance(annotation, str):
        words = re.findall(r"\w+", annotation)
        return {kind for kind in (str, int, float, bool) if kind.__name__ in words}
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Callable:
        return {origin}
    if origin is Literal:
        choices: tuple[object, ...] = arguments
        return {type(each) for each in choices if each is not None}
    if origin is Annotated:
        arguments = arguments[:1]
    elif isinstance(origin, type) and issubclass(origin, Mapping):
        arguments = arguments[1:]
    if arguments:
        return {kind for each in arguments for kind in declared_types(each)}
    return set() if annotation in (NoneType, ...) else {annotation}


def takes_numbers(types: set[object]) -> bool:
    """Whether a setting of these `declared_types` takes numbers and nothing else."""
    return bool(types) and types <= {int, float}


def read_numbers(given: object) -> object:
    """`given` with each text that is a number read as one, also inside lists and dicts."""
    if isinstance(given, str):
        with suppress(Unreadable):
            return number(given)
    elif type(given) is dict:
        items = cast("dict[object, object]", given).items()
        return {key: read_numbers(each) for key, each in items}
    elif type(given) is list:
        return [read_numbers(each) for each in cast("list[object]", given)]
    return given


def read_as(types: set[object], given: object) -> object:
    """`given` for a setting of these `declared_types`. Text that does not fit stays as it is."""
    if types == {str}:
        return given
    return guess(read_numbers(given) if takes_numbers(types) else given)
