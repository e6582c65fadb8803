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

from misroute.apis.converse.access import AMAZON
from misroute.apis.openai_shared import OPENAI
from misroute.apis.table import APIS
from misroute.core.errors import InputError, shown_path
from misroute.core.secrets import SHORTEST_SECRET, is_ordinary, is_secret_name, scrub
from misroute.core.variables import REDACTED, expand
from misroute.core.vault import DUMMY_KEY
from misroute.files.inputs import note_input
from misroute.suites.app import Application

# Besides the variable of each API's maker. Those of the first kind are given `/v1` too.
_VERSIONED_URL_VARIABLES = (
    "OPENAI_API_BASE",
    "DEEPSEEK_API_BASE",
    "OPENROUTER_API_BASE",
    "OPENROUTER_BASE_URL",
    "GROQ_API_BASE",
)
_BARE_URL_VARIABLES = (
    "ANTHROPIC_API_BASE",
    "ANTHROPIC_API_URL",
    "GROQ_BASE_URL",
    "GEMINI_API_BASE",
    "GOOGLE_VERTEX_BASE_URL",
)
# An application takes these as a choice of provider, so they are changed only where they are set.
_CHOSEN_URL_VARIABLES = ("AZURE_OPENAI_ENDPOINT", "AZURE_API_BASE")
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
        self.variables = self._inherited() | _QUIET | _aws_variables() | self.urls
        for name in [*_key_variables(), *sorted(app.key_variables)]:
            self.variables[name] = self._dummy(name)
        del self.variables[AMAZON.key_variable]  # with any token, boto3 refuses plain HTTP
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
    names = ["GOOGLE_API_KEY"]
    for api in APIS.values():
        names.append(api.maker.key_variable)
    return names


def _aws_variables() -> dict[str, str]:
    """Returns what AWS's SDKs need to start, so that they look for no real credentials."""
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION") or "us-east-1"
    return {
        "AWS_ACCESS_KEY_ID": DUMMY_KEY,
        "AWS_SECRET_ACCESS_KEY": DUMMY_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_REGION": region,
        "AWS_DEFAULT_REGION": os.environ.get("AWS_DEFAULT_REGION") or region,
    }


def _url_variables(address: str) -> dict[str, str]:
    urls = {api.maker.url_variable: address for api in APIS.values()}
    for name in (OPENAI.url_variable, *_VERSIONED_URL_VARIABLES):
        urls[name] = f"{address}/v1"
    for name in _BARE_URL_VARIABLES:
        urls[name] = address
    for name in _CHOSEN_URL_VARIABLES:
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
