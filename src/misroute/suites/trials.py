"""Makes a suite's trials: each case, for each model, without a variant and with each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError
from misroute.core.jsontext import map_values
from misroute.core.results import Key
from misroute.core.steps import Step, renamed_steps
from misroute.core.trials import Case, Setup, Trial
from misroute.suites.models import CaseParams
from misroute.suites.names import unknown_name
from misroute.suites.suite import Suite
from misroute.suites.variants import Variant

# What each case starts from, for each model, before its own settings and a variant's.
Bases = Mapping[Case, Sequence[Setup]]


def own_trials(suite: Suite) -> Iterator[Trial]:
    """Yields the trials of a suite that names its own tools and system prompt."""
    setups = [Setup(model, suite.catalogue, suite.system) for model in suite.models.values()]
    return _trials(suite, dict.fromkeys(suite.cases, setups))


def captured_trials(suite: Suite, bases: Bases) -> Iterator[Trial]:
    """Yields the trials of an application's suite. Only the cases of `bases` can be played.

    A variant can be played only if all are, as it depends on which tools the application has.
    """
    made = {trial.key: trial for trial in _trials(suite, bases)}
    for trial in uncaptured_trials(suite):
        yield made.get(trial.key, trial)


def uncaptured_trials(suite: Suite) -> Iterator[Trial]:
    """Yields trials that have their keys and steps, but nothing that the application would send."""
    setups = [Setup(model, Catalogue([]), None) for model in suite.models.values()]
    for name, variant in [(None, Variant()), *suite.variants.items()]:
        for case in suite.cases:
            steps = _steps(suite, case, name, variant.renames, {})
            for setup in setups:
                key = Key(suite.name, case.id, setup.model.label, name)
                yield Trial(key, case, steps, setup, "the application has not been started")


def _trials(suite: Suite, bases: Bases) -> Iterator[Trial]:
    bases = _with_params(bases)
    yield from _VariantTrials(suite, None, Variant(), bases)
    if len(bases) < len(suite.cases):
        return
    known = _tool_names(bases)
    for name, variant in suite.variants.items():
        yield from _VariantTrials(suite, name, variant.knowing(known), bases)


def _with_params(bases: Bases) -> Bases:
    params = CaseParams()
    changed = {}
    for case, setups in bases.items():
        changed[case] = [params.apply(setup, case.params) for setup in setups]
    return changed


class _VariantTrials:
    """The trials under one variant. Equal catalogues and setups are shared."""

    def __init__(self, suite: Suite, name: str | None, variant: Variant, bases: Bases) -> None:
        self._suite = suite
        self._name = name
        self._variant = variant
        self._bases = bases
        self._suite_tools = frozenset(suite.catalogue.by_name)
        self._patched: dict[Catalogue, Catalogue] = {}
        self._setups: dict[tuple[Setup, Catalogue, str | None], Setup] = {}

    def __iter__(self) -> Iterator[Trial]:
        renames = self._variant.renames
        for case, bases in self._bases.items():
            steps = _steps(self._suite, case, self._name, renames, _aliases(case, bases[0]))
            setups = [self._setup(case, base) for base in bases]
            problem = self._problem(case, steps, bases[0], setups[0])
            for setup in setups:
                key = Key(self._suite.name, case.id, setup.model.label, self._name)
                yield Trial(key, case, steps, setup, problem)

    def _problem(
        self, case: Case, steps: tuple[Step, ...], base: Setup, setup: Setup
    ) -> str | None:
        """Returns a message if the steps name a tool or an argument that there is not."""
        own = case.overrides.get("catalogue", base.catalogue)
        catalogues = [*setup.catalogues, own, *base.catalogues[1:]]
        if self._suite.app and self._suite.app.per_case:
            if len(self._bases) < len(self._suite.cases):
                return None  # it may offer that tool for a prompt that was not selected
            catalogues.append(self._suite.catalogue)
        return unknown_name(steps, list(dict.fromkeys(catalogues)))

    def _setup(self, case: Case, base: Setup) -> Setup:
        own = case.overrides.get("catalogue", base.catalogue)
        if own not in self._patched:
            self._patched[own] = self._variant.apply(own)
        catalogue = self._patched[own]
        system = base.system or own.notes.default_system
        system = case.overrides.get("system", self._variant.overrides.get("system", system))
        system = own.notes.appended_to(system)
        shared = (base, catalogue, system)
        if shared not in self._setups:
            agents = map_values(base.agents, self._agent)
            setup = replace(base, catalogue=catalogue, system=system, agents=agents)
            self._setups[shared] = self._with_policies(setup)
        return self._setups[shared]

    def _agent(self, base: Setup) -> Setup:
        """Returns a later agent with the variant's patches, but not its new tools or prompt."""
        catalogue = replace(self._variant, added=frozenset()).apply(base.catalogue)
        return self._with_policies(replace(base, catalogue=catalogue))

    def _with_policies(self, setup: Setup) -> Setup:
        return replace(
            setup,
            filter=self._variant.overrides.get("filter", self._suite.filter),
            confirm=self._suite.confirm,
            route_by=self._suite.route_by,
            suite_tools=self._suite_tools,
        )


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


def _aliases(case: Case, base: Setup) -> dict[str, str]:
    """Returns the names of the case's tools by their aliases. A name is never an alias."""
    catalogues = [case.overrides.get("catalogue", base.catalogue), *base.catalogues[1:]]
    aliases: dict[str, str] = {}
    for catalogue in catalogues:
        for alias, name in catalogue.aliases.items():
            if not any(alias in each for each in catalogues):
                aliases.setdefault(alias, name)
    return aliases


def _tool_names(bases: Bases) -> set[str]:
    """Returns every name of a tool or namespace of the suite, of its agents and of its cases."""
    catalogues: set[Catalogue] = set()
    for case, setups in bases.items():
        catalogues.update(setups[0].catalogues)
        if "catalogue" in case.overrides:
            catalogues.add(case.overrides["catalogue"])
    names: set[str] = set()
    for catalogue in catalogues:
        names.update(catalogue.by_name, catalogue.aliases, catalogue.namespaces)
    return names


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
