"""A graph with no built-in node: a LangChain tool, LangGraph's ToolNode and a reply in text."""

from langchain_core.tools import tool
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition

from tradetrial.graphs import Context
from tradetrial.tools import briefing

ASK = "Answer on one line with BUY(symbol, shares), SELL(symbol, shares) or HOLD."


class State(MessagesState):
    proposal: str


@tool
def momentum(symbol: str, runtime: ToolRuntime[Context]) -> float:
    """The return over the last 120 bars."""
    return runtime.context.view[symbol].change(120)


def trader(state, runtime):
    opening = [("system", ASK), ("user", briefing(runtime.context.view))]
    reply = runtime.context.model.bind_tools([momentum]).invoke([*opening, *state["messages"]])
    return {"messages": [reply], "proposal": reply.text}


graph = StateGraph(State).add_node(trader).add_node("tools", ToolNode([momentum]))
graph.set_entry_point("trader").add_conditional_edges("trader", tools_condition)
agent = graph.add_edge("tools", "trader").compile(name="tool_node")
