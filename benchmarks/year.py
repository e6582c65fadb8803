"""A simulated team, whose pull requests go through the product's own gate.

The retests, the rulings, the baseline and the diff are misroute's. Only the model is simulated,
and its answers skip HTTP and cassettes.
"""

import json
import random
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from misroute.cassettes.store import Mode
from misroute.core.answers import Outcome
from misroute.core.results import Key, Report, Result, Sample
from misroute.core.trials import Trial
from misroute.diffing.lost import BROKEN, find_losses
from misroute.diffing.pairing import pair_reports
from misroute.engine.baseline import Baseline, Declared
from misroute.engine.options import Options
from misroute.engine.retesting import Retester
from misroute.engine.rulings import Status, rule
from misroute.files.project import Project
from misroute.suites.loading import read_suite

# A case's pass rate has this beta distribution. In groups of five answers it gives 0 to 5 passes
# about as often as home-assistant-datasets has them: 605, 87, 70, 85, 182 and 2,620 times.
ALPHA, BETA = 0.152, 0.043
STEADY = 0.95  # a case that passes at least this often may be harmed


class Model:
    """Stands in for the player. Each answer passes at its case's rate, independently."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.rates: dict[str, float] = {}  # by case
        self.harms: dict[tuple[str, str], float] = {}  # by case and configuration
        self.wordings: dict[str, int] = {}
        self.requests = 0
        self.store = self

    def finish(self, *_: object) -> None:
        """There is no cassette to settle."""

    def ask_anew(self, *_: object) -> None:
        """Every answer is new."""

    def has_bought(self, *_: object) -> bool:
        return True

    def play_samples(self, trial: Trial, _: object = None) -> Result:
        case = trial.key.case
        rate = self.harms.get((case, trial.setup.hash), self.rates[case])
        return self.answer(trial, self.chance.random() < rate)

    def answer(self, trial: Trial, passed: bool) -> Result:
        self.requests += 1
        outcome = Outcome.PASS if passed else Outcome.WRONG_TOOL
        sample = Sample(outcome, [], failed_step=None if passed else 0)
        result = Result(*trial.key, outcome, passed, passed, False, [sample])
        result.configuration = trial.setup.hash
        result.messages_hash = f"{trial.key.case} {self.wordings[trial.key.case]}"
        result.expectation_hash = "the same"
        return result


@dataclass
class Run:
    report: Report
    red: set[str]  # the cases that fail pytest


class Team:
    """A project with one suite. Every edit is of the system prompt, so all cases become stale."""

    def __init__(self, root: Path, seed: int) -> None:
        tool = {"name": "get_order", "parameters": {"type": "object", "properties": {}}}
        suite = {
            "tools": [tool],
            "models": {"main": {"model": "simulated", "base_url": "http://127.0.0.1/never-asked"}},
            "cases": [{"id": "case", "prompt": "Where is it?", "expect": "get_order"}],
        }
        (root / "year.eval.yaml").write_text(json.dumps(suite))
        self.chance = random.Random(seed)
        self.model = Model(self.chance)
        self.baseline = Baseline()
        self._suite = read_suite(root / "year.eval.yaml", root)
        self._project = Project(root, root / "cassettes", root / "reports")
        self._pattern = self._suite.trials[0]
        self._edits = 0
        self.edit()

    def edit(self) -> None:
        self._edits += 1
        self.setup = replace(self._pattern.setup, system=f"Edit {self._edits}")

    def write_case(self, case: str | None = None, rate: float | None = None) -> str:
        """Adds a case, or rewords this one. Either way its pass rate is drawn anew."""
        case = case or f"case-{len(self.model.rates)}"
        self.model.rates[case] = self.chance.betavariate(ALPHA, BETA) if rate is None else rate
        self.model.wordings[case] = self.model.wordings.get(case, 0) + 1
        return case

    def harm(self, case: str, rate: float) -> None:
        """The harm lasts until the next edit, which mends it."""
        self.model.harms[case, self.setup.hash] = rate

    def steady_cases(self) -> list[str]:
        return [case for case, rate in self.model.rates.items() if rate >= STEADY]

    def run(self, mode: Mode, cases: Iterable[str], *, first_fails: bool = False) -> Run:
        """Asks these cases as a run does that is to be accepted, and rules as one that is not."""
        options = Options(self._project, mode)
        trials = {trial.key: trial for trial in map(self._trial, cases)}
        asking = replace(options, accept=mode is not Mode.LIVE)
        retester = Retester(asking, {"year": self._suite}, self.model, self.baseline, None, trials)
        run = Run(Report(True, [], {self.setup.hash: self.setup.configuration}), set())
        for trial in trials.values():
            if first_fails:
                first = self.model.answer(trial, passed=False)
            else:
                first = self.model.play_samples(trial)
            result = retester.retest(trial, first)
            run.report.results.append(result)
            if rule(trial, result, self.baseline, options).status is Status.FAILED:
                run.red.add(trial.key.case)
        return run

    def broken(self, run: Run) -> set[str]:
        """The cases that `diff` finds broken since the baseline."""
        known = [self.baseline.known(result.key) for result in run.report.results]
        base = Report(True, list(filter(None, known)), self.baseline.configurations)
        cases = set()
        for losses in find_losses(pair_reports(base, run.report)).values():
            cases.update(loss.case for loss in losses if loss.why.startswith(BROKEN))
        return cases

    def accept(self, run: Run) -> None:
        trials = list(map(self._trial, self.model.rates))
        declared = Declared(frozenset(trial.key for trial in trials), trials=trials)
        report = self.baseline.accept(run.report, declared)
        used = {
            each.configuration: report.configurations[each.configuration] for each in report.results
        }
        self.baseline = Baseline({result.key: result for result in report.results}, used)

    def is_protected(self, case: str) -> bool:
        return self.baseline.results[self._trial(case).key].is_protected

    def _trial(self, case: str) -> Trial:
        key = Key("year", case, "main", None)
        return Trial(key, self._pattern.case, self._pattern.steps, self.setup)
