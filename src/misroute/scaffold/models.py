"""Chooses the model of a new suite, and says what the user should know about a model."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from misroute.apis.table import APIS
from misroute.client.defaults import DEFAULT_API, DEFAULT_HOST, DEFAULT_MODEL, RETIRED_MODELS
from misroute.client.endpoint import is_signed, key_variable
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.core.models import ModelSettings, is_url
from misroute.scaffold.typed_secrets import refuse_secrets
from misroute.suites.models import read_settings


@dataclass(frozen=True)
class ModelOptions:
    """What the user has said about the model. The fields are the keys of a suite's model."""

    model: str | None = None
    api: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None

    def __post_init__(self) -> None:
        refuse_secrets(self.base_url, "--base-url")

    def given(self) -> JsonObject:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class NewModel:
    declared: JsonObject  # as the suite will hold it
    settings: ModelSettings  # with what an application gives
    missing_key: str | None  # the variable that must be set before recording
    notes: list[str]


def choose_model(options: ModelOptions, logged: JsonObject | None = None) -> NewModel:
    """Returns the model that the options name, or else the logged one, or else the default.

    `logged` is what an import found of `model`, `api` and `params`. Without `api`, it is `chat`.
    """
    notes = []
    logged = logged or {}
    logged_api = logged.get("api", "chat")
    if "api" in logged and options.api is None and options.model != DEFAULT_MODEL:
        options = replace(options, api=logged_api)
    if "model" in logged and options.model in (None, logged["model"]):
        declared = logged | options.given()
        if "params" in declared and options.api not in (None, logged_api):
            names = ", ".join(declared.pop("params"))
            notes.append(
                f"Left out, as they were logged for `api: {logged_api}`: the params {names}."
            )
    elif options.model is None:
        declared = _default_model(options)
    else:
        declared = options.given()
        if options.model == DEFAULT_MODEL and _is_default_host(options.base_url):
            declared = _default_model(options)

    if options.model is None and "model" not in logged and not _is_default_host(options.base_url):
        notes.append(
            f"Without --model, the suite names {DEFAULT_MODEL}. If your server has another "
            "model, change `model` in the suite."
        )
    return new_model(declared, _read(declared), *notes)


def new_model(declared: JsonObject, settings: ModelSettings, *notes: str) -> NewModel:
    model = NewModel(declared, settings, _missing_key(settings), list(notes))
    if retired := retirement_notice(settings):
        model.notes.append(f"{retired}.")
    return model


def retirement_notice(settings: ModelSettings) -> str | None:
    """Returns a sentence that names the model's successor, if its provider has retired it."""
    maker = APIS[settings.api].maker
    url = settings.base_url or os.environ.get(maker.url_variable) or maker.default_url
    successor = RETIRED_MODELS.get((_host(url), settings.model))
    if successor is None:
        return None
    notice = f"{settings.model} is reported to be retired; its successor is {successor.model}"
    if successor.api:
        notice += f", with `api: {successor.api}`"
    return notice


def _default_model(options: ModelOptions) -> JsonObject:
    """Returns the default model, with the options that were given.

    Only its maker gets the default API: many other servers speak nothing but Chat Completions.
    """
    declared = {"model": DEFAULT_MODEL}
    if _is_default_host(options.base_url):
        declared["api"] = DEFAULT_API
    declared |= options.given()

    if options.model is None and options.base_url is None:
        api = _read(declared).api
        if not _is_default_host(APIS[api].maker.default_url):
            problem = f"--api {api} is not served by the maker of the default, {DEFAULT_MODEL}"
            raise InputError(problem, "Name a model with --model.")
    return declared


def _is_default_host(base_url: str | None) -> bool:
    return base_url is None or _host(base_url) == DEFAULT_HOST


def _host(url: str) -> str:
    """Returns the URL's host in lower case, or "" if it has none, as with `${URL}`."""
    if not is_url(url):
        return ""
    return urlsplit(url).hostname or ""


def _read(declared: JsonObject) -> ModelSettings:
    """Reads the settings as the suite will. An error names no file, as there is none yet."""
    try:
        return read_settings(declared, Location(Path()))
    except InputError as error:
        raise InputError(error.problem, error.remedy) from None


def _missing_key(settings: ModelSettings) -> str | None:
    variable = key_variable(settings)
    if variable is None or os.environ.get(variable):
        return None
    cloud = APIS[settings.api].maker.cloud
    if cloud and is_signed(settings) and any(map(os.environ.get, cloud.credential_variables)):
        return None
    return variable
