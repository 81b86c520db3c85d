"""Runs, and the store that keeps them."""

from .deciding import decide
from .diffing import Diff, diff
from .duel import demo
from .execution import Progress
from .optimizing import Optimization, optimize
from .planning import Plan, plan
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

__all__ = [
    "DecisionTrace",
    "Diff",
    "Estimate",
    "Evaluation",
    "Optimization",
    "Plan",
    "Progress",
    "Record",
    "ReplayError",
    "Run",
    "RunStopped",
    "Store",
    "StoreError",
    "SuiteStopped",
    "Sweep",
    "compare",
    "decide",
    "delete",
    "demo",
    "diff",
    "dry_run",
    "dry_run_suite",
    "evaluate",
    "execute",
    "export",
    "init",
    "list_suites",
    "open_run",
    "open_suite",
    "optimize",
    "plan",
    "replay",
    "run",
    "runs",
    "sql",
    "sweep",
    "trace",
]
