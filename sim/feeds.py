"""Point-in-time feeds: rows that become known at a stated moment."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Feed:
    """The rows of one feed, such as news, each with the time at which it became known."""

    kind: str
    rows: pd.DataFrame
    """Oldest first. `known_at` is naive UTC; `symbol` is null for a row about the whole market."""
    withheld: int = 0
    """How many rows had no time at which they became known, and so are never shown."""

    def until(
        self, moment: np.datetime64, symbol: str | None = None, limit: int | None = None
    ) -> pd.DataFrame:
        """A copy of the newest `limit` rows known by `moment`, oldest first.

        With a `symbol`, only the rows about it and those about the whole market.
        """
        known = self._count(moment)
        if symbol is None:
            chosen = np.arange(known)
        else:
            about = self._positions.get(symbol, self._general)
            chosen = about[: about.searchsorted(known)]
        if limit is not None:
            chosen = chosen[max(len(chosen) - limit, 0) :]
        return self.rows.take(chosen).reset_index(drop=True).copy()

    def cut(self, moment: np.datetime64) -> "Feed":
        """The feed as it stood at `moment`."""
        return replace(self, rows=self.rows.iloc[: self._count(moment)])

    def select(self, symbols: Iterable[str]) -> "Feed":
        """The rows about `symbols` and those about the whole market."""
        about = self.rows["symbol"]
        rows = self.rows[about.isna() | about.isin(list(symbols))]
        return replace(self, rows=rows.reset_index(drop=True))

    def _count(self, moment: np.datetime64) -> int:
        return int(self._known_at.searchsorted(moment, side="right"))

    @cached_property
    def _known_at(self) -> NDArray[np.datetime64]:
        return self.rows["known_at"].to_numpy()

    @cached_property
    def _general(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.rows["symbol"].isna())

    @cached_property
    def _positions(self) -> dict[str, NDArray[np.intp]]:
        own = self.rows.groupby("symbol").indices
        return {str(symbol): np.union1d(at, self._general) for symbol, at in own.items()}
