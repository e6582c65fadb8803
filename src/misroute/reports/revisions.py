"""Turns BASE and HEAD, as they were typed, into reports: from files, or out of git."""

import os
from pathlib import Path
from typing import NamedTuple

from misroute.core.errors import InputError, Location, shown_path
from misroute.core.project import Project
from misroute.core.results import Configuration, Report
from misroute.files.git import Repository
from misroute.reports.files import NewerFormatError, parse_report, read_report

_ACCEPT = "Run `pytest --misroute-accept`"


class Side(NamedTuple):
    label: str  # a path, or a revision with its commit
    report: Report


def load_sides(base: str | None, head: str | None, project: Project) -> tuple[Side, Side]:
    """By default the baseline and the latest run. `A..B` and `A...B` name both sides at once."""
    if base is not None and (ends := _range(base)) and ends[2]:
        if head is not None:
            problem = f"`{base}` names both sides, so `{head}` is one too many"
            raise InputError(problem, f"Leave it out, or write `{ends[0]}{ends[1]} {head}`.")
        return _from_git(base, project), _from_git(ends[2], project)
    if base is None and not project.baseline.exists():
        problem = f"there is no baseline at {shown_path(project.baseline)}"
        raise InputError(problem, f"{_ACCEPT} to make one, or name a report or a revision.")
    first = _from_file(project.baseline) if base is None else load_side(base, project)
    return first, load_side(head, project)


def load_side(name: str | None, project: Project) -> Side:
    """A file, a revision's baseline, `REVISION...`, `REVISION:PATH`, or else the latest run."""
    if name is None:
        if not project.latest.exists():
            remedy = "Run pytest on your suites first, or name a report file."
            raise InputError(f"there is no report at {shown_path(project.latest)}", remedy)
        return _from_file(project.latest)
    if not name:
        raise InputError("a report's name is empty", "Name a report file or a git revision.")
    if _is_file(name):
        return _from_file(Path(name))
    if (ends := _range(name)) and ends[2]:
        raise InputError(f"`{name}` names two reports, where one is needed", "Name one revision.")
    return _from_git(name, project)


def _is_file(name: str) -> bool:
    """A folder doesn't count, as a branch may share its name. A missing `.json` does."""
    if os.path.exists(name):
        return not os.path.isdir(name)
    return name.lower().endswith(".json") and ":" not in os.path.splitdrive(name)[1]


def _range(name: str) -> tuple[str, str, str] | None:
    if _is_file(name) or ":" in name or "../" in name or ".." not in name:
        return None
    return name.partition("..." if "..." in name else "..")


def _from_file(path: Path) -> Side:
    return Side(shown_path(path), _checked(read_report(path), path))


def _from_git(name: str, project: Project) -> Side:
    repository = Repository(project.root, name)
    if ":" in name and (blob := repository.find(name, "blob")):
        return Side(name, _parse(repository.read(blob, name), name))
    start, dots, end = _range(name) or (name, "", "")
    start, end = start or "HEAD", end or "HEAD"
    if dots == "...":
        commit = repository.merge_base(start, end)
        label = f"the merge base with {start} ({commit[:7]})"
    else:
        commit = repository.commit(start)
        label = commit[:7] if commit.startswith(start) else f"{start} ({commit[:7]})"
    path = _baseline_path(repository, project)
    blob = repository.find(f"{commit}:{path}", "blob")
    if blob is None:
        path = _former_path(repository, project, commit, f"{label} has no baseline at {path}")
        blob, label = f"{commit}:{path}", f"{label}, {path}"
    origin = f"{commit[:7]}:{path}"
    return Side(label, _parse(repository.read(blob, origin), origin))


def _baseline_path(repository: Repository, project: Project) -> str:
    baseline = project.baseline.resolve()
    if not baseline.is_relative_to(repository.root):
        problem = f"{shown_path(baseline)} lies outside the git repository, so no revision has it"
        raise InputError(problem, "Point `misroute_reports` inside it, or name a report file.")
    return baseline.relative_to(repository.root).as_posix()


def _former_path(repository: Repository, project: Project, commit: str, problem: str) -> str:
    """Where the baseline was before its folder moved: the project's only one that is gone now."""
    paths = repository.files_named(commit, project.baseline.name)
    gone = [path for path in paths if not (repository.root / path).exists()]
    own = [p for p in gone if (repository.root / p).is_relative_to(project.root.resolve())]
    if len(own) == 1:
        return own[0]
    remedy = f"{_ACCEPT} there and commit the baseline, or name a revision that has one."
    if paths:
        remedy += f"\n  If it lay elsewhere, say so, as in `{commit[:7]}:{(gone or paths)[0]}`."
    raise InputError(problem, remedy)


def _parse(data: bytes, origin: str) -> Report:
    try:
        return _checked(parse_report(data, Path(origin)), Path(origin))
    except NewerFormatError:
        raise
    except InputError as error:
        remedy = f"Name another revision, or mend that one. {_ACCEPT} there, and commit."
        raise InputError(error.problem, remedy, error.at) from None


def _checked(report: Report, origin: Path) -> Report:
    """The format leaves tools and model settings free, but edits and costs read into them."""
    for key, configuration in report.configurations.items():
        if not _is_sound(configuration):
            problem = f"the report is damaged: the configuration {key} has a bad tool or model"
            remedy = "Restore it from git, or run pytest again to write it anew."
            raise InputError(problem, remedy, Location(origin))
    return report


def _is_sound(configuration: Configuration) -> bool:
    price = configuration.model.get("price") or {"input": 0, "output": 0}
    return (
        all(isinstance(tool.get("name"), str) for tool in configuration.tools)
        and all(isinstance(tool.get("description"), str | None) for tool in configuration.tools)
        and isinstance(configuration.model.get("base_url"), str | None)
        and isinstance(price, dict)
        and price.keys() >= {"input", "output"}
        and all(isinstance(amount, int | float) for amount in price.values())
    )
