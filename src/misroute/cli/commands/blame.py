"""Ask the model which edit broke which case."""

import argparse

from misroute import api
from misroute.cli.experimenting import add_experiment_arguments, experiment_options
from misroute.cli.output import add_output_arguments, show_output
from misroute.cli.sides import add_side_arguments
from misroute.core.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_side_arguments(parser)
    parser.add_argument(
        "--variant", metavar="NAME", help="blame a variant's edits, within the latest run"
    )
    parser.add_argument(
        "--model", metavar="LABEL", action="append", help="only this model's cases (repeatable)"
    )
    add_experiment_arguments(parser, default_budget="50 for each broken case, and at least 200")
    add_output_arguments(parser)


def run(args: argparse.Namespace) -> int:
    with experiment_options(args) as options:
        found = api.blame(args.base, args.head, variant=args.variant, models=args.model, **options)
    show_output(args, found)
    if found.errors:
        raise InputError("the model could not be asked about every case", found.errors[0])
    return 0
