"""A loaded suite."""

from dataclasses import dataclass, field
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import Location
from misroute.core.models import Model
from misroute.core.results import Key, Result
from misroute.core.trials import Case, Confirm, Trial
from misroute.suites.app import Application
from misroute.suites.cases import CaseReader
from misroute.suites.specs import LintSpec
from misroute.suites.variants import Variant
from misroute.tools.loading import Located
from misroute.tools.python import UserFunction


@dataclass(frozen=True, eq=False)
class Suite:
    """What one `*.eval.yaml` says, with its sources loaded and its trials made."""

    name: str
    path: Path
    catalogue: Catalogue
    system: str | None
    filter: UserFunction | None
    confirm: Confirm | None
    models: dict[str, Model]
    variants: dict[str, Variant]
    cases: list[Case]
    trials: list[Trial]  # every case, for every model, without a variant and with each
    located: list[Located]  # each tool as it was declared, and where
    lint: tuple[LintSpec, Location]
    route_by: tuple[str, ...] = ()
    app: Application | None = None  # its tools and system prompt are those of its first agent
    writer: Model | None = None
    reader: CaseReader | None = None  # for a case that is edited while the suite is in use
    case_patterns: tuple[str, ...] = ()  # the files, folders and globs under `cases`
    # What the recordings say, if its trials were made by replaying them through its application.
    replayed: dict[Key, Result] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def catalogue_of(self, case: Case) -> Catalogue:
        """Returns the case's own tools, or else the suite's."""
        catalogue: Catalogue = case.overrides.get("catalogue", self.catalogue)
        return catalogue

    @property
    def all_tools(self) -> Catalogue:
        """Its own tools and those of its agents. Of several with one name, the first stands."""
        tools = dict(self.catalogue.by_name)
        setups = [trial.setup for trial in self.trials if not trial.key.variant]
        for setup in dict.fromkeys(setups):
            for agent in setup.agents.values():
                for tool in agent.catalogue:
                    tools.setdefault(tool.name, tool)
        return Catalogue(tools.values(), self.catalogue.notes)
