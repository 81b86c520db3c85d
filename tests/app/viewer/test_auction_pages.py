"""From a market's page to any round, and on to each trader's reasoning."""

import pytest

from support.reports import pages
from tradetrial import evals
from tradetrial.agents import ScriptedModel
from tradetrial.app.viewer import report

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def held(tmp_path_factory):
    order = {"action": "buy", "shares": 2, "limit": 5}
    answer = {"reasoning": f"Why {HOSTILE}", "confidence": 1, "orders": [order], "post": HOSTILE}
    return evals.market(
        traders=[{"persona": "contrarian"}, {"rule": "value", "count": 3}],
        model=ScriptedModel(answer),
        rounds=2,
        repeats=2,
        board=True,
        events=[{"round": 2, "news": HOSTILE}],
        store=tmp_path_factory.mktemp("market"),
    )


def test_a_round_leads_to_each_traders_reasoning_and_all_text_stays_text(held, client_of):
    client, home = client_of(held.store.folder), f"/runs/{held.run_id}"
    path = ["/", home, f"{home}/rounds/2", f"{home}/decisions/4"]
    texts = [client.get(each).text for each in path]
    for page, onward in zip(texts, path[1:], strict=False):
        assert f'href="{onward}"' in page
    assert f"{held.measures.rad:.3f}" in texts[1]
    assert "Spread over repeats" in texts[1]
    assert "Why &lt;img" in texts[2]
    assert "contrarian-1 in round 2" in texts[3]
    assert not any(HOSTILE in page for page in texts)
    assert client.get(f"{home}/rounds/3").status_code == 404
    assert "is a market" in client.get(f"/compare?a={held.run_id}&b={held.run_id}").text


def test_a_report_holds_the_rounds_and_the_decisions(held, tmp_path):
    text = "".join(pages(report(held, tmp_path / "market.html")).values())
    for page in "rounds/2", "decisions/4":
        assert f'href="#/runs/{held.run_id}/{page}"' in text


def test_a_market_that_has_stored_no_round_shows_its_replies(client_of, tmp_path):
    answers = [{"reasoning": "The only reply.", "confidence": 1, "orders": []}]

    def script(request):
        if not answers:
            raise KeyboardInterrupt
        return answers.pop()

    traders = [{"persona": "contrarian", "count": 2}]
    with pytest.raises(evals.RunStopped):
        evals.market(traders=traders, model=ScriptedModel(script), rounds=2, store=tmp_path)
    [reported] = pages(report("latest", tmp_path / "market.html", store=tmp_path)).values()
    for page in client_of(tmp_path).get("/runs/latest").text, reported:
        assert "The latest replies" in page
        assert "The only reply." in page
