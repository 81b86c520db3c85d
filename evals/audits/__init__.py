"""Audits of a run: did it see the future, and does its model remember the past?"""

from .audit import Audit, audit
from .leaks import Leak
from .memorisation import Memorisation, MemorisationProbe, memorisation

__all__ = ["Audit", "Leak", "Memorisation", "MemorisationProbe", "audit", "memorisation"]
