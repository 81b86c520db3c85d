"""Runs, and the store that keeps them.

The names are listed in `__init__.pyi`. Each is imported on first use, so that a single run does not
wait for suites, sweeps and audits to load.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)  # pyright: ignore[reportUnknownVariableType]
