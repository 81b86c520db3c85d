"""The gate: plain code that passes, tunes or vetoes each order, and says why."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ..sim import Asset, Decision, Proposal, ProposedOrder
from ..sim.errors import AgentError, TradetrialError
from ..sim.validity import ENTRIES, EXITS, NUMBERS
from .loading import explain
from .rulebook import Rulebook, is_stock, rule_name
from .rules import PASS, Rule, RuleView, Ruling
from .rules.view import side

_ROUNDS = 3
_ABSOLUTE = {"stop_loss": ("stop_loss_price", -1), "take_profit": ("take_profit_price", 1)}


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
    quotes_prices: bool = False
    """Whether the reason may hold a real price, which a masked model must not read."""


@dataclass(slots=True)
class Review:
    orders: list[ProposedOrder] = field(default_factory=list[ProposedOrder])
    findings: list[Finding] = field(default_factory=list[Finding])

    def decision(self, proposal: Proposal) -> Decision:
        verdicts = {finding.verdict for finding in self.findings}
        status = "vetoed" if "veto" in verdicts else "tuned" if "tune" in verdicts else "ok"
        return Decision(status, proposal, replace(proposal, orders=self.orders))


def quotes_prices(rule: Rule) -> bool:
    return getattr(rule, "quotes_prices", not is_stock(rule))


class Gate:
    """A rulebook at work in one run."""

    def __init__(self, rulebook: Rulebook, view: RuleView) -> None:
        self.rules, self.view = copy.deepcopy(rulebook.rules), view
        self.watchers = [rule for rule in self.rules if hasattr(rule, "on_bar")]
        self._halted_on = -1

    def watch(self) -> Review | None:
        """Give the halts their look at a close. If one fires, the review closes everything."""
        for rule in self.watchers:
            ruling = self._ask(rule, None)
            if ruling.verdict == "halt" and self._halted_on != self.view.bar:
                self._halted_on = self.view.bar
                self._halt = Finding(rule_name(rule), None, "halt", ruling.reason)
        if self._halted_on != self.view.bar:
            return None
        return Review([order for each in self.view.assets for order in clear(each)], [self._halt])

    def review(self, proposal: Proposal, *, by_model: bool = False) -> Review:
        """Judge a proposal. It changes no state, so a revision can be judged in its place."""
        review, view = Review(), self.view
        if not self.rules:
            return Review(list(proposal.orders))
        stated: Any = proposal.confidence
        usable = isinstance(stated, int | float) and 0 <= stated <= 1
        view.confidence = stated if usable else float(stated is None and not by_model)
        orders = [order for order in proposal.orders if self._makes_sense(order, review)]
        orders = [self._as_exit_if_it_is_one(order) for order in orders if order.action != "hold"]
        view.begin()
        # The broker takes orders in turn, so exits and cancellations go first, as they are counted.
        for order in orders:
            if order.action in (*EXITS, "cancel"):
                review.orders.append(order)
                review.findings.append(
                    Finding("gate", order.symbol, "pass", "it only reduces risk")
                )
        for order in _last_of_each(review.orders):
            view.leave(view[order.symbol], order)
        view.count_working({order.symbol for order in orders if order.action == "cancel"})
        for order in orders:
            if order.action in ENTRIES:
                self._entry(order, review)
            elif order.action == "protect":
                rules = [rule for rule in self.rules if getattr(rule, "judges_protect", False)]
                review.orders += filter(None, [self._judge(order, rules, review.findings)])
        if self._halted_on == view.bar:
            # What the agent sent may have cancelled or replaced the halt's own orders.
            touched = dict.fromkeys(order.symbol for order in review.orders)
            review.orders += [order for symbol in touched for order in clear(view[symbol], True)]
        return review

    def _makes_sense(self, order: Any, review: Review) -> bool:
        if not isinstance(order, ProposedOrder):
            raise AgentError(f"An order must be a ProposedOrder, not {type(order).__name__}.")
        reason = None if order.action == "hold" else self.view.fault(order)
        if not reason and order.action in ENTRIES and not self.view[order.symbol].bars:
            reason = "the symbol has no price yet"
        if reason:
            review.findings.append(Finding("gate", str(order.symbol)[:40], "veto", reason))
        return not reason

    def _as_exit_if_it_is_one(self, order: ProposedOrder) -> ProposedOrder:
        held = self.view[order.symbol].shares * side(order)
        if order.action in ENTRIES and order.shares is not None and order.shares <= -held:
            return replace(order, action="cover" if order.action == "buy" else "sell")
        return order

    def _entry(self, order: ProposedOrder, review: Review) -> None:
        view, asset = self.view, self.view[order.symbol]
        if view.opposed(order):
            reason = "an entry on the other side is already on its way"
            review.findings.append(Finding("gate", order.symbol, "veto", reason))
            return
        plan = view.plan()
        view.turn(order, order.symbol)
        approved = self._judge(order, self.rules, review.findings)
        if approved is not None:
            view.enter(asset, approved)
            review.orders.append(approved)
            return
        view.restore(plan)
        if asset.shares * side(order) < 0:
            # The part that closes the opposite position only reduces risk.
            triggers = {
                name: getattr(order, name) for name in ("limit", "stop", "trail", "expires")
            }
            review.orders.append(replace(asset.exit(), **triggers))

    def _judge(
        self, order: ProposedOrder, rules: Any, findings: list[Finding]
    ) -> ProposedOrder | None:
        """The order as it may go to the broker, or None."""
        asked = judged = self._as_rules_see_it(order)
        tuners: list[Rule] = []
        for round_ in range(_ROUNDS + 1):
            before = judged
            for rule in rules:
                ruling = self._ask(rule, judged)
                if ruling.verdict == "pass":
                    continue
                found = Finding(
                    rule_name(rule),
                    order.symbol,
                    "veto",
                    ruling.reason,
                    quotes_prices=quotes_prices(rule),
                )
                if ruling.verdict != "tune":
                    findings.append(found)
                    return None
                if round_ == _ROUNDS:
                    findings.append(
                        replace(found, reason=f"tuning did not settle: {ruling.reason}")
                    )
                    return None
                for name, value in self._changes(rule, ruling).items():
                    was = getattr(judged, name)
                    findings.append(
                        replace(found, verdict="tune", field=name, before=was, after=value)
                    )
                judged = replace(judged, **ruling.changes)
                tuners.append(rule)
                if reason := self.view.fault(self._as_broker_takes_it(order, asked, judged)):
                    findings.append(replace(found, reason=f"{ruling.reason}, and then {reason}"))
                    return None
            if judged is before:
                break
        passed = (rule for rule in rules if not any(rule is each for each in tuners))
        findings += [Finding(rule_name(rule), order.symbol, "pass") for rule in passed]
        return self._as_broker_takes_it(order, asked, judged)

    def _changes(self, rule: Rule, ruling: Ruling) -> Mapping[str, float]:
        allowed = set(NUMBERS) - {"shares", "cash_fraction", "stop_loss_price", "take_profit_price"}
        numbers = all(isinstance(value, int | float) for value in ruling.changes.values())  # pyright: ignore[reportUnnecessaryIsInstance]
        if not ruling.changes or not ruling.changes.keys() <= allowed or not numbers:
            raise AgentError(
                f"The rule {rule_name(rule)} tuned {dict(ruling.changes)}. A rule may give numbers "
                f"for {', '.join(sorted(allowed))}."
            )
        return ruling.changes

    def _as_rules_see_it(self, order: ProposedOrder) -> ProposedOrder:
        """Restate size as a weight and stops as fractions, so a rule has one case to handle."""
        asset, seen = self.view[order.symbol], replace(order)
        price, sign = order.limit or order.stop or asset.price, side(order)
        if order.action == "protect":
            price, sign = asset.entry_price or asset.price, -1 if asset.shares < 0 else 1
        else:
            seen.weight, seen.cash_fraction, seen.shares = self.view.size(asset, order), None, None
        for name, (absolute, way) in _ABSOLUTE.items():
            if (level := getattr(order, absolute)) is not None:
                setattr(seen, name, way * sign * (level / price - 1))
                setattr(seen, absolute, None)
        return seen

    def _as_broker_takes_it(
        self, order: ProposedOrder, asked: ProposedOrder, judged: ProposedOrder
    ) -> ProposedOrder:
        """The agent's own order, with only the tuned fields replaced."""
        tuned = replace(order)
        for name in NUMBERS:
            if (value := getattr(judged, name)) != getattr(asked, name):
                setattr(tuned, name, value)
                if name in _ABSOLUTE:
                    setattr(tuned, _ABSOLUTE[name][0], None)
                elif name == "weight":
                    tuned.weight = value - self.view.extra(order.symbol)
                    tuned.cash_fraction = tuned.shares = None
        return tuned

    def _ask(self, rule: Any, order: ProposedOrder | None) -> Ruling:
        try:
            ruling = rule(replace(order), self.view) if order else rule.on_bar(self.view) or PASS
        except TradetrialError as error:
            raise AgentError(f"The rule {rule_name(rule)} failed: {error}") from error
        except Exception as error:
            raise explain(error, f"The rule {rule_name(rule)}") from error
        if not isinstance(ruling, Ruling):
            raise AgentError(
                f"The rule {rule_name(rule)} returned {ruling!r:.40}, not PASS, tune() or veto()."
            )
        return ruling


def clear(asset: Asset, cancel: bool = False) -> list[ProposedOrder]:
    """The orders that leave a symbol with no working order and no position."""
    return [asset.cancel()] * (cancel or bool(asset.orders)) + [asset.exit()] * bool(asset.shares)


def _last_of_each(orders: list[ProposedOrder]) -> list[ProposedOrder]:
    """The one exit of each symbol that no later order of the proposal can replace or cancel."""
    last = {order.symbol: order for order in orders}
    return [order for order in last.values() if order.action in EXITS]
