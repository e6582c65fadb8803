"""The baseline: the results that were accepted, and how a run's results join them."""

import hashlib
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from misroute.cassettes.folder import CassetteFolder
from misroute.core import limits
from misroute.core.configuration import Configuration
from misroute.core.edits import Edit
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.results import Key, Report, Result
from misroute.core.trials import Trial
from misroute.diffing.broken import as_known_failure, is_edited, keeps_its_excuse
from misroute.diffing.renames import Lookalikes, Traits, match_leftovers, traits, traits_of
from misroute.diffing.steadiness import Counts, record_of, record_with
from misroute.files.project import Project, is_suite_file, suite_name
from misroute.reports.files import read_report
from misroute.suites.checks import expectation_hash, messages_hash
from misroute.suites.finding import find_suites
from misroute.suites.suite import Suite
from misroute.tools.comparing import find_edits, tool_renames


@dataclass(frozen=True)
class Declared:
    """What exists in the project, whether or not it was selected to run."""

    keys: frozenset[Key] = frozenset()  # of the suites that were loaded
    other_suites: frozenset[str] = frozenset()  # not loaded, so their cases are unknown
    trials: Sequence[Trial] = ()  # those of `keys`

    @property
    def variants(self) -> dict[str, list[str]]:
        """The names of the variants, by the loaded suite that has them."""
        pairs = {(key.suite, key.variant) for key in self.keys if key.variant is not None}
        names: dict[str, list[str]] = {}
        for suite, variant in sorted(pairs):
            names.setdefault(suite, []).append(variant)
        return names

    @cached_property
    def labels(self) -> dict[str, set[str]]:
        """The labels of the models, by the loaded suite that has them."""
        labels: dict[str, set[str]] = {}
        for key in self.keys:
            labels.setdefault(key.suite, set()).add(key.model)
        return labels

    @cached_property
    def drafts(self) -> dict[Key, Trial]:
        return {trial.key: trial for trial in self.trials if trial.case.draft}

    @cached_property
    def confirmed(self) -> frozenset[Key]:
        """The keys that a baseline may hold: to it, a draft does not exist."""
        return self.keys.difference(self.drafts)

    def has(self, key: Key) -> bool:
        return key in self.confirmed or key.suite in self.other_suites

    def draft_of(self, removed: Result) -> Trial | None:
        """The draft that an accepted case became, even under another id."""
        draft = self.drafts.get(removed.key)
        return draft or self._drafts_by_messages.get((removed.model, removed.messages_hash))

    @cached_property
    def _drafts_by_messages(self) -> dict[tuple[str, str], Trial]:
        return {(key.model, messages_hash(trial)): trial for key, trial in self.drafts.items()}

    def is_covered_by(self, keys: Collection[Key]) -> bool:
        """Whether these keys leave nothing out. Variants and drafts may be left out."""
        if not self.other_suites <= {key.suite for key in keys}:
            return False
        return all(key in keys for key in self.confirmed if key.variant is None)


@dataclass
class Baseline:
    results: dict[Key, Result] = field(default_factory=dict)
    configurations: dict[str, Configuration] = field(default_factory=dict)
    _file_digest: bytes | None = None  # of the file that it was read from
    ambiguous: list[Lookalikes] = field(default_factory=list)  # perhaps renamed
    _displaced: list[Result] = field(default_factory=list)  # gone, and another case has the key
    _origins: dict[Key, Key] = field(default_factory=dict)  # the accepted key, by the trial's
    _renames: dict[tuple[str, str], dict[str, str]] = field(default_factory=dict)
    _edits: dict[tuple[str, str], list[Edit]] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Baseline":
        """A missing baseline is empty. A damaged one raises InputError."""
        if not path.exists():
            return cls()
        digest = _digest(path)  # first, so that a change meanwhile shows as one
        report = read_report(path)
        results = {result.key: result for result in report.results}
        return cls(results, report.configurations, digest)

    def is_current(self, path: Path) -> bool:
        """Whether the file still holds what was read from it."""
        return self._file_digest is not None and self._file_digest == _digest(path)

    def follow_renames(self, trials: Iterable[Trial], declared: Declared) -> None:
        """Moves each result whose suite, label or id was renamed to its trial's key.

        `trials` holds every declared trial, selected or not.
        """
        gone = {}
        for key, result in self.results.items():
            if key.suite not in declared.other_suites:
                gone[key] = result
        changed = []
        for trial in trials:
            if trial.case.draft:
                continue
            if trial.key in gone and _has_messages_of(gone[trial.key], trial):
                del gone[trial.key]
            else:
                changed.append(trial)
        if not gone or not changed:
            return

        base = {key: traits_of(result, self.configurations) for key, result in gone.items()}
        head = {trial.key: _traits(trial) for trial in changed}
        matches = match_leftovers(base, head, declared.confirmed)
        self._origins = matches.origins
        self.ambiguous = matches.ambiguous
        for old in matches.origins.values():
            del self.results[old]
        for new, old in matches.origins.items():
            if new in self.results:
                self._displaced.append(self.results[new])
            self.results[new] = replace(gone[old], suite=new.suite, case=new.case, model=new.model)

    def known(self, key: Key) -> Result | None:
        """The accepted result of the trial with this key, under whatever name it was accepted."""
        return self.results.get(key)

    def known_under(self, result: Result, configuration: Configuration) -> Result | None:
        """As `known`. An excused failure takes the result's configuration if nobody edited that."""
        known = self.known(result.key)
        if known is None or known.configuration not in self.configurations:
            return known
        if keeps_its_excuse(known, result, self.configurations[known.configuration], configuration):
            return replace(known, configuration=result.configuration)
        return known

    def accepted_key(self, key: Key) -> Key:
        """The key under which the trial was accepted: its own, unless it was renamed since."""
        return self._origins.get(key, key)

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

    def removed(self, declared: Declared) -> list[Result]:
        """The accepted results whose cases are gone."""
        undeclared = [key for key in self.results if not declared.has(key)]
        elsewhere = self._perhaps_in_other_suites(declared)
        return self._displaced + [self.results[key] for key in undeclared if key not in elsewhere]

    def accept(self, run: Report, declared: Declared) -> Report:
        """The next baseline. What did not run, or can't be accepted, keeps its entry."""
        elsewhere = self._perhaps_in_other_suites(declared)
        results = {}
        for key, result in self.results.items():
            if declared.has(key) or key in elsewhere:
                results[key] = result
        retested = {trial.key for trial in declared.trials if trial.case.sampling.retest}
        for result in run.results:
            if is_acceptable(result):
                results[result.key] = self._entry(result, run, result.key in retested)
        for alike in self.ambiguous:
            if not all(key in results for key in alike.head):
                for key in alike.base:
                    results.setdefault(key, self.results[key])
        configurations = self.configurations | run.configurations
        return Report(declared.is_covered_by(results), list(results.values()), configurations)

    def _perhaps_in_other_suites(self, declared: Declared) -> set[Key]:
        """The keys of the suites that vanished, while a new one that was not loaded may be them."""
        if not declared.other_suites:
            return set()
        if declared.other_suites <= {key.suite for key in self.results}:
            return set()
        loaded = {key.suite for key in declared.keys}
        return {key for key in self.results if key.suite not in loaded}

    def _entry(self, result: Result, run: Report, has_retests: bool) -> Result:
        """What the baseline learns from a result: only what was confirmed, and how steady it is."""
        known = self.known(result.key)
        entry = self._with_kept_excuse(result, run)
        if known is None or known.messages_hash not in ("", result.messages_hash):
            if result.retest:
                entry = replace(entry, steadiness=_pair(record_with(Counts(), result)))
            return entry
        if result.is_unconfirmed_fix:
            entry = as_known_failure(result, known)
        if not has_retests or result.variant is not None:
            return entry
        is_new = known.configuration != result.configuration
        if is_new or (result.retest and result.retest != known.retest):
            return replace(entry, steadiness=_pair(record_with(record_of(known), result)))
        return replace(entry, steadiness=known.steadiness)

    def _with_kept_excuse(self, result: Result, run: Report) -> Result:
        """An excused failure stays protected until the case or its configuration changes."""
        known = self.known(result.key)
        if configuration := run.configurations.get(result.configuration):
            known = self.known_under(result, configuration)
        if known is None or known.retest is None or result.retest is not None or result.passed:
            return result
        if known.configuration != result.configuration or is_edited(known, result, {}):
            return result
        return replace(result, retest=known.retest)


def is_acceptable(result: Result) -> bool:
    """Whether it may enter the baseline: scored, awaiting no retest, and no critical failure."""
    if result.passed is None or result.retest_stop:
        return False
    must_pass = result.critical and result.variant is None
    return result.passed or not must_pass


def _pair(record: Counts) -> tuple[int, int]:
    return record.passed, record.asked


def _digest(path: Path) -> bytes | None:
    try:
        if path.stat().st_size > limits.REPORT_BYTES or not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
    except OSError:
        return None


def _has_messages_of(result: Result, trial: Trial) -> bool:
    return result.messages_hash in ("", messages_hash(trial))


def _traits(trial: Trial) -> Traits:
    setup = trial.setup
    return traits(messages_hash(trial), expectation_hash(trial), setup.hash, setup.configuration)


def find_declared(suites: Sequence[Suite], accepted: Iterable[Key], project: Project) -> Declared:
    """The loaded suites' trials, and the names of the project's other suites.

    Another suite counts if it lies beside a loaded one, or has cassettes or accepted results. So
    a suite that is only some test's fixture doesn't leave every run incomplete, and the project
    is searched only when something points to a suite that wasn't loaded.
    """
    loaded = {suite.name for suite in suites}
    others = set()
    for folder in {suite.path.parent for suite in suites}:
        for path in folder.iterdir():
            if is_suite_file(path.name):
                others.add(suite_name(path))

    accepted_suites = {key.suite for key in accepted} - loaded
    cassettes = CassetteFolder(project.cassettes)
    if accepted_suites or cassettes.has_other_suites(loaded):
        for path in find_suites(project.root, everywhere=True):
            name = suite_name(path)
            if name in accepted_suites or cassettes.has_suite(name):
                others.add(name)

    trials: list[Trial] = []
    for suite in suites:
        trials += suite.trials
    keys = frozenset(trial.key for trial in trials)
    return Declared(keys, frozenset(others - loaded), trials)


def refuse_namesakes(suites: Sequence[Suite], paths: Iterable[Path]) -> None:
    """Raises InputError for two suites of one name, which would share cassettes and results."""
    loaded = {suite.name: suite.path for suite in suites}
    for path in paths:
        first = loaded.get(suite_name(path))
        if first and path.exists() and not first.samefile(path):
            problem = f"a second suite is named {suite_name(path)} (the first: {shown_path(first)})"
            raise InputError(problem, "Rename one: they would share cassettes.", Location(path))
