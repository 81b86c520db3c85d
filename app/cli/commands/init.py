"""`tradetrial init`"""

from pathlib import Path
from typing import Annotated

import typer

from ...terminal.output import JsonFlag, print_json, show

_NEXT = """
From that folder, try:
  tradetrial run --agent agent.py --data prices/AAPL.csv --start 2012 --model local --limit 4
  tradetrial trace
  tradetrial eval suite.yaml"""


def init(
    folder: Annotated[
        Path, typer.Argument(metavar="FOLDER", description="Where to write.")
    ] = Path(),
    json: JsonFlag = False,
) -> None:
    """Write a suite, an agent and sample prices to start from. It overwrites nothing."""
    from .... import evals

    done = evals.init(folder)
    if json:
        print_json(done)
        return
    kept = (f"Kept {path}, which is already there." for path in done["kept"])
    show(*(f"Wrote {path}." for path in done["written"]), *kept, _NEXT)
