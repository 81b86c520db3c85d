"""Prompts are Jinja templates. The stock ones are the files in `prompts/`."""

import os
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from ..sim.errors import SettingError, TradetrialError, unknown
from .loading import explain

MOST_CHARACTERS = 200_000

_FOLDER = Path(__file__).with_name("prompts")
_SUFFIXES = (".j2", ".jinja", ".jinja2", ".txt", ".md", ".prompt")


@cache
def _environment() -> Any:
    from jinja2 import FileSystemLoader, StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    # The sandbox keeps a template, which may have come with someone else's run, to the view's
    # public side.
    return SandboxedEnvironment(
        loader=FileSystemLoader(_FOLDER),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )


def render(template: str, /, **values: Any) -> str:
    """Fill in a stock template."""
    return _environment().get_template(f"{template}.j2").render(values).strip()


@lru_cache(maxsize=64)
def _compiled(text: str) -> tuple[Any, frozenset[str]]:
    from jinja2 import TemplateSyntaxError, meta

    try:
        used = meta.find_undeclared_variables(_environment().parse(text))
        return _environment().from_string(text), frozenset(used)
    except TemplateSyntaxError as error:
        raise SettingError(f"Line {error.lineno} of the prompt: {error.message}") from None


def variables(text: str) -> frozenset[str]:
    """The names that a user's template reads."""
    return _compiled(text)[1]


def render_text(text: str, /, **values: Any) -> str:
    """Fill in a user's template."""
    for name in variables(text) - values.keys() - _environment().globals.keys():
        raise SettingError(unknown("prompt variable", name, values))
    try:
        return _compiled(text)[0].render(values).strip()
    except TradetrialError:
        raise
    except Exception as error:
        raise explain(error, "The prompt") from error


def text_or_file(given: Any) -> Any:
    """A prompt's text. A file is read at once, so that a run keeps the words and not the path."""
    named = isinstance(given, str) and "\n" not in given and given.lower().endswith(_SUFFIXES)
    if not named and not isinstance(given, os.PathLike):
        return given
    path = Path(str(given)).expanduser()  # pyright: ignore[reportUnknownArgumentType]
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MOST_CHARACTERS + 1)
    except OSError as error:
        raise SettingError(f"Cannot read the prompt file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if not text.strip() or len(text) > MOST_CHARACTERS:
        raise SettingError(f"The prompt file {path} must hold 1 to {MOST_CHARACTERS:,} characters.")
    return text.rstrip() + "\n"


@cache
def personas() -> dict[str, str]:
    files = sorted((_FOLDER / "personas").glob("*.txt"))
    return {file.stem: file.read_text("utf-8").strip() for file in files}


def persona_text(persona: str) -> str:
    """A stock persona by its name, or else a description in the user's own words."""
    if persona.isascii() and len(persona.split()) == 1 and persona.lower() not in personas():
        raise SettingError(unknown("persona", persona, personas()))
    return personas().get(persona.lower(), persona.strip())
