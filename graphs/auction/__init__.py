"""How the traders of a market of agents are run, round by round."""
