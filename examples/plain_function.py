"""An agent with no model: hold the symbol that has risen most in three months."""

from tradetrial.sim import Proposal


def agent(view):
    ranked = [asset for asset in view.assets if asset.change(63) > 0]
    best = max(ranked, key=lambda asset: asset.change(63), default=None)
    orders = [asset.sell() for asset in view.assets if asset.shares and asset is not best]
    if best and not best.shares:
        orders.append(best.buy(weight=0.9))
    return Proposal(orders, f"The leader is {best.symbol if best else 'cash'}.")


agent.every = "month"
