"""Trying prompts. Each try is a stored run, so a search resumes as a run does."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from statistics import fmean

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


def run_score(run: Run) -> float:
    """The Sharpe ratio. Staying in cash scores zero."""
    return (run.metrics.sharpe or 0.0) if run.status == "ok" else FAILED


def buy_and_hold_result(plan: Plan) -> Result:
    """The result of buying and holding over a plan's span."""
    settings = plan.settings.model_copy(update={"every": None})
    return Simulation(plan.market, settings).run(as_agent(buy_and_hold()))


class PromptRunner:
    """Runs `design` with other prompts on parts of the plan's span, and remembers each run."""

    def __init__(
        self,
        plan: Plan,
        design: Design,
        store: Store,
        budget: Budget | None,
        progress: Callable[[str], object] | None,
    ) -> None:
        self.plan, self.design, self.store = plan, design, store
        self._budget, self._progress = budget, progress
        self.starting_prompt = design.analyst.prompt or ""
        self.runs: dict[str, dict[Period, Run]] = {self.starting_prompt: {}}
        """By prompt, in the order in which they were first tried."""
        self._stopping = threading.Event()

    def plan_for(self, prompt: str, period: Period) -> Plan:
        """The plan with this prompt, over this period alone."""
        analyst = replace(self.design.analyst, prompt=prompt or None)
        agent = replace(self.design, analyst=analyst)
        settings = Settings.of(**dict(self.plan.settings) | vars(period))
        return replace(self.plan, agent=agent, settings=settings)

    def run(self, prompt: str, periods: Sequence[Period]) -> list[Run]:
        """The prompt's run on each period. Those not yet made are made side by side."""
        done = self.runs.setdefault(prompt, {})
        if missing := [each for each in dict.fromkeys(periods) if each not in done]:
            with ThreadPoolExecutor(_AT_ONCE) as pool:
                try:
                    for future in [pool.submit(self._run_one, prompt, each) for each in missing]:
                        future.result()
                except BaseException:
                    self._stopping.set()
                    raise
            if self._progress:
                self._progress(self._describe(prompt, missing))
        return [done[each] for each in periods]

    def mean_score(self, prompt: str, periods: Sequence[Period]) -> float | None:
        """The mean score over those of the periods that were run. None if any of them failed."""
        scores = [
            run_score(self.runs[prompt][each]) for each in periods if each in self.runs[prompt]
        ]
        return fmean(scores) if scores and FAILED not in scores else None

    def total_score(self, prompt: str, periods: Sequence[Period]) -> float:
        """The sum of the prompt's scores. Periods that are missing are run first."""
        return sum(map(run_score, self.run(prompt, periods)))

    def _describe(self, prompt: str, periods: Sequence[Period]) -> str:
        label = f"Candidate {list(self.runs).index(prompt)}"
        mean = self.mean_score(prompt, periods)
        result = "a run failed" if mean is None else f"Sharpe {mean:.2f}"
        first = min(each.start for each in periods)
        return f"{label}, {len(periods)} run(s) from {first}: {result}."

    def _run_one(self, prompt: str, period: Period) -> None:
        plan = self.plan_for(prompt, period)
        run = execute(
            plan, max_cost=self._budget, store=self.store, progress=self._raise_if_stopping
        )
        self.runs[prompt][period] = run
        if run.status == "interrupted":
            raise Interrupted(run.message)

    def _raise_if_stopping(self, _: object) -> None:
        if self._stopping.is_set():
            raise Interrupted(f"The search was stopped. {RESUME}")
