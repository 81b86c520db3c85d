from . import stats
from .audits import Audit, Memorisation, audit, memorisation
from .bundling import bundle, replay_suite
from .deciding import decide
from .diffing import Diff, diff
from .duel import demo
from .execution import Progress
from .forking import fork
from .forwarding import Forwarding, forward
from .markets import MarketRun, dry_run_market, market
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
    "stats",
    "sweep",
    "trace",
]
