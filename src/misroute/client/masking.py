"""Puts a suite's secrets back into a request as it is sent, and masks them in the response."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from misroute.apis import wire
from misroute.apis.faults import FaultKind, lasting
from misroute.core.jsontext import compact
from misroute.core.secrets import Finder, placeholder
from misroute.core.vault import UnsetError, Vault

_EVENT_DATA = re.compile(r"^(data: ?)(\{.*\})(?=\r?$)", re.M)
_Place = tuple[dict[str, Any], str]  # an object, and the key of a text in it


def with_secrets(payload: str, vault: Vault) -> str:
    """Returns a request's body as the model is to get it. Raises Fault if a variable is not set."""
    if not vault.is_used or not vault.names_in(payload):
        return payload
    body = json.loads(payload)
    try:
        return compact({key: _put_back(value, vault, key) for key, value in body.items()})
    except UnsetError as error:
        problem = f"the environment variable {error}, which the request holds, is not set"
        raise lasting(FaultKind.KEY, problem, "Set it. Replay needs no variable.") from None


def _put_back(value: Any, vault: Vault, parameter: str, key: str = "") -> Any:
    if isinstance(value, dict):
        return {key: _put_back(item, vault, parameter, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_put_back(item, vault, parameter) for item in value]
    if isinstance(value, str):
        return vault.put_back(value, parameter, is_json=key == "arguments")
    return value


def without_secrets(body: str, finder: Finder) -> str:
    """Returns a response's body with `${NAME}` for each secret, even one that a stream splits."""
    body = finder.mask(body)
    if not finder.names or not wire.is_stream(body):
        return body
    events = {}  # by where each starts
    channels: dict[tuple[Any, ...], list[_Place]] = defaultdict(list)
    for line in _EVENT_DATA.finditer(body):
        try:
            events[line.start()] = json.loads(line[2])
            for channel, place in _texts(events[line.start()], ()):
                channels[channel].append(place)
        except (ValueError, RecursionError):
            continue  # the reader says what is wrong with it
    if not sum(_mask_across(places, finder) for places in channels.values()):
        return body

    def rewritten(line: re.Match[str]) -> str:
        if line.start() not in events:
            return line[0]
        return line[1] + json.dumps(events[line.start()])

    return _EVENT_DATA.sub(rewritten, body)


def _texts(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], _Place]]:
    """Yields each text in an event, after a path that the next part of that text has too."""
    if isinstance(value, list):
        for item in value:
            yield from _texts(item, path)
    elif isinstance(value, dict):
        path = (*path, str(value.get("index") or value.get("output_index") or 0))
        for key, item in value.items():
            if isinstance(item, str):
                yield (*path, key), (value, key)
            else:
                yield from _texts(item, (*path, key))


def _mask_across(places: list[_Place], finder: Finder) -> int:
    """Masks the secrets in the parts of one text, each where it starts. Returns their number."""
    whole = "".join(holder[key] for holder, key in places)
    secrets = finder.find(whole)
    if secrets:
        letters = list(whole)
        for found in secrets:
            rest = [""] * (len(found[0]) - 1)
            letters[found.start() : found.end()] = [placeholder(finder.names[found[0]]), *rest]
        start = 0
        for holder, key in places:
            end = start + len(holder[key])
            holder[key] = "".join(letters[start:end])
            start = end
    return len(secrets)
