"""The built-in strategies that decide bar by bar, from the positions that they find."""

import math
from typing import Annotated, ClassVar

from pydantic import Field

from ...sim import Asset, Proposal, ProposedOrder, View
from ...sim.proposals import OrderKeywords
from ..parts import part
from .parameters import Period, Share


@part
class grid:
    """Lay `levels` rungs under the `period`-bar average, each a further `step` lower. Buy a slice
    with a limit order at each rung, and sell it one rung higher. All the slices of all the symbols
    come to `allocation` of the equity."""

    period: Period = 50
    step: Annotated[float, Field(ge=0.001, le=0.2)] = 0.02
    levels: Annotated[int, Field(ge=1, le=20)] = 5
    allocation: Share = 0.5

    def decide(self, view: View) -> Proposal | None:
        slice_weight = self.allocation / self.levels / len(view.assets)
        orders = [order for asset in view.assets for order in self._quotes(asset, slice_weight)]
        return Proposal(orders, "Limit orders at the next rungs of the grid.") if orders else None

    def _quotes(self, asset: Asset, slice_weight: float) -> list[ProposedOrder]:
        top, ratio = asset.sma(self.period), 1 - self.step
        if not asset.trading or math.isnan(top) or asset.shares < 0:
            return []
        # Slices are counted from the position, so the grid can take over one that it did not build.
        held = min(max(round(asset.weight / slice_weight), asset.shares > 0), self.levels)
        depth = math.log(asset.price / top, ratio)

        def at(rung: int) -> OrderKeywords:
            return {"weight": rung * slice_weight, "limit": top * ratio**rung, "expires": 1}

        orders: list[ProposedOrder] = []
        if held:
            orders.append(asset.sell(**at(max(0, min(held - 1, math.ceil(depth))))))
        if held < self.levels:
            orders.append(asset.buy(**at(min(self.levels, max(held + 1, math.floor(depth))))))
        return orders


@part
class rebalance:
    """Each month, bring every symbol back to an equal part of `allocation` of the equity. One that
    is within `tolerance` of its part (0.1 is a tenth of it) is left alone."""

    every: ClassVar[str] = "month"

    allocation: Share = 1.0
    tolerance: Annotated[float, Field(ge=0, le=0.9)] = 0.0

    def decide(self, view: View) -> Proposal | None:
        assets = [asset for asset in view.assets if asset.trading or asset.shares]
        target = self.allocation / max(len(assets), 1)
        orders = [
            asset.buy(weight=target) if asset.weight < target else asset.sell(weight=target)
            for asset in assets
            if abs(asset.weight - target) > self.tolerance * target
        ]
        return Proposal(orders, f"Back to {target:.2%} of the equity each.") if orders else None
