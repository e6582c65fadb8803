"""Compare two runs, two models or a variant: what broke, what was fixed, and is it noise?"""

import argparse
import sys

from misroute import api
from misroute.cli.output import add_output_arguments, show_output, warn
from misroute.cli.sides import add_side_arguments
from misroute.core.text import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_arguments(parser)
    within = parser.add_mutually_exclusive_group()
    within.add_argument(
        "--models",
        nargs=2,
        metavar=("A", "B"),
        help="compare the model B with A, within the latest run or the one report named",
    )
    within.add_argument(
        "--variant", metavar="NAME", help="compare a variant with its base, likewise"
    )
    parser.add_argument(
        "--fail-on",
        choices=["broken", "lost", "significant", "change"],
        action="append",
        default=[],
        help="exit with 1 on any broken case, on any passing case that is broken, removed or "
        "weakened, on any regression verdict, or on a baseline that is out of date; "
        "with 2 if the head is incomplete, out of date or has unscored results, or nothing pairs",
    )
    parser.add_argument(
        "--all", action="store_true", help="show every edit, case and table, with nothing folded"
    )
    add_output_arguments(parser, html=True)


def run(args: argparse.Namespace) -> int:
    found = api.diff(
        args.base, args.head, models=args.models, variant=args.variant, everything=args.all
    )
    show_output(args, found)
    failures = found.failures(*args.fail_on)
    warn(found.warnings)
    for kind, reason in failures.items():
        print(printable(f"misroute: --fail-on {kind}: {reason}"), file=sys.stderr)
    return int(bool(failures))
