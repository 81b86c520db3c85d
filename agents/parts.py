"""How the parts of an agent are declared, and built from YAML or `--set` values."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypeVar, cast, dataclass_transform

import pydantic
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError

from ..sim.errors import SettingError, invalid, unknown
from ..tools.blame import explain

T = TypeVar("T")


def _percent(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("give a number")
    written = isinstance(given, str) and re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*%\s*", given)
    return float(f"{written[1]}e-2") if written else given


PERCENT = BeforeValidator(_percent)

Fraction = Annotated[float, Field(gt=0, le=1), PERCENT]
"""A share of something: 0.05, or as text 5%."""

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
    # A part has no signature until pydantic has built its first instance.
    if dataclasses.is_dataclass(cast(Any, make)):
        known = [each.name for each in dataclasses.fields(cast(Any, make)) if each.init]
    else:
        taken = inspect.signature(make).parameters.values()
        known = [each.name for each in taken]
        known += settings if any(each.kind is each.VAR_KEYWORD for each in taken) else ()
    for key in sorted(settings.keys() - set(known)):
        raise SettingError(unknown(f"{make.__name__} setting", key, known))
    if len(values) > len(known):
        wanted = ", ".join(known) or "no value"
        raise SettingError(f"{make.__name__} takes {wanted}, and was given {list(values)!r:.60}.")
    try:
        # By name, or a bad value would be reported by its place.
        return make(**dict(zip(known, values, strict=False)), **settings)
    except ValidationError as error:
        raise invalid(error, known) from None
    except TypeError as error:
        raise explain(error, make.__name__) from error


def listed(given: Any) -> Any:
    """One item, or names with commas between them, where a list is wanted."""
    if isinstance(given, str):
        # A comma within brackets belongs to its item, as in BBANDS(20, 2).
        return [each.strip() for each in re.split(r",(?![^()]*\))", given) if each.strip()]
    return list(cast(Any, given)) if isinstance(given, list | tuple) else [given]


def name_and_settings(given: Any, advice: str) -> tuple[Any, Any]:
    """Read `name` or `{name: settings}`. `advice` is the complaint about any other mapping."""
    named: Any = {given: None} if isinstance(given, str) else given
    if len(named) != 1:
        raise ValueError(advice)
    return next(iter(named.items()))


def as_settings(given: Any, name: str) -> dict[str, Any]:
    """The settings that YAML gives under a name."""
    if not isinstance(given, Mapping | None):
        raise SettingError(f"The settings of {name} are keys and values, not {given!r:.40}.")
    return {str(key): each for key, each in cast(Mapping[Any, Any], given or {}).items()}


def docstring(thing: Any) -> str:
    """What its author wrote of a function or object. A dataclass's made-up signature is not it."""
    written = inspect.getdoc(thing) or ""
    return "" if written.startswith(f"{type(thing).__name__}(") else written


def settings_of(built: Any) -> Mapping[str, Any]:
    """A part's fields by name."""
    return {each.name: getattr(built, each.name) for each in dataclasses.fields(built)}
