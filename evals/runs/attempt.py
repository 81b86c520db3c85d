"""One command's work on a run: execute it, and store what came of it, however it ends."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Generic, TypeVar

from ...agents.models import Interrupted
from ...agents.trace import ModelCall
from ...sim.data.symbol_history import warn
from ...sim.errors import TradetrialError
from ..store import Record, Store, StoreError
from ..store.record import FINISHED, RESUME
from .execution import Execution
from .journal import FileJournal
from .progress import OnProgress, Progress
from .provenance import MADE_BY
from .result import Run
from .run_id import as_run_id

R = TypeVar("R", bound=Run)


class RunStopped(KeyboardInterrupt):
    """Ctrl-C, raised again once the part of the run that was done is stored."""

    def __init__(self, run: Run) -> None:
        super().__init__(f"Run {run.run_id} is interrupted. {RESUME}")
        self.run = run


def writing(store: Store, run_id: str, progress: OnProgress | None) -> AbstractContextManager[None]:
    """Be a run's only writer, and tell `progress` of a wait for another."""
    waiting = Progress(run_id, "", waiting=True)
    return store.writing(run_id, progress and (lambda: progress(waiting)))


class Attempt(Generic[R]):
    """Earlier commands may have begun or finished the run. The caller must be `writing` it."""

    def __init__(self, execution: Execution[R], store: Store, name: str | None) -> None:
        self.execution, self.store = execution, store
        self.earlier = earlier = store.record(execution.run_id)
        self.name = name or (earlier and earlier.name)
        self._finished_before = bool(earlier and earlier.status in FINISHED)

    def run(self, progress: OnProgress | None) -> R:
        """Execute the run and store it. An outage or a spent budget gives an interrupted one."""
        execution = self.execution
        opening = execution.opening_record(self.name)
        if earlier := self.earlier:
            # If this command is killed, the stored tables are still those of the earlier code.
            opening = opening.model_copy(update=earlier.model_dump(include={*MADE_BY}))
        # A rule run has no reply to lose and none to follow, so it writes nothing until it ends.
        announced = execution.models is not None and not self._finished_before
        try:
            if announced:
                execution.save_inputs(self.store, opening)
                self.store.update(opening)
                self.store.set_latest(opening.run_id)
            execution.run(progress)
        except Interrupted as error:
            return self._close(str(error))
        except KeyboardInterrupt:
            raise RunStopped(self._close(f"It was stopped from outside. {RESUME}")) from None
        except Exception as error:
            calls = execution.models.trace.model_calls if execution.models else ()
            if any(call.decision_id is not None for call in calls):
                self._close(str(error) if isinstance(error, TradetrialError) else repr(error))
                if not self._finished_before:
                    error.add_note(f"Run {opening.run_id} is stored as interrupted.")
                    vars(error).update(run_id=opening.run_id, store=self.store.folder)
            elif announced and self.earlier:
                self.store.update(self.earlier)
            elif announced:
                self.store.discard(opening, keep_replies=True)
            raise
        return self._close()

    def _close(self, interruption: str | None = None) -> R:
        execution = self.execution
        record = execution.closing_record(self.name, interruption)
        try:
            if not (interruption and self._finished_before):
                record = self._save(record)
        except (OSError, StoreError) as error:
            cause = str(getattr(error, "strerror", None) or error).rstrip(".")
            failure = f"Cannot write to {self.store.folder}: {cause}. Put that right. {RESUME}"
            record = execution.closing_record(self.name, interruption or failure)
        run = execution.as_run(record, self.store)
        if record.run_id != execution.run_id:
            spent = record.model_dump(include={"input_tokens", "output_tokens", "cost_usd"})
            run.usage = replace(run.usage, **spent)
        return run

    def _save(self, record: Record) -> Record:
        earlier = self.earlier
        kept = earlier and self._finished_before and self.store.is_sound(earlier)
        if earlier and kept and earlier.result != record.result:
            return self._save_beside(earlier, record)
        self.execution.save_inputs(self.store, record)
        if not (earlier and kept):
            self.store.save(record, self.execution.tables())
        elif record.model_copy(update={"stored_at": earlier.stored_at}) != earlier:
            self.store.update(record)
        self.store.set_latest(record.run_id)
        return record

    def _save_beside(self, earlier: Record, record: Record) -> Record:
        """The same plan has given another result. That gets an id of its own, and both are kept."""
        store, execution = self.store, self.execution
        run_id = as_run_id([record.run_id, record.result])
        while (taken := store.record(run_id)) and taken.forward_from:
            run_id = as_run_id([run_id])
        record = record.model_copy(update={"run_id": run_id})
        with store.writing(run_id):
            if execution.models:
                record = self._copy_replies(earlier, record, execution.models.trace.model_calls)
            execution.save_inputs(store, record)
            store.save(record, execution.tables())
        store.set_latest(run_id)
        warn(
            f"The same command gave another result than run {earlier.run_id}, which is kept. This "
            f"one is run {run_id}. The agent depends on something outside the run, or a saved "
            "reply was lost."
        )
        return record

    def _copy_replies(self, earlier: Record, record: Record, calls: list[ModelCall]) -> Record:
        """Give a result that is stored beside `earlier` its own journal, and its own cost."""
        saved, own = (FileJournal(self.store, each.run_id) for each in (earlier, record))
        theirs = set(self.store.table(earlier.run_id, "model_calls")["key"])
        for call in calls:
            if (entry := saved.recall(call.key)) is None:
                continue
            free = replace(entry, copied=True, cost_usd=0.0, charged_usd=0.0, handed_over=False)
            is_new = call.key not in theirs and not entry.copied
            if (kept := own.recall(call.key)) is None:
                own.save(kept := entry if is_new else free)
            if is_new:
                # The command paid through the earlier run's journal, which must not count it too.
                saved.save(replace(free, handed_over=True))
            call.cached, call.cost_usd = kept.copied, kept.cost_usd
        return record.spent(own.entries())
