"""`compare`: a suite's leaderboard and verdicts for runs that were made by hand."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, cast

from ...agents import cash
from ...agents.fingerprint import fingerprint
from ...agents.risk.rulebook import Rulebook
from ...graphs.registry import build_agent
from ...graphs.runtime.prepare import prepare
from ...sim import Market, Result, Settings, Simulation
from ...sim.errors import DataError, SettingError
from ..runs.keywords import StoreLike
from ..runs.lookup import open_run
from ..runs.plan import Plan
from ..runs.result import Run
from .cells import make_cell
from .entries import BENCHMARK, Cell, Entry, Member, market_name, model_name, unique
from .evaluate import new_record
from .keys import read_keys
from .leaderboard import score, total_cost
from .lineup import RULE, Way, control_name, rule_controls
from .outcomes import observe
from .random_timing import shifts_for
from .recipes import Recipe, said
from .result import Evaluation
from .tasks import timing_seed
from .values import listed

Made = Run | Result


def compare(
    results: Iterable[Made | str] | Mapping[str, Any],
    *,
    cutoffs: Mapping[str, Any] | None = None,
    alpha: float | str = 0.05,
    store: StoreLike = "runs",
) -> Evaluation:
    """Judge runs, or results of `backtest`, as a suite would. Nothing is asked or stored.

    Runs of one agent, model and settings make one row, as its repeats, periods and markets. A
    mapping names the rows itself, with a result or a list for each. Text is a run in `store`.
    `cutoffs` has a model's cut-off date by its name.
    """
    rows = {name: runs for name, runs in _grouped(results, store).items() if runs}
    if not rows:
        raise SettingError("There are no results to compare.")
    built = _Members({BENCHMARK, "random timing", *rows})
    for name, runs in rows.items():
        record = runs[0].record if isinstance(runs[0], Run) else None
        entry = Entry(name, "agent", record.agent if record else name, record and record.model)
        entry.scripted = (entry.model or "").startswith("scripted")
        stated = {"cutoff": (cutoffs or {}).get(entry.model or "")}
        entry.cutoff = read_keys(stated, stated, "model").get("cutoff")
        built.add(entry, runs)
    for model in (cutoffs or {}).keys() - {each.entry.model for each in built.members}:
        raise SettingError(f"cutoffs names {model}, which is the model of none of the runs.")
    members = built.finish()
    record = new_record("comparison", "{}", alpha, members)
    done = sum(each.outcome.status in ("ok", "failed") for each in members)
    return score(
        replace(record, runs_done=done, cost_usd=total_cost(members)), members, built.notes
    )


def _opened(given: Any, store: StoreLike) -> list[Made]:
    runs: list[Made] = []
    for each in listed(given):
        each = open_run(each, store=store) if isinstance(each, str) else each
        if not isinstance(each, Run | Result):
            raise SettingError(f"compare takes runs and results, not a {type(each).__name__}.")
        runs.append(each)
    return list({getattr(each, "run_id", id(each)): each for each in runs}.values())


def _grouped(results: Any, store: StoreLike) -> dict[str, list[Made]]:
    if isinstance(results, Mapping):
        pairs = cast(Mapping[Any, Any], results).items()
        return {str(name): _opened(given, store) for name, given in pairs}
    one = isinstance(results, str | Run | Result)
    groups: list[tuple[dict[str, Any], list[Made]]] = []
    for run in _opened(results if one else list(results), store):
        traits = _traits(run)
        # Two different runs for one repeat, market and period are not of the same agent.
        alike = (runs for own, runs in groups if own == traits and isinstance(run, Run))
        runs = next((runs for runs in alike if _place(run) not in map(_place, runs)), None)
        groups.append((traits, [run])) if runs is None else runs.append(run)
    titles = [_title(runs[0]) for _, runs in groups]
    named: dict[str, list[Made]] = {}
    taken: set[str] = set()
    for title, (traits, runs) in zip(titles, groups, strict=True):
        others = [own for other, (own, _) in zip(titles, groups, strict=True) if other == title]
        apart = {key: v for key, v in traits.items() if any(own.get(key) != v for own in others)}
        named[unique(f"{title} {said(apart)}".strip(), taken)] = runs
    return named


def _place(run: Any) -> object:
    record = run.record
    return record.repeat, record.symbols, record.first_bar, record.last_bar


def _title(run: Made) -> str:
    if isinstance(run, Result):
        return "result"
    record = run.record
    return " / ".join(filter(None, (record.agent, record.model and model_name(record.model))))


def _traits(run: Made) -> dict[str, Any]:
    if isinstance(run, Result):
        return {}
    record, models = run.record, run.spec["models"]
    identity: dict[str, Any] = (
        models and models["default"] and models["default"]["identity"]
    ) or {}
    traits = json.loads(record.settings) | json.loads(record.agent_settings or "{}") | identity
    traits |= {"agent": record.agent, "rulebook": record.rulebook, "masking": record.masking}
    traits["roles"] = models and {role: one["identity"] for role, one in models["roles"].items()}
    return {key: value for key, value in traits.items() if key not in ("start", "end", "limit")}


class _Members:
    def __init__(self, taken: set[str]) -> None:
        self.members: list[Member] = []
        self.notes: list[str] = []
        self._taken = taken
        self._cells: dict[object, Cell] = {}
        self._entries: dict[str, Entry] = {}
        self._wanted: list[tuple[Entry, Cell, str, Recipe, Settings]] = []

    def add(self, entry: Entry, runs: list[Made]) -> None:
        plans = [self._plan(entry, run) for run in runs]
        cells = [self._cell(run, plan.market) for run, (plan, _) in zip(runs, plans, strict=True)]
        shifts = shifts_for(max(Counter(cell.first for cell in cells).values()))
        for run, (plan, rules), cell in zip(runs, plans, cells, strict=True):
            seed = timing_seed(plan.market.symbols, plan.repeat)
            outcome = observe(run, plan.market, plan.settings, shifts, seed)
            self.members.append(Member(entry, cell, "agent", plan.repeat, outcome.run_id, outcome))
            if isinstance(run, Run):
                self._entries.setdefault(_kind(plan.agent, plan.rulebook, plan.settings), entry)
            span = {"end": cell.end, "limit": None, "every": None}
            settings = plan.settings.model_copy(update=span)
            for name, recipe in {"buy_and_hold": Recipe("buy_and_hold"), **rules}.items():
                self._wanted.append((entry, cell, name, recipe, settings))

    def finish(self) -> list[Member]:
        """Run the controls, except those that are among the results."""
        have = {(each.entry, each.cell) for each in self.members}
        for entry, cell, name, recipe, settings in self._wanted:
            agent, rulebook = recipe.build("")
            kind = _kind(agent, rulebook, settings)
            control = self._entries.get(kind)
            if control is None or (control.role == "agent" and (control, cell) not in have):
                title = unique(control_name(name, rulebook), self._taken)
                control = self._entries[kind] = Entry(title, "control", name)
            if control is not entry and control not in entry.controls:
                entry.controls.append(control)
            if (control, cell) not in have:
                have.add((control, cell))
                ready = prepare(agent, rulebook=rulebook)
                result = ready.run(Simulation(cell.market, settings))
                outcome = observe(result, cell.market, settings)
                outcome = replace(outcome, rulebook=str(rulebook or Rulebook()))
                self.members.append(Member(control, cell, "control", outcome=outcome))
        return self.members

    def _plan(self, entry: Entry, run: Made) -> tuple[Plan, dict[str, Recipe]]:
        """The run's market and settings, and the rules that it is held against."""
        if isinstance(run, Result):
            return Plan(cash(), run.market, run.settings), {}
        with suppress(SettingError):
            plan = run.plan()
            return plan, rule_controls(Way(plan, Recipe(plan.agent, rulebook=plan.rulebook)))
        # The store keeps no code, so the agent, and perhaps its rulebook, cannot be made again.
        record = run.record
        plan = replace(run.plan(agent=build_agent(RULE), rulebook="none"), agent=entry.name)
        if record.model and record.rulebook in ("default", "none"):
            return plan, {RULE: Recipe(RULE, rulebook=record.rulebook)}
        if record.model:
            self.notes.append(f"{entry.name} has no rule as a control: its rulebook is not stored.")
        return plan, {}

    def _cell(self, run: Made, market: Market) -> Cell:
        if isinstance(run, Run):
            first, last = run.record.first_bar, run.record.last_bar
        else:
            first, last = run.equity["time"].iloc[[0, -1]]
        span = Settings.of(start=first, end=last)
        if (cell := make_cell(market, (span.start, span.end), market_name(market))) is None:
            raise DataError("A run of one bar has no return to compare.")
        # Runs with more or less warm-up traded the same bars all the same.
        within = (market.times >= cell.first) & (market.times <= cell.last)
        key = market.symbols, cell.first, cell.last, fingerprint(market.bars[:, :, within])
        return self._cells.setdefault(key, cell)


def _kind(agent: Any, rulebook: Rulebook | None, settings: Settings) -> str:
    terms = {key: value for key, value in settings if key not in ("start", "end", "limit")}
    return fingerprint([agent, rulebook if rulebook and rulebook.rules else None, terms])
