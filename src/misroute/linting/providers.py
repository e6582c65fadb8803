"""What each provider accepts in a tool's definition."""

from dataclasses import dataclass, replace

from misroute.core.catalogue import Catalogue
from misroute.core.models import Model


@dataclass(frozen=True)
class StrictSize:
    properties: int
    levels: int
    enum_values: int
    characters: int


@dataclass(frozen=True)
class Provider:
    name: str
    longest_name: int
    most_tools: int | None
    # The rest holds in strict mode only.
    rejected: tuple[str, ...]
    unverified: tuple[str, ...] = ()
    all_required: bool = True
    enum_lists_null: bool = False
    all_or_none: bool = False  # one strict tool needs every tool to be
    formats: tuple[str, ...] | None = None
    recursion: bool = True
    highest_min_items: int | None = None
    size: StrictSize | None = None
    doubt: str | None = None  # why `strict` may not work at this address


PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        longest_name=64,
        most_tools=128,
        rejected=("allOf", "not", "dependentRequired", "dependentSchemas", "if", "then", "else"),
        unverified=("oneOf", "default", "minLength"),
        enum_lists_null=True,
        size=StrictSize(properties=5000, levels=10, enum_values=1000, characters=120_000),
    ),
    "deepseek": Provider(
        "DeepSeek",
        longest_name=64,
        most_tools=128,
        rejected=("minLength", "maxLength", "minItems", "maxItems"),
        all_or_none=True,
        formats=("email", "hostname", "ipv4", "ipv6", "uuid"),
    ),
    "anthropic": Provider(
        "Anthropic",
        longest_name=128,
        most_tools=None,
        rejected=(
            "oneOf",
            "not",
            "minLength",
            "maxLength",
            "maxItems",
            "multipleOf",
            "minimum",
            "maximum",
            "exclusiveMinimum",
            "exclusiveMaximum",
        ),
        all_required=False,
        recursion=False,
        highest_min_items=1,
    ),
}


def provider_of_model(model: Model) -> Provider:
    """Returns the provider whose rules hold for a model. An unknown endpoint gets OpenAI's."""
    api = model.settings.api
    url = model.public_url or ""
    if api == "messages":
        return PROVIDERS["anthropic"]
    if "api.anthropic.com" in url:
        doubt = "Anthropic's OpenAI-compatible endpoint ignores `strict`: use `api: messages`"
        return replace(PROVIDERS["anthropic"], doubt=doubt)
    if "api.deepseek.com" in url:
        if url.endswith("/beta"):
            return PROVIDERS["deepseek"]
        doubt = "DeepSeek has strict mode only with a `base_url` that ends in /beta"
        return replace(PROVIDERS["deepseek"], doubt=doubt)
    if api == "responses":
        return replace(PROVIDERS["openai"], most_tools=None)
    return PROVIDERS["openai"]


def provider_of_shape(catalogue: Catalogue) -> Provider:
    """Returns the provider for a source on its own, going by the shape of its tools."""
    if all(tool.given_under == "input_schema" for tool in catalogue):
        return PROVIDERS["anthropic"]
    return PROVIDERS["openai"]
