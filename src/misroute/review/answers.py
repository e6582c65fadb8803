"""What the models answered: from the latest run where that still holds, or else the cassettes."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from misroute.cassettes.store import AnswerStore, Mode
from misroute.core.answers import Call, Outcome
from misroute.core.configuration import Configuration
from misroute.core.errors import InputError
from misroute.core.results import Key, Report, Result, Sample
from misroute.core.tool import Tool
from misroute.core.trials import Case, Trial
from misroute.diffing.lost import ways_weakened
from misroute.diffing.pairing import Pair
from misroute.engine.baseline import Baseline, find_declared
from misroute.engine.options import Options
from misroute.engine.player import Player
from misroute.engine.retesting import Retester
from misroute.engine.seeing import with_requests
from misroute.files.inputs import changed_inputs, from_root
from misroute.reports.files import read_report
from misroute.review.loaded import Loaded
from misroute.suites.checks import expectation_hash, messages_hash, write_checks


@dataclass(frozen=True)
class Answered:
    """A case for one model."""

    trial: Trial
    result: Result
    configuration: Configuration
    known: Result | None  # the baseline's

    @property
    def is_protected(self) -> bool:
        """Whether the baseline guarantees that it passes."""
        return self.known is not None and self.known.is_protected

    @property
    def calls(self) -> list[Call]:
        """Those of its typical answer, in every step."""
        sample = self.result.typical_sample
        if sample is None:
            return []
        return [call for turn in sample.steps for call in turn.calls]

    @cached_property
    def tools(self) -> dict[str, Tool]:
        """The tools of every agent, by name."""
        tools: dict[str, Tool] = {}
        for agent in [self.configuration, *self.configuration.agents.values()]:
            for definition in agent.tools:
                tools.setdefault(definition["name"], Tool.read(definition))
        return tools


class Answers:
    """It asks no model and writes nothing. It holds while only cases are edited."""

    def __init__(self, loaded: Loaded) -> None:
        project = loaded.project
        self.problem: InputError | None = None  # why the cassettes could not be replayed
        self.baseline = Baseline.load(project.baseline)
        declared = find_declared([loaded.suite], self.baseline.results, project)
        self.baseline.follow_renames(declared.trials, declared)
        latest = _latest_run(loaded)
        self._configurations = dict(latest.configurations)
        self._results = {(each.key, each.expectation_hash): each for each in latest.all_results}

    def of(self, loaded: Loaded, cases: list[Case]) -> dict[str, list[Answered]]:
        """Returns each model's answer to each of these cases."""
        trials = loaded.trials(cases)
        results = {trial.key: self._result_of(trial) for trial in trials}
        lacking = [trial for trial in trials if results[trial.key] is None]
        for trial, played in self._replay(loaded, lacking):
            results[trial.key] = self._results[trial.key, played.expectation_hash] = played
            self._configurations.setdefault(played.configuration, trial.setup.configuration)
        found: dict[str, list[Answered]] = {}
        for trial in trials:
            result = results[trial.key]
            assert result is not None
            result = replace(result, draft=trial.case.draft, critical=trial.case.critical)
            configuration = self._configurations[result.configuration]
            known = self.baseline.known_under(result, configuration)
            found.setdefault(trial.case.id, []).append(
                Answered(trial, result, configuration, known)
            )
        return found

    def forget(self, case_id: str) -> None:
        """Has the case replayed again, as its cassettes have changed."""
        for key, expectation in list(self._results):
            if key.case == case_id:
                del self._results[key, expectation]

    def keep_pass(self, answered: Answered, edited: Trial) -> None:
        """Notes that a pass holds for the edited case too, to spare starting an application."""
        checks, expectation = write_checks(edited), expectation_hash(edited)
        result = replace(answered.result, expectation_hash=expectation, checks=checks)
        self._results.setdefault((edited.key, expectation), result)

    def weakenings(self, loaded: Loaded, answered: Answered, edited: Trial) -> list[str]:
        """Says how the edited case may check less than the baseline's, by the rule of a run."""
        known = answered.known
        if known is None or not known.is_protected:
            return []
        policies = replace(edited.setup, route_by=loaded.suite.route_by)
        edited = replace(edited, setup=replace(policies, confirm=loaded.suite.confirm))
        result = replace(
            answered.result, expectation_hash=expectation_hash(edited), checks=write_checks(edited)
        )
        pair = Pair(known, result, self.baseline.renames_since(result, answered.configuration))
        if before := self.baseline.configurations.get(known.configuration):
            pair.configurations = (before, answered.configuration)
        return ways_weakened(pair)

    def _result_of(self, trial: Trial) -> Result | None:
        result = self._results.get((trial.key, expectation_hash(trial)))
        if result is None or result.messages_hash != messages_hash(trial):
            return None
        if result.configuration not in self._configurations:
            return None
        is_own_request = not (trial.needs_app or trial.setup.model.host)
        if is_own_request and result.configuration != trial.setup.hash:
            return None
        return result

    def _replay(self, loaded: Loaded, trials: list[Trial]) -> list[tuple[Trial, Result]]:
        """Cases can be decided even where their application or host can't be started."""
        if not trials:
            return []
        project, suite = loaded.project, loaded.suite
        player = Player(AnswerStore(project, Mode.REPLAY))
        try:
            if suite.app:
                return _through_app(loaded, trials)
            selected: dict[Key, Trial] = {trial.key: trial for trial in trials}
            suites = {suite.name: suite}
            retester = Retester(Options(project), suites, player, self.baseline, None, selected)
            return [(trial, retester.retest(trial, player.play(trial))) for trial in trials]
        except InputError as error:
            self.problem = error
            return _unplayed(trials, player)
        finally:
            player.stop()


def _through_app(loaded: Loaded, trials: list[Trial]) -> list[tuple[Trial, Result]]:
    cases = list(dict.fromkeys(trial.case for trial in trials))
    suite = replace(loaded.suite, cases=cases, trials=trials)
    suite = with_requests(suite, loaded.project, stand_ins=True)
    played = []
    for trial in suite.trials:  # which may have more agents than its result knows
        result = suite.replayed[trial.key]
        if result.passed is None:
            result = replace(result, configuration=trial.setup.hash)
        played.append((trial, result))
    return played


def _unplayed(trials: list[Trial], player: Player) -> list[tuple[Trial, Result]]:
    """Gives each trial a result without an answer. A host is left out, as it may be missing."""
    setups = {}
    for setup in {trial.setup for trial in trials}:
        setups[setup] = replace(setup, model=replace(setup.model, host=None))
    unplayed = []
    for trial in trials:
        trial, result = player.with_problem(replace(trial, setup=setups[trial.setup]), "")
        samples = [Sample(Outcome.UNRECORDED, [])]
        unplayed.append((trial, replace(result, outcome=Outcome.UNRECORDED, samples=samples)))
    return unplayed


def _latest_run(loaded: Loaded) -> Report:
    """Returns the latest run's answers, unless more than case files has changed since."""
    project = loaded.project
    with suppress(InputError):  # the cassettes make up for a report that is missing or damaged
        report = read_report(project.latest)
        case_files = {path: "" for path in loaded.texts if path != loaded.suite.path}
        changed = set(changed_inputs(report.inputs, project.root))
        if report.inputs and changed <= from_root(case_files, project.root).keys():
            report.take([each for each in report.all_results if each.passed is not None])
            return report
    return Report(False, [])
