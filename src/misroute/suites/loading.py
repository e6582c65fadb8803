"""From a suite file to its trials."""

import copy
import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, shown_path
from misroute.core.project import is_suite_file, suite_name
from misroute.core.results import Key
from misroute.core.steps import Step
from misroute.core.trials import Case, Confirm, Sampling, Setup, Trial
from misroute.files.pasted import pasting_explained
from misroute.files.rootdir import unsearched_folders
from misroute.files.yamlfile import read_yaml
from misroute.sources.loading import Located, catalogue_of, load_tools
from misroute.sources.python import PythonSources
from misroute.suites.cases import CaseReader, named_entries
from misroute.suites.expectations import Fields, fields_of
from misroute.suites.left_out import may_be_misnamed, misnamed_suites
from misroute.suites.models import read_models
from misroute.suites.names import unknown_name
from misroute.suites.specs import LintSpec, SuiteSpec
from misroute.suites.suite import Suite
from misroute.suites.system import read_system
from misroute.suites.variants import Variant, read_filter, read_variant
from misroute.suites.warnings import find_warnings

ALL_VARIANTS = "all"
_NEVER_SEARCHED = (".git", "__pycache__", "node_modules", "site-packages")


def find_suites(
    root: Path, *, everywhere: bool = False, named: Callable[[str], bool] = is_suite_file
) -> Iterator[Path]:
    """Yields the project's suite files, or the files whose names `named` accepts.

    With `everywhere`, it also looks in folders that usually hold copies or other projects: those
    that pytest's `norecursedirs` leaves out, and those with a pytest.ini of their own.
    """
    if everywhere:
        return _search(root, _NEVER_SEARCHED, named, enters_projects=True)
    return _search(
        root, [*_NEVER_SEARCHED, *unsearched_folders(root)], named, enters_projects=False
    )


def suites_at(paths: Sequence[Path], root: Path) -> list[Path]:
    """The suite files that pytest collects from these paths. Each must give at least one.

    With no path, they are those of the project at `root`.
    """
    suites = []
    for path in paths or [root]:
        if not paths:
            found = list(find_suites(root))
        elif is_suite_file(path.name) and not path.is_dir():
            found = [path]
        else:
            found = list(
                _search(path, unsearched_folders(root), is_suite_file, enters_projects=True)
            )
        if not found:
            problem = f"there is no suite (*.eval.yaml) at {shown_path(path)}"
            remedy = "Name a suite or its folder, or start one: `misroute init`."
            near = misnamed_suites([path, *find_suites(path, named=may_be_misnamed)])
            raise InputError(problem, next(near, remedy))
        suites += found
    return list(dict.fromkeys(suites))


def _search(
    top: Path, unsearched: Sequence[str], named: Callable[[str], bool], *, enters_projects: bool
) -> Iterator[Path]:
    seen: set[str] = set()
    for folder, subfolders, files in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        is_top = not seen
        is_foreign = "pyvenv.cfg" in files or ("pytest.ini" in files and not enters_projects)
        if real in seen or (is_foreign and not is_top):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders.sort()
        for name in list(subfolders):
            if any(_matches(Path(folder, name), pattern) for pattern in unsearched):
                subfolders.remove(name)
        for name in sorted(files):
            if named(name):
                yield Path(folder, name)


def _matches(folder: Path, pattern: str) -> bool:
    """As in pytest, a pattern with a slash stands for the end of a path, and any other a name."""
    if "/" in pattern:
        return fnmatch(folder.as_posix(), f"*/{pattern.removeprefix('/')}")
    return fnmatch(folder.name, pattern)


@pasting_explained()
def load_suite(path: Path, root: Path, *, lenient: bool = False) -> Suite:
    """Reads a suite, runs its Python sources, and returns it with all its trials.

    `root` is where `package.module:NAME` is looked for. `lenient` lets through the faults in the
    suite's tools that lint reports.
    """
    top = Location(path, 1)
    content = read_yaml(path)
    spec = SuiteSpec.read(content, top, "a suite")
    fields: Fields = dict.fromkeys(SuiteSpec.model_fields, (None, top)) | fields_of(content, top)
    models = read_models(*fields["models"], root)
    place = {key: at for key, (_, at) in fields.items()}
    with PythonSources(root, spec.now) as python:
        located = load_tools(spec.tools or [], place["tools"], python, lenient=lenient)
        catalogue = _catalogue(located, lenient)
        has_rate = fields["pass_rate"][0] is not None
        sampling = Sampling(spec.samples, spec.pass_rate, spec.recheck, spec.retest, has_rate)
        cases = CaseReader(python, sampling).read_all(*fields["cases"])
        known = _tool_names(catalogue, cases)
        variants: dict[str, Variant] = {}
        for name, (entry, at) in named_entries(*fields["variants"], "variants").items():
            variants[name] = read_variant(entry, at, known, python)
        suite = Suite(
            name=suite_name(path),
            path=path,
            catalogue=catalogue,
            system=read_system(*fields["system"], python),
            filter=read_filter(spec.filter, place["filter"], python),
            confirm=_confirm_policy(spec.confirm, place["confirm"], python),
            models=models,
            variants=list(variants),
            cases=cases,
            trials=[],
            located=located,
            lint=(LintSpec.read(spec.lint or {}, place["lint"], "`lint`"), place["lint"]),
        )
    if ALL_VARIANTS in variants:
        problem = f"`{ALL_VARIANTS}` selects every variant, so none can have that name"
        raise InputError(problem, "Rename it.", place["variants"])
    route_by = tuple(spec.route_by)
    suite.trials.extend(_trials(suite, None, Variant(), route_by))
    for name, variant in variants.items():
        suite.trials.extend(_trials(suite, name, variant, route_by))
    suite.warnings.extend(find_warnings(suite))
    return suite


def _catalogue(located: list[Located], lenient: bool) -> Catalogue:
    """Returns the suite's catalogue. A lenient reading keeps the last of two tools of one name."""
    if not lenient:
        return catalogue_of(located)
    by_name = {tool.name: tool for tool, _ in located}
    return Catalogue(by_name.values())


def _tool_names(catalogue: Catalogue, cases: list[Case]) -> set[str]:
    """Returns the name of every tool of the suite and of its cases."""
    names = set(catalogue.by_name)
    for case in cases:
        if "catalogue" in case.overrides:
            names.update(case.overrides["catalogue"].by_name)
    return names


def _confirm_policy(source: str | None, at: Location, python: PythonSources) -> Confirm | None:
    if not source:
        return None
    if source.lower() == "annotations":
        return Confirm("annotations", lambda tool, arguments: tool.destructive)
    function = python.function(source, at)
    return Confirm(
        source, lambda tool, arguments: bool(function(tool.name, copy.deepcopy(arguments)))
    )


def _trials(
    suite: Suite, name: str | None, variant: Variant, route_by: tuple[str, ...]
) -> Iterator[Trial]:
    """Yields a trial for each case and model under one variant. Equal setups are shared."""
    patched: dict[Catalogue, Catalogue] = {}
    setups: dict[tuple[str, Catalogue, str | None], Setup] = {}
    shortlist = variant.overrides.get("filter", suite.filter)
    renames = variant.renames
    suite_tools = frozenset(suite.catalogue.by_name)
    for case in suite.cases:
        base = case.overrides.get("catalogue", suite.catalogue)
        if base not in patched:
            patched[base] = variant.apply(base)
        catalogue = patched[base]
        system = case.overrides.get("system", variant.overrides.get("system", suite.system))
        steps = case.variant_steps.get(name or "", case.steps)
        if renames:
            steps = tuple(step.renamed(renames) for step in steps)
        _require_policy(suite, steps)
        catalogues = [catalogue]
        if base is not catalogue:
            catalogues.append(base)
        problem = unknown_name(steps, catalogues)
        for label, model in suite.models.items():
            shared = (label, catalogue, system)
            if shared not in setups:
                setups[shared] = Setup(
                    model, catalogue, system, shortlist, suite.confirm, route_by, suite_tools
                )
            yield Trial(Key(suite.name, case.id, label, name), case, steps, setups[shared], problem)


def _require_policy(suite: Suite, steps: tuple[Step, ...]) -> None:
    """Refuses a call that says `confirm` in a suite that has no policy to ask."""
    if suite.confirm is not None:
        return
    for step in steps:
        for call in step.expected:
            if call.confirm is None:
                continue
            problem = "this call has `confirm`, but the suite has no `confirm` policy"
            remedy = f"Add `confirm: file.py:NAME` or `confirm: annotations` to {suite.path.name}."
            raise InputError(problem, remedy, call.at)
