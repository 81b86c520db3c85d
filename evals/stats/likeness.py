"""Whether an agent did what a control did."""

import numpy as np

from .tracks import Track

_TOLERANCE = 0.05
"""The share of the returns' size by which they may differ, as whole shares make them do."""
_FEWEST_DAYS, _OPENING_DAYS = 5, 2


def size_of_copy(own: Track, control: Track) -> float | None:
    """How many times the control's returns the agent's are, day by day. None if they are no copy.

    A run's first two days may differ, since its first order may come a bar later.
    """
    control = control.shared_with(own)
    if len(control) < len(own) or len(own) < _FEWEST_DAYS:
        return None
    settled = np.convolve(own.opens, np.ones(_OPENING_DAYS))[: len(own)] == 0
    days = settled if settled.mean() >= 0.5 else slice(None)
    # Repeats that hold at random have the mean of a smaller holding, but not its squares.
    ours, theirs = (np.append(one.mean[days], np.sqrt(one.square[days])) for one in (own, control))
    if not (ours.any() and theirs.any()):
        return None
    size = float(ours @ theirs / (theirs @ theirs))
    alike = np.linalg.norm(ours - size * theirs) <= _TOLERANCE * np.linalg.norm(ours)
    return size if alike and size > 0 else None
