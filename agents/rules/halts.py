"""Rules that close everything and sit out. They watch every bar, however seldom the agent acts."""

from ...sim import ProposedOrder
from ..parts import Fraction, part
from .ruling import PASS, Ruling, halt, share, veto
from .size_limits import Bars
from .view import RuleView


@part
class DrawdownHalt:
    """At a drawdown of `limit`, close all, wait `bars` bars, then measure from there."""

    limit: Fraction = 0.15
    bars: Bars = 20

    def on_bar(self, view: RuleView) -> Ruling:
        state, equity = view.state(self), view.equity
        if "until" in state:
            if view.bar < state["until"]:
                return halt("the drawdown halt is still on") if view.exposure else PASS
            del state["until"]
            state["peak"] = equity
        state["peak"] = peak = max(state.get("peak", view.starting_cash), equity)
        if peak <= 0 or equity > peak * (1 - self.limit):
            return PASS
        state["until"] = view.bar + self.bars
        return halt(f"a drawdown of {share(1 - equity / peak)} reached {share(self.limit)}")

    def __call__(self, order: ProposedOrder, view: RuleView) -> Ruling:
        left = view.state(self).get("until", 0) - view.bar
        return veto(f"the drawdown halt lasts {left} more bars") if left > 0 else PASS

    def describe(self) -> str:
        return f"At a {share(self.limit)} drawdown all is closed for {self.bars} bars."


@part
class DailyLossHalt:
    """At a loss of `limit` since the previous day's last close, close all and stay out for the rest
    of that day and `days` more trading days."""

    limit: Fraction = 0.05
    days: Bars = 1

    def on_bar(self, view: RuleView) -> Ruling:
        state, today = view.state(self), view.time.date()
        if state.get("day") != today:
            state["day"], state["opening"] = today, state.get("last", view.starting_cash)
            state["left"] = max(0, state.get("left", 0) - 1)
        state["last"] = view.equity
        if state["left"]:
            return halt("the daily-loss halt is still on") if view.exposure else PASS
        if state["opening"] <= 0 or view.equity > state["opening"] * (1 - self.limit):
            return PASS
        # A daily bar's decision is for the next day, so its own day is already over.
        state["left"] = self.days + (view.bars_a_year > 365)
        loss = 1 - view.equity / state["opening"]
        return halt(f"the day's loss of {share(loss)} reached {share(self.limit)}")

    def __call__(self, order: ProposedOrder, view: RuleView) -> Ruling:
        return veto("the daily-loss halt is on") if view.state(self).get("left") else PASS

    def describe(self) -> str:
        return f"After losing {share(self.limit)} in a day, all is closed and entries pause."
