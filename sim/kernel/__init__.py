"""The compiled broker. Its functions work on a `Ledger` of record arrays and allocate nothing."""
