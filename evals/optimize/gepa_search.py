"""gepa's reflective search: rewrite a prompt from its own episodes, and keep what does better."""

import importlib
from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ...agents.models import ModelError
from ...agents.prompts.templates import variables
from ...sim.errors import SettingError
from .periods import Period, Periods
from .rewriter import Rewriter, lessons
from .trials import Arena, score

_PART, _EPISODES_A_ROUND = "instruction", 3


def require_gepa() -> Any:
    try:
        return importlib.import_module("gepa")
    except ImportError:
        raise SettingError(
            "Writing new prompts needs gepa: pip install 'tradetrial[optimize]'. "
            "Or give your own to choose from, with --candidate."
        ) from None


class _Abort(BaseException):
    """gepa logs an ordinary error in a rewrite and goes on, even when the budget is spent."""


@contextmanager
def _unswallowed() -> Generator[None]:
    try:
        yield
    except Exception as error:
        raise _Abort from error


class _Adapter:
    def __init__(self, arena: Arena, rewriter: Rewriter) -> None:
        self._arena, self._rewriter = arena, rewriter
        # A rewrite would break a template, so that stays as it is, below the new words.
        self._template = arena.start if "{" in arena.start and variables(arena.start) else ""
        self.seed = {_PART: "" if self._template else arena.start}

    def prompt(self, candidate: Mapping[str, str]) -> str:
        return "\n".join(filter(None, (candidate[_PART], self._template)))

    def evaluate(
        self, batch: list[Period], candidate: Mapping[str, str], capture_traces: bool = False
    ) -> Any:
        with _unswallowed():
            runs = self._arena.play(self.prompt(candidate), batch)
        scores, ids = [score(each) for each in runs], [each.run_id for each in runs]
        return require_gepa().EvaluationBatch(ids, scores, batch if capture_traces else None)

    def make_reflective_dataset(
        self, candidate: Mapping[str, str], eval_batch: Any, components_to_update: list[str]
    ) -> dict[str, list[dict[str, Any]]]:
        arena, prompt, periods = self._arena, self.prompt(candidate), eval_batch.trajectories
        with _unswallowed():
            pairs = zip(arena.play(prompt, periods), periods, strict=True)
            return {_PART: [lessons(run, arena.plan_for(prompt, each)) for run, each in pairs]}

    def propose_new_texts(
        self,
        candidate: Mapping[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        with _unswallowed():
            return {_PART: self._rewriter.rewrite(candidate[_PART], reflective_dataset[_PART])}

    def log(self, message: str) -> None:
        """gepa's own commentary would go to stdout."""


def evolve(arena: Arena, rewriter: Rewriter, periods: Periods, rounds: int, seed: int) -> list[str]:
    """The prompts that beat their parents in training. The rewriter reads no other period."""
    gepa, adapter = require_gepa(), _Adapter(arena, rewriter)
    stoppers: Any = importlib.import_module("gepa.utils.stop_condition")
    try:
        found = gepa.optimize(
            seed_candidate=adapter.seed,
            trainset=list(periods.train),
            # Left out, it would be the training set.
            valset=list(periods.validation),
            adapter=adapter,
            # Otherwise a Sharpe ratio of 1 would count as perfect, and end all rewriting.
            skip_perfect_score=False,
            reflection_minibatch_size=min(_EPISODES_A_ROUND, len(periods.train)),
            stop_callbacks=stoppers.MaxCandidateProposalsStopper(rounds),
            logger=adapter,
            seed=seed,
        )
    except _Abort as abort:
        raise abort.__cause__ or abort from None
    if not rewriter.written:
        raise ModelError(
            f"The model gave no usable prompt in {rounds} round(s). Name a stronger one with "
            "--role-model optimizer=MODEL, or give your own prompts with --candidate."
        )
    return [adapter.prompt(each) for each in found.candidates]
