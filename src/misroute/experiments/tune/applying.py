"""Writes proven edits into the tools' sources: all of them, or none."""

from pathlib import Path

from misroute.core.configuration import Configuration
from misroute.core.errors import InputError, Location, shown_path
from misroute.diffing.comparison import Verdict
from misroute.experiments.tune.findings import Mend, Tuned
from misroute.experiments.tune.router import case_ids, has_suite_tools, is_guard
from misroute.files.editing import EditedFiles
from misroute.files.project import Project
from misroute.suites.loading import read_suite
from misroute.suites.suite import Suite
from misroute.tools.rewriting import in_json, in_python, in_skill, in_yaml
from misroute.tools.skills import is_skill_file, when_to_use_in


class _NotWrittenError(Exception):
    """Says why the edits can't be written."""


def apply_mends(
    tuned: Tuned, suite: Suite, project: Project, inputs: list[Path], *, force: bool
) -> None:
    """Writes the edits, and fills in `applied` or `not_applied`.

    `inputs` are the files that loading the suite read.
    """
    if not tuned.mends:
        return
    if not force and (doubt := _doubt(tuned)):
        tuned.not_applied = f"{doubt}. With --force they are applied all the same."
        return
    try:
        files = EditedFiles()
        for mend in tuned.mends:
            _rewrite(mend, suite, files, inputs)
        tuned.applied = _write_and_check(files, tuned.mends, suite, project)
    except _NotWrittenError as error:
        tuned.not_applied = f"{error}. Make the edits by hand."
    except InputError as error:
        where = f"{error.at}: " if error.at else "misroute "
        tuned.not_applied = f"{where}{error.problem}. Make the edits by hand."


def _doubt(tuned: Tuned) -> str | None:
    """Returns why the edits are not proven, if they are not."""
    held_out = tuned.held_out
    if vetoes := case_ids(held_out.flips.vetoes):
        return f"The held-out case {vetoes[0]} is critical and broke, or now makes a forbidden call"
    if unasked := case_ids(filter(is_guard, held_out.unasked)):
        return f"The held-out case {unasked[0]} is critical or forbids a call, and was not asked"
    if held_out.verdict is not Verdict.IMPROVEMENT:
        return f"The held-out cases show no improvement ({held_out.verdict})"
    if tuned.is_writer_useless:
        return "The writer gave nothing usable, so better edits may have been missed"
    return None


def _rewrite(mend: Mend, suite: Suite, files: EditedFiles, inputs: list[Path]) -> None:
    """Makes one edit in the text of the file that holds the description. Nothing is written."""
    if suite.app:
        raise _NotWrittenError("The descriptions are the application's own")
    at = _place_of(mend.tool, suite)
    path = at.path.resolve()
    text = files.text(path)
    if is_skill_file(at.path):
        new = in_skill(text, mend.after, when_to_use_in(path))
    elif at.path.suffix.lower() == ".json":
        new = in_json(text, mend.tool, mend.before, mend.after)
    else:
        new = in_yaml(text, mend.tool, mend.before, mend.after)
    if new is not None:
        files.new[path] = new
        return
    if at.path != suite.path:
        problem = f"The description of {mend.tool} doesn't stand by itself in {shown_path(path)}"
        raise _NotWrittenError(problem)

    # A tool that the suite names and doesn't hold comes from Python, or from an MCP server.
    code = {}
    for each in inputs:
        if each.suffix == ".py":
            code[each.resolve()] = files.text(each.resolve())
    rewritten = in_python(code, mend.before or "", mend.after)
    if not rewritten:
        problem = f"The description of {mend.tool} is an MCP server's, or doesn't stand"
        raise _NotWrittenError(f"{problem} exactly once in the suite's files")
    files.new |= rewritten


def _place_of(name: str, suite: Suite) -> Location:
    """Returns where a tool is defined, or else the suite that names its source."""
    for tool, at in suite.located:
        if tool.name == name and at is not None:
            return at
    return Location(suite.path)


def _write_and_check(
    files: EditedFiles, mends: list[Mend], suite: Suite, project: Project
) -> list[Path]:
    """Writes the files, and undoes that unless the suite then differs in just these edits."""
    configuration = _configuration(suite)
    edits = configuration.describing({mend.tool: mend.after for mend in mends})
    written = files.write(project)
    try:
        loaded = _configuration(read_suite(suite.path, project.root))
        if loaded != configuration.apply(edits):
            raise _NotWrittenError("Writing them would change more or less than the descriptions")
    except BaseException as error:
        files.undo(project)
        if isinstance(error, InputError):
            raise _NotWrittenError(f"The suite would not load: {error.problem}") from None
        raise
    return written


def _configuration(suite: Suite) -> Configuration:
    return next(filter(has_suite_tools, suite.trials)).setup.configuration
