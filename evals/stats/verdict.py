"""Did the agent add anything? One outcome and one sentence for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from ...sim.errors import SettingError
from .bootstrap import FEWEST_DAYS, Difference, sharpe_difference
from .likeness import size_of_copy
from .ranking import holm
from .sharpe import NORMAL, require_probability
from .tracks import Runs, Track, track

Outcome = Literal["better", "worse", "same", "cannot_tell", "never_traded"]

RANDOM_TIMING, BUY_AND_HOLD = "random timing", "buy_and_hold"
POWER = 0.8
"""A true gap of `detectable_gap` is shown with this chance."""
RUIN = 0.1
"""An agent that ends with this share of its cash and of buy-and-hold's equity needs no test."""
_SMALL_GAP, _WEEKS_A_YEAR = 0.05, 53


@dataclass(frozen=True, eq=False)
class Contestant:
    """An agent's runs, and its controls' runs on the same markets and periods.

    Where controls are shared, pass the same `Track` for each agent and it is built once.
    """

    runs: Runs
    controls: Mapping[str, Runs] = field(default_factory=dict[str, Runs])
    random_timing: Runs | None = None
    """It counts as a control too."""
    passive: str = BUY_AND_HOLD
    """The name of the control that buys and holds. To be called worse, an agent needs it or
    `random_timing`."""


@dataclass(frozen=True)
class Verdict:
    """Whether an agent beat its controls, as an `outcome` and in a `sentence`."""

    outcome: Outcome
    sentence: str
    sharpe: float | None
    days: int
    differences: Mapping[str, Difference] = field(default_factory=dict[str, Difference])
    """The agent's Sharpe ratio less each control's. Their p-values are not corrected."""
    control: str | None = None
    """The control that the sentence is about."""
    p_better: float | None = None
    """The largest one-sided p-value over the controls, corrected across the agents."""
    p_worse: float | None = None
    """That of being below random timing, or below both buy-and-hold and cash. It is corrected for
    those two chances, and across the agents."""
    detectable_gap: float | None = None
    """The smallest true lead in Sharpe ratio over the hardest control that these days show four
    times in five. None with too few days, and for an agent that is the same as a control."""


def verdicts(
    contestants: Mapping[str, Contestant], *, alpha: float = 0.05, seed: int = 0
) -> dict[str, Verdict]:
    """Judge all the agents of a study in one call: the correction depends on their number.

    Better is above every control in Sharpe ratio. Worse is below random timing, or below both
    buy-and-hold and cash. The chance that any agent is wrongly called better is at most `alpha`,
    and so is that for worse.
    """
    require_probability("alpha", alpha)
    tracks = {name: track(each.runs) for name, each in contestants.items()}
    tested = {
        name: _Evidence(name, tracks[name], each, alpha, seed)
        for name, each in contestants.items()
        if tracks[name].traded
    }
    above = {name: each.gaps[each.hardest].p_above for name, each in tested.items()}
    below = {name: each.p_below for name, each in tested.items() if each.p_below is not None}
    better, worse = (dict(zip(p, holm([*p.values()]), strict=True)) for p in (above, below))
    found: dict[str, Verdict] = {}
    for name, own in tracks.items():
        if name in tested:
            found[name] = tested[name].verdict(better[name], worse.get(name), len(tested))
        else:
            sentence = f"{name} never traded, so there is nothing to judge."
            found[name] = Verdict("never_traded", sentence, None, len(own))
    return found


def p_value_text(p: float | None) -> str:
    """A p-value as a sentence gives it, such as `p = 0.031`."""
    return f"p = {p:.3f}" if p and p >= 0.001 else "p < 0.001"


class _Evidence:
    """One agent against each of its controls, before any correction across agents."""

    def __init__(
        self, name: str, own: Track, contestant: Contestant, alpha: float, seed: int
    ) -> None:
        self._name, self._own, self._alpha, self._passive = name, own, alpha, contestant.passive
        self._controls = {control: track(runs) for control, runs in contestant.controls.items()}
        others = dict(self._controls)
        if contestant.random_timing is not None:
            others[RANDOM_TIMING] = track(contestant.random_timing)
        if not others:
            raise SettingError(f"{name} has no control to be compared with.")
        self.gaps = gaps = {
            control: sharpe_difference(own, runs, confidence=1 - alpha, seed=seed)
            for control, runs in others.items()
        }
        self.hardest = max(gaps, key=lambda control: (gaps[control].p_above, -gaps[control].value))
        self._below = {RANDOM_TIMING: gaps[RANDOM_TIMING].p_below} if RANDOM_TIMING in gaps else {}
        if self._passive in gaps:
            # Cash lowers the ratio in a rising market, so trailing buy-and-hold is not enough.
            below_cash = sharpe_difference(own, seed=seed).p_below
            self._below[self._passive] = max(gaps[self._passive].p_below, below_cash)
        chances = self._below.values()
        self.p_below = min(1.0, len(chances) * min(chances)) if chances else None

    def verdict(self, p_better: float, p_worse: float | None, agents: int) -> Verdict:
        """The p-values have been corrected for `agents` agents."""
        own, alpha = self._own, self._alpha
        smallest = self._detectable_gap(alpha / agents)
        figures = own.sharpe, len(own), self.gaps, self.hardest, p_better, p_worse, smallest
        found = Verdict("cannot_tell", self._undecided(smallest), *figures)
        if sentence := self._ruin():
            return replace(found, outcome="worse", sentence=sentence, control=self._passive)
        for control in self._controls:
            if sentence := self._copy_of(control):
                same = replace(found, outcome="same", sentence=sentence, control=control)
                return replace(same, detectable_gap=None)
        if p_worse is not None and p_worse <= alpha:
            control = min(self._below, key=self._below.__getitem__)
            sentence = self._worse(control, p_worse)
            return replace(found, outcome="worse", sentence=sentence, control=control)
        if p_better <= alpha:
            sentence = (
                f"{self._name} is better than its controls: {self._lead(self.hardest)}, the "
                f"hardest to beat, {self._support(self.hardest, p_better)}."
            )
            return replace(found, outcome="better", sentence=sentence)
        return found

    def _detectable_gap(self, level: float) -> float | None:
        gap = self.gaps[self.hardest]
        if not gap.error or gap.high is None:
            return None
        # The bootstrap's interval is wider than the normal one where the days are few.
        error = (gap.high - gap.value) / NORMAL.inv_cdf(1 - self._alpha / 2)
        return (NORMAL.inv_cdf(POWER) - NORMAL.inv_cdf(level)) * error

    def _ruin(self) -> str | None:
        """A Sharpe ratio does not show ruin by leverage, or by one bad day."""
        if (passive := self._controls.get(self._passive)) is None:
            return None
        own, passive = self._own.shared_with(passive), passive.shared_with(self._own)
        left, held = (math.exp(each.growth.sum()) for each in (own, passive))
        if left > RUIN * min(1.0, held):
            return None
        return (
            f"{self._name} is worse than {self._passive} and than cash: it lost {1 - left:.0%} "
            f"over {self._span(len(own))}, while {self._passive} returned {held - 1:+,.0%}."
        )

    def _copy_of(self, control: str) -> str | None:
        gap, size = self.gaps[control], size_of_copy(self._own, self._controls[control])
        # A small, steady cost hides in the daily returns, and still adds up.
        if size is None or (abs(gap.value) > _SMALL_GAP and gap.p_value <= self._alpha):
            return None
        if control == self._name:
            return f"{control} is the control that buys and holds, so it adds nothing to it."
        scale = f", at {size:.2g} times the size" if abs(size - 1) > 0.1 else ""
        return f"{self._name} did the same as {control} over {self._span(gap.days)}{scale}."

    def _worse(self, control: str, p: float) -> str:
        opening, support = f"{self._name} is worse than {control}", self._support(control, p)
        size = f"{abs(self.gaps[control].value):.2f}"
        if control == RANDOM_TIMING:
            return f"{opening}: its Sharpe ratio is {size} lower {support}."
        return (
            f"{opening} and than cash: its Sharpe ratio is {self._own.sharpe or 0:.2f}, which is "
            f"{size} below that of {control}, {support}."
        )

    def _undecided(self, smallest: float | None) -> str:
        control, gap = self.hardest, self.gaps[self.hardest]
        opening = f"Can't tell whether {self._name} adds anything:"
        if gap.error is None:
            needed = f"{self._span(FEWEST_DAYS)} shared with {control}"
            return f"{opening} a test needs {needed}, not {gap.days}."
        if gap.high is None:
            few = f"too few of these {self._span(gap.days)}"
            return f"{opening} it or {control} was in the market on {few}."
        if smallest is None:
            return f"{opening} its Sharpe ratio equals that of {control}."
        if gap.high < 0:
            return (
                f"{opening} {self._lead(control)}. That is more than luck, but it is not shown "
                "to be below random timing, or below both buy-and-hold and cash."
            )
        return (
            f"{opening} {self._lead(control)}, and the smallest gap that these "
            f"{self._span(gap.days)} could reliably show is {smallest:.2f}."
        )

    def _lead(self, control: str) -> str:
        gap = self.gaps[control].value
        size = f"{abs(gap):.2f}" if abs(gap) >= 0.005 else "under 0.01"
        return f"its Sharpe ratio is {size} {'above' if gap > 0 else 'below'} that of {control}"

    def _support(self, control: str, p: float) -> str:
        return f"over {self._span(self.gaps[control].days)} ({p_value_text(p)})"

    def _span(self, days: int) -> str:
        """On weekly or monthly prices, each of a track's days is a longer bar."""
        return f"{days:,} {'days' if self._own.days_a_year > _WEEKS_A_YEAR else 'bars'}"
