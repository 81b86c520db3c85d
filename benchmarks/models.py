"""What a decision costs beside one bare ChatOpenAI call, live and replayed, and its prompt's size.

Run it with: python -m benchmarks models
"""

import json
import multiprocessing
import statistics
import sys
import tempfile
import time
from datetime import datetime, timedelta
from pathlib import Path

from langchain_openai import ChatOpenAI

from tradetrial import evals
from tradetrial.agents.models import Caller, Models, Request, ToolSpec
from tradetrial.agents.models.journal import SavedReply
from tradetrial.evals.runs.journal import FileJournal
from tradetrial.sim.data import sample

ROUNDS = 7
CALLS = 200
SPAN = {"start": "2009", "end": "2012"}
DAILY = {"start": "2012", "end": "2012", "every": "day"}
ORDERS = [{"symbol": "ASSET_1", "action": "buy", "weight": 0.4, "stop_loss": 0.05}]
ANSWER = {"reasoning": "The trend is up.", "confidence": 0.6, "orders": ORDERS}
LESSON = "Buying while the short average was above the long one paid off more often than not."


def serve(pipe):
    """In a process of its own, so that the server's CPU time counts for neither side."""
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
    from support.server import Server

    def answer(body):
        server.seen.clear()
        reflecting = "lessons" in json.dumps(body.get("response_format"))
        return {"lessons": [f"{n}. {LESSON}" for n in range(5)]} if reflecting else ANSWER

    with Server(answer) as server:
        pipe.send(server.url)
        pipe.recv()


def timed(work):
    started = time.process_time()
    outcome = work()
    return time.process_time() - started, outcome


def one_round(url, chat, store):
    """CPU seconds for each call or decision."""
    model = {"model": "openai:gpt-5-mini", "base_url": url}
    evals.Store(store, create=True)  # Made once for all of a user's runs. `store` times it.
    live, run = timed(lambda: evals.run("hybrid", sample(), model=model, store=store, **SPAN))
    replayed, again = timed(lambda: evals.replay(run.run_id, store=store))
    assert run.status == "ok"
    assert again.fills.equals(run.fills)

    last = run.model_calls.query("node == 'analyst'").iloc[-1]
    messages, sent = json.loads(last.prompt), json.loads(last.settings)
    bare, replies = timed(lambda: [chat.invoke(messages).text for _ in range(CALLS)])

    # Reflection is monthly, so it adds a call to one weekly decision in 4, or one daily in 21.
    daily, other = timed(lambda: evals.run("hybrid", sample(), model=model, store=store, **DAILY))

    tools = [ToolSpec(**tool["function"]) for tool in sent["tools"]]
    request = Request(messages, sent["response_format"]["json_schema"]["schema"], tools)
    callers = [Caller(datetime(1990, 1, 1) + timedelta(n), n, "analyst", 0) for n in range(CALLS)]

    def ask():
        analyst = Models(model, journal=FileJournal(store, "asked")).role("analyst")
        return [analyst.ask(request, caller).text for caller in callers]

    (asked, answers), (recalled, _) = timed(ask), timed(ask)
    assert answers == replies
    decisions = run.metrics.decisions
    return {
        "one bare ChatOpenAI call": bare / CALLS,
        "one journalled call": asked / CALLS,
        "one saved reply": recalled / CALLS,
        "a daily hybrid decision": daily / other.metrics.decisions,
        "a weekly one": live / decisions,
        "a replayed decision": replayed / decisions,
    }


def prompt_sizes(url, store):
    model = {"model": "openai:gpt-5-mini", "base_url": url}
    run = evals.run("hybrid", sample(), model=model, store=store, start="2003", end="2012")
    calls = run.model_calls.dropna(subset="decision_id")
    size = calls["prompt"].str.len() + calls["settings"].str.len()
    sizes = size.groupby(calls["decision_id"]).sum()
    years = run.decisions.set_index("decision_id")["time"].dt.year
    by_year = sizes.groupby(years).agg(["mean", "max"])
    print("\nCharacters sent for a decision, with schemas, tools and any reflection")
    for label, (mean, most) in ("year 1", by_year.iloc[0]), ("year 10", by_year.iloc[-1]):
        print(f"  {label:8} mean {mean:,.0f}, most {most:,.0f}")


def lookups(store):
    """A key that no run holds, as each live call looks for, among 1,000 runs of 250 replies."""
    keys = (f"{number * 2654435761 % 2**32:08x}".ljust(32, "0") for number in range(250_000))
    for run in range(1000):
        journal = FileJournal(store, f"run{run}")
        journal.save(SavedReply(next(keys)))
        for _ in range(249):
            journal._announce(next(keys), 0)
    journal = FileJournal(store, "new")
    seconds, _ = timed(lambda: [journal.borrow(f"{n:02x}".ljust(32, "f")) for n in range(256)])
    print(f"\nA lookup in a store of 1,000 runs and 250,000 replies: {seconds / 256e-3:.2f} ms")


def main():
    ours, theirs = multiprocessing.Pipe()
    multiprocessing.Process(target=serve, args=(theirs,), daemon=True).start()
    url = ours.recv()
    chat = ChatOpenAI(model="gpt-5-mini", base_url=url, api_key="unused")
    with tempfile.TemporaryDirectory() as folder:
        rounds = [one_round(url, chat, Path(folder, str(n))) for n in range(ROUNDS + 1)][1:]
        print(f"CPU time, median of {ROUNDS} rounds after one to warm up")
        for name in rounds[0]:
            seconds = statistics.median(each[name] for each in rounds)
            ratio = statistics.median(
                each[name] / each["one bare ChatOpenAI call"] for each in rounds
            )
            print(f"  {name:26}{seconds * 1000:6.2f} ms {ratio:6.2f}x")
        prompt_sizes(url, Path(folder, "sizes"))
        lookups(Path(folder, "large"))


if __name__ == "__main__":
    main()
