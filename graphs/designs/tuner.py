"""The tuner design: a model sets the parameters of a rule strategy."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Annotated, cast

from pydantic import BeforeValidator

from ...agents import Bound, dip, part
from ...agents.analyst.answer_forms import Form
from ...agents.strategies.strategy_runner import IsDue, StrategyRunner
from ...agents.strategies.tuning import Strategy, TuningForm, bounds_of, strategy_name
from ...sim.errors import SettingError
from ..design import Design


def _bound(given: object) -> object:
    """`(low, high)` or `(low, high, step)` stands for a `Bound`."""
    if type(given) not in (list, tuple):
        return given
    return dict(zip(("low", "high", "step"), cast(Sequence[object], given), strict=False))


@part
class tuner(Design):
    """A rule strategy trades on every bar, and the model adjusts its parameters within bounds."""

    strategy: Strategy = field(default_factory=dip)
    bounds: Mapping[str, Annotated[Bound, BeforeValidator(_bound)]] | None = None
    """The parameters that may be tuned, each with `(low, high)` or `(low, high, step)`."""

    def __post_init__(self) -> None:
        if not bounds_of(self.strategy, self.bounds):
            raise SettingError(f"{strategy_name(self.strategy)} has no numeric fields to tune.")

    @property
    def form(self) -> Form:
        return TuningForm(self.strategy, bounds_of(self.strategy, self.bounds))

    @property
    def independent(self) -> bool:
        return False

    def strategy_runner(self, due: IsDue) -> StrategyRunner:
        name = strategy_name(self.strategy)
        return StrategyRunner(
            {name: self.strategy}, bounds_of(self.strategy, self.bounds), name, due
        )
