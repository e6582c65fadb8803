"""The functions of the Python API. The command calls them too.

Each imports what it works with, so that none pays for another's libraries.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from misroute.core.errors import InputError, suggest
from misroute.experiments.limits import Limits
from misroute.files.project import Project
from misroute.files.rootdir import find_project, project_at, project_of
from misroute.outputs import Blame, Diff, Drafts, Lint, Mutation, Run, Tuning, plain

if TYPE_CHECKING:
    from misroute.diffing.comparison import Difference
    from misroute.diffing.sides import Side

PathLike = str | os.PathLike[str]
Names = str | Sequence[str] | None


def evaluate(
    paths: PathLike | Sequence[PathLike] | None = None,
    mode: Literal["replay", "record", "rerecord", "live"] = "replay",
    *,
    models: Names = None,
    variants: Names = None,
    concurrency: int = 8,
    against: str | None = None,
    batch: bool = False,
    quick: bool = False,
    max_cost: float | None = None,
    root: PathLike | None = None,
) -> Run:
    """Runs suites as pytest would, and writes `reports/latest.json`.

    `paths` are suites or folders of suites, by default all of the project's. `root` is the
    project's folder, by default the one that pytest would choose. The other arguments are as in
    pytest's `--misroute` flags.
    """
    from misroute.cassettes.store import Mode
    from misroute.engine.options import Options
    from misroute.engine.runner import Runner
    from misroute.suites.finding import find_suites, may_be_misnamed, suites_at

    if mode not in list(Mode):
        raise InputError(f"there is no mode `{mode}`", suggest(str(mode), Mode))
    if not isinstance(concurrency, int):
        raise InputError("`concurrency` must be a whole number", "The default is 8.")
    given = [_resolved(path, root) for path in _listed(paths)]
    project = project_of(given) if root is None else project_at(Path(root))
    options = Options(
        project,
        Mode(mode),
        models=_listed(models),
        variants=_listed(variants),
        concurrency=concurrency,
        against=against,
        batch=batch,
        quick=quick,
        max_cost=max_cost,
        paths=_listed(paths),
    )
    runner = Runner(options)
    for folder in given or [project.root]:
        runner.passed_over += find_suites(folder, named=may_be_misnamed)
    ending, rulings = runner.run(suites_at(given, project.root))
    return Run(ending, rulings, [*runner.warnings, *runner.schedule.lines[:1]])


def diff(
    base: PathLike | Run | None = None,
    head: PathLike | Run | None = None,
    *,
    models: Sequence[str] | None = None,
    variant: str | None = None,
    everything: bool = False,
    root: PathLike | None = None,
) -> Diff:
    """Compares two sides, each a git revision, a report's path or a run.

    By default they are the baseline and the latest run. With two labels in `models`, or with
    `variant`, it compares within the one side that is named. With `everything`, its text folds
    nothing away.
    """
    from misroute.diffing.documents import diff_document
    from misroute.views.diff import diff_page, diff_view

    difference = _difference(base, head, models, variant, _project(root, base, head))
    return Diff(
        partial(diff_document, difference),
        partial(diff_view, difference, everything=everything),
        difference,
        difference.warnings,
        _page=partial(diff_page, difference, everything=everything),
    )


def blame(
    base: PathLike | Run | None = None,
    head: PathLike | Run | None = None,
    *,
    variant: str | None = None,
    models: Names = None,
    max_requests: int | None = None,
    max_cost: float | None = None,
    concurrency: int = 8,
    dry_run: bool = False,
    progress: Callable[..., None] | None = None,
    root: PathLike | None = None,
) -> Blame:
    """Asks the model which edit broke which case. The sides are those of `diff`."""
    from misroute.experiments.blame import run
    from misroute.experiments.blame.view import blame_document, blame_view

    project = _project(root, base, head)
    blamed = run.blame(
        _difference(base, head, None, variant, project).pairing,
        project,
        Limits(max_requests, concurrency, dry_run, progress, max_cost),
        models=_listed(models) or None,
    )
    document = partial(blame_document, blamed)
    view = partial(blame_view, blamed)
    data = plain(document())
    return Blame(document, view, data["cases"], blamed.errors)


def generate(
    suite: PathLike | None = None,
    *,
    per_tool: int = 3,
    tools: Names = None,
    output: PathLike | None = None,
    language: str | None = None,
    max_requests: int | None = None,
    max_cost: float | None = None,
    concurrency: int = 8,
    dry_run: bool = False,
    progress: Callable[..., None] | None = None,
    root: PathLike | None = None,
) -> Drafts:
    """Has the suite's writer draft the cases that the suite lacks, and appends them to `output`.

    `suite` is a suite's file or name, by default the project's only one.
    """
    from misroute.experiments.generate import run
    from misroute.experiments.generate.view import generate_document, generate_view

    path, project = _suite_and_project(suite, root)
    drafted = run.generate(
        path,
        project,
        Limits(max_requests, concurrency, dry_run, progress, max_cost),
        per_tool=per_tool,
        tools=_listed(tools),
        output=None if output is None else Path(root or "", output),
        language=language,
    )
    document = partial(generate_document, drafted)
    view = partial(generate_view, drafted)
    data = plain(document())
    return Drafts(document, view, data["kept"], data["dropped"], drafted.output, drafted.errors)


def mutate(
    suite: PathLike | None = None,
    *,
    tools: Names = None,
    model: str | None = None,
    max_requests: int | None = None,
    max_cost: float | None = None,
    concurrency: int = 8,
    dry_run: bool = False,
    progress: Callable[..., None] | None = None,
    root: PathLike | None = None,
) -> Mutation:
    """Spoils each tool's description in turn, to see whether a passing case would notice."""
    from misroute.experiments.mutate import run
    from misroute.experiments.mutate.view import mutate_document, mutate_view

    path, project = _suite_and_project(suite, root)
    limits = Limits(max_requests, concurrency, dry_run, progress, max_cost)
    mutated = run.mutate(path, project, limits, tools=_listed(tools), model=model)
    document = partial(mutate_document, mutated)
    view = partial(mutate_view, mutated)
    data = plain(document())
    return Mutation(document, view, data["tools"], mutated.score, mutated.errors)


def tune(
    suite: PathLike | None = None,
    *,
    tools: Names = None,
    models: Names = None,
    seed: int = 0,
    apply: bool = False,
    force: bool = False,
    max_requests: int | None = None,
    max_cost: float | None = None,
    concurrency: int = 8,
    dry_run: bool = False,
    progress: Callable[..., None] | None = None,
    root: PathLike | None = None,
) -> Tuning:
    """Looks for better descriptions, and judges them on cases that played no part in that.

    With `apply` it writes them into the tools' sources, if they are proven or with `force`.
    """
    from misroute.experiments.tune import run
    from misroute.experiments.tune.view import tune_document, tune_view

    if force and not apply:
        raise InputError("--force does nothing without --apply", "Give both, or neither.")
    path, project = _suite_and_project(suite, root)
    tuned = run.tune(
        path,
        project,
        Limits(max_requests, concurrency, dry_run, progress, max_cost),
        tools=_listed(tools),
        models=_listed(models),
        seed=seed,
        apply=apply,
        force=force,
    )
    verdict = tuned.held_out.verdict.value
    document = partial(tune_document, tuned)
    view = partial(tune_view, tuned)
    data = plain(document())
    return Tuning(document, view, data["edits"], verdict, tuned.applied, tuned.errors)


def lint(
    targets: PathLike | Sequence[PathLike] | None = None,
    *,
    strict_mode: str | None = None,
    provider: str | None = None,
    disable: Names = None,
    fail_on: Literal["error", "warning"] = "error",
    everything: bool = False,
    root: PathLike | None = None,
) -> Lint:
    """Checks suites, folders of suites or sources of tools, without asking a model.

    By default it checks all of the project's suites. With `everything`, its text lists every
    finding, however many there are; its data always does. With `fail_on="warning"`, a warning
    makes `ok` false too.
    """
    from misroute.linting.linter import Linter
    from misroute.linting.view import lint_document, lint_view

    if fail_on not in ("error", "warning"):
        raise InputError(f"lint can't fail on `{fail_on}`", "Give `error` or `warning`.")
    project = _project(root)
    rules = []
    for names in _listed(disable):
        rules += [name.strip() for name in names.split(",")]
    linter = Linter(project.root, strict_mode, rules, provider, project.baseline)
    for target in dict.fromkeys(_listed(targets) or [str(project.root)]):
        linter.lint(_under(target, root))
    document = partial(lint_document, linter)
    view = partial(lint_view, linter, everything=everything)
    ok = not linter.errors
    if fail_on == "warning":
        ok = not linter.findings
    return Lint(document, view, plain(document())["findings"], ok)


def _listed(given: Any) -> list[str]:
    """One name or path, or several, as a list of text."""
    if given is None:
        return []
    if isinstance(given, str | os.PathLike):
        given = [given]
    try:
        return [os.fspath(each) for each in given]
    except TypeError:
        problem = f"{given!r} is not a name, a path or a list of them"
        raise InputError(problem, "Give text.") from None


def _under(name: str, root: PathLike | None) -> str:
    """The name as a path under `root`, if it is one. Otherwise it stays as it was given."""
    if root is not None and os.path.exists(os.path.join(root, name.partition(":")[0])):
        return os.path.join(root, name)
    return name


def _resolved(path: str, root: PathLike | None) -> Path:
    return Path(os.path.abspath(_under(path, root)))


def _suite_and_project(
    suite: PathLike | None, root: PathLike | None
) -> tuple[Path | None, Project]:
    if suite is None:
        return None, _project(root)
    path = _resolved(_listed(suite)[0], root)
    if root is None and path.exists():
        return path, project_of([path])
    return path, _project(root)


def _project(root: PathLike | None, *sides: object) -> Project:
    """The project at `root`; or else that of a run, or of the working directory."""
    if root is not None:
        return project_at(Path(root))
    for side in sides:
        if isinstance(side, Run):
            return side._ending.options.project
    return find_project()


def _difference(
    base: PathLike | Run | None,
    head: PathLike | Run | None,
    models: Sequence[str] | None,
    variant: str | None,
    project: Project,
) -> "Difference":
    from misroute.diffing.sides import compare_sides

    if isinstance(base, Run) and head is None and not models and variant is None:
        _refuse_if_latest(base, project)
    return compare_sides(_side(base, project), _side(head, project), models, variant, project)


def _refuse_if_latest(base: Run, project: Project) -> None:
    """The head is by default the latest run. Against itself, a run would never show a change."""
    from misroute.reports.files import format_report

    latest = project.latest
    if latest.is_file() and latest.read_text("utf-8", "replace") == format_report(base.report):
        problem = "this run is the latest one, so it would be compared with itself"
        raise InputError(problem, "To compare it with the baseline, give it as `head=`.")


def _side(given: PathLike | Run | None, project: Project) -> "Side | str | None":
    from misroute.diffing.sides import Side

    if given is None:
        return None
    if isinstance(given, Run):
        return Side(given._ending.label, given.report)
    if not isinstance(given, str | os.PathLike):
        raise InputError(f"{given!r} is no side", "Give a git revision, a report's path or a run.")
    name = os.fspath(given)
    if not os.path.exists(name) and (project.root / name).is_file():
        return str(project.root / name)
    return name
