"""A model's `params`, and a case's own, which are laid over them."""

from dataclasses import replace
from typing import Any

from misroute.apis.table import APIS
from misroute.apis.wire import as_object
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject, compact, overlaid
from misroute.core.models import Model
from misroute.core.trials import Setup
from misroute.files.yamlfile import locate

_OWN_PARAMS = {
    "model": "Set `model` beside `params`, under the suite's `models`.",
    "stream": "Set `stream` beside `params`, under the suite's `models`.",
    "tools": "Give them under the suite's `tools`.",
    "messages": "Give them in the case.",
    "input": "Give it in the case.",
}


def check_params(params: JsonObject, entry: Any, at: Location, api: str | None) -> None:
    """Refuses the keys that misroute sets itself in this API, or in any if it is not known.

    `entry` is the model or the case that has the parameters.
    """
    specs = list(APIS.values())
    if api is not None:
        specs = [APIS[api]]
    remedies = dict(_OWN_PARAMS)
    for spec in specs:
        for key, like in spec.own_params.items():
            remedies[key] = _OWN_PARAMS[like]
    for key in params.keys() & remedies:
        where = locate(entry, "params", key, default=at)
        raise InputError(f"`{key}` doesn't belong in `params`", remedies[key], where)
    for spec in specs:
        outer, inner = spec.shape.place[0], spec.shape.place[-1]
        if inner in as_object(params.get(outer)):
            where = locate(entry, "params", outer, default=at)
            raise InputError(f"`{inner}` doesn't belong in `params`", _OWN_PARAMS["tools"], where)


class CaseParams:
    """Lays cases' `params` over setups. Equal settings share a model, and so one client."""

    def __init__(self) -> None:
        self._models: dict[tuple[Model, str], Model] = {}
        self._setups: dict[tuple[Setup, str], Setup] = {}

    def apply(self, setup: Setup, params: JsonObject) -> Setup:
        """Returns the setup with the parameters, which hold after a handoff too."""
        if not params:
            return setup
        identity = (setup, compact(params))
        if identity not in self._setups:
            agents = {name: self.apply(agent, params) for name, agent in setup.agents.items()}
            model = self._model(setup.model, params)
            self._setups[identity] = replace(setup, model=model, agents=agents)
        return self._setups[identity]

    def _model(self, model: Model, params: JsonObject) -> Model:
        # Sorted, so that the order in which they are written changes nothing.
        merged = overlaid(model.settings.params, dict(sorted(params.items())))
        self._models.setdefault((model, compact(model.settings.params)), model)
        identity = (model, compact(merged))
        if identity not in self._models:
            self._models[identity] = replace(model, settings=replace(model.settings, params=merged))
        return self._models[identity]
