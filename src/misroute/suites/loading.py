"""From a suite file to its trials."""

import copy
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from misroute.app.saved import SavedCaptures
from misroute.core.catalogue import Catalogue, SourceNotes
from misroute.core.errors import InputError, Location
from misroute.core.project import suite_name
from misroute.core.trials import Case, Confirm, Sampling
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables
from misroute.files.pasted import pasting_explained
from misroute.files.yamlfile import read_yaml
from misroute.suites.agents import Agents
from misroute.suites.app import capture_afresh, captures_for, check_saved, read_app
from misroute.suites.case_files import patterns_in
from misroute.suites.cases import CaseReader
from misroute.suites.fields import Fields, fields_of, named_entries
from misroute.suites.finding import suites_at
from misroute.suites.handoffs import find_handoff_warnings
from misroute.suites.models import read_models, read_writer
from misroute.suites.specs import LintSpec, SuiteSpec
from misroute.suites.suite import Suite
from misroute.suites.system import read_system
from misroute.suites.trials import captured_trials, own_trials, uncaptured_trials
from misroute.suites.variants import Variant, read_filter, read_variant
from misroute.suites.warnings import find_warnings
from misroute.tools.loading import Located, catalogue_of, load_tools, tools_in
from misroute.tools.python import PythonSources

ALL_VARIANTS = "all"


@pasting_explained()
def load_suite(
    path: Path,
    root: Path,
    *,
    lenient: bool = False,
    capture: bool = True,
    drafts: Path | None = None,
    recorded_secrets: Collection[str] = (),
) -> Suite:
    """Reads a suite, runs its Python sources, and returns it with all its trials.

    `root` is where `package.module:NAME` is looked for. `lenient` lets through the faults in the
    suite's tools that lint reports. Without `capture` its application is not started, and its
    trials can't be played until `with_capture` has made them anew. `drafts` is the case file that
    `generate` fills: its cases count, and the suite needs no others. Each of `recorded_secrets`
    that is not set gets a stand-in.
    """
    top = Location(path, 1)
    content = read_yaml(path)
    if isinstance(content, dict):
        content.pop("translate_history", None)  # older suites have it, and it has no effect
        if drafts:
            content.setdefault("cases", [])
    spec = SuiteSpec.read(content, top, "a suite")
    fields: Fields = dict.fromkeys(SuiteSpec.model_fields, (None, top)) | fields_of(content, top)
    place = {key: at for key, (_, at) in fields.items()}
    vault = Vault([*dotenv_variables(path.parent), *dotenv_variables(root)])
    models = read_models(*fields["models"], root, vault, has_app="app" in content)
    app = None
    if "app" in content:
        _refuse_copies(fields)
        app = read_app(*fields["app"], models.values(), vault)
    vault.stand_in_for(recorded_secrets)
    with PythonSources(root, spec.now, vault) as python:
        notes = SourceNotes()
        located = load_tools(spec.tools or [], place["tools"], python, notes, lenient=lenient)
        catalogue = _catalogue(located, notes, lenient)
        has_rate = fields["pass_rate"][0] is not None
        sampling = Sampling(spec.samples, spec.pass_rate, spec.recheck, spec.retest, has_rate)
        reader = CaseReader(python, sampling, spec.detours)
        cases = reader.read_all(*fields["cases"], drafts)
        variants: dict[str, Variant] = {}
        for name, (entry, at) in named_entries(*fields["variants"], "variants").items():
            variants[name] = read_variant(entry, at, python)
        suite = Suite(
            name=suite_name(path),
            path=path,
            catalogue=catalogue,
            system=read_system(*fields["system"], python),
            filter=read_filter(spec.filter, place["filter"], python),
            confirm=_confirm_policy(spec.confirm, place["confirm"], python),
            models=models,
            variants=variants,
            cases=cases,
            trials=[],
            located=located,
            lint=(LintSpec.read(spec.lint or {}, place["lint"], "`lint`"), place["lint"]),
            route_by=tuple(spec.route_by),
            app=app,
            writer=read_writer(*fields["writer"], root),
            has_functions=python.has_functions,
            case_patterns=patterns_in(*fields["cases"]),
        )
    if ALL_VARIANTS in variants:
        problem = f"`{ALL_VARIANTS}` selects every variant, so none can have that name"
        raise InputError(problem, "Rename it.", place["variants"])
    suite.warnings.extend(reader.warnings)
    suite.warnings.extend(find_warnings(suite))
    if app is None:
        suite.trials.extend(own_trials(suite))
    elif capture:
        return with_capture(suite, suite.cases, verify=False)
    else:
        suite.trials.extend(uncaptured_trials(suite))
    return suite


def with_capture(suite: Suite, cases: Sequence[Case], *, verify: bool) -> Suite:
    """Returns the suite with what its application sends, so that these cases can be played.

    With `verify`, the application is started once more, to see that only the prompt changes,
    or that a saved capture still holds.
    """
    app = suite.app
    assert app is not None
    if not app.per_case:
        cases = suite.cases
    prompts = _prompts(cases)
    captures = captures_for(app, prompts, suite.models.values(), verify=verify)
    warnings = list(suite.warnings)
    if verify:
        warnings += check_saved(app, captures)
    agents = Agents(app)
    setups = {}
    first_setups = {}  # those of the first model, which stands for all where only tools matter
    tools = {}
    for case in cases:
        capture = captures[case.prompt]
        setups[case] = [agents.setup(capture, label) for label in suite.models.values()]
        first_setups[case] = setups[case][0]
        tools.update(first_setups[case].catalogue.by_name)
    agents.check_handoffs()
    warnings += find_handoff_warnings(app, first_setups)

    some = setups[cases[0]]
    captured = replace(
        suite,
        catalogue=some[0].catalogue,
        system=some[0].system,
        models={setup.model.label: setup.model for setup in some},
        located=[(tool, app.at) for tool in tools.values()],
        trials=[],
        warnings=[*warnings, *agents.warnings],
    )
    if app.per_case:
        captured = replace(captured, catalogue=Catalogue(tools.values()))
    captured.trials.extend(captured_trials(captured, setups))
    return captured


def capture_suite(
    path: Path, root: Path, *, verify: bool, recorded_secrets: Collection[str] = ()
) -> SavedCaptures:
    """Starts a suite's application, even if it has a saved capture, and returns what it sends."""
    path = suites_at([path.absolute()], root)[0]
    suite = load_suite(path, root, capture=False, recorded_secrets=recorded_secrets)
    if suite.app is None:
        remedy = "Name a suite that has one. `misroute tools` saves the tools of any other."
        raise InputError("this suite has no `app`", remedy, Location(suite.path))
    return capture_afresh(suite.app, _prompts(suite.cases), suite.models.values(), verify=verify)


def _prompts(cases: Sequence[Case]) -> list[str]:
    """Returns the cases' prompts, each once."""
    return list(dict.fromkeys(case.prompt for case in cases))


def _refuse_copies(fields: Fields) -> None:
    """Refuses `tools` and `system` beside `app`."""
    for key in ("tools", "system"):
        value, at = fields[key]
        if value is not None:
            problem = f"a suite with `app` takes no `{key}`: the application's own request has that"
            raise InputError(problem, f"Remove `{key}`. A variant can try another.", at)


def _catalogue(located: list[Located], notes: SourceNotes, lenient: bool) -> Catalogue:
    """Returns the suite's catalogue. A lenient reading keeps the last of two tools of one name."""
    if not lenient:
        return catalogue_of(located, notes)
    by_name = Catalogue(tools_in(located)).by_name
    return Catalogue(by_name.values(), notes)


def _confirm_policy(source: str | None, at: Location, python: PythonSources) -> Confirm | None:
    if not source:
        return None
    if source.lower() == "annotations":
        return Confirm("annotations", lambda tool, arguments: tool.destructive)
    function = python.function(source, at)
    return Confirm(
        source,
        lambda tool, arguments: bool(function(tool.name, copy.deepcopy(arguments))),
        function.code,
    )
