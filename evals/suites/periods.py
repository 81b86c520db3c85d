"""A suite's periods: years, quarters, months, pairs of dates, or rolling windows."""

import re
from collections.abc import Mapping

import pandas as pd

from ...graphs.overrides import is_mapping
from ...sim import Settings
from ...sim.errors import SettingError
from . import values
from .key_reader import picked, read_keys
from .keywords import CheckedKeys
from .size_limit import MOST_RUNS, too_many

Span = tuple[str | None, str | None]
"""A period's start and end, both included. None is as far as the prices go."""


def read_periods(keys: CheckedKeys) -> list[Span]:
    """The suite's `periods`, or else the one from its `start` to its `end`."""
    spans: list[Span] = []
    for each in values.listed(keys.get("periods")) or [{}]:
        if is_mapping(each):
            known = ("start", "end", "length", "step", "name")
            own = picked(keys, ("start", "end")) | read_keys(each, known, "period")
        elif len(ends := values.listed(each)) in (1, 2):
            own = {"start": ends[0], "end": ends[-1]}
        else:
            raise SettingError("Write a period as a year, a month or {start: DATE, end: DATE}.")
        span = Settings.of(**picked(own, ("start", "end")))
        rolling = own.keys() & {"length", "step"}
        spans += _rolling(span, own) if rolling else [(span.start, span.end)]
        if len(spans) > MOST_RUNS:
            raise too_many(f"over {MOST_RUNS:,} periods")
    return list(dict.fromkeys(spans))


def _rolling(span: Settings, keys: Mapping[str, object]) -> list[Span]:
    first, last = span.span()
    if first is None or last is None or "length" not in keys:
        raise SettingError("Rolling periods need a start, an end and a length, such as 6 months.")
    length = _duration(keys["length"], "length")
    step = _duration(keys["step"], "step") if "step" in keys else length
    spans: list[Span] = []
    while len(spans) <= MOST_RUNS:
        months, days = (len(spans) * each for each in step)
        start = first + pd.DateOffset(months=months, days=days)
        end = first + pd.DateOffset(months=months + length[0], days=days + length[1] - 1)
        if end > last:
            break
        spans.append((str(start.date()), str(end.date())))
    if not spans:
        raise SettingError(f"No period of {keys['length']} fits {span.start} to {span.end}.")
    return spans


def _duration(value: object, key: str) -> tuple[int, int]:
    """In months and days."""
    units = {"day": (0, 1), "week": (0, 7), "month": (1, 0), "quarter": (3, 0), "year": (12, 0)}
    if parts := re.fullmatch(r"([1-9]\d{0,2})? ?([a-z]+?)s?", str(value).strip().lower()):
        for unit, (months, days) in units.items():
            if unit.startswith(parts[2]):
                return months * int(parts[1] or 1), days * int(parts[1] or 1)
    raise SettingError(f"Bad value {value!r:.60} for {key}: write it as 90 days, 6 months or 1y.")
