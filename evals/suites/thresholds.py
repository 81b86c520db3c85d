"""Limits on the leaderboard's figures, which decide whether a suite passes."""

import math
from collections.abc import Mapping
from typing import Any, cast

from ...sim.errors import SettingError, unknown
from ...sim.values import read_ratio
from ..store.schema import SUITE_TABLES
from ..store.suite_rows import Check, LeaderboardRow
from .entries import Entry
from .values import listed

FIGURES = [
    name for name, kind in SUITE_TABLES["leaderboard"].items() if kind in ("DOUBLE", "BIGINT")
]
VERDICTS = ("better", "cannot_tell", "worse", "never_traded")


def read_thresholds(given: Any) -> dict[str, Any]:
    """Check `{sharpe: {min: 0.5}, verdict: better}`, and read its numbers."""
    if not isinstance(given, Mapping):
        raise SettingError("Write thresholds as a mapping, such as {sharpe: {min: 0.5}}.")
    found: dict[str, Any] = {}
    for key, limits in cast(Mapping[Any, Any], given).items():
        name = str(key).replace("-", "_")
        if name == "verdict":
            found[name] = listed(limits)
            for each in found[name]:
                if each not in VERDICTS:
                    raise SettingError(unknown("verdict", each, VERDICTS))
            continue
        if name not in FIGURES:
            raise SettingError(unknown("threshold", key, ["verdict", *FIGURES]))
        ends = cast(Mapping[Any, Any], limits if isinstance(limits, Mapping) else {})
        if not ends or ends.keys() - {"min", "max"}:
            raise SettingError(f"Write the threshold as {name}: {{min: X}} or {{max: X}}.")
        found[name] = {end: read_ratio(name, value) for end, value in ends.items()}
    return found


def check(entry: Entry, row: LeaderboardRow) -> list[Check]:
    """A figure that is undefined meets no threshold."""
    checks: list[Check] = []
    for name, limits in entry.thresholds.items():
        value = getattr(row, name)
        if name == "verdict":
            checks.append(Check(row.name, name, " or ".join(limits), str(value), value in limits))
            continue
        words = {"min": "at least", "max": "at most"}
        wanted = " and ".join(f"{words[end]} {limit:g}" for end, limit in limits.items())
        low, high = limits.get("min", -math.inf), limits.get("max", math.inf)
        found = "undefined" if value is None else f"{value:.4g}"
        met = value is not None and bool(row.ok_runs) and low <= value <= high
        checks.append(Check(row.name, name, wanted, found, met))
    return checks
