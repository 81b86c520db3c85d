"""Reading the viewer's pages without a browser."""

import html
import json
import re


def words(response):
    assert response.status_code == 200, response.text
    shown = re.sub(r"<script.*?</script>|<[^>]*>", " ", response.text, flags=re.DOTALL)
    return " ".join(html.unescape(shown).split())


def figure(response, name):
    found = re.search(
        rf'data-name="{name}".*?application/json">(.*?)</script>', response.text, re.S
    )
    return {each.get("name"): each for each in reversed(json.loads(found[1])["data"])}
