"""How large a suite may be."""

from ...sim.errors import SettingError

MOST_RUNS = 20_000
MOST_ROWS = 200


def too_many(size: str) -> SettingError:
    """The error for a suite with too many runs. `size` is such as `30,000 runs`."""
    return SettingError(f"The suite has {size}, and takes at most {MOST_RUNS:,} runs. Split it.")
