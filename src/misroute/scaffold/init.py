"""`misroute init`: the files that a project needs for a first result."""

import textwrap
from dataclasses import dataclass, field
from pathlib import Path

from misroute.core.errors import shown_path
from misroute.core.jsontext import JsonObject
from misroute.core.project import Project, is_suite_file
from misroute.files.disk import read_bytes
from misroute.scaffold import texts
from misroute.scaffold.newfiles import creating, is_taken, new_folder, writing
from misroute.scaffold.sources import load_source
from misroute.scaffold.starter_cases import draft_cases

SUITE = Path("evals/agent.eval.yaml")
TOOLS = Path("evals/tools.yaml")
CASES = Path("cases/agent.yaml")
WORKFLOW = Path(".github/workflows/misroute.yml")
_STARTER_SYSTEM = "You are the assistant of an online shop."


@dataclass
class Started:
    written: list[Path] = field(default_factory=list)
    extended: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)
    model: JsonObject | None = None  # None where there was a suite already


def start_project(
    here: Path, rooted: Project | None, tools: str | None, choice: texts.ModelChoice, github: bool
) -> Started:
    """`rooted` is the project that `here` is in, if pytest has a stable rootdir for it."""
    project = rooted or Project(here, here / "cassettes", here / "reports")
    folder = here / SUITE.parent
    started = Started()
    files: dict[Path, str] = {}
    with new_folder(folder):
        started.kept += sorted(path for path in folder.iterdir() if is_suite_file(path.name))
        if not started.kept:  # starter cases would fail in a suite of other tools
            started.model = choice.settings()
            files |= _starter_files(here, project.root, tools, started.model)
        files |= texts.schema_files(folder)
        if rooted is None:
            files[here / "pytest.ini"] = texts.template("pytest.ini.txt")
        if github:
            files[here / WORKFLOW] = texts.template("github.yml")
        for path in files:
            (started.kept if is_taken(path) else started.written).append(path)
        with creating({path: files[path] for path in started.written}):
            _ignore_latest(project, started)
    return started


def _starter_files(here: Path, root: Path, tools: str | None, model: JsonObject) -> dict[Path, str]:
    suite, cases = here / SUITE, here / CASES
    if tools is None and is_taken(here / TOOLS):
        tools = shown_path(here / TOOLS)
    source = load_source(tools, suite, root) if tools else None
    drafts, uncovered = draft_cases(source.catalogue) if source else (None, [])
    names = textwrap.wrap(", ".join(uncovered), 90, break_long_words=False, break_on_hyphens=False)
    body = texts.render("starter_cases.yaml.jinja", drafts=drafts, uncovered=names)
    # Files that were in cases/ before need not be cases at all.
    is_shared = any(path != cases for path in cases.parent.glob("*.yaml"))
    pattern = shown_path(cases if is_shared else cases.with_stem("*"), suite.parent)
    declared, system = (source.declared, None) if source else (TOOLS.name, _STARTER_SYSTEM)
    return {
        suite: texts.suite_text(suite, declared, system, model, pattern),
        **({} if source else {here / TOOLS: texts.template("starter_tools.yaml")}),
        cases: texts.schema_header("cases", cases, suite.parent) + body,
    }


def _ignore_latest(project: Project, started: Started) -> None:
    path, rule = project.root / ".gitignore", shown_path(project.latest, project.root).encode()
    existed = is_taken(path)
    content = read_bytes(path) if existed else b""
    if rule in (line.strip().lstrip(b"/") for line in content.splitlines()):
        started.kept.append(path)
        return
    end = b"\r\n" if b"\r\n" in content else b"\n"
    gap = end if content and not content.endswith(b"\n") else b""
    with writing(path), path.open("ab") as file:
        file.write(gap + rule + end)
    (started.extended if existed else started.written).append(path)
