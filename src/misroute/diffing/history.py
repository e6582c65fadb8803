"""What the baselines in git say: each commit's figures, and how often each case flipped."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from misroute.core.answers import Outcome
from misroute.core.edits import Edit
from misroute.core.errors import InputError, suggest
from misroute.core.results import Key, Report, Result, SideAnswer, Turn
from misroute.diffing.causes import called_tools
from misroute.diffing.pairing import Pair, pair_reports
from misroute.diffing.sides import baseline_path, check_configurations
from misroute.files.git import DEEPEN, Blobs, Commit, Repository
from misroute.files.project import Project
from misroute.reports.files import SeriesReader


class Figures(NamedTuple):
    passed: int
    scored: int
    tokens_in: int
    tokens_out: int


@dataclass
class Change:
    """What one commit did to the baseline. The keys are as that commit has them."""

    commit: Commit
    figures: Figures
    broken: list[Key]
    fixed: list[Key]
    edits: list[Edit]
    excused: list[Key] = field(default_factory=list)  # lost their pass, and yet did not break


class State(NamedTuple):
    """One case at one commit."""

    position: int  # in the list of changes
    key: Key
    outcome: Outcome
    called: list[str]
    figures: Figures


@dataclass
class Track:
    """One case for one model, through all of its names."""

    key: Key  # the latest
    flips: int = 0  # from a pass to a failure, or back
    states: list[State] = field(default_factory=list)  # kept only if one case is asked for


@dataclass
class History:
    changes: list[Change]  # oldest first
    tracks: list[Track]
    unreadable: list[tuple[Commit, str]]  # each with the reason
    is_shallow: bool
    case: str | None  # the id of the one case that it is narrowed to

    @property
    def unsteady(self) -> list[Track]:
        """The cases that flipped, with the most flips first."""
        flipped = [track for track in self.tracks if track.flips]
        return sorted(flipped, key=lambda track: (-track.flips, track.key.sort_key))

    @property
    def has_columns(self) -> bool:
        """Whether it takes a suite and a model to tell the cases apart."""
        return len({(track.key.suite, track.key.model) for track in self.tracks}) > 1

    @property
    def warnings(self) -> list[str]:
        found = []
        if self.is_shallow:
            found.append(f"Older commits may be missing. {DEEPEN}")
        for commit, why in self.unreadable:
            found.append(f"The commit {commit.short} is left out: {why}")
        return found


def read_history(project: Project, revisions: Sequence[str], case: str | None = None) -> History:
    """Reads each commit that changed the baseline, without its variants. Raises InputError."""
    repository = Repository(project.root, "there is no history to read")
    path = baseline_path(repository, project)
    paths = [path, *repository.former_paths(path, revisions)]
    commits = repository.commits(revisions, paths)
    if not commits and not revisions:
        remedy = "Run `pytest --misroute-accept`, and commit the baseline."
        raise InputError(f"no commit has a baseline at {path}", remedy)

    timeline = _Timeline(keeps_states=case is not None)
    with repository.blobs() as blobs:
        baselines = _Baselines(blobs, paths)
        for commit, report, parents in baselines.walk(commits):
            timeline.add(commit, report, parents)
    changes, tracks = timeline.changes, list(timeline.tracks.values())
    if case is not None:
        tracks = _tracks_of(case, tracks)
        changes = _narrowed(changes, tracks)
    return History(changes, tracks, baselines.unreadable, repository.is_shallow(), case)


class _Baselines:
    """Reads the commits' baselines, and holds each only until its last child is read."""

    def __init__(self, blobs: Blobs, paths: list[str]) -> None:
        self._blobs = blobs
        self._paths = paths
        self._reader = SeriesReader()
        self.unreadable: list[tuple[Commit, str]] = []

    def walk(self, commits: list[Commit]) -> Iterator[tuple[Commit, Report, list[Report]]]:
        """Yields each readable baseline, with the last readable one behind each of its parents."""
        children: Counter[str] = Counter()
        for commit in commits:
            children.update(commit.parents)
        held: dict[str, list[Report]] = {}
        for commit in commits:
            parents = []
            for parent in commit.parents:
                if parent not in held:
                    held[parent] = self._before_the_range(parent)
                parents += held[parent]
                children[parent] -= 1
                if not children[parent]:
                    del held[parent]
            try:
                report = self._read(commit.id)
            except InputError as error:
                self.unreadable.append((commit, error.problem))
                held[commit.id] = parents[:1]
                continue
            held[commit.id] = [report]
            yield commit, report, parents

    def _before_the_range(self, commit: str) -> list[Report]:
        try:
            return [self._read(commit)]
        except InputError:
            return []

    def _read(self, commit: str) -> Report:
        for path in self._paths:
            data = self._blobs.read(f"{commit}:{path}")
            if data is not None:
                report = self._reader.parse(data, Path(path))
                check_configurations(report, Path(path))
                report.results = [each for each in report.results if each.variant is None]
                return report
        raise InputError("it has no baseline", "Restore it from git.")


class _Timeline:
    """Takes the commits from the oldest on, and follows each case through its renames."""

    def __init__(self, keeps_states: bool) -> None:
        self._keeps_states = keeps_states
        self.changes: list[Change] = []
        self.tracks: dict[Key, Track] = {}

    def add(self, commit: Commit, report: Report, parents: list[Report]) -> None:
        """A merge counts only for what none of its parents had, as they count for the rest."""
        results = {result.key: result for result in report.results}
        steps = [_Step(parent, report, results) for parent in parents]
        self._follow_renames(steps, results)
        for key in results.keys() - self.tracks.keys():
            self.tracks[key] = Track(key)

        change = Change(commit, _figures(report.results), [], [], _shared_edits(steps))
        for key, pairs in _changed_from_all(steps):
            if all(pair.broken for pair in pairs):
                change.broken.append(key)
            elif all(pair.base.passed and (pair.excused or pair.outside) for pair in pairs):
                change.excused.append(key)
            if all(pair.fixed and pair.head.passed for pair in pairs):
                change.fixed.append(key)
            if all({pair.base.passed, pair.head.passed} == {True, False} for pair in pairs):
                self.tracks[key].flips += 1
        if self._keeps_states:
            for key, result in results.items():
                called = sorted(called_tools(result))
                state = State(len(self.changes), key, result.outcome, called, _figures([result]))
                self.tracks[key].states.append(state)
        self.changes.append(change)

    def _follow_renames(self, steps: list["_Step"], results: dict[Key, Result]) -> None:
        moved = []
        for step in steps:
            for key, pair in step.pairs.items():
                old = pair.base.key
                # In a merge, two ids that a parent swapped have moved already.
                if old != key and old in self.tracks and (len(steps) == 1 or old not in results):
                    moved.append((key, self.tracks.pop(old)))
        for key, earlier in moved:
            track = self.tracks.setdefault(key, Track(key))
            track.flips += earlier.flips
            track.states += earlier.states


class _Step:
    """A baseline against one parent's. Most cases pass in both, so only the others are paired."""

    def __init__(self, parent: Report, report: Report, results: dict[Key, Result]) -> None:
        self.quiet: set[Key] = set()
        configurations = set()
        before = []
        for old in parent.results:
            key = old.key
            new = results.get(key)
            if new is old:
                self.quiet.add(key)
            elif new is None or not _passes_alike(old, new):
                before.append(old)
            elif (old.configuration, new.configuration) in configurations:
                self.quiet.add(key)
            else:  # it shows the edits between these two
                configurations.add((old.configuration, new.configuration))
                before.append(old)
        after = [result for key, result in results.items() if key not in self.quiet]

        pairing = pair_reports(
            Report(True, before, dict(parent.configurations)),
            Report(True, after, report.configurations),
        )
        self.pairs: dict[Key, Pair] = {}
        for group in pairing.groups:
            for pair in group.matched:
                self.pairs[pair.head.key] = pair
        self.edits = pairing.edits(self.pairs.values())


def _passes_alike(old: Result, new: Result) -> bool:
    if old.messages_hash != new.messages_hash or old.prompt != new.prompt:
        return False
    return bool(old.passed and new.passed and old.is_protected)


def _changed_from_all(steps: list[_Step]) -> Iterator[tuple[Key, list[Pair]]]:
    """Yields each case that no parent has unchanged, with its pair for each parent that has it."""
    pairs: dict[Key, list[Pair]] = {}
    for step in steps:
        for key, pair in step.pairs.items():
            pairs.setdefault(key, []).append(pair)
    for key, own in pairs.items():
        if not any(key in step.quiet for step in steps):
            yield key, own


def _shared_edits(steps: list[_Step]) -> list[Edit]:
    if not steps:
        return []
    edits = steps[0].edits
    for step in steps[1:]:
        titles = {edit.title for edit in step.edits}
        edits = [edit for edit in edits if edit.title in titles]
    return edits


def _figures(results: list[Result]) -> Figures:
    passed = scored = tokens_in = tokens_out = 0
    for result in results:
        if result.passed is not None:
            scored += 1
            passed += result.passed
        for sample in result.samples:
            requests: list[Turn | SideAnswer] = [*sample.steps, *sample.side]
            for request in requests:
                if request.usage:
                    tokens_in += request.usage.input
                    tokens_out += request.usage.output
    return Figures(passed, scored, tokens_in, tokens_out)


def _tracks_of(case: str, tracks: list[Track]) -> list[Track]:
    """Returns the tracks that have this id now, or else those that once had it."""
    found = [track for track in tracks if track.key.case == case]
    if not found:
        for track in tracks:
            if any(state.key.case == case for state in track.states):
                found.append(track)
    if not found:
        remedy = suggest(case, dict.fromkeys(track.key.case for track in tracks))
        raise InputError(f"no baseline in these commits has the case `{case}`", remedy)
    return found


def _narrowed(changes: list[Change], tracks: list[Track]) -> list[Change]:
    """Returns the changes with these cases alone, and renumbers their states to match."""
    states: dict[int, list[State]] = {}
    for track in tracks:
        for state in track.states:
            states.setdefault(state.position, []).append(state)
    positions = {}
    narrowed: list[Change] = []
    for position, own in sorted(states.items()):
        change = changes[position]
        keys = {state.key for state in own}
        figures = Figures(*map(sum, zip(*(state.figures for state in own), strict=True)))
        broken = [key for key in change.broken if key in keys]
        fixed = [key for key in change.fixed if key in keys]
        excused = [key for key in change.excused if key in keys]
        positions[position] = len(narrowed)
        narrowed.append(Change(change.commit, figures, broken, fixed, change.edits, excused))
    for track in tracks:
        renumbered = [state._replace(position=positions[state.position]) for state in track.states]
        track.states = sorted(renumbered, key=lambda state: state.position)
    return narrowed
