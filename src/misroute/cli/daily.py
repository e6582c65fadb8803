"""The commands of every day: they run the suites, show and compare runs, and check sources."""

import argparse
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from misroute import api
from misroute.apis.table import PROVIDERS
from misroute.cli.output import add_output_arguments, add_side_arguments, emit, show, warn
from misroute.core.text import count, printable, shorten
from misroute.files.project import Project, is_suite_file
from misroute.files.rootdir import find_project, project_at
from misroute.outputs import Output

if TYPE_CHECKING:
    from misroute.core.catalogue import Catalogue

_STOPPED = (
    "Not settled, as the run above failed. Mend what it names, and run this again.\n"
    "To keep a case that the merge broke as a known failure: misroute settle --accept"
)


def run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "arguments",
        nargs="*",
        metavar="ARGUMENT",
        help="such as --misroute=record, -k or a suite (default: every suite, and no other test)",
    )


def run(args: argparse.Namespace) -> int:
    return _run_suites(args.arguments)


def _run_suites(arguments: list[str]) -> int:
    """Runs pytest with these arguments, and returns its exit status."""
    import pytest

    class Command:
        __name__ = "misroute-command"
        chose_suites = False

        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> None:
            """Names the suites where the arguments name no path. Only pytest can tell that."""
            known = early_config.known_args_namespace
            if not (known.file_or_dir or known.help or known.version):
                self.chose_suites = True
                _add_suites(early_config, args)

    return int(pytest.main(arguments, plugins=[Command()]))


def _add_suites(config: Any, args: list[str]) -> None:
    from misroute.suites.finding import suites_at

    suites = [str(path) for path in suites_at([], config.rootpath)]
    args += suites
    config.known_args_namespace.file_or_dir = suites
    given = config.invocation_params  # which pytest-xdist passes on to its workers
    config.invocation_params = replace(given, args=(*given.args, *suites))


def settle_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept", action="store_true", help="also accept the cases that the merge broke"
    )
    parser.add_argument(
        "--variant",
        action="append",
        default=[],
        metavar="NAME",
        help="also record this variant, or `all` (repeatable)",
    )


def settle(args: argparse.Namespace) -> int:
    from misroute.engine.merging import Merge

    merge = Merge(find_project())
    flags = ["-q"]
    for name in args.variant:
        flags.append(f"--misroute-variant={name}")
    gate = "off" if args.accept else "on"
    with merge.taken_apart():
        status = _run_suites([*flags, "--misroute=record", f"--misroute-gate={gate}"])
    if status == 0:
        status = _run_suites([*flags, "--misroute-accept", "--misroute-prune"])
    if status != 0:
        print(_STOPPED)
        return status
    merge.stage()
    settled = count(len(merge.conflicts), "conflict")
    print(f"Settled {settled}, and staged the cassettes and the baseline. Finish the merge in git.")
    return 0


def report_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "report",
        nargs="?",
        metavar="REPORT",
        help="a report file, or a git revision for its baseline (default: the latest run)",
    )
    add_output_arguments(parser, html=True)


def report(args: argparse.Namespace) -> int:
    from misroute.diffing.comparison import as_warnings
    from misroute.diffing.sides import load_side, why_outdated
    from misroute.reports.summary import report_document, summarise
    from misroute.views.cases import report_cases
    from misroute.views.report import report_view

    project = find_project()
    side = load_side(args.report, project)
    label, report = side
    summaries = summarise(report)
    cases = report_cases(report) if args.format == "html" else None
    output = Output(
        lambda: report_document(label, report, summaries),
        lambda: replace(report_view(label, report, summaries), cases=cases),
    )
    show(args, output)
    warn(as_warnings(why_outdated(side, project)))
    return 0


def diff_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_arguments(parser)
    within = parser.add_mutually_exclusive_group()
    within.add_argument(
        "--models",
        nargs=2,
        metavar=("A", "B"),
        help="compare the model B with A, within the latest run or the one report named",
    )
    within.add_argument(
        "--variant", metavar="NAME", help="compare a variant with the suite as it is, likewise"
    )
    parser.add_argument(
        "--fail-on",
        choices=["broken", "lost", "significant", "change"],
        action="append",
        default=[],
        help="exit 1 if a case broke; if one broke, was deleted or checks less; if more got worse "
        "than chance explains; or if the baseline is out of date. Exit 2 if the run is incomplete "
        "or out of date, or nothing can be compared",
    )
    parser.add_argument(
        "--all", action="store_true", help="show every edit, case and table, with nothing folded"
    )
    add_output_arguments(parser, html=True)


def diff(args: argparse.Namespace) -> int:
    found = api.diff(
        args.base, args.head, models=args.models, variant=args.variant, everything=args.all
    )
    show(args, found)
    failures = found.failures(*args.fail_on)
    warn(found.warnings)
    for kind, reason in failures.items():
        print(printable(f"misroute: --fail-on {kind}: {reason}"), file=sys.stderr)
    return int(bool(failures))


def history_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "revisions",
        nargs="*",
        metavar="REVISIONS",
        help="a git revision or a range, such as `v1.2..main` (default: all up to HEAD)",
    )
    parser.add_argument("--case", metavar="ID", help="show this case alone")
    add_output_arguments(parser, html=True)


def history(args: argparse.Namespace) -> int:
    from misroute.diffing.documents import history_document
    from misroute.diffing.history import read_history
    from misroute.views.history import history_view

    found = read_history(find_project(), args.revisions, args.case)
    show(args, Output(lambda: history_document(found), lambda: history_view(found)))
    if args.format == "json" or args.output:  # or else they have just been shown
        warn(found.warnings)
    return 0


def lint_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "targets",
        nargs="*",
        metavar="SUITE_OR_SOURCE",
        help="a suite, a folder of suites, or a source of tools (default: the project's suites)",
    )
    parser.add_argument(
        "--strict-mode",
        choices=[name for name, provider in PROVIDERS.items() if provider.has_strict_mode],
        type=str.lower,
        help="hold every tool to this provider's strict mode",
    )
    parser.add_argument(
        "--provider",
        choices=list(PROVIDERS),
        type=str.lower,
        help="hold the tools to this provider's limits (default: those of the suite's models)",
    )
    parser.add_argument(
        "--disable",
        action="append",
        default=[],
        metavar="RULE",
        help="switch a rule off (repeatable)",
    )
    parser.add_argument(
        "--fail-on",
        choices=["error", "warning"],
        default="error",
        type=str.lower,
        help="exit with 1 on a finding of this severity or worse (default: error)",
    )
    parser.add_argument("--all", action="store_true", help="list every finding, however many")
    add_output_arguments(parser)


def lint(args: argparse.Namespace) -> int:
    found = api.lint(
        args.targets,
        strict_mode=args.strict_mode,
        provider=args.provider,
        disable=args.disable,
        fail_on=args.fail_on,
        everything=args.all,
    )
    show(args, found)
    return int(not found.ok)


def tools_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="SOURCE",
        help="a JSON or YAML file, file.py:NAME, package.module:NAME, an MCP server's URL or its "
        "command in quotes, a folder of skills, or a suite",
    )
    parser.add_argument(
        "--check",
        metavar="FILE",
        help="exit 1 if the tools differ from this saved output of --format json",
    )
    add_output_arguments(parser)


def tools(args: argparse.Namespace) -> int:
    from misroute.views.tools import (
        check_document,
        check_view,
        find_changes,
        saved_copy,
        tools_view,
    )

    root = find_project().root
    changes = []
    if args.check is None:
        catalogue = _read_catalogue(args.source, root)
        document, view = saved_copy(catalogue), tools_view(catalogue)
    else:
        saved = _read_catalogue(args.check, root)
        catalogue = _read_catalogue(args.source, root)
        changes = find_changes(saved, catalogue)
        document = check_document(changes)
        view = check_view(changes, args.check, len(saved))
    warn(list(dict.fromkeys(catalogue.notes.warnings)))
    show(args, Output(lambda: document, lambda: view))
    return int(bool(changes))


def _read_catalogue(source: str, root: Path) -> "Catalogue":
    from misroute.core.catalogue import SourceNotes
    from misroute.engine.seeing import load_seen
    from misroute.tools.command_line import load_typed
    from misroute.tools.loading import catalogue_of

    if is_suite_file(source):
        return load_seen(Path(source).resolve(), project_at(root)).all_tools
    notes = SourceNotes()
    return catalogue_of(load_typed(source, root, notes), notes)


def capture_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("suite", metavar="SUITE", type=Path, help="a suite file that has `app`")
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--output", "-o", metavar="FILE", type=Path, help="save it, for `app: {saved: FILE}`"
    )
    either.add_argument(
        "--check", metavar="FILE", type=Path, help="exit 1 if it differs from this saved copy"
    )


def capture(args: argparse.Namespace) -> int:
    from misroute.engine.seeing import capture_suite

    project = find_project()
    if args.check is not None:
        return _check_capture(args, project)
    _, notes = capture_suite(args.suite, project, args.output)
    emit(notes.capture().to_text(), args.output)
    if args.output:
        print(printable("\n".join(notes.advice(project)), multiline=True))
    return 0


def _check_capture(args: argparse.Namespace, project: Project) -> int:
    from misroute.app.shortcuts.captures import Capture
    from misroute.engine.seeing import capture_suite

    saved = Capture.read(args.check)
    suite, notes = capture_suite(args.suite, project, args.check, saved.secrets)
    differences = saved.differences(notes.scripts, suite.cases)
    for case in suite.cases:
        if not saved.has(case):
            differences.append(f"+ the requests for `{shorten(case.prompt, 60)}`")
    name = printable(str(args.check))
    again = printable(f"misroute capture {args.suite} --output {args.check}")
    if not differences:
        print(f"The application still sends what {name} holds.")
        if saved.files != notes.files:
            print(f"Its files have changed, so a run would start it. To note them: {again}")
        return 0
    print(f"The application no longer sends what {name} holds:")
    for line in differences:
        print(f"  {printable(line)}")
    print(f"Save it again: {again}")
    return 1
