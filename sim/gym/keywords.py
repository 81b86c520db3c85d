"""The keyword arguments of the two environments."""

from ..data import DataSource, ReadKeywords, RiskFreeSource
from ..settings import BrokerKeywords, CommissionLike, When
from .schemes import ActionScheme, ObserverScheme, RewardScheme


class EnvKeywords(BrokerKeywords, ReadKeywords, total=False):
    """The settings of a backtest and the options of `load` that an environment takes."""

    start: When | None
    end: When | None
    warmup: int | str | None
    benchmark: "DataSource | None"
    risk_free: "RiskFreeSource | None"
    trade_on_close: bool
    """False is another way to say `fill="open"`."""


class VectorEnvKeywords(EnvKeywords, total=False):
    """All the arguments of `TradingEnv` after its data."""

    cash: float | str
    commission: CommissionLike | None
    action_scheme: ActionScheme | None
    observer_scheme: ObserverScheme | None
    reward_scheme: RewardScheme | None
    window_size: int
    max_steps: int | None
    random_start: bool
    render_mode: str | None
