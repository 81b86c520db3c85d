"""How an agent is run: behind its gate and mask, through LangGraph, and across a fork."""
