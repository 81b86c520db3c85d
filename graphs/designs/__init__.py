"""The built-in designs. Their base class is in `graphs/design.py`."""
