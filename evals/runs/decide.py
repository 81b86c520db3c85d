"""One decision, for trying a change to an agent without paying for a run."""

from typing import Any

from ...agents.models import Interrupted
from ...sim.errors import SettingError
from .run import run
from .trace import DecisionTrace, trace


def decide(agent: Any, data: Any, *, at: Any, **options: Any) -> DecisionTrace:
    """What `agent` decides on the first bar from `at`, with an empty account and no memories.

    It is a run of one decision, so it takes `run`'s options, its replies are saved, and a later
    run that starts on that bar reuses them.
    """
    for key in sorted(options.keys() & {"start", "limit"}):
        raise SettingError(f"decide makes one decision, at the date given as at=. Drop {key}=.")
    done = run(agent, data, start=at, limit=1, **options)
    if done.status == "interrupted":
        raise Interrupted(done.message)
    return trace(done)
