"""How an episode reaches compiled code.

Handing numba a ledger costs more than a step does. So each episode is written once into a row of
memory, in numba's own layout, and the entry points take that row's address.
"""

from typing import Any, NamedTuple, Protocol

import numba
import numpy as np
from numba import extending
from numba.core import cgutils
from numpy.typing import NDArray

from ..kernel import records as r
from ..kernel.compilation import array
from ..kernel.entry_points import LEDGER
from ..market import Floats

_extending: Any = extending
_cgutils: Any = cgutils

ROW = 128
"""The 64-bit words set aside for one `EnvBuffer`."""


class EpisodeRecord(Protocol):
    """The progress of one episode."""

    state: int
    last: int
    """The bar on which it terminates."""
    limit: int
    """The bar on which it is truncated, or -1."""
    trades: int
    """How many trades there were after the last step."""
    adds: int
    """Whether an action's units are traded, as opposed to held afterwards."""
    reuses_logs: int
    """Whether the logs are emptied whenever the account is flat."""
    table: int
    """In a vector, the address of the observed rows."""


EPISODE = r.dtype_of(EpisodeRecord)


class EnvBuffer(NamedTuple):
    """All that a compiled step reads and writes."""

    ledger: r.Ledger
    episode: Any
    """One `EpisodeRecord`, in an array like those of the ledger."""
    open_trades: NDArray[np.int64]
    """Each symbol's open trade after the last step."""
    sizes: Floats
    """For each action, the units to hold, or with `adds` to trade. NaN does nothing."""


ENV_BUFFER = numba.types.NamedTuple(
    [LEDGER, array(EPISODE), array(np.int64), array(float)], EnvBuffer
)


@_extending.intrinsic
def write(_: object, address: object, value: numba.types.Type) -> object:
    """In compiled code, store `value` at `address`."""

    def generate(context: Any, builder: Any, _signature: object, arguments: list[object]) -> object:
        kind = context.get_value_type(value)
        if context.get_abi_sizeof(kind) > 8 * ROW:
            raise MemoryError("EnvBuffer has outgrown ROW.")
        builder.store(arguments[1], builder.inttoptr(arguments[0], kind.as_pointer()))

    return numba.void(numba.int64, value), generate


@_extending.intrinsic
def read(_: object, address: object) -> object:
    """In compiled code, the `EnvBuffer` that is stored at `address`."""

    def generate(context: Any, builder: Any, _signature: object, arguments: list[object]) -> object:
        kind = context.get_value_type(ENV_BUFFER)
        return builder.load(builder.inttoptr(arguments[0], kind.as_pointer()))

    return ENV_BUFFER(numba.int64), generate


@_extending.intrinsic
def copy_bytes(_: object, target: object, source: object, size: object) -> object:
    """In compiled code, copy `size` bytes from one address to another."""

    def generate(
        _context: object, builder: Any, _signature: object, arguments: list[object]
    ) -> object:
        ends = [builder.inttoptr(each, _cgutils.voidptr_t) for each in arguments[:2]]
        _cgutils.raw_memcpy(builder, *ends, arguments[2], 1)

    return numba.void(numba.int64, numba.int64, numba.int64), generate
