"""`misroute init`: the files that a project needs for a first result."""

import json
import textwrap
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from misroute.core.catalogue import Catalogue
from misroute.core.errors import InputError, shown_path
from misroute.core.jsontext import JsonObject
from misroute.files.disk import Content, read_bytes
from misroute.files.project import Project, is_suite_file
from misroute.files.rootdir import find_project, pytest_options
from misroute.files.yamlfile import read_yaml
from misroute.scaffold.app import NewApp, load_app
from misroute.scaffold.app_options import AppOptions
from misroute.scaffold.models import ModelOptions, NewModel, choose_model
from misroute.scaffold.new_files import (
    create,
    is_taken,
    new_folder,
    render,
    schema_files,
    schema_header,
    suite_text,
    template,
)
from misroute.scaffold.sources import load_source
from misroute.scaffold.starter_cases import draft_cases
from misroute.scaffold.suite_needs import SuiteNeeds
from misroute.scaffold.workflow import new_workflow
from misroute.suites.finding import find_suites
from misroute.suites.hosts import find_host, installed_title

SUITE = Path("evals/agent.eval.yaml")
TOOLS = Path("evals/tools.yaml")
CASES = Path("cases/agent.yaml")
_STARTER_SYSTEM = "You are the assistant of an online shop."

_GENERATED = "linguist-generated"


@dataclass
class InitSummary:
    """What `init` did with each file."""

    will_generate: bool = False  # drafts will take the place of the starter cases
    written: list[Path] = field(default_factory=list)
    extended: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    model: NewModel | None = None  # None if there was a suite already
    notes: list[str] = field(default_factory=list)
    tools: int = 0  # of the user's own
    uncovered: int = 0  # of those, the ones that got no case


def start_project(
    tools: str | None,
    options: ModelOptions,
    *,
    github: bool,
    app: AppOptions | None = None,
    host: str | None = None,
    will_generate: bool = False,
) -> InitSummary:
    """Writes the files that the working directory lacks: all of them, or none.

    `tools` is a source, as it was typed.
    """
    if app and host is not None:
        remedy = "Leave one out: --app tests your own agent, and --host your tools in another's."
        raise InputError("--app and --host don't go together", remedy)
    if app and tools is not None:
        problem = "--app takes no --tools: the application's own request has them"
        raise InputError(problem, "Leave one of the two out.")
    here = Path.cwd().resolve()
    rooted = rooted_project()
    project = rooted or Project(here, here / "cassettes", here / "reports")
    folder = here / SUITE.parent
    summary = InitSummary(will_generate)
    with new_folder(folder):
        files: dict[Path, str] = {}
        suites = [path for path in folder.iterdir() if is_suite_file(path.name)]
        if suites:  # starter cases would fail in a suite of other tools
            summary.kept += sorted(suites)
        elif app:
            new_app = load_app(app, options, here / SUITE, project.root)
            files |= _files_for_app(here, new_app, summary)
        elif host is not None:
            files |= _files_for_host(here, project.root, host, tools, options, summary)
        else:
            files |= _files_for_tools(here, project.root, tools, options, summary)
        if will_generate and summary.model and summary.model.missing_key:
            problem = f"{summary.model.missing_key} is not set, and --generate asks the model"
            remedy = "Set it, or name another model with --model and --base-url."
            raise InputError(problem, f"{remedy} Nothing was written or sent.")
        files |= schema_files(folder)
        if rooted is None:
            files[here / "pytest.ini"] = template("pytest.ini.txt")
        if github:
            workflow = new_workflow(here, project, _suite_needs(here, project, files, summary))
            files[workflow.path] = workflow.text
            if workflow.notes and not is_taken(workflow.path):
                summary.notes += ["", *workflow.notes] if app else workflow.notes

        new_files: dict[Path, Content] = {}
        for path, text in files.items():
            if is_taken(path):
                summary.kept.append(path)
            else:
                summary.written.append(path)
                new_files[path] = text
        create(new_files | _git_files(project, summary))
    return summary


def rooted_project() -> Project | None:
    """Returns the project here, or None if pytest's rootdir would depend on where it is run."""
    project = find_project()
    if (project.root / "pyproject.toml").is_file() or (project.root / "setup.py").is_file():
        return project
    if pytest_options(project.root) is not None:
        return project
    return None


def _suite_needs(
    here: Path, project: Project, files: dict[Path, str], summary: InitSummary
) -> SuiteNeeds:
    """Returns what the suites need: those that are there, and the one among `files`."""
    needs = SuiteNeeds()
    for path in find_suites(here / SUITE.parent):
        with suppress(InputError):
            needs.add_suite(path, read_yaml(path), project)
    if summary.model:
        suite = yaml.safe_load(files[here / SUITE])
        needs.add_suite(here / SUITE, suite, project, summary.model.settings.api)
    return needs


def _files_for_tools(
    here: Path, root: Path, tools: str | None, options: ModelOptions, summary: InitSummary
) -> dict[Path, str]:
    """Returns the suite and its cases, and example tools if the user has none."""
    suite = here / SUITE
    summary.model = choose_model(options)
    model = summary.model.declared
    if tools is None and is_taken(here / TOOLS):
        tools = shown_path(here / TOOLS)
    if tools:
        source = load_source(tools, suite, root)
        return {
            suite: suite_text(suite, source.declared, None, model, _case_pattern(here, summary)),
            here / CASES: _cases_text(here, source.catalogue, summary),
        }
    return {
        suite: suite_text(suite, TOOLS.name, _STARTER_SYSTEM, model, _case_pattern(here, summary)),
        here / TOOLS: template("starter_tools.yaml"),
        here / CASES: _cases_text(here, None, summary),
    }


def _files_for_host(
    here: Path,
    root: Path,
    name: str,
    tools: str | None,
    options: ModelOptions,
    summary: InitSummary,
) -> dict[Path, str]:
    suite = here / SUITE
    host = find_host(name)
    if not tools:
        remedy = "Give your MCP server or your skills, as in --tools 'python server.py'."
        raise InputError("--host needs --tools", remedy)
    title = installed_title(host)
    own = ModelOptions(host.model, host.apis[0]).given()
    summary.model = choose_model(ModelOptions(**own | options.given()))
    source = load_source(tools, suite, root)
    summary.notes.append(
        f"Cases run in {title}. Recordings hold for that version, so CI needs it too."
    )
    text = render(
        "host_suite.yaml.jinja",
        host=host.name,
        tools=source.declared,
        model=summary.model.declared,
        cases=_case_pattern(here, summary),
    )
    return {
        suite: schema_header("suite", suite, suite.parent) + text,
        here / CASES: _cases_text(here, source.catalogue, summary),
    }


def _files_for_app(here: Path, app: NewApp, summary: InitSummary) -> dict[Path, str]:
    suite = here / SUITE
    summary.model = app.model
    summary.notes.append("\n\n".join(app.notes))
    text = render(
        "app_suite.yaml.jinja",
        app=app.declared,
        model=app.model.declared,
        api=app.model.settings.api,
        suggested=app.suggested,
        cases=_case_pattern(here, summary),
    )
    return {
        suite: schema_header("suite", suite, suite.parent) + text,
        here / CASES: _cases_text(here, app.catalogue, summary, app.case_input),
    }


def _case_pattern(here: Path, summary: InitSummary) -> str:
    """Returns `cases/*.yaml`, unless the folder has other files, which need not hold cases."""
    cases = here / CASES
    if all(path == cases for path in cases.parent.glob("*.yaml")):
        cases = cases.with_stem("*")
    elif summary.will_generate:
        cases = cases.with_stem(f"{cases.stem}*")
    return shown_path(cases, here / SUITE.parent)


def _cases_text(
    here: Path,
    catalogue: Catalogue | None,
    summary: InitSummary,
    case_input: JsonObject | None = None,
) -> str:
    """Returns the case file. Without a catalogue, it has the cases of the example tools."""
    header = schema_header("cases", here / CASES, here / SUITE.parent)
    if summary.will_generate:
        return header + render("first_draft.yaml.jinja", input=case_input)
    drafts = None
    uncovered: list[str] = []
    if catalogue is not None:
        drafts, uncovered = draft_cases(catalogue)
        summary.tools = len(drafts) + len(uncovered)
        summary.uncovered = len(uncovered)
    names = textwrap.wrap(", ".join(uncovered), 90, break_long_words=False, break_on_hyphens=False)
    return header + render(
        "starter_cases.yaml.jinja", drafts=drafts, uncovered=names, input=case_input
    )


def _git_files(project: Project, summary: InitSummary) -> dict[Path, Content]:
    """Returns the whole content of .gitignore and .gitattributes, where they lack their line."""
    cassettes = f"{shown_path(project.cassettes, project.root)}/**"
    if " " in cassettes:
        cassettes = json.dumps(cassettes, ensure_ascii=False)
    wanted = [
        (project.root / ".gitignore", shown_path(project.latest, project.root), ""),
        (project.root / ".gitattributes", cassettes, _GENERATED),
    ]
    files: dict[Path, Content] = {}
    for path, pattern, attribute in wanted:
        line = f"{pattern} {attribute}".strip()
        if not is_taken(path):
            summary.written.append(path)
            files[path] = f"{line}\n"
        elif _has_line(read_bytes(path), pattern, attribute):
            summary.kept.append(path)
        else:
            summary.extended.append(path)
            files[path] = _with_line(read_bytes(path), line)
    return files


def _has_line(content: bytes, pattern: str, attribute: str) -> bool:
    """Whether a git file has the pattern. A line that unsets the attribute is respected."""
    for line in content.decode("utf-8-sig", "replace").splitlines():
        line = line.strip().lstrip("/")
        if attribute and line.startswith(pattern) and attribute in line:
            return True
        if not attribute and line == pattern:
            return True
    return False


def _with_line(content: bytes, line: str) -> bytes:
    """Appends the line, in whatever line ends the file has."""
    newline = b"\r\n" if b"\r\n" in content else b"\n"
    if content and not content.endswith(b"\n"):
        content += newline
    return content + line.encode() + newline
