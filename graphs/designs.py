"""The designs that share one wiring, and differ in what the analyst answers and who checks it."""

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ..agents import Bound, Rulebook, breakout, cash, dip, grid, part
from ..agents.desk import Desk
from ..agents.forms import Form
from ..agents.parts import listed
from ..agents.steering import CommandForm, Strategy, TuningForm, bounds_of, strategy_name
from ..sim.errors import SettingError
from .design import Design, OptionalMemory, Rules


@part
class hybrid(Design):
    """An analyst with tools and a memory proposes orders, and a coded gate disposes."""


@part
class llm(Design):
    """The analyst alone, within only the broker's limits: the control for what the gate adds."""

    memory: OptionalMemory = None
    rulebook: Rules = field(default_factory=Rulebook)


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

    def desk(self, due: Callable[[Any], bool]) -> Desk:
        name = strategy_name(self.strategy)
        return Desk({name: self.strategy}, bounds_of(self.strategy, self.bounds), name, due)


def _named(given: Any) -> Any:
    """A list of strategies goes by their own names."""
    if type(given) not in (list, tuple, str):
        return given
    given = listed(given)
    names = [each if isinstance(each, str) else strategy_name(each) for each in given]
    if "dict" in names or len(set(names)) < len(names):
        raise ValueError("give each strategy a name of its own, as in {slow: {dip: {period: 50}}}")
    return dict(zip(names, given, strict=True))


@part
class commander(Design):
    """The model names the regime and picks the strategy. A switch clears the book first."""

    strategies: Annotated[Mapping[str, Strategy], BeforeValidator(_named), Field(min_length=1)] = (
        field(default_factory=lambda: {"breakout": breakout(), "grid": grid(), "cash": cash()})
    )

    @property
    def form(self) -> Form:
        return CommandForm(self.strategies)

    @property
    def independent(self) -> bool:
        return False

    def desk(self, due: Callable[[Any], bool]) -> Desk:
        return Desk(self.strategies, {}, None, due)
