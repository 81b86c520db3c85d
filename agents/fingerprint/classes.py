"""What counts of a class or a type hint: what its author wrote, and not what Python made of it."""

import dataclasses
import enum
import inspect
import typing
from collections.abc import Iterator
from contextlib import suppress
from types import FunctionType, UnionType

from .libraries import home, is_library, public_name

_CLASS_BUILDERS = ("collections", "dataclasses", "enum", "typing", "typing_extensions")
_PYDANTIC = ("__pydantic_fields__", "__private_attributes__")
_DATACLASS_OPTIONS = ("init", "repr", "eq", "order", "unsafe_hash", "frozen")
_FIELD_OPTIONS = ("name", "default", "default_factory", "init", "repr", "compare", "kw_only")


def class_parts(kind: type[object]) -> Iterator[object]:
    """A library's class by its name, and a user's by its bases and members."""
    yield kind.__qualname__
    if is_library(kind.__module__):
        yield public_name(kind.__module__)
        return
    yield kind.__bases__
    yield {name: each for name, each in sorted(vars(kind).items()) if _counts(kind, name, each)}
    with suppress(NameError, ValueError):
        yield inspect.get_annotations(kind)
    if dataclasses.is_dataclass(kind):
        options = inspect.getattr_static(kind, "__dataclass_params__")
        yield [getattr(options, name) for name in _DATACLASS_OPTIONS]
        for field in kind.__dataclass_fields__.values():
            yield [getattr(field, name) for name in _FIELD_OPTIONS]
    else:
        # Not of a dataclass, which makes one up from its defaults, memory addresses included.
        # Python 3.13 removes the indentation.
        yield inspect.cleandoc(kind.__doc__).strip() if isinstance(kind.__doc__, str) else None
    if issubclass(kind, enum.Enum):
        yield [(name, _member_parts(each)) for name, each in kind.__members__.items()]


def is_hint(value: object) -> bool:
    """Whether `value` is a type hint other than a plain class, such as `list[int]`."""
    of_typing = type(value).__module__ in ("typing", "annotationlib")
    return not isinstance(value, type) and (of_typing or typing.get_origin(value) is not None)


def hint_parts(hint: object) -> tuple[object, ...]:
    """A hint by its meaning, since each Python builds it from other classes."""
    if isinstance(hint, typing.ForwardRef):
        return ("hint", hint.__forward_arg__)
    origin: object = typing.get_origin(hint)
    if origin is UnionType:
        origin = typing.Union
    if origin is None or getattr(origin, "__module__", None) == "typing":
        origin = getattr(origin or hint, "__name__", None)
    return ("hint", origin, *typing.get_args(hint))


def _counts(kind: type, name: str, member: object) -> bool:
    if issubclass(kind, enum.Enum) and name in kind.__members__:
        return False
    if not name.startswith("_"):
        return True
    function = getattr(member, "__func__", member)
    if isinstance(function, FunctionType):
        # From Python 3.14 a function makes the annotations.
        return not name.startswith("__annotate") and not _is_generated(function)
    internal = name.startswith(("__", "_abc_")) or (
        issubclass(kind, enum.Enum) and name.endswith("_")
    )
    return name in _PYDANTIC or not internal


def _is_generated(function: FunctionType) -> bool:
    """Whether Python wrote this method, for a dataclass, a named tuple, an enum or a protocol."""
    inner = inspect.unwrap(function)
    if not isinstance(inner, FunctionType):
        return False
    return (
        home(inner) in _CLASS_BUILDERS
        or home(inner).startswith("namedtuple_")
        or inner.__code__.co_qualname.startswith("__create_fn__.")
    )


def _member_parts(member: enum.Enum) -> tuple[object, ...]:
    return member.value, {name: each for name, each in vars(member).items() if name[-1] != "_"}
