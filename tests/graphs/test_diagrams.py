"""The guide's diagrams are the compiled graphs. To redraw them, run this file with Python."""

import re
from pathlib import Path

from tradetrial.graphs import build_agent

GUIDE = Path(__file__).parents[2] / "docs" / "agents.md"
DIAGRAM = re.compile(r"(<!-- graph: (\w+) -->\n```mermaid\n).*?(```)", re.DOTALL)


def drawn(found):
    graph = build_agent(found[2], {"revisions": 1}).graph.get_graph()
    lines = graph.draw_mermaid(with_styles=False).replace("graph TD;", "graph LR;")
    return found[1] + lines.replace("\t", "    ").replace("&nbsp;", "") + found[3]


def test_the_diagrams_in_the_guide_are_current():
    text = GUIDE.read_text("utf-8")
    assert DIAGRAM.subn(drawn, text) == (text, 2)


if __name__ == "__main__":
    GUIDE.write_text(DIAGRAM.sub(drawn, GUIDE.read_text("utf-8")), "utf-8")
