"""A request to a model. Its tools are kept apart, so that they are serialised and stored once."""

import json
from dataclasses import dataclass, field
from functools import cached_property

from misroute.apis import wire
from misroute.apis.conversation import Conversation
from misroute.apis.cost.caching import Caching, Marks, has_marks
from misroute.apis.names import with_namespaces, with_skills_activated
from misroute.apis.serving import RawRequest
from misroute.apis.table import APIS
from misroute.apis.template import framed_body
from misroute.apis.toolsets import serialise
from misroute.core.catalogue import Catalogue
from misroute.core.jsontext import JsonObject, compact, without
from misroute.core.models import Destination, Model
from misroute.core.tool import Api
from misroute.core.trials import Setup

HOST = "⟦host⟧"  # in what is stored of a host's request: the host, and a digest of the whole


@dataclass(frozen=True)
class Request:
    api: Api
    url: str  # as the suite has it: no variable is expanded
    body: JsonObject  # without the tools
    tools: Catalogue
    in_address: JsonObject = field(default_factory=dict)  # `model` and `stream`, if not in the body
    destination: Destination | None = None  # where it goes, if not where the label's settings say
    raw: RawRequest | None = None  # then it asks for no answer, and its response is not read
    # These two are for prompt caching, and no part of its identity.
    marks: Marks | None = None
    repeats: int = 1  # how many requests with its tools and system prompt its own case will send
    stored_as: "Request | None" = None  # of a host's request: the part that the suite gives

    @property
    def stored(self) -> "Request":
        """What a cassette holds of it."""
        return self.stored_as or self

    @property
    def caching(self) -> Caching | None:
        """How its model caches prompts, if that is known."""
        if self.raw:
            return None
        model = self.in_address.get("model") or self.body.get("model")
        return APIS[self.api].caching(str(model).lower())

    @property
    def payload(self) -> str:
        """The body as it is sent. Its marks give way to any that the body has already."""
        plain = self._unmarked_payload()
        if not (self.marks and self.caching and self.caching.mark):
            return plain
        body = tools = json.loads(plain)
        for key in APIS[self.api].shape.place:
            tools = wire.as_object(tools).get(key)
        if has_marks(body, wire.as_objects(tools)):
            return plain
        self.caching.mark(body, self.marks)
        return compact(body)

    def _unmarked_payload(self) -> str:
        if self.raw:
            return compact(self.body)
        shape = APIS[self.api].shape
        if whole := shape.body_with_tools(self.body, self.tools):
            return compact(whole)
        if not self.tools:
            return compact(self.body)
        tools = serialise(self.tools, self.api).text
        return _with_text_at(self.body, shape.place, tools)

    @property
    def identity(self) -> str:
        """The request as it is stored and matched."""
        return self.stored.text

    @cached_property
    def text(self) -> str:
        """The request with the tools' hash in place of the tools."""
        facts = self.in_address | self.body
        if self.tools:
            facts["tools"] = serialise(self.tools, self.api).hash
        return compact(facts)


def build_request(setup: Setup, conversation: Conversation, tools: Catalogue) -> Request:
    """Returns the request that asks the model for its next answer in the conversation.

    Raises CaseError if the API can't be told something that the tools or the conversation hold.
    """
    settings = setup.model.settings
    api = APIS[settings.api]
    url = (setup.model.public_url or api.maker.default_url) + api.path(settings)
    serialise(setup.catalogue, settings.api)
    conversation = api.translate(conversation)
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
    return Request(settings.api, url, body, tools, in_address, _destination(setup.model))


def build_raw_request(model: Model, raw: RawRequest) -> Request:
    """Returns the request for embeddings or the like. Of the label, only its address applies."""
    url = (model.public_url or APIS[raw.api].maker.default_url) + raw.path
    in_address = {"request": f"{raw.method} {raw.path}"}
    destination = None
    if not model.settings.base_url:
        destination = model.destination
    return Request(raw.api, url, raw.body, Catalogue([]), in_address, destination, raw)


def _destination(model: Model) -> Destination | None:
    """Returns the application's, unless the label names an address or another maker's API."""
    if model.destination is None or model.settings.base_url:
        return None
    if APIS[model.destination.api].maker is not APIS[model.settings.api].maker:
        return None
    return model.destination


def _with_text_at(holder: JsonObject, place: tuple[str, ...], text: str) -> str:
    """Returns an object as JSON, with a text that is JSON already under these nested keys."""
    key = place[0]
    if len(place) > 1:
        text = _with_text_at(wire.as_object(holder.get(key)), place[1:], text)
    others = compact(without(holder, [key]))[1:-1]
    members = filter(None, [others, f"{compact(key)}:{text}"])
    return f"{{{','.join(members)}}}"
