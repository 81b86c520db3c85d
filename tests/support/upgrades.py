"""Tradetrial as an upgrade would leave it, and the check that a run's past has stayed as it was."""

import importlib
from pathlib import Path

import jinja2
import pandas as pd

from tradetrial.agents.prompts import templates

PAST = (
    *("decisions", "fills", "equity", "cashflows", "steps", "tool_calls", "rulings", "memories"),
    *("model_calls", "forward_decisions", "changes"),
)


def upgrade(monkeypatch, word="oversee"):
    """Change one word of `system.j2`, and with it the digest of tradetrial's code."""
    folder = Path(templates.__file__).parent
    text = (folder / "system.j2").read_text()
    assert "You manage" in text
    edited = jinja2.DictLoader({"system.j2": text.replace("You manage", f"You {word}")})
    loader = jinja2.ChoiceLoader([edited, jinja2.FileSystemLoader(folder)])
    environment = templates._environment().overlay(loader=loader)
    monkeypatch.setattr(templates, "_environment", lambda: environment)
    for module in ("run_id", "plan"):
        module = importlib.import_module(f"tradetrial.evals.runs.{module}")
        monkeypatch.setattr(module, "own_source", lambda: word.ljust(64, "0"))


def past_of(run, names=PAST):
    """A run's tables, with the orders that have ended and the trades that have closed."""
    tables = {name: run.table(name) for name in names}
    ended = run.orders[run.orders["reason"] != "the run ended"]
    return tables | {"orders": ended, "trades": run.trades.dropna(subset="exit_time")}


def assert_keeps(run, past):
    """Each row of `past` is where it was in `run`, to the last bit."""
    for name, old in past.items():
        new = run.table(name).iloc[old.index]
        pd.testing.assert_frame_equal(new, old, check_dtype=False, check_exact=True, obj=name)
