"""The gate at an auction. What it approves is whole shares at a limit in whole cents."""

import math
from dataclasses import replace

from ...sim import Proposal, ProposedOrder
from ...sim.auction.clearing import HIGHEST_LIMIT
from ...sim.errors import AgentError
from ..risk.gate import Gate, Review

COLLAR = 0.25
"""An order with no limit gets one this far past the last price."""
MOST_ORDERS = 100


class AuctionGate(Gate):
    """A gate that also gives each approved order a limit and a whole number of shares."""

    def review(self, proposal: Proposal, *, by_model: bool = False) -> Review:
        if len(proposal.orders) > MOST_ORDERS:
            raise AgentError(f"A trader may send at most {MOST_ORDERS} orders in a round.")
        orders = [order for order in proposal.orders if order.action != "hold"]
        # Without rules the gate leaves faults to the broker, and there is none here.
        faults = [(order, self.view.fault(order)) for order in orders]
        sound = [order for order, fault in faults if not fault]
        review = super().review(proposal.with_orders(sound), by_model=by_model)
        for order, fault in faults:
            if fault:
                review.refuse(order, fault)
        return self.priced(review)

    def priced(self, review: Review) -> Review:
        """Give each order of a review its limit and its shares, or else refuse it."""
        orders, review.orders = review.orders, []
        # Orders for a weight top a position up, so each counts the earlier ones.
        planned: dict[str, float] = dict.fromkeys(("buy", "sell"), self.view.asset.shares)
        for order in orders:
            if order.action not in planned:
                continue  # A halt's cancel: no order outlives its round.
            limit = self._limit(order)
            wanted = self._shares(order, limit, planned[order.action]) if limit else 0
            if (shares := math.floor(wanted + 1e-9)) > 0:
                sized = replace(order, shares=shares, limit=limit, weight=None, cash_fraction=None)
                review.orders.append(sized)
                if order.shares is None:
                    planned[order.action] += shares if order.action == "buy" else -shares
            elif not limit:
                review.refuse(order, "its limit is under a cent")
            elif wanted > 0:
                review.refuse(order, "it comes to less than one share")
        return review

    def _limit(self, order: ProposedOrder) -> float:
        """Rounded in the trader's favour."""
        sign, rounded = (1, math.floor) if order.action == "buy" else (-1, math.ceil)
        limit = order.limit or self.view.asset.price * (1 + sign * COLLAR)
        return min(max(rounded(round(limit * 100, 4)), -sign), HIGHEST_LIMIT) / 100

    def _shares(self, order: ProposedOrder, limit: float, planned: float) -> float:
        cash, asset = self.view.cash, self.view.asset
        if order.shares is not None:
            return order.shares
        if order.cash_fraction is not None:
            return order.cash_fraction * cash / limit
        # At the dearer price, a buy stays within its weight wherever it fills.
        price = max(asset.price, limit)
        target = (order.weight or 0) * (cash / price + asset.shares)
        return target - planned if order.action == "buy" else planned - target
