"""What tokens cost: the suite's `price`, else the published one, else nothing is known."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

from misroute.apis.table import APIS
from misroute.core.answers import BATCH, Usage
from misroute.core.jsontext import JsonObject
from misroute.core.models import is_public

_BATCH_SHARE = 0.5


class _Tokens(NamedTuple):
    """A request's tokens under the names of genai-prices. No part is larger than its whole."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0


def cost(model: JsonObject, usage: Usage, recorded_at: str | None = None) -> float | None:
    """Returns the USD for one request to a configuration's `model`, when it was recorded."""
    cached = min(usage.cached_input, usage.input)
    written = max(0, min(usage.cache_write, usage.input - cached))
    if price := model.get("price"):
        amount = (usage.input - cached - written) * price["input"]
        amount += cached * price.get("cached_input", price["input"])
        amount += written * price.get("cache_write", price["input"])
        amount += usage.output * price["output"]
        if usage.tier == BATCH:  # any other tier is the label's own, and so is its price
            amount *= _BATCH_SHARE
        return float(amount) / 1e6
    name, url = model.get("model"), _priced_at(model)
    if isinstance(name, str):
        name = name.removeprefix("models/")  # as Google lists them
    if not isinstance(name, str) or not _is_published(name, url):
        return None
    for_an_hour = max(0, min(usage.cache_write_1h, written))
    tokens = _Tokens(usage.input, usage.output, cached, written, for_an_hour)
    amount = _published(name, url, tokens, recorded_at, usage.tier)
    if amount and usage.tier == BATCH and amount == _published(name, url, tokens, recorded_at):
        return amount * _BATCH_SHARE  # the list has no price for this model's batches
    return amount


def _priced_at(model: JsonObject) -> str | None:
    """Returns the address whose published prices apply. A cloud has one list for its regions."""
    url: str | None = model.get("base_url")
    api = APIS.get(str(model.get("api")))
    if api and api.maker.cloud and (url is None or is_public(url)):
        return api.maker.cloud.priced_as
    return url


def dollars(amount: float) -> str:
    """Formats an amount, with enough digits that a small cost never shows as zero."""
    if 0 < amount < 0.0001:
        return "<$0.0001"
    if amount < 1:
        return f"${amount:,.4f}"
    return f"${amount:,.2f}"


@lru_cache(maxsize=256)
def _is_published(name: str, url: str | None) -> bool:
    if url and not is_public(url):
        return False
    return _published(name, url, _Tokens(1000, 1000), None) is not None


@lru_cache(maxsize=65536)
def _published(
    name: str, url: str | None, used: _Tokens, recorded_at: str | None, tier: str = ""
) -> float | None:
    import genai_prices

    tokens = genai_prices.Usage(**used._asdict())
    moment = datetime.fromisoformat(recorded_at) if recorded_at else None
    context = {}
    if tier == BATCH:
        context["processing"] = tier
    elif tier:
        context["service_tier"] = tier
    # The price at the suite's own endpoint if that is known, else at the model's maker.
    for provider_url in dict.fromkeys([url, None]):
        try:
            found = genai_prices.calc_price(
                tokens,
                name,
                provider_api_url=provider_url,
                genai_request_timestamp=moment,
                price_context=context,
            )
        except (LookupError, ValueError):
            continue
        return float(found.total_price)
    return None
