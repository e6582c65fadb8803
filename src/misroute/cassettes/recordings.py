"""A cassette's text: vcrpy's JSON form, with our own facts under each response's `misroute` key.

vcrpy writes it. Reading is a plain look-up, because importing vcrpy loads every HTTP library
that is installed, and a replay has no use for them.
"""

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from misroute.core.answers import Response
from misroute.core.jsontext import JsonObject


class Slot(NamedTuple):
    """A request's place in its case. Both numbers count from 0."""

    sample: int
    turn: int


@dataclass(frozen=True, slots=True)
class Recording:
    api: str
    url: str
    identity: str  # see Request.identity
    response: Response
    catalogue: str | None  # the hash of the whole catalogue, before any filter
    offered: list[str] | None  # what a filter left of it


def parse_cassette(data: bytes) -> dict[Slot, Recording]:
    """Raises ValueError if the cassette is damaged."""
    try:
        return dict(map(_read_interaction, json.loads(data)["interactions"]))
    except json.JSONDecodeError as error:
        conflict = b"<<<<<<< " in data
        problem = "a merge conflict" if conflict else f"not valid JSON at line {error.lineno}"
        raise ValueError(problem) from None
    except (LookupError, TypeError, AttributeError, RecursionError):
        raise ValueError("not in the form of a cassette") from None


def _read_interaction(interaction: JsonObject) -> tuple[Slot, Recording]:
    request, stored = interaction["request"], interaction["response"]
    facts = stored["misroute"]
    response = Response(
        status=_checked(stored["status"]["code"], int),
        content_type=_checked(stored["headers"]["content-type"][0], str),
        body=_checked(stored["body"]["string"], str),
        recorded_at=_checked(facts["recorded_at"], str),
        latency=_checked(facts["latency"], int | float),
    )
    recording = Recording(
        api=_checked(facts["api"], str),
        url=_checked(request["uri"], str),
        identity=_checked(request["body"], str),
        response=response,
        catalogue=_checked(facts.get("catalogue"), str | None),
        offered=_checked(facts.get("offered"), list | None),
    )
    return Slot(_checked(facts["sample"], int), _checked(facts["turn"], int)), recording


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def format_cassette(recordings: dict[Slot, Recording]) -> str:
    from vcr.request import Request
    from vcr.serialize import serialize

    ordered = sorted(recordings.items())
    headers = {"content-type": "application/json"}
    requests = [
        Request("POST", each.url, each.identity.encode("utf-8", "backslashreplace"), headers)
        for _, each in ordered
    ]
    responses = [_stored_response(slot, recording) for slot, recording in ordered]
    return str(serialize({"requests": requests, "responses": responses}, _ReadableJson))


def _stored_response(slot: Slot, recording: Recording) -> JsonObject:
    response = recording.response
    facts = {
        "api": recording.api,
        **slot._asdict(),
        "recorded_at": response.recorded_at,
        "latency": response.latency,
        "catalogue": recording.catalogue,
        "offered": recording.offered,
    }
    return {
        "status": {"code": response.status, "message": "OK" if response.status == 200 else ""},
        "headers": {"content-type": [response.content_type]},
        "body": {"string": response.body},
        "misroute": {key: value for key, value in facts.items() if value is not None},
    }


class _ReadableJson:
    """A vcrpy serializer that, unlike its own, leaves Chinese readable and indents little."""

    @staticmethod
    def serialize(cassette: JsonObject) -> str:
        return json.dumps(cassette, ensure_ascii=False, indent=1) + "\n"
