"""Runs the rules over suites and sources."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from misroute.apis.limits import Provider
from misroute.apis.table import PROVIDERS, provider_of_model, provider_of_shape
from misroute.core.catalogue import Catalogue, SourceNotes
from misroute.core.errors import InputError, Location, shown_path, suggest
from misroute.core.models import Model
from misroute.core.results import Result
from misroute.core.tool import Tool
from misroute.engine.seeing import load_seen
from misroute.files.project import is_suite_file
from misroute.files.rootdir import project_at
from misroute.linting import cases, coverage, parameters, strict, validity, wording
from misroute.linting.findings import Finding, Offer, Switches, agents_of
from misroute.linting.rules import RETIRED_MODEL, RULES
from misroute.reports.files import read_report
from misroute.scaffold.models import retirement_notice
from misroute.suites.finding import find_suites
from misroute.suites.suite import Suite
from misroute.tools.command_line import load_typed
from misroute.tools.loading import with_lines
from misroute.tools.skills import is_skill_file


@dataclass
class Linter:
    """Gathers the findings of one or more targets, and counts what it has checked."""

    root: Path
    strict_mode: str | None = None
    disabled: Sequence[str] = ()
    provider: str | None = None
    baseline: Path | None = None
    tools: int = 0
    cases: int = 0
    _found: dict[tuple[str, str, Location | None], Finding] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _require_rules(self.disabled, None)
        if self.provider is not None and self.provider not in PROVIDERS:
            problem = f"lint knows no provider `{self.provider}`"
            raise InputError(problem, suggest(self.provider, PROVIDERS))
        modes = [name for name, provider in PROVIDERS.items() if provider.has_strict_mode]
        if self.strict_mode is not None and self.strict_mode not in modes:
            problem = f"there is no strict mode `{self.strict_mode}`"
            raise InputError(problem, suggest(self.strict_mode, modes))

    @property
    def findings(self) -> list[Finding]:
        """All the findings so far: errors first, then in the order of the rules."""
        order = list(RULES)

        def rank(finding: Finding) -> tuple[bool, int]:
            return finding.severity != "error", order.index(finding.rule.name)

        return sorted(self._found.values(), key=rank)

    @property
    def errors(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "error"]

    def lint(self, target: str) -> None:
        """Checks a suite, a folder of suites, or a source of tools."""
        if os.path.isdir(target):
            suites = list(find_suites(Path(target).resolve()))
            if not suites:
                if not any(map(is_skill_file, Path(target).rglob("*.[mM][dD]"))):
                    problem = f"there is no suite (*.eval.yaml) under {shown_path(Path(target))}"
                    raise InputError(problem, "Name a suite, or a source of tools or skills.")
                self._lint_source(target)
            for path in suites:
                self._lint_suite(path)
        elif is_suite_file(target):
            self._lint_suite(Path(target).resolve())
        else:
            self._lint_source(target)

    @cached_property
    def _accepted(self) -> list[Result]:
        """The baseline's results without a variant. pytest reports a damaged baseline."""
        if self.baseline is None:
            return []
        try:
            results = read_report(self.baseline).results
        except InputError:
            return []
        return [result for result in results if result.variant is None]

    def _lint_source(self, source: str) -> None:
        places = dict(with_lines(load_typed(source, self.root, SourceNotes(), lenient=True)))
        if not places:
            raise InputError("the source holds no tools", "Name one that does.")
        catalogue = Catalogue(places)
        offer = Offer(
            catalogue,
            providers=self._providers([provider_of_shape(catalogue)]),
            all_strict=bool(self.strict_mode),
            has_filter=False,
            switches=Switches(frozenset(self.disabled)),
        )
        file = None
        first_place = places[catalogue.tools[0]]
        if first_place:
            file = Location(first_place.path)
        self._keep(_check_tools(offer), offer.switches, places, file, suite=None)
        self._keep(validity.check_skill_files(places), offer.switches, places, file, suite=None)
        self.tools += len(catalogue)

    def _lint_suite(self, path: Path) -> None:
        suite = load_seen(path, project_at(self.root), lenient=True)
        places = dict(with_lines(suite.located))  # with the tools whose names repeat
        offer = Offer(
            Catalogue(places),
            providers=self._providers(map(provider_of_model, suite.models.values())),
            all_strict=bool(self.strict_mode),
            has_filter=suite.filter is not None,
            switches=self._switches(suite),
        )

        # The suite's tools, and those of each case that has its own, with the place of each.
        offers = {suite.catalogue: (offer, Location(path))}
        own = [offer]
        if suite.app:
            own = self._agents_offers(suite, offer)
            offers = {each.catalogue: (each, suite.app.at) for each in own}
        for case in suite.cases:
            catalogue = case.overrides.get("catalogue")
            if catalogue and catalogue not in offers:
                offers[catalogue] = (replace(offer, catalogue=catalogue), case.at)
                places |= dict.fromkeys(catalogue, case.at)
        for each, at in offers.values():
            self._keep(_check_tools(each), offer.switches, places, at, suite.name, each.agent)
            self.tools += len(each.catalogue)

        findings = list(coverage.check(suite, own, self._accepted))
        findings += cases.check(suite)
        findings += validity.check_skill_files(places)
        findings += _retired_models(suite)
        findings += _variant_errors(suite, offer, list(offers))
        self._keep(findings, offer.switches, places, Location(path), suite.name)
        self.cases += len(suite.cases)

    def _agents_offers(self, suite: Suite, offer: Offer) -> list[Offer]:
        """Returns an offer for each catalogue of an application, with the models that get it."""
        models: dict[Catalogue, list[Model]] = defaultdict(list)
        names: dict[Catalogue, str | None] = {}
        for name, setup in agents_of(suite):
            models[setup.catalogue].append(setup.model)
            names.setdefault(setup.catalogue, name)
        offers = []
        for catalogue, name in names.items():
            providers = self._providers(map(provider_of_model, models[catalogue]))
            offers.append(replace(offer, catalogue=catalogue, providers=providers, agent=name))
        return offers

    def _providers(self, inferred: Iterable[Provider]) -> tuple[Provider, ...]:
        """Returns the providers that the options name, or else the inferred ones, each once."""
        named = []
        for name in (self.strict_mode, self.provider):
            if name:
                named.append(PROVIDERS[name])
        return tuple(dict.fromkeys(named or inferred))

    def _switches(self, suite: Suite) -> Switches:
        """Reads the suite's `lint`, and refuses an unknown rule or tool in it."""
        spec, at = suite.lint
        _require_rules(spec.disable, at)
        for names in spec.tools.values():
            _require_rules(names, at)

        known = set(suite.catalogue.by_name)
        for setup in {trial.setup for trial in suite.trials}:
            for catalogue in setup.catalogues:
                known.update(catalogue.by_name)
        for name in spec.tools:
            if name not in known:
                problem = f"`lint` names the tool {name}, which the suite lacks"
                raise InputError(problem, suggest(name, sorted(known)), at)
        return Switches(frozenset([*self.disabled, *spec.disable]), spec.tools)

    def _keep(
        self,
        findings: Iterable[Finding],
        switches: Switches,
        places: dict[Tool, Location | None],
        default: Location | None,
        suite: str | None,
        agent: str | None = None,
    ) -> None:
        """Keeps the findings whose rule is on, each with its place.

        A finding is kept once, even if several suites or agents share the tool that it is about.
        """
        for finding in findings:
            if not switches.is_on(finding.rule, finding.tool, finding.other):
                continue
            at = finding.at
            if at is None and finding.tool:
                at = places.get(finding.tool)
            if at is None:
                at = default
            key = (finding.rule.name, finding.message, at)
            message = finding.message
            if agent:
                message = f"in the agent {agent}, {message}"
            self._found.setdefault(key, replace(finding, message=message, at=at, suite=suite))


def _check_tools(offer: Offer) -> Iterator[Finding]:
    """Runs every rule that needs no suite."""
    yield from validity.check(offer)
    yield from strict.check(offer.with_schemas)
    yield from wording.check(offer)
    yield from parameters.check(offer.with_schemas)


def _errors(offer: Offer) -> Iterator[Finding]:
    for finding in [*validity.check(offer), *strict.check(offer.with_schemas)]:
        if finding.severity == "error":
            yield finding


def _variant_errors(suite: Suite, offer: Offer, bases: list[Catalogue]) -> Iterator[Finding]:
    """Finds the errors that variants bring in. A variant may earn warnings on purpose."""
    variants = []
    for trial in suite.trials:
        if trial.key.variant is not None:
            has_filter = trial.setup.filter is not None
            for catalogue in trial.setup.catalogues:
                variants.append((trial.key.variant, catalogue, has_filter))
    if not variants:
        return

    known = set()
    for base in bases:
        for finding in _errors(replace(offer, catalogue=base)):
            known.add(finding.message)
    for variant, catalogue, has_filter in dict.fromkeys(variants):
        for finding in _errors(replace(offer, catalogue=catalogue, has_filter=has_filter)):
            if finding.message not in known:
                yield replace(finding, message=f"in the variant {variant}, {finding.message}")


def _require_rules(names: Iterable[str], at: Location | None) -> None:
    for name in names:
        if name not in RULES:
            raise InputError(f"there is no lint rule `{name}`", suggest(name, RULES), at)


def _retired_models(suite: Suite) -> Iterator[Finding]:
    models = list(suite.models.values())
    for _, setup in agents_of(suite):
        models.append(setup.model)
    for model in dict.fromkeys(models):
        notice = retirement_notice(model.settings)
        if notice:
            yield Finding(RETIRED_MODEL, f"{model.label}: {notice}", at=model.at)
