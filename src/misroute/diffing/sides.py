"""From BASE and HEAD, as they were typed, to their reports and their difference."""

import os
import shlex
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from misroute.core.configuration import Configuration
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.results import Key, Report, Result
from misroute.core.text import count
from misroute.diffing.causes import Findings
from misroute.diffing.comparison import Difference
from misroute.diffing.pairing import pair_models, pair_reports, pair_variant
from misroute.files.git import Repository
from misroute.files.inputs import changed_inputs
from misroute.files.project import Project, is_suite_file
from misroute.reports.files import NewerFormatError, parse_report, read_report

_MOST_NAMES = 5
_ACCEPT = "Run `pytest --misroute-accept`"


class Side(NamedTuple):
    label: str  # a path, or a revision with its commit
    report: Report


class _Range(NamedTuple):
    """`START..END` or `START...END`. Either end may be empty."""

    start: str
    dots: str
    end: str


def compare_sides(
    base: Side | str | None,
    head: Side | str | None,
    models: Sequence[str] | None,
    variant: str | None,
    project: Project,
) -> Difference:
    """Compares two reports; or, within one, two models or a variant with its base."""
    difference = _compare(base, head, models, variant, project)
    difference.findings = Findings(project, difference.pairing)
    words = [side for side in (base, head) if isinstance(side, str)]
    if variant is not None:
        words += ["--variant", variant]
    if base is not None or head is None:  # the command can't name a head alone
        difference.blame_command = shlex.join(["misroute", "blame", *words])
    return difference


def _compare(
    base: Side | str | None,
    head: Side | str | None,
    models: Sequence[str] | None,
    variant: str | None,
    project: Project,
) -> Difference:
    if models is None and variant is None:
        old, new = _load_sides(base, head, project)
        outdated = why_outdated(new, project)
        pairing = pair_reports(old.report, new.report)
        difference = Difference(pairing, old.label, new.label, outdated)
        difference.pytest_command = _command(new, project)
        if new.label == shown_path(project.latest):
            difference.read_accepted = partial(_accepted, project)
        return difference
    if models is not None and variant is not None:
        raise InputError("models and a variant can't be compared at once", "Name one of the two.")
    if base is not None and head is not None:
        flag = "--models" if models else "--variant"
        problem = f"{flag} compares within one report, and two were named"
        raise InputError(problem, "Name one, or none for the latest run.")
    side = load_side(base if head is None else head, project)
    label, report = side
    outdated = why_outdated(side, project)
    if variant is not None:
        pairing = pair_variant(report, variant)
        return Difference(pairing, label, f"the variant {variant} in {label}", outdated, label)
    if models is None or isinstance(models, str) or len(models) != 2:
        raise InputError("comparing models takes two labels", "Give the base's, then the head's.")
    first, second = models
    pairing = pair_models(report, first, second)
    return Difference(pairing, f"{first} in {label}", f"{second} in {label}", outdated, label)


def _accepted(project: Project) -> dict[Key, Result]:
    """The results in the working tree's baseline. One that pytest can't read excuses nothing."""
    try:
        return {result.key: result for result in read_report(project.baseline).results}
    except InputError:
        return {}


def why_outdated(side: Side, project: Project) -> InputError | None:
    """Names the latest run's files that have changed, if any. Any other report is meant to age."""
    if side.label != shown_path(project.latest):
        return None
    changed = changed_inputs(side.report.inputs, project.root)
    if not changed:
        return None
    names = ", ".join(changed[:_MOST_NAMES])
    if len(changed) > _MOST_NAMES:
        names += f" and {count(len(changed) - _MOST_NAMES, 'other')}"
    problem = f"files changed since the run in {side.label}, so it is out of date: {names}"
    return InputError(problem, f"Run pytest again first: {_command(side, project)}")


def _command(side: Side, project: Project) -> str:
    """Returns the command that runs the report's suites."""
    folders = set()
    for name in side.report.inputs:
        if is_suite_file(name):
            folders.add(shown_path((project.root / name).parent) + "/")
    return shlex.join(["pytest", *sorted(folders)])


def _load_sides(
    base: Side | str | None, head: Side | str | None, project: Project
) -> tuple[Side, Side]:
    """Loads the base and the head, which by default are the baseline and the latest run.

    `A..B` and `A...B` name both sides at once.
    """
    if base is None:
        if not project.baseline.exists():
            problem = f"there is no baseline at {shown_path(project.baseline)}"
            raise InputError(problem, f"{_ACCEPT} to make one, or name a report or a revision.")
        return _from_file(project.baseline), load_side(head, project)
    if isinstance(base, Side):
        return base, load_side(head, project)
    start, dots, end = _split_range(base)
    if not end:
        return load_side(base, project), load_side(head, project)
    if head is not None:
        extra = head.label if isinstance(head, Side) else head
        problem = f"`{base}` names both sides, so `{extra}` is one too many"
        raise InputError(problem, f"Leave it out, or write `{start}{dots} {extra}`.")
    return _from_git(base, project), _from_git(end, project)


def load_side(name: Side | str | None, project: Project) -> Side:
    """Loads a file, a revision's baseline, `REVISION...`, `REVISION:PATH`, or the latest run."""
    if isinstance(name, Side):
        return name
    if name is None:
        if not project.latest.exists():
            remedy = "Run pytest on your suites first, or name a report file."
            raise InputError(f"there is no report at {shown_path(project.latest)}", remedy)
        return _from_file(project.latest)
    if not name:
        raise InputError("a report's name is empty", "Name a report file or a git revision.")
    if _is_file(name):
        return _from_file(Path(name))
    if _split_range(name).end:
        raise InputError(f"`{name}` names two reports, where one is needed", "Name one revision.")
    return _from_git(name, project)


def _is_file(name: str) -> bool:
    """Whether a name stands for a file.

    A folder doesn't count, as a branch may share its name. A missing `.json` does.
    """
    if os.path.exists(name):
        return not os.path.isdir(name)
    return name.lower().endswith(".json") and ":" not in os.path.splitdrive(name)[1]


def _split_range(name: str) -> _Range:
    """Splits a name at its dots. A name that is no range is all start."""
    if _is_file(name) or ":" in name or "../" in name:
        return _Range(name, "", "")
    if "..." in name:
        return _Range(*name.partition("..."))
    return _Range(*name.partition(".."))


def _from_file(path: Path) -> Side:
    report = read_report(path)
    check_configurations(report, path)
    return Side(shown_path(path), report)


def _from_git(name: str, project: Project) -> Side:
    repository = Repository(
        project.root,
        f"`{name}` is not a file, and can't be read as a revision",
        ", or name a report file",
    )
    if ":" in name and (blob := repository.find(name, "blob")):
        return Side(name, _read_blob(repository, blob, name))
    commit, label = _find_commit(repository, name)
    path = baseline_path(repository, project)
    blob = repository.find(f"{commit}:{path}", "blob")
    if blob is None:
        path = _former_path(repository, project, commit, f"{label} has no baseline at {path}")
        blob = f"{commit}:{path}"
        label = f"{label}, {path}"
    return Side(label, _read_blob(repository, blob, f"{commit[:7]}:{path}"))


def _find_commit(repository: Repository, name: str) -> tuple[str, str]:
    """The commit that a revision or the start of a range stands for, and a label for it."""
    start, dots, end = _split_range(name)
    start = start or "HEAD"
    if dots == "...":
        commit = repository.merge_base(start, end or "HEAD")
        return commit, f"the merge base with {start} ({commit[:7]})"
    commit = repository.commit(start)
    if commit.startswith(start):
        return commit, commit[:7]
    return commit, f"{start} ({commit[:7]})"


def baseline_path(repository: Repository, project: Project) -> str:
    baseline = project.baseline.resolve()
    if not baseline.is_relative_to(repository.root):
        problem = f"{shown_path(baseline)} lies outside the git repository, so no revision has it"
        raise InputError(problem, "Point `misroute_reports` inside it, or name a report file.")
    return baseline.relative_to(repository.root).as_posix()


def _former_path(repository: Repository, project: Project, commit: str, problem: str) -> str:
    """Where the baseline was before its folder moved: the project's only one that is gone now."""
    paths = repository.files_named(commit, project.baseline.name)
    gone = []
    own = []
    for path in paths:
        file = repository.root / path
        if not file.exists():
            gone.append(path)
            if file.is_relative_to(project.root.resolve()):
                own.append(path)
    if len(own) == 1:
        return own[0]
    remedy = f"{_ACCEPT} there and commit the baseline, or name a revision that has one."
    if paths:
        candidates = gone or paths
        remedy += f"\n  If it lay elsewhere, say so, as in `{commit[:7]}:{candidates[0]}`."
    raise InputError(problem, remedy)


def _read_blob(repository: Repository, blob: str, origin: str) -> Report:
    data = repository.read(blob, origin)
    try:
        report = parse_report(data, Path(origin))
        check_configurations(report, Path(origin))
    except NewerFormatError:
        raise
    except InputError as error:
        remedy = f"Name another revision, or mend that one. {_ACCEPT} there, and commit."
        raise InputError(error.problem, remedy, error.at) from None
    return report


def check_configurations(report: Report, origin: Path) -> None:
    """Raises InputError for a tool or a model that edits and costs could not read.

    The file format leaves both free.
    """
    for key, configuration in report.configurations.items():
        if not _is_sound(configuration):
            problem = f"the report is damaged: the configuration {key} has a bad tool or model"
            remedy = "Restore it from git, or run pytest again to write it anew."
            raise InputError(problem, remedy, Location(origin))


def _is_sound(configuration: Configuration) -> bool:
    if not all(map(_is_sound, [*configuration.agents.values(), *(configuration.side or [])])):
        return False
    for tool in configuration.tools:
        if not isinstance(tool.get("name"), str):
            return False
        if not isinstance(tool.get("description"), str | None):
            return False
    if not isinstance(configuration.model.get("base_url"), str | None):
        return False
    price = configuration.model.get("price")
    return not price or _is_price(price)


def _is_price(price: object) -> bool:
    if not isinstance(price, dict) or "input" not in price or "output" not in price:
        return False
    return all(isinstance(amount, int | float) for amount in price.values())
