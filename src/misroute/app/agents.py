"""Makes setups of an application's requests, as each label would have them sent."""

from dataclasses import replace

from misroute.apis import wire
from misroute.apis.serving import Sent
from misroute.apis.table import APIS
from misroute.apis.template import (
    HANDOFF,
    SYSTEM,
    cut_frame,
    entries_of,
    plain_texts,
    role_of,
)
from misroute.apis.toolsets import read_tools
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, only, overlaid, without
from misroute.core.messages import SYSTEM_ROLES
from misroute.core.models import Destination, Model
from misroute.core.tool import Api, ShapeError
from misroute.core.trials import Setup
from misroute.suites.app import Application
from misroute.suites.models import check_streams

_PARAMS_FOR_TOOLS = (
    "tool_choice",
    "parallel_tool_calls",
    "max_tool_calls",
    "toolConfig",
    "tool_config",
)
# Where each API has the schema of a structured answer.
_SCHEMA_PLACES = (
    ("response_format", "json_schema", "schema"),
    ("text", "format", "schema"),
    ("output_config", "format", "schema"),
    ("generationConfig", "responseJsonSchema"),
)


class Agents:
    """Equal catalogues, models and setups are made only once."""

    def __init__(self, app: Application) -> None:
        self.warnings: dict[str, None] = {}
        self.app = app
        self._catalogues: dict[str, Catalogue] = {}
        self._models: dict[tuple[Model, str, Destination | None], Model] = {}
        self._agents: dict[tuple[Model, Catalogue, Destination | None, str], Setup] = {}

    def agent(self, sent: Sent, label: Model, destination: Destination | None = None) -> Setup:
        """Returns the setup that sends this request for the label. Raises InputError."""
        catalogue = self._catalogue(sent)
        rest = compact([sent.model, sent.stream, sent.fields])
        identity = (label, catalogue, _address(destination), rest)
        if identity not in self._agents:
            self._agents[identity] = self._agent(sent, catalogue, label, destination)
        return self._agents[identity]

    def model(self, label: Model, changes: JsonObject, destination: Destination | None) -> Model:
        """Equal settings and addresses give the same model, so that they share one client."""
        identity = (label, compact(changes), _address(destination))
        if identity not in self._models:
            settings = replace(label.settings, **changes)
            self._models[identity] = replace(label, settings=settings, destination=destination)
        return self._models[identity]

    def _agent(
        self, sent: Sent, catalogue: Catalogue, label: Model, destination: Destination | None
    ) -> Setup:
        frame, system, params = cut_frame(APIS[sent.api], sent.fields)
        changes: JsonObject = {"model": sent.model, "api": sent.api, "stream": sent.stream}
        for key in label.written & changes.keys():
            changes[key] = getattr(label.settings, key)
        if label.settings.stream:
            check_streams(changes["api"], label.at)
        if not APIS[changes["api"]].streams:
            changes["stream"] = False
        if not changes["model"]:
            problem = "the application's request names no model"
            raise InputError(problem, f"Give `model` under the label {label.label}.", label.at)
        if changes["api"] != sent.api:
            frame = self._translated(frame, sent.api, label)
            params = self._common_params(params, sent.api, label)
        if not changes["stream"] and sent.stream:
            params.pop("stream_options", None)  # an API refuses them without a stream
        own_params = label.settings.params
        if not sent.tools:
            own_params = without(own_params, _PARAMS_FOR_TOOLS)
        changes["params"] = overlaid(params, own_params)
        setup = Setup(self.model(label, changes, destination), catalogue, system, frame=frame)
        if sent.model and changes["model"] != sent.model:
            return replace(setup, app_model=sent.model)
        return setup

    def _catalogue(self, sent: Sent) -> Catalogue:
        identity = compact([sent.api, sent.tools])
        if identity not in self._catalogues:
            self._catalogues.setdefault(identity, sent_catalogue(sent, self.app.at))
        return self._catalogues[identity]

    def _common_params(self, params: JsonObject, source: Api, label: Model) -> JsonObject:
        """Returns the parameters that the label's API knows too, and warns of the others."""
        target = label.settings.api
        common = set(APIS[source].serving.common_params) & set(APIS[target].serving.common_params)
        kept = {}
        left_out = []
        for place in _SCHEMA_PLACES:
            schema = params
            for key in place:
                schema = wire.as_object(schema.get(key))
            if schema:
                kept = APIS[target].json_params(schema)
                if len(wire.as_object(params[place[0]])) == 1 or place[0] == "response_format":
                    params = without(params, place[:1])
        for key, value in params.items():
            if key in common and not isinstance(value, dict):
                kept[key] = value
            elif value not in (None, [], {}) and key not in label.settings.params:
                left_out.append(f"`{key}`")
        if left_out:
            warning = (
                f"{label.at}: {label.label} speaks `{target}` and the application `{source}`, so "
                f"these parameters are left out: {', '.join(left_out)}. Give what takes their "
                "place under `params`, or name one there with null to say that none does."
            )
            self.warnings[warning] = None
        return kept

    def _translated(self, frame: JsonObject, source: Api, label: Model) -> JsonObject:
        """Returns a frame of plain texts in the shape of the label's API. Refuses any other."""
        serving = APIS[source].serving
        systems = plain_texts(frame.get(serving.system_key or ""))
        messages: list[JsonObject] = []
        handoffs = []
        for entry in wire.as_objects(entries_of(APIS[source], frame)):
            texts = plain_texts(entry)
            parts = wire.as_objects(entry.get("content") or entry.get("parts"))
            if HANDOFF in entry:
                handoffs.append(entry)
            elif not texts or len(parts) > len(texts) or role_of(entry) in (None, "tool"):
                problem = (
                    f"the application's request holds more than text, which can't be translated "
                    f"from `{source}` to `{label.settings.api}`: {compact(entry)[:200]}"
                )
                raise InputError(problem, f"Remove `api` from the label {label.label}.", label.at)
            elif role_of(entry) in SYSTEM_ROLES:
                systems += texts
            else:
                role = "user" if role_of(entry) == "user" else "assistant"
                messages.append({"role": role, "content": "\n\n".join(texts)})
        target = APIS[label.settings.api]
        body = target.build(label.settings, "\n\n".join(systems) or SYSTEM, [*messages])
        body[target.serving.conversation_key] += handoffs
        keys = (target.serving.system_key, target.serving.conversation_key)
        return only(body, keys)


def _address(destination: Destination | None) -> Destination | None:
    """Returns it without the headers, which may differ from request to request."""
    return destination and replace(destination, headers=())


def sent_catalogue(sent: Sent, at: Location) -> Catalogue:
    """Returns a request's tools, which keep the very shape in which they were sent."""
    try:
        catalogue = Catalogue(read_tools(sent.tools, sent.api))
    except ShapeError as error:
        problem = f"misroute can't take the application's request: {error.problem}"
        raise InputError(problem, error.remedy, at) from None
    for tool in catalogue:
        if catalogue.by_name[tool.name] is not tool:
            problem = f"the application offers two tools named {tool.name}"
            raise InputError(problem, "Rename one: a call could mean either.", at)
    return catalogue
