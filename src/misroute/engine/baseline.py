"""The baseline: the results that were accepted, and how a run's results join them."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from misroute.core.edits import Edit, find_edits, tool_renames
from misroute.core.results import Configuration, Key, Report, Result
from misroute.engine.declared import Declared
from misroute.reports.broken import is_edited
from misroute.reports.files import for_baseline, read_report


@dataclass
class Baseline:
    results: dict[Key, Result] = field(default_factory=dict)
    configurations: dict[str, Configuration] = field(default_factory=dict)
    _renames: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    _edits: dict[tuple[str, str], list[Edit]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Baseline":
        """A missing baseline is empty. A damaged one raises InputError."""
        if not path.exists():
            return cls()
        report = read_report(path)
        return cls({result.key: result for result in report.results}, report.configurations)

    def known(self, key: Key) -> Result | None:
        """The accepted result of the trial with this key, if there is one."""
        return self.results.get(key)

    def renames_since(self, result: Result, configuration: Configuration) -> dict[str, str]:
        """The old name of each tool that was renamed since the accept, by its new name."""
        known = self.known(result.key)
        if known is None or known.configuration not in self.configurations:
            return {}
        if known.configuration == result.configuration:
            return {}
        pair = (known.configuration, result.configuration)
        if pair not in self._renames:
            self._renames[pair] = tool_renames(self.configurations[pair[0]], configuration)
        return self._renames[pair]

    def edits_since(self, result: Result, configuration: Configuration) -> list[Edit]:
        known = self.known(result.key)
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
        for result in run.results:
            if is_acceptable(result):
                results[result.key] = self._with_kept_excuse(for_baseline(result))
        configurations = self.configurations | run.configurations
        return Report(declared.is_covered_by(results), list(results.values()), configurations)

    def _with_kept_excuse(self, result: Result) -> Result:
        """An excused failure stays protected until the case or its configuration changes."""
        known = self.known(result.key)
        if known is None or known.retest is None or result.retest is not None or result.passed:
            return result
        if known.configuration != result.configuration or is_edited(known, result, {}):
            return result
        return replace(result, retest=known.retest)


def is_acceptable(result: Result) -> bool:
    """Whether it may enter the baseline: it is scored, and is no critical failure."""
    if result.passed is None:
        return False
    must_pass = result.critical and result.variant is None
    return result.passed or not must_pass
