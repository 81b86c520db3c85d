"""A run as it would have gone with no rules, from which the gate's part of its return follows."""

from dataclasses import replace

import numpy as np

from ...agents import Rulebook
from ...agents.trace import Trace
from ...graphs.runtime.saved_proposals import SavedProposals
from ...sim import Result, Simulation, TradetrialError
from ..runs.plan import Plan
from ..runs.result import Run
from ..store.suite_rows import GateBasis
from ..whatifs.regate import regated, simulate


def without_rules(run: Run | Result, control: Plan | None) -> tuple[GateBasis, Result | None]:
    """The run's proposals traded with no rules, if a rule acted. No model is asked.

    A result can run again only if it is a control's, whose plan is `control`.
    """
    if isinstance(run, Result):
        if not _was_overruled(run):
            return "idle", None
        if control is None:
            return "unknown", None
        free = replace(control, rulebook=Rulebook()).prepare(control.models(), Trace())
        return "exact", free.run(Simulation(control.market, control.settings))
    if run.record.rulebook == "none":
        return "idle", None
    acted = run.rulings["verdict"].to_numpy(object) != "pass"
    if not acted.any():
        return "idle", None
    try:
        plan = regated(run, "none")
        found = simulate(replace(plan, callbacks=()))
    except TradetrialError:
        return "unknown", None
    # Until a rule first acts both must be the same. Code that draws lots with no seed is not.
    first = run.rulings["time"].to_numpy("datetime64[us]")[acted].min()
    same = int(run.equity["time"].to_numpy("datetime64[us]").searchsorted(first))
    own, other = (each.equity["equity"].to_numpy(float) for each in (run, found))
    if len(own) != len(other) or not np.allclose(own[:same], other[:same], rtol=1e-9):
        return "unknown", None
    fixed = isinstance(plan.agent, SavedProposals) and not plan.agent.independent
    return "fixed" if fixed else "exact", found


def _was_overruled(result: Result) -> bool:
    statuses = set(result.decisions["status"].unique())
    return bool(statuses & {"vetoed", "tuned"} or (result.orders["origin"] == "halt").any())
