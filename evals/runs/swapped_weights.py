"""The same command is another run once its server has loaded other weights under the same name."""

from ...agents.models.versions import weights_of
from ..store import Store
from ..store.record import FINISHED
from .journal import FileJournal
from .plan import Plan
from .run_id import as_run_id


def id_for_loaded_weights(plan: Plan, run_id: str, store: Store) -> str:
    """`run_id`, unless the store has that run finished, with replies from other weights.

    A run that is not finished goes on, and says that it mixes versions. So does a fork.
    """
    record = store.record(run_id)
    if not record or record.status not in FINISHED or record.parent:
        return run_id
    used = {
        label: weights
        for label, versions in record.versions().items()
        if (weights := {weights_of(each) for each in versions} - {""})
    }
    models = plan.models(journal=FileJournal(store, run_id)) if used else None
    if models is None:
        return run_id
    loaded = {label: models.loaded_weights(label) or weights for label, weights in used.items()}
    return run_id if loaded == used else as_run_id([run_id, loaded])
