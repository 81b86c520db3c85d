"""Reading a store for a page, at a cost that does not grow with the number of runs."""

import hashlib
import json
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...evals.runs.journal import JOURNAL
from ...evals.runs.result import Run
from ...evals.store import Store
from ...evals.store.marker import MARKER
from ...evals.store.views import RUNNING, SHARED_FOLDER
from ...evals.suites import Evaluation, open_suite
from ...evals.suites.entries import model_name
from ...evals.whatifs.diff import spoken
from ...graphs import prepare
from ...graphs.registry import build_agent
from ...sim import Result, Settings, Simulation
from ...sim.bar_data import BarData
from ...sim.errors import SettingError

_MOST_KEPT, _MOST_CELLS = 8, 1_000_000
_MOST_GATED = 100_000
"""Symbols times bars. A gated control goes bar by bar in Python, so more would stall a page."""


class ShownRun(Run):
    """A run with what several of its pages need, each worked out once."""

    @property
    def title(self) -> str:
        return self.name or self.record.agent

    @cached_property
    def mask(self) -> list[dict[str, Any]]:
        return json.loads(self.record.mask or "[]")

    @cached_property
    def reached(self) -> datetime:
        """The last bar that the run got to, which for an interrupted one is not the last due."""
        return self.equity["time"].iloc[-1] if len(self.equity) else self.record.last_bar

    @cached_property
    def bar_data(self) -> BarData:
        """The prices at which the run traded."""
        return BarData(self.market, Settings.of(start=self.record.first_bar, end=self.reached))

    @cached_property
    def spoken(self) -> pd.DataFrame:
        return spoken(self.decisions)

    @cached_property
    def stops(self) -> dict[str, Any]:
        """For each kind of decision that a key steps to, its ids in order."""
        ids, status = self.spoken["decision_id"], self.spoken["status"]
        kinds = {
            "decision": self.decisions["decision_id"],
            "order": self.orders["decision_id"].dropna().drop_duplicates().sort_values(),
            "veto": ids[status == "vetoed"],
            "error": ids[status == "error"],
        }
        return {kind: own.to_numpy(int) for kind, own in kinds.items()}

    @cached_property
    def unasked(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The orders and rulings of no decision: those of a halt, or of a steered strategy."""
        rulings = self.rulings[self.rulings["decision_id"].isna()]
        return self.orders[self.orders["decision_id"].isna()], rulings[rulings["verdict"] != "pass"]

    @cached_property
    def controls(self) -> dict[str, Result]:
        """Rules on the same prices, with the same cash and costs.

        They are built-in agents alone: showing a run never loads code that its spec names.
        """
        record = self.record
        wanted = {"buy_and_hold": ("buy_and_hold", "none")}
        is_large = len(self.market.symbols) * len(self.equity) > _MOST_GATED
        if record.model and record.rulebook in (("none",) if is_large else ("default", "none")):
            name = "sma_cross" if record.rulebook == "none" else "sma_cross (gated)"
            wanted[name] = "sma_cross", record.rulebook
        try:
            own = {"end": self.reached, "limit": None, "every": None}
            settings = Settings.of(**json.loads(record.settings) | own)
        except SettingError:
            return {}  # Its costs were functions, which the store does not keep.
        return {
            name: prepare(build_agent(agent), rulebook=None if book == "none" else book).run(
                Simulation(self.market, settings)
            )
            for name, (agent, book) in wanted.items()
            if agent != record.agent
        }

    def behind(self, events: pd.DataFrame) -> list[int]:
        """Each event's `decision_id` or, for one between decisions, that of the last before it."""
        ids, times = self.decisions["decision_id"].to_numpy(), self.decisions["time"].to_numpy()
        if not len(ids):
            return [0] * len(events)
        before = np.maximum(times.searchsorted(events["time"].to_numpy(), "right") - 1, 0)
        own: list[float] = events["decision_id"].to_numpy(float, na_value=np.nan).tolist()
        last: list[int] = ids[before].tolist()
        return [b if math.isnan(a) else int(a) for a, b in zip(own, last, strict=True)]

    def suite(self) -> Evaluation | None:
        """The newest suite that the run is part of."""
        for file in sorted(_suite_files(self.store), key=_modified, reverse=True):
            with suppress(OSError):
                if f'"{self.run_id}"'.encode() in file.read_bytes():
                    return open_suite(file.parent.name, store=self.store)
        return None


_kept: OrderedDict[object, ShownRun] = OrderedDict()
_keeping = threading.Lock()


def read_run(store: Store, run: str) -> ShownRun:
    """A run by anything that names it. The last few are kept for as long as they are unchanged."""
    record = store.find(run)
    key = store.root, record.to_json()
    with _keeping:
        _kept[key] = found = _kept.pop(key, None) or ShownRun(record, store)
        # A comparison needs two, however large.
        while len(_kept) > 2 and (len(_kept) > _MOST_KEPT or _cells_kept() > _MOST_CELLS):
            _kept.popitem(last=False)
    return found


def _cells_kept() -> int:
    """Symbols times bars, over the runs whose bars have been read."""
    read = (run for run in _kept.values() if "equity" in vars(run))
    return sum(len(run.equity) * (run.record.symbols.count(",") + 1) for run in read)


def titles_apart(runs: Sequence[ShownRun]) -> list[str]:
    """The runs' titles, with as little added as tells them apart."""
    additions: list[Callable[[ShownRun], str]] = [
        lambda run: "",
        lambda run: f" / {model_name(run.record.model or 'no model')}",
        lambda run: f", repeat {run.record.repeat}",
    ]
    tries = ([run.title + addition(run) for run in runs] for addition in additions)
    by_id = [f"{run.title} {run.run_id[:6]}" for run in runs]
    return next((titles for titles in tries if len({*titles}) == len(runs)), by_id)


def open_store(folder: Path) -> Store | None:
    return Store(folder) if (folder / MARKER).is_file() else None


def change_stamp(store: Store) -> str:
    """Changes when a run starts, gets a reply, ends or is deleted, and when a suite moves on."""
    flags = store.root / RUNNING
    running = [store.root / flag.name / JOURNAL for flag in flags.glob("*")]
    watched = [
        store.root,
        store.root / SHARED_FOLDER / "latest",
        flags,
        *running,
        *_suite_files(store),
    ]
    return hashlib.sha256(repr([*map(_modified, watched)]).encode()).hexdigest()[:16]


def _suite_files(store: Store) -> list[Path]:
    return sorted((store.root / SHARED_FOLDER / "suites").glob("*/suite.json"))


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0
