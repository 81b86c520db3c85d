"""Many copies of the environment, stepped together."""

# This module and `env` are two halves of one thing.
# pyright: reportPrivateUsage=false

import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv

from ..errors import DataError
from . import stepping
from .env import NO_STEP, TradingEnv
from .lanes import ROW
from .schemes import bad_action, whole
from .stepping import BAD_ACTION, FRESH, NO_ROOM

_INTEGERS = np.dtype(np.int64)
_BLOCK_BYTES = 100_000


def _outputs(seen: tuple[int, ...], symbols: int) -> Iterator[Any]:
    """New arrays for each step to fill, and then their addresses. Cutting them from a block that
    serves several steps costs half of what allocating them does."""
    steps, copies = max(1, _BLOCK_BYTES // (4 * math.prod(seen))), seen[0]
    while True:
        windows = np.empty((steps, *seen), np.float32)
        figures, ends = np.empty((steps, 2 + symbols, copies)), np.empty((steps, 2, copies), bool)
        held = figures[:, 2] if symbols == 1 else figures[:, 2:].swapaxes(1, 2)
        at = zip(
            *(count(each.ctypes.data, each.strides[0]) for each in (windows, figures, ends)),
            strict=True,
        )
        columns = windows, figures[:, 0], figures[:, 1], held, ends[:, 0], ends[:, 1]
        yield from zip(*columns, at, strict=False)


class TradingVectorEnv(SyncVectorEnv):
    """`num_envs` of `TradingEnv(data, **options)`, on one set of prices. A copy whose episode has
    ended is reset by the next step.

    With the stock sized actions, observer and reward, one compiled call steps them all.
    """

    def __init__(self, data: Any, num_envs: int = 1, **options: Any) -> None:
        first = TradingEnv(data, **options)
        self._copies = [first._twin() for _ in range(whole("num_envs", num_envs))]
        super().__init__([lambda env=env: env for env in self._copies])
        # Frames are drawn from the logs, and a cost model's error is raised by its own broker.
        self._compiled = first._compiled and not (first.render_mode or first._episode.own_costs)
        self._begun, self._ended = False, list[int]()
        if self._compiled:
            self._prepare(first)

    def _prepare(self, first: TradingEnv) -> None:
        observer, self._several = first.observer_scheme, len(first.symbols) > 1
        self._table, self._factors = first._board.table(observer.names)
        observed = self._table.ctypes.data, self._table[0].nbytes, observer.size
        self._rows = np.empty((self.num_envs, ROW), np.int64)
        for env, row in zip(self._copies, self._rows, strict=True):
            env._episode.state[["forgets", "table", "row", "window"]] = True, *observed
            env._episode.pin(row)
        self._address, self._step_all = int(self._rows.ctypes.data), stepping.door("step_all")
        self._space: Any = self.action_space
        self._given, self._everyone = self._space.shape, np.ones(self.num_envs, bool)
        self._everyone.flags.writeable = False
        self._outputs = _outputs(self.observation_space.shape or (), len(first.symbols))

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> Any:
        chosen = (options or {}).get("reset_mask")
        if self._copies[0]._first == self._copies[0]._last:
            raise DataError(NO_STEP)
        seen, info = super().reset(seed=seed, options=options)
        self._begun |= chosen is None
        self._ended = [each for each in self._ended if chosen is not None and not chosen[each]]
        return (seen if chosen is None or not self._compiled else self._observe()), info

    def _observe(self) -> Any:
        return np.stack([env._observe() for env in self._copies])

    def step(self, actions: Any) -> Any:
        if not self._begun:
            raise gymnasium.error.ResetNeeded("No episode is under way: call reset() first.")
        if not self._compiled:
            return super().step(actions)
        chosen = np.ascontiguousarray(actions)
        if chosen.dtype is not _INTEGERS and chosen.dtype.kind in "iu":
            chosen = chosen.astype(_INTEGERS)
        elif chosen.dtype is not _INTEGERS:
            raise bad_action(actions, self._space)
        if chosen.shape != self._given:
            raise bad_action(actions, self._space)
        while self._ended:
            self._copies[self._ended.pop()]._begin(FRESH)
        seen, rewards, equity, held, terminated, truncated, at = next(self._outputs)
        flat = chosen.ravel() if self._several else chosen
        if states := self._step_all(self._address, flat, *at):
            self._attend(states, actions, terminated | truncated)
        if self._factors is not None:
            seen *= self._factors[[env.current_step for env in self._copies], None]
        everyone = self._everyone
        info = {"equity": equity, "_equity": everyone, "position": held, "_position": everyone}
        return seen, rewards, terminated, truncated, info

    def _attend(self, states: int, actions: Any, ended: Any) -> None:
        if states == BAD_ACTION:
            raise bad_action(actions, self._space)
        self._ended = np.flatnonzero(ended).tolist()
        if states & NO_ROOM:
            for env in self._copies:
                env._episode.grow()
