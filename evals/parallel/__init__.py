"""Other processes and machines, for suites and sweeps alike."""
