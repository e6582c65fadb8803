"""The steps of a GitHub workflow that install a project, its application and misroute."""

import json
import re
import shlex
from importlib import metadata
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

import yaml

from misroute.core.errors import shown_path
from misroute.scaffold.manifests import USUAL_PYTHON, NodeProject, PythonProject, nearest
from misroute.scaffold.suite_needs import SuiteNeeds

SOURCE_VARIABLE = "MISROUTE_SOURCE"
_OLDEST_PYTHON = 11  # the minor version
_OWN_PIP = '"$RUNNER_TEMP/misroute/bin/pip" install'
_EXPORTED = '"$RUNNER_TEMP/requirements.txt"'
_SETUP_NODE = "actions/setup-node@v6"
_USUAL_NODE = "node-version: 24"
_NODE_PROGRAM = re.compile(r"(node|npm|npx|pnpm|yarn|bunx?|tsx|ts-node)$|.*node_modules/")
# The actions for the programs that GitHub's machines lack.
_ACTIONS = {
    "uv": "astral-sh/setup-uv@v7",
    "uvx": "astral-sh/setup-uv@v7",
    "bun": "oven-sh/setup-bun@v2",
    "bunx": "oven-sh/setup-bun@v2",
    "deno": "denoland/setup-deno@v2",
}


class _Manager(NamedTuple):
    """How a Python package manager is told what to do."""

    install: str
    export: str  # prints what it would install, as a requirements file
    extra: str
    group: str
    no_groups: str


_MANAGERS = {
    "uv": _Manager("uv sync", "uv export --no-hashes", "--extra {}", "--group {}", "--no-dev"),
    "poetry": _Manager(
        "poetry install",
        "poetry export --without-hashes",
        "--extras {}",
        "--with {}",
        "--only main",
    ),
    "pdm": _Manager("pdm install", "pdm export --no-hashes", "--group {}", "--group {}", "--prod"),
    "pipenv": _Manager("pipenv install", "pipenv requirements", "", "--dev", ""),
}


def scalar(text: str) -> str:
    """Returns a text as YAML, on one line."""
    if yaml.safe_dump([text], allow_unicode=True, width=len(text) + 9) == f"- {text}\n":
        return text
    return json.dumps(text, ensure_ascii=False)


class Installation:
    """`steps` holds lines of YAML. `needs_variable` says that misroute's source is not known."""

    def __init__(self, here: Path, top: Path, needs: SuiteNeeds) -> None:
        """`here` is the folder in which the workflow's commands run, and `top` the repository's."""
        self.steps: list[str] = []
        self.needs_variable = False
        self._here, self._top, self._needs = here, top, needs
        self._project = PythonProject(here, top)
        for program in sorted(needs.programs & _ACTIONS.keys()):
            self._use(_ACTIONS[program])
        self._with_python()
        manifests = set()
        for folder in {here} | needs.folders:
            highest = folder  # a package.json further up may be another project's
            if any(map(_NODE_PROGRAM.match, needs.programs)):
                highest = top
            if folder.is_relative_to(top):
                manifests.add(nearest(folder, highest, "package.json"))
        for manifest in sorted(filter(None, manifests)):
            self._with_node(NodeProject(manifest, top))
        if needs.hosts:
            self._with_hosts()
        if needs.has_app:
            self.steps.append(
                "# Every run starts your application. If it needs more, install that here."
            )

    def _with_python(self) -> None:
        project = self._project
        is_too_old = int(project.python.split(".")[1]) < _OLDEST_PYTHON
        is_needed = project.depends_on_misroute or "requirements.txt" in project.misroute_files
        is_apart = is_too_old and not is_needed
        setting = f'python-version: "{project.python}"'
        if is_too_old and is_needed:
            setting = f'python-version: "{USUAL_PYTHON}" # misroute needs 3.11 or later'
        elif project.version_file and project.pinned_python:
            setting = f"python-version-file: {self._from_top(project.version_file)}"
        self._use("actions/setup-python@v6", setting)

        self._install(project, with_misroute=not is_apart)
        pip = "pip install"
        if project.manager == "uv":
            pip = "uv pip install"
        self._link_venvs()
        if is_apart:
            self._install_apart()
        else:
            self._add_misroute(pip)
        for folder in sorted(self._needs.folders):
            other = PythonProject(folder, self._top)
            if other.folder.is_relative_to(self._top) and other.folder != project.folder:
                self._install_beside(other, pip)

    def _install(self, project: PythonProject, *, with_misroute: bool) -> None:
        """Installs the project, so that `python` is one that has its dependencies."""
        name = project.manager
        if name == "pip":
            if words := _pip_words(project, with_misroute=with_misroute):
                self._run(f"pip install {words}", project.folder)
            return
        command = _MANAGERS[name].install
        if name == "uv":
            self._use(_ACTIONS["uv"])
            if project.has("uv.lock"):
                command += " --locked"
            command += ' --python "$(command -v python)"'
        else:
            self._run(f"pipx install {name}")
            self._run("python -m venv .venv", project.folder)
        if name == "pdm":
            self._run("pdm use --first .venv", project.folder)
        if name == "pipenv" and project.has("Pipfile.lock"):
            command += " --deploy"
        flags = _MANAGERS[name].no_groups
        if with_misroute:
            flags = _misroute_flags(project)
        self._run(f"{command} {flags}".strip(), project.folder)
        self._run('echo "$PWD/.venv/bin" >> "$GITHUB_PATH"', project.workspace)

    def _install_beside(self, other: PythonProject, pip: str) -> None:
        """Installs an application or a server that has a folder and dependencies of its own."""
        if other.manager == "uv":
            self._use(_ACTIONS["uv"])
        elif other.manager != "pip":
            self._run(f"pipx install {other.manager}")
        if other.manager in self._needs.programs & _MANAGERS.keys():  # as in `poetry run`
            self._run(_MANAGERS[other.manager].install, other.folder)
        elif other.manager != "pip":
            self._run(f"{pip} {self._export(other)}", other.folder)
        elif words := _pip_words(other, with_misroute=False):
            self._run(f"{pip} {words}", other.folder)

    def _link_venvs(self) -> None:
        """Has each virtual environment that a suite names by its path lead to the project's."""
        for venv in sorted(self._needs.venvs):
            if venv.is_relative_to(self._top):
                path = shlex.quote(shown_path(venv, self._here))
                prefix = "\"$(python -c 'import sys; print(sys.prefix)')\""
                self._run(f"test -e {path} || ln -s {prefix} {path}")

    def _install_apart(self) -> None:
        """Gives misroute a Python of its own, and leaves `python` to the application."""
        project = self._project
        self.steps += [
            "# misroute needs Python 3.11 or later, so it gets its own. `python` stays yours.",
            "- uses: actions/setup-python@v6",
            "  id: newer",
            "  with:",
            f'    python-version: "{USUAL_PYTHON}"',
            "    update-environment: false",
        ]
        self._run('"$NEWER" -m venv "$RUNNER_TEMP/misroute"')
        self.steps += ["  env:", "    NEWER: ${{ steps.newer.outputs.python-path }}"]
        if project.lists_misroute or self._needs.shares_python:
            words = _pip_words(project, with_misroute=True)
            if project.manager != "pip":
                words = self._export(project)
            if words:
                self._run(f"{_OWN_PIP} --ignore-requires-python {words}", project.folder)
        self._add_misroute(_OWN_PIP)
        self.steps += [
            "- run: |",
            '    mkdir "$RUNNER_TEMP/commands"',
            '    ln -s "$RUNNER_TEMP"/misroute/bin/{misroute,pytest} "$RUNNER_TEMP/commands"',
            '    echo "$RUNNER_TEMP/commands" >> "$GITHUB_PATH"',
        ]

    def _export(self, project: PythonProject) -> str:
        """Has the project's manager list its dependencies. Returns pip's words for that list."""
        if project.manager == "poetry":
            self._run("pipx inject poetry poetry-plugin-export")
        command = f"{_MANAGERS[project.manager].export} {_misroute_flags(project)}".strip()
        self._run(f"{command} > {_EXPORTED}", project.folder)
        return f"-r {_EXPORTED}"

    def _add_misroute(self, pip: str) -> None:
        """Installs what the project doesn't of misroute, which is never asked of PyPI by name."""
        extras = sorted(self._needs.extras)
        wanted = f"misroute[{','.join(extras)}]"
        if self._project.lists_misroute:
            if extras:
                self.steps.append(f"# Your suites need {wanted}.")
                self._run(f"{pip} {shlex.join(_requirements_of(extras))}")
            return
        prefix = ""
        if extras:
            prefix = f"{wanted} @ "
        if source := _own_source():
            self._run(f"{pip} {shlex.quote(prefix + source)}")
            return
        self.needs_variable = True
        self.steps += [
            "# misroute is not on PyPI. Set this repository variable to its `git+` URL, or list",
            "# it among your dependencies and delete this step.",
        ]
        self._run(f'{pip} "{prefix}${{{SOURCE_VARIABLE}:?set this repository variable}}"')
        self.steps += ["  env:", f"    {SOURCE_VARIABLE}: ${{{{ vars.{SOURCE_VARIABLE} }}}}"]

    def _with_node(self, project: NodeProject) -> None:
        setting = _USUAL_NODE
        if project.version_file:
            setting = f"node-version-file: {self._from_top(project.version_file)}"
        self._use(_SETUP_NODE, setting)
        manager = project.manager
        command = f"{manager} install"
        if manager == "npm" and project.is_locked:
            command = "npm ci"
        elif manager == "yarn" and (project.workspace / ".yarnrc.yml").is_file():
            command += " --immutable"
        elif project.is_locked:
            command += " --frozen-lockfile"
        if manager == "bun":
            self._use(_ACTIONS["bun"])
        elif manager != "npm":
            command = f"corepack enable && {command}"
        self._run(command, project.workspace)
        if project.has_build:
            self._run(f"{manager} run build", project.folder)

    def _with_hosts(self) -> None:
        if f"- uses: {_SETUP_NODE}" not in self.steps:
            self._use(_SETUP_NODE, _USUAL_NODE)
        self.steps.append("# When you record with another version of a host, name that one here.")
        for package, version in sorted(self._needs.hosts.items()):
            self._run(f"npm install --global {package}@{version}")

    def _use(self, action: str, setting: str | None = None) -> None:
        line = f"- uses: {action}"
        if setting:
            self.steps += [line, "  with:", f"    {setting}"]
        elif line not in self.steps:
            self.steps.append(line)

    def _run(self, command: str, folder: Path | None = None) -> None:
        if scalar(command) == command:
            self.steps.append(f"- run: {command}")
        else:
            self.steps += ["- run: |-", f"    {command}"]
        if folder not in (None, self._here):
            self.steps.append(f"  working-directory: {self._from_top(folder)}")

    def _from_top(self, path: Path) -> str:
        return scalar(path.relative_to(self._top).as_posix())


def _pip_words(project: PythonProject, *, with_misroute: bool) -> str:
    files = set()
    extra = group = None
    if project.has("requirements.txt"):
        files.add("requirements.txt")
    if with_misroute:
        files.update(project.misroute_files)
        extra, group = project.misroute_extra, project.misroute_group
    words = []
    for name in sorted(files):
        words += ["-r", name]
    if extra:
        words += ["-e", f".[{extra}]"]
    elif project.depends_on_misroute or (project.is_package and "requirements.txt" not in files):
        words += ["-e", "."]
    if group:
        words += ["--group", group]
    return shlex.join(words)


def _misroute_flags(project: PythonProject) -> str:
    """Returns the flags that select the extra or the group which lists misroute."""
    manager = _MANAGERS[project.manager]
    if project.misroute_extra:
        return manager.extra.format(shlex.quote(project.misroute_extra))
    if project.misroute_group:
        return manager.group.format(shlex.quote(project.misroute_group))
    return ""


def _requirements_of(extras: list[str]) -> list[str]:
    """Returns the libraries that these extras of misroute add."""
    requirements = []
    for line in metadata.requires("misroute") or []:
        requirement, _, marker = line.partition(";")
        if any(extra in marker for extra in extras):
            requirements.append(requirement.strip())
    return requirements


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
