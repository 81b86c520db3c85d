"""Finding the run that an earlier version of tradetrial made of the same plan.

A run's id covers tradetrial's code, so the id cannot find it. `_store/index/` has a small file for
each outline of a plan, and one for each name of a forward test. Each is a hint: the runs that it
lists are checked, and the folder is made again if it is lost.
"""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ...agents.models import ModelLike
from ...agents.models.sources import ModelSource, resolve
from ...sim.errors import TradetrialError
from ..store import Record, Store
from ..store.format_file import MARKER
from ..store.schema import CHANGES
from ..store.views import SHARED_FOLDER
from .first_release import reproduces
from .keywords import StoreLike
from .plan import Plan
from .provenance import agent_code, current_version, holds_code, version_of
from .result import Run
from .spec import Spec, to_spec

_COMPLETE = "complete"


def existing(store: StoreLike) -> Store | None:
    """The store, or None if nothing has been stored there yet."""
    if isinstance(store, Store):
        return store
    return Store(store) if (Path(store).expanduser() / MARKER).is_file() else None


def list_plan(store: Store, spec: Spec, run_id: str, version: str) -> None:
    """Let later versions find this run, if it asks a model."""
    if spec["models"]:
        _add(store, _outline(spec), f"{run_id} {version}")


def list_forward_test(store: Store, record: Record) -> None:
    """Let later runs see that this one's name is taken."""
    if record.name and record.forward_from:
        _add(store, record.name, record.run_id)


def forward_test_named(store: Store, name: str) -> Record | None:
    """The forward test that has this name, if there is one."""
    records = filter(None, map(store.record, _listed(store, name)))
    return next((each for each in records if each.name == name and each.forward_from), None)


def earlier_run(plan: Plan, store: Store, *, certain: bool) -> Run | None:
    """The newest run of `plan` that another version began.

    Release 0.1.0 kept no digest of a user's code. Such code is taken to be the same if its name is
    and, to be `certain`, if it gives the stored run again.
    """
    spec, version = to_spec(plan), current_version()
    if not spec["models"]:
        return None
    lines = (line.partition(" ") for line in _listed(store, _outline(spec)))
    ids = dict.fromkeys(run_id for run_id, _, made_by in lines if made_by != version)
    records = [each for each in map(store.record, ids) if each and not each.forward_from]
    for record in sorted(records, key=lambda each: each.stored_at, reverse=True):
        with suppress(TradetrialError):
            if _has_plan(run := Run(record, store), plan, certain):
                return run
    return None


def _has_plan(run: Run, plan: Plan, certain: bool) -> bool:
    """Today's code reads the stored plan, so that a new setting has its default in both."""
    code, given = agent_code(plan), dict[str, object]()
    if code and holds_code(code):
        if run.record.agent_code not in (code, None):
            return False
        given = {"agent": plan.agent, "rulebook": plan.rulebook}
    stored = run.plan_with(given)
    models = [(stored.model, plan.model)]
    models += [
        (stored.roles.get(role), plan.roles.get(role)) for role in {*stored.roles, *plan.roles}
    ]
    needs_proof = certain and bool(given) and not run.record.agent_code
    return (
        all(_is_same(old, new, certain) for old, new in models)
        and replace(stored, model=plan.model, roles=plan.roles).run_id() == plan.run_id()
        and not run.was_edited
        and (not needs_proof or reproduces(plan, run))
    )


def _is_same(
    old: "ModelLike | ModelSource | None", new: "ModelLike | ModelSource | None", certain: bool
) -> bool:
    if old is None or new is None:
        return old is new
    found = (source := resolve(new)).in_place_of(resolve(old))
    return found is source if certain else found is not None


def _outline(spec: Spec) -> list[object]:
    """The parts of a plan that every version writes alike."""
    model = spec["models"] and spec["models"]["default"]
    span = [spec["settings"].get(key) for key in ("start", "end", "limit")]
    made = [spec["agent"]["label"], model and model["identity"]["model"], spec["repeat"]]
    return [*made, *span, *spec.get("parent", ())]


def _file(store: Store, key: object) -> Path:
    name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    return store.root / SHARED_FOLDER / "index" / name


def _add(store: Store, key: object, line: str) -> None:
    with suppress(OSError):
        (file := _file(store, key)).parent.mkdir(exist_ok=True)
        if line not in _read(file):
            with file.open("ab", buffering=0) as index:
                index.write(f"\n{line}".encode())


def _read(file: Path) -> Iterator[str]:
    with suppress(OSError):
        lines = file.read_text("utf-8", "replace").splitlines()
        yield from (line for line in lines if line[:12].isalnum())


def _listed(store: Store, key: object) -> list[str]:
    file = _file(store, key)
    if not file.with_name(_COMPLETE).exists():
        # Once for each store, for the runs that were stored with no index.
        for record in store.records():
            list_forward_test(store, record)
            with suppress(TradetrialError, KeyError):
                if record.model and record.kind == "backtest":
                    spec = json.loads(store.spec(record.run_id))
                    mixed = len(store.table(record.run_id, CHANGES))
                    list_plan(
                        store, spec, record.run_id, "several" if mixed else version_of(record)
                    )
        with suppress(OSError):
            file.parent.mkdir(exist_ok=True)
            file.with_name(_COMPLETE).touch()
    return list(_read(file))
