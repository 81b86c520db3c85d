"""The one look at the test period, and what may be concluded from it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

from ...sim.bar_data import cut
from ..stats import Difference, sharpe_difference
from ..stats.verdict import p_value_text
from .periods import Period
from .trials import Arena, held

ALPHA = 0.05


@dataclass(frozen=True)
class Judgement:
    gain: bool
    sentence: str
    trials: int
    difference: Difference | None = None
    p_value: float | None = None
    sharpes: dict[str, float | None] | None = None
    run_ids: dict[str, str] | None = None


class Tally:
    """The prompts that any search in a store has tried with one test period, or tested on it.

    Searching again until the test passes is one more way to overfit, so earlier searches count.
    """

    def __init__(self, arena: Arena, test: Period) -> None:
        plan = arena.plan_for(arena.start, test)
        market, first = cut(plan.market, plan.settings)
        prices = hashlib.sha256(market.bars[:, :, first:].tobytes()).hexdigest()[:16]
        self._folder = arena.store.root / "searches" / prices

    def add(self, kind: str, prompts: Iterable[str]) -> int:
        """Count these too, and give the number of different prompts of this kind."""
        (folder := self._folder / kind).mkdir(parents=True, exist_ok=True)
        for prompt in prompts:
            (folder / hashlib.sha256(prompt.strip().encode()).hexdigest()[:16]).touch()
        return len(list(folder.glob("[0-9a-f]" * 16)))


def judge(arena: Arena, winner: str, test: Period) -> Judgement:
    """A gain is a Sharpe ratio above the starting prompt's, at a p-value that is still small when
    multiplied by the number of prompts tried (Bonferroni)."""
    tally = Tally(arena, test)
    trials = tally.add("tried", arena.runs)
    if winner == arena.start:
        sentence = (
            f"No gain: of {len(arena.runs)} prompts, none beat the starting one in validation. "
            "The test period was left unused."
        )
        return Judgement(False, sentence, trials)
    others = tally.add("tested", [winner]) - 1
    reused = f" Earlier searches tested {others} other prompt(s) on this period." * bool(others)
    runs = {"winner": arena.play(winner, [test])[0], "start": arena.play(arena.start, [test])[0]}
    sharpes = {name: run.metrics.sharpe for name, run in runs.items()}
    sharpes["buy_and_hold"] = held(arena.plan_for(winner, test)).metrics.sharpe
    ids = {name: run.run_id for name, run in runs.items()}
    for name, run in runs.items():
        if run.status != "ok":
            which = "best" if name == "winner" else "starting"
            sentence = f"No gain can be shown: the {which} prompt's test run failed. {run.message}"
            return Judgement(False, sentence + reused, trials, None, None, sharpes, ids)
    gap = sharpe_difference(runs["winner"], runs["start"])
    p_value = min(1.0, gap.p_above * trials)
    gain, side = p_value <= ALPHA, "above" if gap.value > 0 else "below"
    evidence = f"{p_value_text(p_value)} over {trials} trials"
    sentence = (
        f"{'Gain' if gain else 'No gain'}: in the test period, the best prompt's Sharpe ratio is "
        f"{abs(gap.value):.2f} {side} the starting prompt's"
        f"{', which could be luck' if gap.value > 0 and not gain else ''} ({evidence})."
    )
    return Judgement(gain, sentence + reused, trials, gap, p_value, sharpes, ids)
