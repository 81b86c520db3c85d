"""Runs, and the store that keeps them."""

from .deciding import decide
from .duel import demo
from .execution import Progress
from .optimizing import Optimization, optimize
from .planning import Plan, plan
from .replaying import ReplayError, replay
from .results import Run, delete, open_run, runs
from .running import Estimate, RunStopped, dry_run, execute, run
from .starting import init
from .store import Record, Store, StoreError, export, sql
from .sweeps import Sweep, sweep
from .tracing import DecisionTrace, trace

__all__ = [
    "DecisionTrace",
    "Estimate",
    "Optimization",
    "Plan",
    "Progress",
    "Record",
    "ReplayError",
    "Run",
    "RunStopped",
    "Store",
    "StoreError",
    "Sweep",
    "decide",
    "delete",
    "demo",
    "dry_run",
    "execute",
    "export",
    "init",
    "open_run",
    "optimize",
    "plan",
    "replay",
    "run",
    "runs",
    "sql",
    "sweep",
    "trace",
]
