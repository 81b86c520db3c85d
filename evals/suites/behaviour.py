"""How an agent decided, apart from what it earned: agreement and calibration."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...sim.bar_data import BarData
from ...sim.market import Floats
from .positions import Positions

_ERROR = 3
_WAYS = {"buy": 1, "cover": 1, "sell": -1, "short": -1}


@dataclass(frozen=True)
class Stances:
    sides: NDArray[np.int8]
    """`[symbol, bar]`: once that bar's decision has filled, 0 for short, 1 for flat, 2 for long,
    and 3 where the decision was an error."""
    decided: NDArray[np.bool_]


def stances(held: Positions, decisions: pd.DataFrame, lag: int) -> Stances:
    sides = (np.sign(held.weights[:, lag:]) + 1).astype(np.int8)
    ids = decisions["decision_id"].to_numpy(int)
    filled = ids < sides.shape[1]
    decided = np.zeros(sides.shape[1], bool)
    decided[ids[filled]] = True
    sides[:, ids[filled & (decisions["status"] == "error").to_numpy()]] = _ERROR
    return Stances(sides, decided)


def agreement(pairs: Iterable[tuple[Stances, Stances]]) -> tuple[float | None, float | None]:
    """The share of the firsts' decisions that left both on the same side, and Cohen's kappa.

    An error agrees with nothing.
    """
    counts = np.zeros(16)
    for one, other in pairs:
        at = np.flatnonzero(one.decided[: len(other.decided)])
        counts += np.bincount((4 * one.sides[:, at] + other.sides[:, at]).ravel(), minlength=16)
    if not counts.any():
        return None, None
    shares = counts.reshape(4, 4) / counts.sum()
    same = float(counts.reshape(4, 4).diagonal()[:_ERROR].sum() / counts.sum())
    chance = float(shares.sum(axis=0)[:_ERROR] @ shares.sum(axis=1)[:_ERROR])
    return same, (same - chance) / (1 - chance) if chance < 1 else None


def forecasts(decisions: pd.DataFrame, bar_data: BarData, bars: int) -> Floats:
    """Over the proposed orders with a confidence: their number, and the sums of the confidence, of
    the hits and of the squared misses. A hit is a move that way by the next decision's close."""
    sums, symbols = np.zeros(4), {name: at for at, name in enumerate(bar_data.market.symbols)}
    ids: list[int] = decisions["decision_id"].tolist()
    confidences = decisions["confidence"].to_numpy(float, na_value=np.nan)
    proposals: list[Any] = decisions["proposal"].tolist()
    closes: dict[int, Floats] = {}
    for row in np.flatnonzero((confidences >= 0) & (confidences <= 1)).tolist():
        now, then = ids[row], ids[row + 1] if row + 1 < len(ids) else bars - 1
        for order in json.loads(proposals[row])["orders"]:
            way, index = _WAYS.get(str(order.get("action"))), symbols.get(str(order.get("symbol")))
            if way is None or index is None:
                continue
            if index not in closes:
                series = bar_data.series(index)
                closes[index] = series.on_calendar(series.prices.close)[bar_data.first :]
            if then > now and np.isfinite(move := closes[index][then] - closes[index][now]):
                hit, confidence = float(way * move > 0), confidences[row]
                sums += 1, confidence, hit, (confidence - hit) ** 2
    return sums
