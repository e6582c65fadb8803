"""Have the suite's writer draft the cases that the suite lacks."""

import argparse

from misroute import api
from misroute.cli.experimenting import (
    add_experiment_arguments,
    add_suite_arguments,
    experiment_options,
)
from misroute.cli.output import show_output
from misroute.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_suite_arguments(parser)
    parser.add_argument(
        "--per-tool",
        type=int,
        default=3,
        metavar="N",
        help="the cases that each tool should have in all (default: 3)",
    )
    parser.add_argument(
        "--output",
        dest="case_file",
        metavar="FILE",
        help="the case file to append to (default: SUITE-generated.yaml, beside the suite's cases)",
    )
    parser.add_argument(
        "--language", metavar="NAME", help="to write in (default: that of the suite's cases)"
    )
    add_experiment_arguments(parser, default_budget="3 for each case, and 3 for each tool")
    parser.add_argument(
        "--format",
        choices=["terminal", "markdown", "json"],
        default="terminal",
        type=str.lower,
        help="of the summary (default: terminal)",
    )
    parser.set_defaults(output=None)


def run(args: argparse.Namespace) -> int:
    with experiment_options(args) as options:
        drafts = api.generate(
            args.suite,
            per_tool=args.per_tool,
            tools=args.tool,
            output=args.case_file,
            language=args.language,
            **options,
        )
    show_output(args, drafts)
    if drafts.errors:
        raise InputError("the writer could not be asked", drafts.errors[0])
    return 0
