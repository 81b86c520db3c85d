"""Lets commands share flags: a group of flags stands in a signature as one parameter."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import ClassVar


@dataclasses.dataclass(frozen=True)
class FlagGroup:
    """Flags that belong together. Each field is one, and is None if the user did not give it."""

    title: ClassVar[str]
    """The heading of its flags in the help."""

    def given(self, *, but: tuple[str, ...] = ()) -> dict[str, object]:
        """The flags that the user gave. The library has the defaults for the others."""
        flags = vars(self).items()
        return {key: value for key, value in flags if value is not None and key not in but}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each `FlagGroup` parameter, and hand `command` the group."""
    groups: dict[str, type[FlagGroup]] = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        kind = parameter.annotation
        if isinstance(kind, type) and issubclass(kind, FlagGroup):
            groups[name] = kind
            flat += inspect.signature(kind).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def gather(**values: object) -> None:
        built = {
            name: kind(**{each.name: values.pop(each.name) for each in dataclasses.fields(kind)})
            for name, kind in groups.items()
        }
        command(**built, **values)

    keywords = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in flat]
    vars(gather)["__signature__"] = inspect.Signature(keywords)
    vars(gather)["titles"] = {
        each.name: kind.title for kind in groups.values() for each in dataclasses.fields(kind)
    }
    gather.__annotations__ = {each.name: each.annotation for each in flat}
    return gather
