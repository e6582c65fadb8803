"""Where a model's requests go, with which secrets. Read from the environment, when live only."""

import json
import os
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlsplit

from misroute.core.models import Model, is_url
from misroute.core.variables import REDACTED, expand, header_problem
from misroute.providers.apis import DIALECTS
from misroute.providers.faults import Fault, FaultKind

_MASKED_KEY = re.compile(r"[\w-]{1,40}\*{4,}[\w-]*")  # as OpenAI echoes a wrong one
_SHORTEST_KEY = 8  # a shorter one is a placeholder, such as `EMPTY` or `ollama`
_SHORTEST_VALUE = 12


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    query: dict[str, str]
    headers: dict[str, str]
    key_variable: str | None
    is_default: bool  # the suite names no base_url
    secrets: tuple[str, ...]
    key_spellings: tuple[str, ...]

    def scrub_answer(self, body: str, request: str) -> str:
        """Spares what a model could say of its own accord, as that would change its answer: text
        from the request, and a header's value such as `production` or `us-east-1`."""
        for secret in self.secrets:
            is_key = secret in self.key_spellings and len(secret) >= _SHORTEST_KEY
            is_distinctive = len(secret) >= _SHORTEST_VALUE and not secret.isalpha()
            if (is_key or is_distinctive) and secret in body and secret not in request:
                body = body.replace(secret, REDACTED)
        return body

    def scrub_message(self, text: str) -> str:
        for secret in self.secrets:
            pattern = re.escape(secret)
            if len(secret) < _SHORTEST_KEY:
                pattern = rf"(?<![\w.]){pattern}(?!\w)"
            text = re.sub(pattern, REDACTED, text)
        return _MASKED_KEY.sub(REDACTED, text)


def resolve_endpoint(model: Model) -> Endpoint:
    """A key goes only where it was meant to: the API's usual one, only to the usual host."""
    settings, dialect = model.settings, DIALECTS[model.settings.api]
    secrets: list[str] = []
    usual_url = os.environ.get(f"{dialect.prefix}_BASE_URL") or dialect.default_url
    address = _expand(settings.base_url, "base_url", secrets) if settings.base_url else usual_url
    if not is_url(address):
        raise _unusable(FaultKind.NETWORK, "`base_url` is not an http or https URL", "Correct it.")
    url = urlsplit(address)
    base_url = url._replace(query="", fragment="").geturl().rstrip("/").removesuffix(dialect.path)
    headers = {"content-type": "application/json"}
    if settings.api == "messages":
        headers["anthropic-version"] = "2023-06-01"
        base_url = base_url.removesuffix("/v1") + "/v1"  # Anthropic's own SDKs leave it out
    variable = settings.api_key_env or (None if settings.base_url else f"{dialect.prefix}_API_KEY")
    key = _require(variable, "holds the key") if variable else ""
    if key:
        secrets.append(key)
        is_anthropic = settings.api == "messages"
        headers |= {"x-api-key": key} if is_anthropic else {"authorization": f"Bearer {key}"}
    for name, written in settings.headers.items():
        headers[name.lower()] = value = _expand(written, "headers", secrets).strip()
        secrets += [value, value.removeprefix("Bearer ")]
    if problem := header_problem(headers):
        raise _unusable(FaultKind.KEY, problem, "Check the key and `headers` for a bad paste.")
    query = dict(parse_qsl(url.query))
    secrets += [url.password or "", *(v for k, v in query.items() if "version" not in k)]
    return Endpoint(
        base_url,
        query,
        headers,
        variable,
        not settings.base_url,
        _spellings(secrets),
        _spellings([key]),
    )


def _expand(text: str, setting: str, secrets: list[str]) -> str:
    def look_up(variable: str) -> str:
        secrets.append(_require(variable, f"`{setting}` uses"))
        return secrets[-1]

    return expand(text, look_up)


def _require(variable: str, use: str) -> str:
    if value := os.environ.get(variable, "").strip():
        return value
    name = variable if variable.isupper() or len(variable) < 24 else "that `api_key_env` names"
    problem = f"the environment variable {name}, which {use}, is not set"
    raise _unusable(FaultKind.KEY, problem, "Set it. Replay needs no variable.")


def _unusable(kind: FaultKind, problem: str, remedy: str) -> Fault:
    return Fault(kind, problem, remedy=remedy, fatal=True)


def _spellings(secrets: list[str]) -> tuple[str, ...]:
    """Each secret as it is, and as JSON or a URL would spell it. Longest first."""
    found = set()
    for secret in filter(None, secrets):
        escaped = json.dumps(secret)[1:-1]
        found |= {secret, escaped, escaped.replace("/", "\\/"), quote(secret, safe="")}
    return tuple(sorted(found, key=lambda spelling: (-len(spelling), spelling)))
