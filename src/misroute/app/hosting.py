"""Runs a host as an application, to learn what it sends for a catalogue.

A host is only ever given the harmless prompt, and calls to its tool search. Each case's prompt
takes the place of that one, so no prompt can make it run or read anything.
"""

import re
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from misroute.apis.serving import Sent
from misroute.apis.template import calls_and_results
from misroute.apis.toolsets import read_tools
from misroute.app.agents import Agents
from misroute.app.framing import Framer, Past
from misroute.app.furnishing import Server, servers_of, skill_folder, write_server, write_skills
from misroute.app.launch.invocations import Invocation
from misroute.app.launch.running import Running
from misroute.app.proxy.exchanges import Exchange
from misroute.core.answers import Answer, Call
from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError
from misroute.core.jsontext import JsonObject, compact, only
from misroute.core.models import Destination, Model
from misroute.core.tool import Tool
from misroute.core.trials import Setup
from misroute.hosts.host import HOME, WORK, Start
from misroute.suites.app import Application
from misroute.suites.hosts import NamedHost

_RESULT_KEYS = ("tools", "content", "output", "response")  # of a call's result, in any API
_SECONDS = 120  # for a start on a busy machine
_making = threading.Lock()


@dataclass(frozen=True)
class Found:
    """What a host's tool search gave."""

    result: JsonObject  # the keys of the call's result that hold it
    tools: list[JsonObject]  # the entries that it adds to the request's tools
    all_tools: list[Tool]  # those, and any that the result itself holds


@dataclass(eq=False)
class Offer:
    """What a host sends for one catalogue and model, with a placeholder for the prompt."""

    setup: Setup  # the first that asked for it
    catalogue: Catalogue
    servers: list[Server]
    sent: Sent = field(init=False)
    destination: Destination | None = field(init=False)
    agents: Agents = field(init=False)
    found: dict[str, Found] = field(default_factory=dict)  # by the search's arguments
    framed: dict[tuple[Model, str], Setup] = field(default_factory=dict)  # see host_requests.py

    @cached_property
    def shown_skills(self) -> set[str]:
        """A host leaves out a skill that it can't read, or whose front matter says so."""
        skills = self.catalogue.skills
        return {name for name in skills if self.mentions(name) or self.mentions(skill_folder(name))}

    def mentions(self, name: str) -> bool:
        return re.search(rf"(?<![a-z-]){re.escape(name)}(?![a-z-])", self._text) is not None

    @cached_property
    def _text(self) -> str:
        return compact([self.sent.fields, self.sent.tools]).replace("\\n", "\n")


class Driver:
    """One suite's host. It starts once for each offer, and once more to search in it."""

    def __init__(self, named: NamedHost) -> None:
        """Raises InputError if the host is missing, or too old."""
        self.title = named.title
        self._named = named
        self._offers: dict[str, Offer | InputError] = {}
        self._searching: tuple[Offer, _Session] | None = None
        self._stack = ExitStack()
        self._lock = threading.RLock()

    def offer(self, setup: Setup, catalogue: Catalogue) -> Offer:
        """Raises InputError if the host can't be driven."""
        settings = setup.model.settings
        key = compact([catalogue.hash, catalogue.annotations, setup.system])
        key += compact([settings.model, settings.api, setup.model.public_url])
        with self._lock:
            if key not in self._offers:
                try:
                    self._offers[key] = self._new_offer(setup, catalogue)
                except InputError as error:
                    self._offers[key] = error
        offer = self._offers[key]
        if isinstance(offer, InputError):
            raise offer
        return offer

    def search(self, offer: Offer, call: Call) -> Found:
        """Has the host carry out a search. It stays for the next one, until `close`."""
        key = compact(call.arguments)
        with self._lock:
            if key in offer.found:
                return offer.found[key]
            if self._searching and self._searching[0] is offer:
                with suppress(InputError):  # it may have grown tired of waiting, or too long
                    offer.found[key] = self._searching[1].search(call, offer.sent)
            if key not in offer.found:
                self.close()
                self._searching = (offer, self._stack.enter_context(self._session(offer)))
                offer.found[key] = self._searching[1].search(call, offer.sent)
            return offer.found[key]

    def close(self) -> None:
        with self._lock:
            self._searching = None
            self._stack.close()

    def _new_offer(self, setup: Setup, catalogue: Catalogue) -> Offer:
        offer = Offer(setup, catalogue, servers_of(catalogue, setup.system, self._named.notes))
        with self._session(offer) as session:
            offer.sent, offer.destination = session.sent, session.held.destination
            offer.agents = Agents(session.app)
        return offer

    @contextmanager
    def _session(self, offer: Offer) -> Iterator["_Session"]:
        with tempfile.TemporaryDirectory(prefix="misroute", ignore_cleanup_errors=True) as folder:
            app = _furnished(self._named, offer, Path(folder).resolve())
            running = Running(app, lambda exchange: exchange.refuse("no case has begun"))
            with running.unprobed(), running.invoke(app.probe) as invocation:
                yield _Session(self._named, app, invocation)


def driver_of(setup: Setup) -> Driver:
    named = setup.model.host
    assert isinstance(named, NamedHost)
    with _making:
        if named.driver is None:
            named.driver = Driver(named)
    driver: Driver = named.driver
    return driver


def _furnished(named: NamedHost, offer: Offer, folder: Path) -> Application:
    """Makes a home in an empty folder, and returns the application that lives there."""
    host, model = named.host, offer.setup.model
    home = folder / "home"
    work = home / Path(WORK).name
    for each in (work, home / "tmp"):
        each.mkdir(parents=True)
    write_skills(offer.catalogue, named.notes, home / host.skills_folder)
    servers = {server.name: write_server(server, folder) for server in offer.servers}
    api = host.apis[0]
    if model.settings.api in host.apis:
        api = model.settings.api
    launch = host.launch(Start(home, work, model.settings.model, api, model.public_url, servers))
    for name, text in launch.files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text, "utf-8")
    env = dict.fromkeys(["HOME", "USERPROFILE"], str(home))
    env |= dict.fromkeys(["TMPDIR", "TEMP", "TMP"], str(home / "tmp"))
    env |= {"USER": "user", "SHELL": "/bin/bash", "TZ": "UTC", "LANG": "C.UTF-8"}
    pins = {re.escape(str(work)): WORK, re.escape(str(home)): HOME, **host.pins}
    return Application(
        at=named.at,
        command=[named.program, *launch.arguments],
        cwd=work,
        env=env | launch.env,
        pin={re.compile(pattern): text for pattern, text in pins.items()},
        timeout=_SECONDS,
        vault=model.vault,
        is_host=True,
    )


class _Session:
    """A running host that waits for the answer to a request with tools."""

    def __init__(self, named: NamedHost, app: Application, invocation: Invocation) -> None:
        self.app = app
        self._named = named
        self._invocation = invocation
        self._searches = 0
        self.held = self._next_request()

    @property
    def sent(self) -> Sent:
        """The held request, as it is in every run."""
        assert self.held.sent is not None
        steady = replace(self.held.sent, fields=self._named.host.steady(self.held.sent.fields))
        return Framer(self.app).chat(steady, Past(self.app.probe)).whole

    def search(self, call: Call, first: Sent) -> Found:
        if not self.held.is_open:
            raise self._named.unusable("stopped waiting for its model")
        self._searches += 1
        call_id = f"search_{self._searches}"
        if stream := self._named.host.search_stream:
            self.held.respond(200, "text/event-stream", stream(call, call_id).encode())
        else:
            self.held.write(Answer((call,), call_ids=(call_id,)))
        self.held = self._next_request()
        sent = self.sent
        result: JsonObject = {}
        for its_id, holder in calls_and_results(sent.fields):
            if its_id == call_id:
                result |= only(holder, _RESULT_KEYS)
        known = [entry.get("name") for entry in first.tools]
        tools = []
        for entry in sent.tools:  # among them are those that earlier searches found
            if entry.get("name") not in known and compact(entry.get("name")) in compact(result):
                tools.append(entry)
        return Found(result, tools, read_tools([*tools, *result.get("tools", [])], sent.api))

    def _next_request(self) -> Exchange:
        while isinstance(event := self._invocation.next(self.app.timeout), Exchange):
            if event.sent and event.sent.tools:
                return event
            event.refuse("only a request with tools is answered")
        ending = f"was still running after {self.app.timeout:g} s"
        if event:
            ending = event.description
        printed = self._invocation.process and self._invocation.process.printed()
        printed = (printed or (event and event.printed) or "nothing").replace("\n", "\n    ")
        raise self._named.unusable(f"{ending}, and asked no model. It printed:\n    {printed}")
