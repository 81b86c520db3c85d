"""What a new user runs first: the demo, and the files that `init` writes."""
