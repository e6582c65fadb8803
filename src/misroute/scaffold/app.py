"""Tries the application that `init --app` names, and says what its new suite should hold."""

import math
import re
import shlex
import sys
import tempfile
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from misroute.apis.serving import RawRequest, Sent
from misroute.apis.template import with_placeholders
from misroute.app.agents import sent_catalogue
from misroute.app.framing import UNSEEN_KEYS
from misroute.app.launch.running import Running
from misroute.app.looking import Look, look, look_for_tools
from misroute.app.proxy.exchanges import Exchange
from misroute.app.stand_ins import stand_in
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.jsontext import JsonObject, compact, map_texts, readable, without
from misroute.core.models import Model
from misroute.core.text import count, shorten
from misroute.core.vault import Vault
from misroute.files.disk import read_text
from misroute.files.dotenv import dotenv_variables
from misroute.scaffold.app_options import AppOptions, typed_keys
from misroute.scaffold.models import ModelOptions, NewModel, new_model
from misroute.scaffold.pins import Surroundings, find_variation
from misroute.suites.app import Application, read_app
from misroute.suites.models import read_models

_LIKE_A_HANDOFF = re.compile(r"(?i)(transfer|hand_?off|delegate)[_-]?to|hand_?off")
_LIKE_AN_AGENT = re.compile(
    r"(?i)^(ask|consult|delegate)(?![_-]?(the_)?(user|human|customer|for|clarif|question|confirm))"
    r"([_-]|(?-i:[A-Z])|$)|^(?!.*human).*[_-](agent|expert|specialist|assistant)$"
)
_PORT_PATIENCE = 3  # seconds
_SIDE_ANSWERS = (
    "In a test the model answers such requests, and your application acts on the answers,\n"
    "so point it at test data."
)


@dataclass(frozen=True)
class NewApp:
    declared: JsonObject  # the value of the suite's `app`
    catalogue: Catalogue  # of its first agent; empty if that was not reached
    model: NewModel
    case_input: JsonObject  # a made-up value for each "{input.NAME}"
    suggested: dict[str, list[str]]  # tools for `handoffs`, `run` and `allow`; none has been called
    notes: list[str]


@dataclass
class _Sample:
    """One run of the harmless prompt."""

    look: Look
    at_start: list[Sent | RawRequest] = field(default_factory=list)


def load_app(given: AppOptions, options: ModelOptions, suite: Path, root: Path) -> NewApp:
    """Starts the application just as the suite will. The suite's folder must exist."""
    at = Location(suite)
    try:
        declared = typed_keys(given)
        declared["cwd"] = shown_path(Path(declared.get("cwd", ".")).resolve(), suite.parent)
        vault = Vault(dotenv_variables(root))
        label = read_models({"main": options.given()}, at, root, vault, has_app=True)["main"]
        app = read_app(declared, at, [label], vault)
    except InputError as error:  # the suite is not written yet, so it is no place to look
        raise InputError(error.problem, error.remedy) from None
    case_input = _example_input(app)
    try:
        first, second = _run_twice(app, case_input, is_patient="timeout" in declared)
        catalogue = Catalogue([])
        if first.look.main:
            catalogue = sent_catalogue(app.masked(first.look.main), at)
    except InputError as error:
        raise InputError(error.problem, _remedy_for_init(error, given, app)) from None

    model = _model(label, options, first.look)
    suggested = _suggested(app, catalogue, first.look)
    notes = [_summary(app, catalogue, first.look, model)]
    notes += _fix_what_varies(declared, app, first, second, root)
    notes += _suggestions(suggested)
    if case_input:
        notes.append("The starter cases have a made-up `input`. Give them values that fit.")
    notes.append(_side_note(first.look))
    return NewApp(declared, catalogue, model, case_input, suggested, notes)


def _example_input(app: Application) -> JsonObject:
    example: JsonObject = {}
    for name in sorted(app.placeholders, reverse=True):  # `input.user.plan` before `input.user`
        if name.startswith("input."):
            *parents, key = name.split(".")[1:]
            holder = example
            for parent in parents:
                holder = holder.setdefault(parent, {})
            holder.setdefault(key, "example")
    return example


def _run_twice(
    app: Application, case_input: JsonObject, *, is_patient: bool
) -> tuple[_Sample, _Sample]:
    """Runs the harmless prompt in two processes, since some values are chosen at start-up."""
    at_start: list[Sent | RawRequest] = []

    def answer_at_start(exchange: Exchange) -> None:
        request = exchange.sent or exchange.raw
        if request and request not in at_start:
            at_start.append(request)
        stand_in(exchange, 0, app.reply)

    patience = math.inf if is_patient else _PORT_PATIENCE
    with Running(app, answer_at_start, case_input, port_patience=patience) as running:
        first = _Sample(look_for_tools(running, app.probe, case_input), list(at_start))
    at_start.clear()
    with Running(app, answer_at_start, case_input) as running:
        if not app.command:  # a count of its calls would otherwise be the same
            for _ in range(first.look.attempt + 1):
                look(running, app.probe, case_input, first.look.attempt)
        second = _Sample(look(running, app.probe, case_input, first.look.attempt), at_start)
    return first, second


def _remedy_for_init(error: InputError, given: AppOptions, app: Application) -> str:
    if "`serve`" not in error.remedy or not app.command:
        return (
            f"{error.remedy}\n  Give init a variable as --env 'NAME=VALUE', and any other key "
            f"in a mapping, as in:\n    misroute init --app {shlex.quote(_with_a_key(given, app))}"
        )
    words = []
    for previous, word in zip(["", *app.command], app.command, strict=False):
        if previous in ("--port", "-p") and word.isdecimal():
            word = "{port}"
        if word != "{prompt}":
            words.append(re.sub(r"^--port=\d+$", "--port={port}", word))
    request = '{path: /chat, json: {message: "{prompt}"}}'
    keys = shlex.quote(f"{{serve: {readable(words)}, request: {request}}}")
    return (
        "Start a web service with `serve`, and put its own route and body into `request`:\n"
        f"    misroute init --app {keys}\n"
        '  It must listen on "{port}" or on PORT. If it is no service, give it a `timeout`.'
    )


def _with_a_key(given: AppOptions, app: Application) -> str:
    """The user's own `--app` as a mapping, with the key that it most often lacks."""
    keys = without(typed_keys(given), ["env"])  # whose values may be private
    if app.function:
        keys.setdefault("python", ".venv/bin/python")
    else:
        keys.setdefault("timeout", 120)
    return readable(keys)


def _model(label: Model, options: ModelOptions, seen: Look) -> NewModel:
    """Returns the label's model, with what the options leave to the application."""
    chats = [request for request in seen.requests if isinstance(request, Sent)]
    own: JsonObject = {"model": "your application's model"}
    if sent := seen.main or next(iter(chats), None):
        own = {"model": sent.model or own["model"], "api": sent.api}
    settings = replace(label.settings, **without(own, label.written))
    model = new_model(options.given(), settings)
    is_own_address = options.base_url is None and options.api_key_env is None
    if is_own_address and seen.destination and not seen.destination.is_usual:
        return replace(model, missing_key=seen.destination.unset_key or None)
    return model


def _side_requests(seen: Look) -> int:
    return sum(isinstance(each, RawRequest) or not each.tools for each in seen.requests)


def _side_note(seen: Look) -> str:
    if side := _side_requests(seen):
        saw = f"init saw {count(side, 'request')} without tools, and answered in the model's place."
    else:
        saw = "init saw no request without tools, such as a guardrail's. Some cases may send one."
    return f"{saw}\n{_SIDE_ANSWERS}"


def _summary(app: Application, catalogue: Catalogue, seen: Look, model: NewModel) -> str:
    side = _side_requests(seen)
    if seen.main:
        summary = f"Your application offers {count(len(catalogue), 'tool')}"
        if side:
            summary += f", and sends {count(side, 'request')} without tools"
        return f"{summary}. Cases go to {model.settings.model}, with `api: {model.settings.api}`."
    ending = "went on waiting"
    if seen.forced:
        ending = f"made the model call {seen.forced[-1]}, which init doesn't answer"
    elif seen.refusal:
        ending = f"sent a request that misroute refused: {seen.refusal}"
    elif seen.ended:
        ending = seen.ended.description
    lines = [
        f'init saw none of your tools: for "{shorten(app.probe, 60)}" the application {ending}.'
    ]
    if seen.ended and seen.ended.printed:
        lines.append(f"It printed: {shorten(seen.ended.printed.splitlines()[-1], 200)}")
    lines.append(
        "The suite works without them, as a recording asks the real model. Add cases for your\n"
        "tools. `misroute tools` then lists those that the cases reach."
    )
    return "\n".join(lines)


def _suggested(app: Application, catalogue: Catalogue, seen: Look) -> dict[str, list[str]]:
    """Goes by names alone, as no tool has been called."""
    forced = list(dict.fromkeys(seen.forced))
    suggested: dict[str, list[str]] = {"handoffs": [], "run": [], "allow": forced}
    for name in [*forced, *catalogue.by_name]:
        if app.may_run(name):
            continue
        if name not in forced and _LIKE_A_HANDOFF.match(name):
            suggested["handoffs"].append(name)
        elif name in forced or _LIKE_AN_AGENT.search(name):
            suggested["run"].append(name)
    return suggested


def _suggestions(suggested: dict[str, list[str]]) -> list[str]:
    notes = []
    if names := ", ".join(suggested["handoffs"]):
        notes.append(
            f"These look like handoffs: {names}. No case reaches the next agent until they may\n"
            "run. If they only pass control on, list them under `handoffs` or `run` in the suite."
        )
    if names := ", ".join(name for name in suggested["run"] if name not in suggested["allow"]):
        notes.append(
            f"These look like other agents: {names}. No case reaches their tools until they may\n"
            "run. If that is safe, list them under `run` in the suite."
        )
    if names := ", ".join(name for name in suggested["run"] if name in suggested["allow"]):
        notes.append(
            f"These are forced calls, as a guardrail's is: {names}. So that cases get past them,\n"
            "list them under both `run` and `allow` in the suite."
        )
    return notes


def _fix_what_varies(
    declared: JsonObject, app: Application, first: _Sample, second: _Sample, root: Path
) -> list[str]:
    """Adds `sort_tools` and `pin` to what the suite declares, and returns notes about that."""
    notes = []
    orders = [_tool_names(sample.look.main, app) for sample in (first, second)]
    if orders[0] != orders[1] and sorted(orders[0]) == sorted(orders[1]) and not app.sort_tools:
        declared["sort_tools"] = True
        notes.append("The order of its tools varies, so the suite has `sort_tools: true`.")
    before, after = _comparable(first, app), _comparable(second, app)
    counterparts = []
    for request in before:  # by likeness, as they may come in any order
        likeness = [len(_words(request) & _words(each)) for each in after]
        counterparts.append(after.pop(likeness.index(max(likeness))) if after else request)
    variation = find_variation(before, counterparts, _surroundings(app, root))
    pins = without(variation.pins, declared.get("pin", {}))
    if pins:
        declared["pin"] = declared.get("pin", {}) | pins
        notes.append(
            f"Its requests hold {' and '.join(variation.kinds)}.\nSo that recordings last, the "
            f"suite has {count(len(pins), 'pin')}. The model is told the fixed text there."
        )
    if variation.unpinned:
        lines = ["This varies too, and would make recordings stale:"]
        for change in list(dict.fromkeys(variation.unpinned))[:5]:
            lines += [shorten(line, 200) for line in change.split("\n")[:6]]
        remedy = "Fix a text with a `pin`, and a parameter with the model's `params`."
        notes.append("\n  ".join(lines) + f"\n{remedy}")
    return notes


def _words(request: JsonObject) -> set[str]:
    return set(re.findall(r"\w+", compact(request)))


def _tool_names(sent: Sent | None, app: Application) -> list[str]:
    if sent is None:
        return []
    return list(sent_catalogue(sent, app.at).by_name)


def _comparable(sample: _Sample, app: Application) -> list[JsonObject]:
    """Returns the requests as a recording would see them, and each tool under its name."""
    bodies = []
    for request in [*sample.at_start, *sample.look.requests]:
        if isinstance(request, RawRequest):
            request = Sent(request.api, "", False, [], request.body)
        sent = app.masked(replace(request, fields=without(request.fields, UNSEEN_KEYS)))
        fields = with_placeholders(sent.fields, app.probe)
        sent = app.pinned(replace(sent, fields=fields))
        tools = {tool.name: tool.definition for tool in sent_catalogue(sent, app.at)}
        body = sent.fields | {"tools": dict(sorted(tools.items()))}
        bodies.append(map_texts(body, lambda text: text.replace(sample.look.id, "⟦id⟧")))
    return bodies


def _surroundings(app: Application, root: Path) -> Surroundings:
    named = {
        Path(tempfile.gettempdir()): "/tmp",
        Path.home(): "/home/user",
        Path(sys.prefix): "/python",
        root: "/project",
        app.cwd: "/project",
    }
    folders = {}
    for folder, fixed in named.items():
        if folder != Path(folder.anchor) and str(folder) != "/tmp":
            folders[str(folder)] = folders[folder.as_posix()] = fixed
    source = ""
    for path in app.files:
        with suppress(InputError):
            source += read_text(path)
    return Surroundings(datetime.now().astimezone(), folders, source)
