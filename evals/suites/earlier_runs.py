"""Letting a suite go on with the runs that an earlier version of tradetrial paid for."""

from dataclasses import replace

from ..formatting import counted
from ..runs.earlier import earlier_run, existing
from ..runs.keywords import StoreLike
from ..runs.provenance import version_of
from ..store.record import FINISHED
from .rows import RowRun
from .tasks import Task


def take_earlier_runs(tasks: dict[RowRun, Task], store: StoreLike) -> list[str]:
    """Point each task that has no run of its own at such a run, and give a note that says so."""
    opened, versions = existing(store), list[str]()
    for run, task in tasks.items():
        if not (opened and task.uses_model) or opened.record(task.run_id):
            continue
        found = earlier_run(task.plan, opened, certain=True)
        if found and (found.status not in FINISHED or opened.is_sound(found.record)):
            run.run_id, tasks[run] = found.run_id, replace(task, run_id=found.run_id, earlier=True)
            versions.append(version_of(found.record))
    if not versions:
        return []
    return [
        f"The suite keeps {counted(len(versions), 'stored run')} from before an upgrade "
        f"(tradetrial {', '.join(sorted({*versions}))}), whose prompts may differ from today's. "
        "To pay for new ones, use another --store."
    ]
