"""The GitHub workflow that `init --github` writes: where it goes, and its text."""

import re
import shlex
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import jinja2

from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import digest
from misroute.files.git import Repository
from misroute.files.project import Project
from misroute.scaffold.installation import SOURCE_VARIABLE, Installation, scalar
from misroute.scaffold.manifests import text_of
from misroute.scaffold.new_files import template
from misroute.scaffold.suite_needs import AWS_REGION, SuiteNeeds

_SOURCE_NOTE = (
    "Your dependencies don't list misroute, and it is not on PyPI. For the workflow, set the\n"
    f"repository variable {SOURCE_VARIABLE} to its `git+` URL."
)
# GitHub's machine sets these itself. A secret that nobody made would empty them.
_SET_ALREADY = re.compile(
    r"HOME|PATH|PWD|USER|SHELL|LANG|CI|TMPDIR|RUNNER_\w+"
    r"|GITHUB_(WORKSPACE|REPOSITORY|SHA|REF|ACTOR|API_URL|SERVER_URL)"
)


@dataclass(frozen=True)
class Place:
    """Where a project is in its repository. Outside of one, its folder is taken for the top."""

    top: Path
    folder: str  # from the top
    branch: str  # the default one
    name: str  # the workflow's, which no other project of the repository has

    @property
    def path(self) -> Path:
        return _workflow_path(self.top, self.name)


@dataclass(frozen=True)
class Workflow:
    path: Path
    text: str
    notes: list[str]  # what its owner has yet to do


def new_workflow(here: Path, project: Project, needs: SuiteNeeds) -> Workflow:
    """Returns the workflow that runs the suites in `evals/` of the folder `here`."""
    place = _find_place(here)
    installation = Installation(here, place.top, needs)
    live_env = _environment(needs.live_variables)
    # Jinja's own braces are GitHub's too.
    environment = jinja2.Environment(
        variable_start_string="<<",
        variable_end_string=">>",
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters.update(scalar=scalar, word=shlex.quote)
    text = environment.from_string(template("github.yml.jinja")).render(
        place=place,
        install=installation.steps,
        replay_env=_environment(needs.replay_variables),
        live_env=live_env,
        reports=shown_path(project.reports, here),
        reports_from_top=shown_path(project.reports, place.top),
    )
    notes = []
    if installation.needs_variable:
        notes.append(_SOURCE_NOTE)
    if live_env:
        names = ", ".join(map(_secret_name, live_env))
        notes.append(f"The workflow reads these secrets of the repository: {names}.")
    return Workflow(place.path, text, notes)


def _find_place(here: Path) -> Place:
    top, branch = here, None
    with suppress(InputError):
        repository = Repository(here, "there is no repository")
        top, branch = repository.root, repository.default_branch()
    folder = here.relative_to(top).as_posix()
    name = "misroute"
    if here != top:
        name = "-".join([name, *re.findall(r"\w+", folder)])
        present = text_of(_workflow_path(top, name))
        is_anothers = present and f"working-directory: {scalar(folder)}\n" not in present
        if is_anothers or name == "misroute":  # as for apps/shop beside apps-shop
            name += f"-{digest(folder)[:6]}"
    return Place(top, folder, branch or "main", name)


def _workflow_path(top: Path, name: str) -> Path:
    return top / ".github" / "workflows" / f"{name}.yml"


def _environment(variables: Iterable[str]) -> dict[str, str]:
    """Returns the expression that gives each variable its value."""
    values = {}
    for variable in sorted(variables):
        if _SET_ALREADY.fullmatch(variable) or not re.fullmatch(r"[A-Za-z_]\w*", variable, re.A):
            continue
        source = f"secrets.{_secret_name(variable)}"
        if variable == AWS_REGION:
            source = f"vars.{variable} || {source}"
        values[variable] = f"${{{{ {source} }}}}"
    return values


def _secret_name(variable: str) -> str:
    """GitHub lets nobody make a secret whose name starts with GITHUB_. It makes one itself."""
    if variable.upper().startswith("GITHUB_") and variable != "GITHUB_TOKEN":
        return f"MISROUTE_{variable}"
    return variable
