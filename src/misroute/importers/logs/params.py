"""Which of a logged request's parameters a suite keeps, and what other APIs call them.

Only the keys that are named here are taken, as others may hold a secret or name a user.
"""

import re
from contextlib import suppress
from typing import Any

from misroute.apis.table import APIS
from misroute.apis.wire import as_object
from misroute.core.jsontext import JsonObject, only, without_none
from misroute.core.tool import Api
from misroute.files.jsonfile import parse_json
from misroute.importers.logs.exchanges import decoded, dig

_OF_MODEL: dict[str, Any] = {
    "temperature": int | float,
    "top_p": int | float,
    "top_k": int,
    "seed": int,
    "parallel_tool_calls": bool,
    "reasoning_effort": str,
    "reasoning": dict,
    "thinking": dict,
}
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_TYPES = _OF_MODEL | dict.fromkeys(_LIMITS, int) | {"stop": str | list, "stop_sequences": list}
_TYPES |= {"tool_choice": str | dict, "response_format": dict, "text": dict}


def typed(fields: JsonObject) -> JsonObject:
    """Gives parameters that were logged as text their types. Those that then lack them go."""
    params = dict(fields)
    for key in only(fields, _TYPES):
        value: Any = decoded(params.pop(key))
        if isinstance(value, str) and not isinstance(value, _TYPES[key]):
            with suppress(ValueError):
                value = parse_json(value.lower())
        if isinstance(value, dict):
            value = without_none(value)
        is_unset = value in ("", "null", "None", {}, [])
        is_no_limit = key in _LIMITS and value in (0, -1)
        if isinstance(value, _TYPES[key]) and not (is_unset or is_no_limit):
            params[key] = value
    return params


def in_chat_terms(traced: JsonObject) -> JsonObject:
    """Returns the parameters that a tracer lists beside a request, as Chat Completions has them."""
    params = {}
    for key, value in without_none(traced).items():
        params[re.sub("(?<=[a-z])(?=[A-Z])", "_", key).lower()] = value
    params = typed(params)
    for key, alias in (("max_tokens", "max_output_tokens"), ("stop", "stop_sequences")):
        if alias in params:
            params.setdefault(key, params[alias])
    if params.get("tool_choice") == {"type": "required"}:
        params["tool_choice"] = "required"
    if params.get("top_p") == 1:  # the default, which tracers log although it was not sent
        del params["top_p"]
    return params


def model_params(fields: JsonObject) -> JsonObject:
    """Returns the parameters that a suite gives its model, if all requests agree on them."""
    return only(fields, _OF_MODEL)


def case_params(fields: JsonObject, api: Api) -> JsonObject:
    """Returns the parameters that belong to one request, as they shape its answer."""
    params = {}
    for key in APIS[api].logged.case_params:
        value = fields.get(key)
        if key == "toolConfig":
            value = dict(as_object(value))
            value.pop("tools", None)
        if value and value not in ("auto", {"type": "auto"}):
            params[key] = value
    return params


def choice_of(params: JsonObject) -> str:
    """Returns how free the model was: `auto`, `required`, or `fixed` on one tool or on none."""
    gemini = as_object(dig(params, "toolConfig", "functionCallingConfig"))
    choice = params.get("tool_choice") or gemini.get("mode") or "auto"
    if converse := as_object(dig(params, "toolConfig", "toolChoice")):
        choice = next(iter(converse))
    if isinstance(choice, dict):
        allowed = as_object(choice.get("allowed_tools")) or choice
        choice = allowed.get("mode") or choice.get("type")
    choice = str(choice).lower()
    if choice in ("auto", "validated", "mode_unspecified"):
        return "auto"
    names = gemini.get("allowedFunctionNames")
    if choice in ("required", "any") and not (isinstance(names, list) and len(names) == 1):
        return "required"
    return "fixed"


def translated(params: JsonObject, source: Api, target: Api) -> tuple[JsonObject, list[str]]:
    """Returns the parameters as another API takes them, and the keys that it has no word for."""
    if source == target:
        return params, []
    rest = dict(params)
    if "max_completion_tokens" in rest:
        rest["max_tokens"] = rest.pop("max_completion_tokens")
    result: JsonObject = {}
    old_places = APIS[source].logged.sampling_params
    for old, new in zip(old_places, APIS[target].logged.sampling_params, strict=True):
        if (value := _take(rest, old)) is not None:
            holder, _, key = new.rpartition(".")
            if holder:
                result.setdefault(holder, {})[key] = value
            else:
                result[key] = value
    choice = choice_of(params)
    if choice == "required":
        result |= APIS[target].logged.any_tool_params
    elif choice == "fixed":
        result["tool_choice"] = "none"  # such a request never becomes a case
    rest.pop("tool_choice", None)
    rest.pop("toolConfig", None)
    schema = as_object(dig(rest, "response_format", "json_schema", "schema"))
    if schema and (asking := APIS[target].json_params(schema)):
        result |= asking
        del rest["response_format"]
    return result, [key for key, value in rest.items() if value]


def _take(params: JsonObject, place: str) -> Any:
    """Removes a value and returns it. An object that held it is copied first."""
    holder, _, key = place.rpartition(".")
    if holder:
        params[holder] = dict(as_object(params.get(holder)))
        params = params[holder]
    return params.pop(key, None)
