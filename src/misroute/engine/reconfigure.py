"""Turns a trial of the working tree into the same trial under another configuration."""

import threading
from collections.abc import Mapping
from dataclasses import asdict, replace

from misroute.core.catalogue import Catalogue
from misroute.core.configuration import Configuration
from misroute.core.errors import CaseError, Location
from misroute.core.jsontext import JsonObject, compact
from misroute.core.models import Model
from misroute.core.steps import Step
from misroute.core.tool import ShapeError, Tool
from misroute.core.trials import Filter, Setup, Trial
from misroute.suites.models import read_settings
from misroute.suites.names import unknown_name
from misroute.suites.suite import Suite

_CONFIGURED_SETTINGS = ("model", "api", "stream", "params")


class Reconfigurer:
    """Reconfigures the trials of one suite. Safe to share between threads.

    A configuration may come from any revision, so it gives only the tools' definitions, the system
    prompt, and the model's name and parameters. Endpoints, keys and code are the suite's own.
    """

    def __init__(self, suite: Suite) -> None:
        self._suite = suite
        self._models: dict[tuple[Model, str], Model] = {}
        self._tools: dict[tuple[Catalogue, str], Tool] = {}
        self._lock = threading.Lock()

    def reconfigure(
        self, trial: Trial, configuration: Configuration, renames: Mapping[str, str] | None = None
    ) -> Trial:
        """Returns the trial under the configuration. Raises CaseError if that is damaged.

        `renames` has each renamed tool's old name by its new one. Where the configuration lacks
        the new name, the case expects the old one.
        """
        setup = self._setup(trial.setup, configuration, renames or {})
        steps = _fitting_steps(trial, setup.catalogues, renames or {})
        answers = trial.side_answers
        if configuration.side != trial.setup.side:  # then what they would be answered is not known
            answers = None
        return replace(trial, setup=setup, steps=steps, problem=None, side_answers=answers)

    def _setup(self, own: Setup, configuration: Configuration, renames: Mapping[str, str]) -> Setup:
        own.model.vault.allow(configuration.secrets)
        agents = {}
        for name, agent in configuration.agents.items():
            agents[name] = self._setup(own.agents.get(name, own), agent, renames)
        with self._lock:
            model = self._model(own.model, configuration.model)
            tools = [self._tool(own.catalogue, each, configuration) for each in configuration.tools]
        return replace(
            own,
            model=model,
            catalogue=Catalogue(tools),
            system=configuration.system,
            filter=self._filter(own, configuration.filter),
            suite_tools=own.suite_tools.union(own.catalogue.by_name),
            frame=configuration.frame,
            agents=agents,
            side=configuration.side,
            app_model=configuration.app_model,
            allows_read_only=configuration.allows_read_only,
            other_names={**own.other_names, **{old: new for new, old in renames.items()}},
        )

    def lacks_endpoint(self, trial: Trial, configuration: Configuration) -> bool:
        """Whether the configuration's model was served elsewhere, and has left the suite."""
        if configuration.model.get("base_url") == trial.setup.model.public_url:
            return False
        return self._suite_model(trial.setup.model, configuration.model) is None

    def _suite_model(self, own: Model, wanted: JsonObject) -> Model | None:
        """The suite's model of the wanted name, if there is one. The trial's own comes first."""
        for model in (own, *self._suite.models.values()):
            if model.settings.model == wanted.get("model") and model.host is own.host:
                return model
        return None

    def _model(self, own: Model, wanted: JsonObject) -> Model:
        """Equal settings give the same object, so that their requests share one client."""
        model = self._suite_model(own, wanted) or own
        if not wanted.get("model") or (own.destination and model.label == own.label):
            model = own  # it knows where the application sends its requests
        if not wanted.get("model"):  # the application asked nothing
            return model
        changes = {}
        for key in _CONFIGURED_SETTINGS:
            if key in wanted and compact(wanted[key]) != compact(getattr(model.settings, key)):
                changes[key] = wanted[key]
        if not changes:
            return model
        identity = (model, compact(changes))
        if identity not in self._models:
            written = asdict(model.settings) | changes
            settings = read_settings(written, Location(model.at.path))
            self._models[identity] = replace(model, settings=settings)
        return self._models[identity]

    def _tool(self, own: Catalogue, definition: JsonObject, configuration: Configuration) -> Tool:
        """Where the configuration's annotations are unknown, the tool gets the working tree's."""
        by_tool = configuration.annotations
        if by_tool is None:
            by_tool = own.annotations
        annotations = by_tool.get(str(definition.get("name")), {})
        identity = (own, compact([definition, annotations]))
        if identity not in self._tools:
            try:
                tool = Tool.read(definition)
            except ShapeError as error:
                raise CaseError(f"a report is damaged: {error.problem}") from None
            self._tools[identity] = replace(
                tool,
                annotations=annotations,
                given_under=next(iter(own.own), tool).given_under,
            )
        return self._tools[identity]

    def _filter(self, own: Setup, source: str | None) -> Filter | None:
        """The suite's filter if `source` names it, or else the trial's, which a variant may set."""
        if source is None:
            return None
        if self._suite.filter and self._suite.filter.source == source:
            return self._suite.filter
        return own.filter


def _fitting_steps(
    trial: Trial, catalogues: list[Catalogue], renames: Mapping[str, str]
) -> tuple[Step, ...]:
    """The trial's steps. If only those of the case without its variant fit the tools, those."""
    undone = {}
    for new, old in renames.items():
        if not any(new in catalogue for catalogue in catalogues):
            undone[new] = old
    steps = tuple(step.renamed(undone) for step in trial.steps)
    if unknown_name(steps, catalogues) and not unknown_name(trial.case.steps, catalogues):
        return trial.case.steps
    return steps
