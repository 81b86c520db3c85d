"""Asking a model for a better instruction, from what an instruction did in training."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from ...agents.analyst.answer_forms import closed_object
from ...agents.models import Caller, Message, Request, RunModel
from ...agents.models.json_values import json_object
from ...sim.text import storable
from ..runs.plan import Plan
from ..runs.result import Run
from .prompt_runner import buy_and_hold_result

ROLE = "optimizer"
MOST_CHARACTERS = 4_000

_SHOWN, _EXCERPT, _REMEMBERED = 2, 900, 8
_SCHEMA = {"title": "instruction", **closed_object({"prompt": {"type": "string"}})}


def episode_summary(run: Run, plan: Plan) -> dict[str, object]:
    """What the rewriter reads of a run: its worst decisions against the market, and its best.

    Each is shown as the analyst saw and answered it, and so stays masked.
    """
    if run.status != "ok":
        errors = f"{run.metrics.errors} of {run.metrics.decisions} answers could not be used"
        return {"failed": errors}
    curves = {"market": buy_and_hold_result(plan).equity, "account": run.equity}
    levels = pd.DataFrame({name: each["equity"] for name, each in curves.items()}).dropna()
    marks = levels.loc[sorted({*run.decisions["decision_id"], levels.index[-1]})]
    after = marks.pct_change().shift(-1).dropna()
    calls = run.model_calls[run.model_calls["node"].isin(["analyst", "trader"])]
    by_decision = calls.groupby("decision_id")
    asked, answered = by_decision["prompt"].first(), by_decision["reply"].last()
    after = after[after.index.isin(asked.index)]
    regret = (after["market"].clip(lower=0) - after["account"]).sort_values(ascending=False)
    chosen: list[int] = [*regret.index[:_SHOWN], *after["account"].nlargest(1).index]
    decisions = [
        {
            "saw": _last_question(asked[each])[:_EXCERPT],
            "answered": str(answered[each])[:_EXCERPT],
            "then": ", ".join(f"{name} {after[name][each]:+.1%}" for name in curves),
        }
        for each in dict.fromkeys(chosen)
    ]
    return {"sharpe": round(run.metrics.sharpe or 0, 2), "decisions": decisions}


def _last_question(prompt: str) -> str:
    return next(str(each["content"]) for each in json.loads(prompt)[::-1] if each["role"] == "user")


class Rewriter:
    """Asks a model for new instructions. Its replies are saved, so a resumed search pays once."""

    def __init__(self, model: RunModel, time: pd.Timestamp) -> None:
        self._model, self._time, self._rounds = model, time.to_pydatetime(), 0
        self.instructions: list[str] = []
        """Those that the model has written so far."""

    def rewrite(self, instruction: str, episodes: Sequence[Mapping[str, object]]) -> str:
        """A new instruction, or the same one if the reply holds none."""
        tried = [
            each[:_EXCERPT] for each in self.instructions[-_REMEMBERED:] if each != instruction
        ]
        facts = {"instruction": instruction, "episodes": episodes, "already_tried": tried}
        task = Path(__file__).with_suffix(".txt").read_text("utf-8").strip()
        messages: list[Message] = [
            {"role": "system", "content": task},
            {"role": "user", "content": json.dumps(facts, indent=1, ensure_ascii=False)},
        ]
        caller = Caller(self._time, self._rounds, ROLE, 0, attempt=self._rounds)
        self._rounds += 1
        if not (new := _instruction(self._model.ask(Request(messages, _SCHEMA), caller).text)):
            return instruction
        self.instructions.append(new)
        return new


def _instruction(reply: str) -> str | None:
    text: object = re.sub(r"^```\w*|```$", "", reply.strip()).strip()
    if '"prompt"' in text or text.startswith("{"):
        text = (json_object(text[text.find("{") : text.rfind("}") + 1]) or {}).get("prompt")
    if not isinstance(text, str) or not 0 < len(text.strip()) <= MOST_CHARACTERS:
        return None
    # A prompt is a template, or a file's name if it is one line. A model's words must be neither.
    words = storable(re.sub(r"\{(?=[{%#])", "{ ", text))
    return "\n".join(words.strip().splitlines()) + "\n"
