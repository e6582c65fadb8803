"""What tokens cost: the suite's `price`, else the published one, else nothing is known."""

from datetime import datetime
from functools import lru_cache

from misroute.core.answers import Usage
from misroute.core.jsontext import JsonObject


def cost(model: JsonObject, usage: Usage, recorded_at: str | None = None) -> float | None:
    """USD for one request to a configuration's `model`, at the time of its recording."""
    cached = min(usage.cached_input, usage.input)
    if price := model.get("price"):
        cached_price = price.get("cached_input", price["input"])
        fresh = (usage.input - cached) * price["input"]
        return float(fresh + cached * cached_price + usage.output * price["output"]) / 1e6
    name, url = model.get("model"), model.get("base_url")
    if not isinstance(name, str) or not _is_published(name, url):
        return None
    return _published(name, url, Usage(usage.input, cached, usage.output), recorded_at)


def dollars(amount: float) -> str:
    """Formats an amount, with enough digits that a small cost never shows as zero."""
    if 0 < amount < 0.0001:
        return "<$0.0001"
    if amount < 1:
        return f"${amount:,.4f}"
    return f"${amount:,.2f}"


@lru_cache(maxsize=256)
def _is_published(name: str, url: str | None) -> bool:
    return _published(name, url, Usage(1000, 0, 1000), None) is not None


@lru_cache(maxsize=65536)
def _published(name: str, url: str | None, usage: Usage, recorded_at: str | None) -> float | None:
    import genai_prices

    tokens = genai_prices.Usage(
        input_tokens=usage.input, cache_read_tokens=usage.cached_input, output_tokens=usage.output
    )
    moment = datetime.fromisoformat(recorded_at) if recorded_at else None
    # The price at the suite's own endpoint if that is known, else at the model's maker.
    for provider_url in dict.fromkeys([url, None]):
        try:
            found = genai_prices.calc_price(
                tokens, name, provider_api_url=provider_url, genai_request_timestamp=moment
            )
        except (LookupError, ValueError):
            continue
        return float(found.total_price)
    return None
