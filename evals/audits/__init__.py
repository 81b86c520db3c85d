"""Audits of a run: did it see the future, and does its model remember the past?"""

from .auditing import Audit, audit
from .leaks import Leak
from .memorising import Memorisation, Probe, memorisation

__all__ = ["Audit", "Leak", "Memorisation", "Probe", "audit", "memorisation"]
