"""One run: its plan, its id, its execution, its saved replies and its result."""
