"""What the module of an API tells the rest of misroute about it."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field

from misroute.core.answers import Answer
from misroute.core.jsontext import JsonObject
from misroute.core.models import ModelSettings
from misroute.providers.conversation import Conversation
from misroute.providers.serving import Serving
from misroute.providers.shapes import Shape


@dataclass(frozen=True)
class Maker:
    """Whose API it is: where requests go by default, and how they carry a key."""

    default_url: str
    url_variable: str  # overrides `default_url`
    key_variable: str
    headers: Callable[[str], dict[str, str]]  # from the key, which may be empty
    # Whether the headers that the openai SDK makes of OPENAI_* variables go to the default address.
    takes_sdk_headers: bool = False


@dataclass(frozen=True)
class ApiSpec:
    maker: Maker
    base_url: Callable[[str], str]  # from the address as a user wrote it
    path: Callable[[ModelSettings], str]  # what follows the base URL
    build: Callable[[ModelSettings, str | None, Conversation], JsonObject]  # without the tools
    assemble: Callable[[Iterable[JsonObject | str], Collection[str]], JsonObject]  # from a stream
    read: Callable[[JsonObject], Answer]
    shape: Shape
    serving: Serving
    # The parameters that make the model answer with JSON that fits a schema.
    json_params: Callable[[JsonObject], JsonObject] = field(default=lambda schema: {})


def _bearer(key: str) -> dict[str, str]:
    if not key:
        return {}
    return {"authorization": f"Bearer {key}"}


# It stands here because two APIs share it.
OPENAI = Maker(
    default_url="https://api.openai.com/v1",
    url_variable="OPENAI_BASE_URL",
    key_variable="OPENAI_API_KEY",
    headers=_bearer,
    takes_sdk_headers=True,
)
OPENAI_PARAMS = ("temperature", "top_p", "tool_choice", "parallel_tool_calls", "store")


def body_with_settings(settings: ModelSettings, fields: JsonObject) -> JsonObject:
    """Returns the body for an API that takes the model, `params` and `stream` beside `fields`."""
    body = {"model": settings.model, **fields, **settings.params}
    if settings.stream:
        body["stream"] = True
    return body
