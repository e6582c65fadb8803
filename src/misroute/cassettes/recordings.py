"""Recordings as text: vcrpy's JSON form, with our own facts under each response's `misroute` key.

vcrpy writes a cassette, and reading is a plain look-up. A journal holds the same interactions,
one a line.
"""

import contextlib
import json
import re
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple

from misroute.apis.credentials import recorded_without_credentials
from misroute.core.answers import Response
from misroute.core.jsontext import JsonObject

_FORM_ERRORS = (LookupError, TypeError, AttributeError, RecursionError)
_OUR_FACTS = re.compile(rb'"misroute":\s*\{\s*"api":\s*"\w+",\s*"sample":\s*\d')
# vcrpy's own serializer indents by four, so this tells a cassette of ours that was cut short.
_OUR_OPENING = re.compile(
    rb'\{\r?\n "version": 1,\r?\n "interactions": \[\r?\n  \{\r?\n   "request"'
)
_JOURNAL_OPENING = b'{"misroute_journal":'
_CATALOGUE_FACT = re.compile(rb'"catalogue":\s*"([0-9a-f]+)"')
_SECRETS_FACT = re.compile(rb'"secrets": \[([^\]]*)\]')


class Slot(NamedTuple):
    """A request's place in its case. Both numbers count from 0.

    A side request has the turn before which it was sent, and is told from others by its content.
    """

    sample: int
    turn: int
    side: str = ""  # a side request's digest
    call: str = ""  # for a real tool's result, the digest of a call in this turn's answer


class Conduct(StrEnum):
    """What an application did in a turn while it was recorded. A replay waits for it to again."""

    OVERLAPS = "overlaps"  # a side request was open together with the judged one
    GIVES_UP = "gives_up"  # it hung up on the judged request, or ended without one


@dataclass(frozen=True, slots=True)
class Recording:
    api: str
    url: str
    identity: str  # see Request.identity
    response: Response
    catalogue: str | None = None  # the hash of the whole catalogue, before any filter
    offered: list[str] | None = None  # what a filter left of it
    secrets: list[str] | None = None  # see Vault.names_to_record
    conduct: Conduct | None = None


def parse_cassette(data: bytes) -> dict[Slot, Recording]:
    """Returns a cassette's recordings. Raises ValueError if it is damaged."""
    try:
        return dict(map(_read_interaction, json.loads(data)["interactions"]))
    except json.JSONDecodeError as error:
        if b"<<<<<<< " in data:
            raise ValueError("a merge conflict") from None
        raise ValueError(f"not valid JSON at line {error.lineno}") from None
    except _FORM_ERRORS:
        raise ValueError("not in the form of a cassette") from None


def parse_journal(data: bytes) -> dict[Slot, Recording]:
    """Returns the last recording of each slot. A line that was torn by a kill is passed over."""
    recordings = {}
    for line in data.splitlines():
        with contextlib.suppress(ValueError, *_FORM_ERRORS):
            slot, recording = _read_interaction(json.loads(line))
            recordings[slot] = recording
    return recordings


def is_ours(data: bytes) -> bool:
    """Says whether misroute wrote this cassette or journal, even if it has been damaged since."""
    if data.lstrip().startswith(_JOURNAL_OPENING):
        return True
    try:
        return bool(parse_cassette(data))
    except ValueError:
        pass
    if b'"interactions"' in data and _OUR_FACTS.search(data):
        return True
    return _OUR_OPENING.match(data) is not None and not data.rstrip().endswith(b"\n}")


def catalogues_named(data: bytes) -> set[str]:
    """Returns the hashes of the catalogues that a cassette or a journal names, damaged or not."""
    return {found.decode() for found in _CATALOGUE_FACT.findall(data)}


def secrets_named(data: bytes) -> set[str]:
    """Returns the secrets that a cassette or a journal lists, without parsing it."""
    names = set()
    for listed in _SECRETS_FACT.findall(data):
        names.update(re.findall(r'"([^"]+)"', listed.decode(errors="replace")))
    return names


def _read_interaction(interaction: JsonObject) -> tuple[Slot, Recording]:
    request, stored = interaction["request"], interaction["response"]
    facts = stored["misroute"]
    response = Response(
        status=_checked(stored["status"]["code"], int),
        content_type=_checked(stored["headers"]["content-type"][0], str),
        body=_checked(stored["body"]["string"], str),
        recorded_at=_checked(facts["recorded_at"], str),
        latency=_checked(facts["latency"], int | float),
        server=_checked(facts.get("server"), str | None),
        in_batch=_checked(facts.get("batch", False), bool),
    )
    recording = Recording(
        api=_checked(facts["api"], str),
        url=_checked(request["uri"], str),
        identity=recorded_without_credentials(_checked(request["body"], str)),
        response=response,
        catalogue=_checked(facts.get("catalogue"), str | None),
        offered=_checked(facts.get("offered"), list | None),
        secrets=_checked(facts.get("secrets"), list | None),
    )
    if "application" in facts:
        recording = replace(recording, conduct=Conduct(facts["application"]))
    side = _checked(facts.get("side", ""), str)
    call = _checked(facts.get("call", ""), str)
    return Slot(_checked(facts["sample"], int), _checked(facts["turn"], int), side, call), recording


def _checked(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError(value)
    return value


def format_journal_entry(slot: Slot, recording: Recording) -> bytes:
    """Returns the bytes to append. The line break comes first, to close a line that was torn."""
    entry = {
        "misroute_journal": 1,
        "request": {"uri": recording.url, "body": recording.identity},
        "response": _stored_response(slot, recording),
    }
    return b"\n" + json.dumps(entry).encode()


def format_cassette(recordings: dict[Slot, Recording]) -> str:
    # Not at the top, as vcrpy loads every HTTP library that is installed, and a replay needs none.
    from vcr import request, serialize

    headers = {"content-type": "application/json"}
    requests = []
    responses = []
    for slot, recording in sorted(recordings.items()):
        body = recording.identity.encode("utf-8", "backslashreplace")
        requests.append(request.Request("POST", recording.url, body, headers))
        responses.append(_stored_response(slot, recording))
    cassette = {"requests": requests, "responses": responses}
    return str(serialize.serialize(cassette, _ReadableJson))


def _stored_response(slot: Slot, recording: Recording) -> JsonObject:
    response = recording.response
    facts: JsonObject = {
        "api": recording.api,
        "sample": slot.sample,
        "turn": slot.turn,
        "recorded_at": response.recorded_at,
        "latency": response.latency,
    }
    if response.server:
        facts["server"] = response.server
    if response.in_batch:
        facts["batch"] = True
    if slot.side:
        facts["side"] = slot.side
    if slot.call:
        facts["call"] = slot.call
    if recording.conduct:
        facts["application"] = recording.conduct.value
    if recording.catalogue is not None:
        facts["catalogue"] = recording.catalogue
    if recording.offered is not None:
        facts["offered"] = recording.offered
    if recording.secrets:
        facts["secrets"] = recording.secrets
    return {
        "status": {"code": response.status, "message": "OK" if response.status == 200 else ""},
        "headers": {"content-type": [response.content_type]},
        "body": {"string": response.body},
        "misroute": facts,
    }


class _ReadableJson:
    """A vcrpy serializer that, unlike its own, leaves Chinese readable and indents little."""

    @staticmethod
    def serialize(cassette: JsonObject) -> str:
        return json.dumps(cassette, ensure_ascii=False, indent=1) + "\n"
