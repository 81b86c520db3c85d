"""When a failed call is tried again, and after how long."""

import random
import threading
from collections.abc import Callable
from typing import TypeVar

from .errors import Fault

T = TypeVar("T")

FIRST_WAIT = 0.5
LONGEST_WAIT = 30.0
LONGEST_RETRY_AFTER = 600.0
"""A server that asks for a longer pause stops the run, which can be resumed."""


def with_retries(
    attempt: Callable[[int], T], retries: int, stopped: threading.Event, *, reached: bool
) -> T:
    """Call `attempt` with the count of time-outs so far, until it works or its Fault is final.

    A server that has never been `reached` is more likely mistyped than down, so it gets one retry.
    """
    allowed = {
        "outage": retries,
        "throttled": retries and retries + 2,  # Rate limits are mostly counted by the minute.
        "empty": retries and retries + 2,  # By default, for over a minute.
        "timeout": min(retries, 2),
        "unreachable": retries if reached else min(retries, 1),
    }
    failures: list[str] = []
    while True:
        try:
            return attempt(failures.count("timeout"))
        except Fault as fault:
            asked = fault.retry_after or 0
            if (
                failures.count(fault.kind) >= allowed.get(fault.kind, 0)
                or asked > LONGEST_RETRY_AFTER
            ):
                raise
            backoff = min(LONGEST_WAIT, FIRST_WAIT * 2 ** len(failures))
            failures.append(fault.kind)
            stopped.wait(max(asked, backoff * _jitter.uniform(0.75, 1.25)))


# Apart from the global generator, which a user's agent may have seeded.
_jitter = random.Random()
