"""Many copies of the environment, stepped together."""

# This module and `env` are two halves of one thing.
# pyright: reportPrivateUsage=false

from typing import Any, Unpack

import gymnasium
import numpy as np
from gymnasium.vector import SyncVectorEnv
from numpy.typing import ArrayLike, NDArray

from ..data import DataSource
from ..errors import DataError
from ..kernel.records import Flags
from ..market import Floats
from ..values import read_count
from . import step_kernel
from .env import NO_STEP, TradingEnv
from .env_buffers import ROW
from .keywords import VectorEnvKeywords
from .observers import DefaultObserver
from .schemes import bad_action
from .step_kernel import BAD_ACTION, FRESH, LOGS_FULL

_INTEGERS, _SINGLES, _FLAGS = np.dtype(np.int64), np.dtype(np.float32), np.dtype(bool)


class TradingVectorEnv(SyncVectorEnv):
    """`num_envs` of `TradingEnv(data, **options)`, on one set of prices. A copy whose episode has
    ended is reset by the next step.

    With sized actions and the default observer and reward, one compiled call steps them all.
    """

    def __init__(
        self, data: DataSource, num_envs: int = 1, **options: Unpack[VectorEnvKeywords]
    ) -> None:
        first = TradingEnv(data, **options)
        self._copies = [first._copy() for _ in range(read_count("num_envs", num_envs))]
        super().__init__([lambda env=env: env for env in self._copies])
        # Frames are drawn from the logs, and a cost model's error is raised by its own broker.
        self._compiled = first._compiled and not (first.render_mode or first._episode.own_costs)
        self._begun, self._ended = False, list[int]()
        if self._compiled:
            self._prepare(first)

    def _prepare(self, first: TradingEnv) -> None:
        observer, self._several = first.observer_scheme, len(first.symbols) > 1
        assert isinstance(observer, DefaultObserver)
        self._table, self._factors = first._table.table(observer.names)
        self._rows = np.empty((self.num_envs, ROW), np.int64)
        for env, row in zip(self._copies, self._rows, strict=True):
            env._episode.state[["reuses_logs", "table"]] = True, self._table.ctypes.data
            env._episode.write_buffer(row)
        self._address, self._step_all = (
            int(self._rows.ctypes.data),
            step_kernel.entry_point("step_all"),
        )
        self._space: gymnasium.Space[Any] = self.action_space
        self._given, self._everyone = self._space.shape, np.ones(self.num_envs, bool)
        self._everyone.flags.writeable = False
        self._seen = self.num_envs, observer.size, self._table.shape[1]
        self._out, self._ends = (2 + len(first.symbols), self.num_envs), (2, self.num_envs)

    def reset(
        self, *, seed: int | list[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start an episode in every copy, or in those that `options["reset_mask"]` marks."""
        chosen = (options or {}).get("reset_mask")
        if self._copies[0]._first == self._copies[0]._last:
            raise DataError(NO_STEP)
        seen, info = super().reset(seed=seed, options=options)
        self._begun |= chosen is None
        self._ended = [each for each in self._ended if chosen is not None and not chosen[each]]
        return (seen if chosen is None or not self._compiled else self._observe()), info

    def _observe(self) -> NDArray[np.float32]:
        return np.array([env._observe() for env in self._copies])

    def step(self, actions: ArrayLike) -> tuple[Any, Floats, Flags, Flags, dict[str, Any]]:
        """As `TradingEnv.step`, with a row for each copy in the actions and in all it gives."""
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
        seen, out = np.empty(self._seen, _SINGLES), np.empty(self._out)
        ends = np.empty(self._ends, _FLAGS)
        flat = chosen.ravel() if self._several else chosen
        if states := self._step_all(self._address, flat, seen, out, ends):
            self._handle_states(states, actions, ends[0] | ends[1])
        if self._factors is not None:
            seen *= self._factors[[env.current_step for env in self._copies], None]
        held, everyone = out[2:].T if self._several else out[2], self._everyone
        info = {"equity": out[1], "_equity": everyone, "position": held, "_position": everyone}
        return seen, out[0], ends[0], ends[1], info

    def _handle_states(self, states: int, actions: ArrayLike, ended: Flags) -> None:
        if states == BAD_ACTION:
            raise bad_action(actions, self._space)
        self._ended = np.flatnonzero(ended).tolist()
        if states & LOGS_FULL:
            for env in self._copies:
                env._episode.grow()
