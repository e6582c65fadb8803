"""Starts an application with misroute's address and dummy keys, and ends all its processes."""

import os
import re
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from misroute.apis.table import APIS
from misroute.core.errors import InputError, shown_path
from misroute.core.secrets import SHORTEST_SECRET, is_ordinary, is_secret_name, scrub
from misroute.core.variables import REDACTED, expand
from misroute.files.inputs import note_input
from misroute.suites.app import Application

_PROVIDER_SECRET = re.compile(
    r"(OPENAI|ANTHROPIC|CLAUDE|AZURE|GEMINI|GOOGLE|AWS|HF|HUGGING|GROQ|MISTRAL|DEEPSEEK|OPENROUTER"
    r"|XAI|COHERE|TOGETHER|FIREWORKS|REPLICATE)\w*_(KEY|KEY_ID|TOKEN|TOKEN_BEDROCK|HEADERS)"
)
_ANY_API_KEY = re.compile(r"\w*API_?KEY")
_QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LANGSMITH_TRACING": "false",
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
}


class Environment:
    """The variables and the command for one start of an application."""

    def __init__(self, app: Application, address: str, prompt: str) -> None:
        """`address` is misroute's own, such as `http://127.0.0.1:4000`."""
        self._app = app
        self._fillers = {"prompt": prompt, "url": f"{address}/v1", "python": sys.executable}
        app.vault.read_environment()
        self._own = os.environ | app.vault.stand_ins
        self.urls = _url_variables(address)
        self.variables = self._inherited() | _QUIET | _cloud_variables() | self.urls
        for name in [*_key_variables(), *sorted(app.key_variables)]:
            self.variables[name] = self._dummy(name)
        for api in APIS.values():
            if api.maker.cloud:  # with any token, its SDK refuses plain HTTP
                del self.variables[api.maker.key_variable]
        for name in ("NO_PROXY", "no_proxy"):
            others = os.environ.get(name) or os.environ.get(name.swapcase(), "")
            self.variables[name] = f"127.0.0.1,{others}".rstrip(",")
        for name, text in app.env.items():
            self.variables[name] = self._filled(text)
            if "{url}" in text:
                self.urls[name] = self.variables[name]
            else:
                app.vault.learn({name: self.variables[name]})
        self.command = [self._filled(word) for word in app.command]
        self.takes_input = "{prompt}" not in "".join([*app.command, *app.env.values()])

    def scrub(self, output: str) -> str:
        """Returns what the application printed without secrets, even those that are a word."""
        output = scrub(output)
        for name, value in self.variables.items():
            if is_secret_name(name) and len(value) >= SHORTEST_SECRET:
                output = re.sub(rf"\b{re.escape(value)}\b", REDACTED, output)
        return output

    def _inherited(self) -> dict[str, str]:
        """Returns misroute's own variables, with a dummy for every key under whatever name."""
        variables = dict(self._own)
        for name, key in self._own.items():
            is_key = _ANY_API_KEY.fullmatch(name) and len(key) >= SHORTEST_SECRET
            if not (is_key or self._is_provider_secret(name)):
                continue
            variables[name] = dummy = self._dummy(name)
            if not is_ordinary(key):
                for other, value in variables.items():
                    if not other.endswith("PATH"):
                        variables[other] = value.replace(key, dummy)
        variables.pop("PYTEST_CURRENT_TEST", None)
        return variables

    def _dummy(self, name: str) -> str:
        return self._app.vault.dummy_for(self._own.get(name, "").strip())

    def _is_provider_secret(self, name: str) -> bool:
        return name in self._app.key_variables or _PROVIDER_SECRET.fullmatch(name) is not None

    def _filled(self, text: str) -> str:
        """Expands `${VAR}`, and only then `{prompt}`, so that a prompt stays as it is."""
        expanded = expand(text, self._look_up)
        return re.sub(r"\{(prompt|url|python)\}", lambda match: self._fillers[match[1]], expanded)

    def _look_up(self, name: str) -> str:
        if self._is_provider_secret(name):
            return self._dummy(name)
        if name not in self._own:
            problem = f"the environment variable {name}, which `app` uses, is not set"
            remedy = "Set it, or use a copy of the request, saved by `misroute capture`."
            raise InputError(problem, remedy, self._app.at)
        return self._own[name]


def _key_variables() -> list[str]:
    names = []
    for api in APIS.values():
        names += [api.maker.key_variable, *api.maker.other_key_variables]
    return names


def _cloud_variables() -> dict[str, str]:
    variables: dict[str, str] = {}
    for api in APIS.values():
        if api.maker.cloud:
            variables |= api.maker.cloud.app_variables()
    return variables


def _url_variables(address: str) -> dict[str, str]:
    urls = {}
    for api in APIS.values():
        urls[api.maker.url_variable] = address + api.maker.url_suffix
        for name, suffix in api.maker.other_url_variables.items():
            urls[name] = address + suffix
        for name in api.maker.choosing_variables:
            if name in os.environ:
                urls[name] = address
    return urls


_WATCHDOG = Path(__file__).with_name("watchdog.py")
_LAST_BYTES = 16_000


@dataclass(frozen=True)
class Running:
    process: "subprocess.Popen[bytes]"
    output: IO[bytes]  # both of its streams

    def last_output(self) -> str:
        size = self.output.seek(0, os.SEEK_END)
        self.output.seek(max(0, size - _LAST_BYTES))
        return self.output.read().decode("utf-8", "replace")


@contextmanager
def started(app: Application, environment: Environment, prompt: str) -> Iterator[Running]:
    """Runs the application until the block ends. Raises InputError if it can't be started."""
    __tracebackhide__ = True  # its variables hold the environment
    for word in app.command[1:]:
        if os.path.isfile(app.cwd / word):
            note_input(app.cwd / word)
    mark = f"MISROUTE_CAPTURE_{uuid.uuid4().hex.upper()}"
    with ExitStack() as stack:
        given = stack.enter_context(tempfile.TemporaryFile())
        output = stack.enter_context(tempfile.TemporaryFile("a+b"))
        if environment.takes_input:
            given.write(prompt.encode("utf-8", "replace"))
            given.seek(0)
        afterwards = stack.enter_context(ExitStack())
        watchdog = subprocess.Popen(
            [sys.executable, "-P", _WATCHDOG, mark], stdin=subprocess.PIPE, start_new_session=True
        )
        # Leaving closes its input, and waits until it has done its work.
        stack.enter_context(watchdog)
        try:
            process = subprocess.Popen(
                environment.command,
                cwd=app.cwd,
                env=environment.variables | {mark: "1"},
                stdin=given,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise _not_started(app, error) from None
        afterwards.callback(process.wait)
        afterwards.callback(process.kill)
        assert watchdog.stdin is not None
        watchdog.stdin.write(str(process.pid).encode())
        watchdog.stdin.flush()
        yield Running(process, output)


def _not_started(app: Application, error: OSError | ValueError) -> InputError:
    if not app.cwd.is_dir():
        problem = f"the application's folder, {shown_path(app.cwd)}, does not exist"
        return InputError(problem, "Correct `cwd`. It is relative to this file.", app.at)
    reason = getattr(error, "strerror", error)
    remedy = (
        f"Correct `command`. It runs in {shown_path(app.cwd)}/ (`cwd`), with no shell, so each "
        "argument is an entry of its own."
    )
    return InputError(f"can't start `{app.command[0]}`: {reason}", remedy, app.at)
