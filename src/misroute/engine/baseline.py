"""The baseline: the results that were accepted, and how a run's results join them."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from misroute.core.edits import Edit, find_edits
from misroute.core.results import Configuration, Key, Report, Result
from misroute.reports.files import for_baseline, read_report


@dataclass(frozen=True)
class Declared:
    """What exists in the project, whether or not it was selected to run."""

    keys: frozenset[Key]  # of the suites that were loaded
    other_suites: frozenset[str]  # exist, but were not loaded, so their cases are unknown

    def has(self, key: Key) -> bool:
        return key in self.keys or key.suite in self.other_suites

    def is_covered_by(self, keys: Collection[Key]) -> bool:
        """Variants are experiments, so a run without them lacks nothing."""
        suites = {key.suite for key in keys}
        wanted = (key for key in self.keys if key.variant is None)
        return self.other_suites <= suites and all(key in keys for key in wanted)


@dataclass
class Baseline:
    results: dict[Key, Result] = field(default_factory=dict)
    configurations: dict[str, Configuration] = field(default_factory=dict)
    _edits: dict[tuple[str, str], list[Edit]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Baseline":
        """A missing baseline is empty. A damaged one raises InputError."""
        if not path.exists():
            return cls()
        report = read_report(path)
        return cls({result.key: result for result in report.results}, report.configurations)

    def edits_since(self, result: Result, configuration: Configuration) -> list[Edit]:
        known = self.results.get(result.key)
        if known is None or known.configuration not in self.configurations:
            return []
        pair = (known.configuration, result.configuration)
        if pair not in self._edits:
            self._edits[pair] = find_edits(self.configurations[known.configuration], configuration)
        return self._edits[pair]

    def removed(self, declared: Declared) -> list[Key]:
        return [key for key in self.results if not declared.has(key)]

    def accept(self, run: Report, declared: Declared) -> Report:
        """The next baseline. What did not run, or can't be accepted, keeps its entry."""
        results = {key: result for key, result in self.results.items() if declared.has(key)}
        results |= {each.key: for_baseline(each) for each in run.results if is_acceptable(each)}
        configurations = self.configurations | run.configurations
        return Report(declared.is_covered_by(results), list(results.values()), configurations)


def is_acceptable(result: Result) -> bool:
    must_pass = result.critical and result.variant is None
    return result.passed is not None and (result.passed or not must_pass)
