"""Plays a case under a mixture, live. Endpoints, keys and code come from the working tree alone."""

from collections.abc import Callable
from functools import partial

from misroute.core.errors import CaseError, InputError
from misroute.core.outcomes import Outcome
from misroute.core.project import Project, suite_name
from misroute.core.results import Configuration, Key
from misroute.core.trials import Trial
from misroute.engine.budget import Budget
from misroute.engine.model_source import ModelSource
from misroute.engine.reconfigure import Reconfigurer
from misroute.engine.session import Session
from misroute.reports.pairing import Pair
from misroute.suites.fingerprints import messages_hash
from misroute.suites.loading import find_suites, load_suite


class Asker:
    def __init__(self, project: Project, budget: int, on_request: Callable[[], None]) -> None:
        self.model = ModelSource(Budget(budget))
        self.session = Session(self.model, project.root, 0)
        self.errors: list[str] = []
        self._on_request = on_request
        self._root = project.root
        self._paths = list(find_suites(project.root))
        self._suites: dict[str, Reconfigurer] = {}
        self._trials: dict[Key, Trial] = {}

    def for_case(self, pair: Pair, renames: dict[str, str]) -> Callable[[Configuration], bool]:
        """Raises CaseError if the working tree no longer has the case as it was compared."""
        self._load(pair.head.suite)
        trial = self._trials.get(pair.head.key)
        if trial is None or pair.head.messages_hash not in ("", messages_hash(trial)):
            raise CaseError("the working tree no longer has this case with these messages")
        return partial(self._breaks, pair, renames)

    def _breaks(self, pair: Pair, renames: dict[str, str], mixed: Configuration) -> bool:
        reconfigurer = self._suites[pair.head.suite]
        trial = reconfigurer.reconfigure(self._trials[pair.head.key], mixed, renames)
        result = self.session.evaluate([trial.once(0)])[0].result()
        assert result is not None
        self._on_request()
        sample = result.samples[0]
        if sample.outcome.scored:
            lost_its_pass = pair.base.passed and not pair.head.passed
            return not (
                sample.outcome is Outcome.PASS if lost_its_pass else sample.outcome.selected
            )
        if reconfigurer.lacks_endpoint(self._trials[pair.head.key], mixed):
            remedy = "Add it to the suite under another label, with its own endpoint."
            raise CaseError(f"the suite's endpoint does not answer for the base's model. {remedy}")
        self.errors.append(sample.reason or "")
        raise CaseError(sample.reason)

    def _load(self, name: str) -> None:
        paths = [path for path in self._paths if suite_name(path) == name]
        if name in self._suites:
            return
        if len(paths) != 1:
            problem = f"the working tree has {len(paths) or 'no'} suites named {name}"
            remedy = "blame needs exactly one, for its cases, its endpoint and its key."
            raise InputError(problem, remedy)
        suite = load_suite(paths[0], self._root)
        self._suites[name] = Reconfigurer(suite)
        self._trials |= {trial.key: trial for trial in suite.trials}
