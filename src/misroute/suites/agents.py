"""Makes a setup of an application's capture, for each of the suite's model labels."""

from dataclasses import replace

from misroute.apis import wire
from misroute.apis.serving import Sent
from misroute.apis.table import APIS
from misroute.apis.template import HANDOFF, SYSTEM, cut_frame, entries_of, plain_texts, role_of
from misroute.app.application import Application, Capture
from misroute.app.capturing import sent_catalogue
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, suggest
from misroute.core.jsontext import JsonObject, compact
from misroute.core.mappings import only, overlaid
from misroute.core.messages import SYSTEM_ROLES
from misroute.core.models import Model
from misroute.core.tool import Api
from misroute.core.trials import Setup
from misroute.suites.models import check_streams


class Agents:
    """Makes setups of captures. Equal catalogues, models and setups are made only once."""

    def __init__(self, app: Application) -> None:
        self.warnings: dict[str, None] = {}
        self._app = app
        self._catalogues: dict[str, Catalogue] = {}
        self._models: dict[tuple[Model, str], Model] = {}
        self._setups: dict[tuple[Model, str], Setup] = {}

    def setup(self, capture: Capture, label: Model) -> Setup:
        """Returns the first agent's setup, which holds those of the agents that it hands off to."""
        identity = (label, capture.hash)
        if identity not in self._setups:
            agents = {name: self._agent(sent, label) for name, sent in capture.handoffs.items()}
            self._setups[identity] = replace(self._agent(capture.request, label), agents=agents)
        return self._setups[identity]

    def check_handoffs(self) -> None:
        """Warns of a pattern under `handoffs` that matches none of the tools that were seen."""
        names: list[str] = []
        for catalogue in self._catalogues.values():
            names += catalogue.by_name
        for pattern in self._app.handoffs:
            alone = replace(self._app, handoffs=[pattern])
            if not any(map(alone.hands_off, names)):
                problem = f"`{pattern}` under `handoffs` matches no tool"
                self.warnings[f"{self._app.at}: {problem}. {suggest(pattern, names)}"] = None

    def _agent(self, sent: Sent, label: Model) -> Setup:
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
        changes["params"] = overlaid(params, label.settings.params)
        return Setup(self._model(label, changes), self._catalogue(sent), system, frame=frame)

    def _model(self, label: Model, changes: JsonObject) -> Model:
        identity = (label, compact(changes))
        if identity not in self._models:
            self._models[identity] = replace(label, settings=replace(label.settings, **changes))
        return self._models[identity]

    def _catalogue(self, sent: Sent) -> Catalogue:
        identity = compact([sent.api, sent.tools])
        if identity not in self._catalogues:
            self._catalogues[identity] = sent_catalogue(sent, self._app.at)
        return self._catalogues[identity]

    def _common_params(self, params: JsonObject, source: Api, label: Model) -> JsonObject:
        """Returns the parameters that the label's API knows too, and warns of the others."""
        target = label.settings.api
        common = set(APIS[source].serving.common_params) & set(APIS[target].serving.common_params)
        kept = {}
        left_out = []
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
