"""Built-in reward schemes. The last two wrap any other."""

import copy
from dataclasses import dataclass, field, replace
from typing import Self

from .scene import Scene
from .schemes import RewardScheme, fit, positive


@dataclass
class DefaultReward(RewardScheme):
    """The sum of log(1 + profit / stake) over the trades closed on this step, net of all costs.

    A trade runs from flat to flat.
    """

    def get_reward(self, env: Scene) -> float:
        return env.closed_return


@dataclass
class EquityChange(RewardScheme):
    """The step's change in equity: in money, or with `relative` as a share of the equity before."""

    relative: bool = False

    def __post_init__(self) -> None:
        self.reset()

    def fitted(self, env: Scene, window_size: int) -> Self:
        return copy.copy(self)

    def reset(self) -> None:
        self._before: float | None = None

    def get_reward(self, env: Scene) -> float:
        before = env.starting_cash if self._before is None else self._before
        self._before = env.equity
        return (env.equity - before) / (before if self.relative else 1)


@dataclass
class DifferentialSharpe(RewardScheme):
    """Moody and Saffell's (B dA - A dB / 2) / (B - A^2)^1.5, where A and B are moving averages, at
    rate `eta`, of the return and its square, and dA and dB are the step's own less those."""

    eta: float = 0.01

    def __post_init__(self) -> None:
        positive("eta", self.eta, 1)
        self.reset()

    def fitted(self, env: Scene, window_size: int) -> Self:
        return copy.deepcopy(self)

    def reset(self) -> None:
        self._returns, self._mean, self._square = EquityChange(relative=True), 0.0, 0.0

    def get_reward(self, env: Scene) -> float:
        gain, mean, square = self._returns.get_reward(env), self._mean, self._square
        self._mean += self.eta * (gain - mean)
        self._square += self.eta * (gain * gain - square)
        # Until the equity has moved there is no risk to measure a return by.
        if not (variance := square - mean * mean) > 1e-24:
            return 0.0
        return (square * (gain - mean) - mean * (gain * gain - square) / 2) / variance**1.5


@dataclass
class _Penalised(RewardScheme):
    base: RewardScheme = field(default_factory=DefaultReward)
    penalty: float = 1.0

    def __post_init__(self) -> None:
        positive("penalty", self.penalty or 1)
        self._peak = 0.0

    def fitted(self, env: Scene, window_size: int) -> Self:
        return replace(self, base=fit(self.base, env, window_size))

    def reset(self) -> None:
        self._peak = 0.0
        if hasattr(self.base, "reset"):
            self.base.reset()


@dataclass
class DrawdownPenalty(_Penalised):
    """`base` less `penalty` times the fall of equity from its peak, as a fraction."""

    def get_reward(self, env: Scene) -> float:
        self._peak = max(self._peak, env.starting_cash, env.equity)
        return self.base.get_reward(env) - self.penalty * (1 - env.equity / self._peak)


@dataclass
class HoldingPenalty(_Penalised):
    """`base` less `penalty` for each position that has been open for more than `grace` bars."""

    penalty: float = 0.0001
    grace: int = 0

    def get_reward(self, env: Scene) -> float:
        ages = (each.asset.held_bars or 0 for each in env.positions.values())
        return self.base.get_reward(env) - self.penalty * sum(age > self.grace for age in ages)
