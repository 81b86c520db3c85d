"""The kernel's doors from Python, compiled on first use and kept on disk.

Each has one signature and is called through its entry point, which skips numba's type checks and
most of its overhead. A caller must therefore pass exactly the types that are declared here.
"""

import contextlib
import functools
import hashlib
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import caching, event

from . import clock
from . import records as r
from .book import new_order, submit
from .jit import OPTIONS
from .measure import measure
from .records import Ledger

_numba: Any = numba
_caching: Any = caching
_compiling = threading.Lock()


def _array(dtype: Any, dimensions: int = 1, *, readonly: bool = False) -> Any:
    return _numba.types.Array(_numba.from_dtype(np.dtype(dtype)), dimensions, "C", readonly)


def _doors(version: str) -> dict[str, tuple[Callable[..., Any], tuple[Any, ...]]]:
    # numba's cache watches only the file that defines a function, and what it closes over. Naming
    # `version` in each makes an edit anywhere in the kernel compile it again.
    def advance(ledger: Ledger, until: int) -> bool:
        _ = version
        return clock.advance(ledger, until)

    def place(ledger: Ledger, symbol: int, decision: int, codes: Any, numbers: Any) -> None:
        _ = version
        action, basis, expires = codes
        number = new_order(ledger, symbol, action, decision)
        order = ledger.orders[number]
        order.basis, order.expires = basis, expires
        order.size, order.limit, order.stop, order.trail = numbers[:4]
        order.stop_loss, order.take_profit, order.trailing_stop = numbers[4:7]
        order.stop_loss_price, order.take_profit_price = numbers[7:]
        if symbol == r.NONE:
            order.status = r.REJECTED
        else:
            submit(ledger, number)

    def settle(ledger: Ledger) -> None:
        _ = version
        clock.settle(ledger)

    def reset(ledger: Ledger) -> None:
        _ = version
        clock.reset(ledger)

    def finish(ledger: Ledger, bars_a_year: float, benchmark: Any, out: Any) -> None:
        _ = version
        clock.finish(ledger)
        measure(ledger, bars_a_year, benchmark, out)

    def follow(ledger: Ledger, until: int, due: Any, entries: Any, exits: Any, plans: Any) -> bool:
        _ = version
        return clock.follow(ledger, until, due, entries, exits, plans)

    integer, number, tuple_of = _numba.int64, _numba.float64, _numba.types.UniTuple
    flags = _array(bool, 2)
    return {
        "advance": (advance, (integer,)),
        "place": (place, (integer, integer, tuple_of(integer, 3), tuple_of(number, 9))),
        "settle": (settle, ()),
        "reset": (reset, ()),
        "finish": (finish, (number, _array(float), _array(float))),
        "follow": (follow, (integer, _array(bool), flags, flags, _array(float, 2))),
    }


@functools.cache
def signatures() -> tuple[Any, dict[str, tuple[Callable[..., Any], tuple[Any, ...]]]]:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    logs = [_array(record) for record in (r.ACCOUNT, r.SLOT, r.ORDER, r.ENTRY, r.TRADE, r.EVENT)]
    ledger = _numba.types.NamedTuple([*logs, _array(float, 3), _array(float, 2)], Ledger)
    return ledger, _doors(hashlib.sha256(sources).hexdigest())


class _Notice(event.Listener):
    """numba reports a compilation only when its cache on disk has missed."""

    given = False

    def on_start(self, event: Any) -> None:
        # Only to a person: in a pipe or a log, an error must remain the only line.
        if not self.given and sys.stderr and sys.stderr.isatty():
            print("Compiling the simulator. Later runs will start at once.", file=sys.stderr)
        self.given = True

    def on_end(self, event: Any) -> None:
        pass


_notice = _Notice()


class _Cache(_caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import all that it can compile, SciPy included. That is a quarter of a
        # short run's time, and machine code that allocates nothing needs none of it.
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


def build(
    function: Callable[..., Any], signature: tuple[Any, ...], *, nogil: bool = False
) -> tuple[Any, Callable[..., Any]]:
    """A function's dispatcher, which must be kept alive, and its entry point."""
    dispatcher = _numba.njit(**OPTIONS, nogil=nogil, no_cfunc_wrapper=True)(function)
    # Where no folder can be written to, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function)
    with event.install_listener("numba:compile", _notice):
        return dispatcher, dispatcher.compile(signature)


@functools.cache
def _compile(name: str) -> tuple[Any, Callable[..., Any]]:
    ledger, doors = signatures()
    function, arguments = doors[name]
    # Only the long calls give up the GIL: for the short ones that would cost more than the work.
    return build(function, (ledger, *arguments), nogil=name in ("follow", "finish"))


def door(name: str) -> Callable[..., Any]:
    with _compiling:
        found = _compile(name)[1]
        # The doors share most of their code, so the others cost little now and much another day.
        for other in signatures()[1] if _notice.given else ():
            _compile(other)
        return found
