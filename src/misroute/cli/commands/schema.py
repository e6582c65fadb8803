"""Print the JSON Schema of suite files or of case files, for an editor."""

import argparse
from pathlib import Path

from misroute.cli.output import emit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", choices=("suite", "cases"))
    parser.add_argument("--output", type=Path, metavar="PATH", help="write to this file")


def run(args: argparse.Namespace) -> int:
    from misroute.scaffold.json_schemas import schema_text

    emit(schema_text(args.kind), args.output)
    return 0
