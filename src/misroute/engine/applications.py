"""The applications of a run: each is started once, and takes the samples of its suite."""

import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from misroute.app.agents import Agents
from misroute.app.framing import Framer, Past
from misroute.app.launch.invocations import Ambiguous, Invocation
from misroute.app.launch.running import Running
from misroute.app.proxy.exchanges import Exchange
from misroute.app.shortcuts.saved import Notes, Saved
from misroute.app.shortcuts.scripts import Noting, OffScript, Script, Scripted
from misroute.app.shortcuts.sharing import Sharing, with_telling_probe
from misroute.app.side import read_side
from misroute.cassettes.cassette import start_key
from misroute.cassettes.recordings import Slot
from misroute.cassettes.side_answers import SideAnswers
from misroute.cassettes.store import AnswerStore, NoRecording
from misroute.core.answers import Answered, Outcome
from misroute.core.catalogue import Catalogue, known_names
from misroute.core.configuration import Configuration
from misroute.core.errors import CaseError, InputError
from misroute.core.results import Key, Sample
from misroute.core.trials import Setup, Trial
from misroute.engine.app_dialogue import AppDialogue, Stage
from misroute.engine.dialogue import Ask, Played, Run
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

_Begin = Callable[[Invocation], AppDialogue]
_FromScripts = Callable[[Sequence[Script]], Played | None]


class StartedApp:
    """One suite's application. Safe to share between threads."""

    def __init__(self, suite: Suite, store: AnswerStore, notes: Notes | None = None) -> None:
        """With `notes`, it takes no shortcut, and every play is noted there."""
        assert suite.app is not None
        self.suite = suite
        self.agents = Agents(suite.app)
        self.catalogues: dict[Catalogue, None] = {}  # all that it has offered, as it sent them
        self._app = suite.app
        self._store = store
        self._side_answers = SideAnswers(store)
        self._framer = Framer(suite.app)
        self._params = CaseParams()
        self._patches: dict[str | None, Patches] = {None: Patches(suite, None, Variant())}
        probed = with_telling_probe(suite.app)
        self._running = Running(probed, self._on_startup_request, suite.cases[0].input)
        self._start_slots: set[Slot] = set()
        self._start_failure: Sample | None = None
        self._stack = ExitStack()
        self._starting = threading.Lock()
        self._is_started = False
        self._cannot_run: InputError | None = None

        self.saved: Saved | None = None
        self.scripted: set[Key] = set()  # the trials with a sample that took a shortcut
        self._notes = notes
        self._verifies = not suite.app.per_case and (store.may_ask or notes is not None)
        self._sharing = Sharing()
        self._script_framer = Framer(replace(suite.app, pin={}))
        if suite.app.saved and notes is None:
            self._notes = Notes(suite, store.project)
            self.saved = Saved(suite, self._notes)

    def start(self) -> None:
        """Raises InputError if it can take no case, unless it has a saved capture."""
        if self.saved is None:
            if failure := self._try_start():
                raise failure
        elif self._store.may_ask or self.saved.has_new_settings:
            failure = self._try_start()
            if failure and self._store.may_ask and self.saved.lacks_an_address:
                raise failure
            if failure and self._app.can_start and not self.saved.change:
                self.agents.warnings[self.saved.unchecked(failure)] = None

    @property
    def lacks_an_answer_to_start(self) -> bool:
        """Whether a request of its start got no answer, so that it could take no case."""
        return self._start_failure is not None

    def _try_start(self) -> InputError | None:
        """Starts it once. Returns why it can take no case, unless a request of its start is why."""
        with self._starting:
            if self._is_started or self._cannot_run:
                return self._cannot_run
            try:
                if not self._app.can_start:
                    raise InputError("`app` has no `command`, `serve` or `function`", "Add one.")
                self._stack.enter_context(self._running)
            except InputError as error:
                if self._start_failure is None:
                    self._cannot_run = error
                    return error
            self._is_started = True
            probe = self._running.probe_request
            if probe and probe.tools and not self._app.per_case:
                past = Past(self._running.app.probe, self._running.probe_id)
                request = self._framer.chat(probe, past).whole
                self._sharing.take_probe(past.prompt, self.suite.cases[0].input, request)
            return None

    def close(self) -> None:
        with self._starting:
            self._cannot_run = InputError("the run has ended", "Run it again.")
            self._stack.close()
        if self._start_slots and self._start_failure is None:
            key = start_key(self.suite.name)
            self._side_answers.note_sample(key, 0, self._start_slots, {})
            self._store.finish(key, ())
            self._start_slots = set()

    def learn_variants(self) -> None:
        """To be called once its tools are known: a patch of any other name adds a tool."""
        known = known_names(list(self.catalogues))
        for name, variant in self.suite.variants.items():
            added = {tool for tool, (patch, _) in variant.patches.items() if patch} - known
            self._patches[name] = Patches(
                self.suite, name, replace(variant, added=frozenset(added))
            )

    def play(self, trial: Trial, ask: Ask, run: Run, cassette: Key, number: int) -> Played:
        label = self.suite.models[trial.key.model]
        patches = self._patches[trial.key.variant]
        stage = Stage(
            self._store, self._side_answers, self._framer, self.agents, self._params, patches, label
        )
        begin = partial(AppDialogue, trial, ask, run, cassette=cassette, number=number)
        in_app = partial(self._play_in_app, trial, partial(begin, stage))
        on_script = partial(begin, replace(stage, framer=self._script_framer))
        from_scripts = partial(self._play_from_scripts, trial, on_script)
        if self.saved:
            played = self._play_saved(self.saved, trial, from_scripts, in_app)
        elif self._app.command and not (self._app.per_case or self._verifies):
            has_side = any(slot.side for slot in self._store.recorded(cassette, number))
            played = self._play_shared(trial, from_scripts, in_app, has_side=has_side)
        else:
            played = in_app()
        self.catalogues.update(dict.fromkeys(played.catalogues))
        return played

    def _play_saved(
        self, saved: Saved, trial: Trial, from_scripts: _FromScripts, in_app: Callable[[], Played]
    ) -> Played:
        """The capture stands in for the application, unless that has had to start anyway."""
        is_checked = self._is_started and (self._store.may_ask or saved.has_new_settings)
        if not is_checked and (played := from_scripts(saved.scripts_of(trial.case))):
            return played
        failure = self._try_start()
        if failure is None:
            return in_app()
        self.scripted.add(trial.key)
        self.agents.warnings[f"{self._app.at}: {' '.join(failure.problem.split())}"] = None
        return Played(Sample(Outcome.STALE, [], reason=saved.why_stale(trial.case)), {}, [], [])

    def _play_shared(
        self,
        trial: Trial,
        from_scripts: _FromScripts,
        in_app: Callable[[], Played],
        *,
        has_side: bool,
    ) -> Played:
        """The probe's request serves a case that has no side request. Others share a case's."""
        probe = self._sharing.probe_script(trial.case)
        if probe and not has_side:
            return from_scripts([probe]) or in_app()
        with self._sharing.case_scripts(trial.case) as scripts:
            played = from_scripts(scripts)
            if played and played.sample.outcome.scored:  # else it may write this prompt otherwise
                return played
            self.scripted.discard(trial.key)
            return in_app()

    def _play_from_scripts(
        self, trial: Trial, begin: _Begin, scripts: Sequence[Script]
    ) -> Played | None:
        """Returns None if the case goes where no script does."""
        try:
            played = begin(Scripted(scripts, trial.case.prompt, trial.case.input)).play_through()
        except OffScript:
            return None
        self.scripted.add(trial.key)
        return played

    def _play_in_app(self, trial: Trial, begin: _Begin) -> Played:
        failure = Sample(Outcome.ERROR, [], reason=_AMBIGUOUS)
        for alone in _PLAYS:
            if self._start_failure:
                break
            try:
                with self._running.invoke(
                    trial.case.prompt, trial.case.input, alone=alone
                ) as invocation:
                    if self._notes or not self._app.per_case:
                        played = self._play_noting(trial, begin, invocation)
                    else:
                        played = begin(invocation).play_through()
            except Ambiguous:
                continue
            except InputError as error:
                failure.reason = str(error)
                break
            if self._start_failure is None:
                return played
        if self._notes:
            self._notes.has_failed = True
        return Played(replace(self._start_failure or failure), {}, [], [])

    def _play_noting(self, trial: Trial, begin: _Begin, invocation: Invocation) -> Played:
        """Plays a sample, and keeps its script for the shortcuts."""
        noting = Noting(invocation, self._framer)
        if self._verifies:
            noting.check_first = partial(self._sharing.verify, trial.case)
        dialogue = begin(noting)
        noting.past = dialogue.past
        played = dialogue.play_through()
        outcome = played.sample.outcome
        script: Script | None = noting.finish(was_cut_short=not outcome.scored)
        if outcome is Outcome.ERROR:
            script = None
        if dialogue.past.renames:  # its script has the variant's names
            return played
        if script and outcome.scored:
            self._sharing.add(trial.case, script)
        if self._notes:
            self._notes.add(trial, script, has_own_address=noting.has_own_address)
        return played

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
                slot, answered = request.answer(
                    self._app, self._side_answers, key, Slot(0, 0), None
                )
            except NoRecording:
                raise self._side_answers.refusal(
                    key, 0, request.request, self._start_slots
                ) from None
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
