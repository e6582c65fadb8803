"""What the folder of an API tells the rest of misroute about it."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from misroute.apis.batches import BatchApi
from misroute.apis.conversation import Conversation, with_chat_parts
from misroute.apis.cost.caching import Caching
from misroute.apis.credentials import Secrets
from misroute.apis.faults import Fault, classify
from misroute.apis.limits import Limits
from misroute.apis.serving import Serving
from misroute.apis.shapes import Shape
from misroute.apis.wire import as_stream
from misroute.core.answers import Answer
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject
from misroute.core.models import ModelSettings

Signer = Callable[[str, bytes], dict[str, str]]  # gives the headers for a URL and a body


@dataclass(frozen=True)
class Cloud:
    """A maker that has an address in each region, and takes a signature in the place of a key."""

    find_url: Callable[[], str]  # that of the region which the environment names
    is_own: Callable[[str], bool]  # whether an address is one of its own
    signer: Callable[[str, Secrets], Signer]  # for an address; it adds the secrets that it uses
    priced_as: str  # the address whose published prices hold for all of its own
    credential_variables: tuple[str, ...]  # any of these shows that it has something to sign with
    app_variables: Callable[[], dict[str, str]]  # with these, an application seeks no credentials


@dataclass(frozen=True)
class Maker:
    """Whose API it is: where requests go by default, and how they carry a key."""

    default_url: str
    url_variable: str  # overrides `default_url`
    key_variable: str
    headers: Callable[[str], dict[str, str]]  # from the key, which may be empty
    # Whether the headers that the openai SDK makes of OPENAI_* variables go to the default address.
    takes_sdk_headers: bool = False
    cloud: Cloud | None = None
    # The rest is for an application, whose SDK is to be sent to misroute.

    # The variables that name an address, each with the address that holds if it is not set.
    url_variables: Mapping[str, str] = field(default_factory=dict)
    # Those that break another provider's client by being set, each with how its variables begin.
    clashing_variables: Mapping[str, str] = field(default_factory=dict)
    # Those that choose a provider by being set, each with the others that its SDK then needs.
    choosing_variables: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # Puts the region into such an address, from a request's path and its `authorization` header.
    in_region: Callable[[str, str, str], str] = lambda address, path, authorization: address
    other_key_variables: tuple[str, ...] = ()


@dataclass(frozen=True)
class Logged:
    """How an API shows in an application's logs, from which cases are imported."""

    is_response: Callable[[JsonObject], bool] = lambda body: False  # or an event of its stream
    providers: tuple[str, ...] = ()  # words in what tracers call those that serve it
    models: tuple[str, ...] = ()  # how the names begin of models that only it serves
    case_params: tuple[str, ...] = ()  # those that shape one request's answer
    # Where it has the token limit, the temperature and top_p. A dot leads into an object.
    sampling_params: tuple[str, str, str] = ("max_tokens", "temperature", "top_p")
    any_tool_params: JsonObject = field(default_factory=dict)  # these demand some call
    model_prefix: str = ""  # which its SDK puts before a model's name
    # These turn what its SDK dumps of a request and of a response into what was on the wire.
    as_sent: Callable[[JsonObject], JsonObject] = dict
    as_received: Callable[[JsonObject], JsonObject] = dict
    # Gives the response for a list of decoded events, or None if they are no stream.
    of_events: Callable[[list[JsonObject]], JsonObject | str | None] = as_stream


@dataclass(frozen=True)
class ApiSpec:
    """One API: how to build its requests, and how to read its responses."""

    maker: Maker
    base_url: Callable[[str], str]  # from the address as a user wrote it
    path: Callable[[ModelSettings], str]  # what follows the base URL
    build: Callable[[ModelSettings, str | None, Conversation], JsonObject]  # without the tools
    assemble: Callable[[Iterable[JsonObject | str], Collection[str]], JsonObject]  # from a stream
    read: Callable[[JsonObject], Answer]
    shape: Shape
    serving: Serving
    limits: Limits
    # The parameters that make the model answer with JSON that fits a schema.
    json_params: Callable[[JsonObject], JsonObject]
    caching: Callable[[str], Caching | None]  # from a model's name in lower case, if it is known
    # Prepares a case's own messages for `build`. Either raises CaseError for what has no place.
    translate: Callable[[Conversation], Conversation] = with_chat_parts
    # Further keys of its own that `params` may not have, each with the usual key that it is like.
    own_params: Mapping[str, str] = field(default_factory=dict)
    logged: Logged = field(default_factory=Logged)
    batches: BatchApi | None = None
    classify: Callable[[int, Any], Fault] = classify  # from a status and an error
    streams: bool = True  # whether misroute can read its streams
    separates_thinking: bool = True  # whether it has a place for thinking, apart from the reply


def bearer(key: str) -> dict[str, str]:
    if not key:
        return {}
    return {"authorization": f"Bearer {key}"}


def with_params(fields: JsonObject, settings: ModelSettings, *system_keys: str) -> JsonObject:
    """Returns the fields and `params`. Raises CaseError if both have a system prompt."""
    for key in system_keys:
        if key in settings.params and system_keys[0] in fields:
            raise CaseError(
                f"`{key}` in `params` would replace the system prompt of the suite or the case.\n"
                "Remove one of the two."
            )
    return fields | settings.params


def body_with_settings(
    settings: ModelSettings, fields: JsonObject, *system_keys: str
) -> JsonObject:
    """Returns the body for an API that takes the model, `params` and `stream` beside `fields`."""
    body = {"model": settings.model} | with_params(fields, settings, *system_keys)
    if settings.stream:
        body["stream"] = True
    return body
