"""Where prompts are tried. Each try is a stored run, so a search resumes as a run does."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import fmean
from typing import cast

from ...agents import buy_and_hold
from ...agents.models import Budget, Interrupted
from ...graphs.design import Design
from ...sim import Result, Settings, Simulation
from ...sim.agent import as_agent
from ..runs.plan import Plan
from ..runs.result import Run
from ..runs.run import execute
from ..store import Store
from ..store.record import RESUME
from .periods import Period

FAILED = -1000.0
"""The score of a run that failed: below any Sharpe ratio, and still a number that adds up."""

_AT_ONCE = 8


def score(run: Run) -> float:
    """The Sharpe ratio. Staying in cash scores zero."""
    return (run.metrics.sharpe or 0.0) if run.status == "ok" else FAILED


def held(plan: Plan) -> Result:
    """What buying and holding makes of a plan's period."""
    settings = plan.settings.model_copy(update={"every": None})
    return Simulation(plan.market, settings).run(as_agent(buy_and_hold()))


class Arena:
    def __init__(
        self, plan: Plan, store: Store, budget: Budget | None, say: Callable[[str], object]
    ) -> None:
        self.plan, self.store, self.budget, self.say = plan, store, budget, say
        self.start: str = cast(Design, plan.agent).analyst.prompt or ""
        self.runs: dict[str, dict[Period, Run]] = {self.start: {}}
        """By prompt, in the order in which they were first tried."""
        self._stopping = threading.Event()

    def plan_for(self, prompt: str, period: Period) -> Plan:
        agent = cast(Design, self.plan.agent)
        agent = replace(agent, analyst=replace(agent.analyst, prompt=prompt or None))
        settings = Settings.of(**dict(self.plan.settings) | vars(period))
        return replace(self.plan, agent=agent, settings=settings)

    def play(self, prompt: str, periods: Sequence[Period]) -> list[Run]:
        """The prompt's run on each period. Those not yet made are made side by side."""
        done = self.runs.setdefault(prompt, {})
        if missing := [each for each in dict.fromkeys(periods) if each not in done]:
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                try:
                    for job in [pool.submit(self._run, prompt, each) for each in missing]:
                        job.result()
                except BaseException:
                    self._stopping.set()
                    raise
            label = f"Candidate {list(self.runs).index(prompt)}"
            shown = self.mean(prompt, missing)
            result = "a run failed" if shown is None else f"Sharpe {shown:.2f}"
            starts = sorted(each.start for each in missing)
            self.say(f"{label}, {len(missing)} run(s) from {starts[0]}: {result}.")
        return [done[each] for each in periods]

    def mean(self, prompt: str, periods: Sequence[Period]) -> float | None:
        """The mean score over those of the periods that were run. None if any of them failed."""
        scores = [score(self.runs[prompt][each]) for each in periods if each in self.runs[prompt]]
        return fmean(scores) if scores and FAILED not in scores else None

    def total(self, prompt: str, periods: Sequence[Period]) -> float:
        return sum(map(score, self.play(prompt, periods)))

    def _run(self, prompt: str, period: Period) -> None:
        plan = self.plan_for(prompt, period)
        run = execute(plan, max_cost=self.budget, store=self.store, progress=self._check)
        self.runs[prompt][period] = run
        if run.status == "interrupted":
            raise Interrupted(run.message)

    def _check(self, _: object) -> None:
        if self._stopping.is_set():
            raise Interrupted(f"The search was stopped. {RESUME}")
