"""The syntax tree of running code, which unlike its bytecode is the same on every Python.

A file may have been edited since it was imported, so its text is used only for the functions that
it still compiles to.
"""

import __future__

import ast
import dis
import functools
import hashlib
import linecache
import threading
import tokenize
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import CodeType
from typing import cast

from .files import FILE_NAME

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_FROM_DICT_OR_GLOBALS")
_FILE = "<fingerprint>"
# Neither the warning filters nor Python 3.11's parser can be shared by threads.
_parsing = threading.Lock()


@dataclass(frozen=True)
class CodeSummary:
    """What a function's code says, and the names through which it reaches anything else."""

    definition: Definition | None
    """None if no source was found."""
    form: tuple[object, ...]
    """What to hash for the code: its syntax tree, or else its bytecode."""
    globals: list[str]
    attributes: list[str]
    imports: list[str]
    file_names: list[str]


def summarise(code: CodeType) -> CodeSummary:
    """The summary of a function's code, with that of the functions inside it."""
    # Code objects can be equal though they differ in these two.
    return _summarise(code, code.co_filename, code.co_qualname)


@functools.lru_cache(maxsize=4096)
def _summarise(code: CodeType, file: str, qualname: str) -> CodeSummary:
    with _parsing, warnings.catch_warnings():
        # The user saw the compiler's warnings when the code was loaded.
        warnings.filterwarnings("ignore", module=_FILE)
        definition = _find_definition(code)
    bodies = list(_bodies(code))
    steps = [step for body in bodies for step in dis.get_instructions(body)]
    texts = {text for body in bodies for text in _texts(body.co_consts)}
    return CodeSummary(
        definition,
        _tree_form(definition) if definition else _bytecode_form(code),
        globals=sorted({step.argval for step in steps if step.opname in _GLOBAL_LOADS}),
        attributes=sorted({name for body in bodies for name in body.co_names}),
        imports=sorted({step.argval for step in steps if step.opname == "IMPORT_NAME"}),
        file_names=sorted(filter(FILE_NAME.fullmatch, texts)),
    )


def _bodies(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _bodies(constant)


def _texts(constant: object) -> Iterator[str]:
    if isinstance(constant, str):
        yield constant
    elif isinstance(constant, tuple | frozenset):
        for each in cast("tuple[object, ...]", constant):
            yield from _texts(each)


def _find_definition(code: CodeType) -> Definition | None:
    # A notebook's cell inherits `from __future__ import annotations` from earlier cells.
    flags = code.co_flags & __future__.annotations.compiler_flag
    for text in _sources(code.co_filename):
        # IPython compiles a cell statement by statement, which can give other bytecode.
        for by_statement in (False, True):
            compiled = _compile(text, flags, by_statement).get(code.co_qualname, [])
            same = [each for each in compiled if _bytecode_form(each[0]) == _bytecode_form(code)]
            if same:
                return next((node for twin, node in same if twin == code), same[0][1])
    return None


def _sources(file: str) -> Iterator[str]:
    """A file as it is now, and then the text that Python keeps under its name, such as a cell."""
    with suppress(OSError, ValueError, SyntaxError):
        if Path(file).is_file():
            with tokenize.open(file) as opened:
                yield opened.read()
    yield "".join(linecache.getlines(file))


@functools.lru_cache(maxsize=64)
def _compile(
    text: str, flags: int, by_statement: bool
) -> dict[str, list[tuple[CodeType, Definition]]]:
    """The code and the definition of each function in `text`, by its qualified name."""
    flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    try:
        tree = ast.parse(text, _FILE)
        units = [ast.Module([each], []) for each in tree.body] if by_statement else [text]
        modules = [compile(unit, _FILE, "exec", flags, dont_inherit=True) for unit in units]
    except (SyntaxError, ValueError, RecursionError):
        return {}
    definitions: dict[object, Definition] = {
        (node.lineno, node.col_offset): node
        for node in ast.walk(tree)
        if isinstance(node, Definition)
    }
    found: dict[str, list[tuple[CodeType, Definition]]] = {}
    for body in (body for module in modules for body in _bodies(module)):
        has_functions = any(isinstance(each, CodeType) for each in body.co_consts)
        # The instruction that loads a function's code has the position of its definition.
        for step in dis.get_instructions(body) if has_functions else ():
            place = step.positions and (step.positions.lineno, step.positions.col_offset)
            if isinstance(code := step.argval, CodeType) and place in definitions:
                found.setdefault(code.co_qualname, []).append((code, definitions[place]))
    return found


def _bytecode_form(constant: object) -> tuple[object, ...]:
    """Code without its file and line numbers. Two forms are equal only if the code is the same."""
    match constant:
        case CodeType() as code:
            names = code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars
            counts = code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount
            constants = _bytecode_form(code.co_consts)
            return ("code", code.co_code, code.co_exceptiontable, constants, names, counts)
        case tuple():
            return ("tuple", *map(_bytecode_form, cast("tuple[object, ...]", constant)))
        case frozenset():
            return ("set", frozenset(map(_bytecode_form, cast("frozenset[object]", constant))))
        case str():
            return ("text", constant)
        case _:
            # As numbers, 1 and 1.0 would be equal.
            return ("value", repr(constant))


def _tree_form(definition: Definition) -> tuple[object, ...]:
    """A digest of a function's parameters and body, and then the file names that it spells out.

    Defaults and decorators are no part of a function's code, and count by their values.
    """
    spec = definition.args
    groups = spec.posonlyargs, spec.args, [spec.vararg], spec.kwonlyargs, [spec.kwarg]
    words: list[object] = [type(definition).__name__]
    words += [[each.arg for each in group if each] for group in groups]
    file_names: list[str] = []
    pending: list[object] = [definition.body]
    while pending:
        match node := pending.pop():
            case ast.Constant(value=str(text)) if FILE_NAME.fullmatch(text):
                file_names.append(text)
                words.append("file name")
            case ast.Constant(value=value):
                words.append(("constant", value))
            case ast.JoinedStr():
                words.append("f-string")
                pending.append(_pieces(node))
            case ast.AST():
                # A newer Python adds fields, which are empty in code that an older one can run.
                fields = {k: v for k, v in ast.iter_fields(node) if v is not None and v != []}
                words.append((type(node).__name__, *fields))
                pending += fields.values()
            case list():
                items = cast("list[object]", node)
                words.append(("list", len(items)))
                pending += items
            case _:
                words.append(("plain", node))
    return (hashlib.sha256(ascii(words).encode()).digest(), *file_names)


def _pieces(text: ast.JoinedStr) -> list[object]:
    """An f-string as text, field, text and so on. Parsers differ in how they split the text."""
    pieces: list[object] = [""]
    for each in text.values:
        if isinstance(each, ast.Constant):
            pieces[-1] = f"{pieces[-1]}{each.value}"
        else:
            pieces += [each, ""]
    return pieces
