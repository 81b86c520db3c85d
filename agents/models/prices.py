"""What a call costs in US dollars. A price that nobody knows is None, never zero."""

from dataclasses import dataclass
from functools import cache

from .sources import Source
from .spec import Price

_FREE = Price(input=0, output=0)


@dataclass(frozen=True)
class _Listed:
    name: str
    provider: str

    def cost(self, input_tokens: int, output_tokens: int, cached: int) -> float:
        from genai_prices import Usage, calc_price

        usage = Usage(
            input_tokens=input_tokens, output_tokens=output_tokens, cache_read_tokens=cached
        )
        return float(calc_price(usage, self.name, provider_id=self.provider).total_price)


@cache
def _look_up(provider: str | None, name: str, endpoint: str | None) -> _Listed | None:
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=1, output_tokens=1)
    # The address comes first: `openai:` at Groq's or Together's URL is sold at their prices.
    for where in ({"provider_api_url": endpoint}, {"provider_id": provider}):
        try:
            found = calc_price(usage, name, **where)  # pyright: ignore[reportArgumentType]
        except LookupError:
            continue
        return _Listed(name, found.provider.id)
    return None


def cost(source: Source, input_tokens: int, output_tokens: int, cached: int = 0) -> float | None:
    """`cached` is the part of `input_tokens` that the provider's prefix cache served."""
    cached = min(cached, input_tokens)
    price = (source.spec and source.spec.price) or (_FREE if source.free else None)
    if price is not None:
        reread = price.input if price.cached_input is None else price.cached_input
        fresh = input_tokens - cached
        return (fresh * price.input + cached * reread + output_tokens * price.output) / 1e6
    name = source.label.partition(":")[2]
    listed = name and _look_up(source.provider, name, source.identity.get("endpoint"))
    return listed.cost(input_tokens, output_tokens, cached) if listed else None
