"""`optimize`: search on the past, choose on what follows, and test on what follows that."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any, Literal, cast

import pandas as pd

from ...agents import Analyst
from ...agents.models import Budget, Interrupted, ModelError, Models, Usage
from ...agents.prompts.templates import text_or_file
from ...graphs.design import Design
from ...sim.errors import SettingError
from ..runs.journal import FileJournal
from ..runs.keywords import StoreLike
from ..runs.plan import plan
from ..runs.run import as_budget
from ..stats import Difference
from ..store import Store
from . import bandit, gepa_search
from .holdout import Judgement, Tally, judge
from .periods import Period, Periods, split, whole
from .rewriter import ROLE, Rewriter
from .trials import Arena

MOST_CANDIDATES = 1_000

_SUFFIXES = (".txt", ".md", ".j2")
_NO_GAIN = "{# The search that wrote this file showed no gain over its starting prompt. #}\n"


@dataclass(frozen=True)
class Optimization:
    status: Literal["ok", "interrupted"]
    gain: bool
    """Whether the test period showed `prompt` to be better than the starting one."""
    sentence: str
    prompt: str | None
    """The best in validation, which may be the starting one. Empty if that was no prompt."""
    path: Path | None
    """The prompt as a file, for `Analyst(prompt=path)` or `--set analyst.prompt=FILE`."""
    trials: int
    p_value: float | None
    """One-sided, and multiplied by `trials`."""
    difference: Difference | None
    test_sharpe: dict[str, float | None] | None
    test_runs: dict[str, str] | None
    periods: dict[str, Period]
    usage: Usage
    candidates: pd.DataFrame = field(repr=False)
    """Each prompt's mean Sharpe ratio in training and validation. The first is the starting one."""


def optimize(
    agent: Any,
    data: Any,
    *,
    candidates: Sequence[str | PathLike[str]] | None = None,
    rounds: int = 10,
    episodes: int = 6,
    validation_start: Any = None,
    test_start: Any = None,
    out: str | PathLike[str] | None = None,
    max_cost: float | str | Budget | None = None,
    store: StoreLike = "runs",
    progress: Callable[[str], object] | None = None,
    **options: Any,
) -> Optimization:
    """Look for a better prompt for the agent's analyst. The same call resumes the search.

    A bandit chooses among `candidates`, which are texts or files. Without them, the model in the
    role `optimizer` writes one a round. `options` are those of `run`.
    """
    for name, value in ("rounds", rounds), ("episodes", episodes):
        if type(value) is not int or not 1 <= value <= MOST_CANDIDATES:
            raise SettingError(f"Bad value {value!r} for {name}: give 1 to {MOST_CANDIDATES:,}.")
    path = None if out is None else Path(out).expanduser()
    if path and not (
        path.suffix.lower() in _SUFFIXES and path.parent.is_dir() and not path.is_dir()
    ):
        raise SettingError(
            f"Cannot write {path}: name a .txt, .md or .j2 file in a folder that exists."
        )
    roles = dict[str, Any](options.pop("roles", None) or {})
    writer = {ROLE: roles.pop(ROLE)} if ROLE in roles else {}
    base = plan(agent, data, roles=roles, **options)
    if not isinstance(getattr(base.agent, "analyst", None), Analyst):
        raise SettingError("optimize needs an agent with an analyst, such as hybrid or llm.")
    if base.settings.limit:
        raise SettingError("optimize takes no limit: shorten the span, or decide less often.")
    given = (
        None
        if candidates is None
        else _prompts(candidates, cast(Design, base.agent).analyst.prompt or "")
    )
    if given is None:
        gepa_search.require_gepa()
    periods = split(base.market, base.settings, validation_start, test_start, episodes)
    budget = as_budget(max_cost)
    opened = store if isinstance(store, Store) else Store(store, create=True)
    held = path and path.exists() and path.read_bytes()
    if held and not any(opened.folder.glob(f"search-*/{_copy_name(held)}")):
        raise SettingError(f"{path} exists, and no search here wrote it. Choose another name.")
    arena = Arena(base, opened, budget, progress or (lambda line: None))
    name = f"search-{arena.plan_for(arena.start, whole(periods.train)).run_id()}"
    with opened.writing(name):
        journal = FileJournal(opened, name)
        models = Models(
            base.model, roles=writer, journal=journal, repeat=base.repeat, budget=budget
        )
        try:
            winner = _search(arena, periods, given, models, rounds)
            judgement = judge(arena, winner, periods.test)
        except Interrupted as error:
            winner, path, judgement = None, None, Judgement(False, str(error), len(arena.runs))
        else:
            path = _write(path, opened.folder / name, winner, judgement.gain)
        finally:
            Tally(arena, periods.test).add("tried", arena.runs)
    runs = [run for own in arena.runs.values() for run in own.values()]
    return Optimization(
        "interrupted" if winner is None else "ok",
        judgement.gain,
        judgement.sentence,
        winner,
        path,
        judgement.trials,
        judgement.p_value,
        judgement.difference,
        judgement.sharpes,
        judgement.run_ids,
        {
            "train": whole(periods.train),
            "validation": whole(periods.validation),
            "test": periods.test,
        },
        _total([models.usage, *(run.usage for run in runs)]),
        _table(arena, periods, winner),
    )


def _prompts(candidates: Sequence[str | PathLike[str]], start: str) -> list[str]:
    listed = [candidates] if isinstance(candidates, str | PathLike) else list(candidates)
    # As a file gives them, so that `run` with the winner's file finds the winner's run.
    texts = dict.fromkeys(str(text_or_file(each)).rstrip() + "\n" for each in listed)
    found = [each for each in texts if each.strip() not in ("", start.strip())]
    if not 1 <= len(found) <= MOST_CANDIDATES:
        raise SettingError(f"Give 1 to {MOST_CANDIDATES:,} candidates besides the starting prompt.")
    for each in found:
        Analyst(prompt=each)
    return found


def _search(
    arena: Arena, periods: Periods, given: list[str] | None, models: Models, rounds: int
) -> str:
    if given is not None:
        arena.runs |= {prompt: {} for prompt in given}
        finalists = bandit.halve(arena, given, periods.train)
    else:
        model = models.role(ROLE, cast(Design, arena.plan.agent).analyst.model)
        rewriter = Rewriter(model, pd.Timestamp(periods.train[-1].end))
        finalists = gepa_search.evolve(arena, rewriter, periods, rounds, arena.plan.repeat)
    # The starting prompt comes first, and so wins a tie.
    winner = max([arena.start, *finalists], key=lambda each: arena.total(each, periods.validation))
    for run in arena.play(winner, periods.validation):
        if run.status != "ok":
            raise ModelError(f"Every prompt failed in validation. Run {run.run_id}: {run.message}")
    return winner


def _write(path: Path | None, folder: Path, prompt: str, gain: bool) -> Path:
    """The store always keeps a copy, by which a later search knows what it may replace."""
    content = (prompt if gain else _NO_GAIN + prompt).encode()
    folder.mkdir(exist_ok=True)
    copy = folder / _copy_name(content)
    for file in filter(None, (copy, path)):
        file.write_bytes(content)
    return path or copy


def _copy_name(content: bytes) -> str:
    return f"prompt-{hashlib.sha256(content).hexdigest()[:6]}.txt"


def _total(usages: list[Usage]) -> Usage:
    counts = "calls", "cached_calls", "input_tokens", "output_tokens"
    totals: dict[str, Any] = {name: sum(getattr(each, name) for each in usages) for name in counts}
    known = [each.cost_usd for each in usages if each.cost_usd is not None]
    return Usage(**totals, cost_usd=sum(known) if len(known) == len(usages) else None)


def _table(arena: Arena, periods: Periods, winner: str | None) -> pd.DataFrame:
    rows = [
        {
            "candidate": number,
            "train_episodes": len(runs.keys() & set(periods.train)),
            "train_sharpe": arena.mean(prompt, periods.train),
            "validation_sharpe": arena.mean(prompt, periods.validation),
            "failed_runs": sum(run.status == "failed" for run in runs.values()),
            "best": prompt == winner,
            "prompt": prompt,
        }
        for number, (prompt, runs) in enumerate(arena.runs.items())
    ]
    return pd.DataFrame(rows).astype({"train_sharpe": float, "validation_sharpe": float})
