"""Frames of an episode: a line of text, or the latest bars with their fills, over the equity."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import SettingError
from ..result import Result
from .scene import Scene

MODES = ["human", "rgb_array", "ansi"]

_BARS, _MOST_SYMBOLS = 200, 6


def caption(env: Scene) -> str:
    """The time, the equity and the positions, in one line."""
    held = [f"{each.size:+g} {symbol}" for symbol, each in env.positions.items() if each]
    time = f"{env.current_time:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    return f"{time}  equity {env.equity:,.2f}  {', '.join(held[:_MOST_SYMBOLS]) or 'flat'}"


class Canvas:
    """The matplotlib figure that frames are drawn on. It is made when first needed."""

    def __init__(self, on_screen: bool) -> None:
        self._on_screen = on_screen
        self._figure: Any = None

    def draw(self, env: Scene, result: Result) -> NDArray[np.uint8] | None:
        """Show the frame in a window, or else give its pixels."""
        figure = self._figure = self._figure or self._open()
        _paint(figure, env, result)
        figure.canvas.draw()
        if not self._on_screen:
            return np.asarray(figure.canvas.buffer_rgba())[..., :3].copy()
        figure.canvas.flush_events()
        return None

    def _open(self) -> Any:
        try:
            from matplotlib import pyplot
        except ImportError:
            raise SettingError(
                "Drawing frames needs matplotlib: pip install 'tradetrial[render]'."
            ) from None
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure: Any = (pyplot.figure if self._on_screen else Figure)(figsize=(9.6, 5.6), dpi=100)
        figure.subplots(2, sharex=True, height_ratios=(2, 1))
        if not self._on_screen:
            FigureCanvasAgg(figure)
        elif figure.canvas.required_interactive_framework:
            figure.show()
        return figure

    def close(self) -> None:
        """Close the window, if there is one."""
        if self._figure is not None and self._on_screen:
            from matplotlib import pyplot

            pyplot.close(self._figure)
        self._figure = None


def _paint(figure: Any, env: Scene, result: Result) -> None:
    from matplotlib import dates

    prices, account = figure.axes
    prices.clear()
    account.clear()
    times, shown = env.data.index[-_BARS:], env.symbols[:_MOST_SYMBOLS]
    for symbol in shown:
        # As they traded, since the fills are.
        closes = result.market.frame(symbol)["close"].loc[times[0] : times[-1]]
        prices.plot(closes.index, closes, linewidth=1, label=symbol.replace("$", r"\$"))
    fills = result.fills[result.fills["symbol"].isin(shown)]
    fills = fills[fills["time"].ge(times[0])]
    for side, marker, colour in ("buy", "^", "#009E73"), ("sell", "v", "#D55E00"):
        own = fills[fills["side"] == side]
        prices.plot(own["time"], own["price"], marker, color=colour, label=side)
    prices.legend(loc="upper left", ncols=8, frameon=False)
    prices.set_title(caption(env), parse_math=False)
    prices.set_ylabel("Close")
    equity = result.equity.tail(_BARS)
    account.plot(equity["time"], equity["equity"], color="#0072B2")
    account.set_ylabel("Equity")
    account.ticklabel_format(axis="y", style="plain", useOffset=False)
    account.xaxis.set_major_formatter(dates.ConciseDateFormatter(account.xaxis.get_major_locator()))
