"""The one look at the test period, and what may be concluded from it."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ...sim.bar_data import cut
from ..stats import Difference, sharpe_difference
from ..stats.verdict import p_value_text
from .periods import Period
from .prompt_runner import PromptRunner, buy_and_hold_result

ALPHA = 0.05


@dataclass(frozen=True)
class HoldoutResult:
    """What the test period showed. `Optimization` describes the fields."""

    gain: bool
    sentence: str
    trials: int
    looks: int = 0
    difference: Difference | None = None
    p_value: float | None = None
    sharpes: dict[str, float | None] | None = None
    run_ids: dict[str, str] | None = None


class PromptCounter:
    """Counts the prompts that a store's searches have tried for one test period, and their tests.

    Searching again until the test passes is one more way to overfit, so earlier searches count.
    """

    def __init__(self, runner: PromptRunner, test: Period) -> None:
        plan = runner.plan_for(runner.starting_prompt, test)
        market, first = cut(plan.market, plan.settings)
        prices = hashlib.sha256(market.bars[:, :, first:].tobytes()).hexdigest()[:16]
        self._folder = runner.store.root / "searches" / prices

    def add(self, kind: Literal["tried", "tested"], prompts: Iterable[str]) -> int:
        """Count these too, and give the number of different prompts of this kind."""
        (folder := self._folder / kind).mkdir(parents=True, exist_ok=True)
        for prompt in prompts:
            (folder / hashlib.sha256(prompt.strip().encode()).hexdigest()[:16]).touch()
        return len(list(folder.glob("[0-9a-f]" * 16)))


def run_holdout(runner: PromptRunner, winner: str, test: Period) -> HoldoutResult:
    """Run the winner and the starting prompt on the test period, and compare them.

    A gain is a Sharpe ratio above the starting prompt's, at a p-value that is still small when
    multiplied by the number of looks at the test period (Bonferroni). The other prompts never saw
    that period, so trying many costs the test nothing.
    """
    counter = PromptCounter(runner, test)
    trials = counter.add("tried", runner.runs)
    if winner == runner.starting_prompt:
        sentence = (
            f"No gain: of {len(runner.runs)} prompts, none beat the starting one in validation. "
            "The test period was left unused."
        )
        return HoldoutResult(False, sentence, trials)
    runs = {
        "winner": runner.run(winner, [test])[0],
        "start": runner.run(runner.starting_prompt, [test])[0],
    }
    sharpes = {name: run.metrics.sharpe for name, run in runs.items()}
    sharpes["buy_and_hold"] = buy_and_hold_result(runner.plan_for(winner, test)).metrics.sharpe
    ids = {name: run.run_id for name, run in runs.items()}
    # The same prompt with another model, setting or starting prompt is another look.
    looks = counter.add("tested", [" ".join(ids.values())])
    reused = f" Earlier searches looked at this period {looks - 1} time(s)." * (looks > 1)
    for name, run in runs.items():
        if run.status != "ok":
            which = "best" if name == "winner" else "starting"
            sentence = f"No gain can be shown: the {which} prompt's test run failed. {run.message}"
            return HoldoutResult(False, sentence + reused, trials, looks, None, None, sharpes, ids)
    gap = sharpe_difference(runs["winner"], runs["start"])
    p_value = min(1.0, gap.p_above * looks)
    gain, side = p_value <= ALPHA, "above" if gap.value > 0 else "below"
    evidence = p_value_text(p_value) + f" over {looks} looks" * (looks > 1)
    sentence = (
        f"{'Gain' if gain else 'No gain'}: in the test period, the best prompt's Sharpe ratio is "
        f"{abs(gap.value):.2f} {side} the starting prompt's"
        f"{', which could be luck' if gap.value > 0 and not gain else ''} ({evidence})."
    )
    return HoldoutResult(gain, sentence + reused, trials, looks, gap, p_value, sharpes, ids)
