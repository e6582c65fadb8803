"""Look for better descriptions, and prove the gain on held-out cases."""

import argparse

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
    parser.add_argument(
        "--model", metavar="LABEL", action="append", help="only this model (repeatable)"
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the split (default: 0)"
    )
    parser.add_argument(
        "--apply", action="store_true", help="write the edits, if the verdict is an improvement"
    )
    parser.add_argument("--force", action="store_true", help="with --apply: whatever the verdict")
    add_experiment_arguments(parser, default_budget="15 runs of the suite, and at least 500")
    add_output_arguments(parser, html=True)


def run(args: argparse.Namespace) -> int:
    with experiment_options(args) as options:
        found = api.tune(
            args.suite,
            tools=args.tool,
            models=args.model,
            seed=args.seed,
            apply=args.apply,
            force=args.force,
            **options,
        )
    show_output(args, found)
    if found.errors:
        raise InputError(found.errors[0], "No file was changed. A new run goes on from here.")
    return 0
