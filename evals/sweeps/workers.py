"""Spreading a sweep over the cores: threads for compiled work, processes for Python's."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ...sim.agent import AgentCode, as_agent
from ...sim.errors import AgentError
from ...sim.signals import built_in
from ..parallel.processes import WORTH_PROCESSES, can_pickle
from .grid import Parameters
from .runner import SetResults, SweepSetup, run_sets

if TYPE_CHECKING:
    from loky import ProcessPoolExecutor

OnRunsDone = Callable[[int, int], object]
"""Told how many runs are done, and how many are due in all."""

_TASK_SECONDS = 0.25
_TASK_CELLS, _TASK_SETS = 2**22, 256
"""A task keeps its indicators until it ends, so its size is bounded: by bars or else by sets."""


@dataclass
class Workers:
    """Runs parameter sets side by side. As a context manager, it ends its processes on exit."""

    count: int
    executor: Executor | None = None
    progress: OnRunsDone | None = None
    due: int = 0
    """How many runs there will be, over all calls of `run`."""

    def __post_init__(self) -> None:
        self._done = 0
        self._processes: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._processes is not None:
            self._processes.shutdown(kill_workers=True)

    def run(self, setup: SweepSetup, sets: Sequence[Parameters]) -> SetResults:
        """The results of all the sets, in their order."""
        parts: list[SetResults] = []
        self._report(0)
        try:
            for part in self._parts(setup, sets):
                parts.append(part)
                self._report(len(part.failures))
        except BrokenExecutor as error:
            raise AgentError(
                "A worker process died, or could not load the agent. Try with one worker."
            ) from error
        return SetResults.joined(parts)

    def _report(self, more: int) -> None:
        self._done += more
        if self.progress is not None:
            self.progress(self._done, self.due)

    def _parts(self, setup: SweepSetup, sets: Sequence[Parameters]) -> Iterator[SetResults]:
        most = max(_TASK_SETS, _TASK_CELLS // setup.cells)
        if self.executor is None and _frees_the_gil(setup, setup.swept.factory()(sets[0])):
            tasks = self.count * math.ceil(len(sets) / most / self.count)
            with ThreadPoolExecutor(self.count) as threads:
                yield from self._spread(threads, setup, sets, math.ceil(len(sets) / tasks))
            return
        # The first sets run here. That times them, and shows a user's error with its traceback.
        done, size = 0, 1
        while done < len(sets):
            began = time.perf_counter()
            part = run_sets(setup, sets[done : done + size])
            pace = (time.perf_counter() - began) / size
            yield part
            done, size = done + size, max(1, min(most, 4 * size, int(_TASK_SECONDS / pace)))
            # The very first set's time includes loading the kernel.
            if done > 1 and (pool := self._pool(setup, pace * (len(sets) - done))):
                size = max(1, min(most, int(_TASK_SECONDS / pace)))
                yield from self._spread(pool, setup, sets[done:], size)
                return

    def _pool(self, setup: SweepSetup, seconds: float) -> Executor | None:
        if self.executor is not None or self.count == 1:
            return self.executor
        if self._processes is None and seconds > WORTH_PROCESSES:
            from loky import ProcessPoolExecutor

            if not can_pickle(setup.swept, setup.settings):
                self.count = 1
                return None
            self._processes = ProcessPoolExecutor(self.count)
        return self._processes

    def _spread(
        self, pool: Executor, setup: SweepSetup, sets: Sequence[Parameters], size: int
    ) -> Iterator[SetResults]:
        """Results in order. Few tasks wait at a time, since each may hold a copy of the market."""
        starts = range(0, len(sets), size)
        tasks = (pool.submit(run_sets, setup, sets[start : start + size]) for start in starts)
        waiting: deque[Future[SetResults]] = deque()
        try:
            waiting.extend(itertools.islice(tasks, 4 * self.count))
            while waiting:
                yield waiting.popleft().result()
                waiting.extend(itertools.islice(tasks, 1))
        finally:
            # Our own processes are killed instead, which ends their tasks at once.
            for each in waiting if pool is not self._processes else ():
                each.cancel()


def _frees_the_gil(setup: SweepSetup, agent: AgentCode) -> bool:
    """A user's own signals are Python's work, and are computed again to check for look-ahead."""
    arrays = as_agent(agent).arrays
    return arrays is not None and built_in(arrays) and setup.is_compiled(agent)
