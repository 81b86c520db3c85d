"""One decision, for trying a change to an agent without paying for a run."""

from typing import Unpack

from ...agents.models import Interrupted
from ...graphs.agent_kinds import AgentLike
from ...sim.data import DataSource
from ...sim.errors import SettingError
from ...sim.settings import When
from .keywords import DecisionKeywords, MaxCost, StoreLike
from .plan import plan
from .progress import OnProgress
from .run import execute
from .trace import DecisionTrace, trace


def decide(
    agent: AgentLike,
    data: DataSource,
    *,
    at: When,
    name: str | None = None,
    max_cost: MaxCost = None,
    store: StoreLike = "runs",
    progress: OnProgress | None = None,
    **options: Unpack[DecisionKeywords],
) -> DecisionTrace:
    """What `agent` decides on the first bar from `at`, with an empty account and no memories.

    It is a run of one decision, so it takes `run`'s options, its replies are saved, and a later
    run that starts on that bar reuses them.
    """
    for key in sorted(options.keys() & {"start", "limit"}):
        raise SettingError(f"decide makes one decision, at the date given as at=. Drop {key}=.")
    intended = plan(agent, data, start=at, limit=1, **options)
    done = execute(intended, name=name, max_cost=max_cost, store=store, progress=progress)
    if done.status == "interrupted":
        raise Interrupted(done.message)
    return trace(done)
