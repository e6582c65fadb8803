"""What a run leaves out by mistake: protected cases that were removed, and unread files."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from misroute.cassettes.folder import CassetteFolder
from misroute.core.errors import InputError, shown_path
from misroute.core.results import Report, Result
from misroute.core.text import printable, shorten
from misroute.diffing.lost import Heirs
from misroute.engine.baseline import Baseline, Declared
from misroute.engine.options import Options
from misroute.engine.rulings import WIDEST_VALUE, case_name, how_to_accept
from misroute.files.disk import read_bytes
from misroute.files.project import Project, suite_name
from misroute.suites.case_files import files_of
from misroute.suites.finding import find_suites, may_be_misnamed, misnamed_suites, unread_cases
from misroute.suites.suite import Suite

_MOST_PROMPTS = 200  # that a file is searched for
_MOST_FILES = 5  # that a refusal names


@dataclass(frozen=True)
class Gap:
    """A failure that no trial can show: a case was removed or made a draft, or a file is unread."""

    path: Path
    name: str
    error: InputError


def removed_cases(
    run: Report, baseline: Baseline, declared: Declared, options: Options
) -> Iterator[Gap]:
    """Yields a gap for each case that accepting would drop, if it is protected or now a draft."""
    removed = [each for each in baseline.removed(declared) if each.variant is None]
    removed = [each for each in removed if each.is_protected or declared.draft_of(each)]
    if not removed:
        return
    results = {result.key: result for result in run.results}
    candidates = []
    undecided = set()  # as a case that may have taken their place has no score in this run
    for alike in baseline.ambiguous:
        for key in alike.head:
            if key in results and results[key].passed is not None:
                candidates.append(results[key])
            else:
                undecided.update(alike.base)
    heirs = Heirs(candidates, Report(True, [], baseline.configurations), run)
    elsewhere = _OtherSuites(baseline, declared, options.project.root)
    for result in removed:
        if result.key in undecided or heirs.claim(result):
            continue
        name = f"{result.suite}::{result.case}[{result.model}]"
        protects = f"the baseline protects {case_name(result)}"
        if draft := declared.draft_of(result):
            problem = f"{draft.case.at}: weakened ({protects}, and it was made a draft)"
        elif elsewhere.may_have(result):
            continue
        else:
            path = shown_path(options.project.baseline)
            problem = f"{path}: removed ({protects}, and {_gone(result, declared)})"
        prompt = shorten(printable(result.prompt), WIDEST_VALUE)
        remedy = f"prompt    {prompt}\n  {how_to_accept(options)}"
        yield Gap(options.project.baseline, name, InputError(problem, remedy))


class _OtherSuites:
    """The suites that this run left out, to which a case may have moved. None of them is run."""

    def __init__(self, baseline: Baseline, declared: Declared, root: Path) -> None:
        self._texts: dict[str, bytes] = {}
        if not declared.other_suites:
            return
        self._accepted = {(each.suite, each.prompt) for each in baseline.results.values()}
        for path in find_suites(root, everywhere=True):
            if suite_name(path) in declared.other_suites:
                with suppress(InputError):  # which a run of that suite shows
                    files = [path, *files_of(path)]
                    self._texts[suite_name(path)] = b"".join(map(read_bytes, files))

    def may_have(self, removed: Result) -> bool:
        """Whether one of them has gained the case's prompt since the baseline."""
        prompt = removed.prompt.encode(errors="replace")
        for suite, text in self._texts.items():
            if prompt and (suite, removed.prompt) not in self._accepted and prompt in text:
                return True
        return False


def _gone(result: Result, declared: Declared) -> str:
    if result.suite not in declared.labels:
        return f"its suite {result.suite} is gone"
    if result.model not in declared.labels[result.suite]:
        return f"the suite {result.suite} no longer has the model {result.model}"
    return f"the suite {result.suite} no longer has that case"


def find_misnamed(
    suites: Sequence[Suite],
    passed_over: Iterable[Path],
    declared: Declared,
    removed: Sequence[Result],
    project: Project,
) -> list[Gap]:
    """Looks near the suites, and in all of the project if a suite that it had is gone."""
    seen = [path for path in passed_over if "eval" in f"{path.parent.name}/{path.name}".lower()]
    for folder in {suite.path.parent for suite in suites}:
        seen += folder.glob("*")
    existing = {*declared.labels, *declared.other_suites}
    has_orphans = CassetteFolder(project.cassettes).has_other_suites(existing)
    if has_orphans or any(result.suite not in existing for result in removed):
        seen += find_suites(project.root, named=may_be_misnamed)
    root = project.root.resolve()
    gaps = []
    for path, error in misnamed_suites(seen).items():
        if not (path.is_relative_to(root) and _is_set_aside(path.relative_to(root))):
            gaps.append(Gap(path, "unread", error))
    return gaps


def find_unread_cases(
    suites: Sequence[Suite], inputs: Collection[Path], removed: Sequence[Result], root: Path
) -> list[Gap]:
    """`inputs` are the files that the suites read. One that another suite reads is not unread."""
    read = {path.resolve() for path in inputs}
    prompts = [result.prompt for result in removed[:_MOST_PROMPTS] if result.prompt]
    unread: dict[Path, InputError] = {}
    for suite in suites:
        for pattern in suite.case_patterns:
            unread = unread_cases(suite.path, pattern, read, prompts) | unread
    if unread:
        for path in find_suites(root, everywhere=True):
            for file in files_of(path):
                unread.pop(file, None)
    return [Gap(path, "unread", unread[path]) for path in sorted(unread)]


def refuse_changes(unread: Sequence[Gap], action: str) -> None:
    """Raises InputError if a file is unread, as its cassettes and results would be deleted."""
    if unread:
        problem = f"{action} was refused, and nothing was changed, as a file is unread"
        remedy = "\n  ".join(f"{g.error.problem}. {g.error.remedy}" for g in unread[:_MOST_FILES])
        raise InputError(problem, remedy)


def _is_set_aside(path: Path) -> bool:
    return any(part.startswith("_") for part in path.parts)
