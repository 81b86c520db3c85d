"""Carrying a suite's runs out side by side.

Runs that wait for a model go on threads, where they share one budget and each server's limit.
Rule runs go on one thread until they prove slow, and then on every core. A cluster takes both.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field, replace
from typing import Any, cast

from ...agents.models import Budget, ModelSpec
from ...agents.models.sources import resolve
from ..parallel.cluster import Cluster
from ..parallel.processes import WORTH_PROCESSES, can_pickle
from ..runs.journal import FileJournal
from ..runs.progress import Progress
from ..store import Store
from .entries import Member
from .outcomes import Outcome
from .tasks import SPENT, Task, carry_out, carry_out_packed, faulted, import_graphs

MOST_AT_ONCE = 64
"""Runs under way for one server. Each holds its whole trace until it is stored."""

_TICK_SECONDS = 0.25
_WARM_SECONDS = 2.0


@dataclass(eq=False)
class _Lane:
    """Runs that compete for the same thing: one server, or the cores."""

    limit: int
    pool: Executor
    waiting: deque[Member] = field(default_factory=deque[Member])
    away: bool = False
    """Whether `pool` runs them in other processes."""
    active: int = 0
    started: int = 0


class Scheduler:
    def __init__(
        self,
        tasks: Mapping[Member, Task],
        store: Store,
        max_cost: float | None,
        cluster: Cluster | None,
        workers: int | None,
    ) -> None:
        self.live: dict[Member, Progress] = {}
        """The runs under way in this process that have a model."""
        self._tasks, self._store, self._cluster, self._workers = tasks, store, cluster, workers
        self._budget = None if max_cost is None else Budget(max_cost)
        self._shares: dict[Member, float] = {}
        self._running: dict[Future[Outcome], tuple[Member, _Lane]] = {}
        self._pools: list[Any] = []
        self._calls, self._asks = 0, any(task.asks for task in tasks.values())
        self._stopping = threading.Event()
        for task in tasks.values() if self._budget else ():
            # This refuses a model of unknown price, and counts what earlier commands paid.
            task.plan.models(journal=FileJournal(store, task.run_id), budget=self._budget)

    def run(self, tick: Callable[[], object]) -> None:
        """Give each member its outcome. `tick` is called, in this thread, as they come."""
        members = list(self._tasks)
        if self._asks and not self._cluster:
            import_graphs()
        try:
            while members:
                self._share_out(members)
                self._round(members, tick)
                # What cheap runs left of their shares goes to those that ran short.
                short = [each for each in members if each.outcome.message == SPENT]
                paid = any(self._shares.get(each) and each.outcome.calls_now for each in members)
                members = short if paid else []
        finally:
            self._stop()

    def _round(self, members: list[Member], tick: Callable[[], object]) -> None:
        lanes, began = self._lanes(members), time.monotonic()
        while self._running or any(lane.waiting for lane in lanes.values()):
            if cores := lanes.get(None):
                self._widen(cores, time.monotonic() - began)
            for lane in lanes.values():
                while lane.waiting and lane.active < lane.limit:
                    member = lane.waiting.popleft()
                    self._running[self._submit(member, lane)] = member, lane
                    lane.active, lane.started = lane.active + 1, lane.started + 1
            for future in wait(self._running, _TICK_SECONDS, FIRST_COMPLETED).done:
                self._collect(future)
            tick()

    def _lanes(self, members: list[Member]) -> dict[str | None, _Lane]:
        lanes: dict[str | None, _Lane] = {}
        for member in members:
            task, key, limit = self._tasks[member], None, 1
            if task.asks:
                source = task.plan.source
                # Local models all compete for this machine's cores.
                key = str(source and (source.identity.get("endpoint") or source.provider))
                limit = min(source.concurrency, MOST_AT_ONCE) if source else MOST_AT_ONCE
            if key in lanes:
                pass
            elif cluster := self._cluster:
                limit = limit if task.asks and key != "local" else 2 * cluster.threads
                lanes[key] = _Lane(limit, cluster.executor, away=True)
            else:
                limit = min(limit, self._workers or limit)
                self._pools.append(ThreadPoolExecutor(limit))
                lanes[key] = _Lane(limit, self._pools[-1])
            lanes[key].waiting.append(member)
        return lanes

    def _widen(self, lane: _Lane, seconds: float) -> None:
        """Start processes once the rule runs that are left would take longer than that does."""
        left = seconds / max(lane.started, 1) * len(lane.waiting)
        if lane.away or len(lane.waiting) < 2 or seconds < _WARM_SECONDS or left < WORTH_PROCESSES:
            return
        from loky import cpu_count

        self._workers = self._workers or cpu_count()
        if self._workers > 1:
            self._start_processes(lane)

    def _start_processes(self, lane: _Lane) -> None:
        from loky import ProcessPoolExecutor

        self._pools.append(ProcessPoolExecutor(self._workers))
        lane.pool, lane.away, lane.limit = self._pools[-1], True, 2 * (self._workers or 1)

    def _submit(self, member: Member, lane: _Lane) -> Future[Outcome]:
        task = self._tasks[member]
        if not lane.away:
            return lane.pool.submit(self._here, member)
        if self._cluster:
            task = _with_share_of_traffic(task, self._cluster.workers)
        elif not can_pickle(task.recipe, task.plan.settings):
            return self._pools[0].submit(self._here, member)
        graphs, share = self._asks and bool(self._cluster), self._shares.get(member)
        arguments = carry_out_packed, task.packed(), self._store.root, share, graphs
        try:
            return lane.pool.submit(*arguments)
        except Exception as error:
            if not self._cluster:  # A run has killed its process, and the pool with it.
                self._start_processes(lane)
                return lane.pool.submit(*arguments)
            refused = Future[Outcome]()
            refused.set_exception(error)
            return refused

    def _here(self, member: Member) -> Outcome:
        task = self._tasks[member]

        def watch(state: Progress) -> None:
            if self._stopping.is_set():
                raise KeyboardInterrupt
            if task.asks:
                self.live[member] = state

        return carry_out(task, self._store, self._budget, watch)

    def _collect(self, future: Future[Outcome]) -> None:
        member, lane = self._running.pop(future)
        lane.active -= 1
        try:
            outcome = future.result()
        except KeyboardInterrupt:
            outcome = member.outcome
        except Exception as error:
            outcome = faulted(error, self._tasks[member], self._store)
        self._calls += outcome.calls_now
        member.outcome = outcome
        self.live.pop(member, None)

    @property
    def calls(self) -> int:
        """The replies that this command has asked for."""
        return self._calls + sum(each.usage.calls for each in [*self.live.values()])

    def _share_out(self, members: list[Member]) -> None:
        """No lock spans machines, so each run takes an equal part of what is left of the budget.

        A run that is started again after its worker died has the same cap, over all that it paid.
        """
        if not (self._cluster and self._budget):
            return
        paid = dict(self._paid())
        wanting = [each for each in members if each in paid and not self._finished(each)]
        share = max(0, self._budget.max_cost - sum(paid.values())) / max(1, len(wanting))
        self._shares = {each: paid[each] + share for each in wanting}

    def _paid(self) -> Iterator[tuple[Member, float]]:
        for member, task in self._tasks.items():
            if task.asks:
                entries = FileJournal(self._store, task.run_id).entries()
                yield member, sum(entry.charged_usd for entry in entries)

    def _finished(self, member: Member) -> bool:
        record = self._store.record(self._tasks[member].run_id)
        return bool(record and record.status in ("ok", "failed"))

    def _stop(self) -> None:
        """Replies in flight are paid for, so this process's runs get to save theirs."""
        self._stopping.set()
        for future in self._running if self._cluster else ():
            future.cancel()
        for pool in self._pools:
            if isinstance(pool, ThreadPoolExecutor):
                pool.shutdown(cancel_futures=True)
            else:
                pool.shutdown(kill_workers=True)
        for future in list(self._running):
            if future.done() and not future.cancelled() and not future.exception():
                self._collect(future)


def _with_share_of_traffic(task: Task, workers: int) -> Task:
    def shared(model: Any) -> Any:
        # A role that only changes the default's settings takes its share from that.
        if model is None or (type(model) is dict and "model" not in model):
            return cast(Any, model)
        source = resolve(cast(Any, model))
        most = max(1, source.concurrency // workers)
        return replace(source, spec=source.spec and ModelSpec.of(source.spec, concurrency=most))

    roles = {role: shared(model) for role, model in task.plan.roles.items()}
    return replace(task, plan=replace(task.plan, model=shared(task.plan.model), roles=roles))
