"""The analyst, gate, memory and views of a trader in a market of agents."""
