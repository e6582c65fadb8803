"""A request to a model. Its tools are kept apart, so that they are serialised and stored once."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError
from misroute.core.jsontext import JsonObject, compact
from misroute.core.mappings import without
from misroute.core.tool import Api
from misroute.core.trials import Setup
from misroute.providers import wire
from misroute.providers.additional_tools import has_tools_in_input, with_tools_put_back
from misroute.providers.apis import APIS
from misroute.providers.conversation import Conversation
from misroute.providers.custom_tools import as_first_released
from misroute.providers.frames import framed_body
from misroute.providers.histories import in_parts_of, translate
from misroute.providers.naming import with_namespaces
from misroute.providers.skills import with_skills_activated
from misroute.providers.toolsets import serialise, write_tools


@dataclass(frozen=True)
class Request:
    api: Api
    url: str  # as the suite has it: no variable is expanded
    body: JsonObject  # without the tools
    tools: Catalogue
    in_address: JsonObject = field(default_factory=dict)  # `model` and `stream`, if not in the body
    # As an earlier release sent it, with a history untranslated or a `custom` tool as a function.
    # If a server answered that, it replays.
    as_released: "Request | None" = None
    refusal: str | None = None  # why it is not to be sent

    @property
    def payload(self) -> str:
        """The body as it is sent."""
        if APIS[self.api].shape.takes_namespaces and has_tools_in_input(self.body, self.tools):
            entries = write_tools(self.tools.on_wire, self.api)
            return compact(with_tools_put_back(self.body, entries))
        if not self.tools:
            return compact(self.body)
        tools = serialise(self.tools, self.api).text
        return _with_text_at(self.body, APIS[self.api].shape.place, tools)

    @cached_property
    def identity(self) -> str:
        """The request as it is stored and matched: with the tools' hash in place of the tools."""
        facts = self.in_address | self.body
        if self.tools:
            facts["tools"] = serialise(self.tools, self.api).hash
        return compact(facts)

    def is_recorded_as(self, identity: str) -> bool:
        """Whether a recording of this identity answers the request."""
        if self.as_released and identity == self.as_released.identity:
            return True
        return identity == self.identity


def build_request(setup: Setup, conversation: Conversation, tools: Catalogue) -> Request:
    """Returns the request that asks the model for its next answer in the conversation.

    Raises CaseError if the API can't be told something that the tools or the conversation hold.
    """
    functions = as_first_released(setup.catalogue)
    if functions is None:
        return _translated_request(setup, conversation, tools)
    earlier = _translated_request(
        replace(setup, catalogue=functions), conversation, functions.shortlist(tools.by_name)
    )
    try:
        request = _translated_request(setup, conversation, tools)
    except CaseError as error:
        request = replace(earlier, refusal=str(error))
    return replace(request, as_released=earlier.as_released or earlier)


def _translated_request(setup: Setup, conversation: Conversation, tools: Catalogue) -> Request:
    settings = setup.model.settings
    conversation = in_parts_of(settings.api, conversation)
    history = translate(conversation, settings)
    request = _request(setup, history.conversation, tools)
    if history.refusal:
        request = replace(request, refusal=history.refusal)
    is_mended = settings.translate_history and history.losses
    if history.conversation != conversation and not is_mended:
        request = replace(request, as_released=_request(setup, conversation, tools))
    return request


def _request(setup: Setup, conversation: Conversation, tools: Catalogue) -> Request:
    settings = setup.model.settings
    api = APIS[settings.api]
    url = (setup.model.public_url or api.maker.default_url) + api.path(settings)
    serialise(setup.catalogue, settings.api)
    conversation = with_skills_activated(conversation, setup.catalogue)
    conversation = with_namespaces(conversation, setup.catalogue)
    if setup.frame is None:
        body = api.build(settings, setup.system, conversation)
    else:
        body = framed_body(api, settings, setup.frame, setup.system, conversation)
    in_address: JsonObject = {}
    if "model" not in body:
        in_address["model"] = settings.model
        if settings.stream:
            in_address["stream"] = True
    return Request(settings.api, url, body, tools, in_address)


def _with_text_at(holder: JsonObject, place: tuple[str, ...], text: str) -> str:
    """Returns an object as JSON, with a text that is JSON already under these nested keys."""
    key = place[0]
    if len(place) > 1:
        text = _with_text_at(wire.as_object(holder.get(key)), place[1:], text)
    others = compact(without(holder, [key]))[1:-1]
    members = filter(None, [others, f"{compact(key)}:{text}"])
    return f"{{{','.join(members)}}}"
