"""Flags that several commands share."""

from .groups import grouped
from .options import (
    DEFAULT_STORE,
    AgentFlags,
    DataFlags,
    DryRunFlag,
    ModelFlags,
    OwnAgentFlag,
    OwnRulebookFlag,
    RunArgument,
    SimulationFlags,
    StoreFlag,
    flag,
)

__all__ = [
    "DEFAULT_STORE",
    "AgentFlags",
    "DataFlags",
    "DryRunFlag",
    "ModelFlags",
    "OwnAgentFlag",
    "OwnRulebookFlag",
    "RunArgument",
    "SimulationFlags",
    "StoreFlag",
    "flag",
    "grouped",
]
