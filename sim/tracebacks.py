"""Saying where in a user's own code something went wrong, in one line."""

import inspect
import re
import sysconfig
import traceback
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from .errors import AgentError, TradetrialError, invalid

E = TypeVar("E", bound=TradetrialError)

_PLACED = "tradetrial_placed"


def _is_users(module: str, file: str) -> bool:
    library = "-packages" in file or file.startswith(sysconfig.get_path("stdlib"))
    generated = file.startswith(("<frozen", "<string"))
    return not (library or generated or module.startswith("tradetrial."))


def _place(error: BaseException, culprit: object) -> str:
    """The last line of the user's that an error passed through, or else where `culprit` starts."""
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if _is_users(frame.f_globals.get("__name__", ""), frame.f_code.co_filename)
    ]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    if not places and culprit is not None:
        function = culprit if inspect.isroutine(culprit) else type(culprit).__call__
        code = getattr(function, "__code__", None)
        if code and _is_users(function.__module__ or "", code.co_filename):
            places.append((code.co_filename, code.co_firstlineno))
    if not places:
        return ""
    file, line = places[-1]
    # A notebook's cell is a file with a number for a name.
    if re.search(r"ipykernel_\d+|<ipython-input", file):
        return f" (line {line} of its cell)"
    return f" (line {line})" if file == "<template>" else f" ({Path(file).name} line {line})"


def locate(error: E, culprit: object = None) -> E:
    """Add the file and line to one of our own errors, if a user's code brought it about."""
    if not hasattr(error, _PLACED) and (place := _place(error, culprit)):
        error.args = (f"{str(error).rstrip('.')}{place}.",)
        setattr(error, _PLACED, True)
    return error


def explain(error: BaseException, what: str, culprit: object = None) -> AgentError:
    """An error in a user's code as one line. `what` names the code, and `culprit` is the code."""
    place = _place(error, culprit)
    if isinstance(error, TradetrialError | ValidationError):
        cause = invalid(error) if isinstance(error, ValidationError) else error
        told = AgentError(f"{what} failed{'' if hasattr(error, _PLACED) else place}: {cause}")
    else:
        words = error.msg if isinstance(error, SyntaxError) else str(error)
        words = " ".join(words.split())[:300].rstrip(".")
        told = AgentError(f"{what} raised {type(error).__name__}{place}{words and ': '}{words}.")
    setattr(told, _PLACED, True)
    return told
