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
            *("oneOf", "not", "minLength", "maxLength", "maxItems", "multipleOf"),
            *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
        ),
        all_required=False,
        recursion=False,
        highest_min_items=1,
    ),
}


def provider_of_model(model: Model) -> Provider:
    """An endpoint that is not known to be another's is held to OpenAI's rules."""
    api, url = model.settings.api, model.public_url or ""
    if api == "messages":
        return PROVIDERS["anthropic"]
    if "api.anthropic.com" in url:
        doubt = "Anthropic's OpenAI-compatible endpoint ignores `strict`: use `api: messages`"
        return replace(PROVIDERS["anthropic"], doubt=doubt)
    if "api.deepseek.com" in url:
        doubt = "DeepSeek has strict mode only with a `base_url` that ends in /beta"
        return replace(PROVIDERS["deepseek"], doubt=None if url.endswith("/beta") else doubt)
    openai = PROVIDERS["openai"]
    return replace(openai, most_tools=None) if api == "responses" else openai


def provider_of_shape(catalogue: Catalogue) -> Provider:
    """For a source on its own, where no suite names a model."""
    is_anthropics = all(tool.given_under == "input_schema" for tool in catalogue)
    return PROVIDERS["anthropic" if is_anthropics else "openai"]
