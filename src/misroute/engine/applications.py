"""The applications of a run: each is started once, and takes the samples of its suite."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

from misroute.app.agents import Agents
from misroute.app.framing import Framer, Past
from misroute.app.launch.running import Running
from misroute.app.launch.visits import Ambiguous
from misroute.app.proxy.exchanges import Exchange
from misroute.app.side import read_side
from misroute.cassettes.cassette import start_key
from misroute.cassettes.recordings import Slot
from misroute.cassettes.store import AnswerStore, NoRecording
from misroute.core.answers import Answered, Outcome
from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError
from misroute.core.results import Configuration, Key, Sample
from misroute.core.trials import Setup, Trial
from misroute.engine.app_dialogue import AppDialogue, Played, Stage
from misroute.engine.dialogue import Ask
from misroute.suites.models import CaseParams
from misroute.suites.suite import Suite
from misroute.suites.trials import Patches
from misroute.suites.variants import Variant

_PLAYS = (False, True, True)  # whether each attempt at a sample has the application to itself
_NO_PROMPT = "\0" * 20  # no request holds it
_AMBIGUOUS = (
    "misroute can't tell which of the application's requests belong to this case, even when it "
    "is asked alone.\nStart it for each case, with `command`."
)


class StartedApp:
    """One suite's application. Safe to share between threads."""

    def __init__(self, suite: Suite, store: AnswerStore) -> None:
        assert suite.app is not None
        self.suite = suite
        self.agents = Agents(suite.app)
        self.catalogues: dict[Catalogue, None] = {}  # all that it has offered, as it sent them
        self._app = suite.app
        self._store = store
        self._framer = Framer(suite.app)
        self._params = CaseParams()
        self._patches: dict[str | None, Patches] = {None: Patches(suite, None, Variant())}
        self._running = Running(suite.app, self._on_startup_request, suite.cases[0].input)
        self._start_slots: set[Slot] = set()
        self._start_failure: Sample | None = None
        self._stack = ExitStack()

    def start(self) -> None:
        """Raises InputError if it can take no case, unless a request of its start is to blame."""
        try:
            self._stack.enter_context(self._running)
        except InputError:
            if self._start_failure is None:
                raise

    def close(self) -> None:
        self._stack.close()
        if self._start_slots and self._start_failure is None:
            key = start_key(self.suite.name)
            self._store.note_sample(key, 0, self._start_slots, {})
            self._store.finish(key, ())
            self._start_slots = set()

    def learn_variants(self) -> None:
        """To be called once its tools are known: a patch of any other name adds a tool."""
        known: set[str] = set()
        for catalogue in list(self.catalogues):
            known.update(catalogue.by_name, catalogue.aliases, catalogue.namespaces)
        for name, variant in self.suite.variants.items():
            added = {tool for tool, (patch, _) in variant.patches.items() if patch} - known
            self._patches[name] = Patches(
                self.suite, name, replace(variant, added=frozenset(added))
            )

    def play(self, trial: Trial, ask: Ask, cassette: Key, number: int) -> Played:
        label = self.suite.models[trial.key.model]
        patches = self._patches[trial.key.variant]
        stage = Stage(self._store, self._framer, self.agents, self._params, patches, label)
        failure = Sample(Outcome.ERROR, [], reason=_AMBIGUOUS)
        for alone in _PLAYS:
            if self._start_failure:
                break
            try:
                with self._running.visit(trial.case.prompt, trial.case.input, alone=alone) as visit:
                    played = AppDialogue(trial, ask, stage, visit, cassette, number).play_through()
            except Ambiguous:
                continue
            except InputError as error:
                failure.reason = str(error)
                break
            if self._start_failure is None:
                self.catalogues.update(dict.fromkeys(played.catalogues))
                return played
        return Played(replace(self._start_failure or failure), {}, [], [])

    def as_played(self, trial: Trial, plays: Sequence[Played]) -> Trial:
        """Returns the trial with what the application sent, to be played again without it.

        Where samples took different paths, a passing one's comes first.
        """
        setups: dict[str | None, Setup] = {}
        side: dict[str | None, dict[str, Configuration]] = {}
        answers: dict[str, Answered] = {}
        catalogues = []
        destination = None
        for played in sorted(plays, key=lambda each: each.sample.outcome is not Outcome.PASS):
            setups = played.setups | setups
            catalogues += played.catalogues
            for agent, call in played.side:
                side.setdefault(agent, {})[call.request.hash] = call.request.configuration
                destination = destination or call.request.setup.model.destination
                if call.is_answered:
                    answers.setdefault(call.request.hash, call.answered)
        label = self.agents.model(self.suite.models[trial.key.model], {}, destination)
        first = setups.pop(None, Setup(label, Catalogue([]), None))
        agents = {}
        for name in sorted(filter(None, setups)):
            agents[name] = replace(setups[name], side=_in_order(side.pop(name, {})))
        setup = replace(first, agents=agents, side=_in_order(side.get(None, {})))
        steps = self._patches[trial.key.variant].steps(trial.case, catalogues)
        return replace(trial, setup=setup, steps=steps, needs_app=False, side_answers=answers)

    def _on_startup_request(self, exchange: Exchange) -> None:
        threading.Thread(target=self._answer_startup, args=[exchange], daemon=True).start()

    def _answer_startup(self, exchange: Exchange) -> None:
        """Answers a request that belongs to no case, as the suite's first label would have it."""
        if exchange.refusal or (exchange.sent and exchange.sent.tools):
            exchange.refuse("a request with tools is answered only in a case")
            return
        label, key = next(iter(self.suite.models.values())), start_key(self.suite.name)
        try:
            request = read_side(exchange, label, Past(_NO_PROMPT), self._framer, self.agents)
            try:
                slot, answered = request.answer(self._app, self._store, key, Slot(0, 0), None)
            except NoRecording:
                raise self._store.side_refusal(key, 0, request.request, self._start_slots) from None
        except NoRecording as missing:
            self._fail_start(exchange, missing.outcome, missing.reason)
        except (CaseError, InputError) as error:
            self._fail_start(exchange, Outcome.ERROR, str(error))
        else:
            self._start_slots.update(filter(None, [slot]))
            request.serve(exchange, answered)

    def _fail_start(self, exchange: Exchange, outcome: Outcome, reason: str | None) -> None:
        reason = f"(at the application's start)\n{reason}"
        self._start_failure = self._start_failure or Sample(outcome, [], reason=reason)
        exchange.refuse(f"this request is {outcome}")


def _in_order(requests: dict[str, Configuration]) -> list[Configuration]:
    return sorted(requests.values(), key=lambda request: request.text)
