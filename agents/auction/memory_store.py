"""A trader's memory at an auction, where what matters is the price against the value."""

from ...sim import ProposedOrder
from ...tools import Mask
from ...tools.prompt_format import percent
from ..memory.memory_store import MemoryStore
from ..memory.settings import Memory
from ..trace import Trace
from .views import AuctionRuleView

MEMORY = {"horizon": 2, "reflect_every": "never"}
"""A trader's default memory. A market is short, and a reflection would double a round's time."""

_CLEAR_GAP, _CLEAR_MOVE = 0.25, 0.10


class AuctionMemoryStore(MemoryStore):
    """Memories that tell of the round and the price's last move, in place of indicators."""

    def __init__(
        self, memory: Memory, view: AuctionRuleView, mask: Mask, trace: Trace, show_value: bool
    ) -> None:
        super().__init__(memory, view, mask, trace)
        self._seen, self._show_value = view, show_value

    def _features(self) -> tuple[float, ...]:
        floor, exposure = self._seen.floor, self._seen.exposure
        gap = floor.price / max(floor.value, 0.01) - 1 if self._show_value else 0.0
        move = floor.price / float(floor.quotes[-2:][0]) - 1
        return gap / _CLEAR_GAP, move / _CLEAR_MOVE, 2 * exposure, floor.round / floor.rounds

    def _situation(self, state: tuple[float, ...]) -> str:
        gap = f", against value {percent(state[0] * _CLEAR_GAP)}" if self._show_value else ""
        round_ = round(state[3] * self._seen.floor.rounds)
        return f"Round {round_}, last move {percent(state[1] * _CLEAR_MOVE)}{gap}"

    def _act(self, order: ProposedOrder) -> str:
        if order.shares is None or order.limit is None:
            return super()._act(order)
        return f"{order.action} {order.shares:g} with limit {order.limit:.2f}"
