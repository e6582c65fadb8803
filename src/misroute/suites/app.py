"""What a suite says under `app`: how to start its application."""

import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from misroute.apis.credentials import masked, masked_params
from misroute.apis.serving import Sent
from misroute.core.errors import InputError, Location, did_you_mean
from misroute.core.jsontext import JsonObject, map_texts, texts_in
from misroute.core.models import Model
from misroute.core.secrets import is_secret_name
from misroute.core.trials import Case
from misroute.core.variables import expand, variables_in
from misroute.core.vault import Vault
from misroute.files.disk import with_slashes
from misroute.files.dotenv import USUAL_NAMES, dotenv_files_around, dotenv_variables, read_dotenv
from misroute.files.inputs import note_input
from misroute.files.yamlfile import locate
from misroute.suites.fields import PLACEHOLDER
from misroute.suites.specs import PROBE, AppSpec, RequestSpec

CANNOT_STAND_IN = "can't stand in for the application"  # is said of an outdated `saved` capture
_GOES_WITH = {"request": "serve", "args": "function", "kwargs": "function", "python": "function"}


@dataclass(frozen=True, eq=False)
class Application:
    """How to start an application. docs/applications.md describes each key."""

    at: Location
    command: list[str]  # empty with `serve` or `function`, or if there is only a saved capture
    cwd: Path
    serve: list[str] = field(default_factory=list)
    request: RequestSpec | None = None
    function: str | None = None
    args: list[Any] = field(default_factory=list)
    kwargs: JsonObject = field(default_factory=dict)
    python: str = "{python}"
    env: dict[str, str] = field(default_factory=dict, repr=False)
    pin: dict[re.Pattern[str], str] = field(default_factory=dict)
    run: list[str] = field(default_factory=list)
    handoffs: list[str] = field(default_factory=list)
    refuses: list[str] = field(default_factory=list)  # statuses, in digits, and exceptions' names
    reply: str | None = None
    probe: str = PROBE
    sort_tools: bool = False
    per_case: bool = True
    timeout: float = 60
    saved: Path | None = None
    watch: list[str] = field(default_factory=list)
    key_variables: frozenset[str] = frozenset()  # those that hold the secrets of the suite's models
    vault: Vault = field(default_factory=Vault)
    is_host: bool = False  # then it inherits hardly any variable, and can reach nothing but models

    @property
    def can_start(self) -> bool:
        return bool(self.command or self.serve or self.function)

    @property
    def way_in(self) -> str:
        """The key that says how it starts."""
        if self.serve:
            return "serve"
        if self.function:
            return "function"
        return "command"

    @cached_property
    def placeholders(self) -> frozenset[str]:
        """The names of those that it uses, such as `prompt` and `input.plan`."""
        templates = [self.command, self.env, self.args, self.kwargs]
        if self.request:
            templates.append(self.request.model_dump())
        return frozenset(placeholders_in(templates))

    @property
    def takes_later_messages(self) -> bool:
        """Whether it can be given a further message of the same conversation."""
        return not self.command and "id" in self.placeholders

    @property
    def files(self) -> list[Path]:
        """The files that its command or its `function` names."""
        words = [*self.command[1:], *self.serve[1:]]
        if self.function:
            words.append(self.function)
        files = []
        for word in words:
            module = word.rpartition(":")[0]  # of `agent.py:answer`, or of uvicorn's `main:app`
            for name in (word, module, module.replace(".", "/") + ".py"):
                if os.path.isfile(self.cwd / name):
                    files.append(self.cwd / name)
        return files

    def hands_off(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.handoffs)

    def may_run(self, tool: str) -> bool:
        """Whether a call of this tool may reach the application."""
        return any(fnmatchcase(tool, pattern) for pattern in [*self.run, *self.handoffs])

    def masked(self, sent: Sent) -> Sent:
        """Returns the request with `${NAME}` in the place of each secret."""
        fields = masked_params(sent.fields, self.vault, "app")
        return replace(sent, tools=masked(sent.tools, self.vault, "tools"), fields=fields)

    def pinned(self, sent: Sent) -> Sent:
        """Returns the request with fixed text in the place of what changes from run to run."""
        tools = map_texts(sent.tools, self.pin_text)
        return replace(sent, tools=tools, fields=map_texts(sent.fields, self.pin_text))

    def pin_text(self, text: str) -> str:
        pieces = re.split("(⟦.*?⟧)", text)  # every second piece is a placeholder, which must stay
        for pattern, fixed in self.pin.items():
            literal = fixed.replace("\\", "\\\\")
            for index in range(0, len(pieces), 2):
                pieces[index] = pattern.sub(literal, pieces[index])
        return "".join(pieces)


def read_app(entry: Any, at: Location, models: Iterable[Model], vault: Vault) -> Application:
    if isinstance(entry, dict) and entry.get("request") is not None:
        RequestSpec.read(entry["request"], locate(entry, "request", default=at), "`request`")
    spec = AppSpec.read(entry, at, "`app`")
    _check_way_in(spec, entry, at)
    pin = {}
    for pattern, text in spec.pin.items():
        try:
            pin[re.compile(pattern)] = text
        except re.error as error:
            problem = f"`{pattern}` under `pin` is no regular expression: {error}"
            remedy = "Correct it, and keep it in single quotes."
            raise InputError(problem, remedy, locate(entry, "pin", pattern, default=at)) from None
    folder = at.path.parent
    saved = None
    if spec.saved:
        saved = folder / with_slashes(spec.saved)
    cwd = (folder / with_slashes(spec.cwd)).resolve()
    args = spec.args or []
    if spec.function and spec.args is None and "prompt" not in placeholders_in(spec.kwargs):
        args = ["{prompt}"]
    settings = dict(spec)
    settings.update(
        cwd=cwd,
        function=spec.function and with_slashes(spec.function),
        args=args,
        python=with_slashes(spec.python or "{python}"),
        pin=pin,
        saved=saved,
    )
    app = Application(at, key_variables=frozenset(_key_variables(models)), vault=vault, **settings)
    _check_placeholders(app, entry)
    _learn_secrets(app)
    for path in app.files:
        note_input(path)
    return app


def placeholders_in(template: Any) -> list[str]:
    """Returns the names of the placeholders in the texts of a JSON value."""
    names: list[str] = []
    for text in texts_in(template):
        names += PLACEHOLDER.findall(expand(text, lambda _: ""))
    return names


def input_value(case_input: JsonObject, placeholder: str) -> Any:
    """Returns what `input.user.plan` stands for. Raises KeyError if the case lacks it."""
    value: Any = case_input
    for key in placeholder.split(".")[1:]:
        if not isinstance(value, dict):
            raise KeyError(key)
        value = value[key]
    return value


def check_inputs(app: Application, entry: Any, cases: Sequence[Case]) -> None:
    """Refuses an `{input.x}` for which a case has no value."""
    for name in sorted(app.placeholders):
        if not name.startswith("input."):
            continue
        lacking = []
        for case in cases:
            try:
                input_value(case.input, name)
            except KeyError:
                lacking.append(case)
        if not lacking:
            continue
        key = name.removeprefix("input.")
        used_at = _place_of(name, entry, app.at)
        if len(lacking) < len(cases):
            problem = f"this case has no `{key}` under `input`, and {used_at} uses `{{{name}}}`"
            raise InputError(problem, f"Add `{key}` to the case's `input`.", lacking[0].at)
        hint = did_you_mean(key, cases[0].input)
        remedy = f"{hint} Correct the name, or add `{key}` to each case's `input`.".lstrip()
        raise InputError(f"`app` uses `{{{name}}}`, which no case has", remedy, used_at)


def _place_of(placeholder: str, value: Any, at: Location) -> Location:
    """Returns the first line on which a placeholder is written."""
    members: Iterable[tuple[Any, Any]] = ()
    if isinstance(value, dict):
        members = value.items()
    elif isinstance(value, list):
        members = enumerate(value)
    for key, member in members:
        if placeholder in placeholders_in(member) or member == {placeholder: None}:
            return _place_of(placeholder, member, locate(value, key, default=at))
    return at


def _check_way_in(spec: AppSpec, entry: Any, at: Location) -> None:
    """Refuses all but one of `command`, `serve` and `function`, with the keys that go with it."""
    ways = [key for key in ("command", "serve", "function") if getattr(spec, key)]
    if not ways and not spec.saved:
        remedy = 'Say how to start it, as in `command: [node, agent.js, "{prompt}"]`.'
        raise InputError("`app` needs `command`, `serve` or `function`", remedy, at)
    if len(ways) > 1:
        problem = f"`app` has both `{ways[0]}` and `{ways[1]}`"
        raise InputError(problem, "Keep one of them.", locate(entry, ways[1], default=at))
    for key, way in _GOES_WITH.items():
        if getattr(spec, key) and way not in ways:
            problem = f"`{key}` goes with `{way}`, which `app` doesn't have"
            raise InputError(problem, f"Remove `{key}`.", locate(entry, key, default=at))
    if spec.serve and spec.request is None:
        remedy = 'Say how it takes a prompt: `request: {path: /chat, json: {message: "{prompt}"}}`.'
        raise InputError("`serve` needs `request`", remedy, locate(entry, "serve", default=at))
    if spec.request and spec.request.form and spec.request.json_body is not None:
        where = locate(entry, "request", "form", default=at)
        raise InputError("`request` has both `json` and `form`", "Keep one of them.", where)
    if spec.request and "://" in spec.request.path.partition("?")[0]:
        remedy = "Give only the route, such as /chat. misroute picks the address."
        where = locate(entry, "request", "path", default=at)
        raise InputError("`path` is a whole address", remedy, where)
    if spec.function and not re.fullmatch(r".+:\w+(\.\w+)*", spec.function):
        remedy = "Write it as agent.py:answer, package.module:answer or agent.py:graph.invoke."
        where = locate(entry, "function", default=at)
        raise InputError(f"`{spec.function}` names no function", remedy, where)


def _check_placeholders(app: Application, entry: Any) -> None:
    """Refuses a `serve` or a `function` that would not be given each case's own values."""
    if not (app.serve or app.function):
        return
    way, given = "function", "args"
    if app.serve:
        way, given = "serve", "request"
    for name in placeholders_in([app.serve, app.env]):
        if name not in ("url", "port", "python"):
            problem = f"`{way}` starts once for all cases, so it can't start with `{{{name}}}`"
            raise InputError(problem, f"Move that to `{given}`.", _place_of(name, entry, app.at))
    if "prompt" not in app.placeholders:
        problem = f"`{given}` has no `{{prompt}}`, so the application would never be given one"
        remedy = 'Write "{prompt}" where the user\'s message belongs.'
        raise InputError(problem, remedy, locate(entry, given, default=app.at))


def _learn_secrets(app: Application) -> None:
    """Tells the vault of the `.env` files around the application's folder, and its script's."""
    vault = app.vault
    folders = [app.cwd]
    for path in app.files:
        folders.append(path.parent.resolve())
    for folder in dict.fromkeys(folders):
        for variables in dotenv_variables(folder):
            vault.learn(variables)
        for path in dotenv_files_around(folder):
            vault.learn(read_dotenv(path), are_set=path.name in USUAL_NAMES)
    settings = dict(app.env)
    if app.request:
        settings |= app.request.headers
    for name, text in settings.items():
        if is_secret_name(name):
            vault.learn_keys(variables_in(text))


def _key_variables(models: Iterable[Model]) -> set[str]:
    """Returns the variables in which the models' settings look for a secret."""
    names = set()
    for model in models:
        if model.settings.api_key_env:
            names.add(model.settings.api_key_env)
        for value in model.settings.headers.values():
            names.update(variables_in(value))
        names.update(variables_in((model.settings.base_url or "").partition("?")[2]))
    return names
