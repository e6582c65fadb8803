"""Ask the model which edit broke which case."""

import argparse
import contextlib
import sys

from misroute.cli.output import add_output_arguments, show
from misroute.cli.sides import add_side_arguments, pair_sides
from misroute.core.errors import InputError
from misroute.core.text import printable
from misroute.files.rootdir import find_project


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_arguments(parser)
    parser.add_argument(
        "--variant", metavar="NAME", help="blame a variant's edits, within the latest run"
    )
    parser.add_argument(
        "--model", metavar="LABEL", action="append", help="only this model's cases (repeatable)"
    )
    parser.add_argument(
        "--max-requests",
        type=int,
        metavar="N",
        help="send no more than this (default: 50 for each broken case, and at least 200)",
    )
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from misroute.experiments.blame.blaming import blame, subjects
    from misroute.experiments.blame.view import blame_document, blame_view

    if args.max_requests is not None and args.max_requests < 0:
        raise InputError("--max-requests is below 0", "Give 0 or more.")
    pairing = subjects(pair_sides(args.base, args.head, variant=args.variant)[0], args.model)
    with contextlib.redirect_stdout(sys.stderr):  # users' code may print
        found = blame(pairing, find_project(), args.max_requests, _say)
    show(args, lambda: blame_document(found), lambda: blame_view(found))
    if found.errors:
        raise InputError("the model could not be asked about every case", found.errors[0])
    return 0


def _say(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)
