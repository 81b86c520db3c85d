"""Compiles an entry point, which is a function that Python calls, and caches it on disk.

All that reaches into numba's private hooks is here: look here first when numba is upgraded.
"""

import contextlib
import functools
import hashlib
import inspect
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba import extending
from numba.core import caching, event
from numpy.typing import DTypeLike

from .jit import OPTIONS

T = TypeVar("T")

_numba: Any = numba
_caching: Any = caching
_extending: Any = extending


def array(dtype: DTypeLike, dimensions: int = 1) -> numba.types.Type:
    """numba's type for a C-contiguous array."""
    return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, "C")


class _Notice(event.Listener):
    """numba reports a compilation only when its cache on disk has missed."""

    given = False

    def on_start(self, event: object) -> None:
        # Only to a person: in a pipe or a log, an error must remain the only line.
        if not self.given and sys.stderr and sys.stderr.isatty():
            print("Compiling the simulator. Later runs will start at once.", file=sys.stderr)
        self.given = True

    def on_end(self, event: object) -> None:
        pass


notice = _Notice()


@functools.cache
def _source_digest(folder: Path) -> str:
    sources = b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))
    return hashlib.sha256(sources).hexdigest()


class _Cache(_caching.FunctionCache):
    def _index_key(self, sig: object, codegen: object) -> Any:
        # numba watches only the file that defines an entry point, and not those that it calls.
        folders = Path(__file__).parent, Path(inspect.getfile(self._py_func)).parent
        return super()._index_key(sig, codegen), *map(_source_digest, folders)

    def load_overload(self, sig: object, target_context: object) -> object:
        # numba would first import all that it can compile, SciPy included. That is a quarter of a
        # short run's time, and machine code that allocates nothing needs none of it.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def build(
    function: Callable[..., T], signature: tuple[object, ...], *, nogil: bool = False
) -> tuple[Callable[..., T], Callable[..., T]]:
    """A function's dispatcher, which must be kept alive, and its entry point."""
    dispatcher = _numba.njit(**OPTIONS, nogil=nogil, no_cfunc_wrapper=True)(function)
    # Where no folder can be written to, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    with event.install_listener("numba:compile", notice):
        return dispatcher, dispatcher.compile(signature)


@_extending.intrinsic
def inline_callees(_: object) -> tuple[object, Callable[..., None]]:
    """Have LLVM merge the broker's functions into this entry point, and keep no copies of them.

    Each of them takes a ledger as some sixty arguments, which costs more than its work.
    It changes no result, and is skipped if numba no longer has the hook.
    """

    def generate(context: Any, *_: object) -> None:
        library = context.active_code_library
        if not all(hasattr(library, name) for name in ("_optimize_final_module", "_final_module")):
            return
        optimise = library._optimize_final_module

        def inline_and_optimise() -> None:
            for function in library._final_module.functions:
                if function.linkage.name == "linkonce_odr":
                    function.linkage = "internal"
                    function.add_function_attribute("alwaysinline")
            optimise()

        library._optimize_final_module = inline_and_optimise

    return numba.void(), generate
