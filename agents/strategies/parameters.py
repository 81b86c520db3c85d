"""The kinds of parameter that strategies share. Bounds are inclusive, and a tuner keeps to them."""

from typing import Annotated

from pydantic import Field

Period = Annotated[int, Field(ge=2, le=1000)]
"""A number of bars."""

Share = Annotated[float, Field(ge=0.001, le=1)]
"""A share of the cash or the equity."""

Move = Annotated[float, Field(ge=0.001, le=0.5)]
"""A change in price: 0.05 is 5%."""

Chance = Annotated[float, Field(ge=0, le=1)]
"""A probability."""
