"""What OpenAI's two APIs, Chat Completions and Responses, have in common."""

from dataclasses import replace

from misroute.apis.limits import COMBINATIONS, Provider, StrictSize
from misroute.apis.spec import Maker, bearer

OPENAI = Maker(
    default_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    headers=bearer,
    takes_sdk_headers=True,
)
OPENAI_PARAMS = ("temperature", "top_p", "tool_choice", "parallel_tool_calls", "store")

OPENAI_LIMITS = Provider(
    "OpenAI",
    longest_name=64,
    most_tools=128,
    rejected_at_top=COMBINATIONS,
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
)
DEEPSEEK_LIMITS = Provider(
    "DeepSeek",
    longest_name=64,
    most_tools=128,
    rejected=("minLength", "maxLength", "minItems", "maxItems"),
    all_or_none=True,
    formats=("email", "hostname", "ipv4", "ipv6", "uuid"),
)


def provider_at(url: str, otherwise: Provider) -> Provider:
    """Returns the limits at an address that serves OpenAI's APIs."""
    if "api.deepseek.com" not in url:
        return otherwise
    if url.endswith("/beta"):
        return DEEPSEEK_LIMITS
    doubt = "DeepSeek has strict mode only with a `base_url` that ends in /beta"
    return replace(DEEPSEEK_LIMITS, doubt=doubt)
