"""How the parts of an agent are declared, and built from YAML or `--set` values."""

import dataclasses
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypeVar, cast, dataclass_transform

import pydantic
from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ArgsKwargs

from ..sim.errors import SettingError, invalid, unknown
from ..sim.tracebacks import explain
from ..sim.values import fraction

T = TypeVar("T")


def _percent(given: Any) -> Any:
    if isinstance(given, bool):
        raise ValueError("give a number")
    return fraction(given) if isinstance(given, str) else given


PERCENT = BeforeValidator(_percent)

Fraction = Annotated[float, Field(gt=0, le=1), PERCENT]
"""A share of something: 0.05, or as text 5%."""

_CONFIG = ConfigDict(
    extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True, defer_build=True
)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field, Field))
def part(cls: type[T]) -> type[T]:
    """Make a class a frozen dataclass whose fields are checked against their types and bounds."""
    cast(Any, cls)._in_one_line = model_validator(mode="wrap")(cast(Any, classmethod(_in_one_line)))
    checked: Any = pydantic.dataclasses.dataclass(frozen=True, config=_CONFIG)(cls)
    return checked


def _in_one_line(cls: Any, given: Any, check: Callable[[Any], Any]) -> Any:
    try:
        return check(given)
    except ValidationError as error:
        # Within another part, the fault is left for that one to tell, with the whole path to it.
        if not isinstance(given, ArgsKwargs):
            raise
        known = _fields(cls)
        named = _by_name(cls, known, given.args, given.kwargs or {})
        if given.args:
            # Again by name, or a bad value would be reported by its place.
            return _in_one_line(cls, ArgsKwargs((), named), check)
        told = str(invalid(error, known))
        raise SettingError(told.replace(error.title, cls.__name__)) from None


def _fields(cls: Any) -> list[str]:
    return [each.name for each in dataclasses.fields(cls) if each.init]


def _by_name(
    make: Any, known: Sequence[str], values: Sequence[Any], settings: Mapping[str, Any]
) -> dict[str, Any]:
    for key in sorted(settings.keys() - set(known)):
        raise SettingError(_unknown_setting(make, key, known))
    if len(values) > len(known):
        wanted = ", ".join(known) or "no value"
        raise SettingError(f"{make.__name__} takes {wanted}, and was given {list(values)!r:.60}.")
    for key in sorted(settings.keys() & set(known[: len(values)])):
        raise SettingError(f"{make.__name__} is given {key} twice, by place and by name.")
    return dict(zip(known, values, strict=False)) | dict(settings)


def _unknown_setting(make: Any, key: str, known: Sequence[str]) -> str:
    """A setting of one of its parts is the likeliest mistake: `persona` for `analyst.persona`."""
    for each in dataclasses.fields(make) if dataclasses.is_dataclass(make) else ():
        inner: Any = each.default_factory
        if dataclasses.is_dataclass(inner) and key in _fields(inner):
            holder = cast(Any, inner).__name__
            return (
                f"{key} is a setting of the {each.name}: write --set {each.name}.{key}=..., "
                f"or {each.name}={holder}({key}=...) in Python."
            )
    return unknown(f"{cast(Any, make).__name__} setting", key, known)


def build(make: Callable[..., T], *values: Any, **settings: Any) -> T:
    """Call `make`, and turn a bad value or an unknown key into one line that names it."""
    # A part has no signature until pydantic has built its first instance.
    if dataclasses.is_dataclass(cast(Any, make)):
        known = _fields(make)
    else:
        taken = inspect.signature(make).parameters.values()
        known = [each.name for each in taken]
        known += settings if any(each.kind is each.VAR_KEYWORD for each in taken) else ()
    try:
        return make(**_by_name(make, known, values, settings))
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
