"""Questions about a stored run: replay, fork, regate, forward and diff."""
