"""A tool is a function over the view that a model may call."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel, ValidationError, create_model

from ..sim.errors import AgentError, SettingError, invalid
from .masking import MaskedView
from .wording import as_text

MOST_CHARACTERS = 4_000
_MOST_LISTED_SYMBOLS = 12


def _lean(schema: Any) -> Any:
    """Drop the titles that pydantic adds: they say nothing, and every request would carry them."""
    if not isinstance(schema, dict):
        return schema
    pairs: Any = schema.items()  # pyright: ignore[reportUnknownVariableType]
    return {k: _lean(v) for k, v in pairs if not (k == "title" and isinstance(v, str))}


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    name: str
    description: str

    def __call__(self, view: Any, *arguments: Any, **named: Any) -> Any:
        return self.function(view, *arguments, **named)

    @cached_property
    def _arguments(self) -> type[BaseModel]:
        hints = get_type_hints(self.function, include_extras=True)
        fields: dict[str, Any] = {}
        for each in list(inspect.signature(self.function).parameters.values())[1:]:
            required = each.default is each.empty
            guess: Any = str if required or each.default is None else type(each.default)
            fields[each.name] = hints.get(each.name, guess), ... if required else each.default
        return create_model(self.name, __config__={"extra": "forbid"}, **fields)

    @cached_property
    def _schema(self) -> dict[str, Any]:
        return _lean(self._arguments.model_json_schema())

    def parameters(self, symbols: tuple[str, ...]) -> dict[str, Any]:
        """The JSON schema of the arguments, in which `symbol` is one of `symbols`."""
        properties = dict(self._schema["properties"])
        if "symbol" in properties and len(symbols) <= _MOST_LISTED_SYMBOLS:
            properties["symbol"] = {"type": "string", "enum": list(symbols)}
        return self._schema | {"properties": properties}

    def run(self, view: MaskedView, arguments: Mapping[str, Any]) -> tuple[str, bool]:
        """The masked result, and whether it is a complaint about the arguments.

        What bad arguments can cause goes back to the model. Any other error stops the run.
        """
        given = {name: value for name, value in arguments.items() if value is not None}
        if "symbol" in self._arguments.model_fields and len(view.symbols) == 1:
            given.setdefault("symbol", view.symbols[0])
        try:
            values = dict(self._arguments.model_validate(given))
            text, failed = as_text(self.function(view, **values)), False
        except ValidationError as error:
            text, failed = str(invalid(error, self._arguments.model_fields)), True
        except (SettingError, ValueError, LookupError, ArithmeticError) as error:
            text, failed = str(error) or type(error).__name__, True
        except Exception as error:
            raise AgentError(f"The tool {self.name} raised {error!r}.") from error
        if len(text) > MOST_CHARACTERS:
            text = text[:MOST_CHARACTERS] + "\n(cut: ask for less)"
        return view.mask(text, years=False), failed


def tool(function: Callable[..., Any]) -> Tool:
    """Make `function(view, ...)` a tool. Its docstring and type hints describe it to the model."""
    name, description = function.__name__, inspect.getdoc(function)
    if not inspect.signature(function).parameters:
        raise SettingError(f"The tool {name} must take the view as its first argument.")
    return Tool(function, name, " ".join((description or name.replace("_", " ")).split()))
