"""From a suite file to its trials."""

import copy
from collections.abc import Collection, Iterator
from pathlib import Path

from misroute.core.catalogue import Catalogue, SourceNotes
from misroute.core.errors import InputError, Location, suggest
from misroute.core.tool import Tool
from misroute.core.trials import Case, Confirm, Sampling
from misroute.core.vault import Vault
from misroute.files.dotenv import dotenv_variables
from misroute.files.mistakes import find_odd_space, pasting_explained
from misroute.files.project import suite_name
from misroute.files.yamlfile import read_yaml
from misroute.judging.allowing import fits
from misroute.suites.app import check_inputs, read_app
from misroute.suites.case_files import patterns_in
from misroute.suites.cases import CaseReader
from misroute.suites.fields import Fields, fields_of, named_entries
from misroute.suites.hosts import is_of_host, read_hosts, refuse_system
from misroute.suites.models import read_models, read_writer
from misroute.suites.prompts import read_system
from misroute.suites.specs import LintSpec, SuiteSpec
from misroute.suites.suite import Suite
from misroute.suites.trials import app_trials, own_trials
from misroute.suites.variants import Variant, read_filter, read_variant
from misroute.tools.loading import Located, catalogue_of, load_tools, tools_in
from misroute.tools.python import PythonSources

ALL_VARIANTS = "all"


@pasting_explained()
def read_suite(
    path: Path,
    root: Path,
    *,
    lenient: bool = False,
    drafts: Path | None = None,
    recorded_secrets: Collection[str] = (),
) -> Suite:
    """Reads a suite, runs its Python sources, and returns it with all its trials.

    `root` is where `package.module:NAME` is looked for. `lenient` lets through the faults in the
    suite's tools that lint reports. `drafts` is the case file that `generate` fills: its cases
    count, and the suite needs no others. Each of `recorded_secrets` that is not set gets a
    stand-in. An application is not started here, so its trials lack their tools until
    engine/app_trials.py has played them through it.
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
    notes = SourceNotes()
    hosts = read_hosts(fields, notes, has_app="app" in content)
    models = read_models(*fields["models"], root, vault, hosts, has_app="app" in content)
    app = None
    if "app" in content:
        _refuse_copies(fields)
        app = read_app(*fields["app"], models.values(), vault)
    vault.stand_in_for(recorded_secrets)
    with PythonSources(root, spec.now, vault) as python:
        located = load_tools(spec.tools or [], place["tools"], python, notes, lenient=lenient)
        catalogue = _catalogue(located, notes, lenient)
        has_rate = fields["pass_rate"][0] is not None
        sampling = Sampling(spec.samples, spec.pass_rate, spec.recheck, spec.retest, has_rate)
        reader = CaseReader(python, sampling, spec, app)
        cases = reader.read_all(*fields["cases"], drafts)
        if app:
            check_inputs(app, fields["app"][0], cases)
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
            reader=reader,
            case_patterns=patterns_in(*fields["cases"]),
        )
    if ALL_VARIANTS in variants:
        problem = f"`{ALL_VARIANTS}` selects every variant, so none can have that name"
        raise InputError(problem, "Rename it.", place["variants"])
    refuse_system(suite, place)
    suite.warnings.extend(reader.warnings)
    suite.warnings.extend(_find_warnings(suite))
    if app is None:
        suite.warnings.extend(_unknown_allowed(suite, spec.allow, place["allow"]))
        suite.trials.extend(own_trials(suite))
    else:
        suite.trials.extend(app_trials(suite))
    return suite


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


def _find_warnings(suite: Suite) -> Iterator[str]:
    """Yields what loads, but is unlikely to be what its writer meant, with file and line."""
    yield from _of_sources(suite)
    yield from _unknown_variants(suite)
    case_files = []
    for path in dict.fromkeys(case.at.path for case in suite.cases):
        if path.suffix != ".py":
            case_files.append(path)
    for path in dict.fromkeys([suite.path, *case_files]):
        found = find_odd_space(path)
        if found:
            yield f"{found.at}: {found.problem}. {found.remedy}"


def _of_sources(suite: Suite) -> Iterator[str]:
    """Yields each warning of the suite's sources of tools, and of its cases' own, once."""
    warnings = dict.fromkeys(suite.catalogue.notes.warnings)
    for case in suite.cases:
        if "catalogue" in case.overrides:
            warnings.update(dict.fromkeys(case.overrides["catalogue"].notes.warnings))
    yield from warnings
    for prompt in suite.catalogue.notes.agent_prompts:
        if suite.system and prompt.strip() not in suite.system:
            yield (
                f"{Location(suite.path)}: `system` takes the place of the agent's instructions, "
                "so a change to them goes unseen. Remove `system` to test them."
            )


def _unknown_allowed(suite: Suite, allow: list[str], at: Location) -> Iterator[str]:
    """Warns of each entry of the suite's `allow` that fits no tool."""
    tools = list(suite.catalogue)
    for catalogue in {case.overrides.get("catalogue") for case in suite.cases}:
        tools += catalogue or []
    for variant in suite.variants.values():
        tools += [Tool(name, None) for name in variant.added]
    for entry in allow:
        if not (is_of_host(entry) or any(fits(entry, tool) for tool in tools)):
            names = dict.fromkeys(tool.name for tool in tools)
            yield f"{at}: `{entry}` in `allow` fits no tool. {suggest(entry, names)}"


def _unknown_variants(suite: Suite) -> Iterator[str]:
    """Warns of variants that only cases name. It is no error, as suites may share a case file."""
    first_use: dict[str, Case] = {}
    for case in suite.cases:
        for name in case.variant_steps.keys() - suite.variants.keys():
            first_use.setdefault(name, case)
    for name, case in first_use.items():
        hint = suggest(name, suite.variants)
        yield f"{case.at}: the suite {suite.name} has no variant `{name}`. {hint}"
