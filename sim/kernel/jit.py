"""How the kernel's functions are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba import extending

F = TypeVar("F", bound=Callable[..., object])

_numba: Any = numba
_extending: Any = extending

# With nothing allocated there is nothing to count references to, and calls get cheaper.
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INTERNAL = OPTIONS | {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compiled(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return _numba.njit(**_INTERNAL)(function)


def inlined(function: F) -> F:
    """The same, for what runs on every bar."""
    return _numba.njit(**_INTERNAL, forceinline=True)(function)


def pasted(function: F) -> F:
    """Compile a function only as part of its caller.

    numba optimises all that a function calls once more for that function, so a thin layer over the
    whole broker would cost as much to compile as the broker.
    """
    return _numba.njit(**_INTERNAL, inline="always")(function)


def _call_hook(_: object, address: object, shares: object, price: object, volume: object) -> object:
    from llvmlite import ir

    def generate(
        _context: object, builder: Any, _signature: object, arguments: list[object]
    ) -> object:
        double = ir.DoubleType()
        pointer = ir.FunctionType(double, [double] * 3).as_pointer()
        return builder.call(builder.inttoptr(arguments[0], pointer), arguments[1:])

    number = _numba.float64
    return number(_numba.int64, number, number, number), generate


call_hook: Callable[[int, float, float, float], float] = _extending.intrinsic(_call_hook)
"""Call a user's cost model through the address of its C callback."""
