"""The tuner design: a model sets the parameters of a rule strategy."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Annotated, Any

from pydantic import BeforeValidator

from ...agents import Bound, dip, part
from ...agents.analyst.forms import Form
from ...agents.strategies.strategy_runner import StrategyRunner
from ...agents.strategies.tuning import Strategy, TuningForm, bounds_of, strategy_name
from ...sim.errors import SettingError
from ..design import Design


def _bound(given: Any) -> Any:
    return (
        dict(zip(("low", "high", "step"), given, strict=False))
        if type(given) in (list, tuple)
        else given
    )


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

    def strategy_runner(self, due: Callable[[Any], bool]) -> StrategyRunner:
        name = strategy_name(self.strategy)
        return StrategyRunner(
            {name: self.strategy}, bounds_of(self.strategy, self.bounds), name, due
        )
