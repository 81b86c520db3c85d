"""Many runs of array strategies in one call, so that threads seldom need the GIL."""

import functools
import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numba

from . import clock
from .jit import OPTIONS
from .measure import measure
from .records import EQUITY, Ledger

_numba: Any = numba
_creating = threading.Lock()


class Batch(NamedTuple):
    """Each array has a row for each run. Those of the first three are what `clock.follow` takes."""

    entries: Any
    exits: Any
    plans: Any
    measures: Any
    orders: Any
    """How many orders the run placed."""
    curves: Any
    """The equity on each bar, or no columns if it is not wanted."""


@functools.cache
def _dispatcher() -> Callable[..., int]:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    version = hashlib.sha256(sources).hexdigest()

    def follow_all(
        ledger: Ledger, batch: Batch, start: int, until: int, due: Any, year: float, levels: Any
    ) -> int:
        _ = version  # As in entry.py: an edit anywhere in the kernel compiles this again.
        for run in range(start, len(batch.plans)):
            clock.reset(ledger)
            entries, exits, plans = batch.entries[run], batch.exits[run], batch.plans[run]
            if not clock.follow(ledger, until, due, entries, exits, plans):
                return run
            clock.finish(ledger)
            measure(ledger, year, levels, batch.measures[run])
            batch.orders[run] = ledger.account[0].orders
            for bar in range(batch.curves.shape[1]):
                batch.curves[run, bar] = ledger.curve[EQUITY, bar]
        return len(batch.plans)

    return _numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)(follow_all)


def follow_all(
    ledger: Ledger, batch: Batch, start: int, until: int, due: Any, year: float, levels: Any
) -> int:
    """Do the runs from `start` on, each to bar `until`, and say how far that got. Short of the
    end, it asks for longer logs and another call. `year` and `levels` are as for `measure`."""
    with _creating:
        function = _dispatcher()
    return function(ledger, batch, start, until, due, year, levels)
