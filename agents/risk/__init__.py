"""The risk gate, and the rulebook that it applies. The rules themselves are in `agents/rules/`."""
