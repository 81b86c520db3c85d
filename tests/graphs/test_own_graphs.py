"""Any compiled StateGraph is an agent."""

import operator
import threading
from dataclasses import dataclass
from typing import Annotated, Any, TypedDict

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.language_models import FakeListChatModel
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command, Send
from pydantic import BaseModel

from support.kit import HOLD, answer, calls, trial
from tradetrial.agents import Analyst, Memory
from tradetrial.graphs import TradingState, hybrid, nodes
from tradetrial.sim import AgentError, Decision, Proposal, ProposedOrder

ALL_IN = Proposal([ProposedOrder("ASSET_1", "buy", weight=1)])


def chain(*steps, state=TradingState, **options):
    """A graph with no context_schema, whose nodes run in a row."""
    names = [each[0] if isinstance(each, tuple) else each.__name__ for each in steps]
    return StateGraph(state).add_sequence(steps).add_edge(START, names[0]).compile(**options)


def weights(played):
    return played.result.orders.query("action == 'buy'")["weight"].tolist()


def greedy(state):
    return {"proposal": ALL_IN}


def asking(state, runtime):
    return {"proposal": runtime.context.model.invoke("Well?")}


class Plain(TypedDict, total=False):
    proposal: Any


class Checked(BaseModel):
    proposal: Any = None


@dataclass
class Fielded:
    proposal: Any = None


@pytest.mark.parametrize("state", [TradingState, Plain, Checked, Fielded])
def test_a_graph_with_no_stock_node_gets_the_gate_and_the_trace(state):
    played = trial(chain(asking, state=state), answer(weight=1), limit=1)
    assert weights(played) == [0.5]
    assert [step.node for step in played.trace.steps] == ["asking"]
    assert played.prompts("asking") == ["Well?"]


def test_an_unusable_reply_as_the_proposal_is_an_error():
    assert trial(chain(asking), "Hard to say.", limit=1).statuses == ["error"]


def test_structured_output_can_be_the_proposal():
    class Plan(BaseModel):
        orders: list[dict]

    def planning(state, runtime):
        return {"proposal": runtime.context.model.with_structured_output(Plan).invoke("Well?")}

    assert weights(trial(chain(planning), answer(weight=0.2), limit=1)) == [0.2]
    # One bad reply is repaired. Two are one decision's error, and the run goes on.
    script = ["Oops.", answer(weight=0.2), "Oops.", '{"orders": 5}', answer(weight=0.3)]
    played = trial(chain(planning), script, limit=3)
    assert (played.statuses, weights(played)) == (["tuned", "error", "tuned"], [0.2, 0.3])


def forging(state):
    return {"decision": Decision("ok", ALL_IN, ALL_IN)}


def tampering(state):
    state["decision"].approved.orders[0].weight = 1.0


def swapping(state):
    return {"proposal": Proposal([ProposedOrder("ASSET_1", "buy", weight=0.9)])}


@pytest.mark.parametrize("late", [forging, tampering, swapping])
def test_no_node_after_the_gate_gets_around_it(late):
    assert weights(trial(chain(greedy, ("gate", nodes.gate()), late), limit=1)) == [0.5]


def test_a_proposal_that_the_stock_gate_has_ruled_on_is_not_ruled_on_twice():
    played = trial(chain(greedy, ("gate", nodes.gate())), limit=1)
    assert [rule for rule, _ in played.said("tune")] == ["MaxWeight", "StopLoss"]


def test_the_stock_nodes_make_the_hybrid():
    graph, memory = nodes.builder(), Memory()
    nodes.add_recall(graph, memory, "analyst")
    nodes.add_analyst(graph, Analyst(), "gate")
    nodes.add_gate(graph, "analyst", memory=memory)
    script = answer(weight=1) | {"lessons": ["Wait."]}
    own, stock = (trial(each, script, limit=8) for each in (graph.compile(), hybrid()))
    assert own.everything_sent == stock.everything_sent
    assert own.result.fills.equals(stock.result.fills)


def test_tool_calls_that_no_node_answers_are_an_error_and_not_a_hold():
    played = trial(chain(("analyst", nodes.analyst(Analyst()))), calls("rsi"), limit=1)
    assert played.statuses == ["error"]


class Votes(TradingState):
    votes: Annotated[list, operator.add]


def test_parallel_copies_of_a_subgraph_get_samples_of_their_own():
    together = threading.Barrier(3, timeout=60)

    def vote(state, runtime):
        together.wait()
        return {"votes": [runtime.context.model.invoke("Vote.").text]}

    def tally(state):
        return {"proposal": ProposedOrder("ASSET_1", "buy", weight=len(state["votes"]) / 10)}

    graph = StateGraph(Votes).add_node("panel", chain(vote, state=Votes)).add_node(tally)
    graph.add_conditional_edges(START, lambda state: [Send("panel", {})] * 3, ["panel"])
    played = trial(graph.add_edge("panel", "tally").compile(), "Yes.", limit=1)
    asked = played.trace.model_calls
    assert [call.node for call in asked] == [f"panel[{n}]/vote" for n in range(3)]
    assert len({call.key for call in asked}) == 3
    assert {(call.node, call.step) for call in asked} < {
        (s.node, s.step) for s in played.trace.steps
    }
    assert weights(played) == [0.3]


def test_a_command_routes():
    def route(state):
        return Command(goto="greedy")

    graph = StateGraph(TradingState).add_node(route).add_node(greedy).add_edge(START, "route")
    assert weights(trial(graph.compile(checkpointer=InMemorySaver()), limit=1)) == [0.5]


class Counter:
    seen = 0

    def __call__(self, state):
        self.seen += 1

    def propose(self, state):
        return {"proposal": ProposedOrder("ASSET_1", "buy", weight=self.seen / 10)}


def test_a_node_object_keeps_its_state_within_a_run_and_not_between_runs():
    counter = Counter()
    graph = chain(("count", counter), ("inner", chain(counter.propose)))
    assert [weights(trial(graph, limit=2)) for _ in range(2)] == [[0.1, 0.2]] * 2
    assert counter.seen == 0


def test_a_store_lasts_for_one_run():
    def count(state, runtime):
        runtime.store.put(("seen",), str(runtime.context.view.bar), {})
        seen = len(runtime.store.search(("seen",)))
        return {"proposal": ProposedOrder("ASSET_1", "buy", weight=seen / 10)}

    graph = chain(count, store=InMemoryStore())
    assert [weights(trial(graph, limit=2)) for _ in range(2)] == [[0.1, 0.2]] * 2


def outside(state=None):
    FakeListChatModel(responses=["BUY(1)"]).invoke("Well?")


def quietly(state):
    try:
        outside()
    except Exception:
        return {"proposal": []}


@pytest.mark.parametrize(
    "agent",
    [chain(outside), chain(quietly), chain(("inner", chain(outside))), outside],
    ids=["node", "swallowed", "subgraph", "function"],
)
def test_a_model_call_around_the_journal_stops_the_run(agent):
    with pytest.raises(AgentError, match=r"runtime\.context\.model"):
        trial(agent, limit=1)


def broken(state):
    return state["nonesuch"]


def test_a_failing_branch_is_named_with_its_file_and_line():
    graph = StateGraph(TradingState).add_node(broken).add_node(greedy)
    graph.add_edge(START, "broken").add_edge(START, "greedy")
    line = broken.__code__.co_firstlineno + 1
    with pytest.raises(
        AgentError, match=rf"node broken raised KeyError \(test_own_graphs.py line {line}"
    ):
        trial(graph.compile(), limit=1)


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        (StateGraph(TradingState).add_node(greedy), "not compiled"),
        (chain(("idle", lambda state: None)), "without setting proposal"),
        (chain(("odd", lambda state: {"proposal": 5})), "must return a Proposal"),
        (chain(("spin", lambda state: Command(goto="spin"))), "over 200 steps"),
    ],
)
def test_a_graph_that_breaks_the_contract_is_told_how(graph, words):
    with pytest.raises(AgentError, match=words):
        trial(graph, limit=1)


def test_callbacks_see_each_node():
    class Spy(BaseCallbackHandler):
        def on_chain_start(self, serialized, inputs, *, metadata=None, **more):
            seen.add((metadata.get("decision_id"), metadata.get("langgraph_node")))

    seen = set()
    trial(hybrid(), HOLD, limit=1, callbacks=[Spy()])
    assert {(0, "recall"), (0, "analyst"), (0, "gate")} <= seen
