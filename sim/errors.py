"""Faults that the user can put right. Each message is one line: what, where, and what to do."""

import difflib
import traceback
from collections.abc import Iterable

from pydantic import ValidationError


class TradetrialError(Exception):
    """The base of every error that the command line prints without a traceback."""

    def _render_traceback_(self) -> list[str]:
        """What a notebook shows: the lines of its own cells, and then the message."""
        own = [
            (frame, line)
            for error in filter(None, (self, self.__cause__))
            for frame, line in traceback.walk_tb(error.__traceback__)
            if frame.f_globals.get("__name__") == "__main__"
        ]
        cells = traceback.StackSummary.extract(own).format()
        return "".join([*cells, *traceback.format_exception_only(self)]).splitlines()


class DataError(TradetrialError):
    """Prices or feeds cannot be found, read or trusted."""


class SettingError(TradetrialError):
    """A flag, parameter or configuration file holds a value that cannot be used."""


class BadValue(SettingError):
    """The value of one setting cannot be used. The command line words it again for its flag."""

    def __init__(self, setting: str, value: object, advice: str, unreadable: bool = False) -> None:
        super().__init__(f"Bad value {value!r:.60} for {setting}: {advice}.")
        self.setting, self.value, self.advice = setting, value, advice
        self.unreadable = unreadable
        """Whether its text could not be read, as opposed to being out of range."""

    def __reduce__(self) -> tuple[type[SettingError], tuple[object, ...]]:
        # A worker process sends only the message, since the value may not be picklable.
        return SettingError, self.args


class Unreadable(ValueError):
    """Text is not the number or switch that was wanted. The message says how to write one."""


class AgentError(TradetrialError):
    """An agent, rule or tool broke its contract."""


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """Say that `name` is no known `kind`, and offer the nearest one or else the choices."""
    choices = list(known)
    by_lower = {choice.lower(): choice for choice in choices}
    if near := difflib.get_close_matches(str(name).lower(), by_lower, n=1):
        return f"Unknown {kind} {name!r}. Did you mean {by_lower[near[0]]!r}?"
    listed = ", ".join(choices[:20]) + (
        f" and {len(choices) - 20:,} more" if len(choices) > 20 else ""
    )
    return f"Unknown {kind} {name!r}. " + (
        f"Choose from {listed}." if choices else "There is none."
    )


def invalid(
    error: ValidationError, known: Iterable[str] = (), *, within: str = "", owner: str = ""
) -> SettingError:
    """Turn pydantic's report into one line about its first fault.

    `known` lists the valid keys in order. `within` names the setting, if only one was checked.
    `owner` names what has the settings, where pydantic's own title for it would not do.
    """
    fault, names = error.errors(include_url=False)[0], list(known)
    place = list(fault["loc"])
    if place and isinstance(place[0], int) and place[0] < len(names):
        place[0] = names[place[0]]  # The value was given by position.
    key = ".".join(str(part) for part in (within, *place) if part != "" and "[" not in str(part))
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return SettingError(unknown("setting", key, names))
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    if not key:
        return SettingError(f"{owner or error.title}: {cause}.")
    if fault["type"].startswith("missing"):
        return SettingError(f"{owner or error.title} needs a value for {key}.")
    unreadable = isinstance(fault.get("ctx", {}).get("error"), Unreadable)
    return BadValue(key, fault["input"], f"{cause[0].lower()}{cause[1:]}", unreadable)
