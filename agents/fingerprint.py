"""A digest of an agent and all that it refers to, the same in every process.

Users' code counts by its bytecode, so a notebook cell needs no source file, and comments, layout
and the file's place do not matter. Code from installed libraries counts by its name.
"""

import dataclasses
import dis
import functools
import hashlib
import importlib.util
import inspect
import io
import os
import re
import site
import sys
import sysconfig
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, cast

import numpy as np
import pandas as pd

from ..sim.errors import AgentError
from ..sim.market import Market

# Text that names a file of one of these kinds counts by the file's content. Other files, such as
# logs, are more likely what an agent writes than what it reads.
_INPUT_FILE = re.compile(
    r"[^\n\0]{1,250}\.(j2|jinja2?|tmpl|prompt|md|txt|ya?ml|toml|json|csv|parquet|py)", re.IGNORECASE
)

StandIn = Callable[[Any], Any]


def fingerprint(value: object, stand_in: StandIn = lambda value: value) -> str:
    """Hash `value`. `stand_in` may give something else to hash in place of any object."""
    try:
        return _Walk(stand_in).digest(value).hex()
    except RecursionError:
        raise AgentError(
            "The agent holds objects that are nested too deeply to identify the run. "
            "Build them on its first decision instead."
        ) from None


class _Walk:
    def __init__(self, stand_in: StandIn) -> None:
        self._stand_in = stand_in
        # Each object is kept alive, so that no later one can take its id.
        self._seen: dict[int, tuple[object, bytes]] = {}
        self._depth = 0

    def digest(self, value: Any) -> bytes:
        kind = cast("type[object]", type(value))
        if value is None or kind in (bool, int, float, complex):
            return _hash(repr(value).encode())
        if kind is str:
            return _file_digest(value) or _hash(b"text", value.encode(errors="surrogatepass"))
        if kind is bytes:
            return _hash(b"bytes", value)
        if (key := id(value)) not in self._seen:
            self._depth += 1
            self._seen[key] = value, _hash(b"cycle", str(self._depth).encode())
            parts = self._parts(self._stand_in(value))
            self._seen[key] = value, _hash(b"object", *map(self.digest, parts))
            self._depth -= 1
        return self._seen[key][1]

    def _parts(self, value: Any) -> Iterable[object]:
        kind = cast("type[object]", type(value))
        if kind in (list, tuple):
            return ("sequence", *value)
        if kind in (set, frozenset):
            return ("set", *sorted(map(self.digest, value)))
        if isinstance(value, io.IOBase) or value is os.environ:
            return ("the outside world",)
        if isinstance(value, Mapping):
            items = list(cast("Mapping[object, object]", value).items())
            pairs = sorted(self.digest(key) + self.digest(each) for key, each in items)
            return (kind, getattr(cast(object, value), "__dict__", None) or None, *pairs)
        return _parts(value)


def _parts(value: Any) -> Iterable[object]:
    """What a value other than a plain container is made of."""
    kind = cast("type[object]", type(value))
    match value:
        case FunctionType():
            return _function(value)
        case CodeType():
            names = value.co_names, value.co_varnames, value.co_freevars
            return (value.co_code, value.co_exceptiontable, value.co_consts, names)
        case MethodType():
            return (value.__func__, value.__self__)
        case type():
            return _class(value)
        case ModuleType():
            return _module(value, [name for name in vars(value) if not name.startswith("__")])
        case property():
            return (value.fget, value.fset)
        case functools.cached_property():
            return (cast(Any, value).func,)
        case functools.partial() | functools.partialmethod():
            bound = cast(Any, value)
            return (kind, bound.func, bound.args, bound.keywords)
        case PurePath():
            return (value.name,) if _file_digest(str(value)) is None else (str(value),)
        case Market():
            return (value.digest(),)
        case np.ndarray():
            return _array(cast(Any, value))
        case pd.DataFrame() | pd.Series() | pd.Index():
            return _frame(cast(Any, value))
        case _ if _is_a(value, "langgraph.pregel", "Pregel") and hasattr(value, "builder"):
            graph = value.builder
            wires = graph.edges, graph.waiting_edges, graph.branches
            return (graph.nodes, wires, graph.state_schema)
        case _ if _is_a(value, "langgraph._internal._runnable", "RunnableCallable"):
            return (value.func or value.afunc, getattr(value, "tools_by_name", None))
        case _ if dataclasses.is_dataclass(value) and _is_library(kind.__module__):
            fields = dataclasses.fields(value)
            return (kind, {each.name: getattr(value, each.name, None) for each in fields})
        case _ if _is_library(kind.__module__) and hasattr(kind, "__get__"):
            # A static method, a cached or a compiled function: what counts is the function inside.
            return (kind, getattr(value, "__wrapped__", None) or getattr(value, "__name__", None))
        case _:
            return _state(value)


def _function(function: FunctionType) -> Iterator[object]:
    code, scope = function.__code__, function.__globals__
    yield function.__qualname__
    # A library's decorator holds the user's function in its closure.
    for cell in function.__closure__ or ():
        with suppress(ValueError):
            yield cell.cell_contents
    if _is_library(scope.get("__name__", ""), scope.get("__file__")):
        yield function.__module__
        return
    yield from (code, function.__defaults__, function.__kwdefaults__, vars(function))
    bodies = list(_bodies(code))
    attributes = sorted({name for body in bodies for name in body.co_names})
    steps = [step for body in bodies for step in dis.get_instructions(body)]
    for name in sorted({step.argval for step in steps if step.opname in _GLOBAL_LOADS}):
        if name in scope and not name.startswith("__"):
            each = scope[name]
            yield name, (tuple(_module(each, attributes)) if isinstance(each, ModuleType) else each)
    for name in sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}):
        yield _imported_source(name, scope.get("__package__"))
    # A prompt file is often named relative to the code that reads it.
    beside = Path(code.co_filename).parent
    for body in bodies:
        yield [_file_digest(each, beside) for each in body.co_consts if isinstance(each, str)]


_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")


def _bodies(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _bodies(constant)


def _class(kind: type) -> Iterable[object]:
    if _is_library(kind.__module__):
        return (kind.__module__, kind.__qualname__)
    members = {
        name: member
        for name, member in vars(kind).items()
        if not name.startswith(("__", "_abc_"))
        or isinstance(member, FunctionType)
        or name == "__pydantic_fields__"
    }
    # From Python 3.14 a function makes the annotations, and holds the whole class body to do so.
    members.pop("__annotate_func__", None)
    with suppress(NameError, ValueError):
        members["__annotations__"] = inspect.get_annotations(kind)
    # A dataclass makes up a docstring from its defaults, memory addresses included.
    docstring = None if hasattr(kind, "__dataclass_fields__") else kind.__doc__
    return (kind.__qualname__, kind.__bases__, docstring, members)


def _module(
    module: ModuleType, used: list[str], above: tuple[object, ...] = ()
) -> Iterator[object]:
    """A library's name, or the members of a user's module that `used` names."""
    members = vars(module)
    if _is_library(module.__name__, members.get("__file__")):
        yield module.__name__
        return
    for name in used:
        each = members.get(name)
        if not isinstance(each, ModuleType):
            yield name, each
        elif each not in above:
            yield name, tuple(_module(each, used, (*above, module)))


def _imported_source(name: str, package: str | None) -> bytes | None:
    """The source of a user's module or package that a function imports only when it is called."""
    top = name.partition(".")[0]
    with suppress(ImportError, ValueError):
        found = importlib.util.find_spec(top) if top else None
        found = found or importlib.util.find_spec(f".{top}", package)
        if found and found.origin and not _is_library(found.name, found.origin):
            folders = found.submodule_search_locations or ()
            files = sorted(file for folder in folders for file in Path(folder).rglob("*.py"))
            return b"".join(_file_digest(str(file)) or b"" for file in files or [found.origin])
    return None


def _array(array: Any) -> Iterable[object]:
    if array.dtype.hasobject:
        return (array.shape, array.tolist())
    return (array.shape, str(array.dtype), _hash(array.tobytes()))


def _frame(data: Any) -> Iterable[object]:
    if isinstance(data, pd.DataFrame):
        return (data.index, data.columns, *(column.array for _, column in data.items()))
    if isinstance(data, pd.Series):
        return (data.index, data.name, cast(Any, data).array)
    if isinstance(data, pd.MultiIndex):
        return (list(data.names), data.to_list())
    return (data.name, data.array)


def _state(value: object) -> Iterable[object]:
    """What pickle would save. Of a lock, a connection and the like, only the class counts."""
    try:
        recipe = value.__reduce_ex__(4)
    except Exception:
        own = not _is_library(type(value).__module__)
        return (type(value), getattr(value, "__dict__", None) if own else None)
    if isinstance(recipe, str):
        return (type(value), recipe)
    return (*recipe[:3], *(list(items) for items in recipe[3:5] if items is not None))


def _is_a(value: object, module: str, name: str) -> bool:
    """`isinstance` without the import: an instance cannot exist before its module is loaded."""
    # Another thread may be halfway through importing it.
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _is_library(module: str, file: str | None = None) -> bool:
    top = module.partition(".")[0]
    if top == "tradetrial":
        return True
    file = file or getattr(sys.modules.get(module), "__file__", None)
    if file in (None, "built-in", "frozen"):
        return top in sys.stdlib_module_names
    return module != "__main__" and str(file).startswith(_library_folders())


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [folder for folder in sys.path if folder.endswith("-packages")]
    return tuple(folder + os.sep for folder in folders)


def _file_digest(name: str, folder: Path | None = None) -> bytes | None:
    if _INPUT_FILE.fullmatch(name):
        with suppress(OSError, ValueError, RuntimeError):
            path = (folder or Path()) / Path(name).expanduser()
            if path.is_file():
                with path.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").digest()
    return None


def _hash(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
