"""One run's memories: forming them, recalling them, and reflecting on them."""

import json
import math
import re
from collections import deque
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import time, timedelta
from typing import Self, cast

import numpy as np

from ...sim import Decision, ProposedOrder, View
from ...sim.errors import SettingError
from ...tools import Mask
from ...tools.prompt_format import UNKNOWN, percent, shorten
from ..analyst.answer_forms import closed_object
from ..analyst.reply_parser import Unusable, find_object, text_of
from ..models import Message, Reply, Request
from ..prompts.templates import render
from ..trace import MemoryEvent, MemoryRow, Trace
from .settings import Episode, Lesson, Memory, Past

# These fix the size of a prompt, however long the run.
EPISODE_CHARACTERS, LESSON_CHARACTERS, REVIEWED = 230, 140, 5
_MOST_EPISODES = 2_000
_HALF_LIFE = 26
"""In decisions."""

_BULLET = re.compile(r"^[ \t]*+(?:[-*•]|\d++[.)])[ \t]++(.+)$", re.MULTILINE)


def features(view: View) -> tuple[float, ...]:
    """The market's state, each part scaled so that 1 is a clear difference."""
    rows = [
        (
            (a.rsi() - 50) / 15,
            a.change(20) / 0.08,
            (a.sma(10) / a.sma(30) - 1) / 0.03,
            a.atr() / a.price / 0.01,
        )
        for a in view.assets
    ]
    known = (
        [value for value in column if math.isfinite(value)] for column in zip(*rows, strict=True)
    )
    return tuple(sum(values) / len(values) if values else 0.0 for values in known)


@dataclass
class _Pending:
    bar: int
    equity: float
    features: tuple[float, ...]
    symbols: list[str]
    did: str
    why: str


class MemoryStore:
    """An agent's memories and lessons in one run. It reads the real view, and masks its text."""

    def __init__(self, memory: Memory, view: View, mask: Mask, trace: Trace) -> None:
        self.memory, self._view, self._mask, self._rows = memory, view, mask, trace.memories
        self.lessons: list[Lesson] = []
        self._episodes: list[Episode] = []
        self._states = np.empty((0, 5))
        self._pending: deque[_Pending] = deque()
        self._unreviewed = self._decisions = 0
        self._period, self._first_bar = self._current_period(), view.bar
        self._reflected = view.bar
        """The bar of the latest reflection."""
        self._periods: dict[int, Hashable] = {}
        """By bar, the period of each decision."""
        self._now: tuple[int, tuple[float, ...]] = -1, ()
        if memory.start_from is not None:
            self._inherit(memory.start_from)

    def hand_over(self, memory: Memory) -> Self:
        """These memories and lessons, for a later stage of the run that has these settings."""
        self.memory = memory
        return self

    def restore(self, equity: Sequence[float]) -> None:
        """Hold the episodes and lessons that the trace shows, once that has a run's stored rows.

        `equity` is the stored account's on each bar.
        """
        episodes: list[Episode] = []
        self.lessons, revised, reviewed = [], -1, None
        for row in self._rows:
            if row.decision_id < self._first_bar or row.event == "recalled":
                continue
            source = row.source_decision_id, row.known_at
            if row.kind == "episode":
                detail = json.loads(row.detail or "")
                state = tuple(detail["features"])
                episodes.append(Episode(row.text, state, detail["importance"], *source))
                continue
            if row.decision_id > self._reflected:
                # The agent did not come to this reflection when it went through the past.
                self._period, reviewed = self._periods.get(row.decision_id), len(episodes)
            if row.event == "failed":
                continue
            # A reflection writes a row for each lesson that there is.
            if row.decision_id != revised:
                self.lessons, revised = [], row.decision_id
            if row.event != "dropped":
                self.lessons.append(Lesson(row.text, *source))
        self._episodes = episodes[-_MOST_EPISODES:]
        states = [[*each.features, each.importance] for each in self._episodes]
        self._states = np.array(states).reshape(-1, self._states.shape[1])
        unreviewed = self._unreviewed if reviewed is None else len(episodes) - reviewed
        self._unreviewed = min(unreviewed, len(self._episodes))
        formed = {each.decision_id for each in episodes}
        waiting = (each for each in self._pending if each.bar not in formed)
        self._pending = deque(replace(each, equity=equity[each.bar]) for each in waiting)

    def _inherit(self, past: Past) -> None:
        now, mask = self._view.time, self._mask
        # A daily bar is stamped at midnight, and is known only at that day's close.
        daily = past.ended.time() == time() and now.time() != time()
        if past.ended + timedelta(days=daily) > now:
            raise SettingError(
                f"The memory comes from a run that ended on {past.ended:%Y-%m-%d}, after this "
                f"one starts on {now:%Y-%m-%d}. It would know the future."
            )
        if mask.on and not past.masked:
            raise SettingError("The memory comes from an unmasked run, so pass --no-mask.")
        for episode in past.episodes:
            self._keep(replace(episode, text=mask.carried(episode.text, past.symbols)))
        for lesson in past.lessons[: self.memory.lessons]:
            self.lessons.append(replace(lesson, text=mask.carried(lesson.text, past.symbols)))
            self._note(self.lessons[-1], "kept")
        self._unreviewed = 0

    def _features(self) -> tuple[float, ...]:
        if self._now[0] != self._view.bar:
            self._now = self._view.bar, features(self._view)
        return self._now[1]

    def _situation(self, state: tuple[float, ...]) -> str:
        """What is not known yet counts as neutral for likeness, and is not told as a figure."""
        assets = self._view.assets
        strength = state[0] or any(math.isfinite(each.rsi()) for each in assets)
        moved = state[1] or any(math.isfinite(each.change(20)) for each in assets)
        rsi = f"{50 + 15 * state[0]:.0f}" if strength else UNKNOWN
        return f"RSI {rsi}, 20 bars {percent(0.08 * state[1]) if moved else UNKNOWN}"

    def _act(self, order: ProposedOrder) -> str:
        size = f" to {order.weight:.2f}" if order.weight else ""
        return f"{order.action} {self._mask.aliases[order.symbol]}{size}"

    def remember(self, decision: Decision) -> None:
        """Note a decision now. It becomes an episode when its outcome is known."""
        view, proposal = self._view, decision.proposal
        self._periods[view.bar] = self._current_period()
        self._decisions += 1
        if proposal is None:
            return
        orders = [o for o in proposal.orders if o.action != "hold" and not view.fault(o)][:3]
        acts = [self._act(order) for order in orders]
        if proposal.strategy:
            changed = (f"{key} {value:g}" for key, value in (proposal.parameters or {}).items())
            acts = [" ".join([f"run {proposal.strategy}", *changed])]
        did = ", ".join(acts) or f"hold at {view.exposure:.0%} invested"
        gated = "" if decision.status == "ok" else f" ({decision.status})"
        symbols = [order.symbol for order in orders] or list(view.symbols)
        why = shorten(str(proposal.reasoning), 80)
        state = self._features()
        did = f"{self._situation(state)}: {did}{gated}"
        self._pending.append(_Pending(view.bar, view.equity, state, symbols, did, why))

    def observe(self) -> None:
        """After each close, complete the decisions that are `horizon` bars old."""
        view, horizon = self._view, self.memory.horizon
        while self._pending and view.bar >= self._pending[0].bar + horizon:
            made = self._pending.popleft()
            moves = [m for each in made.symbols if math.isfinite(m := view[each].change(horizon))]
            move = sum(moves) / len(moves) if moves else 0.0
            gain = view.equity / made.equity - 1 if made.equity > 0 else 0.0
            exits = {fill.origin for fill in view.fills(made.bar + 1)} - {"agent"}
            text = (
                f"{made.did}. {horizon} bars on: price {percent(move)}, account {percent(gain)}"
                f"{''.join(f', {each} hit' for each in sorted(exits))}."
            )
            because = f" Reason: {json.dumps(made.why, ensure_ascii=False)}" if made.why else ""
            text = shorten(text + because, EPISODE_CHARACTERS)
            importance = min(1.0, max(abs(move) / 0.08, abs(gain) / 0.03))
            self._keep(
                Episode(text, made.features, importance, made.bar, view.time.to_pydatetime())
            )

    def _keep(self, episode: Episode) -> None:
        self._episodes = [*self._episodes[1 - _MOST_EPISODES :], episode]
        row = [*episode.features, episode.importance]
        self._states = np.concatenate([self._states[1 - _MOST_EPISODES :], [row]])
        self._unreviewed += 1
        self._note(episode, "formed")

    def recall(self) -> tuple[list[str], list[str]]:
        """The best past decisions by likeness, recency and importance, and the lessons."""
        distance = np.sqrt(((self._states[:, :-1] - self._features()) ** 2).sum(axis=1))
        recency = 0.5 ** (np.arange(len(distance))[::-1] / _HALF_LIFE)
        scores = 2 / (1 + distance) + recency / 2 + self._states[:, -1] / 2
        best: list[int] = np.argsort(-scores, kind="stable")[: self.memory.recall].tolist()
        for index in best:
            self._note(self._episodes[index], "recalled", float(scores[index]))
        for lesson in self.lessons:
            self._note(lesson, "recalled")
        return [self._episodes[index].text for index in best], [each.text for each in self.lessons]

    def _current_period(self) -> Hashable:
        every = self.memory.reflect_every
        if isinstance(every, int):
            return self._decisions // every
        now = self._view.time
        periods = {"day": now.date(), "week": now.isocalendar()[:2], "month": (now.year, now.month)}
        return periods.get(every)

    @property
    def due(self) -> bool:
        """Whether a new period has begun, with outcomes that no reflection has seen."""
        return self._unreviewed > 0 and self._current_period() != self._period

    def reflection(self) -> Request:
        """The request that asks a model to revise the lessons in the light of new outcomes."""
        fresh = self._episodes[-self._unreviewed :]
        chosen = sorted(range(len(fresh)), key=lambda index: -fresh[index].importance)[:REVIEWED]
        episodes = [fresh[index].text for index in sorted(chosen)]
        lessons = {
            "type": "array",
            "items": {"type": "string", "minLength": 20},
            "maxItems": self.memory.lessons,
        }
        review = render(
            "reflection_message", lessons=[each.text for each in self.lessons], episodes=episodes
        )
        messages: list[Message] = [
            {"role": "system", "content": render("reflection", most=self.memory.lessons)},
            {"role": "user", "content": review},
        ]
        schema = {"title": "lessons", **closed_object({"lessons": lessons})}
        return Request(messages, schema, masked=True)

    def learn(self, reply: Reply) -> None:
        """Let a reflection's list replace the lessons. An unusable one leaves them as they are."""
        now, bar = self._view.time.to_pydatetime(), self._view.bar
        self._period, self._unreviewed, self._reflected = self._current_period(), 0, bar
        try:
            texts = _lessons(text_of(reply))[: self.memory.lessons]
        except Unusable as problem:
            self._rows.append(
                MemoryRow(bar, "lesson", "failed", None, now, f"Unusable: {problem}.")
            )
            return
        before = {lesson.text: lesson for lesson in self.lessons}
        self.lessons = [before.get(text) or Lesson(text, bar, now) for text in texts]
        for lesson in self.lessons:
            self._note(lesson, "kept" if before.pop(lesson.text, None) else "added")
        for lesson in before.values():
            self._note(lesson, "dropped")

    def _note(self, item: Episode | Lesson, event: MemoryEvent, score: float | None = None) -> None:
        kind, detail = "episode" if isinstance(item, Episode) else "lesson", None
        if event != "recalled":
            kept: dict[str, object] = {
                "text": self._mask.reveal(item.text),
                "masked": self._mask.on,
            }
            if isinstance(item, Episode):
                kept |= {"features": item.features, "importance": item.importance}
            detail = json.dumps(kept, ensure_ascii=False)
        row = MemoryRow(
            self._view.bar, kind, event, item.decision_id, item.known_at, item.text, score, detail
        )
        self._rows.append(row)


def _lessons(text: str) -> list[str]:
    answer = find_object(text, "lessons")
    listed: object = answer["lessons"] if answer else _BULLET.findall(text) or None
    items = cast(list[object], listed) if isinstance(listed, list) else [None]
    if not all(isinstance(each, str) for each in items):
        raise Unusable("it holds no list of lessons")
    short = (shorten(str(each), LESSON_CHARACTERS) for each in items)
    return list(dict.fromkeys(filter(None, short)))
