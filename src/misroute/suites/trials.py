"""Makes a suite's trials: each case, for each model, without a variant and with each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from misroute.core.catalogue import Catalogue, known_names
from misroute.core.errors import InputError
from misroute.core.results import Key
from misroute.core.steps import Step, renamed_steps
from misroute.core.trials import Case, Setup, Trial
from misroute.judging.allowing import needs_annotations
from misroute.suites.hosts import instructions_in
from misroute.suites.models import CaseParams
from misroute.suites.names import unknown_name
from misroute.suites.suite import Suite
from misroute.suites.variants import Variant


def own_trials(suite: Suite) -> Iterator[Trial]:
    """Yields the trials of a suite that names its own tools and system prompt."""
    bases = [Setup(model, suite.catalogue, suite.system) for model in suite.models.values()]
    params = CaseParams()
    known = known_names({suite.catalogue_of(case) for case in suite.cases} | {suite.catalogue})
    for name, variant in [(None, Variant()), *suite.variants.items()]:
        patches = Patches(suite, name, variant.knowing(known))
        for case in suite.cases:
            own = suite.catalogue_of(case)
            steps = patches.steps(case, [own])
            setups = [patches.first_agent(case, params.apply(base, case.params)) for base in bases]
            problem = unknown_name(steps, list(dict.fromkeys([setups[0].catalogue, own])))
            for setup in setups:
                key = Key(suite.name, case.id, setup.model.label, name)
                yield Trial(key, case, steps, setup, problem)


def app_trials(suite: Suite) -> Iterator[Trial]:
    """Yields trials that have their keys and steps, and get their requests from the application."""
    setups = [Setup(model, Catalogue([]), None) for model in suite.models.values()]
    for name, variant in [(None, Variant()), *suite.variants.items()]:
        for case in suite.cases:
            steps = _steps(suite, case, name, variant.renames, {})
            for setup in setups:
                key = Key(suite.name, case.id, setup.model.label, name)
                yield Trial(key, case, steps, setup, needs_app=True)


class Patches:
    """Lays a case's settings and a variant's over a setup. Equal results are shared."""

    def __init__(self, suite: Suite, name: str | None, variant: Variant) -> None:
        self.variant = variant
        self._suite = suite
        self._name = name
        self._suite_tools = frozenset(suite.catalogue.by_name)
        self._patched: dict[tuple[Catalogue, bool], Catalogue] = {}
        self._setups: dict[tuple[Setup, Catalogue, str | None, bool], Setup] = {}

    def steps(self, case: Case, catalogues: Sequence[Catalogue]) -> tuple[Step, ...]:
        """Returns the case's steps, in the names that these catalogues have after the patches."""
        renames = self.variant.renames
        return _steps(self._suite, case, self._name, renames, _aliases(catalogues))

    def first_agent(self, case: Case, base: Setup) -> Setup:
        own = case.overrides.get("catalogue", base.catalogue)
        catalogue = self._catalogue(own, is_first=True)
        system = base.system or own.notes.default_system
        system = case.overrides.get("system", self.variant.overrides.get("system", system))
        system = own.notes.appended_to(system)
        if base.model.host:
            system = instructions_in(own.notes)
        shared = (base, catalogue, system, self._allows_read_only(case))
        if shared not in self._setups:
            agents = {}
            for name, agent in base.agents.items():
                agents[name] = self.later_agent(case, agent, base)
            setup = replace(base, catalogue=catalogue, system=system, agents=agents)
            self._setups[shared] = self._with_policies(setup, case)
        return self._setups[shared]

    def later_agent(self, case: Case, base: Setup, first: Setup) -> Setup:
        """Another agent than the first gets the variant's patches, but no new tool or prompt."""
        has_its_prompt = base.system is not None and base.system == first.system
        if has_its_prompt or base.catalogue is first.catalogue:
            return self.first_agent(case, base)
        catalogue = self._catalogue(base.catalogue, is_first=False)
        return self._with_policies(replace(base, catalogue=catalogue), case)

    def _catalogue(self, own: Catalogue, *, is_first: bool) -> Catalogue:
        if (own, is_first) not in self._patched:
            variant = self.variant
            if not is_first:
                variant = replace(variant, added=frozenset())
            self._patched[own, is_first] = variant.apply(own)
        return self._patched[own, is_first]

    def _with_policies(self, setup: Setup, case: Case) -> Setup:
        return replace(
            setup,
            real_tools=self._suite.catalogue_of(case).notes.real_tools,
            filter=self.variant.overrides.get("filter", self._suite.filter),
            confirm=self._suite.confirm,
            route_by=self._suite.route_by,
            suite_tools=self._suite_tools,
            other_names={new: old for old, new in self.variant.renames.items()},
            allows_read_only=self._allows_read_only(case),
        )

    def _allows_read_only(self, case: Case) -> bool:
        for step in case.variant_steps.get(self._name or "", case.steps):
            if any(needs_annotations(entry.tool) for entry in step.allowed):
                return True
        return False


def _steps(
    suite: Suite,
    case: Case,
    variant: str | None,
    renames: Mapping[str, str],
    aliases: Mapping[str, str],
) -> tuple[Step, ...]:
    steps = case.variant_steps.get(variant or "", case.steps)
    if aliases:
        steps = renamed_steps(steps, aliases)
        renames = {aliases.get(old, old): new for old, new in renames.items()}
    if renames:
        steps = renamed_steps(steps, renames)
    _require_policy(suite, steps)
    return steps


def _aliases(catalogues: Sequence[Catalogue]) -> dict[str, str]:
    """Returns the names of the case's tools by their aliases. A name is never an alias."""
    aliases: dict[str, str] = {}
    for catalogue in catalogues:
        for alias, name in catalogue.aliases.items():
            if not any(alias in each for each in catalogues):
                aliases.setdefault(alias, name)
    return aliases


def _require_policy(suite: Suite, steps: tuple[Step, ...]) -> None:
    """Refuses a call that says `confirm` in a suite that has no policy to ask."""
    if suite.confirm is not None:
        return
    for step in steps:
        for call in step.expected:
            if call.confirm is None:
                continue
            problem = "this call has `confirm`, but the suite has no `confirm` policy"
            remedy = f"Add `confirm: file.py:NAME` or `confirm: annotations` to {suite.path.name}."
            raise InputError(problem, remedy, call.at)
