"""`sweep`: check everything, then run every parameter set."""

import functools
from collections.abc import Mapping
from concurrent.futures import Executor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from ...agents.risk.rulebook import load_rulebook
from ...agents.user_code import is_reference
from ...sim import SettingError, Settings, TradetrialError
from ...sim.agent import as_agent
from ...sim.bar_data import cut
from ...sim.data import ReadOptions, load
from ...sim.tracebacks import explain
from ...sim.values import read_count
from ..parallel.cluster import connect
from .grid import Grid, Parameters, Where, covering, expand
from .ranking import require_metric
from .result import Sweep, parameter_columns
from .subject import Subject, refuse_models
from .trials import Job, written
from .walk_forward import plan_folds, walk
from .workers import OnProgress, Workers

MOST_WORKERS = 256


def sweep(
    agent: Any,
    data: Any,
    grid: Grid,
    *,
    set: Mapping[str, Any] | None = None,
    where: Where | None = None,
    metric: str = "sharpe",
    walk_forward: int | None = None,
    train: int | None = None,
    overfitting: bool = False,
    rulebook: Any = None,
    workers: int | None = None,
    executor: Executor | None = None,
    cluster: Any = None,
    progress: OnProgress | None = None,
    **options: Any,
) -> Sweep:
    """Run a rule strategy with every combination of the values in `grid`. Nothing is stored.

    `agent` is a strategy's name, `FILE.py:NAME`, a class, a dataclass instance, a function that
    makes an agent, or a function of `view` and its parameters. `set` has the parameters that do not
    vary, and `where(p)` picks among the sets: `lambda p: p.fast < p.slow`.

    `walk_forward` is a number of folds. Each trades the set that had the best `metric` on all the
    bars before it, or on the last `train` of them.

    `options` are `feeds`, `benchmark`, and the fields of `Settings` and `ReadOptions`. `progress`
    is told how many runs are done and how many are due. An `executor` replaces the local cores,
    as does a `cluster`: the address of a Dask scheduler, or a `Client`.
    """
    loading = (*ReadOptions.model_fields, "feeds", "benchmark")
    reading = {key: options.pop(key) for key in loading if key in options}
    settings = Settings.of(**options)
    require_metric(metric)
    walk_forward = None if walk_forward is None else read_count("walk_forward", walk_forward)
    train = None if train is None else read_count("train", train)
    workers = None if workers is None else read_count("workers", workers)
    if train and not walk_forward:
        raise SettingError("train is the window of a walk-forward: give the number of folds too.")
    sets = expand(grid, where)
    if cluster is not None and is_reference(agent):
        agent = str(Path(agent).expanduser().absolute())  # A worker starts in a folder of its own.
    subject = Subject(agent, set or {}, None if rulebook is None else load_rulebook(rulebook))
    first = _checked(subject, sets)
    market = load(data, start=settings.start, end=settings.end, **reading)
    if metric == "alpha" and market.benchmark is None:
        raise SettingError("Alpha is measured against a benchmark. Give one with --benchmark.")
    # Cut once, so that no worker is sent bars that it may not use.
    job = Job(subject, cut(market, settings)[0], settings)
    job = replace(job, sliced=overfitting or not job.is_compiled(first))
    folds = plan_folds(job, walk_forward, train) if walk_forward else []
    count = min(workers or _cores(), MOST_WORKERS)
    with ExitStack() as stack:
        joined = None if cluster is None else stack.enter_context(connect(cluster))
        where_to = (joined.threads, joined.executor) if joined else (count, executor)
        pool = stack.enter_context(Workers(*where_to, progress, len(sets) * (1 + len(folds))))
        found = Sweep(job, sets, pool.run(job, sets), metric, count)
        if not folds:
            return found
        result, chosen, table = walk(job, sets, folds, metric, pool)
    table = pd.concat([pd.DataFrame(parameter_columns(chosen, [*sets[0]])), table], axis=1)
    return replace(found, out_of_sample=result, folds=table)


@functools.cache
def _cores() -> int:
    """Those that this process may use, which in a container are fewer than the machine's."""
    from loky import cpu_count

    return cpu_count()


def _checked(subject: Subject, sets: list[Parameters]) -> Any:
    """Try each value of the grid now, and not an hour into the sweep. Gives one of the agents."""
    for name in subject.fixed.keys() & sets[0].keys():
        raise SettingError(f"{name} has both a fixed value and a place in the grid.")
    make, agent = subject.maker(), None
    for parameters in covering(sets):
        try:
            agent = make(parameters)
        except TradetrialError:
            raise
        except Exception as error:
            raise explain(error, f"Making the agent with {written(parameters)}") from error
    refuse_models(agent)
    as_agent(agent)
    return agent
