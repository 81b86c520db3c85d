"""Lets commands share flags: a dataclass of options stands in a signature as one parameter."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, cast


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer each dataclass parameter's fields as flags, and hand `command` the dataclass."""
    groups: dict[str, type] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        kind = parameter.annotation
        if isinstance(kind, type) and dataclasses.is_dataclass(kind):
            groups[name] = kind
            flat += inspect.signature(kind).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def gather(**values: Any) -> None:
        built = {
            name: kind(**{each.name: values.pop(each.name) for each in dataclasses.fields(kind)})
            for name, kind in groups.items()
        }
        command(**built, **values)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in flat]
    vars(gather)["__signature__"] = inspect.Signature(keywords)
    vars(gather)["titles"] = {
        each.name: cast(Any, kind).title
        for kind in groups.values()
        for each in dataclasses.fields(kind)
    }
    gather.__annotations__ = {each.name: each.annotation for each in flat}
    return gather


def given(group: object, *, but: tuple[str, ...] = ()) -> dict[str, Any]:
    """The flags of a group that the user set. The library has the defaults for the others."""
    return {
        key: value for key, value in vars(group).items() if value is not None and key not in but
    }
