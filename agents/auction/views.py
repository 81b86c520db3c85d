"""What a seat's agent and its rules see: the usual views, with the auction's floor."""

from ...sim import View
from ...sim.asset import Cursor
from ...sim.auction.accounts import TraderAccount
from ...sim.auction.exchange import Floor
from ...sim.auction.terms import Terms
from ...tools import Mask, MaskedView
from ..rules import RuleView


class AuctionView(MaskedView):
    """One round's. The asset is made up, so there is nothing to mask."""

    def __init__(
        self, books: TraderAccount, mask: Mask, floor: Floor, seat: int, terms: Terms
    ) -> None:
        super().__init__(books, Cursor(floor.round - 1), mask)
        self.floor = floor
        self.seat = seat
        """The trader's own number, as posts give it."""
        # Not the terms themselves, which hold the events to come.
        self.board, self.show_value = terms.board, terms.show_value

    @property
    def date(self) -> str:
        return f"round {self.floor.round}"


class AuctionRuleView(RuleView):
    """It lasts the whole run, as the gate and the memory that hold it do."""

    floor: Floor

    def follow(self, floor: Floor) -> None:
        self.floor = floor
        # An asset keeps its series, and each round brings a longer one.
        View.__init__(self, self._broker, Cursor(floor.round - 1))
        vars(self).pop("asset", None)
