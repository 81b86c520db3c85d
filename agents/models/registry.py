"""The models of one run, by role."""

import copy
import threading
from collections.abc import Mapping
from typing import Any, Self

from ...sim.errors import SettingError
from ..trace import Trace
from . import pricing
from .budget import Budget
from .journal import Journal
from .run_model import RunModel, SharedState
from .sources import ModelLike, ModelSource, resolve
from .spec import ModelSpec
from .usage import ReplyLog, Usage


class Models:
    """Nothing is imported, fetched or probed until a reply is needed that no journal holds.

    A role may be a mapping without `model`, which changes the default's settings for that role.
    `offline` allows saved replies only. `dry_run` answers the rest with a stand-in, saves nothing,
    and leaves the estimate in `usage`.
    """

    def __init__(
        self,
        default: "ModelLike | ModelSource | None" = None,
        *,
        roles: "Mapping[str, ModelLike | ModelSource] | None" = None,
        journal: Journal | None = None,
        trace: Trace | None = None,
        repeat: int = 0,
        budget: Budget | None = None,
        offline: bool = False,
        dry_run: bool = False,
    ) -> None:
        self.trace = Trace() if trace is None else trace
        self.offline = offline
        budget = None if offline or dry_run else budget
        ledger = ReplyLog(journal, budget, dry_run=dry_run)
        self._session = SharedState(ledger, self.trace, repeat, budget, offline, dry_run)
        self._opened: dict[str, RunModel] = {}
        self._lock = threading.Lock()
        self._cast(default, roles or {})

    def _cast(self, default: Any, roles: Mapping[str, Any]) -> None:
        self._default = None if default is None else resolve(default)
        self._roles = {name: self._resolve(model) for name, model in roles.items()}
        for source in filter(None, (self._default, *self._roles.values())):
            self._check_priced(source)

    def recast(self, default: Any, roles: Mapping[str, Any]) -> Self:
        """Other models for a later part of the same run: the journal and the totals are shared."""
        later = copy.copy(self)
        later._cast(default, roles)
        return later

    @property
    def usage(self) -> Usage:
        return self._session.ledger.usage

    @property
    def never_asks(self) -> bool:
        return self.offline or self._session.dry_run

    @property
    def label(self) -> str | None:
        """The default model as tables show it."""
        return self._default and self._default.label

    def role(self, name: str, own: "ModelLike | None" = None) -> RunModel:
        """The model given for this role, else the one its part was built with, else the default."""
        source = self._roles.get(name) or (self._default if own is None else self._resolve(own))
        if source is None:
            raise SettingError(
                f"The agent's {name} needs a model. Pass one with --model, such as local or "
                "openai:gpt-5-mini."
            )
        with self._lock:
            if source.key not in self._opened:
                self._check_priced(source)
                self._opened[source.key] = RunModel(source, self._session)
            return self._opened[source.key]

    def check(self, parts: "Mapping[str, ModelLike | None]") -> None:
        """Probe the model of each role that has its own, so that a bad key or name fails now,
        and not once other roles' replies are paid for. `parts` has what each was built with."""
        for name, own in () if self.offline else parts.items():
            if own is not None or name in self._roles:
                _ = self.role(name, own).capabilities

    def stop(self) -> None:
        """Send nothing more, from any thread. A reply that is on its way is still saved."""
        self._session.stopped.set()

    def identity(self) -> dict[str, Any]:
        """JSON of all in these models that can change a result."""
        roles = {name: dict(source.identity) for name, source in sorted(self._roles.items())}
        return {"default": self._default and dict(self._default.identity), "roles": roles}

    def to_json(self) -> dict[str, Any]:
        """What `from_json` needs. It holds no key, and no Python object."""
        roles = {name: source.to_json() for name, source in self._roles.items()}
        return {"default": self._default and self._default.to_json(), "roles": roles}

    @classmethod
    def from_json(cls, saved: Mapping[str, Any], **options: Any) -> Self:
        """The same models, with the constructor's `options`.

        A script or a LangChain model comes back able to give its saved replies, and no others.
        """
        roles = {name: ModelSource.from_json(each) for name, each in saved["roles"].items()}
        return cls(
            saved["default"] and ModelSource.from_json(saved["default"]), roles=roles, **options
        )

    def _resolve(self, model: "ModelLike | ModelSource") -> ModelSource:
        spec = self._default and self._default.spec
        if spec and isinstance(model, Mapping) and "model" not in model:
            # The default's key belongs to the default's server.
            moved = {"api_key_env": None} if "base_url" in model else {}
            return resolve(ModelSpec.of({**dict(spec), **moved, **model}))
        return resolve(model)

    def _check_priced(self, source: ModelSource) -> None:
        if self._session.budget is not None and pricing.cost(source, 1, 1) is None:
            raise SettingError(
                f"--max-cost cannot hold, because the price of {source.label} is unknown. Give it "
                "with --price INPUT,OUTPUT, in dollars for a million tokens."
            )
