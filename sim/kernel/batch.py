"""Many runs of array strategies in one call, so that threads seldom need the GIL."""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from ..market import Floats
from . import bar_loop
from .compilation import build
from .metrics import Basis, measure
from .records import EQUITY, Flags, Ledger

_numba: Any = numba
_compiling = threading.Lock()
_compiled: list[Callable[..., int]] = []


class Batch(NamedTuple):
    """Each array has a row for each run. The first three hold what `bar_loop.follow` takes."""

    entries: Flags
    exits: Flags
    plans: Floats
    measures: Floats
    orders: NDArray[np.int64]
    """How many orders the run placed."""
    curves: Floats
    """The equity on each bar, or no columns if it is not wanted."""


def _follow_all(
    ledger: Ledger, batch: Batch, start: int, until: int, due: Flags, basis: Basis
) -> int:
    for run in range(start, len(batch.plans)):
        bar_loop.reset(ledger)
        entries, exits, plans = batch.entries[run], batch.exits[run], batch.plans[run]
        if not bar_loop.follow(ledger, until, due, entries, exits, plans):
            return run
        bar_loop.finish(ledger)
        measure(ledger, basis[0], basis[1], basis[2], batch.measures[run])
        batch.orders[run] = ledger.account[0].orders
        for bar in range(batch.curves.shape[1]):
            batch.curves[run, bar] = ledger.curve[EQUITY, bar]
    return len(batch.plans)


def follow_all(
    ledger: Ledger, batch: Batch, start: int, until: int, due: Flags, basis: Basis
) -> int:
    """Do the runs from `start` on, each to bar `until`, and give the index of the next one to do.

    If that is short of the end, grow the logs and call again.
    """
    arguments = ledger, batch, start, until, due, basis
    with _compiling:
        if not _compiled:
            _compiled.append(
                build(_follow_all, tuple(map(_numba.typeof, arguments)), nogil=True)[0]
            )
    return _compiled[0](*arguments)
