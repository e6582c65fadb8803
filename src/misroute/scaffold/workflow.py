"""The GitHub workflow that `init --github` writes, with the steps that install the project."""

import json
import re
import shlex
import textwrap
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from misroute.client.endpoint import key_variable
from misroute.core.errors import InputError, Location
from misroute.core.models import ModelSettings
from misroute.core.variables import variables_in
from misroute.core.vault import Vault
from misroute.files.disk import read_text
from misroute.files.yamlfile import read_yaml
from misroute.scaffold.models import NewModel
from misroute.scaffold.new_files import template
from misroute.suites.models import read_models

_ENV = "        env: # one line for each key that your suites use\n"
_NO_ENV = "        # Your suites name no key. When one does, pass it here under `env`.\n"
_INSTALL = """\
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install -r requirements.txt
"""
_APP_NEEDS = [
    "# The suite starts your application. If that needs more than the above, install it here.",
    "# Or commit the file from `misroute capture --output`, and name it under `app.saved`.",
]

SOURCE_VARIABLE = "MISROUTE_SOURCE"
_NAMES_MISROUTE = re.compile(r"^(?!\s*#).*\bmisroute\b", re.M)
_NODE_INSTALLS = {
    "package-lock.json": "npm ci",
    "pnpm-lock.yaml": "corepack enable && pnpm install --frozen-lockfile",
    "yarn.lock": "corepack enable && yarn install --frozen-lockfile",
}


class Installation:
    """The steps that install the project in a folder, and misroute.

    `steps` holds lines of YAML. `needs_variable` says that misroute's source is not known.
    """

    def __init__(self, folder: Path) -> None:
        self.steps: list[str] = []
        self.needs_variable = False
        self._folder = folder
        self._pyproject = _read_toml(folder / "pyproject.toml")
        self._is_listed = self._is_in_dependencies()
        self._set_up_python()
        tools = self._table("tool")
        if self._has("uv.lock") or ("uv" in tools and not self._has("poetry.lock")):
            self._with_uv()
        elif self._has("poetry.lock") or "poetry" in tools:
            self._with_poetry()
        else:
            self._with_pip()
        if self._has("package.json"):
            self._with_node()

    def _set_up_python(self) -> None:
        version = 'python-version: "3.13"'
        if self._has(".python-version"):
            version = "python-version-file: .python-version"
        self.steps += ["- uses: actions/setup-python@v6", "  with:", f"    {version}"]

    def _with_uv(self) -> None:
        self.steps.append("- uses: astral-sh/setup-uv@v7")
        words = ["uv", "sync"]
        if self._has("uv.lock"):
            words.append("--locked")
        self._run(*words, *self._flags("--extra", "--group"))
        self.steps.append('- run: echo "$PWD/.venv/bin" >> "$GITHUB_PATH"')
        self._add_misroute("uv pip install")

    def _with_poetry(self) -> None:
        self._run("pipx", "install", "poetry")
        self._run("poetry", "install", *self._flags("--extras", "--with"))
        self.steps.append('- run: echo "$(poetry env info --path)/bin" >> "$GITHUB_PATH"')
        self._add_misroute("poetry run pip install")

    def _with_pip(self) -> None:
        words = []
        files = [*self._folder.glob("*requirements*.txt"), *self._folder.glob("requirements/*.txt")]
        for path in sorted(files):
            lists_misroute = bool(_NAMES_MISROUTE.search(_text(path)))
            if lists_misroute or path.name == "requirements.txt":
                words += ["-r", path.relative_to(self._folder).as_posix()]
            self._is_listed = self._is_listed or lists_misroute
        extras = self._listing("project", "optional-dependencies")
        is_package = self._table("project") or self._has("setup.py")
        if extras:
            words += ["-e", f".[{extras[0]}]"]
        elif self._is_in_dependencies() or (is_package and not words):
            words += ["-e", "."]
        if groups := self._listing("dependency-groups"):
            words += ["--group", groups[0]]
        if words:
            self._run("pip", "install", *words)
        self._add_misroute("pip install")

    def _with_node(self) -> None:
        version = "node-version: 24"
        for name in (".node-version", ".nvmrc"):
            if self._has(name):
                version = f"node-version-file: {name}"
        self.steps += ["- uses: actions/setup-node@v6", "  with:", f"    {version}"]
        self.steps.append(f"- run: {self._node_install()}")
        if re.search(r'"build"\s*:\s*"', _text(self._folder / "package.json")):
            self._run("npm", "run", "build", "--if-present")

    def _node_install(self) -> str:
        for lock_file, command in _NODE_INSTALLS.items():
            if self._has(lock_file):
                return command
        return "npm install"

    def _add_misroute(self, install: str) -> None:
        """Installs misroute unless the project does. It is never asked of PyPI by its name."""
        if self._is_listed or self._flags("--extra", "--group"):
            return
        if source := _own_source():
            self._run(*install.split(), source)
            return
        self.needs_variable = True
        self.steps += [
            "# misroute is not on PyPI. Set this repository variable to its `git+` URL, or list",
            "# it among your dependencies and delete this step.",
            f'- run: {install} "${{{SOURCE_VARIABLE}:?set this repository variable}}"',
            "  env:",
            f"    {SOURCE_VARIABLE}: ${{{{ vars.{SOURCE_VARIABLE} }}}}",
        ]

    def _flags(self, for_extra: str, for_group: str) -> list[str]:
        """Returns the flags that select an extra or a group which lists misroute."""
        if extras := self._listing("project", "optional-dependencies"):
            return [for_extra, extras[0]]
        if groups := self._listing("dependency-groups") + self._listing("tool", "poetry", "group"):
            return [for_group, groups[0]]
        return []

    def _is_in_dependencies(self) -> bool:
        for keys in (["project"], ["tool", "poetry"], ["tool", "uv"]):
            if {"dependencies", "dev-dependencies"}.intersection(self._listing(*keys)):
                return True
        return False

    def _listing(self, *keys: str) -> list[str]:
        """Returns the keys of a table in pyproject.toml under which misroute is named."""
        table = self._table(*keys)
        return [key for key, value in table.items() if _NAMES_MISROUTE.search(str(value))]

    def _table(self, *keys: str) -> dict[str, Any]:
        table = self._pyproject
        for key in keys:
            table = table.get(key, {})
            if not isinstance(table, dict):
                return {}
        return table

    def _has(self, name: str) -> bool:
        return (self._folder / name).is_file()

    def _run(self, *words: str) -> None:
        command = shlex.join(words)
        if ": " in command or " #" in command:
            command = json.dumps(command)
        self.steps.append(f"- run: {command}")


def _own_source() -> str | None:
    """Returns the git URL and commit from which this misroute was installed, if CI can reach it."""
    try:
        origin = json.loads(metadata.distribution("misroute").read_text("direct_url.json") or "{}")
    except (metadata.PackageNotFoundError, ValueError):
        return None
    url = urlsplit(origin.get("url", ""))
    commit = origin.get("vcs_info", {}).get("commit_id")
    if url.scheme != "https" or not commit or "@" in url.netloc or url.query:
        return None
    return f"git+{url.geturl()}@{commit}"


def _text(path: Path) -> str:
    try:
        return read_text(path)
    except InputError:
        return ""


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_text(path))
    except tomllib.TOMLDecodeError:
        return {}


def workflow_text(
    suites: list[Path],
    new_model: NewModel | None,
    installation: Installation,
    reports: str,
    *,
    has_app: bool,
) -> str:
    """Returns the workflow, with a secret for each variable that the models read.

    If no suite can be read, it keeps the template's variable. `reports` is the reports' folder.
    """
    steps = list(installation.steps)
    if has_app or any(map(_starts_an_app, suites)):
        steps += _APP_NEEDS
    text = template("github.yml").replace("reports/", f"{reports}/")
    text = text.replace(_INSTALL, textwrap.indent("\n".join(steps) + "\n", " " * 6))
    models = list(_models_of(suites))
    if new_model:
        models.append(new_model.settings)
    if not models:
        return text
    variables: set[str] = set()
    for settings in models:
        variables.update(_variables(settings))
    env = _NO_ENV
    if variables:
        env = _ENV + "".join(map(_secret, sorted(variables)))
    return text.replace(_ENV + _secret("OPENAI_API_KEY"), env)


def _starts_an_app(suite: Path) -> bool:
    with suppress(InputError):
        content = read_yaml(suite)
        if isinstance(content, dict) and isinstance(content.get("app"), dict):
            return "saved" not in content["app"]
    return False


def _models_of(suites: Iterable[Path]) -> Iterator[ModelSettings]:
    """Yields the suites' models without running their Python. pytest reports a faulty suite."""
    for path in suites:
        with suppress(InputError):
            content = read_yaml(path)
            if isinstance(content, dict):
                declared, has_app = content.get("models"), "app" in content
                models = read_models(
                    declared, Location(path), path.parent, Vault(), has_app=has_app
                )
                for model in models.values():
                    yield model.settings


def _variables(settings: ModelSettings) -> Iterator[str]:
    if key := key_variable(settings):
        yield key
    for text in (settings.base_url or "", *settings.headers.values()):
        yield from variables_in(text)


def _secret(variable: str) -> str:
    return f"          {variable}: ${{{{ secrets.{variable} }}}}\n"
