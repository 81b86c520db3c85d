"""Telling installed code, which counts by its name, from a user's own."""

import functools
import os
import site
import sys
import sysconfig
from types import FunctionType


def is_library(module: str, file: str | None = None) -> bool:
    """Whether a module is part of Python, of tradetrial or of an installed package."""
    top = module.partition(".")[0]
    # Cython makes a module with no file, for the types that compiled libraries share.
    if top == "tradetrial" or top.startswith("_cython_"):
        return True
    file = file or getattr(sys.modules.get(module), "__file__", None)
    if file in (None, "built-in", "frozen"):
        return top in sys.stdlib_module_names
    return module != "__main__" and str(file).startswith(_library_folders())


def home(function: FunctionType) -> str:
    """The module that holds a function's code. A decorator may have changed its `__module__`."""
    return function.__globals__.get("__name__", "")


def is_users(function: FunctionType) -> bool:
    """Whether a function's code is the user's own."""
    return not is_library(home(function), function.__globals__.get("__file__"))


def public_name(module: str) -> str:
    """A library's module, without the private parts that Python moves, as in `pathlib._local`."""
    top = module.partition(".")[0]
    return top.lstrip("_") if top in sys.stdlib_module_names else module


@functools.cache
def _library_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [folder for folder in sys.path if folder.endswith("-packages")]
    return tuple(folder + os.sep for folder in folders)
