"""A market of agents as a run: its plan, its execution and its result."""
