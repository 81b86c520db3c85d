"""Did the agent add anything? One outcome and one sentence for each."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ...sim.errors import SettingError
from .bootstrap import FEWEST_DAYS, Difference, sharpe_difference
from .ranking import holm
from .sharpe import NORMAL, require_probability
from .tracks import Runs, Track, track

Outcome = Literal["better", "worse", "cannot_tell", "never_traded"]

RANDOM_TIMING = "random timing"
POWER = 0.8
"""`more_days` is what gives this chance of a verdict, if the gap that was seen is the true one."""


@dataclass(frozen=True, eq=False)
class Contestant:
    """An agent's runs, and its controls' runs on the same markets and periods.

    Where controls are shared, pass the same `Track` for each agent and it is built once.
    """

    runs: Runs
    controls: Mapping[str, Runs] = field(default_factory=dict[str, Runs])
    random_timing: Runs | None = None
    """It counts as a control too. Without it no agent can be called worse."""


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
    """That of being below random timing, corrected likewise."""
    more_days: int | None = None
    """For `cannot_tell`: the trading days to add. None where more data would not settle it."""


def verdicts(
    contestants: Mapping[str, Contestant], *, alpha: float = 0.05, seed: int = 0
) -> dict[str, Verdict]:
    """Judge all the agents of a study in one call: the correction depends on their number.

    Better is above every control in Sharpe ratio, and worse is below random timing. The chance that
    any agent is wrongly called better is at most `alpha`, and so is that for worse.
    """
    require_probability("alpha", alpha)
    tracks = {name: track(each.runs) for name, each in contestants.items()}
    gaps = {
        name: _differences(name, tracks[name], each, alpha, seed)
        for name, each in contestants.items()
        if tracks[name].traded
    }
    above = {name: max(each.p_above for each in own.values()) for name, own in gaps.items()}
    below = {name: own[RANDOM_TIMING].p_below for name, own in gaps.items() if RANDOM_TIMING in own}
    better, worse = (dict(zip(p, holm([*p.values()]), strict=True)) for p in (above, below))
    found: dict[str, Verdict] = {}
    for name, own in tracks.items():
        if name not in gaps:
            sentence = f"{name} never traded, so there is nothing to judge."
            found[name] = Verdict("never_traded", sentence, None, len(own))
            continue
        tested = better[name], worse.get(name)
        outcome, control = _outcome(gaps[name], *tested, alpha)
        gap = gaps[name][control]
        more = _more_days(gap, alpha / len(gaps)) if outcome == "cannot_tell" else None
        sentence = _sentence(name, outcome, control, gap, tested[outcome == "worse"], more)
        figures = own.sharpe, len(own), gaps[name], control, *tested, more
        found[name] = Verdict(outcome, sentence, *figures)
    return found


def _differences(
    name: str, own: Track, contestant: Contestant, alpha: float, seed: int
) -> dict[str, Difference]:
    controls = dict(contestant.controls)
    if contestant.random_timing is not None:
        controls[RANDOM_TIMING] = contestant.random_timing
    if not controls:
        raise SettingError(f"{name} has no control to be compared with.")
    return {
        control: sharpe_difference(own, runs, confidence=1 - alpha, seed=seed)
        for control, runs in controls.items()
    }


def _outcome(
    gaps: Mapping[str, Difference], p_better: float, p_worse: float | None, alpha: float
) -> tuple[Outcome, str]:
    if p_worse is not None and p_worse <= alpha:
        return "worse", RANDOM_TIMING
    hardest = max(gaps, key=lambda control: (gaps[control].p_above, -gaps[control].value))
    return "better" if p_better <= alpha else "cannot_tell", hardest


def _more_days(gap: Difference, level: float) -> int | None:
    """The standard error falls with the root of the days, until the gap clears `level`."""
    if gap.error is None:
        return FEWEST_DAYS - gap.days
    if not gap.error or gap.p_value == 1 or (gap.value < 0 and gap.p_below <= level):
        return None
    seen = min(abs(gap.value) / gap.error, -NORMAL.inv_cdf(gap.p_value / 2))
    needed = NORMAL.inv_cdf(POWER) - NORMAL.inv_cdf(level)
    return math.ceil(gap.days * ((needed / seen) ** 2 - 1))


def _span(days: int, days_a_year: float) -> str:
    years = days / days_a_year
    if years > 100:
        return "over 100 more years"
    if years >= 1.5:
        return f"about {years:.0f} more years"
    months = round(years * 12)
    return f"about {months} more months" if months > 1 else "about one more month"


def p_value_text(p: float | None) -> str:
    """A p-value as a sentence gives it, such as `p = 0.031`."""
    return f"p = {p:.3f}" if p and p >= 0.001 else "p < 0.001"


def _sentence(
    name: str, outcome: Outcome, control: str, gap: Difference, p: float | None, more: int | None
) -> str:
    size = f"{abs(gap.value):.2f}" if abs(gap.value) >= 0.005 else "under 0.01"
    lead = f"its Sharpe ratio is {size} {'above' if gap.value > 0 else 'below'} that of {control}"
    if outcome != "cannot_tell":
        evidence = f"over {gap.days:,} days ({p_value_text(p)})"
        if outcome == "worse":
            return f"{name} is worse than {control}: its Sharpe ratio is {size} lower {evidence}."
        return f"{name} is better than its controls: {lead}, the hardest to beat, {evidence}."
    opening = f"Can't tell whether {name} adds anything:"
    if gap.error is None:
        return f"{opening} a test needs {FEWEST_DAYS} days shared with {control}, not {gap.days}."
    if not gap.error or gap.p_value == 1:
        return f"{opening} its Sharpe ratio equals that of {control}, so more data would not help."
    if more is None:
        return f"{opening} {lead}, too far behind for more data to be likely to make it better."
    wait = _span(more, gap.days_a_year)
    return f"{opening} {lead}, and telling that from luck would take {wait} of data."
