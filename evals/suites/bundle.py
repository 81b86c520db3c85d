"""One suite as a store of its own, which someone else can view and replay with no key or data."""

import shutil
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from ...agents.models import ModelError
from ...sim.errors import SettingError
from ..runs.keywords import StoreLike
from ..runs.progress import OnProgress
from ..runs.result import Run
from ..store import Record, Store, StoreError
from ..store.files import staged
from ..store.format_file import MARKER
from ..store.record import FINISHED
from ..store.views import SHARED_FOLDER
from ..whatifs.replay import ReplayError, replay
from .result import Evaluation
from .storage import open_suite


def bundle(
    suite: str = "latest", out: str | PathLike[str] = "bundle", *, store: StoreLike = "runs"
) -> list[str]:
    """Copy a suite with its runs, their replies and their prices. Returns the runs' ids.

    Nothing else of the store goes with it. Users' own agents do not: the store keeps no code.
    """
    opened, target = Store(store), Path(out).expanduser()
    evaluation = open_suite(suite, store=opened)
    if evaluation.record.status == "running":
        raise StoreError(f"Suite {evaluation.record.name} is still running. Wait for its end.")
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise StoreError(f"{target} exists. Name a new folder for the bundle.")
    records = list(_records(opened, evaluation))
    parts = {Path(SHARED_FOLDER, "suites", evaluation.record.suite_id)}
    parts |= {Path(each.run_id) for each in records}
    parts |= {Path(SHARED_FOLDER, "markets", each.market) for each in records if each.market}
    target.parent.mkdir(parents=True, exist_ok=True)
    with staged(target.absolute()) as draft:
        # File by file, so that the copy of a read-only store is not read-only.
        for file in (file for part in parts for file in (opened.root / part).rglob("*")):
            within = file.relative_to(opened.root)
            if file.is_file() and not any(name.startswith(".") for name in within.parts):
                (draft / within).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, draft / within)
        # With no views, which would hold this machine's path. The first command builds them.
        shutil.copyfile(opened.root / MARKER, draft / MARKER)
    return [each.run_id for each in records]


def replay_suite(
    suite: str = "latest", *, store: StoreLike = "runs", progress: OnProgress | None = None
) -> list[Run]:
    """Replay each finished run of a suite, and raise at the first that comes out differently."""
    opened = Store(store)
    evaluation = open_suite(suite, store=opened)
    finished = [each for each in _records(opened, evaluation) if each.status in FINISHED]
    kept = {each.run_id for each in finished}
    for each in evaluation.runs:
        if each.status in FINISHED and each.run_id not in kept:
            raise StoreError(f"Run {each.run_id} of the suite is not in {opened.folder} any more.")
    if not finished:
        raise StoreError(f"Suite {evaluation.record.name} has no finished run to replay.")
    # The stored run is what is kept: a replayed one would hold all its tables in memory.
    runs = [Run(each, opened) for each in finished]
    for run in runs:
        try:
            run.unchecked = replay(run, progress=progress).unchecked
        except (ModelError, SettingError) as error:
            raise ReplayError(f"Run {run.run_id} cannot be replayed. {error}") from error
    return runs


def _records(store: Store, evaluation: Evaluation) -> Iterator[Record]:
    ids = dict.fromkeys(each.run_id for each in evaluation.runs if each.run_id)
    return filter(None, map(store.record, ids))
