"""A run's proposals through another rulebook, and what each rule earned or cost."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from ...agents import Rulebook, load_rulebook
from ...agents.risk.rulebook import RulebookLike, rule_name
from ...agents.rules import Rule
from ...agents.trace import Trace
from ...graphs.agent_kinds import AgentLike, rules_in_force, uses_model
from ...graphs.design import Design
from ...graphs.overrides import Overrides, is_mapping, nested
from ...graphs.registry import agent_to_json
from ...graphs.runtime.saved_proposals import SavedDecision, SavedProposals
from ...sim import Result, Simulation
from ...sim.errors import SettingError
from ...sim.notebooks import card
from ..formatting import figure, moment
from ..runs.keywords import OwnCosts, StoreLike
from ..runs.lineage import ForkPoint, Parent
from ..runs.lookup import open_run
from ..runs.plan import Plan
from ..runs.result import Run
from ..runs.run import execute
from ..runs.spec import Spec
from ..stats.growth import earned_interval
from .replay import finished_plan, require_same

_BASES = {
    "code": "This is exact: the agent asks no model, so it ran again and saw the new account.",
    "independent": "This is exact for the prompts that were sent: no decision saw the account or "
    "a memory. A model that was told of other rules might still propose otherwise.",
    "fixed": "The proposals are held fixed. The agent saw its account, so under other rules it "
    "might have proposed otherwise: fork the run to find out.",
}


@dataclass(frozen=True)
class Regating:
    """A run under another rulebook, and what each rule earned or cost."""

    run: Run
    """The stored run under the new rulebook."""
    parent: Run
    exact: bool
    basis: str
    """Why it is exact or not, in words."""
    rules: pd.DataFrame = field(repr=False)
    """A row for each rule, and one for all together: how often it `acted`, the `total_return`,
    `sharpe` and `max_drawdown` without it (as `_without`), the money that it `earned`, which is
    negative for a cost, with its 95% interval (`_low`, `_high`), and the `drawdown_saved`."""

    def _repr_html_(self) -> str:
        returns = (each.record.metrics.get("total_return") for each in (self.parent, self.run))
        change = " to ".join(figure(each, "+.2%") for each in returns)
        rows = [("Return", change), ("Rulebook", self.run.record.rulebook), ("Basis", self.basis)]
        title = f"{self.parent.run_id} regated as {self.run.run_id}"
        return card(title, rows) + self.rules.to_html(index=False, float_format="{:,.4f}".format)


def regate(
    run: str | Run = "latest",
    rulebook: RulebookLike | None = None,
    *,
    set: Overrides | None = None,
    name: str | None = None,
    store: StoreLike = "runs",
    agent: "AgentLike | None" = None,
    **costs: Unpack[OwnCosts],
) -> Regating:
    """Pass a run's proposals through `rulebook`, or its own, with no model call, and store that.

    `set` changes single rules, as in `{"rulebook.MaxWeight": 0.25}`.
    `agent` and `costs` are what the store cannot keep, as for `replay`.
    """
    parent = open_run(run, store=store)
    parent.require_backtest()
    plan = regated(parent, rulebook, {"agent": agent, **costs})
    if rulebook is None:
        require_same(parent, "equity", parent.equity, simulate(plan).equity)
    if changes := nested(set or {}):
        if changes.keys() != {"rulebook"} or not is_mapping(rules := changes["rulebook"]):
            raise SettingError(
                "regate changes only rules, as in rulebook.MaxWeight=0.25. For more, fork the run."
            )
        plan = _with_rules(plan, lambda book: book.amended(rules))
    child = execute(plan, name=name, store=parent.store)
    saved = plan.agent if isinstance(plan.agent, SavedProposals) else None
    basis = "code" if saved is None else "independent" if saved.independent else "fixed"
    return Regating(child, parent, basis != "fixed", _BASES[basis], _effects(plan, child))


def regated(
    run: Run, rulebook: RulebookLike | None = None, given: Mapping[str, object] = {}
) -> Plan:
    """The plan of `run` under `rulebook`, in which no model is asked."""
    run.require_backtest()
    book = None if rulebook is None else load_rulebook(rulebook)
    spec = cast(Spec, run.store.spec_to_execute(run.run_id, agent_given=True))
    kept = spec["agent"]["settings"] is not None or "saved" in spec["agent"]
    if absent := not (kept or run.executed or given.get("agent") or spec.get("turns")):
        _require_proposals_alone(run)
        if book is None and spec.get("rules") is None:
            raise SettingError("The run's rules were your own code. Pass a rulebook.")
        plan = finished_plan(run, {**given, "agent": "cash", "rulebook": book or spec.get("rules")})
    else:
        plan = finished_plan(run, {**given, "rulebook": None if run.executed else book})
    stages = plan.stages()
    books = [book or rules_in_force(stage.agent, stage.rulebook) for stage in stages]
    agents = [stage.agent for stage in stages]
    if asked := absent or any(map(uses_model, agents)):
        signalled = run.record.every == "signal"
        blind = all(isinstance(each, Design) and each.independent for each in agents)
        record, answers = run.record, tuple(_answers(run))
        saved = SavedProposals(
            spec["agent"],
            answers,
            record.every,
            record.model,
            spec["models"],
            record.masking,
            blind and not signalled,
        )
        agents = [_saved_for(saved, stage) for stage in stages]
    points = [
        ForkPoint(
            point.time,
            {"agent": agents[at], "rulebook": books[at]},
            None if asked else point.decision,
        )
        for at, point in enumerate(plan.fork_points, 1)
    ]
    if asked and run.record.every == "signal" and plan.settings.limit:
        # The run ended at a trigger that no saved proposal stands for.
        ended = {"limit": None, "end": moment(run.record.last_bar)}
        plan = replace(plan, settings=plan.settings.model_copy(update=ended))
    parent = Parent(run.run_id, "regate")
    return replace(
        plan, agent=agents[0], rulebook=books[0], fork_points=tuple(points), parent=parent
    )


def simulate(plan: Plan) -> Result:
    """Execute a plan that asks no model, and store nothing."""
    return plan.prepare(None, Trace()).run(Simulation(plan.market, plan.settings))


def _saved_for(saved: SavedProposals, stage: Plan) -> SavedProposals:
    if isinstance(stage.agent, Design) and stage.agent.runs_a_strategy:
        return replace(saved, agent=agent_to_json(stage.agent), design=stage.agent)
    return saved


def _answers(run: Run) -> Iterator[SavedDecision]:
    names = "decision_id", "confidence", "proposal", "error"
    rows: Any = zip(
        *(np.asarray(run.decisions[name].array).tolist() for name in names), strict=True
    )
    asked = cache(lambda: set(run.model_calls["decision_id"].dropna().tolist()))
    for number, confidence, proposal, error in rows:
        proposal, error = (text if isinstance(text, str) else None for text in (proposal, error))
        # Only for a proposal with no confidence does the gate ask whether a model made it.
        unsure = proposal is not None and math.isnan(confidence)
        yield SavedDecision(number, proposal, error, not unsure or number in asked())


def _require_proposals_alone(run: Run) -> None:
    """Orders that code placed between decisions, or on a model's settings, are no proposals."""
    orders = run.orders
    between = orders["decision_id"].isna() & (orders["origin"] == "agent")
    steers = run.decisions["proposal"].str.contains('], "strategy": ', regex=False).any()
    if steers or between.any():
        raise SettingError(
            "The run's agent also trades between its decisions, and the store keeps no code. "
            "Pass it again, as agent= in Python or with --agent."
        )


def _only(plan: Plan, keep: Callable[[Rule], bool]) -> Plan:
    return _with_rules(plan, lambda book: Rulebook(*filter(keep, book.rules)))


def _with_rules(plan: Plan, change: Callable[[Rulebook], Rulebook]) -> Plan:
    points = [
        replace(
            point,
            changes={
                **point.changes,
                "rulebook": change(point.changes.get("rulebook") or Rulebook()),
            },
        )
        for point in plan.fork_points
    ]
    return replace(plan, rulebook=change(plan.rulebook or Rulebook()), fork_points=tuple(points))


def _effects(plan: Plan, run: Run) -> pd.DataFrame:
    rules: list[Rule] = []
    for stage in plan.stages():
        rules += [
            rule for rule in rules_in_force(stage.agent, stage.rulebook).rules if rule not in rules
        ]
    acted = run.rulings.loc[run.rulings["verdict"] != "pass", "rule"]
    trials = [
        (str(Rulebook(rule)), [rule_name(rule)], _only(plan, lambda r, out=rule: r != out))
        for rule in rules
    ]
    if len(rules) > 1:
        trials.append(("all rules", [*map(rule_name, rules)], _only(plan, lambda _: False)))
    rows: list[tuple[object, ...]] = []
    whole = run.metrics
    for label, names, trial in trials if run.status == "ok" else ():
        other = simulate(trial)
        without = other.metrics
        figures = without.total_return, without.sharpe, without.max_drawdown
        earned = whole.final_equity - without.final_equity
        ends = earned_interval(run, other)
        saved = without.max_drawdown - whole.max_drawdown
        rows.append((label, int(acted.isin(names).sum()), earned, *ends, saved, *figures))
    figures = [f"{name}_without" for name in ("total_return", "sharpe", "max_drawdown")]
    money = "earned", "earned_low", "earned_high"
    table = pd.DataFrame(rows, columns=["rule", "acted", *money, "drawdown_saved", *figures])
    return table.astype(dict.fromkeys(money, float))
