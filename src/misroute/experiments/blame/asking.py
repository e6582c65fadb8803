"""Plays a case under a mixture, live. Endpoints, keys and code come from the working tree alone."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial

from misroute.core.catalogue import Catalogue
from misroute.core.errors import CaseError, InputError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.models import Model
from misroute.core.outcomes import Outcome
from misroute.core.project import Project, suite_name
from misroute.core.results import Configuration, Key
from misroute.core.tool import ShapeError, Tool
from misroute.core.trials import Trial
from misroute.engine.budget import Budget
from misroute.engine.model_source import ModelSource
from misroute.engine.session import Session
from misroute.reports.pairing import Pair
from misroute.suites.fingerprints import messages_hash
from misroute.suites.loading import find_suites, load_suite
from misroute.suites.models import read_settings
from misroute.suites.names import unknown_name
from misroute.suites.suite import Suite

_MIXED_SETTINGS = ("model", "api", "stream", "params")


class Asker:
    def __init__(self, project: Project, budget: int, on_request: Callable[[], None]) -> None:
        self.model = ModelSource(Budget(budget))
        self.session = Session(self.model, project.root, 0)
        self.errors: list[str] = []
        self._on_request = on_request
        self._root = project.root
        self._paths = list(find_suites(project.root))
        self._suites: dict[str, Suite] = {}
        self._trials: dict[Key, Trial] = {}
        self._models: dict[tuple[Model, str], Model] = {}
        self._tools: dict[tuple[str, str], Tool] = {}

    def for_case(self, pair: Pair, renames: dict[str, str]) -> Callable[[Configuration], bool]:
        """Raises CaseError if the working tree no longer has the case as it was compared."""
        self._load(pair.head.suite)
        trial = self._trials.get(pair.head.key)
        if trial is None or pair.head.messages_hash not in ("", messages_hash(trial)):
            raise CaseError("the working tree no longer has this case with these messages")
        return partial(self._breaks, pair, renames)

    def _breaks(self, pair: Pair, renames: dict[str, str], mixed: Configuration) -> bool:
        trial = self._mixed_trial(pair, renames, mixed)
        result = self.session.evaluate([trial.once(0)])[0].result()
        assert result is not None
        self._on_request()
        sample = result.samples[0]
        if sample.outcome.scored:
            lost_its_pass = pair.base.passed and not pair.head.passed
            return not (
                sample.outcome is Outcome.PASS if lost_its_pass else sample.outcome.selected
            )
        if mixed.model.get("base_url") != trial.setup.model.public_url and self._is_gone(trial):
            remedy = "Add it to the suite under another label, with its own endpoint."
            raise CaseError(f"the suite's endpoint does not answer for the base's model. {remedy}")
        self.errors.append(sample.reason or "")
        raise CaseError(sample.reason)

    def _mixed_trial(self, pair: Pair, renames: dict[str, str], mixed: Configuration) -> Trial:
        """Under a variant, the working tree has the base's filter and expectation too."""
        head = self._trials[pair.head.key]
        base, own = self._trials.get(pair.base.key, head), head.setup
        filters = {f.source: f for f in (own.filter, base.setup.filter) if f}
        catalogue = Catalogue(self._tool(head, definition) for definition in mixed.tools)
        setup = replace(
            own,
            model=self._model(head, mixed.model),
            catalogue=catalogue,
            system=mixed.system,
            filter=filters.get(mixed.filter, own.filter) if mixed.filter else None,
            suite_tools=own.suite_tools.union(own.catalogue.by_name),
        )
        undone = {new: old for new, old in renames.items() if new not in catalogue}
        candidates = [tuple(step.renamed(undone) for step in head.steps), base.steps]
        fitting = (steps for steps in candidates if not unknown_name(steps, [catalogue]))
        return replace(head, setup=setup, steps=next(fitting, candidates[0]), problem=None)

    def _is_gone(self, trial: Trial) -> bool:
        models = self._suites[trial.key.suite].models.values()
        return all(each.settings.model != trial.setup.model.settings.model for each in models)

    def _load(self, name: str) -> None:
        paths = [path for path in self._paths if suite_name(path) == name]
        if name in self._suites:
            return
        if len(paths) != 1:
            problem = f"the working tree has {len(paths) or 'no'} suites named {name}"
            remedy = "blame needs exactly one, for its cases, its endpoint and its key."
            raise InputError(problem, remedy)
        self._suites[name] = suite = load_suite(paths[0], self._root)
        self._trials |= {trial.key: trial for trial in suite.trials}

    def _model(self, trial: Trial, mixed: JsonObject) -> Model:
        """A model that was swapped out is asked where the suite still has it, if it does."""
        own, models = trial.setup.model, self._suites[trial.key.suite].models.values()
        host = next((m for m in (own, *models) if m.settings.model == mixed.get("model")), own)
        changes = {key: mixed[key] for key in _MIXED_SETTINGS if key in mixed}
        key = (host, compact(changes))
        if key not in self._models:
            where = Location(host.at.path)
            settings = read_settings(asdict(host.settings) | changes, where)
            self._models[key] = replace(host, settings=settings)
        return self._models[key]

    def _tool(self, trial: Trial, definition: JsonObject) -> Tool:
        """Reports hold no annotations, so the gate and the filter get those of today's tool."""
        key = (trial.setup.hash, compact(definition))
        if key not in self._tools:
            try:
                tool = Tool.read(definition)
            except ShapeError as error:
                raise CaseError(f"a report is damaged: {error.problem}") from None
            today = trial.setup.catalogue
            self._tools[key] = replace(
                tool,
                annotations=today.by_name.get(tool.name, tool).annotations,
                given_under=next(iter(today), tool).given_under,
            )
        return self._tools[key]
