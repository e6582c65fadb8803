"""What a project's suites need of a machine that runs them: variables, extras and programs."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from misroute.apis.table import APIS
from misroute.apis.wire import as_object
from misroute.cassettes.folder import CassetteFolder
from misroute.client.endpoint import key_variable
from misroute.core.catalogue import SourceNotes
from misroute.core.errors import InputError, Location
from misroute.core.jsontext import JsonObject
from misroute.core.models import ModelSettings
from misroute.core.variables import variables_in
from misroute.core.vault import Vault
from misroute.files.disk import with_slashes
from misroute.files.project import Project, suite_name
from misroute.files.yamlfile import read_yaml
from misroute.reports.files import read_report
from misroute.suites.hosts import NamedHost, read_hosts
from misroute.suites.models import read_models

AWS_REGION = "AWS_REGION"
_AWS_KEYS = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_PYTHON_OBJECT = re.compile(r"[\w./\\-]+:[A-Za-z_][\w.]*")  # tools.py:TOOLS, or shop.tools:TOOLS
_IN_A_VENV = re.compile(r"((?!/).*env[^/]*)/bin/[^/]+")


@dataclass
class SuiteNeeds:
    """It reads suites without running their Python. pytest is left to report a faulty one."""

    source_variables: set[str] = field(default_factory=set)  # of MCP servers and applications
    model_variables: set[str] = field(default_factory=set)
    recorded_secrets: set[str] = field(default_factory=set)  # a replay has stand-ins for these
    extras: set[str] = field(default_factory=set)
    programs: set[str] = field(default_factory=set)  # the first word of each command
    folders: set[Path] = field(default_factory=set)  # in which those run
    venvs: set[Path] = field(default_factory=set)  # which they name by a path
    hosts: dict[str, str] = field(default_factory=dict)  # the version of each, by its npm package
    has_app: bool = False
    shares_python: bool = False  # whether the project's code runs in misroute's own Python

    @property
    def replay_variables(self) -> set[str]:
        return self.source_variables - self.model_variables

    @property
    def live_variables(self) -> set[str]:
        return self.source_variables | self.model_variables | self.recorded_secrets

    def add_suite(
        self, path: Path, suite: Any, project: Project, app_api: str | None = None
    ) -> None:
        """`app_api` is the API that its application speaks, where no run has shown that yet."""
        suite = as_object(suite)
        self._add_sources(suite, path.parent)
        for file in _case_files(suite, path.parent):
            with suppress(InputError):
                self._add_sources(read_yaml(file), file.parent)
        if app := as_object(suite.get("app")):
            self._add_app(app, path.parent)
        for entry in CassetteFolder(project.cassettes).secrets_of(suite_name(path)):
            self.recorded_secrets.update(re.findall(r"^\w+", entry))

        with suppress(InputError):
            declared, at = suite.get("models"), Location(path)
            fields = {"host": (suite.get("host"), at), "models": (declared, at)}
            hosts = read_hosts(fields, SourceNotes(), has_app=bool(app))
            for named in hosts.values():
                self.hosts.setdefault(named.host.package, _version_of(named, path, project))
            models = read_models(declared, at, path.parent, Vault(), hosts, has_app=bool(app))
            self.model_variables.update(variables_in(str(declared)))
            for model in models.values():
                apis = {model.settings.api}
                if app and "api" not in model.written:
                    apis = _recorded_apis(path, project) or {app_api or model.settings.api}
                for api in apis:
                    self._add_model(replace(model.settings, api=api))

    def _add_model(self, settings: ModelSettings) -> None:
        key = key_variable(settings)
        if key is None:
            return
        self.model_variables.add(key)
        if APIS[settings.api].maker.cloud:
            self.model_variables.add(AWS_REGION)
            if not settings.api_key_env:  # without the usual token, requests are signed
                self.model_variables.update(_AWS_KEYS)
                self.extras.add("bedrock")

    def _add_app(self, app: dict[str, Any], suite_folder: Path) -> None:
        self.has_app = True
        self.source_variables.update(variables_in(str(app)))
        words = app.get("command") or app.get("serve") or [app.get("python") or "{python}"]
        self._add_command(words, suite_folder, app.get("cwd"))

    def _add_sources(self, value: Any, folder: Path, *, is_source: bool = False) -> None:
        """Looks for MCP servers and Python objects in a suite or in a file of cases."""
        if isinstance(value, str) and _PYTHON_OBJECT.fullmatch(value):
            self.shares_python |= is_source or ".py:" in value
        elif isinstance(value, list):
            for item in value:
                self._add_sources(item, folder, is_source=is_source)
        elif isinstance(value, dict) and is_source and "mcp" in value:
            self.extras.add("mcp")
            self.source_variables.update(variables_in(str(value)))
            self._add_command(value["mcp"], folder, value.get("cwd"))
        elif isinstance(value, dict):
            for key, item in value.items():
                if key != "app":
                    self._add_sources(item, folder, is_source=key in ("tools", "from"))

    def _add_command(self, words: Any, folder: Path, cwd: Any) -> None:
        if not isinstance(words, list) or not words:
            return
        folder = (folder / with_slashes(str(cwd or "."))).resolve()
        program = with_slashes(str(words[0]))
        self.programs.add(program)
        self.folders.add(folder)
        self.shares_python |= program == "{python}"
        if found := _IN_A_VENV.fullmatch(program):
            venv = folder / found[1]
            self.venvs.add(venv.parent.resolve() / venv.name)


def _case_files(suite: dict[str, Any], folder: Path) -> Iterator[Path]:
    entries = suite.get("cases")
    if not isinstance(entries, list):
        entries = [entries]
    for entry in entries:
        if entry and isinstance(entry, str) and not Path(entry).is_absolute():
            yield from folder.glob(with_slashes(entry))


def _recorded_apis(suite: Path, project: Project) -> set[str]:
    """Returns the APIs that the suite's application spoke in the baseline and in the latest run."""
    models = [*_models_in(project.baseline, suite), *_models_in(project.latest, suite)]
    return {str(model.get("api")) for model in models} & APIS.keys()


def _version_of(named: NamedHost, suite: Path, project: Project) -> str:
    """Returns a host's version in the baseline, or else on this machine, or else a good one."""
    for model in _models_in(project.baseline, suite):
        if found := re.fullmatch(rf"{named.host.name} ([\d.]+)", str(model.get("host"))):
            return found[1]
    with suppress(InputError):
        return named.title.partition(" ")[2]
    return named.host.version


def _models_in(path: Path, suite: Path) -> Iterator[JsonObject]:
    """Yields the model of each of a suite's results in a report, if there is one."""
    with suppress(InputError):
        report = read_report(path)
        for result in report.all_results:
            configuration = report.configurations.get(result.configuration)
            if configuration and result.suite == suite_name(suite):
                yield configuration.model
