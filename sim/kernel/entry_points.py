"""The kernel's doors from Python, compiled on first use and kept on disk.

Each has one signature and is called through its entry point, which skips numba's type checks and
most of its overhead. A caller must therefore pass exactly the types that are declared here.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any

import numba

from . import clock
from . import records as r
from .compilation import array, build, notice
from .metrics import measure
from .order_book import new_order, submit
from .records import Ledger

_numba: Any = numba
_compiling = threading.Lock()


def _advance(ledger: Ledger, until: int) -> bool:
    return clock.advance(ledger, until)


def _place(ledger: Ledger, symbol: int, decision: int, codes: Any, numbers: Any) -> None:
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


def _settle(ledger: Ledger) -> None:
    clock.settle(ledger)


def _reset(ledger: Ledger) -> None:
    clock.reset(ledger)


def _finish(ledger: Ledger, bars_a_year: float, benchmark: Any, out: Any) -> None:
    clock.finish(ledger)
    measure(ledger, bars_a_year, benchmark, out)


def _follow(ledger: Ledger, until: int, due: Any, entries: Any, exits: Any, plans: Any) -> bool:
    return clock.follow(ledger, until, due, entries, exits, plans)


_LOGS = map(array, (r.ACCOUNT, r.SLOT, r.ORDER, r.ENTRY, r.TRADE, r.EVENT))
LEDGER = _numba.types.NamedTuple([*_LOGS, array(float, 3), array(float, 2)], Ledger)

_INT, _FLOAT, _FLAGS, _tuple = _numba.int64, _numba.float64, array(bool, 2), _numba.types.UniTuple
_DOORS: dict[str, tuple[Callable[..., Any], tuple[Any, ...]]] = {
    "advance": (_advance, (_INT,)),
    "place": (_place, (_INT, _INT, _tuple(_INT, 3), _tuple(_FLOAT, 9))),
    "settle": (_settle, ()),
    "reset": (_reset, ()),
    "finish": (_finish, (_FLOAT, array(float), array(float))),
    "follow": (_follow, (_INT, array(bool), _FLAGS, _FLAGS, array(float, 2))),
}
"""Each function, and the types of what it takes after the ledger."""


@functools.cache
def _compile(name: str) -> tuple[Any, Callable[..., Any]]:
    function, arguments = _DOORS[name]
    # Only the long calls give up the GIL: for the short ones that would cost more than the work.
    return build(function, (LEDGER, *arguments), nogil=name in ("follow", "finish"))


def entry_point(name: str) -> Callable[..., Any]:
    with _compiling:
        found = _compile(name)[1]
        # The doors share most of their code, so the others cost little now and much another day.
        for other in _DOORS if notice.given else ():
            _compile(other)
        return found
