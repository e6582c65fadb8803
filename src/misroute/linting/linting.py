"""Runs the rules over suites and sources."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path, suggest
from misroute.core.project import is_suite_file
from misroute.core.tool import Tool
from misroute.linting import (
    cases,
    coverage,
    mentions,
    parameters,
    strict,
    validity,
    wording,
)
from misroute.linting.findings import Finding, Offer, Switches
from misroute.linting.providers import PROVIDERS, provider_of_model, provider_of_shape
from misroute.linting.rules import RETIRED_MODEL, RULES
from misroute.scaffold.models import retirement_notice
from misroute.sources.loading import load_typed, with_lines
from misroute.suites.loading import find_suites, load_suite
from misroute.suites.suite import Suite

_ERROR_CHECKS = (validity.check, strict.check)
_CHECKS = (*_ERROR_CHECKS, wording.check, mentions.check, parameters.check)


@dataclass
class Linter:
    root: Path
    strict_mode: str | None = None
    disabled: Sequence[str] = ()
    tools: int = 0
    cases: int = 0
    _found: dict[tuple[str, str, Location | None], Finding] = field(default_factory=dict)

    def __post_init__(self) -> None:
        _require_rules(self.disabled, None)

    @property
    def findings(self) -> list[Finding]:
        """Errors first, then in the order of the rules."""
        rank = {name: index for index, name in enumerate(RULES)}
        return sorted(self._found.values(), key=lambda f: (f.severity, rank[f.rule.name]))

    def lint(self, target: str) -> None:
        """A suite, a folder of suites, or a source."""
        if os.path.isdir(target):
            suites = list(find_suites(Path(target).resolve()))
            if not suites:
                problem = f"there is no suite (*.eval.yaml) under {shown_path(Path(target))}"
                raise InputError(problem, "Name a suite, or a source of tools.")
            for path in suites:
                self._suite(path)
        elif is_suite_file(target):
            self._suite(Path(target).resolve())
        else:
            self._source(target)

    def _source(self, source: str) -> None:
        places = dict(with_lines(load_typed(source, self.root, lenient=True)))
        if not places:
            raise InputError("the source holds no tools", "Name one that does.")
        catalogue = Catalogue(places)
        provider = PROVIDERS[self.strict_mode] if self.strict_mode else provider_of_shape(catalogue)
        switches = Switches(frozenset(self.disabled))
        offer = Offer(catalogue, (provider,), bool(self.strict_mode), False, switches)
        first = places[catalogue.tools[0]]
        found = (finding for check in _CHECKS for finding in check(offer))
        self._keep(found, switches, places, first and Location(first.path), None)
        self.tools += len(catalogue)

    def _suite(self, path: Path) -> None:
        suite = load_suite(path, self.root, lenient=True)
        providers = tuple(dict.fromkeys(map(provider_of_model, suite.models.values())))
        if self.strict_mode:
            providers = (PROVIDERS[self.strict_mode],)
        switches, is_strict = self._switches(suite), bool(self.strict_mode)
        places = dict(with_lines(suite.located))  # with the tools whose names repeat
        offer = Offer(Catalogue(places), providers, is_strict, suite.filter is not None, switches)
        offers = {suite.catalogue: (offer, Location(path))}
        for case in suite.cases:
            if (own := case.overrides.get("catalogue")) and own not in offers:
                offers[own] = (replace(offer, catalogue=own), case.at)
                places |= dict.fromkeys(own, case.at)
        for each, at in offers.values():
            found = (finding for check in _CHECKS for finding in check(each))
            self._keep(found, switches, places, at, suite.name)
            self.tools += len(each.catalogue)
        of_suite = [*coverage.check(suite, offer), *cases.check(suite), *_retired_models(suite)]
        of_suite += _variant_errors(suite, offer, list(offers))
        self._keep(of_suite, switches, places, Location(path), suite.name)
        self.cases += len(suite.cases)

    def _switches(self, suite: Suite) -> Switches:
        spec, at = suite.lint
        _require_rules([*spec.disable, *(name for off in spec.tools.values() for name in off)], at)
        catalogues = {suite.catalogue, *(trial.setup.catalogue for trial in suite.trials)}
        known = {tool.name for catalogue in catalogues for tool in catalogue}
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
    ) -> None:
        """Suites that share a source share its findings."""
        for finding in findings:
            if switches.is_on(finding.rule, finding.tool, finding.other):
                at = finding.at or (finding.tool and places.get(finding.tool)) or default
                key = (finding.rule.name, finding.message, at)
                self._found.setdefault(key, replace(finding, at=at, suite=suite))


def _variant_errors(suite: Suite, offer: Offer, bases: list[Catalogue]) -> Iterator[Finding]:
    """A variant may be bad on purpose, so only the errors that it brings in count."""

    def errors(each: Offer) -> list[Finding]:
        return [f for check in _ERROR_CHECKS for f in check(each) if f.severity == "error"]

    patched = {
        (trial.key.variant, trial.setup.catalogue, trial.setup.filter is not None): None
        for trial in suite.trials
        if trial.key.variant is not None
    }
    if not patched:
        return
    known = {f.message for base in bases for f in errors(replace(offer, catalogue=base))}
    for variant, catalogue, has_filter in patched:
        for finding in errors(replace(offer, catalogue=catalogue, has_filter=has_filter)):
            if finding.message not in known:
                yield replace(finding, message=f"in the variant {variant}, {finding.message}")


def _require_rules(names: Iterable[str], at: Location | None) -> None:
    for name in names:
        if name not in RULES:
            raise InputError(f"there is no lint rule `{name}`", suggest(name, RULES), at)


def _retired_models(suite: Suite) -> Iterator[Finding]:
    for model in suite.models.values():
        notice = retirement_notice(model.settings)
        if notice:
            yield Finding(RETIRED_MODEL, f"{model.label}: {notice}", at=model.at)
