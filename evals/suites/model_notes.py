"""What a suite says of its model calls: versions that changed, and calls that got no reply."""

from collections.abc import Iterator, Mapping

from ...agents.models.usage import describe_unanswered
from ...agents.models.versions import describe_mix
from ..runs.journal import unanswered_calls
from ..store import Store
from .rows import RowRun
from .tasks import Task


def model_notes(tasks: Mapping[RowRun, Task], store: Store) -> Iterator[str]:
    """The notes for a suite whose runs have ended."""
    versions: dict[str, list[str]] = {}
    unanswered: dict[str, list[float]] = {}
    for run, task in tasks.items():
        for model, own in run.outcome.versions.items():
            versions[model] = sorted({*versions.get(model, ()), *own})
        if task.uses_model:
            run_id = run.outcome.run_id or task.run_id
            unanswered[run_id] = unanswered_calls(store.root / run_id)
    if mix := describe_mix(versions):
        yield f"The suite mixes versions of a model. {mix}"
    if amounts := [dollars for each in unanswered.values() for dollars in each]:
        yield describe_unanswered(len(amounts), sum(amounts))
