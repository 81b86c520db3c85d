"""How the parts of an agent are declared, and built from YAML or `--set` values."""

import dataclasses
import inspect
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, dataclass_transform

import pydantic
from pydantic import ConfigDict, Field, ValidationError

from ..sim.errors import SettingError, invalid, unknown

T = TypeVar("T")

Fraction = Annotated[float, Field(gt=0, le=1)]
"""A share of something: 0.05 is 5%."""

_CONFIG = ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field, Field))
def part(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass whose fields are checked against their types and bounds."""
    checked: Any = pydantic.dataclasses.dataclass(frozen=True, config=_CONFIG)(cls)
    return checked


def build(make: Callable[..., T], *values: Any, **settings: Any) -> T:
    """Call `make`, and turn a bad value or an unknown key into one line that names it."""
    known = inspect.signature(make).parameters
    open_ended = any(each.kind is each.VAR_KEYWORD for each in known.values())
    for key in () if open_ended else settings.keys() - known.keys():
        raise SettingError(unknown(f"{make.__name__} setting", key, known))
    try:
        return make(*values, **settings)
    except ValidationError as error:
        raise invalid(error, known) from None


def settings_of(built: Any) -> Mapping[str, Any]:
    """A part's fields by name."""
    return {each.name: getattr(built, each.name) for each in dataclasses.fields(built)}
