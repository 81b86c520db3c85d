"""A tool of your own. The docstring and the type hints are what the model reads."""

from tradetrial.agents import Analyst
from tradetrial.graphs import hybrid
from tradetrial.tools import tool


@tool
def channel(view, symbol: str, bars: int = 55):
    """The highest high and the lowest low of the last bars."""
    recent = view[symbol].history(bars)
    return {"high": recent["high"].max(), "low": recent["low"].min()}


agent = hybrid(analyst=Analyst(tools=["stock", channel], indicators=["ADX(14)"]))
