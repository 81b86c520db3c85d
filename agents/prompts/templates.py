"""Prompts are Jinja templates. The built-in ones are the files in this folder."""

import os
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from ...sim.errors import SettingError, unknown
from ...sim.tracebacks import explain

if TYPE_CHECKING:
    from jinja2 import Environment, Template

MOST_CHARACTERS = 200_000

_MASK = "masked_words"
_FOLDER = Path(__file__).parent
_SUFFIXES = (".j2", ".jinja", ".jinja2", ".txt", ".md", ".prompt")


@cache
def _environment() -> "Environment":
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


def render(template: str, /, **values: object) -> str:
    """Fill in a built-in template."""
    return _environment().get_template(f"{template}.j2").render(values).strip()


@lru_cache(maxsize=64)
def _compiled(text: str) -> "tuple[Template, frozenset[str]]":
    from jinja2 import TemplateSyntaxError, meta, nodes
    from jinja2.visitor import NodeTransformer

    class Masking(NodeTransformer):
        """The user's own words may name a symbol or a date. What they fill in is masked already."""

        def _masked(self, words: str, line: int) -> nodes.Node:
            call = nodes.Call(nodes.Name(_MASK, "load"), [nodes.Const(words)], [], None, None)
            return call.set_lineno(line)

        def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Node:
            return self._masked(node.data, node.lineno)

        def visit_Const(self, node: nodes.Const) -> nodes.Node:
            return self._masked(node.value, node.lineno) if isinstance(node.value, str) else node

    environment = _environment()
    try:
        used = meta.find_undeclared_variables(environment.parse(text))
        masked = Masking().visit(environment.parse(text)).set_environment(environment)
        return environment.from_string(masked), frozenset(used)
    except TemplateSyntaxError as error:
        raise SettingError(f"Line {error.lineno} of the prompt: {error.message}") from None
    except (RecursionError, SyntaxError):
        raise SettingError("The prompt's blocks or brackets are nested too deeply.") from None


def variables(text: str) -> frozenset[str]:
    """The names that a user's template reads."""
    return _compiled(text)[1]


def render_text(text: str, mask: Callable[[str], str], /, **values: object) -> str:
    """Fill in a user's template."""
    try:
        return _compiled(text)[0].render(values | {_MASK: mask}).strip()
    except Exception as error:
        raise explain(error, "The prompt") from error


def text_or_file(given: object) -> object:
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
    if "\0" in text:
        raise SettingError(f"{path} is not UTF-8 text. Save it as UTF-8.")
    if not text.strip() or len(text) > MOST_CHARACTERS:
        raise SettingError(f"The prompt file {path} must hold 1 to {MOST_CHARACTERS:,} characters.")
    return text.rstrip() + "\n"


@cache
def personas() -> dict[str, str]:
    """The text of each built-in persona, by its name."""
    files = sorted((_FOLDER / "personas").glob("*.txt"))
    return {file.stem: file.read_text("utf-8").strip() for file in files}


def persona_text(persona: str) -> str:
    """A built-in persona by its name, or else a description in the user's own words."""
    word = persona.strip().lower()
    if persona.isascii() and len(persona.split()) == 1 and word not in personas():
        raise SettingError(unknown("persona", persona, personas()))
    return personas().get(word, persona.strip())
