"""Point-in-time feeds: rows that become known at a stated moment."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True, eq=False)
class Feed:
    kind: str
    rows: pd.DataFrame
    """Oldest first. `known_at` is naive UTC; `symbol` is null for a row about the whole market."""
    withheld: int = 0
    """How many rows had no time at which they became known, and so are never shown."""

    def until(
        self, moment: np.datetime64, symbol: str | None = None, limit: int | None = None
    ) -> pd.DataFrame:
        """A copy of the newest `limit` rows known by `moment`, oldest first."""
        raise NotImplementedError
