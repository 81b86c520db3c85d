"""How an episode reaches compiled code.

Handing numba a ledger costs more than a step does. So each episode is written once into a row of
memory, in numba's own layout, and the doors take that row's address.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import extending
from numba.core import cgutils

from ..kernel import records as r
from ..kernel.compilation import array
from ..kernel.entry_points import LEDGER

_numba: Any = numba
_extending: Any = extending
_cgutils: Any = cgutils

ROW = 128
"""The 64-bit words set aside for one lane."""

_FIELDS = "state", "last", "limit", "trades", "adds", "forgets", "table"
EPISODE = np.dtype([(name, "i8") for name in _FIELDS], align=True)


class EnvBuffer(NamedTuple):
    ledger: r.Ledger
    episode: Any
    """One `EPISODE`. It ends on bar `last` or `limit`, and has seen `trades` trades so far.
    In a vector, `table` is the address of the observed rows."""
    open_trades: Any
    """Each symbol's open trade after the last step."""
    sizes: Any
    """For each action, the units to hold, or with `adds` to trade. NaN does nothing."""


LANE = _numba.types.NamedTuple([LEDGER, array(EPISODE), array(np.int64), array(float)], EnvBuffer)


@_extending.intrinsic
def write(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(value)
        if context.get_abi_sizeof(kind) > 8 * ROW:
            raise MemoryError("A lane has outgrown ROW.")
        builder.store(arguments[1], builder.inttoptr(arguments[0], kind.as_pointer()))

    return _numba.void(_numba.int64, value), generate


@_extending.intrinsic
def read(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        kind = context.get_value_type(LANE)
        return builder.load(builder.inttoptr(arguments[0], kind.as_pointer()))

    return LANE(_numba.int64), generate


@_extending.intrinsic
def copy_bytes(_: Any, target: Any, source: Any, size: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        ends = [builder.inttoptr(each, _cgutils.voidptr_t) for each in arguments[:2]]
        _cgutils.raw_memcpy(builder, *ends, arguments[2], 1)

    return _numba.void(_numba.int64, _numba.int64, _numba.int64), generate
