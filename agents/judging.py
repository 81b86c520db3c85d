"""One order before the rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from operator import attrgetter
from typing import Any, Literal

from ..sim import ProposedOrder
from ..sim.errors import AgentError
from ..sim.validity import NUMBERS
from ..tools.blame import explain, locate
from .rulebook import rule_name
from .rules import PASS, Rule, RuleView, Ruling
from .rules.plan import likely_price, side

_ROUNDS = 3
_ABSOLUTE = {"stop_loss": ("stop_loss_price", -1), "take_profit": ("take_profit_price", 1)}
_TUNABLE = frozenset(NUMBERS) - {"shares", "cash_fraction", "stop_loss_price", "take_profit_price"}
_FIELDS = attrgetter(*ProposedOrder.__dataclass_fields__)


@dataclass(frozen=True, slots=True)
class Finding:
    """What one rule said of one order, or of one field that it tuned."""

    rule: str
    symbol: str | None
    verdict: Literal["pass", "tune", "veto", "halt"]
    reason: str | None = None
    field: str | None = None
    before: float | None = None
    after: float | None = None
    author: Any = None
    """The rule itself. None when the finding is the gate's own."""


def copy_of(order: ProposedOrder) -> ProposedOrder:
    """As `dataclasses.replace`, at a fifth of its cost: each rule gets a copy of each order."""
    return ProposedOrder(*_FIELDS(order))


def ask(rule: Any, order: ProposedOrder | None, view: RuleView) -> Ruling:
    """A rule's word on an order or, with none, on the bar. A rule that fails stops the run."""
    function = rule if order else rule.on_bar
    try:
        ruling: Any = function(copy_of(order), view) if order else function(view) or PASS
    except Exception as error:
        raise explain(error, f"The rule {rule_name(rule)}", function) from error
    if ruling is PASS:
        return ruling
    if not isinstance(ruling, Ruling):
        problem = f"returned {ruling!r:.40}, not PASS, tune() or veto()"
    elif ruling.verdict == "tune" and not _is_tunable(ruling.changes):
        fields = ", ".join(sorted(_TUNABLE))
        problem = f"tuned {dict(ruling.changes)}, but may only give numbers for {fields}"
    else:
        return ruling
    raise locate(AgentError(f"The rule {rule_name(rule)} {problem}."), function)


def _is_tunable(changes: Any) -> bool:
    numbers = all(isinstance(value, Real) for value in changes.values())
    return bool(changes) and numbers and changes.keys() <= _TUNABLE


class Hearing:
    """`verdict` gives the order as it may go to the broker, or None, and adds to `findings`."""

    def __init__(
        self, order: ProposedOrder, rules: Sequence[Rule], view: RuleView, findings: list[Finding]
    ) -> None:
        self._order, self._rules, self._view, self._findings = order, rules, view, findings
        view.plan.judge(order)
        self._asked = self._judged = self._as_rules_see_it()

    def verdict(self) -> ProposedOrder | None:
        tuners: set[int] = set()
        for round_ in range(_ROUNDS + 1):
            before = self._judged
            for rule in self._rules:
                ruling = ask(rule, self._judged, self._view)
                if self._lets_through(ruling, self._judged):
                    continue
                if objection := self._follow(rule, ruling, may_tune=round_ < _ROUNDS):
                    self._note(rule, "veto", objection)
                    return None
                tuners.add(id(rule))
            if self._judged is before:
                break
        for rule in self._rules:
            if id(rule) not in tuners:
                self._note(rule, "pass")
        return self._pinned(self._as_broker_takes_it())

    def _lets_through(self, ruling: Ruling, order: ProposedOrder) -> bool:
        """A tune that changes nothing is a pass, so a rule may tune to `min(weight, cap)`."""
        if ruling.verdict != "tune":
            return ruling.verdict == "pass"
        return all(value == getattr(order, name) for name, value in ruling.changes.items())

    def _follow(self, rule: Rule, ruling: Ruling, may_tune: bool) -> str | None:
        """Make the changes that a rule asks for, or else say why the order is vetoed."""
        reason = str(ruling.reason or "no reason was given")
        if ruling.verdict != "tune":
            return reason
        if not may_tune:
            return f"tuning did not settle: {reason}"
        tuned = copy_of(self._judged)
        for name, value in ruling.changes.items():
            if value != (was := getattr(tuned, name)):
                self._note(rule, "tune", reason, name, was, float(value))
                setattr(tuned, name, float(value))
        self._judged = tuned
        if tuned.weight is not None and 0 <= tuned.weight <= self._view.plan.extra(tuned):
            return f"{reason}, which leaves nothing to add"
        fault = self._view.fault(self._as_broker_takes_it())
        return fault and f"{reason}, and then {fault}"

    def _pinned(self, order: ProposedOrder) -> ProposedOrder:
        """A share of the cash grows with whatever frees cash before it fills, such as a stop.
        If the most that it can come to would not pass, it becomes the weight that did."""
        if order.cash_fraction is None:
            return order
        view, judged = self._view, self._judged
        most = view.planned(order.symbol) + order.cash_fraction * view.leverage
        largest, weight = (
            replace(judged, weight=most),
            (judged.weight or 0) - view.plan.extra(order),
        )
        rulings = (ask(rule, largest, view) for rule in self._rules)
        if most <= (judged.weight or 0) or all(self._lets_through(r, largest) for r in rulings):
            return order
        reason = "it is sized as a weight, so that cash freed before the fill cannot enlarge it"
        self._findings.append(Finding("gate", order.symbol, "pass", reason, "weight", None, weight))
        return replace(order, weight=weight, cash_fraction=None)

    def _note(self, rule: Rule, verdict: Any, *details: Any) -> None:
        found = Finding(rule_name(rule), self._order.symbol, verdict, *details, author=rule)
        self._findings.append(found)

    def _as_rules_see_it(self) -> ProposedOrder:
        """Restate size as a weight and stops as fractions, so a rule has one case to handle."""
        order, view = self._order, self._view
        asset, seen = view[order.symbol], copy_of(order)
        if order.action == "protect":
            price = view.last_entry_price(order.symbol) or asset.price
            sign = -1 if asset.shares < 0 else 1
        else:
            price, sign = likely_price(asset, order), side(order)
            seen.weight, seen.cash_fraction, seen.shares = view.plan.size(order), None, None
        for name, (absolute, way) in _ABSOLUTE.items():
            if (level := getattr(order, absolute)) is not None:
                setattr(seen, name, way * sign * (level / price - 1))
                setattr(seen, absolute, None)
        return seen

    def _as_broker_takes_it(self) -> ProposedOrder:
        """The agent's own order, with only the tuned fields replaced."""
        tuned = copy_of(self._order)
        for name in _TUNABLE:
            if (value := getattr(self._judged, name)) != getattr(self._asked, name):
                setattr(tuned, name, value)
                if name in _ABSOLUTE:
                    setattr(tuned, _ABSOLUTE[name][0], None)
                elif name == "weight":
                    tuned.weight = value - self._view.plan.extra(tuned)
                    tuned.cash_fraction = tuned.shares = None
        return tuned
