"""The keys of a suite, which are the flags of `run` and a few more."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, cast

import pandas as pd

from ...agents.models import ModelSpec
from ...sim import Settings
from ...sim import values as figures
from ...sim.data import ReadOptions
from ...sim.errors import SettingError, unknown
from . import values
from .thresholds import read_thresholds

READING = tuple(ReadOptions.model_fields)
SOURCES = ("data", "symbols", "sample")
MARKET = (*SOURCES, "feed", "benchmark", *READING)
SIMULATION = tuple(key for key in Settings.model_fields if key not in ("start", "end", "limit"))
SAMPLING = tuple(key for key in ModelSpec.model_fields if key != "model")
RUN = (*SIMULATION, *SAMPLING, "set", "rulebook", "mask", "aliases", "role_model")
"""What may differ from one agent or variant to the next."""
AGENT = ("agent", "name", *RUN, "twin", "reword", "thresholds")
MODEL = ("model", "name", "cutoff", *SAMPLING)
SUITE = (
    *("name", "description", "agents", "models", "markets", "each_symbol", "periods", "repeats"),
    *("vary", "controls", "reword", "thresholds", "cutoff", "alpha"),
    *("start", "end", "limit", "repeat", "max_cost", "store", *MARKET, *RUN),
)

_SPELLINGS = {"reply_format": "format", "feeds": "feed", "roles": "role_model"}
_PLURALS = {"agent": "agents", "model": "models"}
_OPPOSITES = {"no_mask": "mask", "whole_shares": "fractional"}

Reader = Callable[[Any, str], Any]


def _amount(value: Any, key: str) -> float:
    return values.number(value, key, figures.amount)


def _from_zero(value: Any, key: str) -> int:
    return values.whole(value, key, 0)


def _text(value: Any, key: str) -> str:
    if isinstance(value, Mapping | list) or not str(value).strip():
        raise SettingError(f"Bad value for {key}: give some text.")
    return " ".join(str(value).split())


def _path(value: Any, key: str) -> Any:
    if not isinstance(value, str | os.PathLike):
        raise SettingError(f"Bad value for {key}: give a path.")
    return cast(Any, value)


def _cutoff(value: Any, key: str) -> str:
    try:
        return str(pd.Period(str(Settings.of(end=value).end)).end_time.date())
    except SettingError:
        raise SettingError(f"Bad value {value!r:.60} for {key}: write it as YYYY-MM-DD.") from None


def _each(read: Reader, *keys: str) -> dict[str, Reader]:
    return dict.fromkeys(keys, read)


_READERS: dict[str, Reader] = {
    **_each(_amount, "cash", "lot", "max_cost", "timeout"),
    **_each(values.number, "volume_cap", "leverage", "maintenance", "borrow_fee", "interest"),
    **_each(values.number, "temperature", "alpha"),
    **_each(values.cost, "commission", "slippage"),
    **_each(values.whole, "repeats", "limit", "max_tokens", "concurrency"),
    **_each(_from_zero, "repeat", "warmup", "seed", "retries"),
    **_each(values.switch, "mask", "each_symbol", "shorts", "fractional"),
    **_each(values.symbols, "symbols", "sample"),
    **_each(values.mapping, "feed", "role_model"),
    **_each(_text, "name", "description", "sheet"),
    "set": values.settings,
    "cutoff": _cutoff,
    "store": _path,
    "thresholds": lambda value, _: read_thresholds(value),
}


def spelled(key: object) -> str:
    name = str(key).strip().removeprefix("--").replace("-", "_")
    return _OPPOSITES.get(name) or _SPELLINGS.get(name, name)


def read_keys(given: Mapping[Any, Any], known: Iterable[str], kind: str) -> dict[str, Any]:
    """`given` under its keys' own spellings, with values read. A key with no value is left out."""
    known, found = tuple(known), dict[str, Any]()
    for key, value in given.items():
        name = spelled(key)
        name = name if name in known else _PLURALS.get(name, name)
        if name not in known:
            raise SettingError(unknown(f"{kind} key", key, known))
        if name in found:
            raise SettingError(f"The {kind} gives {name} twice, once as {key}.")
        if value is None:
            continue
        found[name] = _READERS[name](value, name) if name in _READERS else value
        if str(key).replace("-", "_").strip("_ ") in _OPPOSITES:
            found[name] = not found[name]
    return found


def picked(keys: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: keys[name] for name in names if name in keys}
