"""The hybrid design, and its control: the same analyst with no memory and no rules."""

from dataclasses import field

from ...agents import Rulebook, part
from ..design import Design, OptionalMemory, Rules


@part
class hybrid(Design):
    """An analyst with tools and a memory proposes orders, and a coded gate disposes."""


@part
class llm(Design):
    """The analyst alone, within only the broker's limits: the control for what the gate adds."""

    memory: OptionalMemory = None
    rulebook: Rules = field(default_factory=Rulebook)
