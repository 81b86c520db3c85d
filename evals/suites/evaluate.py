"""`evaluate`: check everything, run what the store lacks, and judge."""

import base64
import hashlib
import json
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from ...sim.errors import SettingError
from ...sim.values import read_count, read_ratio
from ..parallel.cluster import connect
from ..runs.backtest import BacktestExecution
from ..runs.journal import FileJournal
from ..runs.keywords import StoreLike
from ..store import Store, StoreError
from ..store.suite_rows import SuiteRecord
from . import storage
from .cells import read_cells
from .entries import Member, describe
from .leaderboard import score, total_cost
from .lineup import Lineup
from .result import Evaluation
from .scheduler import Scheduler
from .suite_file import Suite, SuiteLike, read_suite
from .tasks import Task, plan_tasks

_SAVE_SECONDS, _REPORT_SECONDS = 5.0, 0.2


@dataclass(frozen=True)
class SuiteProgress:
    runs_done: int
    runs_due: int
    failed: int
    share: float
    """Of the work: a run with a model counts by its decisions, and others only if it has none."""
    model_calls: int
    cost_usd: float | None


class SuiteStopped(KeyboardInterrupt):
    """Ctrl-C, raised again once the runs under way have saved their replies."""

    def __init__(self, record: SuiteRecord) -> None:
        super().__init__(
            f"The suite is interrupted after {record.runs_done:,} of {record.runs_due:,} runs. "
            "Run the same command to resume."
        )
        self.record = record


def new_record(name: str, spec: str, alpha: float | str, members: Sequence[Member]) -> SuiteRecord:
    """The id is that of the name and the runs, so the same command finds the same suite."""
    if not 0 < (alpha := read_ratio("alpha", alpha)) < 0.5:
        raise SettingError(f"Bad value {alpha!r} for alpha: give a fraction (0.05 means 5%).")
    runs = sorted(f"{each.entry.name} {each.role} {each.run_id}" for each in members)
    digest = hashlib.sha256(json.dumps([name, runs]).encode()).digest()
    suite_id, data = base64.b32encode(digest)[:10].decode().lower(), [m.cell for m in members]
    return SuiteRecord(suite_id, name, "running", describe(data), spec, alpha, len(runs), 0, _now())


def _now() -> datetime:
    return datetime.now(UTC).replace(tzinfo=None)


def _prepare(suite: Suite) -> tuple[SuiteRecord, dict[Member, Task], list[str], StoreLike]:
    keys, store = suite.keys, suite.keys.get("store", "runs")
    cells, notes = read_cells(keys)
    tasks = plan_tasks(keys, Lineup(keys, cells[0], store), cells)
    record = new_record(suite.name, suite.spec, keys.get("alpha", 0.05), [*tasks])
    return replace(record, description=keys.get("description")), tasks, notes, store


def evaluate(
    suite: SuiteLike | None = None,
    *,
    cluster: Any = None,
    workers: int | None = None,
    progress: Callable[[SuiteProgress], object] | None = None,
    **keys: Any,
) -> Evaluation:
    """Run a suite and judge its agents. The same call finishes what is missing.

    `suite` is a YAML file, the name of a ready suite, or a mapping. `keys` replace its own, as in
    `model="local"`, `repeats=5` or `store="runs"`. `cluster` is a Dask scheduler's address or a
    `Client`. `workers` caps the processes, and the runs at once for each model server.
    """
    read = read_suite({} if suite is None else suite, keys)
    workers = None if workers is None else read_count("workers", workers)
    record, tasks, notes, folder = _prepare(read)
    store = folder if isinstance(folder, Store) else Store(folder, create=True)
    with ExitStack() as stack:
        joined = None if cluster is None else stack.enter_context(connect(cluster, store.root))
        scheduler = Scheduler(tasks, store, read.keys.get("max_cost"), joined, workers)
        stack.enter_context(storage.hold(store, record.suite_id))
        watch = _Watch(record, tasks, scheduler, store, progress)
        storage.save(store, watch.so_far())
        try:
            scheduler.run(watch.tick)
            evaluation = score(watch.so_far().record, [*tasks], notes)
        except KeyboardInterrupt:
            part = watch.so_far()
            stopped = replace(part.record, status="interrupted", passed=False)
            storage.save(store, replace(part, record=stopped))
            raise SuiteStopped(stopped) from None
        try:
            storage.save(store, evaluation)
        except (OSError, StoreError) as error:
            note = f"The leaderboard is not stored: {getattr(error, 'strerror', None) or error}."
            evaluation = replace(evaluation, notes=(*evaluation.notes, note))
    return evaluation


class _Watch:
    """Tells the caller and the store how far the suite is."""

    def __init__(
        self,
        record: SuiteRecord,
        tasks: dict[Member, Task],
        scheduler: Scheduler,
        store: Store,
        progress: Callable[[SuiteProgress], object] | None,
    ) -> None:
        self._record, self._members, self._scheduler = record, [*tasks], scheduler
        self._store, self._progress = store, progress
        self._work = [member for member, task in tasks.items() if task.asks] or self._members
        self._saved = self._reported = time.monotonic()
        self._done = 0

    def state(self) -> SuiteProgress:
        live, cost = dict(self._scheduler.live), total_cost(self._members)
        ended = [each for each in self._members if each.outcome.status != "pending"]
        share = sum(each.outcome.status != "pending" for each in self._work)
        for each in live.values():
            share += each.done / max(each.due, 1)
            cost = (
                None if cost is None or each.usage.cost_usd is None else cost + each.usage.cost_usd
            )
        failed = sum(each.outcome.status != "ok" for each in ended)
        due, calls = len(self._members), self._scheduler.calls
        return SuiteProgress(len(ended), due, failed, share / len(self._work), calls, cost)

    def so_far(self) -> Evaluation:
        state = self.state()
        done = sum(each.outcome.status in ("ok", "failed") for each in self._members)
        counts = {"runs_done": done, "model_calls": state.model_calls, "cost_usd": state.cost_usd}
        record = replace(self._record, **counts, stored_at=_now())
        return Evaluation(record, tuple(each.row() for each in self._members))

    def tick(self) -> None:
        now = time.monotonic()
        if now - self._reported < _REPORT_SECONDS:
            return
        self._reported, state = now, self.state()
        if self._progress:
            self._progress(state)
        if state.runs_done != self._done and now - self._saved > _SAVE_SECONDS:
            with suppress(OSError, StoreError):
                storage.save(self._store, self.so_far(), only=("suites", "suite_runs"))
            self._saved, self._done = time.monotonic(), state.runs_done


@dataclass(frozen=True)
class Forecast:
    """What one row of the leaderboard has still to ask."""

    name: str
    runs: int = 0
    model_calls: int = 0
    cached_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0

    def __add__(self, other: "Forecast") -> "Forecast":
        pairs = ((key, value, getattr(other, key)) for key, value in vars(self).items())
        sums: dict[str, Any] = {
            key: None if None in (mine, its) else mine + its for key, mine, its in pairs
        }
        return replace(Forecast(**sums), name=self.name)


def dry_run_suite(suite: SuiteLike | None = None, **keys: Any) -> list[Forecast]:
    """Estimate a suite's calls, tokens and dollars, row by row. Nothing is asked or stored."""
    _, tasks, _, store = _prepare(read_suite({} if suite is None else suite, keys))
    rows: dict[str, Forecast] = {}
    unasked: dict[object, Forecast] = {}
    for member, task in tasks.items():
        name, alike = member.entry.name, (member.entry, member.cell, member.role)
        one, journal = Forecast(name, 1), FileJournal(store, task.run_id)
        if alike in unasked and not journal.entries():
            one = unasked[alike]
        elif task.asks:
            execution = BacktestExecution(task.plan, task.run_id, journal=journal, dry_run=True)
            execution.run()
            usage = execution.usage
            tokens = usage.input_tokens, usage.output_tokens
            one = Forecast(name, 1, usage.calls, usage.cached_calls, *tokens, usage.cost_usd)
            if usage.cached_calls <= 1:  # The probe may be saved, and no more.
                unasked[alike] = one
        rows[name] = rows[name] + one if name in rows else one
    return list(rows.values())
