"""`misroute init`: the files that a project needs for a first result."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import JsonObject
from misroute.core.project import Project, is_suite_file
from misroute.files.disk import read_bytes
from misroute.files.rootdir import find_project, pytest_options
from misroute.files.together import Content
from misroute.scaffold import git_files, texts
from misroute.scaffold.app import AppOptions, NewApp, load_app
from misroute.scaffold.installing import SOURCE_VARIABLE, Installation
from misroute.scaffold.models import ModelOptions, NewModel, choose_model
from misroute.scaffold.newfiles import create, is_taken, new_folder
from misroute.scaffold.sources import load_source
from misroute.scaffold.starter_cases import draft_cases
from misroute.scaffold.workflow import workflow_text

SUITE = Path("evals/agent.eval.yaml")
TOOLS = Path("evals/tools.yaml")
CASES = Path("cases/agent.yaml")
WORKFLOW = Path(".github/workflows/misroute.yml")
_SOURCE_NOTE = (
    "Your dependencies don't list misroute, and it is not on PyPI. For the workflow, set the\n"
    f"repository variable {SOURCE_VARIABLE} to its `git+` URL."
)
_STARTER_SYSTEM = "You are the assistant of an online shop."


@dataclass
class InitSummary:
    """What `init` did with each file."""

    written: list[Path] = field(default_factory=list)
    extended: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    model: NewModel | None = None  # None if there was a suite already
    notes: list[str] = field(default_factory=list)
    tools: int = 0  # of the user's own
    uncovered: int = 0  # of those, the ones that got no case


def start_project(
    tools: str | None, options: ModelOptions, *, github: bool, app: AppOptions | None = None
) -> InitSummary:
    """Writes the files that the working directory lacks: all of them, or none.

    `tools` is a source, as it was typed.
    """
    if app and tools is not None:
        problem = "--app takes no --tools: the application's own request has them"
        raise InputError(problem, "Leave one of the two out.")
    here = Path.cwd().resolve()
    rooted = rooted_project()
    project = rooted or Project(here, here / "cassettes", here / "reports")
    folder = here / SUITE.parent
    summary = InitSummary()
    with new_folder(folder):
        files: dict[Path, str] = {}
        suites = [path for path in folder.iterdir() if is_suite_file(path.name)]
        if suites:  # starter cases would fail in a suite of other tools
            summary.kept += sorted(suites)
        elif app:
            new_app = load_app(app, options, here / SUITE, project.root)
            summary.model = new_app.model
            summary.notes += new_app.notes
            files |= _app_files(here, new_app, summary)
        else:
            summary.model = choose_model(options)
            files |= _starter_files(here, project.root, tools, summary.model.declared, summary)
        files |= texts.schema_files(folder)
        if rooted is None:
            files[here / "pytest.ini"] = texts.template("pytest.ini.txt")
        if github:
            installation = Installation(here)
            reports = shown_path(project.reports, here)
            files[here / WORKFLOW] = workflow_text(
                suites, summary.model, installation, reports, has_app=bool(app)
            )
            if installation.needs_variable and not is_taken(here / WORKFLOW):
                summary.notes.append(_SOURCE_NOTE)

        new_files: dict[Path, Content] = {}
        for path, text in files.items():
            if is_taken(path):
                summary.kept.append(path)
            else:
                summary.written.append(path)
                new_files[path] = text
        create(new_files | _extended(git_files.additions(project), summary))
    return summary


def rooted_project() -> Project | None:
    """Returns the project here, or None if pytest's rootdir would depend on where it is run."""
    project = find_project()
    if (project.root / "pyproject.toml").is_file() or (project.root / "setup.py").is_file():
        return project
    if pytest_options(project.root) is not None:
        return project
    return None


def _starter_files(
    here: Path, root: Path, tools: str | None, model: JsonObject, summary: InitSummary
) -> dict[Path, str]:
    """Returns the suite and its cases, and example tools if the user has none."""
    suite = here / SUITE
    cases = here / CASES
    pattern = shown_path(_case_pattern(cases), suite.parent)
    if tools is None and is_taken(here / TOOLS):
        tools = shown_path(here / TOOLS)

    files = {}
    if tools:
        source = load_source(tools, suite, root)
        drafts, uncovered = _drafts(source.catalogue, summary)
        files[suite] = texts.suite_text(suite, source.declared, None, model, pattern)
        files[cases] = _cases_text(cases, suite, drafts, uncovered)
    else:
        files[suite] = texts.suite_text(suite, TOOLS.name, _STARTER_SYSTEM, model, pattern)
        files[here / TOOLS] = texts.template("starter_tools.yaml")
        files[cases] = _cases_text(cases, suite, None, [])
    return files


def _app_files(here: Path, app: NewApp, summary: InitSummary) -> dict[Path, str]:
    suite = here / SUITE
    cases = here / CASES
    pattern = shown_path(_case_pattern(cases), suite.parent)
    return {
        suite: texts.app_suite_text(suite, app, pattern),
        cases: _cases_text(cases, suite, *_drafts(app.catalogue, summary)),
    }


def _drafts(catalogue: Catalogue, summary: InitSummary) -> tuple[list[JsonObject], list[str]]:
    drafts, uncovered = draft_cases(catalogue)
    summary.tools = len(drafts) + len(uncovered)
    summary.uncovered = len(uncovered)
    return drafts, uncovered


def _case_pattern(cases: Path) -> Path:
    """Returns `cases/*.yaml`, unless the folder has other files, which need not hold cases."""
    for path in cases.parent.glob("*.yaml"):
        if path != cases:
            return cases
    return cases.with_stem("*")


def _cases_text(
    cases: Path, suite: Path, drafts: list[JsonObject] | None, uncovered: list[str]
) -> str:
    """Returns the case file. Without drafts, it has the cases of the example tools."""
    names = textwrap.wrap(", ".join(uncovered), 90, break_long_words=False, break_on_hyphens=False)
    header = texts.schema_header("cases", cases, suite.parent)
    return header + texts.render("starter_cases.yaml.jinja", drafts=drafts, uncovered=names)


def _extended(additions: dict[Path, bytes], summary: InitSummary) -> dict[Path, Content]:
    """Returns the whole content of each file that gains a line."""
    files: dict[Path, Content] = {}
    for path, addition in additions.items():
        if not addition:
            summary.kept.append(path)
        elif is_taken(path):
            summary.extended.append(path)
            files[path] = read_bytes(path) + addition
        else:
            summary.written.append(path)
            files[path] = addition
    return files
