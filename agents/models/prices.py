"""What a call costs in US dollars. A price that nobody knows is None, never zero."""

from contextlib import suppress
from functools import cache

from .sources import Source
from .spec import Price

_FREE = Price(input=0, output=0)


def cost(
    source: Source, input_tokens: int, output_tokens: int, cache_read: int = 0, cache_write: int = 0
) -> float | None:
    """The last two are the parts of `input_tokens` that the provider's prefix cache handled."""
    cache_read = min(cache_read, input_tokens)
    fresh = input_tokens - cache_read
    price = (source.spec and source.spec.price) or (_FREE if source.free else None)
    if price is not None:
        reread = price.input if price.cached_input is None else price.cached_input
        return (fresh * price.input + cache_read * reread + output_tokens * price.output) / 1e6
    name = source.label.partition(":")[2]
    seller = name and _seller(source.provider, name, source.identity.get("endpoint"))
    if not seller:
        return None
    from genai_prices import Usage, calc_price

    usage = Usage(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_tokens=cache_read,
        cache_write_tokens=min(cache_write, fresh),
    )
    return float(calc_price(usage, name, provider_id=seller).total_price)


@cache
def _seller(provider: str | None, name: str, endpoint: str | None) -> str | None:
    """Whose price list holds this model. The address counts first: `openai:` may be at Groq."""
    from genai_prices import Usage, calc_price

    usage = Usage(input_tokens=1, output_tokens=1)
    if endpoint:
        with suppress(LookupError):
            return calc_price(usage, name, provider_api_url=endpoint).provider.id
    with suppress(LookupError):
        return calc_price(usage, name, provider_id=provider).provider.id
    return None
