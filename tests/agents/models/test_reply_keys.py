"""Replies that release 0.1.0 saved are found, however their model was written then or is now."""

import hashlib
import json

import pytest

from support.asking import HOLD, ask
from support.server import Server
from tradetrial.agents.models import Models
from tradetrial.agents.models.journal import SavedReply
from tradetrial.agents.models.providers import plain_url
from tradetrial.evals.runs.journal import FileJournal


def save_as_first_release(store, server, written, **reply):
    """A probe and one reply, under keys that hold the settings as the user wrote them."""
    url = server.url.replace("127.0.0.1", written.get("host", "127.0.0.1"))
    limit = {key: value for key, value in written.items() if key == "max_tokens"}
    identity = {"model": "openai:scripted", "endpoint": url, "temperature": 0.2, **limit}
    ask(models := Models(server.model(**limit)))
    sent = models.trace.model_calls[-1]

    def key(*parts):
        text = "\0".join((json.dumps(identity, sort_keys=True), *parts))
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    journal, who = FileJournal(store, "old"), "0|2023-01-02T00:00:00|analyst|None|0"
    journal.save(SavedReply(key("probe", "0"), abilities={"limit_field": "max_tokens"}))
    journal.save(SavedReply(key(who, "0", sent.prompt, sent.settings), **reply))
    server.seen.clear()


@pytest.mark.parametrize(
    ("then", "now"),
    [
        ({"host": "localhost"}, {"host": "localhost"}),
        ({"host": "localhost", "max_tokens": 8192}, {}),
        ({"max_tokens": 8192}, {"max_tokens": 8192}),
        ({"max_tokens": 2000}, {"host": "localhost", "max_tokens": 2000}),
        ({}, {"max_tokens": 20_000}),
    ],
)
def test_a_reply_of_the_first_release_is_found(tmp_path, then, now):
    with Server(HOLD) as server:
        save_as_first_release(tmp_path, server, then, text="saved")
        url = server.url.replace("127.0.0.1", now.get("host", "127.0.0.1"))
        model = server.model(base_url=url, max_tokens=now.get("max_tokens"))
        for run in ("old", "new"):
            assert ask(Models(model, journal=FileJournal(tmp_path, run))).text == "saved"
    assert server.seen == []


@pytest.mark.parametrize(("run", "reply"), [("old", {"finish_reason": "length"}), ("new", {})])
def test_a_cut_reply_of_the_first_release_and_another_runs_empty_one_are_asked_again(
    tmp_path, run, reply
):
    with Server(HOLD) as server:
        save_as_first_release(tmp_path, server, {}, **reply)
        for _ in range(2):
            assert ask(Models(server.model(), journal=FileJournal(tmp_path, run))).text == HOLD
    assert len(server.seen) == 1


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("http://[::1]:8000/v1", "http://127.0.0.1:8000/v1"),
        ("https://API.example.com:443/V1", "https://api.example.com/V1"),
        ("http://localhost.example.com:8080", "http://localhost.example.com:8080"),
    ],
)
def test_an_address_has_one_plain_spelling(written, plain):
    assert plain_url(written) == plain
