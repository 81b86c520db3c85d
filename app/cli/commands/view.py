"""`tradetrial view`"""

import os
import sys
from typing import Annotated

import typer

from ...terminal.output import JsonFlag, note, print_json, show
from ..flags import DEFAULT_STORE, StoreFlag, flag
from ..flags.values import count


def view(
    port: Annotated[
        int | None, flag("N", "The port. [default: 8750, or a free one if that is taken]", count)
    ] = None,
    browser: Annotated[
        bool, typer.Option("--browser/--no-browser", description="From a terminal, open a browser.")
    ] = True,
    store: StoreFlag = DEFAULT_STORE,
    json: JsonFlag = False,
) -> None:
    """Browse suites, runs and decisions, and follow those under way."""
    import webbrowser

    from ... import viewer

    with viewer.view(store=store, port=port) as serving:
        print_json({"url": serving.url}) if json else show(f"The viewer is at {serving.url}")
        sys.stdout.flush()
        note("Press Ctrl-C to stop it.")
        if browser and sys.stdout.isatty() and _has_a_screen():
            webbrowser.open(serving.url)
        serving.wait()


def _has_a_screen() -> bool:
    """Without one, the browser that Python finds would take over the terminal."""
    return sys.platform != "linux" or bool({"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys())
