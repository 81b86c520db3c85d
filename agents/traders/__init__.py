"""Those who trade in a market of agents: rule traders, and an analyst that bids."""

from .bidding import Posting
from .rules import RULE_TRADERS, RuleTrader, market_maker, momentum, noise, value
from .views import AuctionView

__all__ = [
    "RULE_TRADERS",
    "AuctionView",
    "Posting",
    "RuleTrader",
    "market_maker",
    "momentum",
    "noise",
    "value",
]
