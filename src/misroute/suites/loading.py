"""From a suite file to its trials."""

import copy
import os
import re
from collections.abc import Iterator
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, Location, suggest
from misroute.core.project import is_suite_file, suite_name
from misroute.core.results import Key
from misroute.core.steps import CallPattern
from misroute.core.trials import Case, Confirm, Sampling, Setup, Trial
from misroute.files.disk import read_bytes
from misroute.files.pasted import find_odd_space, pasting_explained
from misroute.files.yamlfile import read_yaml
from misroute.sources.loading import catalogue_of, load_tools
from misroute.sources.python import PythonSources
from misroute.suites.cases import CaseReader, named_entries
from misroute.suites.expectations import Fields, fields_of
from misroute.suites.models import read_models
from misroute.suites.names import unknown_name
from misroute.suites.specs import LintSpec, SuiteSpec
from misroute.suites.suite import Suite
from misroute.suites.system import read_system
from misroute.suites.variants import Variant, read_variant

ALL_VARIANTS = "all"
_NEVER_SEARCHED = (".git", "__pycache__", "node_modules", "site-packages")
_CUT_PROMPT = re.compile(rb"""[ -]*(prompt|user|content): +[^'"|>#\s][^#]* #\S""")
_COPIES = re.compile(r"\..*|build|dist")


def find_suites(root: Path, *, everywhere: bool = False) -> Iterator[Path]:
    """The project's suite files. With `everywhere`, also those in folders that usually hold copies
    or other projects: hidden ones, build output, and those with a pytest.ini of their own."""
    seen: set[str] = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        is_foreign = "pyvenv.cfg" in files or ("pytest.ini" in files and not everywhere)
        if (real := os.path.realpath(folder)) in seen or (is_foreign and seen):
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(
            name
            for name in subfolders
            if name not in _NEVER_SEARCHED and (everywhere or not _COPIES.fullmatch(name))
        )
        yield from (Path(folder, name) for name in sorted(files) if is_suite_file(name))


@pasting_explained()
def load_suite(path: Path, root: Path, *, lenient: bool = False) -> Suite:
    """Runs the suite's Python sources. `root` is where `package.module:NAME` is looked for.

    `lenient` lets through the faults in the suite's tools that lint reports.
    """
    top = Location(path, 1)
    content = read_yaml(path)
    spec = SuiteSpec.read(content, top, "a suite")
    fields: Fields = dict.fromkeys(SuiteSpec.model_fields, (None, top)) | fields_of(content, top)
    models = read_models(*fields["models"], root)
    with PythonSources(root, spec.now) as python:
        located = load_tools(spec.tools or [], fields["tools"][1], python, lenient=lenient)
        distinct = {each[0].name: each for each in located}
        catalogue = catalogue_of(list(distinct.values()) if lenient else located)
        sampling = Sampling(spec.samples, spec.pass_rate, spec.recheck)
        cases = CaseReader(python, sampling).read_all(*fields["cases"])
        catalogues = {catalogue, *(case.overrides.get("catalogue", catalogue) for case in cases)}
        known = {tool.name for each in catalogues for tool in each}
        variants = {
            name: read_variant(entry, at, known, python)
            for name, (entry, at) in named_entries(*fields["variants"], "variants").items()
        }
        suite = Suite(
            name=suite_name(path),
            path=path,
            catalogue=catalogue,
            system=read_system(*fields["system"], python),
            filter=python.function(spec.filter, fields["filter"][1]) if spec.filter else None,
            confirm=_confirm_policy(spec.confirm, fields["confirm"][1], python)
            if spec.confirm
            else None,
            models=models,
            variants=list(variants),
            cases=cases,
            trials=[],
            located=located,
            lint=(LintSpec.read(spec.lint or {}, fields["lint"][1], "`lint`"), fields["lint"][1]),
        )
    if ALL_VARIANTS in variants:
        problem = f"`{ALL_VARIANTS}` selects every variant, so none can have that name"
        raise InputError(problem, "Rename it.", fields["variants"][1])
    for name, variant in [(None, Variant()), *variants.items()]:
        suite.trials.extend(_trials(suite, name, variant, tuple(spec.route_by)))
    suite.warnings.extend([*_unknown_variants(suite), *_cut_prompts(suite), *_odd_spaces(suite)])
    return suite


def _confirm_policy(source: str | None, at: Location, python: PythonSources) -> Confirm | None:
    if not source:
        return None
    if source.lower() == "annotations":
        return lambda tool, arguments: tool.destructive
    function = python.function(source, at)
    return lambda tool, arguments: bool(function(tool.name, copy.deepcopy(arguments)))


def _trials(
    suite: Suite, name: str | None, variant: Variant, route_by: tuple[str, ...]
) -> Iterator[Trial]:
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
        _require_policy(suite, [call for step in steps for call in step.expected])
        problem = unknown_name(steps, [catalogue] if catalogue is base else [catalogue, base])
        for label, model in suite.models.items():
            shared = (label, catalogue, system)
            if shared not in setups:
                setups[shared] = Setup(
                    model, catalogue, system, shortlist, suite.confirm, route_by, suite_tools
                )
            yield Trial(Key(suite.name, case.id, label, name), case, steps, setups[shared], problem)


def _require_policy(suite: Suite, calls: list[CallPattern]) -> None:
    for call in calls:
        if call.confirm is not None and suite.confirm is None:
            remedy = f"Add `confirm: file.py:NAME` or `confirm: annotations` to {suite.path.name}."
            problem = "this call has `confirm`, but the suite has no `confirm` policy"
            raise InputError(problem, remedy, call.at)


def _unknown_variants(suite: Suite) -> list[str]:
    """Only a warning, because suites with different variants may share a case file."""
    first_use: dict[str, Case] = {}
    for case in suite.cases:
        for name in case.variant_steps.keys() - suite.variants:
            first_use.setdefault(name, case)
    return [
        f"{case.at}: the suite {suite.name} has no variant `{name}`. "
        + suggest(name, suite.variants)
        for name, case in first_use.items()
    ]


def _odd_spaces(suite: Suite) -> Iterator[str]:
    """Warns of each file that loads although a Unicode space has become part of a key or name."""
    paths = [suite.path] + [case.at.path for case in suite.cases]
    for path in dict.fromkeys(paths):
        if found := find_odd_space(path):
            yield f"{found.at}: {found.problem}. {found.remedy}"


def _cut_prompts(suite: Suite) -> Iterator[str]:
    """To YAML, the rest of `prompt: Close issue #42` is a comment."""
    for path in dict.fromkeys(case.at.path for case in suite.cases):
        data = read_bytes(path)
        for number, line in enumerate(data.splitlines() if b" #" in data else [], start=1):
            if _CUT_PROMPT.match(line):
                remedy = "If it is part of the text, put the text in quotes."
                yield f"{Location(path, number)}: what follows ` #` is read as a comment. {remedy}"
