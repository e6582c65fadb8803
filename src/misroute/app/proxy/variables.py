"""The variables that send an application's requests to misroute, and what each of them replaced."""

import json
import os
import re
import sys
from collections import ChainMap
from collections.abc import Mapping
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from misroute.apis.spec import Maker
from misroute.apis.table import APIS
from misroute.core.errors import InputError
from misroute.core.jsontext import digest, only
from misroute.core.models import is_url
from misroute.core.secrets import SHORTEST_SECRET, is_ordinary, is_secret_name, scrub, spellings
from misroute.core.variables import REDACTED, copy_of_environment, expand
from misroute.core.vault import DUMMY_KEY
from misroute.files.dotenv import dotenv_variables
from misroute.suites.app import Application
from misroute.suites.hosts import SYSTEM_VARIABLES

_PROVIDER_SECRET = re.compile(
    r"(OPENAI|ANTHROPIC|CLAUDE|AZURE|GEMINI|GOOGLE|AWS|HF|HUGGING|GROQ|MISTRAL|DEEPSEEK|OPENROUTER"
    r"|XAI|COHERE|TOGETHER|FIREWORKS|REPLICATE)\w*_(KEY|KEY_ID|TOKEN|TOKEN_BEDROCK|HEADERS)"
)
_ANY_API_KEY = re.compile(r"\w*API_?KEY")
_MODEL_KEY = re.compile(
    r"(AZURE|AZURE_OPENAI|GROQ|MISTRAL|DEEPSEEK|OPENROUTER|XAI|COHERE|TOGETHER|FIREWORKS)_API_KEY"
)
_QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "LANGFUSE_TRACING_ENABLED": "false",
    "LOGFIRE_SEND_TO_LOGFIRE": "false",
    "OTEL_SDK_DISABLED": "true",
    "ANONYMIZED_TELEMETRY": "false",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "DO_NOT_TRACK": "1",
    "PYTHONUNBUFFERED": "1",  # or what it printed would be lost when it is ended
    "PYTHONHASHSEED": "0",  # so that a set of tools has one order
}
_PROXY_VARIABLES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
_PRELOADS = Path(__file__).with_name("preloads")
_MAKERS = [api.maker for name, api in APIS.items() if name != "responses"]  # each once
_CHOOSING = ChainMap(*[dict(maker.choosing_variables) for maker in _MAKERS])
_COMPANIONS = set(chain.from_iterable(_CHOOSING.values()))


class Address(NamedTuple):
    """What a variable that names misroute would have named."""

    url: str  # empty if only a replay's stand-in is there
    suffix: str = ""  # what the variable has after misroute's own address
    maker: Maker | None = None
    is_default: bool = False


class Variables:
    """Holds secrets, so it has no repr."""

    def __init__(self, app: Application, authority_variables: Mapping[str, str]) -> None:
        self._app = app
        self.is_cut_off = app.is_host  # from all but models
        self._authority_variables = authority_variables
        app.vault.read_environment()
        environment = copy_of_environment()
        self._own = environment | app.vault.stand_ins
        if app.is_host:
            self._own = only(environment, SYSTEM_VARIABLES)
        # What the application would have on its own. It loads no `.env` over what is set.
        self.meant: dict[str, str] = {}
        for found in dotenv_variables(app.cwd):
            self.meant = found | self.meant
        self.meant |= environment
        for name, text in app.env.items():
            if "{url}" not in text:
                self.meant[name] = expand(text, lambda name: environment.get(name, ""))
        for name in _COMPANIONS & self._own.keys() & self.meant.keys():
            self._own[name] = self.meant[name]  # a stand-in would be sent to the provider
        self._in_files = self.meant.keys() - self._own.keys() - app.env.keys()
        self._names: dict[str, str] = {}  # the variable, by its stand-in
        self._keys: dict[str, str] = {}  # the real key or "", likewise
        self._model_keys = set(app.key_variables)
        self.addresses = self._find_addresses()
        self._common = self._inherited() | _QUIET | self._provider_keys()
        for name, text in app.env.items():
            if "{url}" not in text and "{prompt}" not in text:
                app.vault.learn({name: self.fill(text, {})})

    def for_process(self, url: str, fillers: Mapping[str, str]) -> dict[str, str]:
        """Returns the environment of a process for which misroute listens at this URL."""
        variables = self._common | {"NO_PROXY": "", "no_proxy": ""}
        for name, text in self._app.env.items():
            variables[name] = self.fill(text, {"url": f"{url}/v1", **fillers})
            if name.upper() == "NO_PROXY":
                variables[name.swapcase()] = variables[name]
        for name, address in self.addresses.items():
            variables[name] = f"{url}/~{name}{address.suffix}"
        for name in _PROXY_VARIABLES:
            variables[name] = variables[name.lower()] = url
        variables |= self._authority_variables
        variables["NODE_USE_ENV_PROXY"] = "1"
        preload = json.dumps(str(_PRELOADS / "node.cjs"), ensure_ascii=False)
        options = variables.get("NODE_OPTIONS", "")
        variables["NODE_OPTIONS"] = f"--require {preload} {options}".rstrip()
        folders = [str(_PRELOADS), variables.get("PYTHONPATH")]
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, folders))
        return variables

    def fill(self, text: str, fillers: Mapping[str, str]) -> str:
        """Expands `${VAR}`, and only then `{prompt}`, so that a prompt stays as it is."""
        values = {"python": sys.executable, **fillers}
        expanded = expand(text, self._look_up)
        return re.sub(r"\{([^{}]+)\}", lambda found: values.get(found[1], found[0]), expanded)

    def scrub(self, output: str) -> str:
        """Returns what the application printed without secrets, even those that are a word."""
        output = scrub(output)
        for name, value in [*self._common.items(), *self.meant.items()]:
            if is_secret_name(name) and len(value) >= SHORTEST_SECRET:
                output = re.sub(rf"\b{re.escape(value)}\b", REDACTED, output)
        return output

    def keys_in(self, text: str) -> dict[str, str]:
        """Returns the real key, or an empty text, for each variable whose stand-in is in a text."""
        keys = {}
        if "misroute-" in text:
            for stand_in, name in list(self._names.items()):
                if any(spelling in text for spelling in _spellings(stand_in)):
                    keys[name] = self._keys[stand_in]
        return keys

    def is_model_key(self, name: str) -> bool:
        return name in self._model_keys or _MODEL_KEY.fullmatch(name) is not None

    def with_keys(self, text: str, *, for_model: bool) -> str:
        """Puts real keys in the place of stand-ins. A model's key goes to models only."""
        if "misroute-" not in text:
            return text
        for stand_in, name in list(self._names.items()):
            key = self._keys[stand_in]
            if key and stand_in[-8:] in text and (for_model or not self.is_model_key(name)):
                for spelling, real in zip(spellings(stand_in), spellings(key), strict=True):
                    text = text.replace(spelling, real)
        return text

    def put_back(self, body: str) -> str:
        """Returns a recorded response with each secret as the application has it."""
        if "${" not in body:
            return body
        body = self._app.vault.as_held(body)
        for stand_in, key in list(self._keys.items()):
            if key and not is_ordinary(key):
                body = body.replace(json.dumps(key)[1:-1], json.dumps(stand_in)[1:-1])
        return body

    def note_used(self, names: list[str], request: str) -> None:
        """Has a replay set those of a request's variables that the application would lack.

        `request` is its address and its headers, which show what it took from a `.env` file.
        """
        needed = set(names)
        for name in self._in_files:
            value = self.meant[name].strip().rstrip("/")
            is_candidate = name in _CHOOSING or is_secret_name(name)
            if is_candidate and len(value) >= SHORTEST_SECRET and value in request:
                needed.add(name)
        for name in _CHOOSING.keys() & needed:
            needed.update(_CHOOSING[name])
        for maker in _MAKERS:
            needed -= {maker.key_variable, *maker.other_key_variables, *maker.url_variables}
        needed -= {*self._app.key_variables, *self._app.env}
        self._app.vault.note_needed(name for name in needed if self.meant.get(name))

    def _find_addresses(self) -> dict[str, Address]:
        addresses = {}
        for maker in _MAKERS:
            usual = maker.url_variables[maker.url_variable]
            for name, default in maker.url_variables.items():
                url = self.meant.get(name)
                if not url and default == usual:
                    url = self.meant.get(maker.url_variable)
                addresses[name] = _address(url or default, maker, is_default=not url)
            # Set, the usual variable would win over the one that the user has chosen.
            alike = [name for name, default in maker.url_variables.items() if default == usual]
            if not self.meant.get(maker.url_variable) and any(map(self.meant.get, alike)):
                del addresses[maker.url_variable]
            for name, prefix in maker.clashing_variables.items():
                is_needed = self.meant.get(name) or self._own.get(name)
                if not is_needed and any(
                    each.startswith(prefix) for each in self.meant | self._own
                ):
                    del addresses[name]
            for name in maker.choosing_variables:
                if name in self._own or name in self._app.env:
                    addresses[name] = _address(self.meant.get(name, ""), maker)
        for name, text in self._app.env.items():
            if text == "{url}" and is_url(self.meant.get(name, "")):
                addresses[name] = Address(self.meant[name].strip(), "/v1")
            elif "{url}" in text or not text:
                addresses.pop(name, None)
        return addresses

    def _inherited(self) -> dict[str, str]:
        """Returns misroute's own variables, with a stand-in for every key under whatever name."""
        variables = dict(self._own)
        for name, key in self._own.items():
            is_key = _ANY_API_KEY.fullmatch(name) and len(key) >= SHORTEST_SECRET
            if not (is_key or self._is_provider_secret(name)):
                continue
            variables[name] = stand_in = self._stand_in(name, key)
            if not is_ordinary(key):
                for other, value in variables.items():
                    if not other.endswith("PATH"):
                        variables[other] = value.replace(key, stand_in)
        for maker in _MAKERS:
            if maker.cloud:  # with any token, its SDK refuses plain HTTP
                variables.pop(maker.key_variable, None)
        variables.pop("PYTEST_CURRENT_TEST", None)
        return variables

    def _provider_keys(self) -> dict[str, str]:
        """Returns a stand-in for each key that an SDK wants, whether or not the key is set."""
        variables = {}
        for name in sorted(self._app.key_variables):
            variables[name] = self._stand_in(name, self._key(name))
        for maker in _MAKERS:
            names = [maker.key_variable, *maker.other_key_variables]
            self._model_keys.update(names)
            if maker.cloud:
                variables.pop(maker.key_variable, None)
                for name, value in maker.cloud.app_variables().items():
                    variables[name] = value
                    if value != DUMMY_KEY:
                        variables[name] = self.meant.get(name) or value
                continue
            any_key = next(filter(None, map(self._key, names)), "")
            for name in names:
                variables[name] = self._stand_in(name, self._key(name) or any_key)
        return variables

    def _key(self, name: str) -> str:
        if name in self._app.env:
            return self._own.get(name, "")
        return self.meant.get(name) or self._own.get(name, "")

    def _stand_in(self, name: str, key: str) -> str:
        key = key.strip()
        stand_in = self._app.vault.dummy_for(key)
        if stand_in == DUMMY_KEY:
            stand_in += f"-for-{digest(name)}"
        if stand_in == key:  # a replay's stand-in, for a key that may not be set here
            key = self.meant.get(name, "").strip()
        self._keys[stand_in] = key
        if stand_in not in self._names or self.is_model_key(name):
            self._names[stand_in] = name
        return stand_in

    def _is_provider_secret(self, name: str) -> bool:
        return name in self._app.key_variables or _PROVIDER_SECRET.fullmatch(name) is not None

    def _look_up(self, name: str) -> str:
        if self._is_provider_secret(name):
            return self._stand_in(name, self._own.get(name, ""))
        if name not in self._own:
            problem = f"the environment variable {name}, which `app` uses, is not set"
            remedy = "Set it, or use a copy of the request, saved by `misroute capture`."
            raise InputError(problem, remedy, self._app.at)
        return self._own[name]


@lru_cache(maxsize=1024)
def _spellings(stand_in: str) -> frozenset[str]:
    return frozenset(spellings(stand_in))


def _address(url: str, maker: Maker, *, is_default: bool = False) -> Address:
    url = url.strip()
    suffix = ""
    if url.partition("?")[0].rstrip("/").endswith("/v1"):
        suffix = "/v1"
    return Address(url, suffix, maker, is_default)
