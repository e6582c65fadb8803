"""Compare two runs, two models or a variant: what broke, what was fixed, and is it noise?"""

import argparse
import sys
from dataclasses import replace

from misroute.cli.output import add_output_arguments, show
from misroute.cli.sides import add_side_arguments, pair_sides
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
        choices=["broken", "significant", "change"],
        action="append",
        help="exit with 1 on any broken case, on any regression verdict, or on a baseline that is "
        "out of date; with 2 if the head is incomplete or has unscored results, or nothing pairs",
    )
    add_output_arguments(parser, html=True)


def run(args: argparse.Namespace) -> int:
    pairing, base_label, head_label = pair_sides(args.base, args.head, args.variant, args.models)

    from misroute.reports.difference import Difference
    from misroute.reports.documents import diff_document
    from misroute.reports.fail_on import reason_to_fail, require_whole
    from misroute.reports.views.diff import diff_view
    from misroute.reports.views.flips import case_table

    difference = Difference(pairing, base_label, head_label)
    cases = case_table(difference) if args.format == "html" else None
    show(
        args, lambda: diff_document(difference), lambda: replace(diff_view(difference), cases=cases)
    )
    if not args.fail_on:
        return 0
    sys.stdout.flush()  # so that in a log the reason comes last
    require_whole(pairing, difference.comparisons)
    status = 0
    for kind in dict.fromkeys(args.fail_on):
        if found := reason_to_fail(kind, pairing, difference.comparisons):
            print(printable(f"misroute: --fail-on {kind}: {found}"), file=sys.stderr)
            status = 1
    return status
