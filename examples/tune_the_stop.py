"""A dip buyer trades on every bar, and the model may widen its stop from 3% to 5% in a panic."""

from tradetrial.agents import dip
from tradetrial.graphs import tuner

agent = tuner(strategy=dip(stop_loss=0.03), bounds={"stop_loss": (0.02, 0.05, 0.01)})
