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
class StrictBudget:
    """What all the strict tools of one request may have together."""

    tools: int
    optional_parameters: int
    unions: int


@dataclass(frozen=True)
class Provider:
    name: str
    longest_name: int
    most_tools: int | None
    name_marks: str = "_-"  # what a name may hold beside letters and digits
    name_starts_with_letter: bool = False  # or with an underscore
    needs_object_type: bool = False  # the top level must say `type: object`
    rejected_at_top: tuple[str, ...] = ()
    takes_empty_description: bool = True
    parameter_names: str | None = None  # the pattern that its documents ask for
    # The rest holds in strict mode only.
    has_strict_mode: bool = True
    rejected: tuple[str, ...] = ()
    rejected_formats: tuple[str, ...] = ()
    takes_keys_beside_ref: bool = True
    takes_look_around: bool = True
    budget: StrictBudget | None = None
    unverified: tuple[str, ...] = ()
    all_required: bool = True
    enum_lists_null: bool = False
    all_or_none: bool = False  # one strict tool needs every tool to be
    formats: tuple[str, ...] | None = None
    recursion: bool = True
    highest_min_items: int | None = None
    size: StrictSize | None = None
    doubt: str | None = None  # why `strict` may not work at this address


_COMBINATIONS = ("anyOf", "oneOf", "allOf")

PROVIDERS = {
    "openai": Provider(
        "OpenAI",
        longest_name=64,
        most_tools=128,
        rejected_at_top=_COMBINATIONS,
        rejected=(
            "allOf",
            "not",
            "dependentRequired",
            "dependentSchemas",
            "if",
            "then",
            "else",
            "uniqueItems",
        ),
        rejected_formats=("uri",),
        takes_keys_beside_ref=False,
        takes_look_around=False,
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
        rejected_at_top=_COMBINATIONS,
        budget=StrictBudget(tools=20, optional_parameters=24, unions=16),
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
    "gemini": Provider(
        "Gemini",
        longest_name=128,
        most_tools=512,
        name_marks="_-.:",
        name_starts_with_letter=True,
        needs_object_type=True,
        parameter_names="[A-Za-z_][A-Za-z0-9_]{0,63}",
        has_strict_mode=False,
    ),
    "bedrock": Provider(
        "Bedrock",
        longest_name=64,
        most_tools=None,
        needs_object_type=True,
        takes_empty_description=False,
        has_strict_mode=False,  # it is that of the model's maker
    ),
}
_GEMINI_HOST = "generativelanguage.googleapis.com"


def provider_of_model(model: Model) -> Provider:
    """Returns the provider whose rules hold for a model. An unknown endpoint gets OpenAI's."""
    api = model.settings.api
    url = model.public_url or ""
    if api == "gemini" or _GEMINI_HOST in url:
        return PROVIDERS["gemini"]
    if api == "converse":
        return _bedrock(model.settings.model)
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


def _bedrock(model: str) -> Provider:
    """Returns Bedrock's limits, and for a model of Anthropic's those of its maker too."""
    bedrock = PROVIDERS["bedrock"]
    if "anthropic." not in model:
        return bedrock
    return replace(
        PROVIDERS["anthropic"],
        name="Anthropic on Bedrock",
        longest_name=bedrock.longest_name,
        needs_object_type=bedrock.needs_object_type,
        takes_empty_description=bedrock.takes_empty_description,
    )


def provider_of_shape(catalogue: Catalogue) -> Provider:
    """Returns the provider for a source on its own, going by the shape of its tools."""
    if all(tool.given_under == "input_schema" for tool in catalogue):
        return PROVIDERS["anthropic"]
    return PROVIDERS["openai"]
