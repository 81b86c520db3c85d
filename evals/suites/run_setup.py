"""The controls of a run that was made by hand, which `compare` runs in memory."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ...agents.fingerprint import fingerprint
from ...agents.trace import Trace
from ...graphs.agent_kinds import rules_in_force, uses_model
from ...graphs.designs.hybrid import llm
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim import Result, Settings, Simulation
from ...sim.errors import SettingError
from ..runs.plan import Plan
from ..runs.result import Run
from .controls import stand_ins
from .outcomes import Outcome, outcome_of

SPAN = ("start", "end", "limit")
"""The settings in which the runs of one row may differ."""


@dataclass(frozen=True)
class RunSetup:
    """What is known of how a run was made."""

    plan: Plan
    """If the run's agent cannot be built again, this has another."""
    identity: str | None = None
    """By this a run is seen to be one of the controls. None if its agent cannot be built."""
    stand_ins: tuple[tuple[str, Plan], ...] = ()
    note: str | None = None
    """What its controls lack, in words that follow the name of its row."""


def setup_of(run: Run | Result) -> RunSetup:
    """A run's plan and its stand-ins, as far as the store or this process has its code."""
    if isinstance(run, Result):
        return RunSetup(Plan(llm(), run.market, run.settings))
    plan, record = _rebuilt(run), run.record
    if plan and not isinstance(plan.agent, SavedProposals):
        return RunSetup(plan, identity(plan), _stand_ins(plan))
    design = plan.agent.design if plan and isinstance(plan.agent, SavedProposals) else None
    rules, built_in = (
        run.spec.get("rules"),
        run.spec["agent"]["name"] in ("hybrid", "llm", "debate"),
    )
    plan = plan or run.plan(agent="llm", rulebook=rules or "none")
    if not record.model:
        return RunSetup(plan)
    if rules is None and not isinstance(plan.agent, SavedProposals):
        return RunSetup(plan, note="has no stand-ins: its rulebook is code, which is not stored.")
    pace = plan.settings.model_copy(update={"every": Settings.of(every=record.every).every})
    book = rules_in_force(plan.agent, plan.rulebook)
    alike = replace(plan, agent=design or llm(), settings=pace, rulebook=book)
    note = "has code that is not stored, so its stand-ins share only its gate and its cadence."
    return RunSetup(plan, None, _stand_ins(alike), None if design or built_in else note)


def _rebuilt(run: Run) -> Plan | None:
    with suppress(SettingError):
        return run.plan()
    if run.executed:
        return replace(run.executed, market=run.market)
    return None


def _stand_ins(plan: Plan) -> tuple[tuple[str, Plan], ...]:
    return tuple((each.name, each.plan) for each in stand_ins(plan))


def identity(plan: Plan) -> str:
    """The same for all the runs of one row, in any market and period."""
    terms = {key: value for key, value in plan.settings if key not in SPAN}
    rules = rules_in_force(plan.agent, plan.rulebook)
    model = uses_model(plan.agent) and (plan.source and plan.source.key, plan.mask, plan.aliases)
    return fingerprint([plan.agent, rules, terms, model])


def run_in_memory(plan: Plan) -> Outcome:
    """Run a control, and store nothing."""
    prepared = plan.prepare(plan.models(), Trace())
    result = prepared.run(Simulation(plan.market, plan.settings))
    outcome = outcome_of(result, plan.market, plan.settings, plan=plan)
    masking = prepared.mask and prepared.mask.label
    return replace(outcome, rulebook=str(prepared.rulebook), masking=masking)
