"""Show a run's accuracy, outcomes, tools, confusions, tokens, cost and latency."""

import argparse
from dataclasses import replace

from misroute.cli.output import add_output_arguments, show, warn
from misroute.files.rootdir import find_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "report",
        nargs="?",
        metavar="REPORT",
        help="a report file, or a git revision for its baseline (default: the latest run)",
    )
    add_output_arguments(parser, html=True)


def run(args: argparse.Namespace) -> int:
    from misroute.diffing.revisions import load_side

    project = find_project()
    side = load_side(args.report, project)
    label, report = side

    from misroute.diffing.documents import report_document
    from misroute.diffing.outdated import as_warnings, why_outdated
    from misroute.reports.summary import summarise
    from misroute.views.cases import report_cases
    from misroute.views.report import report_view

    summaries = summarise(report)
    cases = report_cases(report) if args.format == "html" else None
    show(
        args,
        lambda: report_document(label, report.complete, summaries),
        lambda: replace(report_view(label, report, summaries), cases=cases),
    )
    warn(as_warnings(why_outdated(side, project)))
    return 0
