"""Spoil each tool's description in turn, to see whether a case would notice."""

import argparse
import sys

from misroute import api
from misroute.cli.experimenting import (
    add_experiment_arguments,
    add_suite_arguments,
    experiment_options,
)
from misroute.cli.output import add_output_arguments, show_output
from misroute.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_suite_arguments(parser)
    parser.add_argument("--model", metavar="LABEL", help="the model to ask (default: the first)")
    parser.add_argument(
        "--fail-under",
        type=_share,
        metavar="SHARE",
        help="exit 1 if a smaller share of the tools is protected, such as 0.8",
    )
    add_experiment_arguments(parser, default_budget="for each mutant, 30 and twice its cases")
    add_output_arguments(parser, html=True)


def run(args: argparse.Namespace) -> int:
    with experiment_options(args) as options:
        found = api.mutate(args.suite, tools=args.tool, model=args.model, **options)
    show_output(args, found)
    if found.errors:
        raise InputError("the model could not be asked about every mutant", found.errors[0])
    if args.fail_under is None or args.dry_run or found.score >= args.fail_under:
        return 0
    print(f"misroute: the score {found.score:.4g} is under {args.fail_under:g}", file=sys.stderr)
    return 1


def _share(text: str) -> float:
    try:
        share = float(text.removesuffix("%"))
    except ValueError:
        share = -1
    if text.endswith("%"):
        share /= 100
    if not 0 <= share <= 1:
        raise argparse.ArgumentTypeError("give a share from 0 to 1, such as 0.8 or 80%")
    return share
