"""Reads a suite's `models` and its `writer`, and lays a case's own `params` over a model's."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from misroute.apis.credentials import masked_params
from misroute.apis.table import APIS
from misroute.apis.wire import as_object
from misroute.client.defaults import DEFAULT_API, DEFAULT_MODEL
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject, compact, overlaid, without_none
from misroute.core.models import Model, ModelSettings, is_url
from misroute.core.trials import Setup
from misroute.core.vault import Vault
from misroute.files.yamlfile import locate
from misroute.suites.fields import named_entries
from misroute.suites.hosts import NamedHost
from misroute.suites.specs import ModelSpec, PriceSpec

_OWN_PARAMS = {
    "model": "Set `model` beside `params`, under the suite's `models`.",
    "stream": "Set `stream` beside `params`, under the suite's `models`.",
    "tools": "Give them under the suite's `tools`.",
    "messages": "Give them in the case.",
    "input": "Give it in the case.",
}


def read_models(
    declared: Any,
    at: Location,
    root: Path,
    vault: Vault,
    hosts: Mapping[str, NamedHost] = {},
    *,
    has_app: bool,
) -> dict[str, Model]:
    """Reads each label's settings. Beside `app`, those that it leaves out are the application's."""
    entries = named_entries(declared, at, "models")
    if (has_app or hosts) and not entries:
        entries = {"main": ({}, at)}
    if not entries:
        remedy = f"Add one, as in `main: {{model: {DEFAULT_MODEL}, api: {DEFAULT_API}}}`."
        raise InputError("the suite has no models", remedy, at)
    models = {}
    for label, (entry, label_at) in entries.items():
        has_defaults = has_app or label in hosts
        if has_defaults and entry is None:
            entry = {}
        model = _read_model(label, entry, label_at, root, vault, needs_name=not has_defaults)
        if label in hosts:
            model = _in_host(model, hosts[label])
        models[label] = model
    return models


def _in_host(model: Model, named: NamedHost) -> Model:
    """Returns the model with its host, whose model and API hold unless the label names others."""
    settings = replace(model.settings, model=model.settings.model or named.host.model)
    if "api" not in model.written:
        settings = replace(settings, api=named.host.apis[0])
    return replace(model, settings=settings, host=named)


def read_writer(entry: Any, at: Location, root: Path) -> Model | None:
    if entry is None:
        return None
    if isinstance(entry, dict) and "host" in entry:
        where = locate(entry, "host", default=at)
        raise InputError("the writer is asked directly, so it has no `host`", "Remove it.", where)
    # With a vault of its own, it sees the suite's secrets masked.
    return _read_model("writer", entry, at, root, Vault(), needs_name=True)


def _read_model(
    label: str, entry: Any, at: Location, root: Path, vault: Vault, *, needs_name: bool
) -> Model:
    settings = read_settings(entry, at, needs_name=needs_name)
    if settings.api_key_env:
        vault.learn_keys([settings.api_key_env])
    settings = replace(settings, params=masked_params(settings.params, vault))
    named_at = ""
    if settings.model:
        name_at = locate(entry, "model", default=at)
        named_at = f"{shown_path(name_at.path, root)}:{name_at.line}"
    return Model(label, settings, at, named_at, _written(entry), vault)


def _written(entry: Any) -> frozenset[str]:
    if isinstance(entry, str):
        return frozenset(["model"])
    return frozenset(without_none(entry))


def check_streams(api: str, at: Location) -> None:
    """Refuses `stream: true` for an API whose streams misroute doesn't read."""
    if not APIS[api].streams:
        problem = f"`stream: true` can't be used with `api: {api}`, whose streams are binary"
        raise InputError(problem, "Remove `stream`: the model is asked the same without it.", at)


def read_settings(entry: Any, at: Location, *, needs_name: bool = True) -> ModelSettings:
    if isinstance(entry, str):
        entry = {"model": entry}
    if isinstance(entry, dict) and "api_key" in entry:
        remedy = "Put the key in an environment variable, and name that under `api_key_env`."
        where = locate(entry, "api_key", default=at)
        raise InputError("unknown key `api_key`: a suite holds no secrets", remedy, where)
    if isinstance(entry, dict) and entry.get("price") is not None:
        PriceSpec.read(entry["price"], locate(entry, "price", default=at), "a price")
    settings = ModelSpec.read(entry, at, "a model")
    if needs_name and not settings.model:
        raise InputError("a model needs `model`", "Add `model:`.", locate(entry, default=at))
    api = None  # without a name, the model is an application's, and so may its API be
    if needs_name:
        api = settings.api
    check_params(settings.params, entry, at, api)
    if settings.stream:
        check_streams(settings.api, locate(entry, "stream", default=at))
    # Neither message repeats the value, which may be a key that was pasted in.
    if settings.api_key_env and not re.fullmatch(r"[A-Za-z_]\w*", settings.api_key_env):
        remedy = (
            "Give the variable's name alone, such as DEEPSEEK_API_KEY: no `$`, and not the key."
        )
        where = locate(entry, "api_key_env", default=at)
        raise InputError("`api_key_env` is not the name of a variable", remedy, where)
    if settings.base_url and not (settings.base_url.startswith("${") or is_url(settings.base_url)):
        remedy = "Write it in full, such as http://127.0.0.1:11434/v1."
        where = locate(entry, "base_url", default=at)
        raise InputError("`base_url` is not an http or https URL", remedy, where)
    fields = settings.model_dump(exclude={"host"})
    fields["model"] = settings.model or ""
    if settings.price:
        fields["price"] = settings.price.model_dump(exclude_none=True)
    return ModelSettings(**fields)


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
