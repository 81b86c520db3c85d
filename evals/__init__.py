"""Runs, and the store that keeps them."""

import importlib
from typing import TYPE_CHECKING, Any

from .audits import Audit, Memorisation, audit, memorisation
from .bundling import bundle, replay_suite
from .deciding import decide
from .diffing import Diff, diff
from .duel import demo
from .execution import Progress
from .forking import fork
from .forwarding import Forwarding, forward
from .optimizing import Optimization, optimize
from .planning import Plan, plan
from .regating import Regating, regate
from .replaying import ReplayError, replay
from .results import Run, delete, open_run, runs
from .running import Estimate, RunStopped, dry_run, execute, run
from .starting import init
from .store import Record, Store, StoreError, export, sql
from .suites import (
    Evaluation,
    SuiteStopped,
    compare,
    dry_run_suite,
    evaluate,
    list_suites,
    open_suite,
)
from .sweeps import Sweep, sweep
from .tracing import DecisionTrace, trace

if TYPE_CHECKING:
    from .markets import MarketRun, dry_run_market, market

__all__ = [
    "Audit",
    "DecisionTrace",
    "Diff",
    "Estimate",
    "Evaluation",
    "Forwarding",
    "MarketRun",
    "Memorisation",
    "Optimization",
    "Plan",
    "Progress",
    "Record",
    "Regating",
    "ReplayError",
    "Run",
    "RunStopped",
    "Store",
    "StoreError",
    "SuiteStopped",
    "Sweep",
    "audit",
    "bundle",
    "compare",
    "decide",
    "delete",
    "demo",
    "diff",
    "dry_run",
    "dry_run_market",
    "dry_run_suite",
    "evaluate",
    "execute",
    "export",
    "fork",
    "forward",
    "init",
    "list_suites",
    "market",
    "memorisation",
    "open_run",
    "open_suite",
    "optimize",
    "plan",
    "regate",
    "replay",
    "replay_suite",
    "run",
    "runs",
    "sql",
    "sweep",
    "trace",
]


def __getattr__(name: str) -> Any:
    # Only a market's names are left to find, and no other run has a use for them.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(".markets", __name__), name)
