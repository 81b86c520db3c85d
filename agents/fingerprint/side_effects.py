"""What a user's code changes as it runs: the files that it writes, and the counters that it keeps.

Both are read from the syntax tree, so code with no source shows neither. None of it is executed.
"""

import ast
import functools
import inspect
import io
import itertools
import logging
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import PurePath
from types import FunctionType
from typing import cast

from .contents import closure
from .files import ANY_FOLDER
from .libraries import is_users
from .source import summarise

_WRITES_ITSELF = ("write_text", "write_bytes", "touch")
_WRITES_ITS_ARGUMENT = re.compile(
    r"(to|write)_(csv|json|parquet|markdown|string)|save(txt|z|z_compressed)?|tofile"
    r"|\w*FileHandler|basicConfig"
)
_PATH_KEYWORDS = ("file", "filename", "fname", "path", "path_or_buf", "buf")
_WRITING_MODE = re.compile(r"[rbt]*[wax+][bt+]*")
_JOINS_ITS_ARGUMENTS = ("Path", "PurePath", "str", "fspath", "join", "abspath", "expanduser")
_PATH_METHODS = ("joinpath", "resolve", "absolute", "expanduser")
_ADDS = ("append", "appendleft", "extend", "add", "update", "setdefault", "put")
_MOST_VALUES = 64

_Nodes = dict[FunctionType, list[ast.AST]]


def written_files(objects: Sequence[object]) -> set[str]:
    """The paths that the functions among `objects` write to, and those that are open to write."""
    values = _Values(objects)
    found: list[object] = []
    for function, call in values.calls:
        for target in _targets(call, functools.partial(values.of, function)):
            found += values.of(function, target)
    for each in objects:
        if isinstance(each, logging.FileHandler):
            found.append(each.baseFilename)
        elif isinstance(each, io.IOBase) and _WRITING_MODE.fullmatch(
            str(getattr(each, "mode", ""))
        ):
            found.append(getattr(each, "name", None))
    return set(_paths(found))


def counter_names(objects: Sequence[object]) -> set[str]:
    """The globals, closure variables and attributes that the functions among `objects` add to."""
    found: set[str] = set()
    for function, nodes in _nodes(objects).items():
        code = function.__code__
        for node in nodes if code.co_name != "__init__" else ():
            match _added_to(node):
                case ast.Attribute(attr=name):
                    found.add(name)
                case ast.Name(id=name) if name not in code.co_varnames + code.co_cellvars:
                    found.add(name)
                case _:
                    pass
    return found


def _nodes(objects: Sequence[object]) -> _Nodes:
    """The nodes in the body of each of the user's functions that has source."""
    found: _Nodes = {}
    for function in (each for each in objects if isinstance(each, FunctionType)):
        if is_users(function) and (definition := summarise(function.__code__).definition):
            body = definition.body if isinstance(definition.body, list) else [definition.body]
            found[function] = [node for statement in body for node in ast.walk(statement)]
    return found


def _added_to(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.AugAssign(target=target) | ast.Subscript(value=target, ctx=ast.Store()):
            return target
        case ast.Assign(targets=[target], value=ast.BinOp(left=left)):
            return target if ast.unparse(target) == ast.unparse(left) else None
        case ast.Call(func=ast.Attribute(value=target, attr=method)) if method in _ADDS:
            return target
        case ast.Call(func=ast.Name(id="next"), args=[target, *_]):
            return target
        case _:
            return None


def _name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _targets(call: ast.Call, values: Callable[[ast.expr], list[object]]) -> list[ast.expr]:
    """The expressions that name a file which `call` writes."""

    def writes(position: int) -> bool:
        given = call.args[position : position + 1]
        given += [each.value for each in call.keywords if each.arg == "mode"]
        modes = [mode for each in given for mode in values(each)]
        return bool(modes) and all(_WRITING_MODE.fullmatch(str(mode)) for mode in modes)

    name = _name(call)
    owner = [call.func.value] if isinstance(call.func, ast.Attribute) else []
    argument = call.args[:1] + [each.value for each in call.keywords if each.arg in _PATH_KEYWORDS]
    if name in _WRITES_ITSELF or (name == "open" and owner and writes(0)):
        return owner
    if _WRITES_ITS_ARGUMENT.fullmatch(name) or (name == "open" and writes(1)):
        return argument
    return []


def _paths(values: Iterable[object]) -> list[str]:
    return [str(each) for each in values if isinstance(each, str | PurePath)]


class _Values:
    """Works out the values that an expression in one of the user's functions may have."""

    def __init__(self, objects: Sequence[object]) -> None:
        self._objects, self._nodes = objects, _nodes(objects)
        self._underway: set[ast.expr] = set()
        self.calls = [
            (function, node)
            for function, nodes in self._nodes.items()
            for node in nodes
            if isinstance(node, ast.Call)
        ]

    def of(self, function: FunctionType, node: ast.expr) -> list[object]:
        """An empty list if nothing is known."""
        if node in self._underway:
            return []
        self._underway.add(node)
        found = list(itertools.islice(self._evaluate(function, node), _MOST_VALUES))
        self._underway.remove(node)
        return found

    def _evaluate(self, function: FunctionType, node: ast.expr) -> Iterable[object]:
        def joined(pieces: Sequence[ast.expr], join: Callable[..., object]) -> Iterator[object]:
            choices = [_paths(self.of(function, each)) or [ANY_FOLDER] for each in pieces]
            return itertools.starmap(join, itertools.product(*choices))

        match node:
            case ast.Constant(value=value):
                return [value]
            case ast.Name():
                return self._variable(function, node)
            case ast.Attribute():
                return self._attribute(function, node)
            case ast.Subscript(value=owner, slice=ast.Constant(value=key)):
                return [
                    cast("dict[object, object]", each).get(key)
                    for each in self.of(function, owner)
                    if isinstance(each, dict)
                ]
            case ast.IfExp(body=first, orelse=second) | ast.BoolOp(values=[first, second]):
                return self.of(function, first) + self.of(function, second)
            case ast.FormattedValue(value=inner):
                return self.of(function, inner)
            case ast.JoinedStr(values=pieces):
                return joined(pieces, _concatenate)
            case ast.BinOp(left=left, op=ast.Add() | ast.Div() as sign, right=right):
                return joined(
                    [left, right], PurePath if isinstance(sign, ast.Div) else _concatenate
                )
            case ast.Call(func=ast.Attribute(value=owner, attr="with_name"), args=[name]):
                return joined([ast.Constant(ANY_FOLDER), name], PurePath)
            case ast.Call(args=[_, *_]) if _name(node) in _JOINS_ITS_ARGUMENTS:
                return joined(node.args, PurePath)
            case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _PATH_METHODS:
                return joined([owner, *node.args], PurePath)
            case _:
                return []

    def _variable(self, function: FunctionType, use: ast.Name) -> Iterator[object]:
        earlier = [
            (statement, value)
            for statement, target, value in self._assignments(function)
            if getattr(target, "id", None) == use.id
            and (statement.end_lineno, statement.end_col_offset) <= (use.lineno, use.col_offset)
        ]
        body = getattr(summarise(function.__code__).definition, "body", None)
        for statement, value in sorted(earlier, key=lambda each: -each[0].lineno):
            yield from self.of(function, value)
            # Outside any branch or loop, an assignment replaces all that came before it.
            if isinstance(body, list) and statement in body:
                return
        if use.id in function.__code__.co_varnames + function.__code__.co_cellvars:
            yield from self._arguments(function, use.id)
        elif use.id in (scope := function.__globals__ | closure(function)):
            yield scope[use.id]

    def _attribute(self, function: FunctionType, use: ast.Attribute) -> Iterator[object]:
        for owner in self.of(function, use.value):
            found = inspect.getattr_static(owner, use.attr, None)
            in_slot = inspect.ismemberdescriptor(found) or isinstance(owner, tuple)
            yield getattr(cast("object", owner), use.attr, None) if in_slot else found
        # A helper that is built during the run has no attributes yet.
        for method in self._nodes:
            if _class_name(method) == _class_name(function) != "":
                for _, target, value in self._assignments(method):
                    if ast.unparse(target) == ast.unparse(use):
                        yield from self.of(method, value)

    def _assignments(self, function: FunctionType) -> Iterator[tuple[ast.stmt, ast.expr, ast.expr]]:
        for node in self._nodes[function]:
            if isinstance(node, ast.Assign):
                yield from ((node, target, node.value) for target in node.targets)
            elif isinstance(node, ast.AnnAssign) and node.value:
                yield node, node.target, node.value

    def _arguments(self, function: FunctionType, name: str) -> Iterator[object]:
        """What a parameter may be: `self`, its default, or what a call or a partial gives it."""
        parameters = inspect.signature(function, follow_wrapped=False).parameters
        if name not in parameters:
            return
        position, owner = list(parameters).index(name), _class_name(function)
        bound = bool(owner) and next(iter(parameters)) in ("self", "cls")
        if bound and position == 0:
            for each in self._objects:
                kind = each if isinstance(each, type) else type(each)
                if any(base.__qualname__ == owner for base in kind.__mro__):
                    yield each
            return
        if (default := parameters[name].default) is not inspect.Parameter.empty:
            yield default
        called = owner.rpartition(".")[2] if function.__name__ == "__init__" else function.__name__
        for caller, call in self.calls:
            if _name(call) == called:
                given = call.args[position - bound :][:1]
                for each in given + [each.value for each in call.keywords if each.arg == name]:
                    yield from self.of(caller, each)
        for each in self._objects:
            if type(each) is functools.partial:
                partial = cast("functools.partial[object]", each)
                if partial.func is function:
                    given = dict(zip(parameters, partial.args, strict=False)) | partial.keywords
                    yield from [given[name]] if name in given else []


def _class_name(function: FunctionType) -> str:
    """The qualified name of the class that defines a method, and "" for any other function."""
    owner = function.__code__.co_qualname.rpartition(".")[0]
    return "" if owner.endswith("<locals>") else owner


def _concatenate(*pieces: str) -> str:
    return "".join(pieces)
